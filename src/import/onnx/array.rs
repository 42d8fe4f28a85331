//! Values known while importing: weights, and the results of arithmetic on shapes.

use std::cell::Cell;
use std::sync::Arc;

use crate::error::{Result, bail, ensure};
use crate::model::MAX_WEIGHTS;
use crate::model::graph::Tensor;

pub(super) const MAX_RANK: usize = 8;

/// A number that is computed takes far longer than one that is read, and real graphs compute few.
const COMPUTED_PRICE: usize = 32;

/// Counts the numbers made so far, since a few bytes of graph can ask for any amount of them.
#[derive(Default)]
pub(super) struct Budget(Cell<usize>);

impl Budget {
    /// The number of elements in this shape, if there is room for them.
    pub fn spend(&self, shape: &[usize]) -> Result<usize> {
        self.spend_at(1, shape)
    }

    fn spend_at(&self, price: usize, shape: &[usize]) -> Result<usize> {
        ensure!(shape.len() <= MAX_RANK, Model, "a tensor has more than {MAX_RANK} dimensions");
        let cost = shape.iter().fold(price, |cost, &side| cost.saturating_mul(side.max(1)));
        self.0.set(self.0.get().saturating_add(cost));
        ensure!(self.0.get() <= MAX_WEIGHTS, Model, "its constants come to more than any upscaler needs");
        Ok(shape.iter().product())
    }
}

/// Row-major. Clones share the data.
#[derive(Clone)]
pub(super) struct Array {
    pub shape: Vec<usize>,
    data: Data,
}

#[derive(Clone)]
enum Data {
    Floats(Arc<[f32]>),
    Integers(Arc<[i64]>),
}

impl Array {
    pub fn floats(shape: Vec<usize>, data: Arc<[f32]>) -> Self {
        Self { shape, data: Data::Floats(data) }
    }

    pub fn integers(shape: Vec<usize>, data: Arc<[i64]>) -> Self {
        Self { shape, data: Data::Integers(data) }
    }

    /// Integers are exact up to 2^53; beyond that they only ever mean "to the end".
    pub fn from_fn(shape: Vec<usize>, is_float: bool, budget: &Budget, value: impl Fn(usize) -> f64) -> Result<Self> {
        let values = (0..budget.spend_at(COMPUTED_PRICE, &shape)?).map(value);
        Ok(match is_float {
            true => Self::floats(shape, values.map(|value| value as f32).collect()),
            false => Self::integers(shape, values.map(|value| value as i64).collect()),
        })
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn is_float(&self) -> bool {
        matches!(self.data, Data::Floats(_))
    }

    pub fn at(&self, index: usize) -> f64 {
        match &self.data {
            Data::Floats(data) => data[index].into(),
            Data::Integers(data) => data[index] as f64,
        }
    }

    pub fn tensor(&self) -> Result<Tensor> {
        let Data::Floats(data) = &self.data else { bail!(Model, "integer weights are not supported") };
        Ok(Tensor::new(self.shape.as_slice(), data.clone()))
    }

    /// The shape must have as many elements.
    pub fn reshaped(&self, shape: Vec<usize>) -> Self {
        Self { shape, data: self.data.clone() }
    }

    pub fn strides(&self) -> Vec<isize> {
        (1..=self.shape.len()).map(|axis| self.shape[axis..].iter().product::<usize>() as isize).collect()
    }

    /// Another walk over the same data: a slice, a transposition or a broadcast.
    pub fn strided(&self, shape: Vec<usize>, start: isize, strides: &[isize], budget: &Budget) -> Result<Self> {
        Self::from_fn(shape.clone(), self.is_float(), budget, |index| {
            let step = |(position, rest): (isize, usize), (&side, &stride): (&usize, &isize)| {
                (position + (rest % side) as isize * stride, rest / side)
            };
            self.at(shape.iter().zip(strides).rev().fold((start, index), step).0 as usize)
        })
    }

    /// `shape` must come from [`broadcast`].
    pub fn spread(&self, shape: &[usize], budget: &Budget) -> Result<Self> {
        let own = self.shape.iter().zip(self.strides()).map(|(&side, stride)| if side == 1 { 0 } else { stride });
        let strides: Vec<_> = std::iter::repeat_n(0, shape.len() - self.shape.len()).chain(own).collect();
        self.strided(shape.to_vec(), 0, &strides, budget)
    }
}

/// The shape that both spread to, by NumPy's rule.
pub(super) fn broadcast(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = long.to_vec();
    for (side, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        ensure!(*side == other || *side == 1 || other == 1, Model, "the shapes {a:?} and {b:?} do not fit together");
        *side = if *side == 1 { other } else { *side };
    }
    Ok(shape)
}
