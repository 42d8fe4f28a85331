//! The passes that a frame goes through.

use crate::error::Result;
use crate::frame::Format;
use crate::plan::planes::PlaneLayout;

/// Whole RGB frames between chained passes: two to interpolate between, and the result.
pub(super) const INTERMEDIATES: usize = 3;

/// Each pass goes from planes to planes.
#[derive(Clone)]
pub(in crate::gpu) enum Route<T> {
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
