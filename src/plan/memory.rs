//! Where stored values live: their layout, concatenation in place, and reuse of buffers.

use std::collections::HashMap;

use serde::Serialize;

use super::conv::{Form, MAX_ROWS};
use super::work::{FEW_CHANNELS, Op, Work};
use crate::frame::Size;
use crate::model::graph::Value;

/// How a value's numbers are arranged: `[block of channels][y][x][lanes]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Element {
    pub half: bool,
    /// Channels in a block: 4, 8 or 16. Lanes past the last channel hold zeros.
    pub lanes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub element: Element,
    pub size: Size,
    /// Zeros around each block, which convolutions read as padding. Kernels never write there.
    pub border: u32,
}

impl Layout {
    /// Rows start on a cache line.
    fn left(&self) -> u64 {
        u64::from(self.border).next_multiple_of(8)
    }

    /// Pixels from one row to the next.
    pub fn pitch(&self) -> u64 {
        (self.left() + u64::from(self.size.width + self.border)).next_multiple_of(8)
    }

    /// Pixels from one block to the next; always a multiple of 256 bytes, so that any block can start a binding.
    pub fn plane(&self) -> u64 {
        (self.pitch() * u64::from(self.size.height + 2 * self.border)).next_multiple_of(32)
    }

    /// The place of the top left pixel in its block.
    pub fn origin(&self) -> u64 {
        self.pitch() * u64::from(self.border) + self.left()
    }

    pub fn blocks(&self, channels: u32) -> u32 {
        channels.div_ceil(self.element.lanes)
    }

    pub fn pixel_bytes(&self) -> u64 {
        u64::from(self.element.lanes) * if self.element.half { 2 } else { 4 }
    }

    fn bytes(&self, channels: u32) -> u64 {
        u64::from(self.blocks(channels)) * self.plane() * self.pixel_bytes()
    }
}

/// A range of one of the plan's buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub buffer: usize,
    pub offset: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub layout: Layout,
    pub span: Span,
}

/// Concatenations that need no copy, because their parts are written side by side.
#[derive(Default)]
pub(super) struct Joins {
    /// For each part and each such concatenation: the widest concatenation that holds it, and its first channel there.
    within: HashMap<Value, (Value, u32)>,
}

impl Joins {
    pub fn find(work: &Work, form: Form) -> Self {
        let mut joins = Self::default();
        let channels = |value: Value| work.nodes[value].shape.channels;
        // From the end, since a dense block's last concatenation holds all the others.
        for (value, node) in work.nodes.iter().enumerate().rev() {
            let aligned = node.inputs.iter().rev().skip(1).all(|&part| channels(part).is_multiple_of(form.lanes()));
            let features = channels(value) > FEW_CHANNELS && node.shape.size.is_some();
            if !(matches!(node.op, Op::Concat) && aligned && features) {
                continue;
            }
            let starts =
                node.inputs.iter().scan(0, |next, &part| Some(std::mem::replace(next, *next + channels(part))));
            let parts: Vec<(Value, u32)> = node.inputs.iter().copied().zip(starts).collect();
            let (holder, first) =
                joins.within.get(&value).or(joins.within.get(&parts[0].0)).copied().unwrap_or((value, 0));
            let placed = parts.iter().all(|&(part, start)| joins.within.get(&part) == Some(&(holder, first + start)));
            let free = (holder == value || joins.within.contains_key(&value))
                && parts.iter().enumerate().all(|(index, &(part, _))| {
                    // Flows and pictures keep their own compact, exact buffers.
                    channels(part) > FEW_CHANNELS
                        && !joins.within.contains_key(&part)
                        && !node.inputs[..index].contains(&part)
                });
            if placed || free {
                joins.within.insert(value, (holder, first));
                joins.within.extend(parts.iter().map(|&(part, start)| (part, (holder, first + start))));
            }
        }
        joins
    }

    pub fn contains(&self, value: Value) -> bool {
        self.within.contains_key(&value)
    }

    /// Whether this is a concatenation that needs no kernel.
    pub fn is_view(&self, work: &Work, value: Value) -> bool {
        let (node, mut next) = (&work.nodes[value], self.within.get(&value).copied());
        matches!(node.op, Op::Concat)
            && node.inputs.iter().all(|part| {
                let expected = next;
                next = next.map(|(holder, start)| (holder, start + work.nodes[*part].shape.channels));
                expected.is_some() && self.within.get(part).copied() == expected
            })
    }

    fn holder(&self, value: Value) -> (Value, u32) {
        self.within.get(&value).copied().unwrap_or((value, 0))
    }
}

/// What one buffer holds for a while: a value, or several side by side.
struct Tenant {
    layout: Layout,
    channels: u32,
    /// Pixels that a convolution's last, partly empty tile reads past the end.
    stride: u32,
    first_use: Value,
    last_use: Value,
    buffer: usize,
}

impl Tenant {
    fn slack(&self) -> u64 {
        u64::from(self.stride * MAX_ROWS) * (self.layout.pitch() + 2) * self.layout.pixel_bytes()
    }

    fn bytes(&self) -> u64 {
        self.layout.bytes(self.channels) + self.slack()
    }
}

pub(super) struct Memory {
    pub places: HashMap<Value, Place>,
    /// Borders to zero before the kernel of this value, with their channels.
    pub clears: HashMap<Value, (Place, u32)>,
}

impl Memory {
    /// `kernels` lists each stored value, in order, with the stored values that its kernel reads.
    /// `deep` asks for pictures in f32. New buffers' sizes are appended to `buffers`.
    pub fn assign(
        work: &Work,
        joins: &Joins,
        kernels: &[(Value, Vec<Value>)],
        form: Form,
        deep: bool,
        buffers: &mut Vec<u64>,
    ) -> Self {
        let (consumers, exact) = (work.consumers(), exact_values(work));
        let mut tenants: Vec<Tenant> = Vec::new();
        let mut tenant_of: HashMap<Value, usize> = HashMap::new();
        for (value, reads) in kernels {
            let (value, node) = (*value, &work.nodes[*value]);
            reads.iter().for_each(|&read| {
                let tenant = &mut tenants[tenant_of[&joins.holder(read).0]];
                tenant.last_use = tenant.last_use.max(value);
            });
            if matches!(node.op, Op::Pack) {
                continue;
            }
            let (holder, size) = (joins.holder(value).0, node.shape.extent());
            let layers = consumers[value].iter().filter_map(|&reader| match &work.nodes[reader].op {
                Op::Conv(layer) => Some((layer, work.nodes[reader].shape.extent())),
                _ => None,
            });
            let in_blocks = joins.contains(value) || layers.clone().next().is_some();
            let few = node.shape.channels <= FEW_CHANNELS;
            let full = !in_blocks && (exact[value] || node.shape.size.is_none() || (deep && few));
            let element = Element {
                half: form.half() && !full,
                lanes: if full || (few && !in_blocks) { 4 } else { form.lanes() },
            };
            let index = *tenant_of.entry(holder).or_insert_with(|| {
                let (layout, channels) = (Layout { element, size, border: 0 }, work.nodes[holder].shape.channels);
                tenants.push(Tenant { layout, channels, stride: 0, first_use: value, last_use: value, buffer: 0 });
                tenants.len() - 1
            });
            let tenant = &mut tenants[index];
            tenant.last_use = tenant.last_use.max(value);
            // A mean outlives its tile: later rounds over the frame read it.
            if matches!(node.op, Op::Mean) {
                tenant.last_use = Value::MAX;
            }
            for (layer, output) in layers {
                let overhang = layer.overhang(size, output).into_iter().max().unwrap_or(0);
                tenant.layout.border = tenant.layout.border.max(overhang.max(0) as u32);
                tenant.stride = tenant.stride.max(layer.taps.stride[0]).max(layer.taps.stride[1]);
            }
        }
        let dirty = share_buffers(&mut tenants, buffers);

        let place = |tenant: &Tenant, first: u32, channels: u32| {
            let (offset, bytes) = (tenant.layout.bytes(first), tenant.layout.bytes(channels) + tenant.slack());
            Place { layout: tenant.layout, span: Span { buffer: tenant.buffer, offset, bytes } }
        };
        let places = kernels.iter().filter_map(|&(value, _)| {
            let (holder, first) = joins.holder(value);
            Some((value, place(&tenants[*tenant_of.get(&holder)?], first, work.nodes[value].shape.channels)))
        });
        let clears = dirty
            .iter()
            .map(|&index| &tenants[index])
            .map(|tenant| (tenant.first_use, (place(tenant, 0, tenant.channels), tenant.channels)));
        Self { places: places.collect(), clears: clears.collect() }
    }
}

/// Values that f16 cannot hold: sampling positions in large frames, and the faint ends of a blur.
fn exact_values(work: &Work) -> Vec<bool> {
    let mut exact = vec![false; work.nodes.len()];
    for (value, node) in work.nodes.iter().enumerate().rev() {
        exact[value] |= matches!(node.op, Op::Blur { .. });
        match node.op {
            Op::Conv(_) => {}
            _ if exact[value] => node.inputs.iter().for_each(|&input| exact[input] = true),
            Op::Warp => exact[node.inputs[1]] = true,
            _ => {}
        }
    }
    exact
}

/// Gives each tenant a buffer that is free for its whole life. Returns those whose border may
/// hold another tenant's data.
fn share_buffers(tenants: &mut [Tenant], buffers: &mut Vec<u64>) -> Vec<usize> {
    let (first, largest) = (buffers.len(), tenants.iter().map(Tenant::bytes).max().unwrap_or(0));
    let mut histories: Vec<Vec<usize>> = Vec::new();
    for index in 0..tenants.len() {
        let (tenant, sizes) = (&tenants[index], &buffers[first..]);
        let latest = |buffer: usize| &tenants[histories[buffer][histories[buffer].len() - 1]];
        let needed = tenant.bytes();
        // A small tenant in a large buffer would force another large one, and mixing small ones
        // saves too little to pay for clearing their borders.
        let mixes = |other: &Tenant| {
            other.layout == tenant.layout
                || other.layout.border + tenant.layout.border == 0
                || other.bytes().min(needed) > largest / 6
        };
        let free = (0..histories.len()).filter(|&buffer| {
            latest(buffer).last_use < tenant.first_use && sizes[buffer] / 4 <= needed && mixes(latest(buffer))
        });
        let best = free.min_by_key(|&buffer| {
            (latest(buffer).layout != tenant.layout, needed.saturating_sub(sizes[buffer]), sizes[buffer])
        });
        let buffer = best.filter(|_| tenant.last_use != Value::MAX).unwrap_or_else(|| {
            histories.push(Vec::new());
            buffers.push(0);
            histories.len() - 1
        });
        histories[buffer].push(index);
        buffers[first + buffer] = buffers[first + buffer].max(needed);
        tenants[index].buffer = first + buffer;
    }
    let mut dirty = Vec::new();
    for history in histories {
        let mixed = history.iter().any(|&index| tenants[index].layout != tenants[history[0]].layout);
        for (position, &index) in history.iter().enumerate() {
            let (tenant, before) = (&tenants[index], position.checked_sub(1).map(|before| &tenants[history[before]]));
            let inherited =
                before.is_some_and(|before| before.layout == tenant.layout && before.channels >= tenant.channels);
            if mixed && !inherited && tenant.layout.border > 0 {
                dirty.push(index);
            }
        }
    }
    dirty
}
