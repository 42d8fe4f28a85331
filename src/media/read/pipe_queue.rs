//! The other streams of a pipe, on their way from the decoder's thread to the writer's.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::media::av::Packet;

/// A bounded queue of packets. Clones share it.
#[derive(Clone, Default)]
pub struct PipeQueue(Arc<Mutex<Queue>>);

#[derive(Default)]
struct Queue {
    packets: VecDeque<Packet>,
    bytes: usize,
    closed: bool,
}

/// The streams were too far apart in the pipe, and packets were lost.
pub struct Overflow;

impl PipeQueue {
    /// A pipe cannot be read twice, so this many bytes may wait for the video that goes with them.
    pub const LIMIT: usize = 256 << 20;

    pub fn push(&self, packet: Packet) {
        let mut queue = self.0.lock();
        if queue.bytes > Self::LIMIT {
            *queue = Queue { closed: true, ..Queue::default() };
        }
        if !queue.closed {
            queue.bytes += packet.footprint();
            queue.packets.push_back(packet);
        }
    }

    /// The next packet, if it has come yet.
    pub fn pop(&self) -> Result<Option<Packet>, Overflow> {
        let mut queue = self.0.lock();
        let packet = queue.packets.pop_front();
        queue.bytes -= packet.as_ref().map_or(0, Packet::footprint);
        if queue.closed { Err(Overflow) } else { Ok(packet) }
    }

    /// No one wants the packets.
    pub fn close(&self) {
        *self.0.lock() = Queue { closed: true, ..Queue::default() };
    }
}
