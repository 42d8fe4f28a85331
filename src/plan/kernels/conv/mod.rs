//! Convolution: its step, the choice of a kernel shape, and the order of its weights.

mod class;
mod matrix;
mod portable;
mod shape;
mod step;
mod weights;

pub(crate) use class::Class;
pub(crate) use shape::{Architecture, Shape, WorkgroupLimits};
pub(crate) use step::ConvStep;
