//! Compressed data.

use super::sys::{self, AVPacketSideDataType};
use super::{Result, call, owner, slice, timestamp};

owner!(
    /// One frame's or cue's bytes, with their times. Clones share the bytes.
    Packet,
    sys::AVPacket,
    sys::av_packet_free
);

impl Packet {
    pub fn empty() -> Self {
        // SAFETY: it takes no arguments.
        Self::own(unsafe { sys::av_packet_alloc() })
    }

    pub fn new(bytes: &[u8]) -> Result<Self> {
        let mut packet = Self::empty();
        // SAFETY: the copy is into a buffer just made with that length. A length of -1 is refused.
        unsafe {
            call(|| sys::av_new_packet(&mut *packet, bytes.len().try_into().unwrap_or(-1)))?;
            std::ptr::copy_nonoverlapping(bytes.as_ptr(), packet.data, bytes.len());
        }
        Ok(packet)
    }

    /// The same packet with other bytes.
    pub fn with_bytes(&self, bytes: &[u8]) -> Result<Self> {
        let mut packet = Self::new(bytes)?;
        // SAFETY: both are valid, and the side data is copied.
        call(|| unsafe { sys::av_packet_copy_props(&mut *packet, self.0) })?;
        Ok(packet)
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the packet owns `size` bytes there.
        unsafe { slice(self.data, self.size as usize) }
    }

    /// About how much memory it holds.
    pub fn footprint(&self) -> usize {
        self.size as usize + 512
    }

    pub fn stream(&self) -> usize {
        self.stream_index as usize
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
        self.pts = timestamp(self.pts).map_or(sys::AV_NOPTS_VALUE, &change);
        self.dts = timestamp(self.dts).map_or(sys::AV_NOPTS_VALUE, &change);
    }

    pub fn side_data(&self, kind: AVPacketSideDataType) -> Option<&[u8]> {
        let mut size = 0;
        // SAFETY: it gives null, or `size` bytes that the packet owns.
        unsafe {
            let data = sys::av_packet_get_side_data(self.0, kind, &mut size);
            (!data.is_null()).then(|| slice(data, size))
        }
    }

    pub fn add_side_data(&mut self, kind: AVPacketSideDataType, bytes: &[u8]) {
        // SAFETY: the copy is into a buffer just made with that length.
        unsafe {
            let data = sys::av_packet_new_side_data(self.0, kind, bytes.len());
            assert!(!data.is_null(), "out of memory");
            std::ptr::copy_nonoverlapping(bytes.as_ptr(), data, bytes.len());
        }
    }

    /// A new reference to a packet that FFmpeg owns.
    pub(super) fn sharing(packet: &sys::AVPacket) -> Self {
        // SAFETY: a valid packet.
        Self::own(unsafe { sys::av_packet_clone(packet) })
    }
}

impl Clone for Packet {
    fn clone(&self) -> Self {
        Self::sharing(self)
    }
}
