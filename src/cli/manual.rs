//! `upframe manual`

use std::io;

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::output::print;
use crate::error::{Result, error};

const EXAMPLES: &str = "\
Examples:
  upframe manual | man -l -
  upframe manual > ~/.local/share/man/man1/upframe.1";

/// Print the man page, which covers every command
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {}

pub(super) fn run(upframe: Command) -> Result<()> {
    print(page(upframe).map_err(|cause| error!(Internal, "cannot make the man page: {cause}"))?)
}

fn page(upframe: Command) -> io::Result<Vec<u8>> {
    let mut upframe = upframe.disable_help_subcommand(true);
    upframe.build();
    let mut page = Vec::new();
    let man = Man::new(upframe.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    describe("SYNOPSIS", &upframe, &mut page)?;
    Ok(page)
}

/// One section for the command, and one for each command under it.
fn describe(heading: &str, command: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    let mut roff = Roff::new();
    roff.control("SH", [heading]);
    verbatim(&mut roff, command.clone().render_usage().to_string().trim_start_matches("Usage: "));
    if let Some(about) = command.get_long_about().or(command.get_about()) {
        roff.control("PP", []).text([roman(about.to_string())]);
    }
    roff.to_writer(page)?;

    // The groups of options are sections in clap_mangen's pages, and subsections in this one.
    let mut options = Vec::new();
    Man::new(command.clone()).render_options_section(&mut options)?;
    page.extend(String::from_utf8_lossy(&options).replace("\n.SH ", "\n.SS ").bytes());

    if let Some(examples) = command.get_after_help() {
        verbatim(Roff::new().control("PP", []), &examples.to_string()).to_writer(page)?;
    }
    for child in command.get_subcommands().filter(|child| !child.is_hide_set()) {
        describe(&child.get_bin_name().unwrap_or_default().to_uppercase(), child, page)?;
    }
    Ok(())
}

fn verbatim<'a>(roff: &'a mut Roff, text: &str) -> &'a mut Roff {
    roff.control("nf", []).text([roman(text.replace("\n       upframe", "\nupframe"))]).control("fi", [])
}
