//! Help, wrong usage and the list of devices.

use crate::common::{Run, Scratch};

#[test]
fn help_is_grouped_and_has_examples() {
    let help = Scratch::new().upframe("--help").succeeds().text();
    for part in ["Upscaling:", "Interpolation:", "Encoding:", "GPU:", "Examples:", "devices"] {
        assert!(help.contains(part), "{part} is not in:\n{help}");
    }
    assert!(!help.contains('\x1b'));
}

#[test]
fn wrong_usage_has_status_2_and_shows_a_right_value() {
    let scratch = Scratch::new();
    for (arguments, advice) in [
        ("in.mkv out.mkv", "the output after -o"),
        ("a.mkv b.mkv -o out.mkv", "several inputs need a folder"),
        ("in.mkv -o out.mkv --fps fast", "60000/1001"),
        ("in.mkv -o out.mkv --size 2160", "x2160"),
        ("in.mkv -o out.mkv -s 2 --size x2160", "cannot be used with"),
        ("in.mkv -o out.mkv --scene-threshold 5", "--fps"),
        ("in.mkv -o out.mkv --vram lots", "512M"),
    ] {
        scratch.upframe(arguments).exits(2).says(advice);
    }
}

#[test]
#[cfg(not(feature = "cluster"))]
fn the_cluster_commands_say_how_to_get_them() {
    for command in ["submit in.mkv -o out.mkv --follow", "worker --root ."] {
        Scratch::new().upframe(command).exits(2).says("--features cluster");
    }
}
