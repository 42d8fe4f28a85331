//! Anime4K against libplacebo's pictures.
//!
//! `UPFRAME_TEST_ANIME4K` names mode A's file, which is the only one that `tools/test` and CI can fetch. The test of
//! the other six modes is ignored unless it is asked for. It needs their files beside mode A's, as they are in
//! Video2X's `models/libplacebo`.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::pictures;
use crate::common::{Run, Scratch, psnr, skip, test_data};

fn mode_a() -> Option<PathBuf> {
    let path = std::env::var_os("UPFRAME_TEST_ANIME4K").map(|path| std::path::absolute(path).unwrap());
    if path.is_none() {
        skip("UPFRAME_TEST_ANIME4K does not name Anime4K_ModeA.glsl; tools/test fetches it");
    }
    path
}

fn upscale(shader: &Path, input: &Path, options: &str) -> Vec<u8> {
    let scratch = Scratch::new();
    scratch.upframe(&format!("-o out.png {options} -m")).args([shader, input]).succeeds();
    pictures::read(&scratch.path("out.png")).1
}

/// Runs the manifest's rows for mode A, or else for all the other modes. There must be `rows` of them.
fn check_rows(is_mode_a: bool, rows: usize) {
    let (Some(mode_a), Some(folder)) = (mode_a(), test_data("reference")) else { return };
    let manifest = std::fs::read_to_string(folder.join("manifest.tsv")).unwrap();
    let lines = manifest.lines().filter_map(|line| line.strip_prefix("libplacebo/"));
    let mut ratios = Vec::new();
    for line in lines.filter(|line| line.starts_with("anime4k-v4-a.glsl") == is_mode_a) {
        let [name, input, parameters, output, _] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let shader = if is_mode_a { mode_a.clone() } else { mode_a.with_file_name(name) };
        let scale = parameters.split(';').find_map(|pair| pair.strip_prefix("scale=")).unwrap();
        let actual = upscale(&shader, &folder.join(input), &format!("-s {scale}"));
        let ratio = psnr(&actual, &pictures::read(&folder.join(output)).1);
        writeln!(std::io::stderr().lock(), "{ratio:5.1} dB: {output}").unwrap();
        ratios.push(ratio);
    }
    assert_eq!(ratios.len(), rows);
    assert!(ratios.iter().all(|&ratio| ratio >= 45.0), "{ratios:?}");
}

#[test]
fn mode_a_matches_libplacebo() {
    check_rows(true, 8);
}

#[test]
#[ignore = "needs Video2X's models/libplacebo, which CI cannot fetch"]
fn the_other_six_modes_match_libplacebo() {
    check_rows(false, 18);
}

/// At 3x, mode A also shrinks the picture between its networks, to a size that is no whole multiple.
#[test]
fn tiles_match_the_whole_frame() {
    let Some(mode_a) = mode_a() else { return };
    let scratch = Scratch::new();
    let pattern = |x: i32, y: i32| super::input(x / 3 % super::WIDTH, (x / 7 + y / 2) % super::HEIGHT);
    pictures::write(&scratch.path("in.png"), 250, 12, &super::samples(250, 12, pattern));
    let [whole, tiled] = ["-s 3", "-s 3 --tile 70"].map(|options| upscale(&mode_a, &scratch.path("in.png"), options));
    let ratio = psnr(&whole, &tiled);
    assert!(ratio >= 55.0, "{ratio}");
}
