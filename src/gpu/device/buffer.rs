//! Buffers and views of them. Each knows its context, and refuses to be used with another.

use std::sync::Arc;
use std::time::Duration;

use wgpu::BufferUsages as Usage;

use super::context::Context;
use crate::error::{Result, ensure};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::gpu) enum Purpose {
    Storage,
    Uniform,
    Timestamps,
    /// Written by the host.
    Upload,
    /// Read by the host. On unified memory, kernels write it directly.
    Readback,
}

struct Buffer {
    context: Context,
    raw: wgpu::Buffer,
}

/// A range of a buffer, which it keeps alive.
#[derive(Clone)]
pub(in crate::gpu) struct View {
    buffer: Arc<Buffer>,
    offset: u64,
    bytes: u64,
}

impl View {
    /// The whole of a new buffer, filled with zeros.
    pub fn allocate(context: &Context, purpose: Purpose, bytes: u64) -> Result<Self> {
        let usage = match purpose {
            Purpose::Storage => Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST,
            Purpose::Uniform => Usage::UNIFORM | Usage::COPY_DST,
            Purpose::Timestamps => Usage::QUERY_RESOLVE | Usage::COPY_SRC,
            Purpose::Upload => Usage::MAP_WRITE | Usage::COPY_SRC,
            Purpose::Readback if context.unified() => {
                Usage::MAP_READ | Usage::COPY_DST | Usage::COPY_SRC | Usage::STORAGE
            }
            Purpose::Readback => Usage::MAP_READ | Usage::COPY_DST,
        };
        #[cfg(test)]
        ensure!(
            context.largest_buffer.get().is_none_or(|&most| bytes <= most),
            OutOfMemory,
            "the GPU ran out of memory"
        );
        let most = context.device.limits().max_buffer_size;
        ensure!(
            bytes <= most,
            Gpu,
            "{} allows buffers of {} MiB, and this needs {}",
            context.info().name,
            most >> 20,
            bytes >> 20
        );
        let descriptor = wgpu::BufferDescriptor { label: None, size: bytes, usage, mapped_at_creation: false };
        let raw = context.scoped(|device| device.create_buffer(&descriptor))?;
        Ok(Self { buffer: Arc::new(Buffer { context: context.clone(), raw }), offset: 0, bytes })
    }

    pub fn filled(context: &Context, purpose: Purpose, content: &[u8]) -> Result<Self> {
        let view = Self::allocate(context, purpose, content.len() as u64)?;
        view.write(context, content)?;
        Ok(view)
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn part(&self, offset: u64, bytes: u64) -> Result<Self> {
        ensure!(
            offset + bytes <= self.bytes,
            Internal,
            "{bytes} bytes at {offset} lie outside a view of {}",
            self.bytes
        );
        Ok(Self { buffer: self.buffer.clone(), offset: self.offset + offset, bytes })
    }

    /// The only way to the buffer itself.
    pub fn slice(&self, context: &Context) -> Result<wgpu::BufferSlice<'_>> {
        ensure!(self.buffer.context == *context, Internal, "a buffer was used with a context that does not own it");
        Ok(self.buffer.raw.slice(self.offset..self.offset + self.bytes))
    }

    pub fn binding(&self, context: &Context, binding: u32) -> Result<wgpu::BindGroupEntry<'_>> {
        let (buffer, size) = (self.slice(context)?.buffer(), wgpu::BufferSize::new(self.bytes));
        Ok(wgpu::BindGroupEntry {
            binding,
            resource: wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer, offset: self.offset, size }),
        })
    }

    /// Takes effect before the context's next submission.
    pub fn write(&self, context: &Context, content: &[u8]) -> Result<()> {
        context.queue.write_buffer(self.slice(context)?.buffer(), self.offset, content);
        context.healthy()
    }

    /// Reads a readback buffer whose last submission has finished.
    pub fn read<T>(&self, context: &Context, reader: impl FnOnce(&[u8]) -> T) -> Result<T> {
        self.mapped(context, wgpu::MapMode::Read, |slice| slice.get_mapped_range().map(|bytes| reader(&bytes)))
    }

    /// Fills an upload buffer.
    pub fn fill(&self, context: &Context, writer: impl FnOnce(&mut wgpu::BufferViewMut)) -> Result<()> {
        self.mapped(context, wgpu::MapMode::Write, |slice| {
            slice.get_mapped_range_mut().map(|mut bytes| writer(&mut bytes))
        })
    }

    fn mapped<T>(
        &self,
        context: &Context,
        mode: wgpu::MapMode,
        access: impl FnOnce(wgpu::BufferSlice<'_>) -> Result<T, wgpu::MapRangeError>,
    ) -> Result<T> {
        let slice = self.slice(context)?;
        let (sender, receiver) = flume::bounded(1);
        slice.map_async(mode, move |outcome| _ = sender.send(outcome));
        // A waiting poll would also wait for other workers' frames, and any thread may run the callback.
        let outcome = loop {
            context.poll(wgpu::PollType::Poll)?;
            match receiver.recv_timeout(Duration::from_micros(200)) {
                Err(flume::RecvTimeoutError::Timeout) => {}
                outcome => break outcome,
            }
        };
        let result = if let Ok(Ok(())) = outcome { access(slice).ok() } else { None };
        let result = result.ok_or_else(|| context.lost())?;
        slice.buffer().unmap();
        context.healthy()?;
        Ok(result)
    }
}
