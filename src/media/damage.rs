//! What a job reports of a damaged input.

use serde::{Deserialize, Serialize};

/// A part of the input that is damaged.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Damage {
    /// In seconds from the input's beginning, as a player shows it.
    pub start: f64,
    pub end: f64,
    pub packets: u64,
    /// Frames that could not be decoded at all.
    pub lost_frames: u64,
}
