//! Compressed data.

use std::ffi::c_int;

use super::sys::{self, AVPacketSideDataType};
use super::{Result, call, owner, receive, side_data, slice, timestamp};

owner!(Payload, sys::AVPacket, sys::av_packet_free);

// SAFETY: `&Packet` only reads it, or adds a reference to its buffer, which counts them atomically.
unsafe impl Sync for Payload {}

/// One frame's or cue's bytes, with their times. Clones share the bytes.
pub struct Packet {
    payload: Payload,
    pub pts: i64,
    pub dts: i64,
    pub duration: i64,
    /// `AV_PKT_FLAG_` flags.
    pub flags: c_int,
    /// The offset in its file, or -1.
    pub pos: i64,
    /// The width, height and pixel format of the `AVFrame` that its bytes are, if an encoder wrapped one.
    pub(super) wrapped_frame: Option<[c_int; 3]>,
}

impl Payload {
    fn empty() -> Self {
        // SAFETY: it takes no arguments.
        Self::own(unsafe { sys::av_packet_alloc() })
    }
}

impl Packet {
    fn of(payload: Payload) -> Self {
        let sys::AVPacket { pts, dts, duration, flags, pos, .. } = *payload;
        Self { payload, pts, dts, duration, flags, pos, wrapped_frame: None }
    }

    /// Makes a call that fills an empty packet, unless it needs more input or has reached the end.
    pub(super) fn receive(fill: impl FnOnce(*mut sys::AVPacket) -> c_int) -> Result<Option<Self>> {
        Ok(receive(Payload::empty(), |payload| fill(payload.0))?.map(Self::of))
    }

    /// FFmpeg's packet, with the public fields written to it. It is never marked as trusted, which would let a
    /// decoder take its bytes for pointers.
    pub(super) fn raw(&mut self) -> *mut sys::AVPacket {
        // SAFETY: plain fields of a packet that is ours alone.
        let raw = unsafe { &mut *self.payload.raw() };
        (raw.pts, raw.dts, raw.duration, raw.pos) = (self.pts, self.dts, self.duration, self.pos);
        raw.flags = self.flags & !sys::AV_PKT_FLAG_TRUSTED;
        self.payload.0
    }

    pub fn new(bytes: &[u8]) -> Result<Self> {
        let payload = Payload::empty();
        // SAFETY: the copy is into a buffer just made with that length. A length of -1 is refused.
        unsafe {
            call(|| sys::av_new_packet(payload.0, bytes.len().try_into().unwrap_or(-1)))?;
            std::ptr::copy_nonoverlapping(bytes.as_ptr(), payload.data, bytes.len());
        }
        Ok(Self::of(payload))
    }

    /// The same packet with other bytes.
    pub fn with_bytes(&self, bytes: &[u8]) -> Result<Self> {
        let payload = Self::new(bytes)?.payload;
        // SAFETY: both are valid, and the side data is copied.
        call(|| unsafe { sys::av_packet_copy_props(payload.0, self.payload.0) })?;
        Ok(Self { payload, wrapped_frame: None, ..*self })
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the packet owns `size` bytes there.
        unsafe { slice(self.payload.data, self.payload.size as usize) }
    }

    /// About how much memory it holds.
    pub fn footprint(&self) -> usize {
        self.bytes().len() + 512
    }

    pub fn stream(&self) -> usize {
        self.payload.stream_index as usize
    }

    pub fn is_key(&self) -> bool {
        self.flags & sys::AV_PKT_FLAG_KEY != 0
    }

    pub fn is_corrupt(&self) -> bool {
        self.flags & sys::AV_PKT_FLAG_CORRUPT != 0
    }

    /// An edit list hides it, though other packets may need it decoded.
    pub fn is_hidden(&self) -> bool {
        self.flags & sys::AV_PKT_FLAG_DISCARD != 0
    }

    /// When it is shown or, failing that, decoded.
    pub fn time(&self) -> Option<i64> {
        timestamp(self.pts).or(timestamp(self.dts))
    }

    /// Its duration, or zero.
    pub fn length(&self) -> i64 {
        timestamp(self.duration).unwrap_or(0).max(0)
    }

    /// Changes those of its timestamps that it has.
    pub fn map_times(&mut self, change: impl Fn(i64) -> i64) {
        self.pts = timestamp(self.pts).map_or(sys::AV_NO_TIMESTAMP, &change);
        self.dts = timestamp(self.dts).map_or(sys::AV_NO_TIMESTAMP, &change);
    }

    pub fn side_data(&self, kind: AVPacketSideDataType) -> Option<&[u8]> {
        let mut size = 0;
        // SAFETY: it gives null, or `size` bytes that the packet owns.
        unsafe {
            let data = sys::av_packet_get_side_data(self.payload.0, kind, &mut size);
            (!data.is_null()).then(|| slice(data, size))
        }
    }

    /// Side data that FFmpeg could read past the end of is left out.
    pub fn add_side_data(&mut self, kind: AVPacketSideDataType, bytes: &[u8]) {
        if !side_data::fits_packet(kind, bytes) {
            return;
        }
        // SAFETY: the copy is into a buffer just made with that length.
        unsafe {
            let data = sys::av_packet_new_side_data(self.payload.0, kind, bytes.len());
            assert!(!data.is_null(), "out of memory");
            std::ptr::copy_nonoverlapping(bytes.as_ptr(), data, bytes.len());
        }
    }

    /// A new reference to a packet that FFmpeg owns.
    ///
    /// # Safety
    /// The packet is valid.
    pub(super) unsafe fn sharing(packet: &sys::AVPacket) -> Self {
        // SAFETY: the caller's promise.
        Self::of(Payload::own(unsafe { sys::av_packet_clone(packet) }))
    }
}

impl Clone for Packet {
    fn clone(&self) -> Self {
        // SAFETY: our own packet.
        Self { payload: unsafe { Self::sharing(&self.payload) }.payload, ..*self }
    }
}
