//! The text of a `.param` file: layers, their blobs and their numbered settings.

use std::cell::Cell;
use std::collections::BTreeMap;

use crate::error::{Result, bail, ensure, error};
use crate::import::excerpt;
use crate::model::shape::MAX_NODES;

pub(super) const MAGIC: &str = "7767517";

/// The key `ARRAY_KEYS - k` holds an array for key `k`, with its length first.
const ARRAY_KEYS: i64 = -23300;

/// Shape hints, and which of ncnn's own optimisations to switch off. Neither changes a result.
const HINT_KEYS: [i64; 2] = [30, 31];

pub(super) struct Layer {
    pub line: usize,
    pub kind: String,
    pub name: String,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    settings: BTreeMap<i64, Setting>,
}

struct Setting {
    values: Vec<f64>,
    was_read: Cell<bool>,
}

pub(super) fn parse(text: &str) -> Result<Vec<Layer>> {
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    let mut lines = (1..).zip(text.split(line_end).map(str::trim)).filter(|(_, line)| !line.is_empty());
    ensure!(lines.next().is_some_and(|(_, line)| line == MAGIC), Model, "its first line is not ncnn's {MAGIC}");
    let count = lines.next().and_then(|(_, line)| line.split_whitespace().next()?.parse::<usize>().ok());
    let count = count.ok_or_else(|| error!(Model, "its second line does not give the number of layers"))?;
    ensure!(count <= MAX_NODES, Model, "it has {count} layers; at most {MAX_NODES} are supported");

    let parse_line = |(line, text)| Layer::parse(line, text).map_err(|cause| cause.within(format_args!("line {line}")));
    let layers = lines.by_ref().take(count).map(parse_line).collect::<Result<Vec<_>>>()?;
    ensure!(layers.len() == count, Model, "it ends after {} of its {count} layers; download it again", layers.len());
    ensure!(lines.next().is_none(), Model, "it has more than the {count} layers that its second line announces");
    Ok(layers)
}

impl Layer {
    fn parse(line: usize, text: &str) -> Result<Self> {
        let mut words = text.split_whitespace();
        let mut word = || words.next().map(str::to_owned).ok_or_else(|| error!(Model, "the layer is cut short"));
        let (kind, name) = (excerpt(&word()?), excerpt(&word()?));
        let counts = [word()?, word()?].map(|count| count.parse::<u16>());
        let [Ok(inputs), Ok(outputs)] = counts else { bail!(Model, "the layer's blob counts are not numbers") };
        let inputs = (0..inputs).map(|_| word()).collect::<Result<_>>()?;
        let outputs = (0..outputs).map(|_| word()).collect::<Result<_>>()?;

        let mut settings = BTreeMap::new();
        for word in words {
            let (key, values) = parse_setting(word)
                .ok_or_else(|| error!(Model, "{kind} layer {name}: cannot read the setting {}", excerpt(word)))?;
            settings.insert(key, Setting { values, was_read: Cell::new(HINT_KEYS.contains(&key)) });
        }
        Ok(Self { line, kind, name, inputs, outputs, settings })
    }

    pub fn array(&self, key: i64) -> &[f64] {
        self.settings.get(&key).map_or(&[], |setting| {
            setting.was_read.set(true);
            &setting.values
        })
    }

    pub fn float(&self, key: i64, default: f32) -> Result<f32> {
        match self.array(key) {
            [] => Ok(default),
            &[value] => Ok(value as f32),
            _ => bail!(Model, "setting {key} should be one number"),
        }
    }

    /// A whole number that is not negative.
    pub fn count(&self, key: i64, default: u32) -> Result<u32> {
        match self.array(key) {
            [] => Ok(default),
            &[value] if f64::from(value as u32) == value => Ok(value as u32),
            values => bail!(Model, "setting {key}={} is not supported", values[0]),
        }
    }

    /// Insists on the one value of a setting that is supported, which is also its default.
    pub fn require(&self, key: i64, value: u32, otherwise: &str) -> Result<()> {
        ensure!(self.float(key, value as f32)? == value as f32, Model, "{otherwise} (setting {key}) is not supported");
        Ok(())
    }

    /// Refuses any setting that nothing has asked for, so that none is silently ignored.
    pub fn ensure_all_read(&self) -> Result<()> {
        match self.settings.iter().find(|(_, setting)| !setting.was_read.get()) {
            Some((key, _)) => bail!(Model, "setting {key} is not supported"),
            None => Ok(()),
        }
    }
}

fn parse_setting(word: &str) -> Option<(i64, Vec<f64>)> {
    let (key, values) = word.split_once('=')?;
    let key = i64::from(key.parse::<i32>().ok()?);
    let mut values = values.trim_end_matches(',').split(',').map(|v| v.parse().ok()).collect::<Option<Vec<f64>>>()?;
    if key > ARRAY_KEYS {
        return Some((key, values));
    }
    let length = values.remove(0);
    (length == values.len() as f64).then_some((ARRAY_KEYS - key, values))
}
