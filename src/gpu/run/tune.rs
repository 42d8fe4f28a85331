//! Finds each layer class's fastest shape on this device, by timing the real plan with each.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::bench::Bench;
use crate::error::{ErrorKind, Result};
use crate::gpu::compile::{self, Program, Shapes};
use crate::gpu::device::{Context, DiskCache};
use crate::plan::Plan;
use crate::plan::kernels::conv::{Class, Shape, WorkgroupLimits};

const FILE: &str = "shapes";

/// The most of a job's device time that tuning may take.
const SHARE: f64 = 0.03;

/// Less time than this would go on compiling alone.
const LEAST_TIME: Duration = Duration::from_secs(5);

/// Even finding out how long the job is costs two frames.
const LEAST_FRAMES: u64 = 500;

/// Another shape must be this much faster than the best guess, so that noise does not choose.
const ADVANTAGE: f64 = 0.98;

const REPEATS: usize = 5;

/// A card lowers its clocks while kernels compile, and needs about this long to settle again.
const WARM_UP: Duration = Duration::from_millis(300);

fn key(class: &Class) -> String {
    serde_json::to_string(class).expect("plain data")
}

fn read(disk_cache: &DiskCache) -> BTreeMap<String, Shape> {
    disk_cache.read(FILE).and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}

/// Only a class's own candidates are believed: kernels run unchecked, so a file must not shape them.
pub(in crate::gpu) fn remembered(
    disk_cache: &DiskCache,
    limits: WorkgroupLimits,
    classes: impl Iterator<Item = Class>,
) -> Shapes {
    let stored = read(disk_cache);
    let valid = |class: Class| {
        Some((class, *stored.get(&key(&class)).filter(|shape| class.candidates(limits).contains(shape))?))
    };
    classes.filter_map(valid).collect()
}

pub(in crate::gpu) fn remember(disk_cache: &DiskCache, shapes: &Shapes) {
    let mut stored = read(disk_cache);
    stored.extend(shapes.iter().map(|(class, shape)| (key(class), *shape)));
    disk_cache.write(FILE, &serde_json::to_vec(&stored).expect("plain data"));
}

/// The shapes that earlier jobs found for these plans.
pub(in crate::gpu) fn known<'a>(context: &Context, plans: impl Iterator<Item = &'a Arc<Plan>>) -> Shapes {
    remembered(
        &context.disk_cache,
        context.workgroup_limits(),
        plans.flat_map(|plan| plan.steps()).filter_map(|step| step.class()),
    )
}

/// The known shapes, and if the job is long enough new ones for the rest.
pub(in crate::gpu) fn shapes(context: &Context, plan: &Arc<Plan>, frames: Option<u64>) -> Result<Shapes> {
    let known = known(context, [plan].into_iter());
    let all_known = plan.steps().filter_map(|step| step.class()).all(|class| known.contains_key(&class));
    let Some(frames) = frames.filter(|&frames| frames >= LEAST_FRAMES && !all_known && !context.info().software) else {
        return Ok(known);
    };
    match search(context, plan, &known, frames) {
        Ok(found) => {
            remember(&context.disk_cache, &found);
            Ok(known.into_iter().chain(found).collect())
        }
        Err(cause) if cause.kind() == ErrorKind::Gpu && context.healthy().is_ok() => {
            log::debug!("not tuned: {cause}");
            Ok(known)
        }
        Err(cause) => Err(cause),
    }
}

/// Trial `n` gives every untuned class its `n`th candidate, so one run times them all.
pub(in crate::gpu) fn search(context: &Context, plan: &Arc<Plan>, known: &Shapes, frames: u64) -> Result<Shapes> {
    let began = Instant::now();
    let mut bench = Bench::new(context, &Program::new(context, plan, known)?)?;
    bench.steps(1)?;
    let tiles = plan.phases.iter().flat_map(|phase| phase.steps.iter().map(|_| phase.tiling.len() as u32));
    let frame_time: Duration = bench.steps(1)?.into_iter().zip(tiles).map(|(time, tiles)| time * tiles).sum();
    let allowed = frame_time.as_secs_f64() * frames as f64 * SHARE;
    if allowed < LEAST_TIME.as_secs_f64() {
        return Ok(Shapes::new());
    }
    log::info!("tuning kernels for this model on {}, once", context.info().name);

    let untuned = plan.steps().filter_map(|step| step.class()).filter(|class| !known.contains_key(class));
    let candidates: HashMap<Class, Vec<Shape>> =
        untuned.map(|class| (class, class.candidates(context.workgroup_limits()))).collect();
    let trial = |number: usize| -> Shapes {
        let chosen = candidates.iter().map(|(class, shapes)| (*class, *shapes.get(number).unwrap_or(&shapes[0])));
        chosen.chain(known.clone()).collect()
    };
    let trials: Vec<Shapes> = (0..candidates.values().map(Vec::len).max().unwrap_or(0)).map(trial).collect();
    let mut best: HashMap<Class, (f64, Shape)> = HashMap::new();
    // A few trials at a time compile side by side, and the clock is checked between them.
    for (batch, trials) in trials.chunks(3).enumerate().take_while(|_| began.elapsed().as_secs_f64() < allowed) {
        let variants: Vec<_> =
            trials.iter().map(|shapes| compile::variants(context, plan, shapes)).collect::<Result<_>>()?;
        compile::compile(context, &variants.into_iter().flatten().collect::<Vec<_>>(), false)?;
        for (index, shapes) in trials.iter().enumerate() {
            bench.switch(&Program::new(context, plan, shapes)?)?;
            bench.keep_busy(if index == 0 { WARM_UP } else { WARM_UP / 6 })?;
            let mut totals: HashMap<Class, f64> = HashMap::new();
            for (step, time) in plan.steps().zip(bench.steps(REPEATS)?) {
                step.class().into_iter().for_each(|class| *totals.entry(class).or_default() += time.as_secs_f64());
            }
            for (class, time) in totals.into_iter().filter(|(class, _)| candidates.contains_key(class)) {
                log::debug!("tuning {}: {:?} {:.3} ms", key(&class), shapes[&class], time * 1e3);
                let score = if (batch, index) == (0, 0) { time * ADVANTAGE } else { time };
                let leader = best.entry(class).or_insert((score, shapes[&class]));
                if score < leader.0 {
                    *leader = (score, shapes[&class]);
                }
            }
        }
    }
    let guesses: Shapes = best.keys().map(|class| (*class, candidates[class][0])).collect();
    let winners: Shapes = best.into_iter().map(|(class, (_, shape))| (class, shape)).collect();

    // The choice lasts, and another program on the card may have upset a trial: the winners must
    // also beat the guesses when the two take turns.
    let program =
        |shapes: &Shapes| Program::new(context, plan, &known.clone().into_iter().chain(shapes.clone()).collect());
    let (programs, mut times) = ([program(&guesses)?, program(&winners)?], [Duration::ZERO; 2]);
    bench.keep_busy(WARM_UP)?;
    for turn in [0, 1, 1, 0] {
        bench.switch(&programs[turn])?;
        times[turn] += bench.steps(REPEATS)?.iter().sum::<Duration>();
    }
    // The guesses have passed the self-test, and all shapes should give the same bits.
    let mut checksum = |program| bench.switch(program).and_then(|()| bench.checksum());
    Ok(if times[1] < times[0] && checksum(&programs[0])? == checksum(&programs[1])? { winners } else { guesses })
}
