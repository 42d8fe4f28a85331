//! Runs a chain of convolutions in waves: all its layers over one band of rows, and then all over the next.
//!
//! A band stays in the device's cache from layer to layer, where a whole frame would pass through its memory each
//! time. Each layer ends a little above the one before, so it finds the rows that it reads, and nothing is computed
//! twice. The same lag keeps it from overwriting rows that an earlier layer has yet to read. So only the order of the
//! workgroups changes, and no buffer and no bit of the result.

use std::ops::Range;

use super::kernels::conv::Shape;
use super::kernels::step::Step;
use super::layout::{Binding, Element};

/// With bands of fewer lags than this, most rows would be new to the cache.
const LEAST_LAGS: u32 = 4;

/// A step's place in its phase, and its rows unless it has them all.
pub(crate) type Turn = (usize, Option<Range<u32>>);

/// The order of a phase's work for a cache of this many bytes. Without one, it is that of the steps.
pub(crate) fn order(steps: &[Step], shapes: &[Option<Shape>], cache: Option<u64>) -> Vec<Turn> {
    let links: Vec<_> = steps.iter().zip(shapes).map(|(step, shape)| Link::of(step, shape.as_ref()?)).collect();
    let mut turns = Vec::new();
    let mut first = 0;
    for chain in links.chunk_by(|a, b| a.as_ref().zip(b.as_ref()).is_some_and(|(a, b)| a.geometry == b.geometry)) {
        let links: Vec<&Link> = chain.iter().flatten().collect();
        match cache.filter(|_| links.len() > 1).and_then(|cache| waves(&links, cache)) {
            Some(waves) => turns.extend(waves.into_iter().map(|(link, rows)| (first + link, Some(rows)))),
            None => turns.extend((first..first + chain.len()).map(|step| (step, None))),
        }
        first += chain.len();
    }
    turns
}

/// A convolution all of whose values have each row at the same place in a block, so that rows tell what overlaps.
struct Link {
    /// The height, and the element, pitch and plane.
    geometry: (u32, Option<Element>, [i32; 2]),
    reach: u32,
    /// The rows of one workgroup.
    unit: u32,
    /// What it reads and writes for one row.
    row_bytes: u64,
}

impl Link {
    fn of(step: &Step, shape: &Shape) -> Option<Self> {
        let (conv, io) = (step.conv()?, &step.io);
        let geometry = |binding: &Binding| (io.size.height, binding.element, [binding.view[1], binding.view[2]]);
        let alike = |binding: &Binding| {
            geometry(binding) == geometry(&io.output)
                && binding.bytes / u64::from(binding.blocks) == io.output.bytes / u64::from(io.output.blocks)
        };
        let reach = conv.reach(io).filter(|_| io.bindings().all(alike))?;
        let row_bytes = step.bytes()? * u64::from(io.frames) / u64::from(io.size.height);
        Some(Self { geometry: geometry(&io.output), reach, unit: conv.class.footprint(shape).height, row_bytes })
    }
}

/// Each link's turns, in order. `None` if the values fit the cache whole, or no band worth having does.
fn waves(chain: &[&Link], cache: u64) -> Option<Vec<(usize, Range<u32>)>> {
    let most = |of: fn(&Link) -> u64| chain.iter().map(|link| of(link)).max().unwrap_or(1);
    let (reach, unit) = (most(|link| link.reach.into()) as u32, most(|link| link.unit.into()) as u32);
    // Winograd's squares must stay on even rows.
    let (height, lag) = (chain[0].geometry.0, reach.max(1).next_multiple_of(2));
    // From a row's write to its next, a band of each value passes through the cache, and a little more as it moves.
    let cached = u32::try_from(cache / most(|link| link.row_bytes)).unwrap_or(u32::MAX);
    let band = cached.saturating_sub(3 * lag) / unit.next_multiple_of(2) * unit.next_multiple_of(2);
    if cached >= height || band < LEAST_LAGS * lag {
        return None;
    }
    let turn = |wave: u32, link: u32| {
        let [start, end] = [wave, wave + 1].map(|wave| (wave * band).saturating_sub(link * lag).min(height));
        (start < end).then_some((link as usize, start..end))
    };
    let links = chain.len() as u32;
    let waves = 0..(height + (links - 1) * lag).div_ceil(band);
    Some(waves.flat_map(|wave| (0..links).filter_map(move |link| turn(wave, link))).collect())
}
