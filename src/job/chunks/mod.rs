//! The one chunk mechanism, behind resuming, encoding in parallel and render farms.
//!
//! A chunk holds the output of the source frames in a span of time. A job is done when finished
//! chunks cover all of time, however it came to be divided, so a run may cut where it likes and the
//! next run only has to fill the gaps.

mod finish;
mod folder;
mod lanes;
mod lock;
mod manifest;
mod plan;
mod store;
mod stretch;

use std::ops::Range;
use std::path::PathBuf;

pub(super) use folder::{Earlier, Role, WorkFolder};
pub(super) use lanes::{Cutting, fill};
pub(super) use manifest::Manifest;
#[cfg(feature = "cluster")]
pub(super) use manifest::Name;
pub(super) use plan::Planned;
pub(super) use stretch::{Cut, Stretch, position};

use crate::media::{Input, Target};

/// In the input's time base.
pub(super) type Span = Range<i64>;

/// The end of the last chunk, whatever the input's length turns out to be.
pub(super) const END: i64 = i64::MAX;

/// A published chunk.
#[derive(Clone, Debug)]
pub(super) struct Chunk {
    pub span: Span,
    pub frames: u64,
    /// The hash of the file that describes the input's faults there, if it had any.
    faults: Option<String>,
    pub path: PathBuf,
}

pub(super) fn whole_job(input: &Input) -> Span {
    input.video().first_time..END
}

/// The parts of a span that none of the chunks, which are in order, covers.
pub(super) fn gaps(span: &Span, chunks: &[Chunk]) -> Vec<Span> {
    let starts = [span.start].into_iter().chain(chunks.iter().map(|chunk| chunk.span.end));
    let ends = chunks.iter().map(|chunk| chunk.span.start).chain([span.end]);
    starts
        .zip(ends)
        .map(|(start, end)| start.max(span.start)..end.min(span.end))
        .filter(|gap| !gap.is_empty())
        .collect()
}

pub(super) fn encoder_name(target: &Target) -> String {
    target.describe().split([' ', ',']).next().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_are_what_is_left() {
        let chunks = [0..10, 10..20, 30..45].map(|span| Chunk { span, frames: 1, faults: None, path: PathBuf::new() });
        assert_eq!(gaps(&(0..END), &chunks), [20..30, 45..END]);
        assert_eq!(gaps(&(25..50), &chunks), [25..30, 45..50]);
        assert!(gaps(&(5..15), &chunks).is_empty());
    }
}
