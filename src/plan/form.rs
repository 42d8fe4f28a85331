//! The arithmetic that a device computes convolutions in.

use serde::Serialize;

/// The most grid rows that one subgroup or thread computes, in any form.
pub(super) const MAX_ROWS: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Form {
    Matrix(Matrices),
    Half,
    Single,
}

/// One kind of a device's cooperative matrices, which multiply f16.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Matrices {
    /// One product takes `m` pixels of `k` channels to `n` filters. Each is 8 or 16, and `n` is at most `k`.
    pub m: u32,
    pub n: u32,
    pub k: u32,
    pub f32_sums: bool,
    /// The least and the most lanes that a subgroup may turn out to have.
    pub subgroup: [u32; 2],
    /// Metal loads and stores matrices only through pointers to scalars.
    pub scalar_pointers: bool,
}

impl Form {
    /// Channels in a block of the input.
    pub fn lanes(self) -> u32 {
        match self {
            Self::Matrix(matrices) => matrices.k,
            Self::Half => 8,
            Self::Single => 4,
        }
    }

    pub fn matrices(self) -> Option<Matrices> {
        if let Self::Matrix(matrices) = self { Some(matrices) } else { None }
    }

    pub fn half(self) -> bool {
        self != Self::Single
    }
}

impl std::fmt::Display for Form {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Matrix(Matrices { m, n, k, f32_sums, .. }) => {
                write!(f, "{m}x{n}x{k} f16 matrices{}", if *f32_sums { " with f32 sums" } else { "" })
            }
            Self::Half => f.write_str("portable f16"),
            Self::Single => f.write_str("portable f32"),
        }
    }
}
