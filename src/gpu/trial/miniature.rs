//! A job's own kernels on a small frame. Sizes are arguments, so with the same shapes these are the same pipelines.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use crate::error::Result;
use crate::frame::{Format, Pixels, Size};
use crate::gpu::budget::{self, Plans};
use crate::gpu::compile::{self, Program, Shapes};
use crate::gpu::device::Context;
use crate::gpu::engine::items;
use crate::gpu::run::{Canvas, Picture, Renderer, Source, Uploads, tune};
use crate::model::{Kind, sha256_hex};
use crate::plan::form::Form;
use crate::plan::host_frame::FramePool;
use crate::plan::kernels::conv::{Class, Shape};
use crate::plan::route::Moment;
use crate::plan::{Budget, Recipe};

/// A recipe as one device would run it in one form.
pub(super) struct Job<'a> {
    pub context: &'a Context,
    pub form: Form,
    pub recipe: &'a Recipe,
    /// A hash of its weights, and of the sources of its layers and attention.
    pub identity: String,
    /// For each pixel of the source.
    pub flop_per_pixel: f64,
    budget: Budget,
    /// The shapes that each class has at any magnitude.
    shapes: HashMap<Class, Vec<Shape>>,
}

fn at_any_size(class: Class) -> Class {
    Class { magnitude: 0, ..class }
}

impl<'a> Job<'a> {
    pub fn new(context: &'a Context, form: Form, recipe: &'a Recipe, plans: &Plans, budget: Budget) -> Result<Self> {
        let tuned = tune::known(context, plans.iter());
        let (mut shapes, mut variants) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for plan in plans.iter() {
            for variant in compile::variants(context, plan, &tuned)? {
                let step = variant.step();
                if let Some((class, shape)) = step.class().zip(compile::shape_of(context, step, &tuned)?) {
                    let known = shapes.entry(at_any_size(class)).or_default();
                    known.extend((!known.contains(&shape)).then_some(shape));
                }
                if step.flop() > 0.0 {
                    variants.insert(variant.key(), variant);
                }
            }
        }
        let mut parts = variants.values().map(|variant| variant.source()).collect::<Result<BTreeSet<_>>>()?;
        let mut weights = crc32fast::Hasher::new();
        for tensor in recipe.stages.iter().chain(&recipe.interpolator).flat_map(|model| &model.graph.weights) {
            weights.update(bytemuck::cast_slice(&tensor.data));
        }
        parts.insert(format!("{form} {}", weights.finalize()));
        let flop_per_pixel = plans.iter().map(|plan| plan.model_flop).sum::<f64>() / recipe.source.size.pixels() as f64;
        Ok(Self { context, form, recipe, identity: sha256_hex(&Vec::from_iter(parts)), flop_per_pixel, budget, shapes })
    }

    /// So many miniatures have all of its shapes between them. None, if it has no convolution.
    pub fn rounds(&self) -> usize {
        self.shapes.values().map(Vec::len).max().unwrap_or(0)
    }

    /// The recipe on frames of at most this size, without its shaders.
    pub fn shrunk(&self, most: Size) -> Recipe {
        let Recipe { source, target, .. } = *self.recipe;
        let from = Size::new(source.size.width.min(most.width), source.size.height.min(most.height));
        let side = |side: fn(Size) -> u32| {
            (u64::from(side(target.size)) * u64::from(side(from)) / u64::from(side(source.size))).max(1) as u32
        };
        let to = Size::new(side(|size| size.width), side(|size| size.height));
        let (source, target) = (Format { size: from, ..source }, Format { size: to, ..target });
        let mut recipe = Recipe { source, target, ..self.recipe.clone() };
        recipe.stages.retain(|model| model.kind != Kind::Shaders);
        if recipe.stages.len() < self.recipe.stages.len() {
            recipe.finish = Default::default();
        }
        recipe
    }

    /// `small` is from [`Self::shrunk`].
    pub fn miniature(&self, small: &Recipe, round: usize) -> Result<Miniature> {
        let (context, budget) = (self.context, Budget { tile: None, ..self.budget });
        let plans = budget::plan(&[(context.clone(), self.form)], &small.passes()?, budget)?.remove(0);
        let shape = |class| self.shapes.get(&at_any_size(class)).map(|shapes| (class, shapes[round % shapes.len()]));
        let classes = plans.iter().flat_map(|plan| plan.steps()).filter_map(|step| step.class());
        let shapes: Shapes = classes.filter_map(shape).collect();
        let programs = plans.try_map(|plan| Program::new(context, plan, &shapes))?;
        let renderer = Renderer::new(context, &programs, &Uploads::new(context, small.source, 0)?)?;
        let time = small.interpolator.as_ref().map(|_| 0.5);
        let count = if time.is_some() { 2 } else { small.neighbours().frames() };
        let sources = (0..count as u32).map(|frame| Source::new(scene(small.source, frame))).collect();
        let picture = Picture { sources, moments: Moment::list(count, time), seed: 0 };
        Ok(Miniature { items: items(&programs, &picture), renderer, picture, time, target: small.target })
    }
}

pub(super) struct Miniature {
    pub picture: Picture,
    /// The moment between its sources, if it is interpolated.
    pub time: Option<f32>,
    renderer: Renderer,
    items: usize,
    target: Format,
}

impl Miniature {
    /// The time is the device's own, if it has a clock.
    pub fn render(&mut self) -> Result<(Pixels, Duration)> {
        let (canvas, mut total) = (Canvas::new(self.target, &FramePool::default()), Duration::ZERO);
        for item in 0..self.items {
            let began = Instant::now();
            let time = self.renderer.render(&[(&self.picture, &canvas)], item, &|| false)?;
            total += time.filter(|time| !time.is_zero()).unwrap_or(began.elapsed());
        }
        Ok((canvas.finish()?, total))
    }
}

/// Waves under a slanted edge, which move a little from frame to frame. Networks are unstable on noise.
fn scene(format: Format, frame: u32) -> Pixels {
    Pixels::from_levels(format, |channel, x, y| {
        let [across, down] = format.plane_shift(channel);
        let (x, y, phase) = (((x << across) + 2 * frame as usize) as f32, (y << down) as f32, channel as f32);
        let waves = (x / 5.0 + phase).sin() * (y / 4.0 + x / 17.0).cos();
        let edge = ((x + 0.6 * y) % 48.0 - 24.0).clamp(-1.0, 1.0);
        let level = 0.5 + (0.2 * waves + 0.1 * edge) / if channel == 0 { 1.0 } else { 3.0 };
        level * (1u32 << format.depth) as f32
    })
}
