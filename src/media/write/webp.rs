//! What FFmpeg leaves out of WebP files.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use crate::frame::Size;

/// A file that has no profile, with this one.
pub fn with_profile(webp: &[u8], size: Size, profile: &[u8]) -> Vec<u8> {
    const HAS_PROFILE: u8 = 0x20;
    const HAS_ALPHA: u8 = 0x10;
    let chunk =
        |name: &[u8], data: &[u8]| [name, &(data.len() as u32).to_le_bytes(), data, &[0][..data.len() % 2]].concat();
    let chunks = webp.get(12..).unwrap_or_default();
    let (flags, picture) = match chunks {
        [b'V', b'P', b'8', b'X', _, _, _, _, flags, ..] => (*flags, chunks.get(18..).unwrap_or_default()),
        // A lossless picture says so itself, in the bit after its size.
        [b'V', b'P', b'8', b'L', _, _, _, _, _, _, _, _, last, ..] => (last & HAS_ALPHA, chunks),
        _ => (0, chunks),
    };
    let [width, height] = [size.width, size.height].map(|side| (side - 1).to_le_bytes());
    let header = [&[flags | HAS_PROFILE, 0, 0, 0], &width[..3], &height[..3]].concat();
    chunk(b"RIFF", &[b"WEBP", &chunk(b"VP8X", &header)[..], &chunk(b"ICCP", profile), picture].concat())
}

/// FFmpeg marks each frame of an animation to be laid over the last, which shows through where it is transparent.
pub fn replace_rather_than_blend(file: &mut File) -> io::Result<()> {
    const FLAGS: u64 = 8 + 15;
    const NO_BLENDING: u8 = 0x02;
    let (length, mut offset) = (file.metadata()?.len(), 12);
    while offset + FLAGS < length {
        let (mut name, mut size) = ([0; 4], [0; 4]);
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut name).and_then(|()| file.read_exact(&mut size))?;
        if name == *b"ANMF" {
            file.seek(SeekFrom::Start(offset + FLAGS)).and_then(|_| file.write_all(&[NO_BLENDING]))?;
        }
        offset += 8 + u64::from(u32::from_le_bytes(size)).next_multiple_of(2);
    }
    Ok(())
}
