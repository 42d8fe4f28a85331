//! Convolution: its step, the choice of a kernel shape, and the order of its weights.

mod class;
mod direct;
mod matrix;
mod shape;
mod step;
mod weights;
mod winograd;

pub(crate) use class::Class;
pub(crate) use shape::{Architecture, Shape, WorkgroupLimits};
pub(crate) use step::ConvStep;
