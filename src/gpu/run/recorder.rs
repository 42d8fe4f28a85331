//! A worker's command encoder: cuts its work into short submissions, and times them.

use std::time::Duration;

use crate::error::Result;
use crate::gpu::device::{Context, Purpose, View};

/// Two for each submission, or when profiling for each kernel.
const TIMESTAMPS: u32 = 2048;

pub(in crate::gpu) struct Recorder {
    context: Context,
    encoder: Option<wgpu::CommandEncoder>,
    /// Work in the open encoder, and the most that one submission may hold.
    cost: f64,
    limit: f64,
    /// Submissions that may be unfinished, the older first.
    pending: [Option<wgpu::SubmissionIndex>; 2],
    clock: Option<Clock>,
}

struct Clock {
    queries: wgpu::QuerySet,
    resolved: View,
    readback: View,
    used: u32,
    /// Each span is then a pass, rather than all of an encoder.
    around_passes: bool,
}

impl Recorder {
    pub fn new(context: &Context, limit: f64) -> Result<Self> {
        let clock = if context.has_clock() {
            let descriptor =
                wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: TIMESTAMPS };
            Some(Clock {
                queries: context.scoped(|device| device.create_query_set(&descriptor))?,
                resolved: View::allocate(context, Purpose::Timestamps, u64::from(TIMESTAMPS) * 8)?,
                readback: View::allocate(context, Purpose::Readback, u64::from(TIMESTAMPS) * 8)?,
                used: 0,
                around_passes: !context.times_copies(),
            })
        } else {
            None
        };
        Ok(Self { context: context.clone(), encoder: None, cost: 0.0, limit, pending: [None, None], clock })
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Forgets what an interrupted item left behind.
    pub fn reset(&mut self) {
        (self.encoder, self.cost) = (None, 0.0);
        self.clock.iter_mut().for_each(|clock| clock.used = 0);
    }

    /// The open encoder. Opening one starts a timed span.
    fn encoder(&mut self) -> &mut wgpu::CommandEncoder {
        self.encoder.get_or_insert_with(|| {
            let mut encoder = self.context.device.create_command_encoder(&Default::default());
            self.clock.iter_mut().for_each(|clock| clock.stamp(&mut encoder));
            encoder
        })
    }

    /// Ends one timed span and starts the next. Gives the number of spans that have ended.
    pub fn lap(&mut self) -> usize {
        let (Some(clock), Some(encoder)) = (&mut self.clock, &mut self.encoder) else { return 0 };
        clock.stamp(encoder);
        clock.stamp(encoder);
        clock.used as usize / 2
    }

    pub fn copy(&mut self, from: &View, to: &View) -> Result<()> {
        let (source, target) = (from.slice(&self.context)?, to.slice(&self.context)?);
        self.encoder().copy_buffer_to_buffer(
            source.buffer(),
            source.offset(),
            target.buffer(),
            target.offset(),
            from.bytes(),
        );
        Ok(())
    }

    /// Records dispatches, each with its cost, submitting whenever enough have gathered.
    pub fn dispatch<'a>(&mut self, launches: impl Iterator<Item = Launch<'a>>, stop: &dyn Fn() -> bool) -> Result<()> {
        let mut launches = launches.peekable();
        while launches.peek().is_some() {
            let (mut cost, limit) = (self.cost, self.limit);
            self.encoder();
            let Self { encoder: Some(encoder), clock, .. } = self else { unreachable!("it has just been opened") };
            let timestamp_writes = clock.as_mut().and_then(Clock::around_pass);
            let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
            while let Some(launch) = launches.next_if(|launch| cost == 0.0 || cost + launch.cost <= limit) {
                cost += launch.cost;
                pass.set_pipeline(launch.pipeline);
                pass.set_bind_group(0, launch.bindings, &[]);
                let [x, y, z] = launch.workgroups;
                pass.dispatch_workgroups(x, y, z);
            }
            drop(pass);
            self.cost = cost;
            if launches.peek().is_some() {
                self.submit(stop)?;
            }
        }
        Ok(())
    }

    /// Keeps the device one submission ahead and no more, so that stopping is quick.
    pub fn submit(&mut self, stop: &dyn Fn() -> bool) -> Result<()> {
        let Some(mut encoder) = self.encoder.take() else { return Ok(()) };
        self.clock.iter_mut().for_each(|clock| clock.stamp(&mut encoder));
        self.send(encoder, stop)
    }

    fn send(&mut self, encoder: wgpu::CommandEncoder, stop: &dyn Fn() -> bool) -> Result<()> {
        self.cost = 0.0;
        if let Some(older) = self.pending[0].take() {
            self.context.wait(&older, stop)?;
        }
        self.pending = [self.pending[1].take(), Some(self.context.submit(encoder)?)];
        Ok(())
    }

    /// Submits the rest and waits for it. Gives the length of each span since the last call, unless
    /// the device has no clock or there were too many.
    pub fn finish(&mut self, stop: &dyn Fn() -> bool) -> Result<Option<Vec<Duration>>> {
        let mut encoder = self.encoder.take();
        let encoder_was_open = encoder.is_some();
        let mut stamps = None;
        if let Some(clock) = &mut self.clock {
            let encoder =
                encoder.get_or_insert_with(|| self.context.device.create_command_encoder(&Default::default()));
            if encoder_was_open {
                clock.stamp(encoder);
            }
            stamps = clock.resolve(&self.context, encoder)?;
        }
        if let Some(encoder) = encoder {
            self.send(encoder, stop)?;
        }
        if let [_, Some(last)] = std::mem::take(&mut self.pending) {
            self.context.wait(&last, stop)?;
        }
        let period = f64::from(self.context.queue.get_timestamp_period());
        let spans = |bytes: &[u8]| {
            let ticks: Vec<u64> = bytemuck::pod_collect_to_vec(bytes);
            ticks
                .chunks_exact(2)
                .map(|span| Duration::from_nanos((span[1].saturating_sub(span[0]) as f64 * period) as u64))
                .collect()
        };
        stamps.map(|stamps| stamps.read(&self.context, spans)).transpose()
    }
}

pub(in crate::gpu) struct Launch<'a> {
    pub pipeline: &'a wgpu::ComputePipeline,
    pub bindings: &'a wgpu::BindGroup,
    pub workgroups: [u32; 3],
    pub cost: f64,
}

impl Clock {
    fn stamp(&mut self, encoder: &mut wgpu::CommandEncoder) {
        if self.around_passes {
            return;
        }
        if self.used < TIMESTAMPS {
            encoder.write_timestamp(&self.queries, self.used);
        }
        self.used += 1;
    }

    fn around_pass(&mut self) -> Option<wgpu::ComputePassTimestampWrites<'_>> {
        let first = self.around_passes.then_some(self.used)?;
        self.used += 2;
        (self.used <= TIMESTAMPS).then_some(wgpu::ComputePassTimestampWrites {
            query_set: &self.queries,
            beginning_of_pass_write_index: Some(first),
            end_of_pass_write_index: Some(first + 1),
        })
    }

    /// Where the stamps can be read once this encoder has run.
    fn resolve(&mut self, context: &Context, encoder: &mut wgpu::CommandEncoder) -> Result<Option<View>> {
        let used = std::mem::take(&mut self.used);
        if !(1..=TIMESTAMPS).contains(&used) {
            return Ok(None);
        }
        let (bytes, resolved) = (u64::from(used) * 8, self.resolved.slice(context)?.buffer());
        encoder.resolve_query_set(&self.queries, 0..used, resolved, 0);
        encoder.copy_buffer_to_buffer(resolved, 0, self.readback.slice(context)?.buffer(), 0, bytes);
        self.readback.part(0, bytes).map(Some)
    }
}
