//! Keeps what trials have found, so that each runs once.

use serde::Serialize;

use crate::error::{ErrorKind, Result};
use crate::gpu::device::Context;
use crate::model::sha256_hex;

/// A trial's figure. It is kept on disk, and a failure of the kernels for as long as the device is open.
pub(super) fn remembered(
    context: &Context,
    subject: impl Serialize,
    trial: impl FnOnce() -> Result<f64>,
) -> Result<f64> {
    let name = format!("trial-{}", &sha256_hex(&[serde_json::to_vec(&subject).expect("plain data")])[..16]);
    if let Some(known) = context.trials.lock().get(&name) {
        return known.clone();
    }
    let stored = context.disk_cache.read(&name).and_then(|bytes| Some(f64::from_le_bytes(bytes.try_into().ok()?)));
    let outcome =
        stored.map_or_else(|| trial().inspect(|figure| context.disk_cache.write(&name, &figure.to_le_bytes())), Ok);
    if outcome.as_ref().err().is_none_or(|cause| cause.kind() == ErrorKind::Gpu) {
        context.trials.lock().insert(name, outcome.clone());
    }
    outcome
}
