//! Turns Video2X's options into the words of an upframe command.

use std::ffi::{OsStr, OsString};
use std::fmt;

use super::args::{Args, Encoding, Ignored, Interpolation, Processor, Upscaling};
use crate::error::{Result, bail, ensure};
use crate::job::files::shell::quote;

/// An upframe command line, and what its user should know of the options that it leaves out.
pub(super) struct Translation {
    pub words: Vec<OsString>,
    pub notes: Vec<String>,
}

pub(super) fn translate(args: Args) -> Result<Translation> {
    let mut line = Translation { words: vec!["upframe".into()], notes: Vec::new() };
    let (false, Some(input), Some(processor)) = (args.list_devices, args.input, args.processor) else {
        line.flag("devices", true);
        return Ok(line);
    };

    line.flag("bench", args.benchmark);
    line.upscaling(processor, args.upscaling)?;
    line.interpolation(processor, args.interpolation)?;
    line.option("--hwaccel", args.hwaccel.filter(|name| name != "none"));
    line.number("--device", args.device);
    line.words.extend(AS_THEY_ARE.split(' ').map(OsString::from));
    let before_encoding = line.words.len();
    line.encoding(args.encoding);
    if args.benchmark {
        let given = line.words.drain(before_encoding..).len() > 0 || args.output.is_some();
        line.ignore("the output", given, "a benchmark encodes nothing, as in Video2X");
    } else {
        line.option("--progress", args.no_progress.then_some("none"));
        line.flag("--overwrite", args.overwrite);
        line.option("--output", args.output);
    }
    line.ignored(args.ignored);
    // After "--", an input can be taken for neither an option nor a command.
    line.words.extend(["--".into(), input.into()]);
    Ok(line)
}

impl Translation {
    fn flag(&mut self, name: &str, given: bool) {
        self.words.extend(given.then(|| name.into()));
    }

    /// Joined by "=", so that the value may begin with a dash.
    fn option(&mut self, name: &str, value: Option<impl AsRef<OsStr>>) {
        self.words.extend(value.map(|value| [name.as_ref(), value.as_ref()].join(OsStr::new("="))));
    }

    fn number(&mut self, name: &str, value: Option<impl ToString>) {
        self.option(name, value.map(|value| value.to_string()));
    }

    fn ignore(&mut self, name: &str, given: bool, reason: &str) {
        self.notes.extend(given.then(|| format!("{name} is ignored: {reason}")));
    }

    fn upscaling(&mut self, processor: Processor, args: Upscaling) -> Result<()> {
        use Processor::{Libplacebo, Realcugan, Realesrgan, Rife};
        let sized = args.width.is_some() || args.height.is_some();
        // Front ends spell out the defaults of every processor.
        for (name, owner, given, default) in [
            ("--libplacebo-shader", Libplacebo, args.libplacebo_shader.as_deref(), SHADER),
            ("--realesrgan-model", Realesrgan, args.realesrgan_model.as_deref(), ESRGAN),
            ("--realcugan-model", Realcugan, args.realcugan_model.as_deref().map(OsStr::new), CUGAN),
        ] {
            refuse(
                name,
                owner != processor && given.is_some_and(|model| model != default),
                "it is for another processor",
            )?;
        }

        let noise = args.noise_level.unwrap_or(-1);
        let general = processor == Realesrgan && args.realesrgan_model.as_ref().is_some_and(|name| name == GENERAL);
        refuse("-n", processor != Realcugan && noise > i8::from(general), "this model has no such noise level")?;
        let model = match processor {
            Libplacebo => args.libplacebo_shader.unwrap_or(SHADER.into()),
            Realesrgan if general && noise > 0 => format!("{GENERAL}-wdn").into(),
            Realesrgan => args.realesrgan_model.unwrap_or(ESRGAN.into()),
            Realcugan => realcugan(args.realcugan_model.as_deref().unwrap_or(CUGAN), noise).into(),
            Rife => {
                let reason = "rife keeps the size; upframe's own --fps and -m do both in one pass";
                return refuse("the size", sized || args.scaling_factor > Some(1), reason);
            }
        };
        self.option("--model", Some(model));

        ensure!(!sized || args.scaling_factor.is_none(), Usage, "-s and -w or -h both set the size; give only one");
        if sized {
            let side = |pixels: Option<u32>| pixels.map(|pixels| pixels.to_string()).unwrap_or_default();
            self.option("--size", Some(format!("{}x{}", side(args.width), side(args.height))));
        } else if args.scaling_factor.is_some() {
            self.number("--scale", args.scaling_factor);
        } else {
            bail!(Usage, "no size is given; add a scaling factor such as -s 2, or -w and -h");
        }
        Ok(())
    }

    fn interpolation(&mut self, processor: Processor, args: Interpolation) -> Result<()> {
        if processor != Processor::Rife {
            for (name, given) in [
                ("-m", args.frame_rate_mul.is_some()),
                ("-t", args.scene_thresh.is_some_and(|threshold| threshold < 100.0)),
                ("--rife-model", args.rife_model.is_some_and(|model| model != RIFE)),
                ("--rife-uhd", args.rife_uhd),
            ] {
                refuse(name, given, "it is for -p rife; upframe's own --fps and -m do both in one pass")?;
            }
            return Ok(());
        }
        let Some(times) = args.frame_rate_mul else { bail!(Usage, "rife needs a multiplier; add one such as -m 2") };
        self.option("--fps", Some(format!("{times}x")));
        self.option("--interp-model", Some(args.rife_model.unwrap_or(RIFE.into())));
        self.number("--scene-threshold", args.scene_thresh);
        self.flag("--half-flow", args.rife_uhd);
        Ok(())
    }

    fn encoding(&mut self, args: Encoding) {
        self.option("--codec", args.codec);
        self.option("--pix-fmt", args.pix_fmt.filter(|name| !name.is_empty()));
        // Front ends spell out Video2X's defaults, which mean "not set": 0 for these and -1 for the next.
        let rates = [
            ("b", args.bit_rate),
            ("bufsize", args.rc_buffer_size),
            ("minrate", args.rc_min_rate),
            ("maxrate", args.rc_max_rate),
            ("threads", args.thread_count),
        ];
        let counts = [
            ("qmin", args.qmin),
            ("qmax", args.qmax),
            ("g", args.gop_size),
            ("bf", args.max_b_frames),
            ("keyint_min", args.keyint_min),
            ("refs", args.refs),
        ];
        for (settings, unset) in [(&rates[..], 0), (&counts[..], -1)] {
            for (key, value) in settings {
                let value = value.filter(|value| *value > unset);
                self.option("--encoder-option", value.map(|value| format!("{key}={value}")));
            }
        }
        for (key, value) in args.extra_encoder_option {
            self.option("--encoder-option", Some(format!("{key}={value}")));
        }
        self.flag("--no-audio", args.no_copy_streams || args.no_copy_audio_streams);
        self.flag("--no-subtitles", args.no_copy_streams || args.no_copy_subtitle_streams);
    }

    fn ignored(&mut self, args: Ignored) {
        self.ignore("--no-recalculate-pts", args.no_recalculate_pts, "the input's timestamps are always kept");
        self.ignore("--delay", args.delay.is_some(), "encoders choose their own delay");
        self.ignore("--realcugan-threads", args.realcugan_threads.is_some(), "workers are chosen for the device");
        self.ignore("--realcugan-syncgap", args.realcugan_syncgap.is_some(), "tiles always share exact means");
    }
}

/// Fails if an option asks for a result that the job would not give.
fn refuse(name: &str, given: bool, reason: &str) -> Result<()> {
    ensure!(!given, Usage, "{name} cannot act: {reason}");
    Ok(())
}

/// Video2X gives one frame for each, with the networks' own tones and the input's matrix.
const AS_THEY_ARE: &str = "--deinterlace=off --no-colour-fix --clip --colour=source";

// Video2X's default models.
const SHADER: &str = "anime4k-v4-a";
const ESRGAN: &str = "realesr-animevideov3";
const CUGAN: &str = "models-se";
const RIFE: &str = "rife-v4.6";

/// The one Real-ESRGAN that has a denoising twin.
const GENERAL: &str = "realesr-generalv3";

fn realcugan(folder: &str, noise: i8) -> String {
    let family = folder.trim_start_matches("models-");
    match noise {
        ..0 => format!("realcugan-{family}-conservative"),
        0 => format!("realcugan-{family}-no-denoise"),
        level => format!("realcugan-{family}-denoise{level}x"),
    }
}

/// As it could be typed at a shell.
impl fmt::Display for Translation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" "))
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::cli::{Cli, Command};

    /// The translation, which upframe's own parser must accept, less the words that all have.
    fn translated(arguments: &str) -> Translation {
        let cli = Cli::try_parse_from(format!("upframe video2x {arguments}").split_whitespace()).unwrap();
        let Some(Command::Video2x(args)) = cli.command else { panic!("not the video2x command") };
        let mut line = translate(*args).unwrap();
        assert_eq!(Cli::try_parse_from(&line.words).err().map(|error| error.to_string()), None);
        line.words.retain(|word| !AS_THEY_ARE.split(' ').any(|constant| word == constant));
        line
    }

    #[test]
    fn options_are_translated() {
        for (theirs, ours) in [
            ("-p libplacebo -w 3840 -h 2160", "--model=anime4k-v4-a --size=3840x2160"),
            ("-p libplacebo -h 720 --libplacebo-shader my.glsl", "--model=my.glsl --size=x720"),
            ("--processor=realesrgan --scaling 3 -a none", "--model=realesr-animevideov3 --scale=3"),
            ("-p realesrgan -s4 --realesrgan-model realesr-generalv3 -n 0", "--model=realesr-generalv3 --scale=4"),
            ("-p realesrgan -s4 --realesrgan-model realesr-generalv3 -n 1", "--model=realesr-generalv3-wdn --scale=4"),
            ("-p realcugan -s 2 -n -1", "--model=realcugan-se-conservative --scale=2"),
            ("-p realcugan -s 2 -n 0 --realcugan-model models-nose", "--model=realcugan-nose-no-denoise --scale=2"),
            ("-p realcugan -s 3 -n 3 --realcugan-model models-pro", "--model=realcugan-pro-denoise3x --scale=3"),
            (
                "-p rife -m 4 -t 20 --rife-model rife-v4.26 --rife-uhd -a cuda -d 1 --no-progress -y",
                "--fps=4x --interp-model=rife-v4.26 --scene-threshold=20 --half-flow --hwaccel=cuda --device=1 \
                 --progress=none --overwrite",
            ),
            (
                "-p rife -m 2 -c libx265 --pix-fmt yuv444p --bit-rate 9000 --rc-max-rate 0 --qmin -1 --max-b-frames 0 \
                 -e a=1 b=c=2 -e d=3 --no-copy-audio-streams --no-copy-subtitle-streams",
                "--fps=2x --interp-model=rife-v4.6 --codec=libx265 --pix-fmt=yuv444p --encoder-option=b=9000 \
                 --encoder-option=bf=0 --encoder-option=a=1 --encoder-option=b=c=2 --encoder-option=d=3 \
                 --no-audio --no-subtitles",
            ),
            (
                "-p rife -m 2 -g 1 --no-copy-streams",
                "--fps=2x --interp-model=rife-v4.6 --device=1 --no-audio --no-subtitles",
            ),
        ] {
            let line = translated(&format!("-i in -o out {theirs}"));
            assert_eq!(line.to_string(), format!("upframe {ours} --output=out -- in"));
            assert_eq!(line.notes, [""; 0]);
        }
        assert_eq!(translated("-l").to_string(), "upframe devices");
    }

    #[test]
    fn each_option_that_is_left_out_gets_a_note() {
        let line = translated(
            "-i in -o out -p realesrgan -s 2 -t 100 --rife-model rife-v4.6 --realcugan-model models-se --delay 0 \
             --no-recalculate-pts --realcugan-threads 2 --realcugan-syncgap 1",
        );
        assert_eq!(line.to_string(), "upframe --model=realesr-animevideov3 --scale=2 --output=out -- in");
        assert_eq!(line.notes.len(), 4, "{:#?}", line.notes);
    }

    #[test]
    fn odd_names_stay_names() {
        let line = translated("--input=devices --output=-it's.mkv -p rife -m 2");
        assert!(Cli::try_parse_from(&line.words).unwrap().command.is_none());
        assert!(line.to_string().ends_with(r#" "--output=-it's.mkv" -- devices"#), "{line}");
    }
}
