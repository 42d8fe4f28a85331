//! A DVD's titles, which are cut into files of a gigabyte at any byte.

use std::path::{Path, PathBuf};

/// The name of part `number` of the title that `path` is part `own` of. Any case will do.
fn part(path: &Path, number: u8) -> Option<(u8, PathBuf)> {
    let name = path.file_name()?.to_str()?;
    let [b'V', b'T', b'S', b'_', b'0'..=b'9', b'0'..=b'9', b'_', own @ b'1'..=b'9', b'.', b'V', b'O', b'B'] =
        *name.to_ascii_uppercase().as_bytes()
    else {
        return None;
    };
    Some((own - b'0', path.with_file_name(format!("{}{number}{}", &name[..7], &name[8..]))))
}

/// The files that go on from this one, if it is a title's first, such as `VTS_01_1.VOB`.
pub(crate) fn later_parts(path: &Path) -> Vec<PathBuf> {
    let parts = (2..=9).map_while(|number| part(path, number).filter(|(own, part)| *own == 1 && part.is_file()));
    parts.map(|(_, part)| part).collect()
}

/// The first file of the title that this one is a later part of.
pub(crate) fn first_part(path: &Path) -> Option<PathBuf> {
    part(path, 1)
        .map(|(_, first)| first)
        .filter(|first| first.is_file() && later_parts(first).iter().any(|part| part == path))
}
