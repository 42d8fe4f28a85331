//! The arithmetic that a device computes convolutions in.

use serde::Serialize;

/// The most grid rows that one subgroup or thread computes, in any form.
pub(super) const MAX_ROWS: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Form {
    /// Square f16 matrices of this side, on subgroups whose size lies in this range.
    Matrix {
        side: u32,
        subgroup: [u32; 2],
    },
    Half,
    Single,
}

impl Form {
    /// Channels in a block of the input.
    pub fn lanes(self) -> u32 {
        match self {
            Self::Matrix { side, .. } => side,
            Self::Half => 8,
            Self::Single => 4,
        }
    }

    /// The side of its matrices.
    pub fn side(self) -> Option<u32> {
        if let Self::Matrix { side, .. } = self { Some(side) } else { None }
    }

    pub fn half(self) -> bool {
        self != Self::Single
    }
}

impl std::fmt::Display for Form {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Matrix { side, .. } => write!(f, "{side}x{side} f16 matrices"),
            Self::Half => f.write_str("portable f16"),
            Self::Single => f.write_str("portable f32"),
        }
    }
}
