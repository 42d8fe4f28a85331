//! What reading must know of the output.

use std::path::Path;

use crate::media::av::PixelFormat;
use crate::media::names::{self, Pattern};
use crate::media::picture::ColourSupport;
use crate::media::{OutputColour, OutputOptions};

/// The colours that an output can describe; others are converted to sRGB as they are read.
#[derive(Clone, Copy)]
pub(crate) struct OutputTraits {
    pub(in crate::media) holds: ColourSupport,
    /// Each page or numbered picture can keep its own size, format and metadata.
    pub(super) takes_pages: bool,
    pub(super) is_one_picture: bool,
    /// The device converts whatever has a video's tags: HDR, and any other primaries than BT.709's.
    pub(super) tonemap: bool,
    pub(super) is_bt709: bool,
}

/// The traits of a video output.
impl Default for OutputTraits {
    fn default() -> Self {
        Self {
            holds: ColourSupport { video_tags: true, ..ColourSupport::default() },
            takes_pages: false,
            is_one_picture: false,
            tonemap: false,
            is_bt709: false,
        }
    }
}

impl OutputTraits {
    pub fn of(output: &Path, options: &OutputOptions, interpolates: bool) -> Self {
        let grey = options.pix_fmt.as_deref().and_then(PixelFormat::named).map(PixelFormat::is_grey);
        let (rgb_profile, grey_profile) = (grey != Some(true), grey != Some(false));
        let extension = names::extension(output);
        let holds = match &*extension {
            "png" | "apng" => {
                ColourSupport { cicp: true, gamma: true, rgb_profile, grey_profile, ..ColourSupport::default() }
            }
            "tif" | "tiff" => ColourSupport { rgb_profile, grey_profile, ..ColourSupport::default() },
            "avif" => ColourSupport { cicp: true, rgb_profile, ..ColourSupport::default() },
            // Their encoders have no grey.
            "jpg" | "jpeg" | "webp" => ColourSupport { rgb_profile, ..ColourSupport::default() },
            // Deep frames for grading keep their values.
            "dpx" => Self::default().holds,
            _ if extension == "gif" || names::names_picture(output) => ColourSupport::default(),
            _ => Self::default().holds,
        };
        let takes_pages = !interpolates && (Pattern::of(output).is_some() || ["tif", "tiff"].contains(&&*extension));
        let is_one_picture = names::names_picture(output) && Pattern::of(output).is_none();
        let (tonemap, is_bt709) =
            (options.tonemap, options.colour == OutputColour::Bt709 || options.tonemap && !holds.video_tags);
        let holds = if is_bt709 { Self::default().holds } else { holds };
        Self { holds, takes_pages, is_one_picture, tonemap, is_bt709 }
    }
}
