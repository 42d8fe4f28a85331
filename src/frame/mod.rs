//! Sizes, planes, colour descriptions and times: frames as the decoder gives them and the encoder takes them.

mod format;
mod light;
mod pixels;
mod rational;
mod region;
mod size;

pub(crate) use format::{Channels, Float, Format, Matrix, Siting};
pub(crate) use light::{Light, Transfer};
pub(crate) use pixels::{Frame, Pixels, PlaneStore};
pub use pixels::{Plane, PlaneMut};
pub(crate) use rational::Rational;
pub(crate) use region::Region;
pub(crate) use size::{MAX_SIDE, Size};
