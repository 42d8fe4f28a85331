//! Reshapes and transpositions of a picture, kept as notes until an operator needs the picture.
//!
//! Exporters spell pixel shuffles, channel shuffles and channels-last layouts with `Reshape` and
//! `Transpose`. Whatever the spelling, what comes of it is an unshuffle, a choice of channels and
//! a shuffle, or else it is not supported.

use crate::error::{Result, bail, ensure};
use crate::import::builder::Builder;
use crate::model::graph::{Op, Value};

/// Enough for the residual of the largest pixel shuffle.
const MAX_COPIES: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Channel,
    Row,
    Column,
}

/// One digit of an index: it counts to `size`, in steps of `step` along a side of the picture. A step of 0 repeats.
#[derive(Clone, Copy, PartialEq)]
struct Digit {
    source: Source,
    size: usize,
    step: usize,
}

#[derive(Clone)]
pub(super) struct View {
    pub value: Value,
    /// The digits of each axis, slowest first. An axis of size 1 has none.
    axes: Vec<Vec<Digit>>,
}

fn size(digits: &[Digit]) -> usize {
    digits.iter().map(|digit| digit.size).product()
}

impl View {
    /// `[1, channels, height, width]`
    pub fn new(builder: &Builder, value: Value) -> Self {
        let (channels, extent) = (builder.channels(value), builder.shape(value).extent());
        let axis =
            |source, size: u32| Vec::from_iter((size > 1).then_some(Digit { source, size: size as usize, step: 1 }));
        let sides =
            [axis(Source::Channel, channels), axis(Source::Row, extent.height), axis(Source::Column, extent.width)];
        Self { value, axes: std::iter::once(Vec::new()).chain(sides).collect() }
    }

    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| size(axis)).collect()
    }

    /// The same arrangement of another value of the same shape.
    pub fn of(&self, value: Value) -> Self {
        Self { value, axes: self.axes.clone() }
    }

    /// The same arrangement of a value with other channels, which lie along `channel_axis`.
    pub fn with_channels(&self, builder: &Builder, value: Value, channel_axis: usize) -> Self {
        let mut view = self.of(value);
        view.axes[channel_axis] = Self::new(builder, value).axes.swap_remove(1);
        view
    }

    pub fn is_arranged_like(&self, other: &Self) -> bool {
        self.axes == other.axes
    }

    /// The axis that holds all the channels, in order, and nothing else.
    pub fn channel_axis(&self, builder: &Builder) -> Option<usize> {
        let whole = Digit { source: Source::Channel, size: builder.channels(self.value) as usize, step: 1 };
        self.axes.iter().position(|axis| axis == &[whole])
    }

    /// `order` must be a permutation of the axes.
    pub fn transposed(&self, order: &[usize]) -> Self {
        Self { value: self.value, axes: order.iter().map(|&axis| self.axes[axis].clone()).collect() }
    }

    /// With each axis repeated so many times. What comes of it must in the end be more channels.
    pub fn tiled(&self, repeats: &[i64]) -> Result<Self> {
        ensure!(repeats.len() == self.axes.len(), Model, "it needs one count for each axis");
        let mut view = self.clone();
        for (axis, &size) in view.axes.iter_mut().zip(repeats).filter(|(_, size)| **size != 1) {
            ensure!(size > 0, Model, "it leaves nothing");
            axis.insert(0, Digit { source: Source::Channel, size: size as usize, step: 0 });
        }
        let repeating = view.axes.iter().flatten().filter(|digit| digit.step == 0);
        let copies = repeating.fold(1usize, |copies, digit| copies.saturating_mul(digit.size));
        ensure!(copies <= MAX_COPIES, Model, "it makes more than {MAX_COPIES} copies");
        Ok(view)
    }

    /// The shape must have as many elements.
    pub fn reshaped(&self, shape: &[usize]) -> Result<Self> {
        // Fastest first, so that the slowest is at the end to be popped.
        let mut digits: Vec<Digit> = Vec::new();
        for &digit in self.axes.iter().flatten().rev() {
            match digits.last_mut() {
                Some(faster) if faster.source == digit.source && faster.step * faster.size == digit.step => {
                    faster.size *= digit.size;
                }
                _ => digits.push(digit),
            }
        }
        let mut axes = vec![Vec::new(); shape.len()];
        for (axis, &side) in axes.iter_mut().zip(shape) {
            let mut left = side;
            while left > 1 {
                match digits.pop() {
                    Some(digit) if left % digit.size == 0 => {
                        axis.push(digit);
                        left /= digit.size;
                    }
                    Some(digit) if digit.size % left == 0 => {
                        let size = digit.size / left;
                        axis.push(Digit { size: left, step: digit.step * size, ..digit });
                        digits.push(Digit { size, ..digit });
                        left = 1;
                    }
                    _ => bail!(Model, "reshaping {:?} to {shape:?} mixes rows, columns and channels", self.shape()),
                }
            }
        }
        Ok(Self { value: self.value, axes })
    }

    /// The picture, or vector, that this is when read as `[1, channels, height, width]`.
    pub fn picture(&self, builder: &mut Builder, name: &str) -> Result<Value> {
        let unsupported = || bail!(Model, "its input, arranged as {:?}, is not a picture", self.shape());
        let [batch, channels, rows, columns] = self.axes.as_slice() else { return unsupported() };
        let extent = builder.shape(self.value).extent();
        // The slowest digit of a side must walk along that side; `fold` is what it steps over.
        let split = |axis: &'_ [Digit], source, side: u32| match axis {
            [] if side == 1 => Some((1, Vec::new())),
            [slow, fast @ ..] if slow.source == source && slow.step * slow.size == side as usize => {
                Some((slow.step, fast.to_vec()))
            }
            _ => None,
        };
        let sides = (split(rows, Source::Row, extent.height), split(columns, Source::Column, extent.width));
        let (Some((fold, down)), Some((fold_across, across))) = sides else { return unsupported() };
        if !batch.is_empty() || fold != fold_across || size(&down) != size(&across) {
            return unsupported();
        }

        let mut value = self.value;
        if fold > 1 {
            value = builder.push(name, Op::PixelUnshuffle(fold as u32), &[value])?;
        }
        let mut picks = vec![0];
        for digit in channels.iter().chain(&down).chain(&across) {
            let unit = match digit.source {
                Source::Channel => fold * fold,
                Source::Row => fold,
                Source::Column => 1,
            };
            let offsets = (0..digit.size).map(|index| (index * digit.step * unit) as u32);
            picks = picks.iter().flat_map(|&pick| offsets.clone().map(move |offset| pick + offset)).collect();
        }
        ensure!(picks.len() >= builder.channels(value) as usize, Internal, "a rearrangement lost channels");
        value = builder.select(name, value, picks)?;
        match size(&down) as u32 {
            1 => Ok(value),
            factor => builder.push(name, Op::PixelShuffle(factor), &[value]),
        }
    }
}
