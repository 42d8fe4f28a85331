//! Compares a job's kernels with the CPU's, on a small frame.

use super::miniature::Job;
use crate::error::{Result, bail};
use crate::frame::{Pixels, Size};
use crate::plan::Recipe;

/// More than any workgroup covers each way, with the last ones partly empty.
const SIZE: Size = Size::new(70, 38);

/// In dB. Rounding in f16 stays above 50; a misplaced tap or lane gives less than 30.
const LEAST_PSNR: f64 = 40.0;

/// Renders a frame, or with a time the one between two, without the device.
pub(crate) type Reference = fn(&Recipe, &[Pixels], Option<f32>) -> Result<Pixels>;

/// Gives the lowest PSNR.
pub(super) fn verify(job: &Job<'_>, reference: Reference) -> Result<f64> {
    let (small, mut lowest) = (job.shrunk(SIZE), f64::INFINITY);
    log::debug!("trying kernels with {}", job.form);
    for round in 0..job.rounds() {
        let mut miniature = job.miniature(&small, round)?;
        let sources: Vec<_> = miniature.picture.sources.iter().map(|source| source.pixels.clone()).collect();
        let expected = reference(&small, &sources, miniature.time)?;
        lowest = lowest.min(psnr(&miniature.render()?.0, &expected));
    }
    log::debug!("their test picture has {lowest:.1} dB");
    if lowest < LEAST_PSNR {
        bail!(Gpu, "a test picture is wrong, at {lowest:.0} dB");
    }
    Ok(lowest)
}

fn psnr(a: &Pixels, b: &Pixels) -> f64 {
    let format = a.format;
    let samples = |pixels: &Pixels| -> Vec<f64> {
        let channel = |channel| {
            let (Size { width, height }, level) = (format.plane_size(channel), pixels.levels(channel));
            (0..(width * height) as usize).map(move |at| level(at % width as usize, at / width as usize).into())
        };
        (0..format.channel_count()).flat_map(channel).collect()
    };
    let (a, b, peak) = (samples(a), samples(b), f64::from(1u32 << format.depth));
    let squares: f64 = a.iter().zip(&b).map(|(a, b)| ((a - b) / peak).powi(2)).sum();
    -10.0 * (squares / a.len() as f64).log10()
}
