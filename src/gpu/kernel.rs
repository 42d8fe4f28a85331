//! Compiling kernels: each once for a context, and all of a plan's side by side.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::context::{Context, lock};
use super::shader::Variant;
use super::store::Store;
use crate::error::Result;
use crate::plan::step::{Binding, Kernel, Step};

const CACHE_FILE: &str = "pipelines";

/// A cache that has grown past this is started afresh; reading it would cost more than it saves.
const MAX_CACHE_BYTES: usize = 32 << 20;

/// The binding numbers of `shaders/bindings.wgsl`.
pub(super) mod slot {
    pub const ARGS: u32 = 0;
    pub const TILE: u32 = 1;
    pub const CONSTANTS: u32 = 2;
    pub const OUTPUT: u32 = 3;
    pub const INPUT: u32 = 4;
    pub const WEIGHTS: u32 = 5;
    pub const OPERANDS: u32 = 6;
}

/// The plan's buffers that a step binds, with their binding numbers.
pub(super) fn bindings(step: &Step) -> impl Iterator<Item = (u32, Binding)> {
    let output = (slot::OUTPUT, Binding { shared: true, ..step.output });
    let operands = (slot::OPERANDS..).zip(step.operands.iter().copied());
    [output].into_iter().chain(step.input.map(|input| (slot::INPUT, input))).chain(operands)
}

#[derive(Clone)]
pub(super) struct Pipeline {
    pub pipeline: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
}

pub(super) struct Compiled {
    by_source: Mutex<HashMap<String, Arc<OnceLock<Result<Pipeline>>>>>,
    cache: Option<wgpu::PipelineCache>,
    cached_bytes: AtomicUsize,
}

impl Compiled {
    pub fn new(device: &wgpu::Device, store: &Store) -> Self {
        let data = store.read(CACHE_FILE).filter(|data| data.len() <= MAX_CACHE_BYTES);
        let descriptor = wgpu::PipelineCacheDescriptor { label: None, data: data.as_deref(), fallback: true };
        // SAFETY: the data came from `get_data` on this device and driver, and its checksum matched.
        let create = || unsafe { device.create_pipeline_cache(&descriptor) };
        let cache = device.features().contains(wgpu::Features::PIPELINE_CACHE).then(create);
        Self { by_source: Mutex::default(), cache, cached_bytes: data.map_or(0, |data| data.len()).into() }
    }
}

/// One pipeline for each variant. Without `keep`, new ones stay out of the cache on disk.
pub(super) fn compile(context: &Context, variants: &[Variant<'_>], keep: bool) -> Result<Vec<Pipeline>> {
    let (mut known, mut distinct) = (HashMap::new(), Vec::new());
    let places: Vec<usize> = variants
        .iter()
        .map(|variant| {
            *known.entry(variant.key()).or_insert_with(|| {
                distinct.push(variant);
                distinct.len() - 1
            })
        })
        .collect();
    let pipelines = in_parallel(&distinct, |variant| {
        let source = variant.source()?;
        let cell = lock(&context.compiled.by_source).entry(source.clone()).or_default().clone();
        cell.get_or_init(|| build(context, variant.step(), &source, keep)).clone()
    })?;
    if let Some(data) = context.compiled.cache.as_ref().and_then(wgpu::PipelineCache::get_data)
        && context.compiled.cached_bytes.swap(data.len(), Ordering::Relaxed) != data.len()
    {
        context.store.write(CACHE_FILE, &data);
    }
    Ok(places.into_iter().map(|place| pipelines[place].clone()).collect())
}

fn build(context: &Context, step: &Step, source: &str, keep: bool) -> Result<Pipeline> {
    if let Kernel::Hook(hook) = &step.kernel {
        return super::hook::build(context, hook, source);
    }
    let storage = |read_only: bool| wgpu::BufferBindingType::Storage { read_only };
    let uniform = wgpu::BufferBindingType::Uniform;
    let fixed = [(slot::ARGS, uniform), (slot::TILE, uniform), (slot::CONSTANTS, storage(true))];
    let weights = step.class().map(|_| (slot::WEIGHTS, storage(true)));
    let buffers = bindings(step).map(|(slot, binding)| (slot, storage(!binding.shared)));
    let entries: Vec<_> = (fixed.into_iter().chain(weights).chain(buffers))
        .map(|(binding, ty)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
            count: None,
        })
        .collect();
    let label = step.describe();
    let built = context.scoped(|device| {
        let descriptor =
            wgpu::ShaderModuleDescriptor { label: Some(&label), source: wgpu::ShaderSource::Wgsl(source.into()) };
        // SAFETY: the source is one of our templates, filled with numbers from a plan whose graph
        // passed shape inference. Its loops end, and each file says why its indices are in range.
        let module = unsafe { device.create_shader_module_trusted(descriptor, wgpu::ShaderRuntimeChecks::unchecked()) };
        // Every kernel writes its workgroup memory before it reads it.
        let options =
            wgpu::PipelineCompilationOptions { zero_initialize_workgroup_memory: false, ..Default::default() };
        let pipeline = link(context, &label, &module, &entries, options, keep);
        for message in pollster::block_on(module.get_compilation_info()).messages {
            log::warn!("{label}: {}", message.message);
        }
        pipeline
    });
    built.map_err(|cause| cause.within(format_args!("compiling \"{label}\"")))
}

/// The pipeline for a module's `main`. Its errors go to the caller's scope.
pub(super) fn link(
    context: &Context,
    label: &str,
    module: &wgpu::ShaderModule,
    entries: &[wgpu::BindGroupLayoutEntry],
    compilation_options: wgpu::PipelineCompilationOptions<'_>,
    keep: bool,
) -> Pipeline {
    let device = &context.device;
    let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries });
    let layouts =
        wgpu::PipelineLayoutDescriptor { label: None, bind_group_layouts: &[Some(&layout)], immediate_size: 0 };
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: Some(label),
        layout: Some(&device.create_pipeline_layout(&layouts)),
        module,
        entry_point: Some("main"),
        compilation_options,
        cache: context.compiled.cache.as_ref().filter(|_| keep),
    });
    Pipeline { pipeline, layout }
}

/// Maps on all cores, keeping the order.
pub(super) fn in_parallel<T: Sync, R: Send + Sync>(
    items: &[T],
    map: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let results: Vec<OnceLock<Result<R>>> = items.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let work = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        indices.take_while(|&index| index < items.len()).for_each(|index| _ = results[index].set(map(&items[index])));
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(items.len());
    std::thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}
