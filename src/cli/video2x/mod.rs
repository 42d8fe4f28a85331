//! `upframe video2x`: Video2X 6's command line, translated into ours.

mod translate;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{ArgAction, Parser, ValueEnum, value_parser};
use log::LevelFilter;

use super::Cli;
use crate::error::Result;

const EXAMPLES: &str = "\
Examples:
  video2x -i in.mkv -o out.mkv -p realesrgan -s 2
  video2x -i in.mkv -o out.mkv -p libplacebo -w 3840 -h 2160
  video2x -i in.mkv -o out.mkv -p rife -m 2

A link to upframe that is named video2x runs this command.
Set UPFRAME_MODEL_DIR to Video2X's models folder to use its files and download nothing.";

/// Run a command line that was written for Video2X 6
#[derive(clap::Args)]
#[command(version, disable_help_flag = true, infer_long_args = true, arg_required_else_help = true, after_help = EXAMPLES)]
pub(super) struct Args {
    /// The video to read
    #[arg(short, long, value_name = "FILE", required_unless_present = "list_devices")]
    input: Option<PathBuf>,

    /// The video to write
    #[arg(short, long, value_name = "FILE", required_unless_present_any = ["list_devices", "benchmark"])]
    output: Option<PathBuf>,

    /// The family of models
    #[arg(short, long, value_name = "NAME", required_unless_present = "list_devices")]
    processor: Option<Processor>,

    /// Decode in hardware: cuda, vaapi ... or none
    #[arg(short = 'a', long, value_name = "NAME")]
    hwaccel: Option<String>,

    /// A number from --list-devices
    #[arg(short, long, short_alias = 'g', value_name = "N")]
    device: Option<u32>,

    /// Show the GPUs and their numbers
    #[arg(short, long, alias = "list-gpus")]
    list_devices: bool,

    /// Measure the speed and write nothing
    #[arg(short, long)]
    benchmark: bool,

    /// Replace an existing output, which Video2X does unasked
    #[arg(short = 'y', long)]
    overwrite: bool,

    /// Show no progress
    #[arg(long)]
    no_progress: bool,

    /// How much to say
    #[arg(long, value_name = "LEVEL", ignore_case = true)]
    log_level: Option<LogLevel>,

    /// Print help
    #[arg(long, action = ArgAction::Help)]
    help: Option<bool>,

    #[command(flatten)]
    upscaling: Upscaling,
    #[command(flatten)]
    interpolation: Interpolation,
    #[command(flatten)]
    encoding: Encoding,
    #[command(flatten)]
    ignored: Ignored,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Processor {
    Libplacebo,
    Realesrgan,
    Realcugan,
    Rife,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogLevel {
    Trace,
    Debug,
    Info,
    #[value(alias = "warning")]
    Warn,
    Error,
    Critical,
    #[value(alias = "off")]
    None,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Upscaling")]
struct Upscaling {
    /// Times the width and height
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    scaling_factor: Option<u32>,

    /// In pixels
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    width: Option<u32>,

    /// In pixels
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    height: Option<u32>,

    /// Denoising: -1 to 3 for Real-CUGAN, 0 or 1 for realesr-generalv3 [default: -1]
    #[arg(short, long, value_name = "N", allow_negative_numbers = true, value_parser = value_parser!(i8).range(-1..=3))]
    noise_level: Option<i8>,

    /// An Anime4K mode or an mpv shader file [default: anime4k-v4-a]
    #[arg(long, value_name = "NAME|FILE")]
    libplacebo_shader: Option<OsString>,

    /// realesr-animevideov3 (the default), realesr-generalv3, realesrgan-plus or realesrgan-plus-anime
    #[arg(long, value_name = "NAME")]
    realesrgan_model: Option<OsString>,

    /// [default: models-se]
    #[arg(long, value_name = "NAME", value_parser = ["models-se", "models-pro", "models-nose"])]
    realcugan_model: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Interpolation")]
struct Interpolation {
    /// Times the frame rate
    #[arg(short = 'm', long, value_name = "N", value_parser = value_parser!(u32).range(2..))]
    frame_rate_mul: Option<u32>,

    /// How different two frames must be to count as a cut; 100 finds none
    #[arg(short = 't', long, value_name = "N", value_parser = super::values::scene_threshold)]
    scene_thresh: Option<f32>,

    /// A RIFE from `upframe models list` [default: rife-v4.6]
    #[arg(long, value_name = "NAME")]
    rife_model: Option<OsString>,

    /// Compute motion at half size
    #[arg(long)]
    rife_uhd: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Encoding", allow_negative_numbers = true)]
struct Encoding {
    /// An FFmpeg encoder
    #[arg(short, long, value_name = "NAME")]
    codec: Option<String>,

    /// Options of the encoder
    #[arg(short, long, value_name = "KEY=VALUE", num_args = 1.., value_parser = super::values::key_value)]
    extra_encoder_option: Vec<(String, String)>,

    /// An FFmpeg pixel format
    #[arg(long, value_name = "NAME")]
    pix_fmt: Option<String>,

    /// Leave out the sound and the subtitles
    #[arg(long)]
    no_copy_streams: bool,

    /// Leave out the sound
    #[arg(long)]
    no_copy_audio_streams: bool,

    /// Leave out the subtitles
    #[arg(long)]
    no_copy_subtitle_streams: bool,

    /// The same as -e b=N
    #[arg(long, value_name = "N")]
    bit_rate: Option<i64>,

    /// The same as -e bufsize=N
    #[arg(long, value_name = "N")]
    rc_buffer_size: Option<i64>,

    /// The same as -e minrate=N
    #[arg(long, value_name = "N")]
    rc_min_rate: Option<i64>,

    /// The same as -e maxrate=N
    #[arg(long, value_name = "N")]
    rc_max_rate: Option<i64>,

    /// The same as -e qmin=N
    #[arg(long, value_name = "N")]
    qmin: Option<i64>,

    /// The same as -e qmax=N
    #[arg(long, value_name = "N")]
    qmax: Option<i64>,

    /// The same as -e g=N
    #[arg(long, value_name = "N")]
    gop_size: Option<i64>,

    /// The same as -e bf=N
    #[arg(long, value_name = "N")]
    max_b_frames: Option<i64>,

    /// The same as -e keyint_min=N
    #[arg(long, value_name = "N")]
    keyint_min: Option<i64>,

    /// The same as -e refs=N
    #[arg(long, value_name = "N")]
    refs: Option<i64>,

    /// The same as -e threads=N
    #[arg(long, value_name = "N")]
    thread_count: Option<i64>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Accepted and ignored")]
struct Ignored {
    /// The input's timestamps are always kept
    #[arg(long)]
    no_recalculate_pts: bool,

    /// Encoders choose their own delay
    #[arg(long, value_name = "N")]
    delay: Option<i64>,

    /// The number of workers is chosen for the device
    #[arg(long, value_name = "N")]
    realcugan_threads: Option<u32>,

    /// Tiles always share exact means
    #[arg(long, value_name = "N")]
    realcugan_syncgap: Option<u32>,
}

/// The process's arguments, with this command put first if the program was started under its name.
pub(super) fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let name = arguments.first().and_then(|program| Path::new(program).file_stem());
    if name.is_some_and(|name| name.eq_ignore_ascii_case("video2x")) {
        arguments.splice(..1, ["upframe".into(), "video2x".into()]);
    }
    arguments
}

pub(super) fn run(args: Args) -> Result<()> {
    if let Some(level) = args.log_level {
        log::set_max_level(match level {
            LogLevel::Trace => LevelFilter::Trace,
            LogLevel::Debug => LevelFilter::Debug,
            LogLevel::Info => LevelFilter::Info,
            LogLevel::Warn => LevelFilter::Warn,
            LogLevel::Error | LogLevel::Critical => LevelFilter::Error,
            LogLevel::None => LevelFilter::Off,
        });
    }
    let translation = translate::translate(args)?;
    for note in &translation.notes {
        log::info!("note: {note}");
    }
    log::info!("Running: {translation}");
    Cli::parse_from(translation.words).run()
}
