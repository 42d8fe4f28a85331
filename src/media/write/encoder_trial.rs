//! Finding the encoders that really work here, by giving each a frame.

use std::path::Path;

use super::container::{Container, Content};
use super::encoder::Encoder;
use super::encoding::{Encoding, Original};
use super::hardware;
use crate::error::{Result, ensure};
use crate::frame::{Channels, Format, Matrix, Pixels, Rational, Size};
use crate::media::av::Codec;
use crate::media::av::sys::{AV_CODEC_ID_H264, AV_CODEC_ID_HEVC, AV_CODEC_ID_NONE};
use crate::media::description::LEFT;
use crate::media::display_metadata::DisplayMetadata;
use crate::media::{OutputOptions, Preset};

/// What `--codec` takes for the first hardware encoder that works.
pub(crate) const AUTO: &str = "auto";

/// The defaults of the common containers.
const SOFTWARE: [&str; 6] = ["libx264", "libx265", "libsvtav1", "libvpx-vp9", "prores_ks", "ffv1"];

fn hardware_encoders() -> Vec<Codec> {
    let place =
        |codec: &Codec| hardware::APIS.iter().position(|api| hardware::parts(&codec.name()).unzip().1 == Some(api));
    let mut codecs: Vec<_> = Codec::video_encoders().filter(|codec| place(codec).is_some()).collect();
    codecs.sort_by_key(place);
    codecs
}

fn encode_a_frame(encoding: &Encoding, container: &Container, frame_rate: Rational) -> Result<()> {
    let (mut encoder, format) = (Encoder::open(encoding, container, frame_rate)?, encoding.format);
    let plane = |plane| vec![0; format.row_bytes(plane) * format.plane_size(plane).height as usize];
    let blank = Pixels::from_planes(format, (0..format.planes()).map(plane).collect());
    let packets = encoder.encode(&blank, 0, 1)?.len() + encoder.finish()?.len();
    ensure!(packets > 0, Output, "it gave nothing for a frame");
    Ok(())
}

/// The first hardware encoder that takes the frames that the default would get, in the default's codec. Hardly any has
/// 10-bit H.264, so HEVC stands in for that.
pub fn first_that_works(
    original: Original,
    container: &Container,
    size: Size,
    options: &OutputOptions,
) -> Option<String> {
    first_that(original, container, size, options, |encoding| encode_a_frame(encoding, container, original.frame_rate))
}

fn first_that(
    original: Original,
    container: &Container,
    size: Size,
    options: &OutputOptions,
    works: impl Fn(&Encoding) -> Result<()>,
) -> Option<String> {
    let choose = |codec| Encoding::choose(original, container, size, &OutputOptions { codec, ..options.clone() });
    // Only the software encoders keep to a television's level.
    let usual = choose(None).ok().filter(|_| !container.is_pictures() && options.preset != Some(Preset::Tv))?;
    let is_deep_h264 = usual.codec.id() == AV_CODEC_ID_H264 && usual.format.depth > 8;
    let wanted = if is_deep_h264 { AV_CODEC_ID_HEVC } else { usual.codec.id() };
    let names = hardware_encoders().into_iter().filter(|codec| codec.id() == wanted).map(Codec::name);
    names.into_iter().find(|name| {
        let encoding = choose(Some(name.clone())).ok().filter(|own| own.format == usual.format);
        let fits = |own: &Encoding| own.is_usual && works(own).inspect_err(|cause| log::debug!("{cause}")).is_ok();
        encoding.as_ref().is_some_and(fits)
    })
}

fn plain_video(depth: u8) -> Format {
    let channels = Channels::Yuv { matrix: Matrix::Bt709, subsampling: [1, 1], siting: LEFT };
    Format { channels, full_range: false, ..Format::rgb(Size::new(1280, 720), depth) }
}

fn original(format: Format, display: &DisplayMetadata) -> Original<'_> {
    Original { format, display, codec: AV_CODEC_ID_NONE, frame_rate: Rational::new(25, 1) }
}

/// Each hardware encoder and each usual software one, with the most bits that it encoded, or why it failed.
pub(crate) fn try_encoders() -> Vec<(String, Result<u8>)> {
    let display = DisplayMetadata::default();
    let trial = |name: &str, depth| {
        let (container, format) = (Container::new(Path::new("trial.mkv"), Content::Video)?, plain_video(depth));
        let (original, options) =
            (original(format, &display), OutputOptions { codec: Some(name.into()), ..Default::default() });
        let encoding = Encoding::choose(original, &container, format.size, &options)?;
        encode_a_frame(&encoding, &container, original.frame_rate).map(|()| encoding.format.depth)
    };
    let codecs = hardware_encoders().into_iter().chain(SOFTWARE.into_iter().filter_map(Codec::encoder_named));
    codecs.map(|codec| (codec.name(), trial(&codec.name(), 10).or_else(|_| trial(&codec.name(), 8)))).collect()
}

#[cfg(target_os = "linux")]
#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::bail;

    /// Debian's FFmpeg has NVENC and VA-API, whether or not their devices are there.
    #[test]
    fn the_first_that_works_and_loses_nothing_is_taken() {
        let display = DisplayMetadata::default();
        let pick = |format: Format, output: &str, api: &str| {
            let container = Container::new(Path::new(output), Content::Video).unwrap();
            let works = |encoding: &Encoding| match encoding.codec.name().ends_with(api) {
                true => Ok(()),
                false => bail!(Output, "no such device"),
            };
            first_that(original(format, &display), &container, format.size, &OutputOptions::default(), works)
        };
        assert_eq!(pick(plain_video(8), "a.mkv", "vaapi").unwrap(), "h264_vaapi");
        assert_eq!(pick(plain_video(10), "a.mkv", "vaapi").unwrap(), "hevc_vaapi");
        assert_eq!(pick(plain_video(8), "a.webm", "vaapi").unwrap(), "vp9_vaapi");
        assert_eq!(pick(plain_video(8), "a.mkv", "none"), None);
        assert_eq!(pick(plain_video(10), "a.flv", ""), None);
        assert_eq!(pick(plain_video(12), "a.mkv", ""), None);
        assert_eq!(pick(Format { alpha: true, ..plain_video(8) }, "a.webm", ""), None);
        assert_eq!(pick(Format { size: Size::new(1281, 720), ..plain_video(8) }, "a.mkv", "vaapi"), None);
    }
}
