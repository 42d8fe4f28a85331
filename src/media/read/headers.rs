//! The few facts about a file that FFmpeg reads but does not tell.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

/// Enough for any header that is searched here, and for the longest Ogg page.
const SEARCHED_BYTES: u64 = 1 << 17;

/// Fewer bytes if the file ends first.
fn read(path: &Path, offset: u64, length: u64) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(offset))?;
    file.take(length).read_to_end(&mut bytes).map(|_| bytes)
}

fn after<'a>(bytes: &'a [u8], mark: &[u8]) -> Option<&'a [u8]> {
    bytes.windows(mark.len()).position(|found| found == mark).map(|at| &bytes[at + mark.len()..])
}

/// Whether a block begins after the last whole frame, and the file has no trailer.
pub fn gif_stops_in_a_block(path: &Path, frames_end: i64) -> io::Result<bool> {
    let (next, last) = (read(path, frames_end as u64, 1)?, read(path, path.metadata()?.len().saturating_sub(1), 1)?);
    Ok(matches!(next[..], [b'!' | b',']) && last != b";")
}

/// Whether the file is all of its RIFF chunks. A long AVI has several.
pub fn riff_is_whole(path: &Path) -> io::Result<bool> {
    let (length, mut offset) = (path.metadata()?.len(), 0);
    while let [b'R', b'I', b'F', b'F', a, b, c, d] = read(path, offset, 8)?[..] {
        offset += 8 + u64::from(u32::from_le_bytes([a, b, c, d])).next_multiple_of(2);
    }
    Ok(offset == length)
}

/// An ASF file is a header, the data and an index, each with its length. A live stream's data has next to none.
pub fn asf_stops_in_its_data(path: &Path) -> io::Result<bool> {
    let end_of = |object: u64| {
        let length =
            read(path, object.saturating_add(16), 8)?.first_chunk().map_or(0, |&length| u64::from_le_bytes(length));
        io::Result::Ok(object.saturating_add(length))
    };
    Ok(end_of(end_of(0)?)? > path.metadata()?.len())
}

/// Whether the last page is shorter than its own table says.
pub fn ogg_stops_in_a_page(path: &Path) -> io::Result<bool> {
    let tail = read(path, path.metadata()?.len().saturating_sub(SEARCHED_BYTES), SEARCHED_BYTES)?;
    let Some(start) = tail.windows(5).rposition(|mark| mark == b"OggS\0") else { return Ok(false) };
    let page = &tail[start..];
    let table = page.get(26).and_then(|&segments| page.get(27..27 + usize::from(segments)));
    Ok(table.is_none_or(|table| {
        27 + table.len() + table.iter().map(|&bytes| usize::from(bytes)).sum::<usize>() > page.len()
    }))
}

/// How often a GIF plays, where 0 is for ever. It counts its repeats.
pub fn gif_plays(path: &Path) -> Option<u32> {
    let header = read(path, 0, SEARCHED_BYTES).ok()?;
    Some(match *after(&header, b"NETSCAPE2.0\x03\x01").unwrap_or_default() {
        [0, 0, ..] => 0,
        [low, high, ..] => u32::from(u16::from_le_bytes([low, high])) + 1,
        _ => 1,
    })
}
