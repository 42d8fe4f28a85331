//! Writing pictures, where each of the encoder's packets is a whole file.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::container::{Container, Wrapping};
use super::encoding::Encoding;
use super::webp;
use crate::error::Result;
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
            Some(profile) => Cow::Owned(webp::with_profile(packet.bytes(), format.size, profile)),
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
