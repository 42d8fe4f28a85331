//! The only user of FFmpeg: probing, decoding, encoding and muxing.
