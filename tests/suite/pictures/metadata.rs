//! Colour descriptions, EXIF, XMP, texts and density.

use std::fs;

use super::{Picture, double, opaque_scene, sample, tags};
use crate::common::{Run, Scratch};

#[test]
fn exif_xmp_and_the_printed_size_pass_between_all_formats() {
    let scratch = Scratch::new();
    let steps = [
        ("photo.jpg", "a.jpg", 600),
        ("photo.png", "b.tif", 600),
        ("photo.heic", "c.webp", 600),
        ("photo.avif", "d.png", 600),
        ("b.tif", "e.avif", 1200),
        ("photo.webp", "f.jpg", 600),
    ];
    steps.iter().for_each(|(input, output, _)| drop(double(&scratch, input, &format!("-o {output}")).succeeds()));
    for (tags, (_, output, dots)) in tags(&scratch, &steps.map(|step| step.1).join(" ")).iter().zip(steps) {
        let texts = ["IFD0:Make", "IFD0:Copyright", "ExifIFD:DateTimeOriginal", "GPS:GPSMapDatum", "XMP-dc:Source"];
        let expected = ["A maker", "A copyright", "2001:02:03 04:05:06", "A datum", "a keyword"];
        assert_eq!(texts.map(|name| tags[name].as_str().unwrap_or_default()), expected, "{output}");
        assert!(tags["IFD0:Orientation"].as_u64().is_none_or(|number| number == 1), "{output}");
        assert_eq!(tags["XMP-tiff:Orientation"], 1, "{output}");
        assert_eq!(tags["IFD0:XResolution"], dots, "{output}");
        match output {
            "a.jpg" | "f.jpg" => assert_eq!([&tags["JFIF:XResolution"], &tags["JFIF:ResolutionUnit"]], [600, 1]),
            "d.png" => assert_eq!(tags["PNG-pHYs:PixelsPerUnitX"], 23622),
            _ => {}
        }
    }
    Picture::through_ffmpeg(&scratch, "a.jpg").shows(opaque_scene, "a.jpg");
}

#[test]
fn texts_stay_what_they_were_in_a_png_and_go_into_xmp_elsewhere() {
    let scratch = Scratch::new();
    double(&scratch, "text.png", "-o out.png").succeeds();
    let info = Picture::read(scratch.path("out.png")).info;
    assert_eq!(info.uncompressed_latin1_text[0].text, "a cat <sitting> & purring");
    assert_eq!(info.compressed_latin1_text[0].get_text().unwrap(), "packed text");
    let title = &info.utf8_text[0];
    assert_eq!([&title.get_text().unwrap(), &title.language_tag, &title.translated_keyword], ["猫", "ja", "題"]);

    double(&scratch, "text.png", "-o out.jpg").succeeds();
    assert_eq!(tags(&scratch, "out.jpg")[0]["XMP-text:Parameters"], "a cat <sitting> & purring");
}

#[test]
fn long_xmp_iptc_and_comments_survive_a_jpeg() {
    let scratch = Scratch::new();
    let long = "word ".repeat(20_000) + "end";
    fs::write(scratch.path("long.txt"), &long).unwrap();
    let additions = "-XMP-dc:Description<=long.txt -IPTC:Keywords=harbour -Comment=remark";
    scratch.command("exiftool", &format!("{additions} -o in.jpg")).arg(sample("photo.jpg")).succeeds();
    for (input, output) in [("in.jpg", "a.jpg"), ("a.jpg", "b.png"), ("b.png", "c.jpg")] {
        double(&scratch, input, &format!("-o {output}")).succeeds();
    }
    let tags = tags(&scratch, "a.jpg b.png c.jpg");
    assert!(tags.iter().all(|tags| tags["XMP-dc:Description"] == *long && tags["XMP-dc:Source"] == "a keyword"));
    assert_eq!(
        [&tags[0]["IPTC:Keywords"], &tags[1]["PNG:Comment"], &tags[2]["File:Comment"]],
        ["harbour", "remark", "remark"]
    );
}

#[test]
fn gamma_is_kept_or_applied() {
    let scratch = Scratch::new();
    double(&scratch, "gamma.png", "-o out.png").succeeds();
    assert_eq!(Picture::read(scratch.path("out.png")).info.gama_chunk, Some(png::ScaledFloat::new(1.0)));
    for output in ["out.jpg", "out.mkv"] {
        double(&scratch, "gamma.png", &format!("-o {output}")).succeeds();
        Picture::through_ffmpeg(&scratch, output).shows(opaque_scene, output);
    }
}

#[test]
fn a_profile_is_kept_or_applied() {
    let scratch = Scratch::new();
    for (input, output) in [("profile.tif", "a.tif"), ("a.tif", "b.avif"), ("b.avif", "c.jpg"), ("c.jpg", "d.bmp")] {
        double(&scratch, input, &format!("-o {output}")).succeeds();
    }
    let profile = |name: &str| scratch.command("exiftool", "-b -ICC_Profile").arg(name).succeeds().stdout;
    let original = profile(sample("profile.tif").to_str().unwrap());
    assert!(original.len() > 128 && profile("a.tif") == original && profile("c.jpg") == original);
    Picture::through_ffmpeg(&scratch, "d.bmp").shows(opaque_scene, "d.bmp");
}

#[test]
fn hdr_keeps_its_code_points_in_a_png_and_becomes_srgb_in_a_jpeg() {
    let scratch = Scratch::new();
    let tags = "-color_primaries bt2020 -color_trc smpte2084 -colorspace bt2020nc";
    // 100 cd/m², which is 49% of HDR's white.
    scratch
        .ffmpeg(&format!(
            "-f lavfi -i color=0x828282:s=32x24 -frames:v 1 -c:v ffv1 -pix_fmt yuv444p10le {tags} hdr.mkv"
        ))
        .succeeds();
    for input in ["cicp.png", "hdr.avif", "hdr.mkv"] {
        double(&scratch, input, "-o out.png").succeeds();
        let picture = Picture::read(scratch.path("out.png"));
        let points = picture.info.coding_independent_code_points.expect(input);
        assert_eq!([points.color_primaries, points.transfer_function, points.matrix_coefficients], [9, 16, 0]);
        assert!(points.is_video_full_range_image);
        if input != "hdr.mkv" {
            picture.shows(opaque_scene, input);
        }
    }
    double(&scratch, "hdr.mkv", "-o out.jpg").succeeds();
    Picture::through_ffmpeg(&scratch, "out.jpg").shows(|_, _| [0.735, 0.735, 0.735, 1.0], "out.jpg");
    double(&scratch, "cicp.png", "-o out.mkv").succeeds();
    assert_eq!(scratch.probe("out.mkv", "v", "stream=color_transfer,color_primaries"), ["smpte2084,bt2020"]);
}
