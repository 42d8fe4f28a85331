//! The groups of options that commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};

use super::{preset, values};
use crate::error::{Result, ensure};
use crate::job::options::{
    Crop, Deinterlace, Devices, FieldOrder, Fit, FrameRate, GpuOptions, Grain, Kernels, Options, OutputColour,
    OutputSize, Precision,
};

/// A parser for one of a few words, which help and completions list.
fn one_of<T: Copy + Send + Sync + 'static>(choices: &'static [(&str, T)]) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|(word, _)| *word))
        .try_map(|given| choices.iter().find(|(word, _)| *word == given).map(|(_, value)| *value).ok_or("unknown"))
}

pub(crate) fn deinterlace_mode() -> impl TypedValueParser<Value = Deinterlace> {
    one_of(&[
        ("auto", Deinterlace::Auto),
        ("on", Deinterlace::On),
        ("off", Deinterlace::Off),
        ("ivtc", Deinterlace::Ivtc),
    ])
}

// The groups have plain comments, because clap would take a doc comment for the command's help.

#[derive(clap::Args)]
#[command(next_help_heading = "Upscaling")]
pub(crate) struct UpscaleArgs {
    /// A name from `upframe models list`, a model file, or "lanczos" for no network; repeat it to run several in order [default: crisp]
    #[arg(short, long, value_name = "NAME|FILE")]
    model: Vec<PathBuf>,

    /// Times the width and height; may be fractional [default: the model's own]
    #[arg(short, long, value_name = "N", value_parser = values::scale)]
    scale: Option<OutputSize>,

    /// The output's size, instead of a scale; 720p, 1080p, 1440p, 4k, "x2160" and "3840x" keep the shape
    #[arg(long, value_name = "WxH", value_parser = values::size, conflicts_with = "scale")]
    size: Option<OutputSize>,

    /// Fill a size that has both sides, keeping the shape: with black bars, or by cropping
    #[arg(long, value_parser = one_of(&[("pad", Fit::Pad), ("crop", Fit::Crop)]))]
    fit: Option<Fit>,

    /// Treat frames that differ only by compression noise as repeats: faster, and smoother with --fps
    #[arg(long)]
    dedup: bool,

    /// Never download a model
    #[arg(long)]
    offline: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Picture")]
pub(crate) struct PictureArgs {
    /// From 0 for plain Lanczos to 1 for the models' full effect [default: 1]
    #[arg(long, value_name = "N")]
    strength: Option<f32>,

    /// Put back as much grain as the networks removed, or add this many 8-bit levels of it
    #[arg(long, value_name = "keep|N", value_parser = values::grain)]
    grain: Option<Grain>,

    /// Give the networks' results the input's tones [default: for most of the catalogue, and on HDR]
    #[arg(long, alias = "color-fix")]
    colour_fix: bool,

    /// Leave the networks' tones as they are
    #[arg(long, alias = "no-color-fix", conflicts_with = "colour_fix")]
    no_colour_fix: bool,

    /// Let the networks clip what lies beyond black and white
    #[arg(long)]
    clip: bool,

    /// "auto" gives SD that is made HD the BT.709 matrix; "bt709" converts the primaries too
    #[arg(long, alias = "color", default_value = "auto", value_parser = one_of(&[
        ("auto", OutputColour::Auto), ("source", OutputColour::Source), ("bt709", OutputColour::Bt709),
    ]))]
    colour: OutputColour,

    /// Convert HDR to SDR
    #[arg(long)]
    tonemap: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Interpolation")]
pub(crate) struct InterpolateArgs {
    /// Interpolate to 60, 60000/1001, 2x ...; without -m, -s or --size the size stays the same
    #[arg(long, value_name = "RATE|Nx", value_parser = values::frame_rate)]
    fps: Option<FrameRate>,

    /// Slow motion: N times as long at the same rate, with the sound stretched at its pitch
    #[arg(long, value_name = "N", value_parser = values::slow)]
    slow: Option<(u32, u32)>,

    /// The interpolating network [default: rife-v4.6]
    #[arg(long, value_name = "NAME|FILE|FOLDER")]
    interp_model: Option<PathBuf>,

    /// How different two frames must be to count as a cut, 0 to 100; lower finds more [default: 10]
    #[arg(long, value_name = "N|off", value_parser = values::scene_threshold)]
    scene_threshold: Option<f32>,

    /// Compute motion at half size: faster, and follows the larger movements of 4K
    #[arg(long, visible_alias = "uhd")]
    half_flow: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Input")]
pub(crate) struct InputArgs {
    /// Begin here, in seconds or [HH:]MM:SS
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    start: Option<Duration>,

    /// Take this much of the input
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    duration: Option<Duration>,

    /// "auto" finds interlacing and pulldown from the pictures; "on" and "ivtc" insist on one of them
    #[arg(long, value_name = "MODE", default_value = "auto", value_parser = deinterlace_mode())]
    deinterlace: Deinterlace,

    /// Which field comes first [default: as the pictures show]
    #[arg(long, value_name = "FIELD", value_parser = one_of(&[("top", FieldOrder::Top), ("bottom", FieldOrder::Bottom)]))]
    field_order: Option<FieldOrder>,

    /// Deinterlace to one frame for each frame, not for each field
    #[arg(long)]
    half_rate: bool,

    /// The input's true shape, such as 4:3, if it is marked wrongly
    #[arg(long, value_name = "W:H", value_parser = values::aspect)]
    aspect: Option<(u32, u32)>,

    /// Remove black bars, or keep this rectangle of the upright input
    #[arg(long, value_name = "auto|WxH+X+Y", value_parser = values::crop)]
    crop: Option<Crop>,

    /// An FFmpeg filter graph to run before the networks, such as hqdn3d
    #[arg(long, value_name = "GRAPH")]
    filter: Option<String>,

    /// Decode in hardware: cuda, vaapi, qsv, videotoolbox, d3d11va ...
    #[arg(long, value_name = "NAME")]
    hwaccel: Option<String>,

    /// The frame rate of numbered pictures and raw streams
    #[arg(long, value_name = "RATE", value_parser = values::fraction)]
    input_fps: Option<(u32, u32)>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Encoding")]
pub(crate) struct EncodeArgs {
    /// Defaults for a television, the web or an archive, or a TOML file of options; flags overrule it
    #[arg(long, value_name = "tv|web|archive|FILE")]
    preset: Vec<PathBuf>,

    /// An FFmpeg encoder: libx264, libx265, libsvtav1, hevc_nvenc, ffv1 ..., or auto for a GPU's if one works [default: to suit the output]
    #[arg(short, long, value_name = "NAME")]
    codec: Option<String>,

    /// Constant quality; lower is better and larger
    #[arg(long, value_name = "N")]
    crf: Option<f32>,

    /// An FFmpeg pixel format, such as yuv420p10le [default: the input's]
    #[arg(long, value_name = "NAME")]
    pix_fmt: Option<String>,

    /// An option of the encoder, such as preset=slow; may be repeated
    #[arg(short = 'e', long = "encoder-option", value_name = "KEY=VALUE", value_parser = values::key_value)]
    encoder_options: Vec<(String, String)>,

    /// The sound tracks to keep, by number from 1 or by language, such as 1,jpn [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', conflicts_with = "no_audio")]
    audio: Vec<String>,

    /// An FFmpeg audio encoder, or "copy" [default: a copy, if the output can hold and play it]
    #[arg(long, value_name = "NAME", conflicts_with = "no_audio")]
    audio_codec: Option<String>,

    /// The subtitle tracks to keep, by number from 1 or by language [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', conflicts_with = "no_subtitles")]
    subtitles: Vec<String>,

    /// Draw this subtitle track into the picture
    #[arg(long, value_name = "TRACK")]
    burn: Option<String>,

    /// Leave the sound out
    #[arg(long)]
    no_audio: bool,

    /// Leave the subtitles out
    #[arg(long)]
    no_subtitles: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "GPU")]
pub(crate) struct GpuArgs {
    /// Numbers from `upframe devices`, "all" for every GPU, "cpu", or "software" for Vulkan on the CPU [default: the first GPU, or else the CPU]
    #[arg(long, value_name = "N[,N...]|all|cpu|software", value_parser = values::devices)]
    device: Option<Devices>,

    /// Threads that feed each GPU, or that compute on the CPU
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=64))]
    workers: Option<usize>,

    /// Work in tiles of at most N pixels a side [default: as large as fits]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    tile: Option<u32>,

    /// Use at most this much memory on each device, such as 512M or 2G
    #[arg(long, value_name = "SIZE", value_parser = values::bytes)]
    vram: Option<u64>,

    /// Arithmetic inside the networks; f32 is slower and more exact [default: f16]
    #[arg(long, value_parser = one_of(&[("f16", Precision::F16), ("f32", Precision::F32)]))]
    precision: Option<Precision>,

    /// "matrix" insists on the GPU's matrix units, "portable" avoids them
    #[arg(long, default_value = "auto", value_parser = one_of(&[
        ("auto", Kernels::Auto), ("matrix", Kernels::Matrix), ("portable", Kernels::Portable),
    ]))]
    kernels: Kernels,
}

impl From<GpuArgs> for GpuOptions {
    fn from(GpuArgs { device, workers, tile, vram, precision, kernels }: GpuArgs) -> Self {
        Self {
            devices: device.unwrap_or_default(),
            workers,
            tile,
            vram,
            precision: precision.unwrap_or_default(),
            kernels,
        }
    }
}

impl GpuArgs {
    /// For a command that makes the chunks of planned jobs.
    pub fn for_chunks(self) -> Result<GpuOptions> {
        ensure!(
            self.precision.is_none(),
            Usage,
            "--precision is part of a job; give it to `plan` or `submit`, or among a request's options"
        );
        Ok(self.into())
    }
}

/// Keeps the options that a planning command refuses out of its help.
pub(crate) fn hide_devices(arg: clap::Arg) -> clap::Arg {
    if arg.get_help_heading() == Some("GPU") && arg.get_id() != "precision" { arg.hide(true) } else { arg }
}

/// The same for a command that makes chunks.
pub(crate) fn hide_precision(arg: clap::Arg) -> clap::Arg {
    if arg.get_id() == "precision" { arg.hide(true) } else { arg }
}

// Everything that decides what the frames are.
#[derive(clap::Args)]
pub(crate) struct FrameArgs {
    #[command(flatten)]
    upscale: UpscaleArgs,
    #[command(flatten)]
    picture: PictureArgs,
    #[command(flatten)]
    interpolate: InterpolateArgs,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    gpu: GpuArgs,
}

impl From<FrameArgs> for Options {
    fn from(FrameArgs { upscale, picture, interpolate, input, gpu }: FrameArgs) -> Self {
        let UpscaleArgs { model, scale, size, fit, dedup, offline } = upscale;
        let PictureArgs { strength, grain, colour_fix, no_colour_fix, clip, colour, tonemap } = picture;
        let InterpolateArgs { fps, slow, interp_model, scene_threshold, half_flow } = interpolate;
        let InputArgs {
            start,
            duration,
            deinterlace,
            field_order,
            half_rate,
            aspect,
            crop,
            filter,
            hwaccel,
            input_fps,
        } = input;
        Self {
            models: model,
            size: scale.or(size),
            fit,
            strength,
            grain,
            colour_fix: (colour_fix || no_colour_fix).then_some(colour_fix),
            clip,
            colour,
            tonemap,
            dedup,
            offline,
            input_fps,
            fps,
            slow,
            interp_model,
            scene_threshold,
            half_flow,
            start,
            duration,
            deinterlace,
            field_order,
            half_rate,
            aspect,
            crop,
            filter,
            hwaccel,
            gpu: gpu.into(),
            ..Self::default()
        }
    }
}

// Every option of a job that writes a file.
#[derive(clap::Args)]
pub(crate) struct JobArgs {
    #[command(flatten)]
    frames: FrameArgs,
    #[command(flatten)]
    encode: EncodeArgs,

    /// Source frames in each resumable chunk; 0 for none [default: about a minute of work]
    #[arg(long, value_name = "N", help_heading = "Running")]
    chunk_frames: Option<u64>,

    /// Replace an existing output, and discard unfinished work made with other options
    #[arg(short = 'y', long, help_heading = "Running")]
    overwrite: bool,
}

impl From<JobArgs> for Options {
    fn from(JobArgs { frames, encode, chunk_frames, overwrite }: JobArgs) -> Self {
        let EncodeArgs {
            preset,
            codec,
            crf,
            pix_fmt,
            encoder_options,
            audio,
            audio_codec,
            subtitles,
            burn,
            no_audio,
            no_subtitles,
        } = encode;
        let preset = preset.iter().rev().find_map(|name| preset::built_in(name));
        Self {
            preset,
            codec,
            crf,
            pix_fmt,
            encoder_options,
            audio,
            audio_codec,
            subtitles,
            burn,
            no_audio,
            no_subtitles,
            chunk_frames,
            overwrite,
            ..frames.into()
        }
    }
}

// Every option of a job that one process makes whole.
#[derive(clap::Args)]
pub(crate) struct LocalArgs {
    #[command(flatten)]
    job: JobArgs,

    /// For a folder: the extension, and so the format, of its videos (mkv) or of its pictures (png) [default: each file's own]
    #[arg(long, value_name = "EXT", help_heading = "Encoding")]
    extension: Option<String>,

    /// Chunks to encode at once [default: more while the encoder leaves cores idle]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=32), help_heading = "Running")]
    encoders: Option<usize>,
}

impl From<LocalArgs> for Options {
    fn from(LocalArgs { job, extension, encoders }: LocalArgs) -> Self {
        Self { extension, encoders, ..job.into() }
    }
}
