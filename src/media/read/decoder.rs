//! The last stage of reading: frames as the rest of the program sees them.

use std::ops::Range;
use std::sync::Arc;

use super::damage::DamagedRange;
use super::fields::{Fields, Timeline, format_1};
use super::filter::Filter;
use super::orient::Orientation;
use super::picture_reader::PictureReader;
use super::picture_set;
use super::source::Source;
use super::timed_frame::TimedFrame;
use super::video_decoder::VideoDecoder;
use crate::error::{Error, Result};
use crate::frame::{Frame, Pixels, Rational, Region, Size};
use crate::media::picture::Conversion;
use crate::media::{Damage, Deinterlace, Scanning, Stop, check_stop, letterbox};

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
    pub scanning: Scanning,
    /// In the first frame's upright pixels.
    pub crop: Option<Region>,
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

    pub fn video_mut(&mut self) -> Option<&mut VideoDecoder> {
        if let Self::Video(pictures) = self { Some(pictures) } else { None }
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
    fields: Fields,
    filter: Option<Filter>,
    filter_ended: bool,
    pub(super) transform: FrameTransform,
    /// Given first.
    pub(super) held: Option<Frame>,
    /// Read to learn how long the frame before it lasts.
    ahead: Option<TimedFrame>,
    pictures_ended: bool,
    /// The source's times between which frames have been given.
    given: Range<i64>,
    ended_early: Option<Error>,
    /// Some frame so far had the player repeat a field.
    repeats_fields: bool,
    /// The width of a pixel over its height, in the last frame given.
    pub(super) aspect: Rational,
}

impl Decoder {
    pub(super) fn new(source: &Arc<Source>, pictures: FrameSource, transform: FrameTransform) -> Self {
        let mut decoder = Self {
            source: source.clone(),
            pictures,
            fields: Fields::new(source, transform.scanning),
            filter: None,
            filter_ended: false,
            transform,
            held: None,
            ahead: None,
            pictures_ended: false,
            given: source.window.start.unwrap_or(i64::MIN)..i64::MIN,
            ended_early: None,
            repeats_fields: false,
            aspect: Rational::new(1, 1),
        };
        decoder.filter = Filter::new(source, decoder.progressive_rate());
        decoder
    }

    pub fn next_frame(&mut self) -> Result<Option<Frame>> {
        self.held.take().map_or_else(|| self.next_in_window(), |frame| Ok(Some(frame)))
    }

    /// Once the wanted frames have run out, those that follow them. Their damage is not reported.
    pub fn next_past_window(&mut self) -> Result<Option<Frame>> {
        let Some(frame @ TimedFrame { span, .. }) = self.ahead.take() else { return Ok(None) };
        self.ahead = self.next_filtered()?;
        let duration = self.ahead.as_ref().map_or(span.duration, |ahead| ahead.span.time - span.time);
        let TimedFrame { pixels, .. } = if self.filter.is_some() { frame } else { self.prepared(frame)? };
        Ok(Some(Frame { pixels, time: span.time - self.transform.origin, duration }))
    }

    /// Decodes up to the first frame at or after this time, which may be far off.
    pub(super) fn skip_to(&mut self, time: i64, stop: Stop) -> Result<()> {
        while let Some(frame) = self.next_in_window()? {
            if frame.time >= time {
                self.held = Some(frame);
                break;
            }
            self.skip_damage();
            check_stop(stop)?;
        }
        Ok(())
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
                self.ahead = self.next_filtered()?;
            }
            let window = self.source.window;
            let Some(frame @ TimedFrame { span, .. }) = self.ahead.take_if(|ahead| !window.is_past(ahead.span.time))
            else {
                // What lies past the window was not asked for.
                let shortfall =
                    self.pictures.video().and_then(VideoDecoder::shortfall).filter(|_| self.ahead.is_none());
                self.ended_early = shortfall.map(|how| self.source.fault(format_args!("the file ended early: {how}")));
                self.given.end = window.end.unwrap_or(i64::MAX);
                return Ok(None);
            };
            self.ahead = self.next_filtered()?;
            let duration = self.ahead.as_ref().map_or(span.duration, |ahead| ahead.span.time - span.time);
            match window.cut(span.time, duration) {
                Some((time, duration)) => {
                    self.given.end = time + duration;
                    let TimedFrame { pixels, aspect, .. } =
                        if self.filter.is_some() { frame } else { self.prepared(frame)? };
                    self.aspect = aspect;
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

    /// In the first frame's shape, in colours that the output holds, upright and cropped.
    fn prepared(&mut self, frame: TimedFrame) -> Result<TimedFrame> {
        let mut pixels = self.in_first_shape(frame.pixels, frame.aspect);
        let FrameTransform { conversion, orientation, shape, crop, .. } = &self.transform;
        if let Some(conversion) = conversion {
            pixels = conversion.apply(&pixels).map_err(|failure| picture_set::fault(self.source.name(), &failure))?;
        }
        pixels = orientation.apply(pixels);
        let (first, stored) = (orientation.size(shape.map_or(pixels.format.size, |(size, _)| size)), frame.aspect);
        let stated =
            self.source.options.aspect.map(|shape| shape.times(Rational::new(first.height.into(), first.width.into())));
        let aspect = stated.unwrap_or(if orientation.transpose { stored.inverse() } else { stored });
        if let Some(crop) = crop {
            let crop = crop.checked(first).map_err(|error| error.within(self.source.name()))?;
            pixels = crop.scaled(first, pixels.format.size).cut(&pixels);
        }
        Ok(TimedFrame { pixels, aspect, ..frame })
    }

    /// Frames that go through no filter are prepared only once they are known to be wanted.
    fn next_filtered(&mut self) -> Result<Option<TimedFrame>> {
        while let Some(filter) = &mut self.filter {
            let ready = filter.pop();
            if ready.is_some() || self.filter_ended {
                return Ok(ready);
            }
            let frame = self.next_progressive()?.map(|frame| self.prepared(frame)).transpose()?;
            self.filter_ended = frame.is_none();
            self.filter.as_mut().map_or(Ok(()), |filter| filter.push(frame))?;
        }
        self.next_progressive()
    }

    fn next_progressive(&mut self) -> Result<Option<TimedFrame>> {
        loop {
            let ready = self.fields.pop();
            if ready.is_some() || self.pictures_ended {
                return Ok(ready);
            }
            let stored = match &mut self.pictures {
                FrameSource::Video(video) => {
                    video.next()?.map(|frame| video.timed(frame, self.transform.opaque)).transpose()
                }
                FrameSource::PictureReader(stills) => stills.next(),
            }?;
            self.pictures_ended = stored.is_none();
            self.repeats_fields |= stored.as_ref().is_some_and(|frame| frame.span.repeats_field);
            self.fields
                .push(stored)
                .map_err(|fault| self.source.fault(format_args!("cannot be deinterlaced: {fault}")))?;
        }
    }

    /// The nominal rate of the frames, once one has been given.
    pub(super) fn frame_rate(&self) -> Rational {
        self.filter.as_ref().map_or_else(|| self.progressive_rate(), Filter::frame_rate)
    }

    fn progressive_rate(&self) -> Rational {
        match self.transform.scanning {
            Scanning::Unknown | Scanning::Progressive => self.source.frame_rate,
            Scanning::Fields(scan) => Timeline::new(&self.source, scan).frame_rate(),
            Scanning::Format1 => format_1::frame_rate(&self.source, self.repeats_fields),
        }
    }
}
