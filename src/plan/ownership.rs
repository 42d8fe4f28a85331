//! The part of a value that a tile adds to means and saves to cut points. Together, the tiles own each pixel once.

use std::ops::Range;

use super::geometry::{Scale, length};
use super::graph::Node;
use super::tiling::Extent;
use crate::frame::Size;

/// How a window maps to a value. `shaders/reduce/ownership.wgsl` has the same arithmetic.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ownership {
    scales: [Scale; 2],
    /// How far the value reaches beyond each side of the window.
    beyond: [i32; 2],
    /// The value's size in a window.
    size: Size,
}

impl Ownership {
    /// The last tile owns all of a vector.
    pub fn of(node: &Node, window: Size) -> Self {
        let Some(size) = node.shape.size else {
            return Self { scales: [Scale { up: 0, down: 1 }; 2], beyond: [0; 2], size: node.shape.extent() };
        };
        let scales = node.grid.map(|grid| grid.scale().unwrap_or(Scale::ONE));
        let beyond =
            [0, 1].map(|axis| (i64::from(length(size, axis)) - scales[axis].of(length(window, axis))) as i32 / 2);
        Self { scales, beyond, size }
    }

    /// The value's size in the whole frame.
    pub fn whole(&self, window: Size, source: Size) -> Size {
        let side = |axis: usize| {
            length(self.size, axis) + self.scales[axis].of(length(source, axis) - length(window, axis)) as u32
        };
        Size::new(side(0), side(1))
    }

    /// Where a window's value starts in the whole frame's.
    pub fn origin(&self, extents: [Extent; 2]) -> [usize; 2] {
        [0, 1].map(|axis| self.scales[axis].of(extents[axis].window) as usize)
    }

    /// The columns and rows of a window's value that its tile owns.
    pub fn owned(&self, extents: [Extent; 2]) -> [Range<usize>; 2] {
        [0, 1].map(|axis| {
            let (Extent { window, owned: [start, end], .. }, length) = (extents[axis], length(self.size, axis));
            let in_value = |place: u32| {
                (self.scales[axis].of(place - window) + i64::from(self.beyond[axis])).clamp(0, length.into()) as usize
            };
            start.map_or(0, in_value)..end.map_or(length as usize, in_value)
        })
    }

    /// The shader's `Parameters`, which end with `rest`.
    pub fn parameters(&self, rest: [i32; 2]) -> Vec<[i32; 4]> {
        let [x, y] = self.scales;
        vec![[x.up, y.up, x.down, y.down].map(|n| n as i32), [self.beyond[0], self.beyond[1], rest[0], rest[1]]]
    }
}
