//! The server's log: one event for each thing that happens, with fields for programs and a message for people.

use std::fmt::Display;
use std::sync::OnceLock;
use std::time::SystemTime;

use log::Level;
use serde_json::Value;

static WRITE_JSON: OnceLock<fn(&Value)> = OnceLock::new();

/// Without this, only the messages are logged.
pub(crate) fn use_json(write: fn(&Value)) {
    WRITE_JSON.get_or_init(|| write);
}

/// Seconds since 1970, to the millisecond.
pub(super) fn unix_seconds(time: SystemTime) -> f64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as f64 / 1000.0
}

pub(super) fn now() -> f64 {
    unix_seconds(SystemTime::now())
}

pub(super) fn write(level: Level, event: &str, mut fields: Value, message: impl Display) {
    let Some(write) = WRITE_JSON.get() else { return log::log!(level, "{message}") };
    if log::log_enabled!(level) {
        fields["time"] = now().into();
        fields["level"] = level.as_str().to_lowercase().into();
        fields["event"] = event.into();
        fields["message"] = message.to_string().into();
        write(&fields);
    }
}

/// For a fault that no request or job is there to be told of.
pub(super) fn warn(message: impl Display) {
    write(Level::Warn, "warning", serde_json::json!({}), message);
}
