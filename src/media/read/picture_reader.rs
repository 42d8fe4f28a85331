//! Decoding a picture set's pictures in order: upright, and in colours that the output can describe.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::damage::DamagedRange;
use super::orient::Orientation;
use super::picture_set::{self, PictureSet};
use super::source::Source;
use super::timed_frame::TimedFrame;
use crate::error::{Result, error};
use crate::frame::Pixels;
use crate::media::picture::{self, Colour, ColourSupport, Conversion, Failure, File, Page};

/// Files of a sequence that are decoded at once, unless they would take more than this many pixels.
const MOST_THREADS: usize = 8;
const MOST_PIXELS_AHEAD: u64 = 64 << 20;

type Decoded = Result<picture::Result<(Pixels, Page)>>;

/// A reader of a picture set.
pub struct PictureReader {
    source: Arc<Source>,
    picture_set: Arc<PictureSet>,
    next: usize,
    /// Unless it is a sequence.
    file: Option<File>,
    /// A sequence's next files.
    ahead: VecDeque<JoinHandle<Decoded>>,
    /// For the colours of the last picture that needed one.
    conversion: Option<(Colour, Option<Conversion>)>,
    /// A sequence's pictures that were passed over.
    pub damage: Vec<DamagedRange>,
}

impl PictureReader {
    /// Begins at or before this time of the source. An animation's frames build on each other, so it begins at the first.
    pub fn open(source: &Arc<Source>, picture_set: &Arc<PictureSet>, time: i64) -> Result<Self> {
        Ok(Self {
            source: source.clone(),
            picture_set: picture_set.clone(),
            next: if picture_set.animation.is_some() { 0 } else { picture_set.index_at(time, source.timeline()) },
            file: picture_set.file().transpose().map_err(|failure| picture_set::fault(source.name(), &failure))?,
            ahead: VecDeque::new(),
            conversion: None,
            damage: Vec::new(),
        })
    }

    pub fn next(&mut self) -> Result<Option<TimedFrame>> {
        while self.next < self.picture_set.count() {
            let (index, span) = (self.next, self.picture_set.span(self.next, self.source.timeline()));
            let decoded = self.decode(index)?;
            self.next += 1;
            let name = match self.picture_set.sequence() {
                Some(sequence) => sequence.file(index).display().to_string(),
                None if self.picture_set.count() > 1 => format!("{}: picture {}", self.source.name(), index + 1),
                None => self.source.name(),
            };
            match decoded.and_then(|(pixels, page)| Ok((self.recolour(pixels, &page)?, page))) {
                Ok((pixels, page)) => {
                    let orientation = page.metadata.orientation.and_then(Orientation::from_exif).unwrap_or_default();
                    let (pixels, aspect) = (orientation.apply(pixels), page.pixel_aspect());
                    return Ok(Some(TimedFrame { pixels, span, top_field_first: None, aspect }));
                }
                // As with a video's damaged frame, the rest are still of use.
                Err(failure @ Failure::Damaged(_)) if self.picture_set.sequence().is_some() && index > 0 => {
                    log::debug!("{name}: {failure}");
                    self.damage.push(DamagedRange {
                        start: span.time,
                        end: span.time + span.duration,
                        packets: 1,
                        lost_frames: 1,
                    });
                }
                Err(failure) => return Err(picture_set::fault(name, &failure)),
            }
        }
        Ok(None)
    }

    fn decode(&mut self, index: usize) -> Decoded {
        if let Some(file) = &mut self.file {
            let page = self.picture_set.page(index)?;
            return Ok((file.decode)(index).map(|pixels| (pixels, page)));
        }
        let fit = (MOST_PIXELS_AHEAD / self.picture_set.first_page().size.pixels().max(1)) as usize;
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS).min(fit).max(1);
        let wanted = index + self.ahead.len()..self.picture_set.count().min(index + threads);
        for path in
            self.picture_set.sequence().into_iter().flat_map(|files| wanted.clone().map(|index| files.file(index)))
        {
            self.ahead.push_back(thread::spawn(move || picture_set::decode(&path)));
        }
        let decoded = self.ahead.pop_front().and_then(|thread| thread.join().ok());
        decoded.unwrap_or_else(|| Err(error!(Internal, "{}: decoding a picture failed", self.source.name())))
    }

    fn recolour(&mut self, pixels: Pixels, page: &Page) -> picture::Result<Pixels> {
        let (colour, first) = (&page.metadata.colour, &self.picture_set.first_page().metadata.colour);
        let mut holds = self.source.output_traits.holds;
        // An output that has one description for all its frames has the first picture's.
        if !self.source.has_pages() && colour != first {
            if !first.kept(holds).suits(ColourSupport::default()) {
                return Err(Failure::Unsupported("its colour space is not the first picture's".into()));
            }
            holds = ColourSupport::default();
        }
        if colour.suits(holds) {
            return Ok(pixels);
        }
        let conversion = match self.conversion.take().filter(|(known, _)| known == colour) {
            Some((_, conversion)) => conversion,
            None => Conversion::new(colour)?,
        };
        let (_, conversion) = self.conversion.insert((colour.clone(), conversion));
        conversion.as_ref().map_or(Ok(pixels.clone()), |conversion| conversion.apply(&pixels))
    }
}

impl Drop for PictureReader {
    /// A process must not exit while a library is at work.
    fn drop(&mut self) {
        self.ahead.drain(..).for_each(|thread| _ = thread.join());
    }
}
