//! From stages to a plan: lowering, fusion, tiling, buffer reuse and kernel choice, all as plain data.

#![deny(clippy::wildcard_enum_match_arm)]

mod alpha;
mod cut_points;
mod expression;
mod fit;
pub(crate) mod form;
mod fuse;
mod geometry;
mod graph;
pub(crate) mod kernels;
mod lanczos;
mod layer;
mod layout;
mod lower;
mod margin;
mod memory;
pub(crate) mod mpv;
mod network;
mod operator;
mod phase;
pub(crate) mod planes;
mod stage;
pub(crate) mod tiling;

pub(crate) use fit::{Budget, Plan};
pub(crate) use geometry::HALO;
pub(crate) use layout::Binding;
pub(crate) use phase::{Phase, TARGET_BUFFER};
pub(crate) use stage::{Pass, Stage};
