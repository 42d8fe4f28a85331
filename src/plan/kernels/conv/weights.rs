//! The order in which the kernels read weights.

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::class::Class;
use super::shape::Shape;

/// Lays `[filter][input][tap y][tap x]` out stage by stage, as the kernel copies it.
pub(super) fn pack(class: &Class, shape: &Shape, dense: &[f32]) -> Vec<u8> {
    let [lanes, column, blocks, inputs, columns, rows] =
        [class.form.lanes(), class.column(), shape.blocks, class.inputs, class.taps.count[0], class.taps.count[1]]
            .map(|n| n as usize);
    let [depth, width] = shape.stage.map(|n| n as usize);
    let number = if class.form.half() { 2 } else { 4 };
    let stage_length = class.stage_bytes(shape) as usize / number;
    let unit_length = class.weight_bytes(shape) as usize / number / (class.blocks as usize / blocks);
    let (matrix, winograd) = (class.form.matrices().is_some(), class.winograd());
    let (filter_step, input_step) = if matrix { (stage_length / lanes, 1) } else { (1, lanes) };
    let tile_step = if matrix { lanes } else { lanes * lanes };

    let mut packed = vec![0f32; class.weight_bytes(shape) as usize / number];
    for (filter, weights) in dense.chunks(inputs * rows * columns).enumerate() {
        let block = filter / lanes;
        let start = block / blocks * unit_length + block % blocks * tile_step + filter % lanes * filter_step;
        for (input, taps) in weights.chunks(rows * columns).enumerate() {
            for x in 0..columns {
                let stage = input / lanes / depth * (columns / width) + x / width;
                let first_tile = (input / lanes % depth * width + x % width) * column * blocks;
                let start = start + stage * stage_length + first_tile * tile_step + input % lanes * input_step;
                let tap = |y: usize| taps[y * columns + x];
                for y in 0..column {
                    packed[start + y * blocks * tile_step] = match (winograd, y) {
                        (true, 1) => (tap(0) + tap(1) + tap(2)) / 2.0,
                        (true, 2) => (tap(0) - tap(1) + tap(2)) / 2.0,
                        (true, 3) => tap(2),
                        _ => tap(y),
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
