//! The few facts about an AVIF's or HEIC's boxes that their libraries do not tell.

use super::{Failure, Result};

/// Each box's name and contents; `None` for one that reaches past the end.
fn boxes(mut bytes: &[u8]) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
    std::iter::from_fn(move || {
        let name = bytes.get(4..8)?;
        let (header, length) = match number(bytes, 0, 4)? {
            0 => (8, bytes.len() as u64),
            1 => (16, number(bytes, 8, 8)?),
            length => (8, length),
        };
        let contents = bytes.get(header..length.try_into().ok()?);
        bytes = contents.map_or(&[], |contents| &bytes[header + contents.len()..]);
        Some((name, contents))
    })
}

fn number(bytes: &[u8], position: usize, length: usize) -> Option<u64> {
    Some(bytes.get(position..position + length)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
}

/// The contents of the boxes at the end of a path of names.
fn find<'a>(bytes: &'a [u8], path: &[&[u8; 4]]) -> Vec<&'a [u8]> {
    let Some((wanted, rest)) = path.split_first() else { return vec![bytes] };
    let found = boxes(bytes).filter(|(name, _)| name == wanted).filter_map(|(_, contents)| contents);
    found.flat_map(|contents| find(contents, rest)).collect()
}

/// A library's refusal, unless the file is plainly cut short.
pub fn explain(file: &[u8], failure: Failure) -> Failure {
    let is_cut = boxes(file).any(|(name, contents)| contents.is_none() && name.is_ascii());
    if is_cut { Failure::damaged("it stops in the middle of a box") } else { failure }
}

pub fn has_sound(file: &[u8]) -> bool {
    find(file, &[b"moov", b"trak", b"mdia", b"hdlr"]).iter().any(|handler| handler.get(8..12) == Some(b"soun"))
}

/// Whether a grid's tiles are out of order or have alpha of their own. Before version 1, libavif overlooks both.
pub fn has_irregular_grid(file: &[u8]) -> bool {
    // Each list is an item, a count, and the items that it refers to.
    let lists = |name: &[u8; 4]| -> Vec<Vec<u64>> {
        let meta = find(file, &[b"meta"]).first().and_then(|meta| meta.get(4..)).unwrap_or_default();
        let Some(&[version, _, _, _, ref references @ ..]) = find(meta, &[b"iref"]).first().copied() else {
            return Vec::new();
        };
        let width = if version == 0 { 2 } else { 4 };
        let items = |list: &[u8]| (width + 2..).step_by(width).map_while(|at| number(list, at, width)).collect();
        find(references, &[name]).into_iter().map(items).collect()
    };
    let (grids, masked) = (lists(b"dimg"), lists(b"auxl").concat());
    // A gain map is derived from two items in any order, of which the first may have alpha.
    let has_gain_map = file.get(..64).is_some_and(|brands| brands.as_chunks().0.contains(b"tmap"));
    let mut grids = grids.iter().filter(|tiles| tiles.len() > if has_gain_map { 2 } else { 1 });
    grids.any(|tiles| !tiles.is_sorted() || tiles.iter().all(|tile| masked.contains(tile)))
}

/// Whether an animation has a track such as a depth map, and no alpha. Before version 1, libavif takes any
/// auxiliary track for alpha.
pub fn has_other_auxiliary_track(file: &[u8]) -> Result<bool> {
    let descriptions = find(file, &[b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd"]);
    let has = |description: &[u8], mark: &[u8]| memchr::memmem::find(description, mark).is_some();
    let auxiliary = descriptions.iter().filter(|description| has(description, b"auxi"));
    match auxiliary.map(|description| has(description, b"auxiliary:alpha")).collect::<Vec<_>>()[..] {
        [false, ref rest @ ..] if rest.contains(&true) => {
            Err(Failure::unsupported("its alpha follows another auxiliary track"))
        }
        [false, ..] => Ok(true),
        _ => Ok(false),
    }
}

/// How often an animation of so many seconds plays, where 0 is for ever. An edit list may repeat it to fill its track.
pub fn plays(file: &[u8], seconds: f64) -> u32 {
    let first = |path: &[&[u8; 4]]| find(file, path).first().copied();
    let count = || {
        if first(&[b"moov", b"trak", b"edts", b"elst"])?.get(3)? & 1 == 0 {
            return Some(1);
        }
        // Version 1 of these boxes has times of 64 bits.
        let (movie, track) = (first(&[b"moov", b"mvhd"])?, first(&[b"moov", b"trak", b"tkhd"])?);
        let timescale = number(movie, if *movie.first()? == 1 { 20 } else { 12 }, 4)?;
        let duration = if *track.first()? == 1 { number(track, 28, 8) } else { number(track, 20, 4) }?;
        let plays = (duration as f64 / timescale as f64 / seconds - 1e-6).ceil();
        (duration != u64::from(u32::MAX) && plays <= f64::from(u16::MAX)).then_some(plays as u32)
    };
    count().unwrap_or(0)
}
