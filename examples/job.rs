//! Upscales a file, shows its progress, and gives up after a time limit.
//!
//!     cargo run --release --example job -- in.mp4 out.mkv 3600

use std::path::Path;
use std::time::{Duration, Instant};

use upframe::{Cancel, ErrorKind, Job, Options, OutputSize};

/// Gives the number of frames, or `None` if time ran out. The same call then resumes the job.
pub fn upscale(input: &Path, output: &Path, limit: Duration) -> upframe::Result<Option<u64>> {
    let mut options = Options::default();
    options.size = Some(OutputSize::Scale(2.0));

    let (began, cancel) = (Instant::now(), Cancel::new());
    let outcome = Job::new(input, output, options).run(&cancel, |progress| {
        eprint!("\r{} frames, {:.1} fps ", progress.frames, progress.fps);
        // A clone of `cancel` would do the same from any other thread.
        if began.elapsed() >= limit {
            cancel.cancel();
        }
    });
    eprintln!();
    match outcome {
        Ok(summary) => Ok(Some(summary.frames)),
        Err(error) if error.kind() == ErrorKind::Cancelled => Ok(None),
        Err(error) => Err(error),
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [input, output, seconds] = &arguments[..] else { return Err("usage: job INPUT OUTPUT SECONDS".into()) };
    let limit = Duration::from_secs(seconds.to_string_lossy().parse()?);
    match upscale(input.as_ref(), output.as_ref(), limit)? {
        Some(frames) => println!("{frames} frames"),
        None => println!("out of time; run this again to resume"),
    }
    Ok(())
}
