//! Video2X 6's options.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgAction, ValueEnum, value_parser};

use crate::cli::values;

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
pub(crate) struct Args {
    /// The video to read
    #[arg(short, long, value_name = "FILE", required_unless_present = "list_devices")]
    pub(super) input: Option<PathBuf>,

    /// The video to write
    #[arg(short, long, value_name = "FILE", required_unless_present_any = ["list_devices", "benchmark"])]
    pub(super) output: Option<PathBuf>,

    /// The family of models
    #[arg(short, long, value_name = "NAME", required_unless_present = "list_devices")]
    pub(super) processor: Option<Processor>,

    /// Decode in hardware: cuda, vaapi ... or none
    #[arg(short = 'a', long, value_name = "NAME")]
    pub(super) hwaccel: Option<String>,

    /// A number from --list-devices
    #[arg(short, long, short_alias = 'g', value_name = "N")]
    pub(super) device: Option<u32>,

    /// Show the GPUs and their numbers
    #[arg(short, long, alias = "list-gpus")]
    pub(super) list_devices: bool,

    /// Measure the speed and write nothing
    #[arg(short, long)]
    pub(super) benchmark: bool,

    /// Replace an existing output, which Video2X does unasked
    #[arg(short = 'y', long)]
    pub(super) overwrite: bool,

    /// Show no progress
    #[arg(long)]
    pub(super) no_progress: bool,

    /// How much to say
    #[arg(long, value_name = "LEVEL", ignore_case = true)]
    pub(super) log_level: Option<LogLevel>,

    /// Print help
    #[arg(long, action = ArgAction::Help)]
    pub(super) help: Option<bool>,

    #[command(flatten)]
    pub(super) upscaling: Upscaling,
    #[command(flatten)]
    pub(super) interpolation: Interpolation,
    #[command(flatten)]
    pub(super) encoding: Encoding,
    #[command(flatten)]
    pub(super) ignored: Ignored,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Processor {
    Libplacebo,
    Realesrgan,
    Realcugan,
    Rife,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum LogLevel {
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
pub(super) struct Upscaling {
    /// Times the width and height
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub(super) scaling_factor: Option<u32>,

    /// In pixels
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub(super) width: Option<u32>,

    /// In pixels
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub(super) height: Option<u32>,

    /// Denoising: -1 to 3 for Real-CUGAN, 0 or 1 for realesr-generalv3 [default: -1]
    #[arg(short, long, value_name = "N", allow_negative_numbers = true, value_parser = value_parser!(i8).range(-1..=3))]
    pub(super) noise_level: Option<i8>,

    /// An Anime4K mode or an mpv shader file [default: anime4k-v4-a]
    #[arg(long, value_name = "NAME|FILE")]
    pub(super) libplacebo_shader: Option<OsString>,

    /// realesr-animevideov3 (the default), realesr-generalv3, realesrgan-plus or realesrgan-plus-anime
    #[arg(long, value_name = "NAME")]
    pub(super) realesrgan_model: Option<OsString>,

    /// [default: models-se]
    #[arg(long, value_name = "NAME", value_parser = ["models-se", "models-pro", "models-nose"])]
    pub(super) realcugan_model: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Interpolation")]
pub(super) struct Interpolation {
    /// Times the frame rate
    #[arg(short = 'm', long, value_name = "N", value_parser = value_parser!(u32).range(2..))]
    pub(super) frame_rate_mul: Option<u32>,

    /// How different two frames must be to count as a cut; 100 finds none
    #[arg(short = 't', long, value_name = "N", value_parser = values::scene_threshold)]
    pub(super) scene_thresh: Option<f32>,

    /// A RIFE from `upframe models list` [default: rife-v4.6]
    #[arg(long, value_name = "NAME")]
    pub(super) rife_model: Option<OsString>,

    /// Compute motion at half size
    #[arg(long)]
    pub(super) rife_uhd: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Encoding", allow_negative_numbers = true)]
pub(super) struct Encoding {
    /// An FFmpeg encoder
    #[arg(short, long, value_name = "NAME")]
    pub(super) codec: Option<String>,

    /// Options of the encoder
    #[arg(short, long, value_name = "KEY=VALUE", num_args = 1.., value_parser = values::key_value)]
    pub(super) extra_encoder_option: Vec<(String, String)>,

    /// An FFmpeg pixel format
    #[arg(long, value_name = "NAME")]
    pub(super) pix_fmt: Option<String>,

    /// Leave out the sound and the subtitles
    #[arg(long)]
    pub(super) no_copy_streams: bool,

    /// Leave out the sound
    #[arg(long)]
    pub(super) no_copy_audio_streams: bool,

    /// Leave out the subtitles
    #[arg(long)]
    pub(super) no_copy_subtitle_streams: bool,

    /// The same as -e b=N
    #[arg(long, value_name = "N")]
    pub(super) bit_rate: Option<i64>,

    /// The same as -e bufsize=N
    #[arg(long, value_name = "N")]
    pub(super) rc_buffer_size: Option<i64>,

    /// The same as -e minrate=N
    #[arg(long, value_name = "N")]
    pub(super) rc_min_rate: Option<i64>,

    /// The same as -e maxrate=N
    #[arg(long, value_name = "N")]
    pub(super) rc_max_rate: Option<i64>,

    /// The same as -e qmin=N
    #[arg(long, value_name = "N")]
    pub(super) qmin: Option<i64>,

    /// The same as -e qmax=N
    #[arg(long, value_name = "N")]
    pub(super) qmax: Option<i64>,

    /// The same as -e g=N
    #[arg(long, value_name = "N")]
    pub(super) gop_size: Option<i64>,

    /// The same as -e bf=N
    #[arg(long, value_name = "N")]
    pub(super) max_b_frames: Option<i64>,

    /// The same as -e keyint_min=N
    #[arg(long, value_name = "N")]
    pub(super) keyint_min: Option<i64>,

    /// The same as -e refs=N
    #[arg(long, value_name = "N")]
    pub(super) refs: Option<i64>,

    /// The same as -e threads=N
    #[arg(long, value_name = "N")]
    pub(super) thread_count: Option<i64>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Accepted and ignored")]
pub(super) struct Ignored {
    /// The input's timestamps are always kept
    #[arg(long)]
    pub(super) no_recalculate_pts: bool,

    /// Encoders choose their own delay
    #[arg(long, value_name = "N")]
    pub(super) delay: Option<i64>,

    /// The number of workers is chosen for the device
    #[arg(long, value_name = "N")]
    pub(super) realcugan_threads: Option<u32>,

    /// Tiles always share exact means
    #[arg(long, value_name = "N")]
    pub(super) realcugan_syncgap: Option<u32>,
}
