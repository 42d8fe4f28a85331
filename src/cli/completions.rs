//! `upframe completions`

use clap_complete::Shell;

use super::output::print;
use crate::error::Result;

const EXAMPLES: &str = "\
Examples:
  upframe completions bash > ~/.local/share/bash-completion/completions/upframe
  upframe completions zsh > ~/.zfunc/_upframe
  upframe completions fish > ~/.config/fish/completions/upframe.fish";

/// Print a script that completes upframe's options in a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The shell that will read it
    shell: Shell,
}

pub(super) fn run(args: Args, mut upframe: clap::Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut upframe, "upframe", &mut script);
    print(script)
}
