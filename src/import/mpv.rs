//! mpv's user shaders as models, alone or in a chain.

use std::ffi::OsStr;

use super::{ImportOptions, files};
use crate::error::{Result, ensure};
use crate::model::hooks::{self, Shader, ShaderText};
use crate::model::{Kind, Model, sha256_hex};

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

/// One model that runs the passes of all, as mpv does with several files. Each comes with its name.
pub(super) fn chain(links: Vec<(&OsStr, Model)>) -> Result<Model> {
    for (name, model) in &links {
        ensure!(model.kind == Kind::Shaders, Usage, "only shaders can be chained, and {} is a network", name.display());
    }
    let checksums: Vec<&str> = links.iter().map(|(_, model)| model.source_sha256.as_str()).collect();
    let source_sha256 = sha256_hex(&checksums);
    let licence =
        links[0].1.licence.clone().filter(|first| links.iter().all(|(_, link)| link.licence.as_ref() == Some(first)));
    let shaders = links.into_iter().flat_map(|(_, model)| model.shaders).collect();
    let model = Model { source_sha256, licence, ..Model::of_shaders(shaders) };
    model.check().map(|()| model)
}
