//! Finding closed captions (ATSC A/53 and its kin) in video.

use crate::media::av::sys::{AV_CODEC_ID_AV1, AV_CODEC_ID_H264, AV_CODEC_ID_HEVC, AV_CODEC_ID_MPEG2VIDEO, AVCodecID};

/// The caption data of a frame that has none.
pub const PADDING: [u8; 3] = [0xfa, 0, 0];

pub fn can_be_in(codec: AVCodecID) -> bool {
    [AV_CODEC_ID_H264, AV_CODEC_ID_HEVC, AV_CODEC_ID_MPEG2VIDEO, AV_CODEC_ID_AV1].contains(&codec)
}

/// Whether a video packet seems to hold captions: ATSC's in T.35 or MPEG-2 user data, a DVD's, or SCTE 20's.
pub fn are_in(packet: &[u8]) -> bool {
    let marks: [&[u8]; 4] =
        [b"\0\x31GA94\x03", b"\0\0\x01\xb2GA94\x03", b"\0\0\x01\xb2CC\x01\xf8", b"\0\0\x01\xb2\x03\x81"];
    marks.iter().any(|mark| memchr::memmem::find(packet, mark).is_some())
}
