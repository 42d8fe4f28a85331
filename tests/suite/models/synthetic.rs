//! Made-up weights for ncnn graphs whose real ones are not in the test data.

use std::fs;
use std::path::Path;

/// One part of a `.bin` file.
enum Block {
    /// The tag before a kernel, which says that f32 values follow.
    Tag,
    /// Values of magnitude up to `127.5 / 2^shift`.
    Values { count: u32, shift: u32 },
}

fn blocks(param: &Path) -> Vec<Block> {
    let mut blocks = Vec::new();
    for line in fs::read_to_string(param).unwrap().lines() {
        let setting = |key: &str| {
            let value = line.split_whitespace().find_map(|word| word.strip_prefix(key)?.strip_prefix('='));
            value.map_or(0, |value| value.parse::<u32>().unwrap())
        };
        let mut kernel = |count_key, bias_key, shift: u32| {
            let (count, outputs) = (setting(count_key), setting("0"));
            let quarterings = (0..).find(|&k| 4u32.pow(k) * outputs >= count).unwrap();
            blocks.extend([Block::Tag, Block::Values { count, shift: shift + quarterings }]);
            blocks.push(Block::Values { count: outputs * setting(bias_key), shift: 11 });
        };
        match line.split_whitespace().next() {
            Some("Convolution") => kernel("6", "5", 6),
            Some("Deconvolution") => kernel("6", "5", 7),
            Some("InnerProduct") => kernel("2", "1", 6),
            Some("MemoryData") => blocks.push(Block::Values { count: setting("2"), shift: 7 }),
            Some("PReLU") => blocks.push(Block::Values { count: setting("0"), shift: 9 }),
            _ => {}
        }
    }
    blocks
}

fn copy_with(param: &Path, copy: &Path, weights: &[u8]) {
    fs::create_dir_all(copy.parent().unwrap()).unwrap();
    fs::write(copy, fs::read(param).unwrap()).unwrap();
    fs::write(copy.with_extension("bin"), weights).unwrap();
}

pub fn copy_with_zero_weights(param: &Path, copy: &Path) {
    let words = |block: Block| if let Block::Values { count, .. } = block { count as usize } else { 1 };
    copy_with(param, copy, &vec![0; 4 * blocks(param).into_iter().map(words).sum::<usize>()]);
}

/// By the recipe of the reference outputs: each value is a hash of its place in the file.
pub fn copy_with_hashed_weights(param: &Path, copy: &Path) {
    let (mut values, mut place) = (Vec::<f32>::new(), 0u32);
    for block in blocks(param) {
        let Block::Values { count, shift } = block else {
            values.push(0.0);
            continue;
        };
        values.extend((place..place + count).map(|n| {
            let x = n.wrapping_mul(0x9E37_79B1);
            let x = (x ^ x >> 15).wrapping_mul(0x85EB_CA6B);
            let x = (x ^ x >> 13).wrapping_mul(0xC2B2_AE35);
            ((x >> 24) as f32 - 127.5) / (1 << shift) as f32
        }));
        place += count;
    }
    copy_with(param, copy, bytemuck::cast_slice(&values));
}
