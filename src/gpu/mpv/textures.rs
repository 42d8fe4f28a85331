//! One worker's textures for a plan's shaders.

use half::f16;
use wgpu::util::DeviceExt;
use wgpu::{AddressMode, FilterMode, TextureDimension, TextureFormat, TextureUsages};

use crate::error::Result;
use crate::gpu::device::Context;
use crate::model::hooks::{Border, Table};
use crate::plan::kernels::mpv::{Slot, Textures};

/// f32 where it is asked for and the device can filter it.
pub(super) fn format(context: &Context, half: bool) -> TextureFormat {
    let wide = !half && context.device.features().contains(wgpu::Features::FLOAT32_FILTERABLE);
    if wide { TextureFormat::Rgba32Float } else { TextureFormat::Rgba16Float }
}

pub(in crate::gpu) struct TextureSet {
    images: Vec<wgpu::TextureView>,
    bilinear: wgpu::Sampler,
    tables: Vec<(wgpu::TextureView, wgpu::Sampler)>,
}

impl TextureSet {
    pub fn new(context: &Context, textures: &Textures) -> Result<Self> {
        let images = textures.images.iter().map(|image| {
            let (sides, format) = ([image.size.width, image.size.height], format(context, image.half));
            let descriptor = descriptor(&sides, format, TextureUsages::STORAGE_BINDING);
            // In two scopes, so that a lack of memory is not hidden by the view's failure.
            let texture = context.scoped(|device| device.create_texture(&descriptor))?;
            context.scoped(|_| texture.create_view(&Default::default()))
        });
        Ok(Self {
            images: images.collect::<Result<_>>()?,
            bilinear: sampler(context, true, Border::Clamp)?,
            tables: textures.tables.iter().map(|table| upload(context, table)).collect::<Result<_>>()?,
        })
    }

    pub(super) fn get(&self, slot: Slot) -> (&wgpu::TextureView, &wgpu::Sampler) {
        match slot {
            Slot::Image(index) => (&self.images[index], &self.bilinear),
            Slot::Table(index) => (&self.tables[index].0, &self.tables[index].1),
        }
    }
}

fn descriptor(sides: &[u32], format: TextureFormat, usage: TextureUsages) -> wgpu::TextureDescriptor<'static> {
    let [width, height, depth_or_array_layers] = [0, 1, 2].map(|axis| sides.get(axis).copied().unwrap_or(1));
    wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width, height, depth_or_array_layers },
        mip_level_count: 1,
        sample_count: 1,
        dimension: [TextureDimension::D1, TextureDimension::D2, TextureDimension::D3][sides.len() - 1],
        format,
        usage: usage | TextureUsages::TEXTURE_BINDING,
        view_formats: &[],
        texture_binding_view_dimension: None,
    }
}

fn sampler(context: &Context, linear: bool, border: Border) -> Result<wgpu::Sampler> {
    let filter = if linear { FilterMode::Linear } else { FilterMode::Nearest };
    let mode = match border {
        Border::Clamp => AddressMode::ClampToEdge,
        Border::Repeat => AddressMode::Repeat,
        Border::Mirror => AddressMode::MirrorRepeat,
    };
    let descriptor = wgpu::SamplerDescriptor {
        address_mode_u: mode,
        address_mode_v: mode,
        address_mode_w: mode,
        mag_filter: filter,
        min_filter: filter,
        ..Default::default()
    };
    context.scoped(|device| device.create_sampler(&descriptor))
}

fn upload(context: &Context, table: &Table) -> Result<(wgpu::TextureView, wgpu::Sampler)> {
    let (format, numbers) = (format(context, false), table.texels.as_flattened());
    let bytes: Vec<u8> = match format {
        TextureFormat::Rgba32Float => bytemuck::cast_slice(numbers).to_vec(),
        _ => numbers.iter().flat_map(|&number| f16::from_f32(number).to_ne_bytes()).collect(),
    };
    let descriptor = descriptor(&table.sides, format, TextureUsages::COPY_DST);
    let view = context.scoped(|device| {
        let texture = device.create_texture_with_data(&context.queue, &descriptor, Default::default(), &bytes);
        texture.create_view(&Default::default())
    })?;
    Ok((view, sampler(context, table.linear, table.border)?))
}
