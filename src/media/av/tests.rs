//! Safe calls that would misuse FFmpeg if they were passed on.

use super::sys::{
    AV_CODEC_ID_NONE, AV_FRAME_DATA_MASTERING_DISPLAY_METADATA, AV_SAMPLE_FMT_S16, AVCodecID, AVMEDIA_TYPE_AUDIO,
    AVMediaType,
};
use super::{Codec, EncoderBuilder, Frame, Graph, Parameters, PixelFormat, Stream};
use crate::frame::{Rational, Size};

fn sound() -> Frame {
    let stream = Stream::new(Parameters::new(AVMEDIA_TYPE_AUDIO, AV_CODEC_ID_NONE), Rational::MICROSECOND);
    let mut encoder = EncoderBuilder::new(Codec::encoder_named("pcm_s16le").unwrap());
    encoder.set_sound(8000, AV_SAMPLE_FMT_S16, &stream, Some(1));
    encoder.open(None, &[]).unwrap().silence(4).unwrap()
}

fn grey(side: u32) -> Frame {
    Frame::filled(PixelFormat::named("gray").unwrap(), Size::new(side, side), 0).unwrap()
}

#[test]
#[should_panic = "a plane of a picture"]
fn sound_has_no_planes() {
    sound().plane(0);
}

#[test]
fn filters_refuse_frames_that_they_were_not_built_for() {
    let mut graph = Graph::video(&grey(64), "hflip").unwrap();
    assert!(graph.apply(grey(2)).is_err() && graph.apply(sound()).is_err());
    assert!(graph.apply(grey(64)).is_ok());
}

#[test]
fn values_that_the_headers_lack_are_only_numbers() {
    let stream = Stream::new(Parameters::new(AVMediaType(77), AVCodecID(0x7654_3210)), Rational::MICROSECOND);
    assert!(Codec::decoder(stream.codec()).is_none() && !stream.is_video() && !stream.is_audio());
    assert_eq!(stream.clone().codec_name(), "unknown_codec");
}

#[test]
fn side_data_that_is_too_short_is_left_out() {
    let mut frame = grey(2);
    frame.add_side_data(AV_FRAME_DATA_MASTERING_DISPLAY_METADATA, &[0; 4]);
    assert!(frame.side_data(AV_FRAME_DATA_MASTERING_DISPLAY_METADATA).is_none());
}
