//! Finds shaders that tiles would spoil. Nothing in a shader's text says how far it reads, so it is
//! tried on a small picture, whole and in tiles.

use super::device::Context;
use super::engine::Engine;
use super::run::{Picture, Source, noise};
use super::settings::Settings;
use crate::error::{Result, ensure};
use crate::frame::{Format, Pixels, Size};
use crate::plan::Recipe;
use crate::plan::form::Form;

/// Large enough for each of its four tiles to miss part of it, margins included.
const SIDE: u32 = 160;

/// In 8-bit levels. Rounding differs between tiles by far less, and a wrong read by far more.
const TOLERANCE: u8 = 24;

/// The recipe has one stage: the shaders.
pub(super) fn ensure_none(device: &(Context, Form), recipe: &Recipe) -> Result<()> {
    let (from, to) = (recipe.source.size, recipe.target.size);
    let side =
        |from: u32, to: u32| (u64::from(SIDE) * u64::from(to) / u64::from(from)).clamp(1, 8 * u64::from(SIDE)) as u32;
    let source = Format { size: Size::new(SIDE, SIDE), alpha: false, ..recipe.source.planar(8) };
    let target = Format::rgb(Size::new(side(from.width, to.width), side(from.height, to.height)), 8);
    let trial = Recipe { source, target, ..recipe.clone() };

    // A slope shows reads that are averaged, and noise shows those that are not.
    let plane = |plane: usize| {
        let Size { width, height } = source.plane_size(plane);
        let slope = (0..height).flat_map(|y| (0..width).map(move |x| (x + y) as f32 / (width + height) as f32));
        slope.zip(noise(plane as u32)).map(|(slope, noise)| (48.0 + 160.0 * slope + 32.0 * noise) as u8).collect()
    };
    let pixels = Pixels::from_planes(source, (0..source.planes()).map(plane).collect());
    let [whole, tiled] = [None, Some(SIDE / 2)].map(|tile| render(device, &trial, tile, &pixels));
    ensure!(
        largest_difference(&whole?, &tiled?) <= TOLERANCE,
        Model,
        "this shader reads far from each pixel, so it needs whole frames, and {from} frames have to be cut into \
         tiles here. Leave out --tile, raise --vram, or ask for a smaller size"
    );
    Ok(())
}

/// One frame, on an engine of its own.
fn render(device: &(Context, Form), recipe: &Recipe, tile: Option<u32>, pixels: &Pixels) -> Result<Pixels> {
    let settings = Settings { workers: Some(1), tile, ..Settings::default() };
    let (engine, mut renderers) = Engine::with_forms(std::slice::from_ref(device), recipe, &settings)?;
    let (canvas, picture) = (engine.canvas(), Picture::still(Source::new(pixels.clone())));
    for item in 0..engine.items(&picture) {
        renderers[0].render(&[(&picture, &canvas)], item, &|| false)?;
    }
    canvas.finish()
}

/// Between two frames of 8-bit RGB.
fn largest_difference(a: &Pixels, b: &Pixels) -> u8 {
    let rows = (0..3).flat_map(|plane| a.rows(plane).zip(b.rows(plane)));
    rows.flat_map(|(a, b)| a.iter().zip(b).map(|(a, b)| a.abs_diff(*b))).max().unwrap_or(0)
}
