//! A script's arguments. They are the command line's options, and go through its parser.

use std::ffi::CStr;

use serde_json::Value;
use upframe::Options;

use self::Type::{Float, Int, Switch, Text, Texts};
use crate::host::{Map, Result};

/// Python turns any value into text where text is declared, so `fps=60` and `device=1` work.
#[derive(Clone, Copy)]
pub enum Type {
    Switch,
    Int,
    Float,
    Text,
    Texts,
}

/// Scripts may give arguments by position, so new ones go at the end.
type Arguments = &'static [(&'static CStr, Type)];

pub const UPSCALE: Arguments = &[
    (c"model", Texts),
    (c"scale", Float),
    (c"size", Text),
    (c"strength", Float),
    (c"grain", Text),
    (c"colour_fix", Switch),
    (c"color_fix", Switch),
    (c"colour", Text),
    (c"color", Text),
    (c"tonemap", Switch),
];

pub const INTERPOLATE: Arguments = &[(c"fps", Text), (c"model", Text), (c"half_flow", Switch)];

const SHARED: Arguments = &[
    (c"scene_threshold", Text),
    (c"device", Texts),
    (c"workers", Int),
    (c"tile", Int),
    (c"vram", Text),
    (c"precision", Text),
    (c"kernels", Text),
    (c"offline", Switch),
];

/// The output's format. The command line has no option that takes VapourSynth's numbers.
pub const FORMAT: &CStr = c"format";

pub fn declaration(own: Arguments) -> String {
    let declare = |(name, kind): &(&CStr, Type)| {
        let kind = match kind {
            Switch | Int => "int",
            Float => "float",
            Text => "data",
            Texts => "data[]",
        };
        format!("{}:{kind}:opt;", name.to_string_lossy())
    };
    own.iter().chain(&[(FORMAT, Int)]).chain(SHARED).map(declare).collect()
}

pub fn upscaling(given: Map<'_>) -> Result<Options> {
    let mut options = Options::from_json(&Value::Object(table(UPSCALE, given)?).to_string())?;
    // To the parser, a switch that is off is one that is not given.
    options.colour_fix = given.int(c"colour_fix").or(given.int(c"color_fix")).map(|is_on| is_on != 0);
    Ok(options)
}

pub fn interpolation(given: Map<'_>) -> Result<Options> {
    let mut table = table(INTERPOLATE, given)?;
    table.entry("fps").or_insert("2x".into());
    if let Some(model) = table.remove("model") {
        table.insert("interp_model".into(), model);
    }
    Ok(Options::from_json(&Value::Object(table).to_string())?)
}

fn table(own: Arguments, given: Map<'_>) -> Result<serde_json::Map<String, Value>> {
    let mut table = serde_json::Map::new();
    for &(key, kind) in own.iter().chain(SHARED) {
        let name = key.to_string_lossy();
        let texts = given.texts(key).map(str::from_utf8).collect::<std::result::Result<Vec<_>, _>>();
        let texts = texts.map_err(|_| format!("{name} is not UTF-8"))?;
        let value = match kind {
            Switch => given.int(key).map(|is_on| Value::from(is_on != 0)),
            Int => given.int(key).map(Value::from),
            // As text, because JSON would turn a number that is not finite into "not given".
            Float => given.float(key).map(|number| number.to_string().into()),
            _ if texts.is_empty() => None,
            Texts if key == c"model" => Some(texts.into()),
            Text | Texts => Some(texts.join(",").into()),
        };
        table.extend(value.map(|value| (name.into_owned(), value)));
    }
    Ok(table)
}
