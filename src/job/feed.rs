//! A decoder as the start of a lane.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::error::{Error, Result};
use crate::media::{Decoder, Frame, Report};
use crate::pipeline::lane::Feed;

/// What was wrong with the input, gathered from all its decoders.
#[derive(Clone, Default)]
pub(super) struct Faults(Arc<Mutex<Report>>);

impl Faults {
    fn report(&self) -> MutexGuard<'_, Report> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn ended_early(&self) -> Option<Error> {
        self.report().ended_early.clone()
    }

    pub fn has_damage(&self) -> bool {
        self.report().damaged_packets > 0
    }

    pub fn warn_of_damage(&self, input: &Path) {
        match self.report().damaged_packets {
            0 => {}
            1 => log::warn!("{}: 1 packet is damaged; frames may be spoilt or missing there", input.display()),
            count => {
                log::warn!("{}: {count} packets are damaged; frames may be spoilt or missing there", input.display())
            }
        }
    }
}

/// Gives every frame of a decoder, and notes its faults.
pub(super) struct Reader {
    decoder: Decoder,
    faults: Faults,
    damage_noted: u64,
}

impl Reader {
    pub fn new(decoder: Decoder, faults: &Faults) -> Self {
        Self { decoder, faults: faults.clone(), damage_noted: 0 }
    }
}

impl Feed for Reader {
    fn read(&mut self) -> Result<Option<Frame>> {
        let frame = self.decoder.next_frame()?;
        let Report { damaged_packets, ended_early } = self.decoder.report();
        let mut faults = self.faults.report();
        faults.damaged_packets += damaged_packets.saturating_sub(self.damage_noted);
        self.damage_noted = damaged_packets;
        faults.ended_early = faults.ended_early.take().or(ended_early);
        Ok(frame)
    }
}
