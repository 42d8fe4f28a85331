//! What the user asks for.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

use crate::error::{Result, bail, ensure};
use crate::frame::Rational;
use crate::gpu::Settings;
pub use crate::gpu::{Kernels, Precision};
use crate::import::LANCZOS;
pub use crate::job::size::{Fit, OutputSize};
pub use crate::media::{Crop, Deinterlace, FieldOrder, OutputColour, Preset};
use crate::media::{InputOptions, OutputOptions, Scanning};
pub use crate::pipeline::{FrameRate, Grain};

/// The most times that a job can slow its input.
const SLOWEST: f64 = 64.0;

/// Everything about a job but its files. Start from `Options::default()` and set fields; each
/// matches the command-line option of the same name.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// A catalogue name, a model file or `lanczos`. With no model here or in `models`, the built-in one is
    /// used, unless only `fps` is asked for. Shaders may be joined as in mpv: by `:`, or on Windows by `;`.
    /// A shader's parameters follow it in the same way, as `name=value`.
    pub model: Option<PathBuf>,
    /// Models and shaders that each frame goes through in this order, after `model` if that is set.
    pub models: Vec<PathBuf>,
    /// By default, the product of the models' own scales.
    pub size: Option<OutputSize>,
    /// Fills a size that has both sides exactly, keeping the picture's shape.
    pub fit: Option<Fit>,
    /// Whether the networks' results get the input's tones back. By default those of the catalogue do, and all on HDR.
    pub colour_fix: Option<bool>,
    /// Lets the networks clip what lies beyond black and white.
    pub clip: bool,
    /// From 0 for Lanczos's result to 1 for the models'.
    pub strength: Option<f32>,
    /// Grain to add.
    pub grain: Option<Grain>,
    /// The output's matrix and primaries.
    pub colour: OutputColour,
    /// Converts HDR to SDR.
    pub tonemap: bool,
    /// Interpolates to this rate.
    pub fps: Option<FrameRate>,
    /// Makes the output this many times as long by interpolating, as numerator and denominator.
    pub slow: Option<(u32, u32)>,
    /// A catalogue name, a model file or a folder.
    pub interp_model: Option<PathBuf>,
    /// How different two frames must be to count as a cut, from 0 to 100. At 100 nothing is a cut.
    pub scene_threshold: Option<f32>,
    /// Computes motion at half size, which suits 4K.
    pub half_flow: bool,
    /// Treats frames that differ only by compression noise as repeats.
    pub dedup: bool,
    /// What to do about interlaced input.
    pub deinterlace: Deinterlace,
    /// What an earlier opening found of the input's fields, which spares the search.
    pub(crate) scanning: Scanning,
    /// Overrules the order that is found.
    pub field_order: Option<FieldOrder>,
    /// Makes one frame of each interlaced frame, and not of each field.
    pub half_rate: bool,
    /// The input's true shape, as width and height.
    pub aspect: Option<(u32, u32)>,
    /// The part of the input's frames to keep.
    pub crop: Option<Crop>,
    /// An FFmpeg filter graph, which runs before the networks.
    pub filter: Option<String>,
    /// One of FFmpeg's hardware decoding methods.
    pub hwaccel: Option<String>,
    /// The rate of input that has none (numbered pictures, raw streams), as numerator and denominator.
    pub input_fps: Option<(u32, u32)>,
    /// Where in the input to begin.
    pub start: Option<Duration>,
    /// How much of the input to take.
    pub duration: Option<Duration>,
    /// What the output is for.
    pub preset: Option<Preset>,
    /// One of FFmpeg's encoders.
    pub codec: Option<String>,
    /// The encoder's constant quality.
    pub crf: Option<f32>,
    /// One of FFmpeg's pixel formats.
    pub pix_fmt: Option<String>,
    /// Keys and values for the encoder.
    pub encoder_options: Vec<(String, String)>,
    /// Leaves the sound out.
    pub no_audio: bool,
    /// Leaves the subtitles out.
    pub no_subtitles: bool,
    /// The sound tracks to keep, each by its number from 1 or by its language. By default, all.
    pub audio: Vec<String>,
    /// The subtitle tracks to keep, likewise.
    pub subtitles: Vec<String>,
    /// A subtitle track to draw into the frames, likewise.
    pub burn: Option<String>,
    /// One of FFmpeg's audio encoders, or `copy`.
    pub audio_codec: Option<String>,
    /// The extension of the videos, or of the pictures, written into a folder. By default each keeps its own.
    pub extension: Option<String>,
    /// Which devices to use, and how.
    pub gpu: GpuOptions,
    /// Source frames in each resumable chunk; 0 writes the output in one piece.
    pub chunk_frames: Option<u64>,
    /// Chunks to encode at once. By default more are started while that helps.
    pub encoders: Option<usize>,
    /// Replaces an existing output, and discards unfinished work made with other options.
    pub overwrite: bool,
    /// Never downloads a model.
    pub offline: bool,
    /// The job was begun in format 1 of the work folder, and finishes under that release's defaults.
    pub(crate) format_1_defaults: bool,
}

impl Options {
    /// Fails if options contradict each other, whatever the input.
    pub(crate) fn check(&self) -> Result<()> {
        // `Path::with_extension` panics on a separator.
        let is_plain = |extension: &str| !extension.is_empty() && extension.chars().all(|c| c.is_ascii_alphanumeric());
        ensure!(
            self.plain_extension().is_none_or(is_plain),
            Usage,
            "--extension must be letters and digits, such as mkv"
        );
        ensure!(self.encoders != Some(0), Usage, "--encoders must be more than 0");
        if let Some(option) = self.chunk_option().filter(|_| self.chunk_frames == Some(0)) {
            bail!(Usage, "{option} needs chunks, which --chunk-frames 0 turns off");
        }
        let is_slower = |(num, den): (u32, u32)| num > den && f64::from(num) <= SLOWEST * f64::from(den);
        // A named model may read several frames, which shows only once it is loaded.
        let tunes_cuts = self.scene_threshold.is_some() && self.chain().is_empty();
        let tunes_motion = self.interp_model.is_some() || tunes_cuts || self.half_flow;
        let has_fields = self.field_order.is_some() || self.half_rate;
        let is_grain = |grain| !matches!(grain, Grain::Amount(levels) if !(0.0..=50.0).contains(&levels));
        let faults = [
            (
                tunes_motion && !self.interpolates(),
                "--interp-model, --scene-threshold and --half-flow need --fps or --slow",
            ),
            (!self.slow.is_none_or(is_slower), "--slow must be more than 1 and at most 64"),
            (self.slow.is_some() && self.audio_codec.as_deref() == Some("copy"), "slowed sound cannot be copied"),
            (
                has_fields && self.deinterlace == Deinterlace::Off,
                "--field-order and --half-rate cannot go with --deinterlace off",
            ),
            (self.aspect.is_some_and(|(width, height)| width == 0 || height == 0), "--aspect must be more than 0"),
            (
                self.fit.is_some() && self.size.and_then(OutputSize::frame).is_none(),
                "--fit needs a --size with both sides",
            ),
            (self.strength.is_some_and(|strength| !(0.0..=1.0).contains(&strength)), "--strength must be from 0 to 1"),
            (!self.grain.is_none_or(is_grain), "--grain must be keep, or from 0 to 50"),
            (
                self.no_audio && !(self.audio.is_empty() && self.audio_codec.is_none()),
                "--no-audio leaves no sound to choose or convert",
            ),
            (self.no_subtitles && !self.subtitles.is_empty(), "--no-subtitles leaves no subtitles to choose"),
        ];
        if let Some((_, fault)) = faults.into_iter().find(|(is_so, _)| *is_so) {
            bail!(Usage, "{fault}");
        }
        self.reading().map(drop)
    }

    pub(crate) fn interpolates(&self) -> bool {
        self.fps.is_some() || self.slow.is_some()
    }

    /// Every model that is named, in order.
    pub(crate) fn chain(&self) -> Vec<&OsStr> {
        self.model.iter().chain(&self.models).map(|model| model.as_os_str()).collect()
    }

    pub(crate) fn plain_extension(&self) -> Option<&str> {
        self.extension.as_deref().map(|extension| extension.trim_start_matches('.'))
    }

    /// The name of an option that is given, and acts only on a job in chunks.
    pub(crate) fn chunk_option(&self) -> Option<&'static str> {
        let chunk_frames = (self.chunk_frames > Some(0)).then_some("--chunk-frames");
        chunk_frames.or((self.encoders > Some(1)).then_some("--encoders"))
    }

    /// The name of an option that is given, and cannot act on a single picture.
    pub(crate) fn video_option(&self) -> Option<&'static str> {
        let options = [
            (self.fps.is_some(), "--fps"),
            (self.scene_threshold.is_some(), "--scene-threshold"),
            (self.slow.is_some(), "--slow"),
            (self.burn.is_some(), "--burn"),
            (self.start.is_some(), "--start"),
            (self.duration.is_some(), "--duration"),
            (self.dedup, "--dedup"),
            (self.deinterlace == Deinterlace::Ivtc, "--deinterlace ivtc"),
        ];
        options.into_iter().find_map(|(given, name)| given.then_some(name)).or(self.chunk_option())
    }

    /// For frames of the same size and look, at the input's own rate.
    pub(crate) fn without_interpolation(mut self) -> Self {
        if self.interpolates() && self.chain().is_empty() && self.size.is_none() {
            (self.model, self.size) = (Some(LANCZOS.into()), Some(OutputSize::Scale(1.0)));
        }
        (self.fps, self.slow, self.interp_model, self.scene_threshold, self.half_flow) = Default::default();
        self
    }

    /// Without the options that only a video has a use for.
    pub(crate) fn for_still(mut self) -> Self {
        self = self.without_interpolation();
        (self.start, self.duration, self.input_fps, self.hwaccel, self.chunk_frames, self.encoders) =
            Default::default();
        (self.dedup, self.burn, self.audio, self.subtitles) = Default::default();
        if self.deinterlace == Deinterlace::Ivtc {
            self.deinterlace = Deinterlace::Auto;
        }
        self
    }

    pub(crate) fn reading(&self) -> Result<InputOptions> {
        let Self { deinterlace, field_order, half_rate, start, duration, input_fps, crop, .. } = *self;
        ensure!(duration != Some(Duration::ZERO), Usage, "--duration must be more than 0");
        ensure!(input_fps.is_none_or(|(num, den)| num > 0 && den > 0), Usage, "--input-fps must be more than 0");
        Ok(InputOptions {
            deinterlace,
            scanning: if self.format_1_defaults { Scanning::Format1 } else { self.scanning },
            field_order,
            half_rate,
            hwaccel: self.hwaccel.clone(),
            start,
            duration,
            frame_rate: input_fps.map(fraction),
            aspect: self.aspect.map(fraction),
            crop,
            filter: self.filter.clone(),
        })
    }

    pub(crate) fn writing(&self) -> OutputOptions {
        let Self { codec, crf, pix_fmt, encoder_options, preset, no_audio, no_subtitles, .. } = self.clone();
        let Self { audio, subtitles, burn, audio_codec, .. } = self.clone();
        let is_web = preset == Some(Preset::Web);
        OutputOptions {
            gpu: None,
            codec,
            crf,
            pix_fmt,
            encoder_options,
            preset,
            playable: !self.format_1_defaults,
            colour: match self.colour {
                OutputColour::Auto if self.format_1_defaults => OutputColour::Source,
                OutputColour::Auto if is_web => OutputColour::Bt709,
                colour => colour,
            },
            tonemap: self.tonemap || is_web && self.colour != OutputColour::Source,
            aspect: None,
            canvas: self.fit.and(self.size).and_then(OutputSize::frame),
            slow: self.slow.map(fraction),
            burn,
            no_audio,
            no_subtitles,
            audio,
            subtitles,
            audio_codec,
        }
    }

    /// The extension of a video whose name the job chooses.
    pub(crate) fn preset_extension(&self) -> Option<&'static str> {
        self.preset.map(|preset| if preset == Preset::Archive { "mkv" } else { "mp4" })
    }
}

fn fraction((num, den): (u32, u32)) -> Rational {
    Rational::new(num.into(), den.into())
}

/// Which devices to use, and how.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct GpuOptions {
    /// The devices.
    pub devices: Devices,
    /// Threads that feed each GPU, or that compute on the CPU.
    pub workers: Option<usize>,
    /// The longest side of a tile, in source pixels.
    pub tile: Option<u32>,
    /// Bytes of memory to use on each device.
    pub vram: Option<u64>,
    /// Arithmetic inside the networks.
    pub precision: Precision,
    /// The convolution kernels.
    pub kernels: Kernels,
}

impl GpuOptions {
    pub(crate) fn settings(&self) -> Settings {
        let Self { workers, tile, vram, precision, kernels, .. } = *self;
        Settings { precision, kernels, tile, vram, room: None, workers, expected_frames: None }
    }
}

/// A choice of devices.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Devices {
    /// The first GPU or, with a warning, the CPU.
    #[default]
    Auto,
    /// Every hardware GPU.
    All,
    /// The processor's own cores. It needs no driver.
    Cpu,
    /// By the numbers that `upframe devices` shows.
    Numbers(Vec<usize>),
    /// Vulkan in software, which runs the GPU's kernels, far more slowly than [`Devices::Cpu`] runs its own.
    Software,
}
