//! Planned and published chunks, and the gaps between them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::job::render::decoder_source::{END, Span};
use crate::media::{Input, Position};

/// A chunk that `upframe plan` laid out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Planned {
    pub span: Span,
    pub source_frames: u64,
    /// Where to begin decoding.
    pub position: Position,
}

/// A published chunk.
#[derive(Clone, Debug)]
pub(crate) struct Chunk {
    pub span: Span,
    pub frames: u64,
    /// The hash of the file that describes the input's faults there, if it had any.
    pub(super) faults: Option<String>,
    pub path: PathBuf,
}

pub(crate) fn whole_job(input: &Input) -> Span {
    input.video().first_time..END
}

/// The parts of a span that none of the chunks, which are in order, covers.
pub(crate) fn gaps(span: &Span, chunks: &[Chunk]) -> Vec<Span> {
    let starts = [span.start].into_iter().chain(chunks.iter().map(|chunk| chunk.span.end));
    let ends = chunks.iter().map(|chunk| chunk.span.start).chain([span.end]);
    starts
        .zip(ends)
        .map(|(start, end)| start.max(span.start)..end.min(span.end))
        .filter(|gap| !gap.is_empty())
        .collect()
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
