//! Whether what an earlier run left in the output folder is the finished file.
//!
//! An output's provenance tells. One without it, from an earlier release or on a file system without extended
//! attributes, is judged by its length and its age.

use std::path::Path;

use super::list::modified;
use crate::error::{Result, bail, ensure};
use crate::events;
use crate::job::files::destination::Destination;
use crate::job::files::fingerprint::{last_touched, sample};
use crate::job::files::provenance::{Provenance, Source};
use crate::job::options::Options;
use crate::media::{self, Deinterlace, Index, Input, InputOptions, Kind};
use crate::model::sha256_hex;
use crate::pipeline::Cancel;

/// Changing the rate or the container moves a video's end by less than this many frames.
const SLACK_FRAMES: f64 = 2.5;

pub(super) fn source(input: &Path, options: &Options) -> Result<Source> {
    let recipe = Options { gpu: Default::default(), encoders: None, ..options.clone() };
    let hash = sha256_hex(&[format!("{recipe:?} {:?}", options.gpu.precision)]);
    let start = options.start.filter(|start| !start.is_zero());
    Ok(Source { input: sample(input)?, start, duration: options.duration, options: hash[..16].into(), mark: None })
}

/// Fails unless the output can stand for this input.
pub(super) fn check(input: &Path, output: &Path, options: &Options, cancel: &Cancel) -> Result<()> {
    let (from, to) = (input.display(), output.display());
    let advice = "delete it, or pass -y to make every file again";
    let is_cut = match Provenance::of(output) {
        Some(Provenance::Folder(made)) => {
            let wanted = source(input, options)?;
            ensure!(made.input == wanted.input, Output, "{to} was made from another file than {from} is now; {advice}");
            let lasts_longer = |taken: std::time::Duration| -> Result<bool> {
                let input = Input::open(input, &options.reading()?)?;
                let half_frame = 0.5 / input.video().frame_rate.value();
                Ok(measure(&input, cancel)?.1 - half_frame > taken.as_secs_f64())
            };
            match made.duration {
                None if made.start.is_none() => false,
                _ if made.start != wanted.start => true,
                taken => taken.filter(|_| taken != wanted.duration).map_or(Ok(false), lasts_longer)?,
            }
        }
        _ => {
            // A file that cannot be read is the user's own, and is kept like any other.
            media::kind_of(input) == Some(Kind::Video) && is_shorter(output, input, options, cancel).unwrap_or(false)
        }
    };
    cancel.check()?;
    ensure!(!is_cut, Output, "{to} holds only a part of {from}, as a trial does; {advice}");
    events::warn!("{to} already exists and is kept; pass -y to replace it");
    Ok(())
}

fn is_shorter(output: &Path, input: &Path, options: &Options, cancel: &Cancel) -> Result<bool> {
    let untouched = InputOptions { deinterlace: Deinterlace::Off, ..InputOptions::default() };
    let (output, input) = (Input::open(output, &untouched)?, Input::open(input, &options.reading()?)?);
    let slack = SLACK_FRAMES / output.video().frame_rate.value().min(input.video().frame_rate.value());
    let estimate = |file: &Input| file.video().frames.map(|frames| frames as f64 / file.video().frame_rate.value());
    if estimate(&output).zip(estimate(&input)).is_some_and(|(made, wanted)| made + slack >= wanted) {
        return Ok(false);
    }
    // Headers can be wrong, and count the other streams too.
    let (made, wanted) = (measure(&output, cancel)?, measure(&input, cancel)?);
    Ok(made.0 != wanted.0 && made.1 + slack < wanted.1)
}

/// The number of frames, and the seconds that they take.
fn measure(file: &Input, cancel: &Cancel) -> Result<(usize, f64)> {
    let index = Index::scan(file, &|| cancel.is_cancelled())?;
    let ticks = index.times().last().zip(index.times().first()).map_or(0, |(last, first)| last - first);
    Ok((index.times().len(), file.video().time_base.seconds(ticks) + file.video().frame_rate.inverse().value()))
}

/// Fails if this very input ended early before. Otherwise each rerun would spend hours on another copy of it.
pub(super) fn check_partial(destination: &Destination, source: &Source) -> Result<()> {
    let is_of_input = |partial: &std::path::PathBuf| match Provenance::of(partial) {
        Some(Provenance::Partial(made)) => {
            (&made.input, made.start, made.duration) == (&source.input, source.start, source.duration)
        }
        Some(_) => false,
        None => modified(partial) >= destination.input.metadata().ok().and_then(|file| last_touched(&file)),
    };
    if let Some(partial) = destination.partial_names().take_while(|name| name.exists()).find(is_of_input) {
        let (input, partial) = (destination.input.display(), partial.display());
        bail!(Input, "{input}: ended early in an earlier run, which made {partial}; delete that to try again");
    }
    Ok(())
}
