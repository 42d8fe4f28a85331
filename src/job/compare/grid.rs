//! Lays labelled pictures out in a grid.

use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

use crate::frame::{Format, Pixels, Size};

const FONT: (FontWeight, RasterHeight) = (FontWeight::Regular, RasterHeight::Size20);
const LETTER_WIDTH: usize = get_raster_width(FONT.0, FONT.1);
const LINE_HEIGHT: usize = FONT.1.val();
const GAP: usize = 8;
const LABEL_HEIGHT: usize = 2 * LINE_HEIGHT + GAP;
/// A cell is at least wide enough for this many letters, however small its picture.
const LEAST_LETTERS: usize = 36;

const BACKGROUND: u8 = 24;
/// For the name, and for the line under it.
const INKS: [u8; 2] = [255, 185];

#[derive(Clone)]
pub(super) struct Panel {
    /// 8-bit RGB.
    pub picture: Pixels,
    pub lines: [String; 2],
}

pub(super) fn draw(panels: &[Panel], columns: Option<usize>) -> Pixels {
    let largest = |side: fn(Size) -> u32| panels.iter().map(|panel| side(panel.picture.format.size) as usize).max();
    let cell_width = largest(|size| size.width).unwrap_or(0).max(LEAST_LETTERS * LETTER_WIDTH);
    let cell_height = largest(|size| size.height).unwrap_or(0) + LABEL_HEIGHT;
    let columns = columns.unwrap_or(if panels.len() == 4 { 2 } else { panels.len().clamp(1, 3) });
    let width = columns * (cell_width + GAP) + GAP;
    let height = panels.len().div_ceil(columns) * (cell_height + GAP) + GAP;

    let planes = (0..3).map(|channel| {
        let mut plane = vec![BACKGROUND; width * height];
        for (index, panel) in panels.iter().enumerate() {
            let (left, top) = (GAP + index % columns * (cell_width + GAP), GAP + index / columns * (cell_height + GAP));
            let cell = &mut plane[top * width + left..];
            for (number, (line, ink)) in panel.lines.iter().zip(INKS).enumerate() {
                let letters = line.chars().take(cell_width / LETTER_WIDTH);
                write(&mut cell[number * LINE_HEIGHT * width..], width, letters, ink);
            }
            for (row, pixels) in cell[LABEL_HEIGHT * width..].chunks_mut(width).zip(panel.picture.rows(channel)) {
                row[..pixels.len()].copy_from_slice(pixels);
            }
        }
        plane
    });
    Pixels::from_planes(Format::rgb(Size::new(width as u32, height as u32), 8), planes.collect())
}

/// Writes at the start of `plane`. A letter that the font lacks becomes a question mark.
fn write(plane: &mut [u8], stride: usize, letters: impl Iterator<Item = char>, ink: u8) {
    let glyph = |letter| get_raster(letter, FONT.0, FONT.1);
    for (index, glyph) in letters.filter_map(|letter| glyph(letter).or_else(|| glyph('?'))).enumerate() {
        for (row, coverage) in plane[index * LETTER_WIDTH..].chunks_mut(stride).zip(glyph.rows()) {
            for (pixel, &covered) in row.iter_mut().zip(coverage) {
                *pixel = BACKGROUND + (u16::from(ink - BACKGROUND) * u16::from(covered) / 255) as u8;
            }
        }
    }
}
