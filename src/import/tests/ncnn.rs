//! The text of `.param` files, as people save it and as it goes wrong.

use super::{ImportOptions, Model, Result, assert_refused, fixture, from_parts};

fn files() -> (String, Vec<u8>) {
    let param = fixture("ncnn/layers.param");
    (std::fs::read_to_string(&param).unwrap(), std::fs::read(param.with_extension("bin")).unwrap())
}

fn import(param: impl AsRef<[u8]>, weights: &[u8]) -> Result<Model> {
    from_parts(&[param.as_ref(), weights], &ImportOptions::default())
}

#[test]
fn the_way_that_a_param_file_was_saved_makes_no_difference() {
    let (param, weights) = files();
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| format!("\u{FEFF}{param}").encode_utf16().flat_map(to_bytes).collect();
    let variants: [Vec<u8>; 9] = [
        param.replace('\n', "\r\n").into(),
        param.replace('\n', "\r").into(),
        format!("\u{FEFF}{param}").into(),
        format!("\n{}", param.replace('\n', "  \n\n").replace(' ', "\t")).into(),
        param.trim_end().into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        // Other blob names, and the newer spelling of arrays.
        param.replace(" in1 ", " /入力.1 ").replace(" out ", " 1895 ").into(),
        param.replace("-23301=2,", "1=").replace("0=-0.5", "-23330=4,3,8,8,3 0=-5e-1").into(),
    ];
    let clean = import(&param, &weights).unwrap();
    for (index, variant) in variants.iter().enumerate() {
        assert_eq!(import(variant, &weights).unwrap().graph, clean.graph, "variant {index}");
    }
}

#[test]
fn a_layer_or_setting_that_is_not_understood_is_refused_by_name() {
    let (param, weights) = files();
    for (from, to, cause) in [
        ("TanH", "Softmax", "line 20: Softmax layer layer17: this type of layer is not supported"),
        ("0=4 1=3 5=1", "0=4 1=3 5=1 27=1", "Convolution layer layer5: setting 27 is not supported"),
        ("0=4 1=3 5=1", "0=4 1=3 5=1 8=2", "int8 quantisation (setting 8) is not supported"),
        ("0=2 1=2.0 2=2.0", "0=2 1=2.0 2=2.0 6=1", "aligning corners (setting 6) is not supported"),
        ("0=1 4=1", "0=0 1=2", "only global averages are supported"),
        ("6=108 9=2", "6=108 9=7", "activation 7"),
        ("2,-1,-1", "2,9,9", "it crops to a fixed size"),
        ("0=48 1=1", "0=48 1=x", "cannot read the setting 1=x"),
        ("6=576", "6=4294967280", "the .bin file ends too soon"),
        ("in1 mean centred", "in1 out centred", "no earlier layer makes its input out"),
        ("\nClip", "\n\nNoop extra 1 1 r r2\nClip", "more than the 35 layers"),
        ("7767517\n35", "7767517\n4000000000", "at most 20000"),
    ] {
        assert!(param.contains(from), "{from}");
        assert_refused(import(param.replacen(from, to, 1), &weights), cause);
    }
}

#[test]
fn weights_that_do_not_match_are_refused() {
    let (param, weights) = files();
    assert_refused(import(&param, &weights[..weights.len() - 4]), "the .bin file ends too soon");
    assert_refused(import(&param, &[&weights[..], &[0; 8]].concat()), "8 bytes too many");
    assert_refused(import(&param, &weights[4..]), "no fp16 or fp32 weights here");
    assert_refused(import(&param[..param.find("Concat").unwrap()], &weights), "ends after 19 of its 35 layers");
}

/// waifu2x's `cunet` models have the first of each pair.
#[test]
fn scaling_and_cropping_by_another_blob_mean_what_their_plain_forms_do() {
    let model = |scale: &str, crop: &str| {
        let layers = [
            "7767517\n7 9\nInput in 0 1 in\nSplit split 1 3 in a b c\nPooling mean 1 1 a gate 0=1 4=1",
            scale,
            "Crop inner 1 1 scaled small -23309=2,2,2 -23310=2,-2,-2 -23311=2,1,2",
            crop,
            "BinaryOp sum 2 1 small cropped out",
        ];
        import(layers.join("\n"), &[0; 0]).unwrap().graph
    };
    assert_eq!(
        model("Scale scale 2 1 b gate scaled 0=-233", "Crop crop 2 1 c small cropped 0=1 1=3"),
        model(
            "BinaryOp scale 2 1 b gate scaled 0=2",
            "Crop crop 1 1 c cropped -23309=2,3,1 -23310=2,-1,-3 -23311=2,1,2"
        )
    );
}
