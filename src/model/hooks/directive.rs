//! Splits a hook file into blocks of `//!` directives, each with the text that follows them.

use std::str::FromStr;

use crate::error::{Error, Result, ensure, error};
use crate::model::excerpt;

pub(super) const MARK: &str = "//!";
const MAX_NAME_BYTES: usize = 64;

/// In all the files of a chain together. Anime4K's largest has 119 passes.
pub(super) const MAX_BLOCKS: usize = 1024;

#[derive(Clone, Copy)]
pub(super) struct Directive<'a> {
    pub line: usize,
    pub word: &'a str,
    pub value: &'a str,
}

impl Directive<'_> {
    pub fn refuse(&self, cause: impl std::fmt::Display) -> Error {
        error!(Model, "line {}: {MARK}{} {cause}", self.line, excerpt(self.word))
    }

    pub fn needs(&self, wanted: &str) -> Error {
        self.refuse(format_args!("needs {wanted}, not \"{}\"", excerpt(self.value)))
    }

    /// A texture's name, which becomes part of identifiers in GLSL.
    pub fn name(&self) -> Result<String> {
        let name = self.value;
        let valid = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            && name.len() <= MAX_NAME_BYTES;
        if valid { Ok(name.to_owned()) } else { Err(self.needs("one name of letters, digits and underscores")) }
    }

    pub fn numbers<T: FromStr>(&self) -> Option<Vec<T>> {
        self.value.split_whitespace().map(|word| word.parse().ok()).collect()
    }

    /// The error for a directive that has no place in this kind of block.
    pub fn unsupported(&self, block: &str) -> Error {
        self.refuse(match self.word {
            "COMPUTE" => "is not supported; use a variant that is not a compute shader, if it has one, or the network's ONNX file".to_owned(),
            "PARAM" => "is not supported; replace its block with a #define in each pass that uses it".to_owned(),
            "BUFFER" | "STORAGE" => "is not supported: nothing is kept from one frame to the next".to_owned(),
            _ => format!("is not a directive of {block}"),
        })
    }
}

/// Directives, and the text up to the next.
#[derive(Default)]
pub(super) struct Block<'a> {
    pub directives: Vec<Directive<'a>>,
    pub body: String,
    pub body_line: usize,
}

pub(super) fn split(text: &str) -> Result<Vec<Block<'_>>> {
    let mut blocks: Vec<Block> = Vec::new();
    for (line, content) in (1..).zip(text.lines()) {
        // Files that were joined without a line break leave a directive behind the last brace.
        let marked = content.split_once(MARK).filter(|(before, _)| !before.contains("//") && !before.ends_with('/'));
        let code = marked.map_or(content, |(before, _)| before);
        if let Some(block) = blocks.last_mut().filter(|block| !block.body.is_empty() || !code.trim().is_empty()) {
            if block.body.is_empty() {
                block.body_line = line;
            }
            block.body.extend([code, "\n"]);
        }
        let Some((_, directive)) = marked else { continue };
        let directive = directive.split("//").next().unwrap_or_default().trim();
        let (word, value) = directive.split_once(char::is_whitespace).unwrap_or((directive, ""));
        let directive = Directive { line, word, value: value.trim() };
        match blocks.last_mut().filter(|block| block.body.is_empty()) {
            Some(block) => block.directives.push(directive),
            None => blocks.push(Block { directives: vec![directive], ..Block::default() }),
        }
        ensure!(blocks.len() <= MAX_BLOCKS, Model, "line {line}: more than {MAX_BLOCKS} passes and textures");
    }
    Ok(blocks)
}
