//! `upframe devices`

use serde_json::{Value, json};

use super::output::print;
use crate::error::Result;
use crate::job::runtime::devices::{self, DeviceInfo};

/// List the GPUs, or say why none is found
#[derive(clap::Args)]
pub(super) struct Args {
    /// Print one JSON object for each device
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: Args) -> Result<()> {
    for (number, device) in devices::list()?.iter().enumerate() {
        print(if args.json { format!("{}\n", as_json(number, device)) } else { as_text(number, device) })?;
    }
    Ok(())
}

pub(super) fn as_text(number: usize, device: &DeviceInfo) -> String {
    let DeviceInfo { name, driver, backend, .. } = device;
    let kind = if device.software { "software" } else { "GPU" };
    let f16 = if device.f16 { "f16" } else { "f32 only" };
    let matrix = device.matrices.first().map_or("no".to_owned(), |kind| format!("{}x{}x{}", kind.m, kind.n, kind.k));
    let memory = device.memory.map_or(String::new(), |bytes| format!("{} MiB, ", bytes >> 20));
    let binding = device.max_binding.div_ceil(1 << 20);
    format!(
        "{number}  {name}\n   {kind}, {backend}, {driver}\n   {f16}, {matrix} matrix units, {memory}buffers up to {binding} MiB\n"
    )
}

pub(super) fn as_json(number: usize, device: &DeviceInfo) -> Value {
    let DeviceInfo { name, driver, backend, software, f16, matrices, memory, .. } = device;
    json!({
        "number": number, "name": name, "driver": driver, "backend": backend,
        "software": software, "f16": f16, "matrix": matrices.first().map(|kind| kind.k), "memory_bytes": memory,
    })
}
