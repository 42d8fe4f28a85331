//! `upframe convert`

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::models::{Downloads, summary};
use crate::error::{Result, ensure};
use crate::import::{self, ImportOptions, ValueRange};
use crate::model::{Kind, MAX_SCALE, file};

/// Convert a model to upframe's own single file
///
/// Reads ncnn (.param with its .bin, or a RIFE folder), PyTorch (.pth, .safetensors) and ONNX models, and mpv shaders.
/// -m takes all of those directly too; converting records the options below and leaves one file to copy.
#[derive(clap::Args)]
pub(super) struct Args {
    /// A model file or folder, or a catalogue name
    source: OsString,

    /// The file to write, ending in .safetensors; "-" is standard output
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,

    /// The values that the network takes for black and white [default: 0-1, and 0.15-0.85 for Real-CUGAN pro]
    #[arg(long, value_enum, allow_hyphen_values = true)]
    range: Option<Range>,

    /// Enlarge bicubically by N before the network, as SRCNN and VDSR expect
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_SCALE)))]
    enlarge_first: Option<u32>,

    /// Let colours beyond black and white through an upscaler, instead of clipping them
    #[arg(long)]
    unclipped: bool,

    /// The model's licence, to record in the file
    #[arg(long, alias = "license", value_name = "TEXT")]
    licence: Option<String>,

    /// Replace the output if it exists
    #[arg(short = 'y', long)]
    overwrite: bool,

    #[command(flatten)]
    downloads: Downloads,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Range {
    #[value(name = "0-1")]
    Unit,
    #[value(name = "0.15-0.85", alias = "pro")]
    Narrow,
    #[value(name = "0-255")]
    Bytes,
    #[value(name = "-1-1", alias = "signed")]
    Signed,
}

pub(super) fn run(args: Args) -> Result<()> {
    let source = import::find(&args.source)?;
    let (output, to_stdout) = (args.output.as_path(), args.output == Path::new("-"));
    ensure!(
        to_stdout || !source.reads(output),
        Usage,
        "{} is the model being converted; choose another output",
        output.display()
    );
    ensure!(
        output.extension().is_none_or(|extension| extension.eq_ignore_ascii_case("safetensors")),
        Usage,
        "{}: convert writes only safetensors, so end the name in .safetensors",
        output.display()
    );
    if !to_stdout && output.symlink_metadata().is_ok() {
        ensure!(output.is_file(), Output, "{} is not a regular file; name the file to write", output.display());
        ensure!(args.overwrite, Output, "{} exists; add -y to replace it", output.display());
    }
    let range = args.range.map(|range| match range {
        Range::Unit => ValueRange::Unit,
        Range::Narrow => ValueRange::Narrow,
        Range::Bytes => ValueRange::Bytes,
        Range::Signed => ValueRange::Signed,
    });
    let options = ImportOptions { range, enlarge_first: args.enlarge_first };
    let mut model = args.downloads.with(|fetch| source.load(None, &options, fetch))?;
    if model.kind == Kind::Shaders {
        crate::gpu::check_shaders(&model.shaders)?;
    }
    let is_upscaler = matches!(model.kind, Kind::Upscale { .. });
    ensure!(is_upscaler || !args.unclipped, Usage, "--unclipped is only for upscaling networks");
    model.unclipped |= args.unclipped;
    model.licence = args.licence.or(model.licence);
    if to_stdout {
        return super::print(file::to_checked_bytes(&model)?);
    }
    // A link is written through, not replaced.
    file::save(&model, &output.canonicalize().unwrap_or_else(|_| output.to_owned()))?;
    log::info!("wrote {}: {}", output.display(), summary(&model));
    Ok(())
}
