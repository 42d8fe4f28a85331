//! Reads the blocks of a hook file as passes and tables.

use std::sync::Arc;

use super::directive::{Block, Directive, MARK, split};
use super::formula::Formula;
use super::hook::Hook;
use super::stage::Stage;
use super::table::Table;
use crate::error::{Result, bail, ensure};
use crate::model::excerpt;

/// As in mpv; also the fewest textures that any device lets one kernel sample.
const MAX_BINDS: usize = 16;

/// In pixels. Real ones are below two.
const MAX_OFFSET: f32 = 16.0;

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
