//! An input's streams, as people choose among them.

use super::input::Input;
use super::source::Source;
use crate::media::av::Stream;
use crate::media::av::sys::{AV_CODEC_ID_NONE, AVMEDIA_TYPE_AUDIO, AVMEDIA_TYPE_SUBTITLE, AVMediaType};

/// A sound or subtitle track.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Track {
    pub codec: String,
    pub language: Option<String>,
    pub title: Option<String>,
    pub channels: Option<u32>,
}

impl Source {
    /// In the order of the numbers that options give them.
    pub fn tracks(&self, kind: AVMediaType) -> impl Iterator<Item = &Stream> {
        self.streams.iter().filter(move |stream| stream.kind() == kind && !self.foreign.contains(&stream.index))
    }
}

impl Input {
    /// `None` for pictures that FFmpeg does not decode.
    pub fn codec_name(&self) -> Option<String> {
        Some(self.source.video()).filter(|video| video.codec() != AV_CODEC_ID_NONE).map(Stream::codec_name)
    }

    /// The sound, and the subtitles.
    pub fn tracks(&self) -> [Vec<Track>; 2] {
        let describe = |stream: &Stream| Track {
            codec: stream.codec_name(),
            language: stream.tags.get("language"),
            title: stream.tags.get("title"),
            channels: u32::try_from(stream.parameters.ch_layout.nb_channels).ok().filter(|&channels| channels > 0),
        };
        [AVMEDIA_TYPE_AUDIO, AVMEDIA_TYPE_SUBTITLE].map(|kind| self.source.tracks(kind).map(describe).collect())
    }
}
