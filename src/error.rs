//! The one error type: a kind that programs can act on, and a message for people.

use std::fmt::Display;

/// What went wrong, broadly enough to decide whether trying again can help.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The options are wrong or contradict each other.
    Usage,
    /// The input cannot be read, or is damaged or unsuitable.
    Input,
    /// The model cannot be found, read or run.
    Model,
    /// The output cannot be encoded or written.
    Output,
    /// No device can do the work, or the device reported an error.
    Gpu,
    /// The device's memory is too small, even for the smallest tiles.
    OutOfMemory,
    /// The device stopped working; a new one may succeed.
    DeviceLost,
    /// The caller asked to stop.
    Cancelled,
    /// A fault in upframe itself.
    Internal,
}

impl ErrorKind {
    /// As JSON spells it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Usage => "usage",
            Self::Input => "input",
            Self::Model => "model",
            Self::Output => "output",
            Self::Gpu => "gpu",
            Self::OutOfMemory => "out_of_memory",
            Self::DeviceLost => "device_lost",
            Self::Cancelled => "cancelled",
            Self::Internal => "internal",
        }
    }
}

/// A failure, with a message that names the file or node and the cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    /// The system refused a read, so the same file may be readable later or from another machine.
    pub(crate) from_storage: bool,
    /// The same work may succeed in f32.
    pub(crate) is_overflow: bool,
}

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), from_storage: false, is_overflow: false }
    }

    /// The system's refusal to read a file, as opposed to a fault in what the file holds.
    pub(crate) fn unreadable(kind: ErrorKind, file: impl Display, cause: impl Display) -> Self {
        Self { from_storage: true, ..Self::new(kind, format_args!("{file}: cannot be read: {cause}")) }
    }

    /// A frame is wrong, because a number in its making outgrew f16.
    pub(crate) fn overflow() -> Self {
        Self { is_overflow: true, ..Self::new(ErrorKind::Model, "the network's numbers overflow f16") }
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Puts the file, node or step that failed in front of the message.
    pub(crate) fn within(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

/// Makes an [`Error`] of a kind from a format string: `error!(Model, "no layer {name}")`.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format_args!($($message)+))
    };
}

/// Returns early with an [`Error`].
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error::error!($($error)+))
    };
}

/// Returns early with an [`Error`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            $crate::error::bail!($($error)+);
        }
    };
}

pub(crate) use {bail, ensure, error};
