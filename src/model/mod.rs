//! Models: the graph, its shapes, the file format and the catalogue.

pub(crate) mod graph;
pub(crate) mod shape;

use serde::{Deserialize, Serialize};

use graph::Graph;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    /// RGB in; RGB out, `scale` times as wide and high, for a frame of any size.
    Upscale { scale: u32 },
    /// Two RGB frames in; one between them out. Without `any_time`, only the middle one.
    Interpolate { any_time: bool },
}

/// A network with all its pre- and post-processing in the graph.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Model {
    pub kind: Kind,
    pub graph: Graph,
    /// For interpolators: the same network computing its flow at half size.
    pub half_flow: Option<Graph>,
    /// SHA-256 of the file or files that it was imported from, in hex.
    pub source_sha256: String,
    pub licence: Option<String>,
}
