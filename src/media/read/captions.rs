//! The closed captions inside a video's frames, as a stream of their own.

use std::sync::Arc;

use super::a53;
use super::pipe_queue::PipeQueue;
use super::source::Source;
use super::video_decoder::VideoDecoder;
use crate::error::Result;
use crate::media::av::sys::{AV_CODEC_ID_EIA_608, AVMEDIA_TYPE_SUBTITLE};
use crate::media::av::{Packet, Parameters, Stream};

/// Gives a packet for each frame, in the order they are shown, with times in [`Source::time_base`].
pub enum Captions {
    /// Decodes the video once more: only that puts them in order whatever the codec and timestamps.
    File(Box<VideoDecoder>),
    Pipe(PipeQueue),
}

impl Captions {
    /// The index of their stream, which no container's has.
    pub const INDEX: usize = usize::MAX;
    /// What a frame without captions gives.
    pub const PADDING: [u8; 3] = a53::PADDING;

    pub fn open(source: &Arc<Source>) -> Result<Self> {
        match &source.caption_queue {
            Some(pipe_queue) => Ok(Self::Pipe(pipe_queue.clone())),
            None => Ok(Self::File(Box::new(VideoDecoder::open(source)?))),
        }
    }

    pub fn stream(source: &Source) -> Stream {
        let parameters = Parameters::new(AVMEDIA_TYPE_SUBTITLE, AV_CODEC_ID_EIA_608);
        Stream { index: Self::INDEX, ..Stream::new(parameters, source.time_base) }
    }

    /// A pipe may have more after `None`.
    pub fn next(&mut self, source: &Source) -> Result<Option<Packet>> {
        match self {
            Self::File(pictures) => {
                pictures.next()?.map(|picture| picture.captions()).transpose().map_err(|fault| source.fault(fault))
            }
            Self::Pipe(pipe_queue) => {
                pipe_queue.pop().map_err(|_| source.fault("its closed captions are too far ahead of its video"))
            }
        }
    }
}
