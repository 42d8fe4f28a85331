//! The closed captions inside a video's frames, as a stream of their own.

use std::sync::Arc;

use super::pictures::{Picture, Pictures};
use super::{Source, Tap};
use crate::error::Result;
use crate::media::av::sys::AVCodecID::{self, *};
use crate::media::av::sys::{AVFrameSideDataType, AVMediaType};
use crate::media::av::{self, Packet, Parameters, Stream};

/// Gives a packet for each frame, in the order they are shown, with times in [`Source::time_base`].
pub enum Captions {
    /// Decodes the video once more: only that puts them in order whatever the codec and timestamps.
    File(Box<Pictures>),
    Pipe(Tap),
}

impl Captions {
    /// The index of their stream, which no container's has.
    pub const INDEX: usize = usize::MAX;
    /// What a frame without captions gives.
    pub const PADDING: [u8; 3] = [0xfa, 0, 0];

    pub fn open(source: &Arc<Source>) -> Result<Self> {
        match &source.caption_tap {
            Some(tap) => Ok(Self::Pipe(tap.clone())),
            None => Ok(Self::File(Box::new(Pictures::open(source)?))),
        }
    }

    pub fn stream(source: &Source) -> Stream {
        let parameters = Parameters::new(AVMediaType::AVMEDIA_TYPE_SUBTITLE, AV_CODEC_ID_EIA_608);
        Stream { index: Self::INDEX, ..Stream::new(parameters, source.time_base) }
    }

    /// A pipe may have more after `None`.
    pub fn next(&mut self, source: &Source) -> Result<Option<Packet>> {
        match self {
            Self::File(pictures) => {
                pictures.next()?.map(|picture| of(&picture)).transpose().map_err(|fault| source.fault(fault))
            }
            Self::Pipe(tap) => {
                tap.pop().map_err(|_| source.fault("its closed captions are too far ahead of its video"))
            }
        }
    }
}

pub fn of(picture: &Picture) -> av::Result<Packet> {
    let bytes = picture.frame.side_data(AVFrameSideDataType::AV_FRAME_DATA_A53_CC);
    let mut packet = Packet::new(bytes.unwrap_or(&Captions::PADDING))?;
    (packet.pts, packet.dts, packet.duration) = (picture.time, picture.time, picture.duration);
    Ok(packet)
}

pub fn can_be_in(codec: AVCodecID) -> bool {
    [AV_CODEC_ID_H264, AV_CODEC_ID_HEVC, AV_CODEC_ID_MPEG2VIDEO, AV_CODEC_ID_AV1].contains(&codec)
}

/// Whether a video packet seems to hold captions: ATSC's in T.35 or MPEG-2 user data, a DVD's, or SCTE 20's.
pub fn are_in(packet: &[u8]) -> bool {
    let marks: [&[u8]; 4] =
        [b"\0\x31GA94\x03", b"\0\0\x01\xb2GA94\x03", b"\0\0\x01\xb2CC\x01\xf8", b"\0\0\x01\xb2\x03\x81"];
    (0..packet.len()).any(|at| packet[at] == 0 && marks.iter().any(|mark| packet[at..].starts_with(mark)))
}
