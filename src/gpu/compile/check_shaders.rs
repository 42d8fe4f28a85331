//! Finds the faults in mpv shaders before any device is open.

use std::collections::HashSet;

use super::variant::Variant;
use crate::error::Result;
use crate::frame::{Channels, Format, Matrix, Siting, Size};
use crate::gpu::mpv;
use crate::model::hooks::Shader;
use crate::plan::form::Form;
use crate::plan::mpv::{Shaders, Task};
use crate::plan::{Budget, Pass, Plan, Stage};

/// Compiles, without a device, the passes that run on usual sources at usual scales.
pub(crate) fn check_shaders(files: &[Shader]) -> Result<()> {
    let rgb = Format::rgb(Size::new(640, 360), 8);
    let channels = Channels::Yuv { matrix: Matrix::Bt709, subsampling: [1, 1], siting: [Siting::Centre; 2] };
    let budget = Budget { operands: 4, buffer: u64::MAX, total: u64::MAX, tile: None };
    let mut checked = HashSet::new();
    for source in [rgb, Format { channels, ..rgb }] {
        for halves in [4, 1, 2, 3, 6, 8] {
            let target = Format { size: Size::new(320 * halves, 180 * halves), ..source };
            let pass = Pass::new(source, target, vec![Stage::Shaders(Shaders { files, native: source })]);
            for step in Plan::fitting(&pass, &[Form::Half], budget)?.iter().flat_map(Plan::steps) {
                if let Some(pass) = step.mpv()
                    && let Task::User(code) = &pass.task
                    && checked.insert((code.file.clone(), code.line))
                {
                    mpv::validate(pass, &Variant::new(step, Form::Half, None).source()?)?;
                }
            }
        }
    }
    Ok(())
}
