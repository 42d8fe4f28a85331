//! The `.bin` file: every layer's weights, one after another.

use std::sync::Arc;

use crate::error::{Result, bail, ensure, error};
use crate::model::floats::Encoding;

const F16_TAG: u32 = 0x0130_6B47;
const F32_TAGS: [u32; 2] = [0, 0x0002_C056];
const INT8_TAG: u32 = 0x000D_4B38;

const ADVICE: &str = "it is truncated, or belongs to another .param file";

pub(super) struct Weights<'a> {
    rest: &'a [u8],
}

impl<'a> Weights<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    fn take(&mut self, count: u32, encoding: Encoding) -> Result<&'a [u8]> {
        let length = u64::from(count) * encoding.size() as u64;
        let padded = usize::try_from(length.next_multiple_of(4)).ok();
        let split = padded.and_then(|padded| self.rest.split_at_checked(padded));
        let (taken, rest) = split.ok_or_else(|| error!(Model, "the .bin file ends too soon: {ADVICE}"))?;
        self.rest = rest;
        Ok(&taken[..length as usize])
    }

    /// Bare `f32` values, as biases and slopes are stored.
    pub fn plain(&mut self, count: u32) -> Result<Arc<[f32]>> {
        Ok(Encoding::F32.decode(self.take(count, Encoding::F32)?))
    }

    /// Values after a tag that gives their type, as kernels are stored.
    pub fn tagged(&mut self, count: u32) -> Result<Arc<[f32]>> {
        let encoding = match u32::from_le(bytemuck::pod_read_unaligned(self.take(1, Encoding::F32)?)) {
            F16_TAG => Encoding::F16,
            tag if F32_TAGS.contains(&tag) => Encoding::F32,
            INT8_TAG => bail!(Model, "int8 weights are not supported; use the model's fp16 or fp32 files"),
            _ => bail!(Model, "the .bin file has no fp16 or fp32 weights here: it is quantised, or not this model's"),
        };
        Ok(encoding.decode(self.take(count, encoding)?))
    }

    pub fn finish(self) -> Result<()> {
        let left = self.rest.len();
        ensure!(left == 0, Model, "the .bin file has {left} bytes too many: it belongs to another .param file");
        Ok(())
    }
}
