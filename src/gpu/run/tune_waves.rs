//! Finds whether a plan runs faster [in waves](crate::plan::waves), and for what size of cache. No API tells the
//! cache's size, and on a card with fast memory the many short dispatches cost more than they save.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::bench::Bench;
use crate::error::{ErrorKind, Result};
use crate::gpu::compile::{Program, Shapes};
use crate::gpu::device::Context;
use crate::model::sha256_hex;
use crate::plan::Plan;

const FILE: &str = "waves";

/// The last-level caches of gaming cards, in MiB.
const CACHES: [u64; 5] = [96, 48, 32, 24, 16];

/// The search takes about 30 frames, which is then no more than 3% of the job.
const LEAST_FRAMES: u64 = 1000;

/// Waves must be this much faster, so that noise does not choose.
const ADVANTAGE: f64 = 0.97;

/// Smaller waves only add dispatches, so after a loss like this they are not tried.
const HOPELESS: f64 = 1.15;

/// The plan in its fastest known order. A long job looks for that, once.
pub(in crate::gpu) fn program(
    context: &Context,
    plan: &Arc<Plan>,
    shapes: &Shapes,
    frames: Option<u64>,
) -> Result<Arc<Program>> {
    let read = || -> BTreeMap<String, Option<u64>> {
        context.disk_cache.read(FILE).and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    };
    let key = sha256_hex(&[format!("{} {} {plan}", plan.form, plan.batch)]);
    let is_long = frames.is_some_and(|frames| frames >= LEAST_FRAMES * u64::from(plan.batch));
    let cache = match read().get(&key) {
        Some(&cache) => cache,
        None if !is_long || context.info().software => None,
        None => match search(context, plan, shapes, &CACHES.map(|mebibytes| mebibytes << 20)) {
            Ok(cache) => {
                let mut stored = read();
                stored.insert(key, cache);
                context.disk_cache.write(FILE, &serde_json::to_vec(&stored).expect("plain data"));
                cache
            }
            Err(cause) if cause.kind() == ErrorKind::Gpu && context.healthy().is_ok() => {
                log::debug!("waves not tried: {cause}");
                None
            }
            Err(cause) => return Err(cause),
        },
    };
    Program::for_cache(context, plan, shapes, cache)
}

pub(in crate::gpu) fn search(
    context: &Context,
    plan: &Arc<Plan>,
    shapes: &Shapes,
    caches: &[u64],
) -> Result<Option<u64>> {
    let plain = Program::new(context, plan, shapes)?;
    let (mut bench, mut best) = (None, (ADVANTAGE, None));
    for &cache in caches {
        let in_waves = Program::for_cache(context, plan, shapes, Some(cache))?;
        if in_waves.cache.is_none() {
            continue;
        }
        let bench = match &mut bench {
            Some(bench) => bench,
            None => bench.insert(Bench::new(context, &plain)?),
        };
        // The two take turns, so that a change of clocks favours neither. Their first frames warm up.
        let (programs, mut times, mut checksums) = ([&plain, &in_waves], [Duration::ZERO; 2], [None; 2]);
        for turn in [0, 1, 1, 0] {
            bench.switch(programs[turn])?;
            if checksums[turn].is_none() {
                checksums[turn] = Some(bench.checksum()?);
            }
            times[turn] += bench.frame()?;
        }
        let ratio = times[1].div_duration_f64(times[0]);
        log::debug!("waves of {} MiB take {ratio:.2} times as long", cache >> 20);
        if ratio > HOPELESS {
            break;
        } else if ratio < best.0 && checksums[0] == checksums[1] {
            best = (ratio, Some(cache));
        }
    }
    Ok(best.1)
}
