//! One frame as a PNG, made as a job would make it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Host, Survey, Work, excerpt};
use crate::error::{Result, ensure, error};
use crate::import::LANCZOS;
use crate::job::options::{Options, OutputSize};

/// Twice 8K. A server holds the PNG in memory.
const MOST_PIXELS: u64 = 1 << 26;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Showing {
    /// The frame as the networks get it, at its own size or at this width.
    Source(Option<u32>),
    Result,
}

impl Host {
    /// Writes the frame at so many seconds into the `scratch` folder, and gives its path.
    pub fn preview(
        &mut self,
        work: Work<'_>,
        survey: &Survey,
        at: f64,
        showing: Showing,
        scratch: &Path,
    ) -> Result<PathBuf> {
        let options = &for_screen(survey.settled(work.options), survey, showing);
        let last = survey.seconds().map_or(at, |seconds| seconds - 1.0 / survey.fps);
        // A quarter of a frame early, since containers round their times.
        let at = if survey.still { 0.0 } else { (at.min(last) - 0.25 / survey.fps).max(0.0) };
        let (name, path) = (Path::new(if survey.still { "preview.png" } else { "%d.png" }), scratch.join("preview"));
        self.in_session(Work { options, ..work }, |session| {
            let setup = excerpt::open_at(session, work.input, name, options, at)?;
            let size = setup.spec.writing.canvas.unwrap_or(setup.spec.size);
            ensure!(
                size.pixels() <= MOST_PIXELS,
                Usage,
                "{size} is too large for a preview; crop it, or choose a smaller size"
            );
            let target = setup.spec.target(&setup.input, name, || None)?;
            excerpt::write(session, &setup, &target, 1, &path)
        })?;
        let Ok(numbered) = path.read_dir() else { return Ok(path) };
        let first = numbered.flatten().next().map(|entry| entry.path());
        first.ok_or_else(|| error!(Input, "{}: has no frame at {at} s", work.input.display()))
    }
}

/// Without what only a video or its encoder has a use for.
fn for_screen(mut options: Options, survey: &Survey, showing: Showing) -> Options {
    if let Showing::Source(width) = showing {
        (options.models, options.fit, options.burn) = Default::default();
        (options.colour_fix, options.strength, options.grain) = Default::default();
        (options.model, options.size) =
            (Some(LANCZOS.into()), Some(width.map_or(OutputSize::Scale(1.0), OutputSize::Width)));
    }
    options = options.without_interpolation();
    (options.preset, options.codec, options.crf, options.chunk_frames, options.encoders) = Default::default();
    Options {
        tonemap: survey.is_hdr,
        pix_fmt: Some(if survey.alpha { "rgba" } else { "rgb24" }.into()),
        encoder_options: vec![("compression_level".into(), "1".into())],
        ..excerpt::video_only(options)
    }
}
