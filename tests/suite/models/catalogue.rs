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
    assert_eq!(models.len(), 37);
    for model in models {
        let [name, good_for] = ["name", "good_for"].map(|key| model[key].as_str().unwrap());
        assert!(text.lines().any(|line| line.starts_with(&format!("{name} ")) && line.ends_with(good_for)), "{name}");
    }
    let text = isolated(&scratch, "models info REALESR-animevideov3").succeeds().text();
    for fact in ["BSD-3-Clause", "2, 3, 4", "animevideov3-x3: not downloaded", "sha256 548a36f9c3f4", "https://"] {
        assert!(text.contains(fact), "{fact} is not in {text}");
    }
    assert_eq!(info(&scratch, "realcugan-pro")["scales"], json!([2, 3]));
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
    for model in listed(&scratch).iter().filter(|model| model["files"].is_array() && model["kind"] != "shader") {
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
