//! `upframe bench`

use serde_json::Value;

use crate::common::{Run, Scratch};

#[test]
fn it_counts_the_models_arithmetic_loops_the_input_and_writes_nothing() {
    ["cpu", "software"].into_iter().for_each(check);
}

fn check(device: &str) {
    let scratch = Scratch::new();
    scratch.ffmpeg("-f lavfi -i testsrc2=48x32:4:1 -c:v ffv1 in.mkv").succeeds();
    let text = scratch.upframe("bench in.mkv -m lite --frames 7 --json --device").arg(device).succeeds().text();
    let report: Value = serde_json::from_str(&text).unwrap();
    assert_eq!((&report["frames"], &report["target"]["width"]), (&7.into(), &96.into()));
    let weights = 9 * (3 * 32 + 6 * 32 * 32 + 32 * 12);
    assert_eq!(report["flop"], f64::from(2 * weights * 48 * 32));
    let kernels = report["kernels"].as_array().unwrap();
    let inner = kernels.iter().find(|kernel| kernel["kernel"] == "conv 3x3 32>32 48x32").unwrap();
    assert_eq!(inner["runs"], 6);
    // Each run reads and writes 32 channels of f16.
    assert_eq!(inner["bytes"].as_u64(), (device == "software").then_some(6 * 2 * 32 * 2 * 48 * 32));
    assert_eq!(scratch.names(), ["in.mkv"]);

    let table = scratch.upframe("bench in.mkv -m lanczos --device").arg(device).succeeds().text();
    assert!(table.contains("device time for one frame") && table.contains("over 4 frames"), "{table}");
}
