//! What is found in an input, remembered so that one preview after another does not search it again.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::job::files::fingerprint::stamp;
use crate::job::files::paths::input_files;
use crate::job::options::{Crop, Options};
use crate::media::{Input, InputOptions, Scanning, Track};

const REMEMBERED: usize = 32;

/// A whole input, as some options read it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Survey {
    pub scanning: Scanning,
    crop: Option<Crop>,
    pub width: u32,
    pub height: u32,
    /// The width of a pixel over its height.
    pub aspect: f64,
    pub depth: u32,
    pub alpha: bool,
    pub is_hdr: bool,
    pub still: bool,
    pub fps: f64,
    pub frames: Option<u64>,
    pub codec: Option<String>,
    pub audio: Vec<Track>,
    pub subtitles: Vec<Track>,
}

impl Survey {
    pub fn seconds(&self) -> Option<f64> {
        self.frames.filter(|_| !self.still).map(|frames| frames as f64 / self.fps)
    }

    /// The options, with what was found in place of what they leave open.
    pub(super) fn settled(&self, options: &Options) -> Options {
        Options { scanning: self.scanning, crop: self.crop, ..options.clone() }
    }
}

/// An input as it is on disk, and how it is read.
#[derive(PartialEq)]
struct Key {
    files: (PathBuf, String),
    reading: InputOptions,
}

/// The latest surveys.
#[derive(Default)]
pub(crate) struct Surveys(VecDeque<(Key, Survey)>);

impl Surveys {
    pub fn of(&mut self, path: &Path, options: &Options) -> Result<Survey> {
        let files = (path.to_owned(), stamp(&input_files(path)));
        let key = Key { files, reading: InputOptions { start: None, duration: None, ..options.reading()? } };
        if let Some((_, survey)) = self.0.iter().find(|(known, _)| *known == key) {
            return Ok(survey.clone());
        }
        // Cropping and filtering come after the fields, so trying those needs no new search.
        let fields = |reading: &InputOptions| (reading.deinterlace, reading.field_order, reading.frame_rate);
        let alike =
            self.0.iter().find(|(known, _)| known.files == key.files && fields(&known.reading) == fields(&key.reading));
        let scanning = alike.map_or(Scanning::Unknown, |(_, survey)| survey.scanning);
        let input = Input::open(path, &InputOptions { scanning, ..key.reading.clone() })?;
        let (video, settled, [audio, subtitles]) = (input.video(), input.settled(&key.reading), input.tracks());
        let survey = Survey {
            scanning: settled.scanning,
            crop: settled.crop,
            width: video.format.size.width,
            height: video.format.size.height,
            aspect: video.aspect.value(),
            depth: video.format.depth.into(),
            alpha: video.format.alpha,
            is_hdr: video.is_hdr,
            still: video.still,
            fps: video.frame_rate.value(),
            frames: video.frames,
            codec: input.codec_name(),
            audio,
            subtitles,
        };
        self.0.truncate(REMEMBERED - 1);
        self.0.push_front((key, survey.clone()));
        Ok(survey)
    }
}
