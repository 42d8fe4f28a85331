//! Which passes run for one source and target, in which order, and on what.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::Serialize;

use super::colour::{Affine, Yuv};
use crate::error::{Result, ensure};
use crate::frame::{Channels, Format, Size};
use crate::model::excerpt;
use crate::model::hooks::{Formula, HOOKED, Hook, Shader, Stage, Table};

/// The longest side of a whole frame's texture. Up to here, f32 positions still tell fractions of a pixel apart.
const MAX_SIDE: f32 = 65_536.0;

/// Nothing says how far a pass reads. Tiles allow for this many input pixels in all, which is
/// more than any Anime4K mode uses, or for this many of the coarsest texture's.
const MARGIN: u32 = 48;
const COARSE_MARGIN: u32 = 16;

/// Names that only sizes can use.
const SOURCE_SIZE: &str = "NATIVE_CROPPED";
const TARGET_SIZE: &str = "OUTPUT";

#[derive(Clone, Copy)]
pub(crate) struct Shaders<'a> {
    pub files: &'a [Shader],
    /// The job's source format, even after other stages, at the size of the frames that the shaders get.
    pub native: Format,
}

/// A user's GLSL.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Code {
    pub text: String,
    pub components: u32,
    pub file: String,
    pub line: usize,
}

/// What a pass computes; `shaders/mpv/tasks.glsl` has all but the user's.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "task", rename_all = "snake_case")]
pub(crate) enum Task {
    /// From the input's buffer, and to the result's.
    Import,
    Export,
    User(Code),
    Affine {
        rows: Affine,
    },
    /// Luma and chroma into one texture.
    Merge,
    Curve {
        function: &'static str,
    },
    Resize {
        axis: usize,
    },
}

/// The result of a pass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::plan) struct Image {
    pub pass: usize,
    pub size: Size,
    /// How far its content lies from where it belongs, as a fraction of the frame.
    pub offset: [f32; 2],
}

#[derive(Clone, Debug)]
pub(in crate::plan) enum Read {
    /// Its `_pos` is moved by `shift`.
    Image {
        image: Image,
        shift: [f32; 2],
    },
    Table(Arc<Table>),
}

#[derive(Clone, Debug)]
pub(in crate::plan) struct ChainPass {
    pub task: Task,
    pub description: String,
    /// Each with the names that the code has for it.
    pub reads: Vec<(Read, Vec<String>)>,
    pub size: Size,
    /// Whether its result is the picture itself, rather than something saved on the side.
    pub is_picture: bool,
    /// Whether the last pass depends on it.
    pub needed: bool,
}

impl ChainPass {
    pub fn images(&self) -> impl Iterator<Item = Image> {
        self.reads.iter().filter_map(|(read, _)| if let Read::Image { image, .. } = read { Some(*image) } else { None })
    }
}

/// Passes over the whole frame. The first imports and the last exports.
#[derive(Clone, Debug)]
pub(crate) struct Chain {
    pub(in crate::plan) passes: Vec<ChainPass>,
    pub(in crate::plan) source: Size,
    pub(in crate::plan) target: Size,
}

impl Chain {
    pub fn new(shaders: Shaders<'_>, target: Size) -> Result<Self> {
        check_names(shaders.files)?;
        let chain = Self { passes: Vec::new(), source: shaders.native.size, target };
        let mut builder = Builder { shaders, chain, saved: HashMap::new() };
        builder.all_stages()?;
        let mut chain = builder.chain;
        let mut needed = HashSet::from([chain.passes.len() - 1]);
        for (index, pass) in chain.passes.iter_mut().enumerate().rev() {
            pass.needed = needed.contains(&index);
            needed.extend(pass.images().filter(|_| pass.needed).map(|image| image.pass));
        }
        Ok(chain)
    }

    /// Whether none of the user's passes has any effect.
    pub fn is_idle(&self) -> bool {
        !self.passes.iter().any(|pass| pass.needed && matches!(pass.task, Task::User(_)))
    }

    /// In pixels of its input.
    pub fn margin(&self) -> u32 {
        let texel = |size: Size| self.source.width.div_ceil(size.width).max(self.source.height.div_ceil(size.height));
        let coarsest = self.passes.iter().filter(|pass| pass.needed).map(|pass| texel(pass.size)).max();
        // The resize to the target reads three of the coarser pixels, and packing a few of the target's.
        MARGIN.max(COARSE_MARGIN * coarsest.unwrap_or(1))
    }
}

/// mpv skips a pass whose texture is missing. One that can never exist is a mistake, so we say so.
fn check_names(files: &[Shader]) -> Result<()> {
    let saved: HashSet<&str> =
        files.iter().flat_map(|file| &file.hooks).filter_map(|hook| hook.save.as_deref()).collect();
    let tables: HashSet<&str> = files.iter().flat_map(|file| &file.tables).map(|table| table.name.as_str()).collect();
    for (file, hook) in files.iter().flat_map(|file| file.hooks.iter().map(move |hook| (file, hook))) {
        let bound =
            hook.binds.iter().map(|(name, line)| (name.as_str(), *line)).filter(|(name, _)| !tables.contains(name));
        let formulas = hook.size.iter().chain([&hook.when]).flatten();
        let measured = formulas.flat_map(|formula| formula.textures().map(|name| (name, formula.line)));
        for (name, line) in bound.chain(measured.filter(|(name, _)| *name != SOURCE_SIZE)) {
            ensure!(
                name == HOOKED || Stage::is_known(name) || saved.contains(name),
                Model,
                "{}: line {line}: there is no texture {}: it is not a stage, and no pass saves it",
                excerpt(&file.source.name),
                excerpt(name)
            );
        }
    }
    Ok(())
}

struct Builder<'a> {
    shaders: Shaders<'a>,
    chain: Chain,
    /// The stages so far, and what passes have saved.
    saved: HashMap<&'a str, Image>,
}

impl<'a> Builder<'a> {
    fn all_stages(&mut self) -> Result<()> {
        let Chain { source, target, .. } = self.chain;
        let mut picture = self.built_in("import", Task::Import, &[], source);
        picture = self.before_rgb(picture)?;
        picture = self.stage(Stage::MainPresub, picture)?;
        picture = self.stage(Stage::Main, picture)?;
        picture = self.in_linear_light(picture)?;
        picture = self.stage(Stage::PreKernel, picture)?;
        for stage in [Stage::PostKernel, Stage::Scaled, Stage::PreOutput, Stage::Output] {
            picture = self.resized(picture, target, [0.0; 2]);
            picture = self.stage(stage, picture)?;
        }
        picture = self.resized(picture, target, [0.0; 2]);
        self.built_in("export", Task::Export, &[picture], target);
        Ok(())
    }

    /// Frames arrive as RGB, so these stages convert back. Conversions that nothing reads never run.
    fn before_rgb(&mut self, mut rgb: Image) -> Result<Image> {
        let (yuv, is_rgb) = (Yuv::of(self.shaders.native), self.shaders.native.channels == Channels::Rgb);
        if is_rgb {
            rgb = self.stage(Stage::Rgb, rgb)?;
        }
        let [y, u, v] = yuv.from_rgb;
        let planes = [[y, [0.0; 4], [0.0; 4]], [u, v, [0.0; 4]]].map(|rows| self.affine(rgb, rows));
        let luma = self.stage(Stage::Luma, planes[0])?;
        let chroma = self.stage(Stage::Chroma, planes[1])?;
        let chroma = self.resized(chroma, luma.size, luma.offset);
        let chroma = self.stage(Stage::ChromaScaled, chroma)?;
        let chroma = self.resized(chroma, luma.size, luma.offset);
        let merged = if [luma, chroma] == planes {
            self.affine(rgb, yuv.from_rgb)
        } else {
            let merged = self.built_in("merge", Task::Merge, &[luma, chroma], luma.size);
            rgb = self.affine(merged, yuv.to_rgb);
            merged
        };
        if is_rgb {
            return self.stage(Stage::Native, rgb);
        }
        let native = self.stage(Stage::Native, merged)?;
        Ok(if native == merged { rgb } else { self.affine(native, yuv.to_rgb) })
    }

    fn in_linear_light(&mut self, picture: Image) -> Result<Image> {
        let linear = self.curve(picture, "linearize");
        let mut hooked = self.stage(Stage::Linear, linear)?;
        let sigmoid = self.curve(hooked, "uf_sigmoidize");
        let changed = self.stage(Stage::Sigmoid, sigmoid)?;
        if changed != sigmoid {
            hooked = self.curve(changed, "uf_unsigmoidize");
        }
        Ok(if hooked == linear { picture } else { self.curve(hooked, "delinearize") })
    }

    fn stage(&mut self, stage: Stage, picture: Image) -> Result<Image> {
        self.saved.insert(stage.name(), picture);
        // An RGB source has luma and chroma only for the sake of files that cannot take it as it is.
        let borrowed = self.shaders.native.channels == Channels::Rgb && matches!(stage, Stage::Luma | Stage::Chroma);
        for file in self.shaders.files.iter().filter(|file| !(borrowed && file.hooks_stage(Stage::Rgb))) {
            for hook in file.hooks.iter().filter(|hook| hook.stages.contains(&stage)) {
                self.user(file, hook, stage).map_err(|cause| cause.within(excerpt(&file.source.name)))?;
            }
        }
        Ok(self.saved[stage.name()])
    }

    /// Adds the pass, unless its condition is false or a texture that it needs does not exist now.
    fn user(&mut self, file: &Shader, hook: &'a Hook, stage: Stage) -> Result<()> {
        let hooked = self.saved[stage.name()];
        if self.value(hook.when.as_ref(), 1.0, stage)?.is_none_or(|condition| condition == 0.0) {
            return Ok(());
        }
        let Some(reads) = self.reads(file, hook, stage) else { return Ok(()) };
        let mut sides = [hooked.size.width, hooked.size.height];
        for (side, formula) in sides.iter_mut().zip(&hook.size) {
            let Some(pixels) = self.value(formula.as_ref(), *side as f32, stage)? else { return Ok(()) };
            let line = formula.as_ref().map_or(hook.code_line, |formula| formula.line);
            ensure!(
                pixels > 0.0 && pixels <= MAX_SIDE,
                Model,
                "line {line}: this comes to {pixels} pixels, and a side must have 1 to {MAX_SIDE}"
            );
            *side = pixels.round().max(1.0) as u32;
        }
        let name = hook.save.as_deref().filter(|&name| name != HOOKED).unwrap_or(stage.name());
        let code = Code {
            text: hook.code.clone(),
            components: hook.components.unwrap_or(4),
            file: excerpt(&file.source.name),
            line: hook.code_line,
        };
        let description = hook.description.clone().unwrap_or_else(|| format!("{}:{}", code.file, code.line));
        let (size, is_picture) = (Size::new(sides[0], sides[1]), name == stage.name());
        let before = if hook.aligns { [0.0; 2] } else { hooked.offset };
        let offset = [0, 1].map(|axis| before[axis] + hook.offset[axis] / sides[axis] as f32);
        self.saved.insert(name, Image { pass: self.chain.passes.len(), size, offset });
        self.chain.passes.push(ChainPass {
            task: Task::User(code),
            description,
            reads,
            size,
            is_picture,
            needed: false,
        });
        Ok(())
    }

    fn value(&self, formula: Option<&Formula>, default: f32, stage: Stage) -> Result<Option<f32>> {
        let Some(formula) = formula else { return Ok(Some(default)) };
        let value = formula.value(|name| match name {
            SOURCE_SIZE => Some(self.chain.source),
            TARGET_SIZE => Some(self.chain.target),
            _ => self.saved.get(if name == HOOKED { stage.name() } else { name }).map(|image| image.size),
        });
        ensure!(value.is_none_or(f32::is_finite), Model, "line {}: this divides by zero or overflows", formula.line);
        Ok(value)
    }

    fn reads(&self, file: &Shader, hook: &Hook, stage: Stage) -> Option<Vec<(Read, Vec<String>)>> {
        let mut reads: Vec<(Read, Vec<String>)> = Vec::new();
        for (name, _) in &hook.binds {
            if reads.iter().any(|(_, names)| names.contains(name)) {
                continue;
            }
            // Two files may well each have a table of one name.
            let mut tables = std::iter::once(file).chain(self.shaders.files).flat_map(|file| &file.tables);
            reads.push(if name == HOOKED || name == stage.name() {
                let image = self.saved[stage.name()];
                let shift = if hook.aligns { image.offset } else { [0.0; 2] };
                (Read::Image { image, shift }, vec![HOOKED.to_owned(), stage.name().to_owned()])
            } else if let Some(table) = tables.find(|table| table.name == *name) {
                (Read::Table(table.clone()), vec![name.clone()])
            } else {
                (Read::Image { image: *self.saved.get(name.as_str())?, shift: [0.0; 2] }, vec![name.clone()])
            });
        }
        Some(reads)
    }

    /// Its code calls the inputs `IN0` and `IN1`.
    fn built_in(&mut self, description: &str, task: Task, inputs: &[Image], size: Size) -> Image {
        let read = |(index, &image)| (Read::Image { image, shift: [0.0; 2] }, vec![format!("IN{index}")]);
        let (description, reads) = (description.to_owned(), inputs.iter().enumerate().map(read).collect());
        self.chain.passes.push(ChainPass { task, description, reads, size, is_picture: true, needed: false });
        Image { pass: self.chain.passes.len() - 1, size, offset: inputs.first().map_or([0.0; 2], |input| input.offset) }
    }

    fn affine(&mut self, image: Image, rows: Affine) -> Image {
        self.built_in("colour matrix", Task::Affine { rows }, &[image], image.size)
    }

    fn curve(&mut self, image: Image, function: &'static str) -> Image {
        self.built_in("transfer curve", Task::Curve { function }, &[image], image.size)
    }

    /// The image at this size and with this offset.
    fn resized(&mut self, mut image: Image, size: Size, offset: [f32; 2]) -> Image {
        for (axis, size) in [Size::new(size.width, image.size.height), size].into_iter().enumerate() {
            if size != image.size || offset[axis] != image.offset[axis] {
                let moved = image.offset[axis] - offset[axis];
                image = self.built_in("resize", Task::Resize { axis }, &[image], size);
                image.offset[axis] = offset[axis];
                if let (Read::Image { shift, .. }, _) = &mut self.chain.passes[image.pass].reads[0] {
                    shift[axis] = moved;
                }
            }
        }
        image
    }
}
