//! Writing pictures, where each of the encoder's packets is a whole file.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::container::{Container, Wrapping};
use super::encoding::Encoding;
use crate::error::Result;
use crate::frame::Size;
use crate::media::av::Packet;
use crate::media::av::sys::AVCodecID;

/// One picture, or numbered ones in a folder.
pub struct Files {
    container: Container,
    encoding: Encoding,
    path: PathBuf,
    number: u64,
}

impl Files {
    pub fn create(container: &Container, encoding: &Encoding, path: &Path, first_number: u64) -> Result<Self> {
        if let Wrapping::Pictures(_) = container.wrapping {
            fs::create_dir_all(path).map_err(|cause| container.write_fault(cause))?;
        }
        Ok(Self {
            container: container.clone(),
            encoding: encoding.clone(),
            path: path.to_owned(),
            number: first_number,
        })
    }

    pub fn write(&mut self, packet: &Packet) -> Result<()> {
        let path = match &self.container.wrapping {
            Wrapping::Pictures(pattern) => self.path.join(pattern.name(self.number)),
            _ => self.path.clone(),
        };
        self.number += 1;
        let Encoding { codec, format, look, .. } = &self.encoding;
        let bytes = match look.profile().filter(|_| codec.id() == AVCodecID::AV_CODEC_ID_WEBP) {
            Some(profile) => Cow::Owned(webp_with_profile(packet.bytes(), format.size, profile)),
            None => Cow::Borrowed(packet.bytes()),
        };
        write_synced(&path, &bytes).map_err(|cause| self.container.write_fault(cause))
    }
}

fn write_synced(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(bytes)?;
    if file.metadata()?.is_file() { file.sync_all() } else { Ok(()) }
}

/// FFmpeg's WebP encoder writes no profile. One goes straight after the `VP8X` chunk, which announces it.
fn webp_with_profile(webp: &[u8], size: Size, profile: &[u8]) -> Vec<u8> {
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
