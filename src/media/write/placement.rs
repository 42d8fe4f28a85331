//! Keeping bitmap subtitles in place on a picture that is enlarged, cropped or padded.

use crate::frame::{Region, Size};
use crate::media::av::Stream;
use crate::media::av::sys::AV_CODEC_ID_DVD_SUBTITLE;
use crate::media::read::Source;

/// The part of the input's frame that the output shows: left, top, width and height, as shares of it. Bars reach
/// outside.
#[derive(Clone, Copy)]
pub struct Placement([f64; 4]);

impl Placement {
    pub const WHOLE: Self = Self([0.0, 0.0, 1.0, 1.0]);

    /// The `shown` part becomes a `picture`, in the middle of any `canvas`. `None` if nothing moves.
    pub fn new(shown: [f64; 4], picture: Size, canvas: Option<Size>) -> Option<Self> {
        let ([left, top, width, height], canvas) = (shown, canvas.unwrap_or(picture));
        let wider = width * f64::from(canvas.width) / f64::from(picture.width);
        let higher = height * f64::from(canvas.height) / f64::from(picture.height);
        let placed = [left - (wider - width) / 2.0, top - (higher - height) / 2.0, wider, higher];
        placed.iter().zip(Self::WHOLE.0).any(|(own, whole)| (own - whole).abs() > 1e-4).then_some(Self(placed))
    }

    /// What subtitles that were placed on this canvas are placed on now.
    pub fn canvas(self, old: Size) -> Size {
        let side = |old: u32, share: f64| ((f64::from(old) * share).round() as u32).max(2);
        Size::new(side(old.width, self.0[2]), side(old.height, self.0[3]))
    }

    /// A cue that would be cut off is moved inside, and made smaller if it must be.
    pub fn moved(self, cue: Region, old: Size) -> Region {
        let canvas = self.canvas(old);
        let size = Size::new(cue.size.width.min(canvas.width), cue.size.height.min(canvas.height));
        let place = |at: u32, old: u32, share: f64, room: u32| {
            ((f64::from(at) - f64::from(old) * share).round() as u32).min(room)
        };
        let x = place(cue.x, old.width, self.0[0], canvas.width - size.width);
        Region { x, y: place(cue.y, old.height, self.0[1], canvas.height - size.height), size }
    }
}

/// Bitmap subtitles are placed in the video's pixels unless they name a canvas, so they get the old size as one.
pub fn on_canvas(stream: &Stream, source: &Source) -> Stream {
    let mut stream = stream.clone();
    if !stream.is_bitmap() {
        return stream;
    }
    let (subtitles, video) = (&mut stream.parameters, &source.video().parameters);
    if subtitles.width <= 0 || subtitles.height <= 0 {
        subtitles.set_width(video.width);
        subtitles.set_height(video.height);
    }
    let has_size = subtitles.header().split(|&byte| byte == b'\n').any(|line| line.starts_with(b"size:"));
    if subtitles.codec_id == AV_CODEC_ID_DVD_SUBTITLE && !has_size {
        let size = format!("size: {}x{}\n", subtitles.width, subtitles.height);
        subtitles.set_header(&[size.as_bytes(), subtitles.header()].concat());
    }
    stream
}
