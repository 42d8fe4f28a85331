//! What the user asks for.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

use crate::error::{Result, bail, ensure};
use crate::frame::{MAX_SIDE, Rational, Size};
use crate::gpu::Settings;
pub use crate::gpu::{Kernels, Precision};
pub use crate::media::Deinterlace;
use crate::media::{InputOptions, OutputOptions};
pub use crate::pipeline::FrameRate;

/// Everything about a job but its files. Start from `Options::default()` and set fields; each
/// matches the command-line option of the same name.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// A catalogue name, a model file or `lanczos`. With no model here or in `models`, the built-in one is
    /// used, unless only `fps` is asked for. Shaders may be joined as in mpv: by `:`, or on Windows by `;`.
    pub model: Option<PathBuf>,
    /// Models and shaders that each frame goes through in this order, after `model` if that is set.
    pub models: Vec<PathBuf>,
    /// By default, the product of the models' own scales.
    pub size: Option<OutputSize>,
    /// Interpolates to this rate.
    pub fps: Option<FrameRate>,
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
    /// One of FFmpeg's hardware decoding methods.
    pub hwaccel: Option<String>,
    /// The rate of input that has none (numbered pictures, raw streams), as numerator and denominator.
    pub input_fps: Option<(u32, u32)>,
    /// Where in the input to begin.
    pub start: Option<Duration>,
    /// How much of the input to take.
    pub duration: Option<Duration>,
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
        let interpolates = self.interp_model.is_some() || self.scene_threshold.is_some() || self.half_flow;
        ensure!(
            self.fps.is_some() || !interpolates,
            Usage,
            "--interp-model, --scene-threshold and --half-flow need --fps"
        );
        self.reading().map(drop)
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
            (self.start.is_some(), "--start"),
            (self.duration.is_some(), "--duration"),
            (self.dedup, "--dedup"),
            (self.deinterlace == Deinterlace::Ivtc, "--deinterlace ivtc"),
        ];
        options.into_iter().find_map(|(given, name)| given.then_some(name)).or(self.chunk_option())
    }

    /// Without the options that only a video has a use for.
    pub(crate) fn for_still(mut self) -> Self {
        (self.fps, self.interp_model, self.scene_threshold, self.half_flow, self.dedup) = Default::default();
        (self.start, self.duration, self.input_fps, self.hwaccel, self.chunk_frames, self.encoders) =
            Default::default();
        if self.deinterlace == Deinterlace::Ivtc {
            self.deinterlace = Deinterlace::Auto;
        }
        self
    }

    pub(crate) fn reading(&self) -> Result<InputOptions> {
        let Self { deinterlace, start, duration, input_fps, .. } = *self;
        ensure!(duration != Some(Duration::ZERO), Usage, "--duration must be more than 0");
        ensure!(input_fps.is_none_or(|(num, den)| num > 0 && den > 0), Usage, "--input-fps must be more than 0");
        let frame_rate = input_fps.map(|(num, den)| Rational::new(num.into(), den.into()));
        Ok(InputOptions { deinterlace, hwaccel: self.hwaccel.clone(), start, duration, frame_rate })
    }

    pub(crate) fn writing(&self) -> OutputOptions {
        let Self { codec, crf, pix_fmt, encoder_options, no_audio, no_subtitles, .. } = self.clone();
        OutputOptions { codec, crf, pix_fmt, encoder_options, no_audio, no_subtitles }
    }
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
        Settings { precision, kernels, tile, vram, workers, expected_frames: None }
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

/// The size of the output's frames.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OutputSize {
    /// This many times the input's width and height.
    Scale(f64),
    /// This width, and the height that keeps the aspect.
    Width(u32),
    /// This height, and the width that keeps the aspect.
    Height(u32),
    /// This width and height.
    Exact(u32, u32),
}

impl OutputSize {
    /// A side that does not come out whole goes to the nearest even number, which every encoder takes.
    pub(crate) fn of(self, source: Size) -> Result<Size> {
        let (width, height) = (f64::from(source.width), f64::from(source.height));
        let derived = |side: f64| match side.round() {
            whole if (side - whole).abs() < 1e-6 => whole,
            _ if side > 0.0 => (side / 2.0).round().max(1.0) * 2.0,
            _ => 0.0,
        };
        let (width, height) = match self {
            Self::Scale(scale) => (derived(width * scale), derived(height * scale)),
            Self::Width(wanted) => (wanted.into(), derived(height * f64::from(wanted) / width)),
            Self::Height(wanted) => (derived(width * f64::from(wanted) / height), wanted.into()),
            Self::Exact(width, height) => (width.into(), height.into()),
        };
        let sides = 1.0..=f64::from(MAX_SIDE);
        ensure!(
            sides.contains(&width) && sides.contains(&height),
            Usage,
            "the output would be {width}x{height}, but each side must be from 1 to {MAX_SIDE}; change --scale or --size"
        );
        Ok(Size::new(width as u32, height as u32))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sides_are_exact_where_they_can_be_and_otherwise_even() {
        let size = |wanted: OutputSize, width, height| wanted.of(Size::new(width, height)).unwrap().to_string();
        assert_eq!(size(OutputSize::Scale(3.0), 65, 49), "195x147");
        assert_eq!(size(OutputSize::Scale(1.5), 65, 49), "98x74");
        assert_eq!(size(OutputSize::Height(2160), 1280, 720), "3840x2160");
        assert_eq!(size(OutputSize::Height(480), 1920, 1080), "854x480");
        assert_eq!(size(OutputSize::Width(3840), 1920, 800), "3840x1600");
        assert_eq!(size(OutputSize::Exact(33, 7), 1920, 800), "33x7");
    }

    #[test]
    fn impossible_sizes_are_refused() {
        for scale in [0.0, -1.0, 1e9, f64::NAN, f64::INFINITY] {
            assert!(OutputSize::Scale(scale).of(Size::new(64, 48)).is_err(), "{scale}");
        }
    }
}
