//! The kernels of mpv shaders. They hold a stranger's code, so they are validated and run with
//! every runtime check, and nothing here is `unsafe`.

mod globals;
mod glsl;
mod mend;
#[cfg(test)]
mod tests;
mod textures;

use std::borrow::Cow;
use std::collections::HashSet;

use wgpu::{BindingResource, BindingType, TextureViewDimension};

use super::buffer::View;
use super::context::Context;
use super::kernel::{self, Pipeline, slot};
use super::shader::Variant;
use crate::error::{ErrorKind, Result};
use crate::frame::{Channels, Format, Matrix, Siting, Size};
use crate::model::hooks::Shader;
use crate::plan::conv::Form;
use crate::plan::hook::{HookStep, Shaders, Slot, Task};
use crate::plan::step::{Kernel, Step};
use crate::plan::{Budget, Network, Pass, Plan};
use glsl::Glsl;
pub(super) use textures::TextureSet;

/// The binding numbers of `shaders/hook.glsl`. Each sampled texture is followed by its sampler.
const BUFFER: u32 = 2;
const OUTPUT: u32 = 3;
const SAMPLED: u32 = 4;

pub(super) fn build(context: &Context, hook: &HookStep, source: &str) -> Result<Pipeline> {
    let glsl = Glsl::new(source, &hook.task);
    let is_wide = textures::format(context, false) == wgpu::TextureFormat::Rgba32Float;
    glsl.guarded(|| {
        let source = wgpu::ShaderSource::Naga(Cow::Owned(glsl.module(if is_wide { "rgba32f" } else { "rgba16f" })?));
        let built = context.scoped(|device| {
            let module = device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
            kernel::link(context, "shader pass", &module, &layout(context, hook), Default::default(), true)
        });
        built.map_err(|cause| if cause.kind() == ErrorKind::Gpu { glsl.refuse([], cause) } else { cause })
    })
}

fn layout(context: &Context, hook: &HookStep) -> Vec<wgpu::BindGroupLayoutEntry> {
    let buffer = |ty| BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
    let storage = |read_only| (BUFFER, buffer(wgpu::BufferBindingType::Storage { read_only }));
    let mut types = [slot::ARGS, slot::TILE].map(|slot| (slot, buffer(wgpu::BufferBindingType::Uniform))).to_vec();
    match hook.task {
        Task::Import => types.push(storage(true)),
        Task::Export => types.push(storage(false)),
        _ => {}
    }
    types.extend(hook.texture.map(|_| {
        let (access, format) = (wgpu::StorageTextureAccess::WriteOnly, textures::format(context, hook.half_texture));
        (OUTPUT, BindingType::StorageTexture { access, format, view_dimension: TextureViewDimension::D2 })
    }));
    for (binding, sampled) in (SAMPLED..).step_by(2).zip(&hook.sampled) {
        let view_dimension =
            [TextureViewDimension::D1, TextureViewDimension::D2, TextureViewDimension::D3][sampled.dimensions - 1];
        let sample_type = wgpu::TextureSampleType::Float { filterable: true };
        types.push((binding, BindingType::Texture { sample_type, view_dimension, multisampled: false }));
        types.push((binding + 1, BindingType::Sampler(wgpu::SamplerBindingType::Filtering)));
    }
    let entry = |(binding, ty)| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty,
        count: None,
    };
    types.into_iter().map(entry).collect()
}

/// The plan's buffer that a step binds, if any, with its binding number.
pub(super) fn buffer(hook: &HookStep, step: &Step, buffers: &[View]) -> Result<Option<(u32, View)>> {
    let span = hook.buffer(step).map(|binding| binding.span);
    span.map(|span| Ok((BUFFER, buffers[span.buffer].part(span.offset, span.bytes)?))).transpose()
}

impl TextureSet {
    pub(super) fn bindings(&self, hook: &HookStep) -> Vec<wgpu::BindGroupEntry<'_>> {
        let written = hook.texture.map(|index| (OUTPUT, BindingResource::TextureView(self.get(Slot::Image(index)).0)));
        let read = (SAMPLED..).step_by(2).zip(&hook.sampled).flat_map(|(binding, sampled)| {
            let (view, sampler) = self.get(sampled.slot);
            [(binding, BindingResource::TextureView(view)), (binding + 1, BindingResource::Sampler(sampler))]
        });
        written.into_iter().chain(read).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }).collect()
    }
}

/// Compiles, without a device, the passes that run on usual sources at usual scales.
pub(crate) fn check_shaders(files: &[Shader]) -> Result<()> {
    let rgb = Format::rgb(Size::new(640, 360), 8);
    let channels = Channels::Yuv { matrix: Matrix::Bt709, subsampling: [1, 1], siting: [Siting::Centre; 2] };
    let budget = Budget { operands: 4, buffer: u64::MAX, total: u64::MAX, tile: None };
    let mut checked = HashSet::new();
    for source in [rgb, Format { channels, ..rgb }] {
        for halves in [4, 1, 2, 3, 6, 8] {
            let target = Format { size: Size::new(320 * halves, 180 * halves), ..source };
            let pass = Pass::new(source, target, Network::Shaders(Shaders { files, native: source }));
            for step in Plan::fitting(&pass, &[Form::Half], budget, [8, 8])?.iter().flat_map(|plan| &plan.steps) {
                if let Kernel::Hook(hook) = &step.kernel
                    && let Task::User(code) = &hook.task
                    && checked.insert((code.file.clone(), code.line))
                {
                    let source = Variant::new(step, Form::Half, None).source()?;
                    let glsl = Glsl::new(&source, &hook.task);
                    glsl.guarded(|| glsl.module("rgba32f").map(drop))?;
                }
            }
        }
    }
    Ok(())
}
