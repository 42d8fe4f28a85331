//! Little-endian floating-point arrays, as model files store them.

use std::sync::Arc;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

const _: () = assert!(cfg!(target_endian = "little"), "weights are copied without swapping their bytes");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    F16,
    Bf16,
    F32,
    F64,
}

impl Encoding {
    pub fn size(self) -> usize {
        match self {
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    /// The bytes need no alignment; an incomplete last value is left out.
    pub fn decode(self, bytes: &[u8]) -> Arc<[f32]> {
        match self {
            Self::F16 => aligned::<f16>(bytes).to_f32_vec().into(),
            Self::Bf16 => aligned::<bf16>(bytes).to_f32_vec().into(),
            Self::F32 => aligned::<f32>(bytes).into(),
            Self::F64 => aligned::<f64>(bytes).into_iter().map(|value| value as f32).collect(),
        }
    }
}

fn aligned<T: bytemuck::Pod>(bytes: &[u8]) -> Vec<T> {
    let mut values = vec![T::zeroed(); bytes.len() / size_of::<T>()];
    let target: &mut [u8] = bytemuck::cast_slice_mut(&mut values);
    target.copy_from_slice(&bytes[..target.len()]);
    values
}
