//! The last stage of reading: frames as the rest of the program sees them.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::damage::DamagedRange;
use super::deinterlace::{Deinterlacer, TimedFrame};
use super::orient::Orientation;
use super::picture_reader::PictureReader;
use super::source::Source;
use super::video_decoder::{DecodedFrame, VideoDecoder};
use super::{letterbox, picture_set};
use crate::error::{Error, Result};
use crate::events;
use crate::frame::{Pixels, Rational, Size};
use crate::media::av::sys::{self, AV_FIELD_BB, AV_FIELD_BT, AV_FIELD_TB, AV_FIELD_TT};
use crate::media::picture::Conversion;
use crate::media::{Deinterlace, Stop, av, check_stop, planes};

/// A decoded frame: upright and progressive. Its format may differ from the frame before.
#[derive(Clone)]
pub(crate) struct Frame {
    pub pixels: Pixels,
    /// In [`Video::time_base`](super::Video::time_base). Never negative, and strictly rising.
    pub time: i64,
    /// Positive; it ends where the next frame begins.
    pub duration: i64,
}

/// A part of the input that is damaged.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Damage {
    /// In seconds from the input's beginning, as a player shows it.
    pub start: f64,
    pub end: f64,
    pub packets: u64,
    /// Frames that could not be decoded at all.
    pub lost_frames: u64,
}

/// What is done to every frame, as decided from the first.
#[derive(Clone, Default)]
pub(super) struct FrameTransform {
    /// The source's time that becomes zero.
    pub origin: i64,
    pub orientation: Orientation,
    /// The pixel format has alpha, but nothing is transparent.
    pub opaque: bool,
    /// To sRGB, if the output cannot describe a video's colours.
    pub conversion: Option<Conversion>,
    /// The size and pixel aspect of the first frame, as it is stored. Frames of another shape get bars.
    pub shape: Option<(Size, Rational)>,
}

/// Where frames come from, as they are stored.
pub(super) enum FrameSource {
    Video(Box<VideoDecoder>),
    PictureReader(Box<PictureReader>),
}

impl FrameSource {
    /// From the beginning of the part that is wanted, or shortly before.
    pub fn open(source: &Arc<Source>) -> Result<Self> {
        Self::open_at(source, i64::MIN)
    }

    /// Only picture files can begin later than that.
    pub fn open_at(source: &Arc<Source>, time: i64) -> Result<Self> {
        let Some(picture_set) = source.picture_set() else { return VideoDecoder::open(source).map(Self::from) };
        // The deinterlacer needs the pictures before, and pulldown is counted from the first.
        let start = source.window.start.filter(|_| source.options.deinterlace == Deinterlace::Auto).unwrap_or(0);
        Ok(Self::PictureReader(PictureReader::open(source, picture_set, start.max(time))?.into()))
    }

    fn damage(&mut self) -> &mut Vec<DamagedRange> {
        match self {
            Self::Video(pictures) => &mut pictures.damage.found,
            Self::PictureReader(stills) => &mut stills.damage,
        }
    }

    pub fn video(&self) -> Option<&VideoDecoder> {
        if let Self::Video(pictures) = self { Some(pictures) } else { None }
    }
}

impl From<VideoDecoder> for FrameSource {
    fn from(pictures: VideoDecoder) -> Self {
        Self::Video(pictures.into())
    }
}

/// Gives frames in the order they are shown.
pub(crate) struct Decoder {
    source: Arc<Source>,
    pub(super) pictures: FrameSource,
    pub(super) deinterlacer: Deinterlacer,
    pub(super) transform: FrameTransform,
    /// Given first.
    pub(super) held: Option<Frame>,
    /// Read to learn how long the frame before it lasts.
    ahead: Option<TimedFrame>,
    pictures_ended: bool,
    /// The source's times between which frames have been given.
    given: Range<i64>,
    /// A warning is due if frames that are no repeats are dropped.
    pub(super) watches_cadence: bool,
    ended_early: Option<Error>,
    /// Some frame so far had the player repeat a field.
    pub(super) repeats_fields: bool,
}

impl Decoder {
    pub(super) fn new(source: &Arc<Source>, pictures: FrameSource, transform: FrameTransform) -> Self {
        Self {
            source: source.clone(),
            pictures,
            deinterlacer: Deinterlacer::new(source.options.deinterlace),
            transform,
            held: None,
            ahead: None,
            pictures_ended: false,
            given: source.window.start.unwrap_or(i64::MIN)..i64::MIN,
            watches_cadence: true,
            ended_early: None,
            repeats_fields: false,
        }
    }

    pub fn next_frame(&mut self) -> Result<Option<Frame>> {
        if let Some(frame) = self.held.take() {
            return Ok(Some(frame));
        }
        self.next_in_window()?.map(|frame| self.finished(frame)).transpose()
    }

    /// Decodes up to the first frame at or after this time, which may be far off.
    pub(super) fn skip_to(&mut self, time: i64, stop: Stop) -> Result<()> {
        while let Some(frame) = self.next_in_window()? {
            if frame.time >= time {
                self.held = Some(self.finished(frame)?);
                break;
            }
            self.skip_damage();
            check_stop(stop)?;
        }
        Ok(())
    }

    fn finished(&self, frame: Frame) -> Result<Frame> {
        let converted =
            self.transform.conversion.as_ref().map(|conversion| conversion.apply(&frame.pixels)).transpose();
        let pixels =
            converted.map_err(|failure| picture_set::fault(self.source.name(), &failure))?.unwrap_or(frame.pixels);
        Ok(Frame { pixels: self.transform.orientation.apply(pixels), ..frame })
    }

    /// The damage met since the last call, which lies at or before the end of the last frame given.
    pub fn take_damage(&mut self) -> Vec<Damage> {
        let Self { source, pictures, given, .. } = self;
        let seconds = |time: i64| source.time_base.seconds(time - source.zero).max(0.0);
        let due = pictures.damage().extract_if(.., |range| range.start < given.end);
        let in_seconds = |DamagedRange { start, end, packets, lost_frames }| Damage {
            start: seconds(start),
            end: seconds(end),
            packets,
            lost_frames,
        };
        due.filter(|range| range.end > given.start).map(in_seconds).collect()
    }

    /// The frames so far are not wanted, and so neither is their damage.
    fn skip_damage(&mut self) {
        self.given.start = self.given.start.max(self.given.end);
        self.pictures.damage().retain(|range| range.end > self.given.start);
    }

    /// Set once the frames have run out, if they did so too soon.
    pub fn ended_early(&self) -> Option<Error> {
        self.ended_early.clone()
    }

    /// Whether a frame follows the one that was last given.
    pub(super) fn has_more(&self) -> bool {
        self.ahead.as_ref().is_some_and(|ahead| !self.source.window.is_past(ahead.span.time))
    }

    fn next_in_window(&mut self) -> Result<Option<Frame>> {
        loop {
            if self.ahead.is_none() {
                self.ahead = self.next_progressive()?;
            }
            let window = self.source.window;
            let Some(TimedFrame { pixels, span, aspect, .. }) =
                self.ahead.take_if(|ahead| !window.is_past(ahead.span.time))
            else {
                // What lies past the window was not asked for.
                let shortfall =
                    self.pictures.video().and_then(VideoDecoder::shortfall).filter(|_| self.ahead.is_none());
                self.ended_early = shortfall.map(|how| self.source.fault(format_args!("the file ended early: {how}")));
                self.given.end = window.end.unwrap_or(i64::MAX);
                return Ok(None);
            };
            self.ahead = self.next_progressive()?;
            let duration = self.ahead.as_ref().map_or(span.duration, |ahead| ahead.span.time - span.time);
            match window.cut(span.time, duration) {
                Some((time, duration)) => {
                    self.given.end = time + duration;
                    self.check_cadence(time);
                    let pixels = self.in_first_shape(pixels, aspect);
                    return Ok(Some(Frame { pixels, time: time - self.transform.origin, duration }));
                }
                None => self.skip_damage(),
            }
        }
    }

    fn in_first_shape(&mut self, pixels: Pixels, aspect: Rational) -> Pixels {
        let (size, first_aspect) = *self.transform.shape.get_or_insert((pixels.format.size, aspect));
        if self.source.has_pages() {
            return pixels;
        }
        letterbox::pad(pixels, f64::from(size.width) / f64::from(size.height) * first_aspect.value() / aspect.value())
    }

    fn check_cadence(&mut self, time: i64) {
        if self.deinterlacer.cadence.run_without >= 3 && std::mem::take(&mut self.watches_cadence) {
            let (name, seconds) = (self.source.name(), self.source.time_base.seconds(time - self.source.zero));
            events::warn!("{name}: has no pulldown at {seconds:.2} s, so --deinterlace ivtc drops real frames there");
        }
    }

    fn next_progressive(&mut self) -> Result<Option<TimedFrame>> {
        loop {
            let ready = self.deinterlacer.pop();
            if ready.is_some() || self.pictures_ended {
                return Ok(ready);
            }
            let filtered = match self.next_stored()? {
                Some(shown) => {
                    self.repeats_fields |= shown.span.repeats_field;
                    self.deinterlacer.push(shown)
                }
                None => {
                    self.pictures_ended = true;
                    self.deinterlacer.finish()
                }
            };
            filtered.map_err(|fault| self.source.fault(format_args!("cannot be deinterlaced: {fault}")))?;
        }
    }

    fn next_stored(&mut self) -> Result<Option<TimedFrame>> {
        let picture = match &mut self.pictures {
            FrameSource::Video(pictures) => pictures.next()?,
            FrameSource::PictureReader(stills) => return stills.next(),
        };
        let shown = picture.map(|picture| self.timed_frame(picture)).transpose();
        shown.map_err(|fault| self.source.fault(format_args!("cannot be decoded: {fault}")))
    }

    fn timed_frame(&self, picture: DecodedFrame) -> av::Result<TimedFrame> {
        let span = picture.span();
        let top_field_first = picture.frame.top_field_first().or(self.container_field_order());
        let aspect = self.source.pixel_aspect(&picture.frame);
        Ok(TimedFrame { pixels: planes::read(picture.frame, self.transform.opaque)?, span, top_field_first, aspect })
    }

    /// Capture codecs leave it to the container to say that they are interlaced.
    fn container_field_order(&self) -> Option<bool> {
        let video = self.source.video();
        let lossless = av::codec_properties(video.codec()) & (sys::AV_CODEC_PROP_LOSSLESS | sys::AV_CODEC_PROP_LOSSY);
        match video.parameters.field_order {
            _ if lossless != sys::AV_CODEC_PROP_LOSSLESS => None,
            AV_FIELD_TT | AV_FIELD_TB => Some(true),
            AV_FIELD_BB | AV_FIELD_BT => Some(false),
            _ => None,
        }
    }
}
