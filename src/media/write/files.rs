//! Writing picture files.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::container::{Container, Wrapping};
use super::target::Target;
use crate::error::Result;
use crate::media::av::Packet;

/// One file whose parts are the packets, or numbered files in a folder, one for each packet.
pub struct Files {
    container: Container,
    path: PathBuf,
    numbering: Numbering,
    file: Option<File>,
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
    pub fn create(container: &Container, path: &Path, numbering: Numbering) -> Result<Self> {
        let file = match container.wrapping {
            Wrapping::Pictures(_) => fs::create_dir_all(path).map(|()| None),
            _ => File::create(path).map(Some),
        };
        let file = file.map_err(|cause| container.write_fault(cause))?;
        Ok(Self { container: container.clone(), path: path.to_owned(), numbering, file })
    }

    pub fn write(&mut self, packet: &Packet) -> Result<()> {
        let written = match (&mut self.file, &self.container.wrapping) {
            (None, Wrapping::Pictures(pattern)) => {
                let file = File::create(self.path.join(pattern.name(self.numbering.take(packet.pts))));
                file.and_then(|mut file| file.write_all(packet.bytes()).and_then(|()| sync(&file)))
            }
            (file, _) => file.iter_mut().try_for_each(|file| file.write_all(packet.bytes())),
        };
        written.map_err(|cause| self.container.write_fault(cause))
    }

    pub fn finish(self) -> Result<()> {
        self.file.iter().try_for_each(sync).map_err(|cause| self.container.write_fault(cause))
    }
}

/// A named pipe has nothing to sync.
fn sync(file: &File) -> io::Result<()> {
    if file.metadata()?.is_file() { crate::storage::sync(file) } else { Ok(()) }
}
