//! The side data that may be given to FFmpeg, which casts most kinds to a struct without looking at their length.

use super::sys::{self, *};

/// The kinds that streams carry, each with its least length.
pub const ON_STREAMS: [(AVPacketSideDataType, usize); 9] = [
    (AV_PKT_DATA_DISPLAYMATRIX, size_of::<[i32; 9]>()),
    (AV_PKT_DATA_MASTERING_DISPLAY_METADATA, size_of::<sys::AVMasteringDisplayMetadata>()),
    (AV_PKT_DATA_CONTENT_LIGHT_LEVEL, size_of::<sys::AVContentLightMetadata>()),
    (AV_PKT_DATA_ICC_PROFILE, 0),
    (AV_PKT_DATA_DOVI_CONF, size_of::<sys::AVDOVIDecoderConfigurationRecord>()),
    (AV_PKT_DATA_STEREO3D, size_of::<sys::AVStereo3D>()),
    (AV_PKT_DATA_SPHERICAL, size_of::<sys::AVSphericalMapping>()),
    (AV_PKT_DATA_AUDIO_SERVICE_TYPE, size_of::<sys::AVAudioServiceType>()),
    (AV_PKT_DATA_REPLAYGAIN, size_of::<sys::AVReplayGain>()),
];

const ON_PACKETS: [(AVPacketSideDataType, usize); 3] = [
    (AV_PKT_DATA_MATROSKA_BLOCKADDITIONAL, size_of::<u64>()),
    (AV_PKT_DATA_NEW_EXTRADATA, 0),
    (AV_PKT_DATA_PALETTE, sys::AVPALETTE_SIZE as usize),
];

const ON_FRAMES: [(AVFrameSideDataType, usize); 3] = [
    (AV_FRAME_DATA_MASTERING_DISPLAY_METADATA, size_of::<sys::AVMasteringDisplayMetadata>()),
    (AV_FRAME_DATA_CONTENT_LIGHT_LEVEL, size_of::<sys::AVContentLightMetadata>()),
    (AV_FRAME_DATA_STEREO3D, size_of::<sys::AVStereo3D>()),
];

pub fn fits_stream(kind: AVPacketSideDataType, bytes: &[u8]) -> bool {
    fits(&ON_STREAMS, &kind, bytes)
}

pub fn fits_packet(kind: AVPacketSideDataType, bytes: &[u8]) -> bool {
    fits(&ON_PACKETS, &kind, bytes)
}

pub fn fits_frame(kind: AVFrameSideDataType, bytes: &[u8]) -> bool {
    fits(&ON_FRAMES, &kind, bytes)
}

fn fits<Kind: PartialEq>(known: &[(Kind, usize)], kind: &Kind, bytes: &[u8]) -> bool {
    known.iter().any(|(known, least)| known == kind && bytes.len() >= *least)
}
