//! Pictures as an input: one file with its pages or frames, or numbered files.

use std::io::ErrorKind::NotFound;
use std::path::Path;

use super::output_traits::OutputTraits;
use super::sequence::Sequence;
use super::timed_frame::Span;
use crate::error::{Error, ErrorKind, Result, ensure, error};
use crate::frame::{Format, Pixels, Rational};
use crate::media::av::ByteStream;
use crate::media::picture::{self, Animation, Bytes, Failure, File, FileType, Page};
use crate::media::{av, names};

/// How long browsers show a frame that gives no time.
const UNTIMED_SECONDS: f64 = 0.1;
/// How many of a sequence's files are decoded beforehand, where their headers do not tell their formats.
const SAMPLES: usize = 8;

/// What is known of pictures before their pixels are read.
pub struct PictureSet {
    store: Store,
    /// A sequence lists only its first picture here.
    pages: Vec<Page>,
    pub animation: Option<Animation>,
    /// When each of an animation's frames begins, and the last one ends, in seconds.
    times: Vec<f64>,
}

/// The clock on which pictures are placed.
#[derive(Clone, Copy)]
pub struct Timeline {
    pub time_base: Rational,
    pub frame_rate: Rational,
    /// The length of a frame, in ticks.
    pub frame: i64,
}

enum Store {
    File(FileType, Bytes),
    Sequence(Sequence),
}

pub fn fault(name: impl std::fmt::Display, failure: &Failure) -> Error {
    error!(Input, "{name}: {failure}")
}

impl PictureSet {
    /// `None` if the name is that of a video, or of anything else that is not pictures.
    pub fn find(path: &Path) -> Result<Option<Self>> {
        if path.metadata().is_err_and(|cause| cause.kind() == NotFound) {
            let Some(sequence) = Sequence::find(path)? else { return Ok(None) };
            let first = sequence.file(0);
            let pages = open_one(&first)?.map_err(|failure| fault(first.display(), &failure))?.pages;
            return Ok(Some(Self { store: Store::Sequence(sequence), pages, animation: None, times: Vec::new() }));
        }
        if !path.is_file() || path == Path::new(names::PIPE) {
            return Ok(None);
        }
        if names::names_camera_raw(path) {
            return Err(fault(path.display(), &Failure::Unsupported(picture::CAMERA_RAW.into())));
        }
        // Motion JPEG is one picture after another.
        let is_stream = |file_type: &FileType| *file_type == FileType::Jpeg && names::names_video(path);
        let Some(file_type) = FileType::of(path).filter(|file_type| !is_stream(file_type)) else { return Ok(None) };
        let bytes = Some(read(path)?).filter(|bytes| !picture::is_stream(bytes));
        bytes.map(|bytes| Self::from_bytes(&names::shown(path), file_type, bytes)).transpose()
    }

    /// Reads a pipe to its end if it brings a picture, and otherwise gives it back. PNGs and JPEGs may be the frames
    /// of an endless video, unless the output is one picture.
    pub fn from_pipe(
        name: &str,
        mut pipe: ByteStream,
        output_traits: OutputTraits,
    ) -> Result<Result<Self, ByteStream>> {
        let start = pipe.peek();
        let is_one = |file_type: &FileType| {
            let is_animated = memchr::memmem::find(&start[..start.len().min(4096)], b"acTL").is_some();
            output_traits.is_one_picture || is_animated || ![FileType::Png, FileType::Jpeg].contains(file_type)
        };
        let Some(file_type) = FileType::from_signature(start).filter(is_one) else { return Ok(Err(pipe)) };
        let bytes = pipe.read_to_end().map_err(|fault| Error::unreadable(ErrorKind::Input, name, fault))?;
        ensure!(
            !picture::is_stream(&bytes),
            Usage,
            "{name}: brings many pictures; write a video, or numbered pictures"
        );
        Self::from_bytes(name, file_type, bytes.into()).map(Ok)
    }

    fn from_bytes(name: &str, file_type: FileType, bytes: Bytes) -> Result<Self> {
        let File { pages, mut animation, .. } =
            file_type.open(bytes.clone()).map_err(|failure| fault(name, &failure))?;
        // One frame is a still, however it is stored.
        animation.take_if(|animation| animation.durations.len() < 2);
        let durations = animation.iter_mut().flat_map(|animation| &mut animation.durations);
        durations.filter(|seconds| **seconds < 1e-4).for_each(|seconds| *seconds = UNTIMED_SECONDS);
        let mut times = vec![0.0];
        animation
            .iter()
            .flat_map(|animation| &animation.durations)
            .for_each(|seconds| times.push(times[times.len() - 1] + seconds));
        Ok(Self { store: Store::File(file_type, bytes), pages, animation, times })
    }

    /// The number of its pages, frames or files.
    pub fn count(&self) -> usize {
        match (&self.animation, self.sequence()) {
            (Some(animation), _) => animation.durations.len(),
            (_, Some(sequence)) => sequence.count,
            _ => self.pages.len(),
        }
    }

    pub fn sequence(&self) -> Option<&Sequence> {
        if let Store::Sequence(sequence) = &self.store { Some(sequence) } else { None }
    }

    /// The one file, unless it is a sequence.
    pub fn file(&self) -> Option<picture::Result<File>> {
        if let Store::File(file_type, bytes) = &self.store { Some(file_type.open(bytes.clone())) } else { None }
    }

    pub fn first_page(&self) -> &Page {
        &self.pages[0]
    }

    pub fn page(&self, index: usize) -> Result<Page> {
        match self.sequence().filter(|_| index > 0).map(|sequence| sequence.file(index)) {
            Some(path) => Ok(open_one(&path)?.map_err(|failure| fault(path.display(), &failure))?.pages.swap_remove(0)),
            None => Ok(self.pages[index.min(self.pages.len() - 1)].clone()),
        }
    }

    /// How long it lasts at this rate, which an animation has no need of.
    pub fn microseconds(&self, rate: Rational) -> i64 {
        let seconds = self.animation.as_ref().and(self.times.last().copied());
        (seconds.unwrap_or(self.count() as f64 / rate.value()) * 1e6).round() as i64
    }

    /// When a picture is shown. Only an animation has times of its own.
    pub fn span(&self, index: usize, timeline: Timeline) -> Span {
        let [time, end] = [index, index + 1].map(|index| match self.animation {
            Some(_) => timeline.time_base.ticks(self.times[index]),
            None => timeline.frame_rate.inverse().rescale(index as i64, timeline.time_base),
        });
        Span { time, duration: end - time, repeats_field: false }
    }

    /// The picture that is being shown at this time of the source.
    pub fn index_at(&self, time: i64, timeline: Timeline) -> usize {
        let index = match self.animation {
            Some(_) => self.times.partition_point(|&start| timeline.time_base.ticks(start) <= time).saturating_sub(1),
            None => (time.max(0) / timeline.frame) as usize,
        };
        index.min(self.count() - 1)
    }

    /// An animation's usual rate. Formats that count milliseconds alternate between two lengths.
    pub fn frame_rate(&self) -> Option<Rational> {
        let mut durations = self.animation.as_ref()?.durations.clone();
        durations.sort_by(f64::total_cmp);
        let is_even = durations.last()? - durations[0] < 0.0011;
        let mean = durations.iter().sum::<f64>() / durations.len() as f64;
        let usual = if is_even { mean } else { durations[(durations.len() - 1) / 2] };
        av::rational(av::reduced(Rational::new(1_000_000_000, (usual * 1e9).round() as i64), 60_000))
    }

    /// Whether its alpha never shows, which would decide the encoder for nothing.
    pub fn is_opaque_animation(&self) -> bool {
        let may_be_opaque = self.animation.as_ref().is_some_and(|animation| animation.may_be_opaque);
        let Some(Ok(mut file)) = may_be_opaque.then(|| self.file()).flatten() else { return false };
        let is_opaque = |pixels: Pixels| {
            !pixels.format.alpha || pixels.rows(pixels.format.colour_planes()).flatten().all(|&alpha| alpha == u8::MAX)
        };
        (0..self.count()).all(|frame| (file.decode)(frame).is_ok_and(is_opaque))
    }

    /// With all the colour, depth and alpha of the later pictures. Optimisers store a black or opaque picture
    /// in less, and a sequence often begins with one. What cannot be read is reported when its turn comes.
    pub fn widen(&self, first: Format) -> Format {
        let Some(sequence) = self.sequence() else {
            let Some(Ok(mut file)) = self.file().filter(|_| self.pages.len() > 1) else { return first };
            let formats = (0..self.pages.len()).filter_map(|page| Some((file.decode)(page).ok()?.format));
            return formats.fold(first, Format::widened);
        };
        let is_sample = |index: usize| (sequence.count - 1 - index).is_multiple_of(sequence.count.div_ceil(SAMPLES));
        let format = |index: usize| {
            let path = sequence.file(index);
            let decoded = || Some(decode(&path).ok()?.ok()?.0.format);
            picture::header_format(&path).or_else(|| is_sample(index).then(decoded)?)
        };
        (0..sequence.count).filter_map(format).fold(first, Format::widened)
    }
}

fn read(path: &Path) -> Result<Bytes> {
    std::fs::read(path).map(Bytes::from).map_err(|cause| Error::unreadable(ErrorKind::Input, path.display(), cause))
}

/// A sequence's file. The outer error is the system's, and the inner one the file's.
fn open_one(path: &Path) -> Result<picture::Result<File>> {
    let bytes = read(path)?;
    let file = match FileType::from_signature(&bytes).or_else(|| FileType::of(path)) {
        _ if names::names_camera_raw(path) => Err(Failure::Unsupported(picture::CAMERA_RAW.into())),
        Some(file_type) => file_type.open(bytes),
        None => Err(Failure::Damaged("it begins like no picture".into())),
    };
    let is_one = |file: &File| file.pages.len() == 1 && file.animation.as_ref().is_none_or(|a| a.durations.len() == 1);
    let several =
        || Failure::Unsupported("it has several pages or frames, and a sequence takes one from each file".into());
    Ok(file.and_then(|file| if is_one(&file) { Ok(file) } else { Err(several()) }))
}

/// A sequence's file, with errors as for [`open_one`].
pub fn decode(path: &Path) -> Result<picture::Result<(Pixels, Page)>> {
    Ok(open_one(path)?.and_then(|mut file| Ok(((file.decode)(0)?, file.pages.swap_remove(0)))))
}
