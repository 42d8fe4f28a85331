//! What is done to a picture around and after its networks.

use serde::{Deserialize, Serialize};

use crate::frame::Light;

/// Film grain to add.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Grain {
    /// As much as the networks removed.
    Keep,
    /// Of this standard deviation, in 8-bit levels.
    Amount(f32),
}

/// By default nothing is done. The fields are in the order that they act.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Finish {
    /// The networks that get their input's tones back, by their places among the recipe's stages.
    pub colour_fix: Vec<usize>,
    /// What lies beyond black and white goes around the networks that would clip it.
    pub keeps_excess: bool,
    /// The share of the stages' result. The rest is Lanczos's.
    pub strength: Option<f32>,
    pub grain: Option<Grain>,
    pub light: Option<Light>,
}

impl Finish {
    /// Whether it changes a frame that goes through no stage.
    pub fn acts_alone(&self) -> bool {
        self.grain.is_some() || self.light.is_some()
    }
}
