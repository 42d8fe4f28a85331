//! Cuts a frame into tiles that fit the device.
//!
//! A tile is a rectangle of the target. It is made from a window of the source, which the network
//! treats as a whole frame. All windows have one size, so one plan serves them; those at the edge
//! end exactly there, so the network's own padding is right; and they reach a margin beyond their
//! tile, so that the wrong padding at their other edges does not show.

use super::alpha::FILL_RADIUS;
use super::work::{HALO, Network, Op, Pass, Work};
use crate::error::Result;
use crate::frame::Size;
use crate::model::graph::Filter;

/// Tiles start on whole words of every plane, and on whole chroma samples.
const TILE_ALIGNMENT: u32 = 16;

/// Deep networks see hundreds of pixels in theory, but next to nothing beyond these margins.
const MAX_UPSCALER_MARGIN: f64 = 48.0;
const MAX_INTERPOLATOR_MARGIN: f64 = 192.0;

/// Pixels of a value for each source pixel, as a fraction in lowest terms.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scale {
    pub up: u64,
    pub down: u64,
}

impl Scale {
    fn times(self, up: u32, down: u32) -> Self {
        let (up, down) = (self.up.saturating_mul(up.into()), self.down.saturating_mul(down.into()));
        let common = gcd(up, down);
        Self { up: up / common, down: down / common }
    }

    fn ratio(self) -> f64 {
        self.up as f64 / self.down as f64
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The scale of each node.
pub(super) fn scales(work: &Work) -> Vec<Scale> {
    let mut scales: Vec<Scale> = Vec::with_capacity(work.nodes.len());
    for node in &work.nodes {
        let picture = node.inputs.iter().find(|&&input| work.nodes[input].shape.size.is_some());
        let scale = picture.map_or(Scale { up: 1, down: 1 }, |&input| scales[input]);
        scales.push(match &node.op {
            Op::Conv(layer) => scale.times(layer.shuffle(), layer.taps.stride[0].max(layer.taps.stride[1])),
            Op::Resize(resize) => scale.times(resize.up, resize.down),
            Op::Shuffle(factor) => scale.times(*factor, 1),
            Op::Unshuffle(factor) => scale.times(1, *factor),
            _ => scale,
        });
    }
    scales
}

/// What a pass asks of its windows, in source pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reach {
    pub margin: u32,
    /// Windows start on multiples of this, so that strides fall where they do in the whole frame.
    pub alignment: u32,
}

impl Reach {
    pub fn of(pass: &Pass<'_>) -> Result<Self> {
        let work = Work::new(pass, pass.source.size, pass.target.size)?;
        let scales = scales(&work);
        let (mut network, mut resize, mut fill) = (0f64, 0f64, 0);
        // For each value, how many pixels at its left, top, right and bottom a window gets wrong.
        let mut wrong: Vec<[f64; 4]> = Vec::with_capacity(work.nodes.len());
        for (node, scale) in work.nodes.iter().zip(&scales) {
            let before =
                [0, 1, 2, 3].map(|side| node.inputs.iter().map(|&input| wrong[input][side]).fold(0.0, f64::max));
            let output = node.shape.extent();
            let input = node.inputs.first().map_or(output, |&input| work.nodes[input].shape.extent());
            let length = |size: Size, side: usize| f64::from([size.width, size.height][side % 2]);
            let after = [0, 1, 2, 3].map(|side| match &node.op {
                Op::Conv(layer) => {
                    let (axis, shuffle) = (side % 2, f64::from(layer.shuffle()));
                    let points = (before[side] + f64::from(layer.overhang(input, output)[side]))
                        / f64::from(layer.taps.stride[axis]);
                    let skip = f64::from(layer.skip[axis]);
                    let dropped = if side < 2 {
                        skip
                    } else {
                        length(layer.grid(output), side) * shuffle - skip - length(output, side)
                    };
                    points.ceil() * shuffle - dropped
                }
                Op::Shift { by, .. } if side < 2 => before[side] - f64::from(by[side]),
                Op::Shift { by, .. } => {
                    before[side] + length(output, side) + f64::from(by[side % 2]) - length(input, side)
                }
                Op::Resize(resize) => {
                    let support = match resize.filter {
                        Filter::Nearest => 0.0,
                        Filter::Bilinear => 1.0,
                        Filter::Bicubic { .. } => 2.0,
                    };
                    ((before[side] + support) * f64::from(resize.up) / f64::from(resize.down)).ceil()
                }
                Op::Shuffle(factor) => before[side] * f64::from(*factor),
                Op::Unshuffle(factor) => (before[side] / f64::from(*factor)).ceil(),
                Op::Warp => before[side] + MAX_INTERPOLATOR_MARGIN * scale.ratio(),
                Op::Mean => {
                    let beyond_window = (length(input, side) - length(pass.source.size, side) * scale.ratio()) / 2.0;
                    network = network.max((before[side] - beyond_window) / scale.ratio());
                    0.0
                }
                Op::Resample(resampling) => {
                    let scale = f64::from(resampling.scale);
                    network = network.max(before[side] / scale);
                    resize = resize.max((resampling.radius() + f64::from(HALO) * resampling.ratio()) / scale);
                    0.0
                }
                // Counted apart from the network's reach, which is capped.
                Op::Blur { .. } => {
                    fill = FILL_RADIUS;
                    before[side]
                }
                Op::Hooks(chain) => {
                    resize = resize.max(chain.margin().into());
                    0.0
                }
                _ => before[side],
            });
            wrong.push(after.map(|pixels| pixels.max(0.0)));
        }
        let most =
            if let Network::Interpolator(_) = pass.network { MAX_INTERPOLATOR_MARGIN } else { MAX_UPSCALER_MARGIN };
        // A window must also be rounded up by as much as the frame, or its padding would differ.
        let steps = work.nodes.iter().zip(&scales).map(|(node, scale)| match node.op {
            Op::Shift { multiple, .. } => scale.times(1, multiple).down,
            // Winograd rounds a pair's two rows differently, so pairs must fall where they do in the frame.
            Op::Conv(ref layer) => scale.times(1, 2 * layer.shuffle()).down,
            _ => scale.down,
        });
        let alignment = steps.fold(1u64, |all, step| (all / gcd(all, step)).saturating_mul(step).min(1 << 16));
        Ok(Self { margin: (network.min(most) + resize).ceil() as u32 + fill, alignment: alignment as u32 })
    }
}

/// A tile along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cut {
    /// Where its window starts in the source.
    pub window: u32,
    /// Its start and end in the target.
    pub target: [u32; 2],
    /// The part of the source that it counts towards frame-wide means. These do not overlap.
    /// `None` reaches to the frame's edge, and into any padding beyond.
    pub owned: [Option<u32>; 2],
}

#[derive(Clone, Debug)]
pub(crate) struct Tiling {
    pub window: Size,
    /// The largest tile.
    pub tile: Size,
    cuts: [Vec<Cut>; 2],
}

impl Tiling {
    /// Tiles of at most about `side` source pixels each way.
    pub fn new(source: Size, target: Size, reach: Reach, side: u32) -> Self {
        let (width, columns) = cut(source.width, target.width, reach, side);
        let (height, rows) = cut(source.height, target.height, reach, side);
        let tile = Size::new(columns[0].target[1], rows[0].target[1]);
        Self { window: Size::new(width, height), tile, cuts: [columns, rows] }
    }

    pub fn len(&self) -> usize {
        self.cuts[0].len() * self.cuts[1].len()
    }

    /// A tile's cuts along x and y.
    pub fn get(&self, index: usize) -> [Cut; 2] {
        let columns = self.cuts[0].len();
        [self.cuts[0][index % columns], self.cuts[1][index / columns]]
    }
}

/// The window's length and the cuts, along one axis.
fn cut(source: u32, target: u32, Reach { margin, alignment }: Reach, side: u32) -> (u32, Vec<Cut>) {
    let tile = target.div_ceil(source.div_ceil(side.max(1))).next_multiple_of(TILE_ALIGNMENT);
    let in_source = |place: u32| (u64::from(place) * u64::from(source) / u64::from(target)) as u32;
    let owned_start = |start: u32| in_source(start) / alignment * alignment;
    let ranges = (0..target).step_by(tile as usize).map(|start| [start, (start + tile).min(target)]);
    let needs = |[start, end]: [u32; 2]| {
        let first = owned_start(start).saturating_sub(margin) / alignment * alignment;
        [first, (in_source(end) + 1 + margin).min(source)]
    };
    let longest = ranges.clone().map(needs).map(|[first, end]| end - first).max().unwrap_or(source);
    // The last window starts at `source - window`, which must be aligned too.
    let window = source - (source - longest) / alignment * alignment;
    if window == source && tile >= target.div_ceil(2) {
        return (source, vec![Cut { window: 0, target: [0, target], owned: [None, None] }]);
    }
    let cuts = ranges.map(|range| Cut {
        window: needs(range)[0].min(source - window),
        target: range,
        owned: range.map(|end| (0 < end && end < target).then(|| owned_start(end))),
    });
    (window, cuts.collect())
}
