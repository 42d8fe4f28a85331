//! A decoded frame on its way through the reader.

use crate::frame::{Pixels, Rational};

/// A decoded frame with its time, before or after deinterlacing.
#[derive(Clone)]
pub struct TimedFrame {
    pub pixels: Pixels,
    pub span: Span,
    /// If it is marked as interlaced, whether the top field comes first.
    pub top_field_first: Option<bool>,
    /// The width of a pixel over its height.
    pub aspect: Rational,
}

/// When a frame is shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub time: i64,
    pub duration: i64,
    /// A flag has the player repeat a field: the frames are stored without the pulldown.
    pub repeats_field: bool,
}
