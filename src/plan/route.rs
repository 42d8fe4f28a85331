//! The passes that a frame goes through.

use super::planes::PlaneLayout;
use crate::error::{Result, ensure};
use crate::frame::Format;

/// Whole RGB frames between chained passes: two to interpolate between, and the result.
pub(crate) const INTERMEDIATES: usize = 3;

/// Halvings of the interval after which a model that only finds middles gives up.
const MAX_HALVINGS: usize = 6;

/// A whole frame that a pass reads.
#[derive(Clone, Copy)]
pub(crate) enum Slot {
    /// The source frame at this offset.
    Source(usize),
    Intermediate(usize),
}

/// One run of a pass.
pub(crate) struct Leg {
    /// Its place in [`Route::iter`].
    pub pass: usize,
    /// The pass's own source frames, by their offsets.
    pub from: Vec<Slot>,
    /// For an interpolator, the time between them. For any other pass, the seed of its grain.
    pub time: f32,
    /// An intermediate frame, or else the target.
    pub to: Option<usize>,
}

/// Each pass goes from planes to planes.
#[derive(Clone)]
pub(crate) enum Route<T> {
    /// Source to target in one pass. Without `still`, source frames come out as they are.
    Direct { still: Option<T>, between: Option<T> },
    /// By way of RGB frames on the device: to interpolate and then upscale, or to interpolate again.
    Chained { convert: T, between: T, finish: T, any_time: bool, unchanged: bool },
}

impl<T> Route<T> {
    pub fn iter(&self) -> impl Iterator<Item = &T> + Clone {
        let passes = match self {
            Self::Direct { still, between } => [still.as_ref(), between.as_ref(), None],
            Self::Chained { convert, between, finish, .. } => [Some(convert), Some(between), Some(finish)],
        };
        passes.into_iter().flatten()
    }

    /// The runs that make a source frame or, with a `time` strictly between 0 and 1, the frame between two.
    /// With none, the source frame comes out as it is. A model that only finds middles needs `k / 2^n`.
    pub fn legs(&self, time: Option<f32>, seed: u16) -> Result<Vec<Leg>> {
        let leg = |pass, from: &[Slot], time, to| Leg { pass, from: from.to_vec(), time, to };
        let convert = |frame| leg(0, &[Slot::Source(frame)], 0.0, Some(frame));
        let finish = |made| leg(2, &[Slot::Intermediate(made)], seed.into(), None);
        Ok(match (self, time) {
            (Self::Direct { still: None, .. } | Self::Chained { unchanged: true, .. }, None) => Vec::new(),
            (Self::Direct { .. }, None) => vec![leg(0, &[Slot::Source(0)], seed.into(), None)],
            (Self::Direct { still, between }, Some(time)) => {
                ensure!(between.is_some(), Internal, "the engine has no interpolator");
                vec![leg(usize::from(still.is_some()), &[0, 1].map(Slot::Source), time, None)]
            }
            (Self::Chained { .. }, None) => vec![convert(0), finish(0)],
            (Self::Chained { any_time, .. }, Some(mut time)) => {
                let (mut legs, mut pair, mut made) = (vec![convert(0), convert(1)], [0, 1], 2);
                for halving in 1.. {
                    legs.push(leg(1, &pair.map(Slot::Intermediate), time, Some(made)));
                    if *any_time || time == 0.5 {
                        break;
                    }
                    ensure!(
                        halving < MAX_HALVINGS,
                        Usage,
                        "this model only finds middles, and cannot reach this frame rate"
                    );
                    std::mem::swap(&mut made, &mut pair[usize::from(time < 0.5)]);
                    time = (time * 2.0).fract();
                }
                legs.push(finish(made));
                legs
            }
        })
    }

    /// The bytes of the RGB frames that one worker keeps between its passes.
    pub fn intermediate_bytes(&self, source_of: impl Fn(&T) -> Format) -> u64 {
        let Self::Chained { finish, .. } = self else { return 0 };
        INTERMEDIATES as u64 * PlaneLayout { format: source_of(finish) }.bytes()
    }

    pub fn try_map<U>(&self, mut map: impl FnMut(&T) -> Result<U>) -> Result<Route<U>> {
        Ok(match self {
            Self::Direct { still, between } => Route::Direct {
                still: still.as_ref().map(&mut map).transpose()?,
                between: between.as_ref().map(&mut map).transpose()?,
            },
            &Self::Chained { ref convert, ref between, ref finish, any_time, unchanged } => Route::Chained {
                convert: map(convert)?,
                between: map(between)?,
                finish: map(finish)?,
                any_time,
                unchanged,
            },
        })
    }
}
