//! Splits a hook file into blocks, and reads the directives of its passes.

use std::str::FromStr;
use std::sync::Arc;

use super::{Formula, Hook, MAX_BINDS, MAX_BLOCKS, Stage, Table};
use crate::error::{Error, Result, bail, ensure, error};
use crate::model::excerpt;

const MARK: &str = "//!";
const MAX_NAME_BYTES: usize = 64;

/// In pixels. Real ones are below two.
const MAX_OFFSET: f32 = 16.0;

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

pub(super) fn blocks(text: &str) -> Result<(Vec<Hook>, Vec<Arc<Table>>)> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{feff}', "");
    let (mut hooks, mut tables) = (Vec::new(), Vec::new());
    for block in split(&text)? {
        if block.directives.iter().any(|directive| directive.word == "TEXTURE") {
            tables.push(Arc::new(Table::parse(&block)?));
        } else {
            hooks.push(hook(block)?);
        }
    }
    ensure!(!hooks.is_empty(), Model, "has no pass: each starts with a line such as {MARK}HOOK MAIN");
    Ok((hooks, tables))
}

fn split(text: &str) -> Result<Vec<Block<'_>>> {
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

fn hook(block: Block<'_>) -> Result<Hook> {
    let mut hook = Hook { code: block.body, code_line: block.body_line, ..Hook::default() };
    let mut absent = None;
    for directive in &block.directives {
        let Directive { line, word, value } = *directive;
        match word {
            "DESC" => hook.description = Some(excerpt(value)),
            "HOOK" => match Stage::named(value) {
                Some(stage) if hook.stages.contains(&stage) => {}
                Some(stage) => hook.stages.push(stage),
                None if Stage::is_known(value) => absent = Some(directive),
                None => return Err(directive.needs("a stage, such as MAIN, LUMA or OUTPUT")),
            },
            "BIND" if hook.binds.len() == MAX_BINDS => {
                return Err(directive.refuse(format_args!("is one too many: a pass may bind {MAX_BINDS} textures")));
            }
            "BIND" => hook.binds.push((directive.name()?, line)),
            "SAVE" => hook.save = Some(directive.name()?),
            "WIDTH" => hook.size[0] = Some(Formula::parse(directive)?),
            "HEIGHT" => hook.size[1] = Some(Formula::parse(directive)?),
            "WHEN" => hook.when = Some(Formula::parse(directive)?),
            "COMPONENTS" => match value.parse() {
                Ok(components @ 1..=4) => hook.components = Some(components),
                _ => return Err(directive.needs("a number from 1 to 4")),
            },
            "OFFSET" if value == "ALIGN" => hook.aligns = true,
            "OFFSET" => match directive.numbers::<f32>().as_deref() {
                Some(&[x, y]) if x.abs() <= MAX_OFFSET && y.abs() <= MAX_OFFSET => hook.offset = [x, y],
                _ => return Err(directive.needs(&format!("ALIGN, or two numbers within {MAX_OFFSET} of zero"))),
            },
            _ => return Err(directive.unsupported("a pass")),
        }
    }
    let line = block.directives[0].line;
    match absent {
        _ if !hook.stages.is_empty() => {}
        Some(directive) => {
            return Err(directive.refuse(format_args!("{} is not supported: shaders see only colour", directive.value)));
        }
        None => bail!(Model, "line {line}: this pass has no {MARK}HOOK; a pass's directives must stand together"),
    }
    ensure!(!hook.code.is_empty(), Model, "line {line}: this pass has no code; the file may be cut short");
    Ok(hook)
}
