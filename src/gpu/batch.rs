//! Puts several frames in each dispatch, where one would leave a fast device partly idle.

use std::sync::Arc;

use super::budget::{self, Plans};
use super::device::Context;
use super::settings::Settings;
use crate::error::Result;
use crate::plan::form::Form;
use crate::plan::planes::PlaneLayout;
use crate::plan::route::Route;
use crate::plan::{Budget, MAX_BATCH, Pass};

/// The arithmetic of an average step should last this long at the device's measured speed. Then its launch, its barrier
/// and its last, partly empty round of workgroups cost only a few percent.
const STEP_SECONDS: f64 = 600e-6;

/// A batch's source and target frames. The host holds a few times as much for each worker.
const MOST_FRAME_BYTES: u64 = 32 << 20;

/// Each device's best plans, for as many frames at once as pay on it.
pub(super) fn plans(
    devices: &[(Context, Form)],
    passes: &Route<Pass<'_>>,
    budget: Budget,
    settings: &Settings,
) -> Result<Vec<Plans>> {
    let single = devices.iter().zip(budget::best_plan(devices, passes, budget, settings)?);
    single.map(|((context, _), plans)| batched(context, passes, plans, budget, settings)).collect()
}

/// Batches are a luxury, so all workers together stay within one's `budget`.
fn batched(
    context: &Context,
    passes: &Route<Pass<'_>>,
    plans: Plans,
    budget: Budget,
    settings: &Settings,
) -> Result<Plans> {
    let is_direct = matches!(plans, Route::Direct { .. }) && plans.iter().all(|plan| plan.can_batch());
    let Some(main) = plans.iter().last().filter(|plan| is_direct && plan.flop() > 0.0) else { return Ok(plans) };
    let wanted = (STEP_SECONDS * context.speed(main.form) * main.steps().count() as f64 / main.flop()).round() as u64;
    let frame_bytes: u64 = [main.source, main.target].map(|format| PlaneLayout { format }.bytes()).iter().sum();
    let limits = [wanted, MOST_FRAME_BYTES / frame_bytes, settings.expected_frames.unwrap_or(u64::MAX)];
    let most = limits.into_iter().fold(MAX_BATCH.into(), u64::min) as u32;
    let fits = |plans: &Plans, batch: u32, times: u64| {
        let workers = budget::workers(context, plans, batch, settings) as u64;
        let mut buffers = plans.iter().flat_map(|plan| &plan.buffers);
        times * workers * budget::worker_bytes(plans) <= budget.total
            && buffers.all(|bytes| times * bytes <= budget.buffer)
    };
    // Buffers are shared out anew for a batch, so a multiple of one frame's is only a guess.
    for batch in (2..=most).rev().filter(|&batch| fits(&plans, batch, batch.into())) {
        let mut passes = passes.iter();
        let batched = plans.try_map(|plan| {
            plan.batched(passes.next().expect("each plan has its pass"), budget, batch).map(Arc::new)
        })?;
        if fits(&batched, batch, 1) {
            return Ok(batched);
        }
    }
    Ok(plans)
}
