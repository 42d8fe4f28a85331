//! The order in which the kernels read weights.

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::class::{Class, Method};
use super::shape::Shape;
use super::winograd;

/// Filters that go phase by phase, three to each, in the order of a [`Class::planar`] layer. Each has `length` numbers.
pub(super) fn planar(filters: &[f32], length: usize, lanes: usize) -> Vec<f32> {
    let original = |filter: usize| (filter / (3 * lanes) * lanes + filter % lanes) * 3 + filter / lanes % 3;
    (0..filters.len() / length).flat_map(|filter| &filters[original(filter) * length..][..length]).copied().collect()
}

/// Lays `[filter][input][tap y][tap x]` out stage by stage, as the kernel copies it.
pub(super) fn pack(class: &Class, shape: &Shape, dense: &[f32]) -> Vec<u8> {
    let [lanes, blocks, inputs, input_blocks] =
        [class.form.lanes(), shape.blocks, class.inputs, class.input_blocks()].map(|n| n as usize);
    let [[steps, per_step], [depth, width], [columns, rows]] =
        [class.steps(), shape.stage, class.taps.count].map(|pair| pair.map(|n| n as usize));
    let number = if class.form.half() { 2 } else { 4 };
    let stage_length = class.stage_bytes(shape) as usize / number;
    let unit_length = class.weight_bytes(shape) as usize / number / (class.blocks as usize / blocks);
    let (matrix, is_winograd) = (class.form.matrices().is_some(), class.method() == Method::Winograd);
    let (filter_step, input_step) = if matrix { (stage_length / lanes, 1) } else { (1, lanes) };
    let tile_step = if matrix { lanes } else { lanes * lanes };

    let mut packed = vec![0f32; class.weight_bytes(shape) as usize / number];
    for (filter, weights) in dense.chunks(inputs * rows * columns).enumerate() {
        let block = filter / lanes;
        let start = block / blocks * unit_length + block % blocks * tile_step + filter % lanes * filter_step;
        for (input, taps) in weights.chunks(rows * columns).enumerate() {
            let (input_block, transformed) = (input / lanes, is_winograd.then(|| winograd::transformed(taps)));
            for step in 0..steps {
                let stage = if is_winograd {
                    (step * input_blocks + input_block) / depth
                } else {
                    input_block / depth * (steps / width) + step / width
                };
                let first_tile = (input_block % depth * width + step % width) * per_step * blocks;
                let start = start + stage * stage_length + first_tile * tile_step + input % lanes * input_step;
                for index in 0..per_step {
                    packed[start + index * blocks * tile_step] = match &transformed {
                        Some(transformed) => transformed[step * per_step + index],
                        None => taps[index * columns + step],
                    };
                }
            }
        }
    }
    if !class.form.half() {
        return bytemuck::cast_slice(&packed).to_vec();
    }
    let mut halves = vec![f16::ZERO; packed.len()];
    halves.convert_from_f32_slice(&packed);
    bytemuck::cast_slice(&halves).to_vec()
}
