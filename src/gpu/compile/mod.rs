//! From a plan to a program: shader sources, pipelines, weights and constants.

mod check_shaders;
mod parse;
mod pipelines;
mod program;
mod variant;

pub(crate) use check_shaders::check_shaders;
#[cfg(test)]
pub(super) use parse::parse;
pub(super) use pipelines::{bindings, compile};
pub(super) use program::{Prepared, Program, Scheduled, Shapes, shape_of, submission_limit, variants};
#[cfg(test)]
pub(super) use variant::Variant;
