//! Random networks, exported and run by onnxruntime, against the reference evaluator.

use std::io::Write;
use std::process::Command;

use rayon::prelude::*;

use crate::frame::Format;
use crate::model::reference;
use crate::plan::tests::graphs::{random_convolution, random_graph};
use crate::plan::tests::{noise, tensor};

#[test]
fn onnxruntime_gives_each_operators_result() {
    let Some(python) = std::env::var_os("UPFRAME_TEST_ONNXRUNTIME") else {
        assert!(std::env::var_os("CI").is_none(), "cannot skip in CI: UPFRAME_TEST_ONNXRUNTIME is not set");
        return writeln!(std::io::stderr(), "SKIPPED the ONNX export: UPFRAME_TEST_ONNXRUNTIME is not set").unwrap();
    };
    let cases = (0..24).map(random_convolution).chain((0..48).map(random_graph)).enumerate();
    // ONNX cannot mirror more of a frame than there is.
    let cases: Vec<_> = cases.filter(|(_, (_, size))| size.width.min(size.height) > 8).collect();
    assert!(cases.len() > 30);
    cases.into_par_iter().for_each(|(number, (model, size))| {
        let (folder, input) = (tempfile::tempdir().unwrap(), tensor(&noise(Format::rgb(size, 16), 1)));
        let [onnx, frames] = ["m.onnx", "in"].map(|name| folder.path().join(name));
        std::fs::write(&onnx, super::checked_at(&model, size).unwrap()).unwrap();
        std::fs::write(&frames, bytemuck::cast_slice(&input.data)).unwrap();
        let mut command = Command::new(&python);
        command.arg("tests/data/models/run_onnx.py").args([onnx, frames]).args([&size.width.to_string(), "0"]);
        let output = command.output().unwrap();
        assert!(output.status.success(), "case {number}: {}", String::from_utf8_lossy(&output.stderr));
        let (made, expected): (Vec<f32>, _) =
            (bytemuck::pod_collect_to_vec(&output.stdout), reference::run(&model.graph, &input, None, 0.0).data);
        assert_eq!(made.len(), expected.len(), "case {number}");
        let is_close = |(made, expected): (&f32, &f32)| (made - expected.clamp(0.0, 1.0)).abs() <= 5e-5;
        assert!(made.iter().zip(expected.iter()).all(is_close), "case {number}");
    });
}
