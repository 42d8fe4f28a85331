//! Cuts a frame into tiles that fit the device.
//!
//! A tile is a rectangle of the target. It is made from a window of the source, which the network
//! treats as a whole frame. All windows have one size, so one plan serves them; those at the edge
//! end exactly there, so the network's own padding is right; and they reach a margin beyond their
//! tile, so that the wrong padding at their other edges does not show.

use crate::error::{Result, ensure};
use crate::frame::Size;

/// Tiles are not made smaller than this to save memory: their margins would dwarf them.
const SMALLEST_TILE: u32 = 16;

/// Tiles start on whole words of every plane, and on whole chroma samples.
const TILE_ALIGNMENT: u32 = 16;

/// What a graph asks of its windows, in source pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reach {
    pub margin: u32,
    /// Windows start on multiples of this, so that strides fall where they do in the whole frame.
    pub alignment: u32,
    /// Reflected padding reads this far into a window at the frame's edge.
    pub least_window: u32,
}

/// A tile along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Extent {
    /// Where its window starts in the source.
    pub window: u32,
    /// Its start and end in the target.
    pub target: [u32; 2],
    /// The part of the source that it adds to means and saves to cut points. These do not overlap.
    /// `None` reaches to the frame's edge, and into any padding beyond.
    pub owned: [Option<u32>; 2],
}

#[derive(Clone, Debug)]
pub(crate) struct Tiling {
    pub window: Size,
    /// The largest tile.
    pub tile: Size,
    extents: [Vec<Extent>; 2],
}

impl Tiling {
    /// Tiles of at most about `side` source pixels each way.
    pub fn new(source: Size, target: Size, reach: Reach, side: u32) -> Self {
        let (width, columns) = divide(source.width, target.width, reach, side);
        let (height, rows) = divide(source.height, target.height, reach, side);
        let tile = Size::new(columns[0].target[1], rows[0].target[1]);
        Self { window: Size::new(width, height), tile, extents: [columns, rows] }
    }

    /// What `draft` makes of the largest tiles that fit, of at most `side`. It also gives how many times too
    /// large its result is, and that result's bytes.
    pub fn fitting<T>(
        source: Size,
        target: Size,
        reach: Reach,
        mut side: u32,
        draft: impl Fn(Self) -> Result<(T, f64, u64)>,
    ) -> Result<T> {
        loop {
            let (made, excess, bytes) = draft(Self::new(source, target, reach, side))?;
            if excess <= 1.0 {
                return Ok(made);
            }
            let megabytes = bytes.div_ceil(1 << 20);
            ensure!(
                side > SMALLEST_TILE,
                OutOfMemory,
                "too little device memory: even the smallest tiles need {megabytes} MiB a worker"
            );
            // Memory falls no faster than the square of the side, so this never skips far past the best fit.
            side = ((f64::from(side) * excess.powf(-0.4).min(0.94)) as u32).max(SMALLEST_TILE);
        }
    }

    pub fn len(&self) -> usize {
        self.extents[0].len() * self.extents[1].len()
    }

    /// A tile's extents along x and y.
    pub fn get(&self, index: usize) -> [Extent; 2] {
        let columns = self.extents[0].len();
        [self.extents[0][index % columns], self.extents[1][index / columns]]
    }
}

/// The finest of these tilings, in a few words.
pub(crate) fn describe<'a>(tilings: impl Iterator<Item = &'a Tiling>) -> String {
    match tilings.max_by_key(|tiling| tiling.len()) {
        Some(tiling) if tiling.len() > 1 => format!("{} tiles of {}", tiling.len(), tiling.window),
        Some(_) | None => "whole frames".to_owned(),
    }
}

/// The window's length and the extents, along one axis.
fn divide(source: u32, target: u32, Reach { margin, alignment, least_window }: Reach, side: u32) -> (u32, Vec<Extent>) {
    let tile = target.div_ceil(source.div_ceil(side.max(1))).next_multiple_of(TILE_ALIGNMENT);
    let in_source = |place: u32| (u64::from(place) * u64::from(source) / u64::from(target)) as u32;
    let owned_start = |start: u32| in_source(start) / alignment * alignment;
    let ranges = (0..target).step_by(tile as usize).map(|start| [start, (start + tile).min(target)]);
    let needs = |[start, end]: [u32; 2]| {
        let first = owned_start(start).saturating_sub(margin) / alignment * alignment;
        [first, (in_source(end) + 1 + margin).min(source)]
    };
    let longest = ranges.clone().map(needs).map(|[first, end]| end - first).fold(least_window.min(source), u32::max);
    // The last window starts at `source - window`, which must be aligned too.
    let window = source - (source - longest) / alignment * alignment;
    if window == source && tile >= target.div_ceil(2) {
        return (source, vec![Extent { window: 0, target: [0, target], owned: [None, None] }]);
    }
    let extents = ranges.map(|range| Extent {
        window: needs(range)[0].min(source - window),
        target: range,
        owned: range.map(|end| (0 < end && end < target).then(|| owned_start(end))),
    });
    (window, extents.collect())
}
