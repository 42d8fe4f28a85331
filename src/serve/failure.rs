//! Why a request or a job failed, as the API tells it.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::{Error, ErrorKind};

/// The kinds of a job's errors, and then those that only a request can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ErrorKind)]
pub(super) enum Kind {
    Usage,
    Input,
    Model,
    Output,
    Gpu,
    OutOfMemory,
    DeviceLost,
    Cancelled,
    Internal,
    BadRequest,
    Unauthorized,
    Forbidden,
    NotFound,
    Exists,
    Conflict,
    TooLarge,
    Busy,
}

/// A kind for programs, and a message for people.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Error)]
pub(super) struct Failure {
    pub kind: Kind,
    pub message: String,
}

pub(super) type Result<T> = std::result::Result<T, Failure>;

impl Kind {
    pub fn because(self, message: impl Display) -> Failure {
        Failure { kind: self, message: message.to_string() }
    }
}

impl Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message.fmt(formatter)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        serde_json::from_value(error.kind().name().into()).unwrap_or(Kind::Internal).because(error)
    }
}

/// For what stops the server from starting, and so decides its exit status.
impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let is_usage = matches!(failure.kind, Kind::Usage | Kind::Forbidden | Kind::NotFound);
        Self::new(if is_usage { ErrorKind::Usage } else { ErrorKind::Output }, failure)
    }
}

impl From<serde_json::Error> for Failure {
    fn from(cause: serde_json::Error) -> Self {
        Kind::Internal.because(format_args!("a record or message cannot be read: {cause}"))
    }
}

/// Returns early with a [`Failure`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        if !$condition {
            return Err($crate::serve::failure::Kind::$kind.because(format_args!($($message)+)));
        }
    };
}

pub(super) use require;
