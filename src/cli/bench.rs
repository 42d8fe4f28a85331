//! `upframe bench`

use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use super::options::FrameArgs;
use super::output::print;
use super::signals;
use crate::error::Result;
use crate::job::bench::{self, Benchmark, KernelTime};

/// Kernels listed one by one in the table.
const SHOWN: usize = 12;

/// Measure each kernel, and the whole pipeline with its frames discarded
#[derive(clap::Args)]
pub(super) struct Args {
    /// A video of the size and kind that you care about
    input: PathBuf,

    /// Cut or loop the input to this many frames [default: all of it, once]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    frames: Option<u64>,

    /// Skip the search for this device's fastest kernels, which long jobs make by themselves
    #[arg(long)]
    no_tune: bool,

    /// Print one JSON object instead of a table
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    options: FrameArgs,
}

pub(super) fn run(args: Args) -> Result<()> {
    let result = bench::run(&args.input, &args.options.into(), args.frames, !args.no_tune, &signals::cancel())?;
    print(if args.json { as_json(&result) } else { as_text(&result) })
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

fn tflops(flop: f64, time: Duration) -> f64 {
    if time.is_zero() { 0.0 } else { flop / time.as_secs_f64() / 1e12 }
}

fn gigabytes_per_second(bytes: u64, time: Duration) -> f64 {
    1e3 * tflops(bytes as f64, time)
}

fn bytes(kernels: &[KernelTime]) -> Option<u64> {
    kernels.iter().map(|kernel| kernel.bytes).sum()
}

fn as_text(result: &Benchmark) -> String {
    let Benchmark { device, source, target, engine, profile, frames, .. } = result;
    let mut text = format!("{} ({})\n{source} to {target}: {engine}\n\n", device.name, device.driver);
    if let Some(profile) = profile {
        let mut row = |name: &str, count: String, time: Duration, flop: f64, bytes: Option<u64>| {
            let rate = if flop > 0.0 { format!("{:.2}", tflops(flop, time)) } else { String::new() };
            let [moved, speed] =
                [bytes.map(|bytes| bytes as f64 / 1e6), bytes.map(|bytes| gigabytes_per_second(bytes, time))]
                    .map(|number| number.map_or(String::new(), |number| format!("{number:.1}")));
            let line = format!("{name:<36.36}{count:>6}{:>10.3}{rate:>9}{moved:>9}{speed:>9}", milliseconds(time));
            _ = writeln!(text, "{}", line.trim_end());
        };
        let (shown, rest) = profile.kernels.split_at(profile.kernels.len().min(SHOWN));
        for kernel in shown {
            row(&kernel.kernel, kernel.count.to_string(), kernel.time, kernel.flop, kernel.bytes);
        }
        if !rest.is_empty() {
            let count: usize = rest.iter().map(|kernel| kernel.count).sum();
            row("others", count.to_string(), rest.iter().map(|kernel| kernel.time).sum(), 0.0, bytes(rest));
        }
        row("device time for one frame", String::new(), profile.time, profile.flop, bytes(&profile.kernels));
        let heading = format!("{:<36}{:>6}{:>10}{:>9}{:>9}{:>9}\n", "kernel", "runs", "ms", "TFLOP/s", "MB", "GB/s");
        text.insert_str(text.find("\n\n").map_or(0, |blank| blank + 2), &heading);
        _ = writeln!(text, "\ndevice memory  {} MiB a worker", profile.bytes.div_ceil(1 << 20));
    }
    let busy = result.gpu_busy.map_or(String::new(), |share| format!(", GPU {:.0}% busy", share * 100.0));
    _ = writeln!(text, "pipeline       {:.1} fps over {frames} frames{busy}", result.fps);
    _ = writeln!(text, "first frame    after {:.2} s", result.first_frame.as_secs_f64());
    if let Some(bytes) = result.peak_host_bytes {
        _ = writeln!(text, "host memory    {} MiB at most", bytes.div_ceil(1 << 20));
    }
    text
}

fn as_json(result: &Benchmark) -> String {
    let Benchmark { device, source, target, engine, profile, frames, fps, gpu_busy, peak_host_bytes, .. } = result;
    let kernels: Vec<_> = (profile.iter().flat_map(|profile| &profile.kernels))
        .map(|kernel| {
            let (ms, tflops) = (milliseconds(kernel.time), tflops(kernel.flop, kernel.time));
            json!({ "kernel": kernel.kernel, "runs": kernel.count, "ms": ms, "tflops": tflops, "bytes": kernel.bytes })
        })
        .collect();
    let profile = profile.as_ref();
    let report = json!({
        "device": device.name, "driver": device.driver, "source": source, "target": target, "engine": engine,
        "gpu_ms": profile.map(|profile| milliseconds(profile.time)),
        "flop": profile.map(|profile| profile.flop),
        "tflops": profile.map(|profile| tflops(profile.flop, profile.time)),
        "bytes": profile.and_then(|profile| bytes(&profile.kernels)),
        "batch": profile.map(|profile| profile.batch),
        "worker_bytes": profile.map(|profile| profile.bytes),
        "kernels": kernels, "frames": frames, "fps": fps, "gpu_busy": gpu_busy,
        "first_frame_seconds": result.first_frame.as_secs_f64(), "peak_host_bytes": peak_host_bytes,
    });
    format!("{report}\n")
}
