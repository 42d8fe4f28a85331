//! mpv's user shaders as models, alone or in a chain.

use std::ffi::OsStr;

use super::{ImportOptions, files};
use crate::error::Result;
use crate::model::hooks::{self, Shader, ShaderText};
use crate::model::{Model, sha256_hex};

/// The first directive can come after pages of licence and notes.
pub(super) fn is_shader(bytes: &[u8]) -> bool {
    files::text(bytes).is_ok_and(|text| hooks::is_hook_file(&text))
}

pub(super) fn import(bytes: &[u8], options: &ImportOptions) -> Result<Model> {
    options.ensure_unused("a shader")?;
    let shader = Shader::parse(ShaderText { name: String::new(), text: files::text(bytes)? })?;
    Ok(Model::of_shaders(vec![shader]))
}

/// Gives a shader that was just imported the name by which later messages point into it.
pub(super) fn named(mut model: Model, name: &OsStr) -> Model {
    for shader in model.shaders.iter_mut().filter(|shader| shader.source.name.is_empty()) {
        shader.source.name = name.to_string_lossy().into_owned();
    }
    model
}

impl Model {
    /// One model that runs the passes of all, as mpv does with several files.
    pub fn chain_shaders(links: Vec<Self>) -> Result<Self> {
        let checksums: Vec<&str> = links.iter().map(|model| model.source_sha256.as_str()).collect();
        let source_sha256 = sha256_hex(&checksums);
        let licence =
            links[0].licence.clone().filter(|first| links.iter().all(|link| link.licence.as_ref() == Some(first)));
        let shaders = links.into_iter().flat_map(|model| model.shaders).collect();
        let model = Self { source_sha256, licence, ..Self::of_shaders(shaders) };
        model.check().map(|()| model)
    }
}
