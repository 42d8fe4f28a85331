//! `upframe convert`

use std::fs;

use serde_json::json;

use super::{fixture, info, isolated};
use crate::common::{Run, Scratch, test_data};

/// A scratch folder with `m.param` and `m.bin` in it.
fn with_ncnn_model() -> Scratch {
    let scratch = Scratch::new();
    for extension in ["param", "bin"] {
        fs::copy(fixture(&format!("ncnn/layers.{extension}")), scratch.path("m").with_extension(extension)).unwrap();
    }
    scratch
}

#[test]
fn every_way_to_name_a_model_gives_the_same_file() {
    let scratch = with_ncnn_model();
    let convert = |source: &str| isolated(&scratch, &format!("convert {source} -o -")).succeeds().stdout;
    let bytes = convert("m.param");
    for source in ["m.param", "m.bin", "m", "."] {
        assert!(convert(source) == bytes, "{source}");
    }
    isolated(&scratch, "convert m.param -o out.safetensors").succeeds().says("a 2x upscaler");
    assert!(fs::read(scratch.path("out.safetensors")).unwrap() == bytes);
    // The format is told from the content, and converting again changes nothing.
    fs::write(scratch.path("misnamed.pth"), &bytes).unwrap();
    assert!(convert("misnamed.pth") == bytes);
    isolated(&scratch, "convert . -o -").exits(1).says("this folder holds 3 models");
}

#[test]
fn the_file_is_plain_safetensors_with_one_metadata_key() {
    let scratch = Scratch::new();
    let source = fixture("onnx/attention-dynamo.onnx");
    let bytes = isolated(&scratch, "convert -o - --licence CC0-1.0").arg(source).succeeds().stdout;
    let (_, index) = safetensors::SafeTensors::read_metadata(&bytes).unwrap();
    let metadata = index.metadata().as_ref().unwrap();
    assert_eq!(metadata.keys().collect::<Vec<_>>(), ["upframe"]);
    let header: serde_json::Value = serde_json::from_str(&metadata["upframe"]).unwrap();
    let facts = ["version", "kind", "scale", "licence"].map(|key| header[key].clone());
    assert_eq!(facts, [json!(2), json!("upscale"), json!(3), json!("CC0-1.0")]);
}

#[test]
fn nothing_is_replaced_without_leave_and_never_the_source() {
    let scratch = with_ncnn_model();
    fs::write(scratch.path("out"), "mine").unwrap();
    isolated(&scratch, "convert m.param -o out").exits(1).says("add -y");
    assert_eq!(fs::read(scratch.path("out")).unwrap(), b"mine");
    for source in ["m.param", "./m.bin"] {
        isolated(&scratch, &format!("convert m.param -y -o {source}")).exits(2).says("is the model being converted");
    }
    isolated(&scratch, "convert m.param -o missing/out").exits(1).says("cannot write missing/out");
    isolated(&scratch, "convert m.param -o out -y").succeeds();
    assert_eq!(info(&scratch, "out")["scales"], json!([2]));
}

#[test]
fn a_name_that_promises_another_format_is_refused() {
    let scratch = with_ncnn_model();
    for output in ["out.pb", "out.PTH", "out.param", "out.glsl", "out.safetensors.gz"] {
        isolated(&scratch, &format!("convert m.param -o {output}")).exits(2).says("only safetensors");
    }
    assert_eq!(scratch.names(), ["m.bin", "m.param"]);
}

#[test]
fn an_exported_network_imports_again_and_shaders_are_refused() {
    let scratch = Scratch::new();
    scratch.ffmpeg("-f lavfi -i testsrc2=38x22 -frames:v 1 in.png").succeeds();
    isolated(&scratch, "convert lite -o m.ONNX").succeeds().says("a 2x upscaler");
    let [ours, again] = ["lite", "m.ONNX"].map(|model| {
        isolated(&scratch, &format!("in.png -o out.png -y --device cpu -m {model}")).succeeds();
        scratch.decode("out.png", "rgb24")
    });
    assert!(ours.len() == again.len() && ours.iter().zip(again).all(|(a, b)| a.abs_diff(b) <= 1));

    fs::write(scratch.path("s.glsl"), "//!HOOK MAIN\n//!BIND HOOKED\nvec4 hook() { return vec4(1); }").unwrap();
    isolated(&scratch, "convert s.glsl -o s.onnx").exits(2).says("no ONNX form");
    assert!(!scratch.path("s.onnx").exists());
}

#[cfg(unix)]
#[test]
fn a_replaced_file_keeps_its_links_and_its_mode() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let scratch = with_ncnn_model();
    symlink("private", scratch.path("link")).unwrap();
    isolated(&scratch, "convert m.param -o link").exits(1).says("not a regular file");
    fs::write(scratch.path("private"), "").unwrap();
    fs::set_permissions(scratch.path("private"), PermissionsExt::from_mode(0o600)).unwrap();
    isolated(&scratch, "convert m.param -o link -y").succeeds();
    assert_eq!(info(&scratch, "private")["scales"], json!([2]));
    assert_eq!(scratch.path("private").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_bad_source_is_named_and_leaves_nothing() {
    let scratch = with_ncnn_model();
    let convert = |source: &str| isolated(&scratch, &format!("convert {source} -o out.safetensors")).exits(1);
    fs::write(scratch.path("m.bin"), "version https://git-lfs.github.com/spec/v1\n").unwrap();
    convert("m.param").says("m.bin: is a Git LFS pointer");
    fs::remove_file(scratch.path("m.bin")).unwrap();
    convert("m.param").says("m.bin: cannot be read");
    convert("absent.onnx").says("absent.onnx: there is no such file");
    fs::File::create(scratch.path("huge.pth")).unwrap().set_len(600 << 20).unwrap();
    convert("huge.pth").says("huge.pth: is 600 MiB; a model file may be at most 512 MiB");
    fs::copy(fixture("onnx/attention-dynamo.onnx"), scratch.path("alone.onnx")).unwrap();
    convert("alone.onnx").says("attention-dynamo.onnx.data: cannot be read");
    assert_eq!(scratch.names(), ["alone.onnx", "huge.pth", "m.param"]);
}

#[test]
fn options_are_refused_where_they_would_do_nothing() {
    let scratch = Scratch::new();
    let converted = fixture("converted/v1-layers.safetensors");
    isolated(&scratch, "convert -o - --range -1-1").arg(converted).exits(2).says("not for a converted model");
    isolated(&scratch, "convert -o - --enlarge-first 2 animevideov3").exits(2).says("not for a catalogue name");
    std::fs::write(scratch.path("s.glsl"), "//!HOOK MAIN\n//!BIND HOOKED\nvec4 hook() { return vec4(1); }").unwrap();
    isolated(&scratch, "convert -o - --unclipped s.glsl").exits(2).says("only for upscaling networks");
    isolated(&scratch, "convert -o - lanczos").exits(2).says("it has no model file");
}

#[test]
fn pro_weights_are_recognised_under_any_name() {
    let Some(folder) = test_data("models/realcugan/models-pro") else { return };
    let scratch = Scratch::new();
    for extension in ["param", "bin"] {
        let source = folder.join("up2x-conservative").with_extension(extension);
        fs::copy(source, scratch.path("m").with_extension(extension)).unwrap();
    }
    let convert = |options: &str| isolated(&scratch, &format!("convert m.param -o - {options}")).succeeds().stdout;
    assert!(convert("") == convert("--range 0.15-0.85"));
    assert!(convert("") != convert("--range 0-1"));
    assert_eq!(info(&scratch, "m.param")["licence"], "MIT");
}

#[test]
fn a_converted_interpolator_is_no_larger_than_its_half_precision_source() {
    let Some(folder) = test_data("models/rife/rife-v4") else { return };
    let bytes = isolated(&Scratch::new(), "convert -o -").arg(&folder).succeeds().stdout;
    // It holds two graphs, which share their weights.
    assert!((bytes.len() as u64) < folder.join("flownet.bin").metadata().unwrap().len() + 100_000);
}
