//! `upframe submit` and `upframe worker`, in a build that lacks them.

use std::ffi::OsString;

use crate::error::{Result, bail};

/// For clusters on Temporal; needs a build with `--features cluster`
#[derive(clap::Args)]
pub(super) struct Args {
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
    _ignored: Vec<OsString>,
}

pub(super) fn run(_: Args) -> Result<()> {
    bail!(
        Usage,
        "this upframe was built without `submit` and `worker`. To get them, run `cargo install --locked --path . \
         --features cluster` in its source folder. `upframe plan`, `run-chunk` and `join` spread a job over \
         machines without them"
    )
}
