//! Names, and a Video2X tree as their source.

use std::fs;

use serde_json::{Value, json};

use super::{fixture, info, isolated, names_in, synthetic};
use crate::common::{Run, Scratch, test_data};

fn listed(scratch: &Scratch) -> Vec<Value> {
    let text = isolated(scratch, "models list --json").succeeds().text();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_list_says_what_each_model_is_for() {
    let scratch = Scratch::new();
    let text = isolated(&scratch, "models list").succeeds().text();
    let models = listed(&scratch);
    assert_eq!(models.len(), 63);
    for model in models {
        let [name, licence, good_for] = ["name", "licence", "good_for"].map(|key| model[key].as_str().unwrap());
        let lines: Vec<_> = text.lines().filter(|line| line.starts_with(&format!("{name} "))).collect();
        assert!(matches!(lines[..], [line] if line.contains(licence) && line.ends_with(good_for)), "{name}");
    }
    let text = isolated(&scratch, "models info REALESR-animevideov3").succeeds().text();
    for fact in ["BSD-3-Clause", "2, 3, 4", "animevideov3-x3: not downloaded", "sha256 548a36f9c3f4", "https://"] {
        assert!(text.contains(fact), "{fact} is not in {text}");
    }
    assert_eq!(info(&scratch, "realcugan-pro")["scales"], json!([2, 3]));
}

#[test]
fn the_list_goes_by_material() {
    let scratch = Scratch::new();
    let first_words = |arguments: &str| {
        let text = isolated(&scratch, arguments).succeeds().text();
        let table = text.rsplit_once("\n\n").unwrap().0;
        table.lines().filter_map(|line| Some(line.split_whitespace().next()?.to_owned())).collect::<Vec<_>>()
    };
    let headings = first_words("models list").into_iter().filter(|word| *word == word.to_uppercase());
    let expected = ["ANYTHING", "ANIME", "LIVE-ACTION", "PHOTOS", "ARTWORK", "GAMES", "CLEAN-UP", "INTERPOLATORS"];
    assert_eq!(headings.collect::<Vec<_>>(), expected);
    assert_eq!(
        first_words("models list --material games"),
        ["GAMES", "crisp", "lite", "lanczos", "gameup", "gameup-small"]
    );
    assert!(first_words("models list --material photos").contains(&"generalv3".to_owned()));
    isolated(&scratch, "models list --material cats").exits(2).says("live-action");
}

#[test]
fn info_counts_the_arithmetic_of_a_frame() {
    let scratch = Scratch::new();
    // One 3x3 layer from 3 channels to 3, and one to 12: a multiplication and an addition for each weight and pixel.
    let param = "7767517\n4 4\nInput i 0 1 a\nConvolution b 1 1 a b 0=3 1=3 4=1 6=81\n\
                 Convolution c 1 1 b c 0=12 1=3 4=1 6=324\nPixelShuffle d 1 1 c d 0=2\n";
    fs::write(scratch.path("plain.param"), param).unwrap();
    synthetic::copy_with_hashed_weights(&scratch.path("plain.param"), &scratch.path("m.param"));
    let flop = 2.0 * 405.0 * 1920.0 * 1080.0;
    let expected = json!([{ "scale": 2, "width": 1920, "height": 1080, "flop": flop }]);
    assert_eq!(info(&scratch, "m.param")["arithmetic"], expected);
    let says = |arguments: &str, fact: &str| {
        let text = isolated(&scratch, arguments).succeeds().text();
        assert!(text.contains(fact), "{fact} is not in {text}");
    };
    says("models info m.param --frame 640x480", "249 MFLOP for a 640x480 frame at 2x");
    says("models info ani4k", "counted once it is downloaded");
    fs::create_dir_all(scratch.path("cache/upframe/models")).unwrap();
    isolated(&scratch, "convert m.param -o cache/upframe/models/ani4k-x2.safetensors").succeeds();
    says("models info ani4k", "1.68 GFLOP for a 1920x1080 frame");
    assert!(
        info(&scratch, fixture("converted/v1-interpolator.safetensors"))["arithmetic"][0]["flop"].as_f64() > Some(0.0)
    );
    assert_eq!(info(&scratch, fixture("shaders/every-directive.glsl"))["arithmetic"], json!([]));
    isolated(&scratch, "models info lite --frame 0x480").exits(2);
}

#[test]
fn the_catalogue_has_the_facts_of_openmodeldb() {
    let Some(reference) = test_data("catalogue-candidates.tsv") else { return };
    let (models, reference) = (listed(&Scratch::new()), fs::read_to_string(reference).unwrap());
    let rows: Vec<Vec<_>> = reference.lines().skip(2).map(|line| line.split('\t').collect()).collect();
    assert_eq!(rows.len(), 25);
    for row in rows {
        let [id, _, scale, _, licence, _, url, bytes, sha256] = row[..] else { panic!("{row:?}") };
        let model = models.iter().find(|model| model["aliases"][0] == id).expect(id);
        let file = &model["files"][0];
        assert_eq!([&model["licence"], &file["url"], &file["sha256"]], [licence, url, sha256]);
        assert_eq!([model["scales"][0].to_string(), file["bytes"].to_string()], [scale, bytes]);
        assert_eq!(model["non_commercial"], licence.starts_with("CC-BY-NC"), "{id}");
    }
}

#[test]
fn a_file_of_the_user_s_is_not_hidden_by_a_newer_name() {
    let scratch = Scratch::new();
    fs::create_dir_all(scratch.path("mine/vhs2hd")).unwrap();
    for name in ["deh264.pth", "2x-BSRGAN.pth", "animevideov3.pth", "ani4k-x2.safetensors"] {
        fs::copy(fixture("torch/compact-ema.pth"), scratch.path("mine").join(name)).unwrap();
    }
    for (name, is_own) in
        [("deh264", true), ("2x-BSRGAN", true), ("vhs2hd", false), ("animevideov3", false), ("ani4k-x2", false)]
    {
        let text = isolated(&scratch, "models info").arg(name).env("UPFRAME_MODEL_DIR", "mine").succeeds().text();
        assert_eq!(text.starts_with("mine"), is_own, "{text}");
    }
}

#[test]
fn the_colour_fix_is_left_off_for_repairs_and_for_added_models() {
    let scratch = Scratch::new();
    super::pictures::write(&scratch.path("in.png"), 8, 8, &[90; 192]);
    fs::create_dir_all(scratch.path("cache/upframe/models")).unwrap();
    for (name, source) in [("ani4k-x2", "torch/compact-ema.pth"), ("deh264-x1", "onnx/srcnn.onnx")] {
        let convert = format!("convert -o cache/upframe/models/{name}.safetensors");
        isolated(&scratch, &convert).arg(fixture(source)).succeeds();
    }
    isolated(&scratch, "models add ani4k --name mine").succeeds();
    for (models, width, is_fixed) in
        [("ani4k", 16, true), ("mine", 16, false), ("deh264", 8, false), ("deh264 -m lite -s 2", 16, false)]
    {
        let outcome = isolated(&scratch, &format!("in.png -o out.png -y --device cpu -m {models}")).succeeds();
        assert_eq!(outcome.stderr.contains("colour fix"), is_fixed, "{models}");
        assert_eq!(super::pictures::read(&scratch.path("out.png")).0, width, "{models}");
    }
}

#[test]
fn the_catalogue_pins_the_files_of_the_reference_list() {
    let Some(reference) = test_data("models/catalogue.tsv") else { return };
    let models = listed(&Scratch::new());
    let files: Vec<_> = models.iter().flat_map(|model| model["files"].as_array().into_iter().flatten()).collect();
    for line in fs::read_to_string(reference).unwrap().lines().skip(1) {
        let [path, sha1, sha256, _, _, _, commit] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let url = format!("https://raw.githubusercontent.com/k4yt3x/video2x/{commit}/{}", path.replace('+', "%2B"));
        let file = files.iter().find(|file| file["url"] == url).expect(path);
        assert_eq!((file["git_blob_sha1"].as_str(), file["sha256"].as_str().unwrap_or("")), (Some(sha1), sha256));
    }
}

#[test]
fn a_mistyped_name_gets_a_suggestion() {
    let scratch = Scratch::new();
    for (typed, meant) in
        [("animevidoev3", "animevideov3"), ("rife-4.6", "rife-v4.6"), ("lanzcos", "lanczos"), ("cugan", "realcugan")]
    {
        isolated(&scratch, &format!("models pull {typed}")).exits(1).says(&format!("Did you mean {meant}?"));
    }
    assert!(!isolated(&scratch, "models info zzzz").exits(1).says("upframe models list").stderr.contains("mean"));
}

#[test]
fn a_model_of_the_wrong_kind_is_wrong_usage() {
    let scratch = Scratch::new();
    super::pictures::write(&scratch.path("0.png"), 2, 2, &[0; 12]);
    isolated(&scratch, "0.png -o out.png -m rife-v4.6").exits(2).says("give it to --interp-model");
    let upscaler = fixture("ncnn/layers.param");
    isolated(&scratch, "%d.png -o out%d.png --fps 2x --interp-model").arg(upscaler).exits(2).says("give it to -m");
}

#[test]
fn a_video2x_tree_serves_names_and_is_left_as_it_is() {
    let Some(tree) = test_data("models") else { return };
    let (scratch, before) = (Scratch::new(), names_in(&tree));
    for (name, file) in [
        ("animevideov3", "realesrgan/realesr-animevideov3-x2.param"),
        ("realesr-animevideov3-x3", "realesrgan/realesr-animevideov3-x3.param"),
        ("realcugan-pro-conservative", "realcugan/models-pro/up2x-conservative.param"),
    ] {
        let by_name = isolated(&scratch, &format!("convert {name} -o -")).env("UPFRAME_MODEL_DIR", &tree).succeeds();
        assert!(by_name.stdout == isolated(&scratch, "convert -o -").arg(tree.join(file)).succeeds().stdout, "{name}");
        assert_eq!(by_name.stderr, "");
    }
    assert_eq!((names_in(&tree), scratch.names()), (before, Vec::new()));
}

/// Few of them have real weights in the test data, but every graph is there.
#[test]
fn every_distinct_graph_in_the_catalogue_imports() {
    let Some(tree) = test_data("models") else { return };
    let scratch = Scratch::new();
    let mut seen = Vec::new();
    for model in listed(&scratch).iter().filter(|model| model["listed_by"] == "Video2X" && model["kind"] != "shader") {
        let files = model["files"].as_array().unwrap();
        let scales = model["scales"].as_array().unwrap().len();
        for files in files.chunks(files.len() / scales.max(1)) {
            let params: Vec<_> = files.iter().step_by(2).collect();
            let graphs: Vec<_> = params.iter().map(|file| file["git_blob_sha1"].clone()).collect();
            if seen.contains(&graphs) {
                continue;
            }
            seen.push(graphs);
            let urls = params.iter().map(|param| param["url"].as_str().unwrap());
            let paths: Vec<_> = urls.map(|url| url.split_once("/models/").unwrap().1).collect();
            for path in &paths {
                synthetic::copy_with_zero_weights(&tree.join(path), &scratch.path("tree").join(path));
            }
            let is_interpolator = info(&scratch, scratch.path("tree").join(paths[0]))["kind"] == "interpolate";
            assert_eq!(is_interpolator, model["kind"] == "interpolate", "{}", paths[0]);
            fs::remove_dir_all(scratch.path("tree")).unwrap();
        }
    }
    assert_eq!(seen.len(), 21);
}
