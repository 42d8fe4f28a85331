//! `upframe completions`

use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;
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

pub(super) fn run(args: Args) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "upframe", &mut script);
    super::print(script)
}
