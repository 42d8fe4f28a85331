//! What a frame's RGB values mean as light.

use serde::{Deserialize, Serialize};

/// From signal to light.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Transfer {
    /// A plain power. A television's is 2.4 (BT.1886).
    Gamma(f32),
    Srgb,
    /// With the brightest light in the video, in cd/m².
    Pq {
        peak: f32,
    },
    Hlg,
}

/// Colours that are to be made BT.709, and standard range if they are not.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Light {
    pub transfer: Transfer,
    /// Each row gives one channel, in linear light.
    pub to_bt709: [[f32; 3]; 3],
}
