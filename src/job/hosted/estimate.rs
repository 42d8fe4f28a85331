//! What a job would make, and how long it would take.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Host, Survey, Work, excerpt};
use crate::error::Result;
use crate::job::compare;
use crate::job::session::Session;
use crate::media::Gpu;
use crate::pipeline::Models;

/// An excerpt is to take about this long, within these numbers of source frames.
const TRIAL: Duration = Duration::from_secs(1);
const TRIAL_FRAMES: std::ops::RangeInclusive<u64> = 3..=48;

#[derive(Serialize, Deserialize)]
pub(crate) struct Estimate {
    pub width: u32,
    pub height: u32,
    pub frames: Option<u64>,
    pub fps: Option<f64>,
    pub encoder: String,
    pub seconds: Option<f64>,
}

impl Host {
    /// Checks a job as far as its first frame. Given a `scratch` folder, it also times an excerpt there.
    pub fn estimate(
        &mut self,
        work: Work<'_>,
        survey: &Survey,
        output: &Path,
        scratch: Option<&Path>,
    ) -> Result<Estimate> {
        let (options, gpu) = (&survey.settled(work.options), self.runtime.gpu());
        let (work, pool) = (Work { options, ..work }, self.runtime.pool()?);
        self.in_session(work, |session| {
            let setup = session.set_up(work.input, Some(output), options)?;
            let target = setup.spec.target(&setup.input, output, || gpu.clone())?;
            target.check()?;
            let mut seconds = None;
            if let Some((scratch, frames)) = scratch.zip(setup.total_frames()) {
                let stages = Models { interpolator: None, ..setup.models.clone() };
                let mut each = compare::frame_time(&pool, &setup.input, &stages, setup.spec.size, work.cancel)?;
                // Where the networks are this slow, the rest hardly counts.
                if each < TRIAL {
                    let count = (TRIAL.div_duration_f64(each) as u64).clamp(*TRIAL_FRAMES.start(), *TRIAL_FRAMES.end());
                    each = each.max(whole_frame_time(session, work, survey, (output, gpu), count, scratch)?);
                }
                seconds = Some(each.as_secs_f64() * frames as f64);
            }
            Ok(Estimate {
                width: target.format().size.width,
                height: target.format().size.height,
                frames: setup.total_frames(),
                fps: (!survey.still).then(|| setup.timing.clock.frame_rate.value()),
                encoder: target.encoder_name(),
                seconds,
            })
        })
    }
}

/// The time for each output frame with decoding, interpolating and encoding, a third of the way in: past the titles.
fn whole_frame_time(
    session: &mut Session<'_>,
    work: Work<'_>,
    survey: &Survey,
    (output, gpu): (&Path, Option<Gpu>),
    count: u64,
    scratch: &Path,
) -> Result<Duration> {
    let options = &excerpt::video_only(work.options.clone());
    let at = options.start.map_or(survey.seconds().unwrap_or(0.0) / 3.0, |start| start.as_secs_f64());
    let setup = excerpt::open_at(session, work.input, output, options, at)?;
    let target = setup.spec.target(&setup.input, output, || gpu)?;
    let written = excerpt::write(session, &setup, &target, count, &scratch.join("excerpt"))?;
    Ok(written.elapsed.div_f64(written.frames.max(1) as f64))
}
