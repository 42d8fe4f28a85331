//! `upframe compare`

use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use super::options::GpuArgs;
use super::output::print;
use super::progress::{Display, ProgressArgs};
use super::{logger, signals, summary, values};
use crate::error::Result;
use crate::job::compare::{Comparison, Region, Shown, Speed};
use crate::job::models::DEFAULT_UPSCALER;
use crate::job::options::{Options, OutputSize};

const EXAMPLES: &str = "\
Examples:
  upframe compare in.mkv -m crisp -m animevideov3 -m generalv3
  upframe compare in.mkv -m crisp --chain denoise.pth,crisp
  upframe compare in.mkv -m animevideov3 --at 5:00 --at 20:00 --duration 5 -o cmp.mp4
  upframe compare in.mkv -m crisp -m my-model.pth --at 12:30 --crop 240x180+600+300 -o face.png";

/// Show one crop through several models, with the speed of each
///
/// Writes one labelled picture or video, with Lanczos first. The speeds are the device's own on this file's frames;
/// a job takes longer if its encoder is slower than that.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// A video or a picture
    input: PathBuf,

    /// A name from `upframe models list` or a model file; repeat it for each rival [default: crisp]
    #[arg(short, long = "model", value_name = "NAME|FILE")]
    models: Vec<PathBuf>,

    /// A rival made of models that run one after another, as with a job's -m A -m B; may be repeated
    #[arg(long = "chain", value_name = "A,B", value_parser = values::chain)]
    chains: Vec<values::Chain>,

    /// The file to write [default: compare.png, or with --duration compare.mp4]
    #[arg(short, long)]
    output: Option<PathBuf>,

    /// The frame to show, in seconds or [HH:]MM:SS; may be repeated [default: a third of the way in]
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    at: Vec<Duration>,

    /// Show this much video from each --at, in which flicker can be seen
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    duration: Option<Duration>,

    /// The part to show, in the input's pixels [default: where the frame has most detail]
    #[arg(long, value_name = "WxH+X+Y")]
    crop: Option<Region>,

    /// Times the width and height [default: the first model's own]
    #[arg(short, long, value_name = "N", value_parser = values::scale)]
    scale: Option<OutputSize>,

    /// The whole frame's size, instead of a scale; "x2160" or "3840x" keeps the aspect
    #[arg(long, value_name = "WxH", value_parser = values::size, conflicts_with = "scale")]
    size: Option<OutputSize>,

    /// As for a job
    #[arg(long, value_name = "MODE", default_value = "auto", value_parser = super::options::deinterlace_mode())]
    deinterlace: crate::api::Deinterlace,

    /// Print one JSON object for each model
    #[arg(long)]
    json: bool,

    /// Never download a model
    #[arg(long)]
    offline: bool,

    /// Replace an existing output
    #[arg(short = 'y', long)]
    overwrite: bool,

    #[command(flatten)]
    gpu: GpuArgs,

    #[command(flatten)]
    progress: ProgressArgs,
}

pub(super) fn run(args: Args) -> Result<()> {
    let Args {
        input,
        models,
        chains,
        output,
        at,
        duration,
        crop,
        scale,
        size,
        deinterlace,
        json,
        offline,
        overwrite,
        gpu,
        progress,
    } = args;
    let display = Display::new(&progress);
    let mut rivals: Vec<_> = models.into_iter().map(|model| vec![model]).chain(chains).collect();
    if rivals.is_empty() {
        rivals.push(vec![DEFAULT_UPSCALER.into()]);
    }
    let length = |names: &Vec<PathBuf>| names.iter().map(|name| name.as_os_str().len() + 1).sum::<usize>() - 1;
    let width = rivals.iter().map(length).fold("lanczos".len(), usize::max);
    let report = |speed: &Speed| {
        let name = logger::printable(&speed.model);
        print(if json { as_json(speed) } else { format!("{name:width$}  {}\n", as_text(speed)) })?;
        Ok(as_text(speed))
    };
    let options =
        Options { size: scale.or(size), deinterlace, offline, overwrite, gpu: gpu.into(), ..Options::default() };
    let output = output.unwrap_or(if duration.is_some() { "compare.mp4" } else { "compare.png" }.into());
    let comparison = Comparison { input, output, rivals, at, duration, crop, options };
    for Shown { at, crop, from, to } in comparison.run(&signals::cancel(), &|event| display.show(event), &report)? {
        log::info!("{}: {from} to {to}, with --at {} --crop {crop}", comparison.output.display(), at.as_secs_f64());
    }
    log::info!("The times leave out encoding, which can be the slower part.");
    Ok(())
}

fn as_text(speed: &Speed) -> String {
    let about = if speed.extrapolated { "about " } else { "" };
    let rate = match speed.fps {
        ..0.1 => format!("{:.0} s a frame", speed.fps.recip()),
        fps => format!("{} fps", summary::rate(fps)),
    };
    let whole_file = speed.whole_file.map(|time| format!(", {} in all", rounded(time)));
    format!("{about}{rate}{}", whole_file.unwrap_or_default())
}

fn rounded(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ ..100.0 => format!("{:.0} s", seconds.ceil()),
        seconds @ ..6000.0 => format!("{:.0} min", seconds / 60.0),
        seconds @ ..172_800.0 => format!("{:.1} h", seconds / 3600.0),
        seconds => format!("{:.0} days", seconds / 86400.0),
    }
}

fn as_json(speed: &Speed) -> String {
    let Speed { model, fps, whole_file, extrapolated } = speed;
    let seconds = whole_file.map(|time| time.as_secs_f64());
    let line = json!({ "model": model, "fps": fps, "seconds": seconds, "extrapolated": extrapolated });
    format!("{line}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn speeds_read_well_from_fast_to_hopeless() {
        let text = |fps, seconds: Option<u64>, extrapolated| {
            as_text(&Speed { model: "m".into(), fps, whole_file: seconds.map(Duration::from_secs), extrapolated })
        };
        assert_eq!(text(412.3, Some(84), false), "412 fps, 84 s in all");
        assert_eq!(text(4.8, Some(7200), false), "4.8 fps, 2.0 h in all");
        assert_eq!(text(0.02, Some(1_728_000), true), "about 50 s a frame, 20 days in all");
        assert_eq!(text(30.0, None, false), "30.0 fps");
    }
}
