//! mpv's user shaders: files of GLSL passes, each under `//!` directives that say when it runs.

mod formula;
mod parse;
mod table;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
pub(crate) use formula::Formula;
pub(crate) use table::{Border, Table};

/// Of all the files of a chain together. Anime4K's largest has 1.4 MB and 119 passes.
const MAX_TEXT_BYTES: usize = 8 << 20;
const MAX_BLOCKS: usize = 1024;

/// As in mpv; also the fewest textures that any device lets one kernel sample.
const MAX_BINDS: usize = 16;

/// The name for the texture of whichever stage a pass runs at.
pub(crate) const HOOKED: &str = "HOOKED";

/// A shader as the model file stores it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ShaderText {
    /// For messages only.
    pub name: String,
    pub text: String,
}

/// One hook file.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Shader {
    pub source: ShaderText,
    pub hooks: Vec<Hook>,
    pub tables: Vec<Arc<Table>>,
}

/// One pass. Lines count from 1.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Hook {
    pub description: Option<String>,
    pub stages: Vec<Stage>,
    /// Names, each with its line.
    pub binds: Vec<(String, usize)>,
    pub save: Option<String>,
    /// Width and height.
    pub size: [Option<Formula>; 2],
    pub when: Option<Formula>,
    pub components: Option<u32>,
    /// How far the pass displaces the picture, in its own pixels.
    pub offset: [f32; 2],
    /// Whether it reads the hooked texture with the offsets so far taken out.
    pub aligns: bool,
    pub code: String,
    pub code_line: usize,
}

/// The points at which passes run, in mpv's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Rgb,
    Luma,
    Chroma,
    ChromaScaled,
    Native,
    MainPresub,
    Main,
    Linear,
    Sigmoid,
    PreKernel,
    PostKernel,
    Scaled,
    PreOutput,
    Output,
}

impl Stage {
    const NAMED: [(&str, Self); 14] = [
        ("RGB", Self::Rgb),
        ("LUMA", Self::Luma),
        ("CHROMA", Self::Chroma),
        ("CHROMA_SCALED", Self::ChromaScaled),
        ("NATIVE", Self::Native),
        ("MAINPRESUB", Self::MainPresub),
        ("MAIN", Self::Main),
        ("LINEAR", Self::Linear),
        ("SIGMOID", Self::Sigmoid),
        ("PREKERNEL", Self::PreKernel),
        ("POSTKERNEL", Self::PostKernel),
        ("SCALED", Self::Scaled),
        ("PREOUTPUT", Self::PreOutput),
        ("OUTPUT", Self::Output),
    ];

    /// mpv's other stages, which no frame here passes through.
    const ABSENT: [&str; 3] = ["ALPHA", "ALPHA_SCALED", "XYZ"];

    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }

    fn named(name: &str) -> Option<Self> {
        Self::NAMED.iter().find(|(known, _)| *known == name).map(|&(_, stage)| stage)
    }

    /// Whether mpv itself can have a texture of this name.
    pub fn is_known(name: &str) -> bool {
        Self::named(name).is_some() || Self::ABSENT.contains(&name)
    }
}

impl Shader {
    pub fn parse(source: ShaderText) -> Result<Self> {
        ensure_text_fits(source.text.len())?;
        let (hooks, tables) = parse::blocks(&source.text)?;
        Ok(Self { source, hooks, tables })
    }

    pub fn hooks_stage(&self, stage: Stage) -> bool {
        self.hooks.iter().any(|hook| hook.stages.contains(&stage))
    }
}

/// Whether some line of this text is a directive of a pass.
pub(crate) fn is_hook_file(text: &str) -> bool {
    text.contains("//!HOOK") || text.lines().any(|line| line.starts_with("//!BIND") || line.starts_with("//!DESC"))
}

pub(super) fn check_chain(shaders: &[Shader]) -> Result<()> {
    ensure!(!shaders.is_empty(), Model, "it holds no shader");
    ensure_text_fits(shaders.iter().map(|shader| shader.source.text.len()).sum())?;
    let blocks: usize = shaders.iter().map(|shader| shader.hooks.len() + shader.tables.len()).sum();
    ensure!(blocks <= MAX_BLOCKS, Model, "the shaders have more than {MAX_BLOCKS} passes and textures");
    Ok(())
}

fn ensure_text_fits(bytes: usize) -> Result<()> {
    ensure!(bytes <= MAX_TEXT_BYTES, Model, "shaders may have at most {} MiB of text", MAX_TEXT_BYTES >> 20);
    Ok(())
}
