//! Shell completions and the man page.

use crate::common::{Run, Scratch};

#[test]
fn bash_completes_an_options_values() {
    let scratch = Scratch::new();
    std::fs::write(scratch.path("script"), scratch.upframe("completions bash").succeeds().stdout).unwrap();
    let press_tab = "source ./script; COMP_WORDS=(upframe --kernels p); COMP_CWORD=2; _upframe upframe p --kernels; \
                     echo ${COMPREPLY[@]}";
    assert_eq!(scratch.command("bash", "-c").arg(press_tab).succeeds().text(), "portable\n");
}

#[test]
fn every_shell_and_the_man_page_cover_the_commands_options() {
    for command in ["completions zsh", "completions fish", "completions powershell", "completions elvish", "manual"] {
        let text = Scratch::new().upframe(command).succeeds().text().replace(r"\-", "-");
        for option in ["interp-model", "enlarge-first", "rife-uhd"] {
            assert!(text.contains(option), "{command} lacks {option}");
        }
    }
}
