//! Writing pictures, where each of the encoder's packets is a whole file.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::container::{Container, Wrapping};
use super::encoding::Encoding;
use super::target::Target;
use super::webp;
use crate::error::Result;
use crate::media::av::Packet;
use crate::media::av::sys::AVCodecID;

/// One picture, or numbered ones in a folder.
pub struct Files {
    container: Container,
    encoding: Encoding,
    path: PathBuf,
    numbering: Numbering,
}

/// The numbers that pictures get.
#[derive(Clone, Copy, Default)]
pub struct Numbering {
    next: u64,
    /// Where a sequence's pictures keep their own: the number at time zero, and the numbers in a tick.
    by_time: Option<(f64, f64)>,
}

impl Numbering {
    pub fn of(target: &Target) -> Self {
        let (source, timing) = (&target.input.source, target.timing);
        let Some(first) = source.first_number() else { return Self { next: 1, by_time: None } };
        let rate = source.frame_rate.value();
        let at_zero = first as f64 + source.time_base.seconds(target.input.origin() - source.zero) * rate;
        let by_time = (timing.frame_rate == source.frame_rate).then_some((at_zero, timing.time_base.value() * rate));
        Self { next: first, by_time }
    }

    fn take(&mut self, time: i64) -> u64 {
        let own = self.by_time.map_or(0, |(at_zero, step)| (at_zero + time as f64 * step).round() as u64);
        let number = own.max(self.next);
        self.next = number + 1;
        number
    }
}

impl Files {
    pub fn create(container: &Container, encoding: &Encoding, path: &Path, numbering: Numbering) -> Result<Self> {
        if let Wrapping::Pictures(_) = container.wrapping {
            fs::create_dir_all(path).map_err(|cause| container.write_fault(cause))?;
        }
        Ok(Self { container: container.clone(), encoding: encoding.clone(), path: path.to_owned(), numbering })
    }

    pub fn write(&mut self, packet: &Packet) -> Result<()> {
        let path = match &self.container.wrapping {
            Wrapping::Pictures(pattern) => self.path.join(pattern.name(self.numbering.take(packet.pts))),
            _ => self.path.clone(),
        };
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
    if file.metadata()?.is_file() { crate::storage::sync(&file) } else { Ok(()) }
}
