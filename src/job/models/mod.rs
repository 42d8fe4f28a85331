//! Loading, describing and converting models.

mod chain;
pub(crate) mod convert;
pub(crate) mod describe;
pub(super) mod loader;

pub(crate) use crate::import::{DEFAULT_INTERPOLATOR, DEFAULT_UPSCALER};
