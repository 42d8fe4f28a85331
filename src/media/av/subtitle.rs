//! Decoded subtitles.

use std::ffi::c_int;

use super::{Context, Packet, Result, call, slice, sys, text};

/// The most that one encoded cue may take.
const CUE_BYTES: usize = 1 << 20;

/// One cue: its text or bitmaps.
pub struct Subtitle(sys::AVSubtitle);

// SAFETY: it owns all that it points to.
unsafe impl Send for Subtitle {}

impl Subtitle {
    /// `None` if the packet completes no cue.
    pub fn decode(decoder: &mut Context, packet: &mut Packet) -> Result<Option<Self>> {
        let mut found = 0;
        // SAFETY: all zeros is an empty subtitle, which the decoder fills.
        unsafe {
            let mut subtitle = Self(std::mem::zeroed());
            call(|| sys::avcodec_decode_subtitle2(&mut **decoder, &mut subtitle.0, &mut found, &mut **packet))?;
            Ok((found != 0).then_some(subtitle))
        }
    }

    /// It only takes the cue before it off the screen.
    pub fn is_blank(&self) -> bool {
        // The text is the last of an ASS event's nine fields.
        let is_empty = |event: String| event.splitn(9, ',').nth(8) == Some("");
        // SAFETY: it owns that many parts, whose events are null or terminated.
        unsafe { slice(self.0.rects, self.0.num_rects as usize).iter().all(|&part| is_empty(text((*part).ass))) }
    }

    /// Milliseconds from its packet's time to its appearance.
    pub fn delay(&self) -> u32 {
        self.0.start_display_time
    }

    /// Milliseconds on the screen, unless it stays until the next cue.
    pub fn length(&self) -> Option<u32> {
        let end = self.0.end_display_time;
        end.checked_sub(self.delay()).filter(|&length| length > 0 && end != u32::MAX)
    }

    pub fn encode(&mut self, encoder: &mut Context, milliseconds: u32) -> Result<Packet> {
        (self.0.start_display_time, self.0.end_display_time) = (0, milliseconds);
        let mut bytes = vec![0; CUE_BYTES];
        let (buffer, length) = (bytes.as_mut_ptr(), bytes.len() as c_int);
        // SAFETY: it writes within the buffer.
        let used = call(|| unsafe { sys::avcodec_encode_subtitle(&mut **encoder, buffer, length, &self.0) })?;
        Packet::new(&bytes[..used as usize])
    }
}

impl Drop for Subtitle {
    fn drop(&mut self) {
        // SAFETY: ours, and freed once.
        unsafe { sys::avsubtitle_free(&mut self.0) }
    }
}
