//! The commands of docs/recipes.md, on small sources of each kind.

use std::fs;

use super::*;
use crate::common::test_data;

#[test]
fn every_recipe_gives_a_file_that_a_television_plays() {
    let (scratch, Some(models)) = (Scratch::new(), test_data("models")) else { return };
    draw(&scratch, "film.y4m", "24000:1001", 16, scene);
    draw(&scratch, "video.y4m", "50:1", 16, scene);
    ["VIDEO_TS", "photos"].iter().for_each(|folder| fs::create_dir(scratch.path(folder)).unwrap());
    let sound = "-f lavfi -i sine=d=0.3:r=48000 -ac 2";
    for making in [
        format!("-i film.y4m {sound} -vf scale=96:64,telecine -aspect 4:3 {MPEG2} -c:a ac3 VIDEO_TS/VTS_01_1.VOB"),
        format!("-i film.y4m {sound} -vf scale=96:64,telecine -aspect 16:9 {MPEG2} -c:a ac3 film.mkv"),
        format!(
            "-i video.y4m {sound} -vf scale=96:72,setsar=1,tinterlace=interleave_top -c:v huffyuv -pix_fmt yuv422p -c:a pcm_s16le tape.avi"
        ),
        format!(
            "-i video.y4m {sound} -vf scale=720:576,tinterlace=interleave_bottom -aspect 4:3 -pix_fmt yuv420p holiday.dv"
        ),
        format!(
            "-i film.y4m {sound} -vf scale=64:36,setsar=1 -pix_fmt yuv420p10le -c:v libx265 -color_trc arib-std-b67 \
             -color_primaries bt2020 -colorspace bt2020nc IMG_0001.MOV"
        ),
        "-i film.y4m -frames:v 2 -s 24x16 photos/%d.jpg".into(),
    ] {
        scratch.ffmpeg(&making).succeeds();
    }
    let page = include_str!("../../../docs/recipes.md");
    let commands: Vec<_> = page.lines().filter_map(|line| line.strip_prefix("upframe ")).collect();
    let expected = [
        ("anime.mp4", "h264,960,720,1:1,yuv420p,bt709,24000/1001"),
        ("film.mp4", "h264,1280,720,1:1,yuv420p,bt709,24000/1001"),
        ("tape.mp4", "h264,960,720,1:1,yuv420p,bt709,50/1"),
        ("holiday.mp4", "h264,960,720,1:1,yuv420p,bt709,50/1"),
        ("clip.mp4", "hevc,1280,720,1:1,yuv420p10le,bt2020nc,24000/1001"),
        ("photos.upscaled/2.jpg", "mjpeg,48,32,1:1,yuvj420p,bt470bg,25/1"),
    ];
    assert_eq!(commands.len(), expected.len());
    for (command, (output, facts)) in commands.into_iter().zip(expected) {
        // Only the work is made smaller: the size, the length, and where the test data lacks the network, that.
        let command = command
            .replace("1080p", "720p")
            .replace("4k", "720p")
            .replace("generalv3", "lite")
            .replace("realesrgan-plus", "lite");
        let cut = if output.ends_with("mp4") { "--duration 0.1" } else { "" };
        scratch.upframe(&format!("{command} {cut} --offline")).env("UPFRAME_MODEL_DIR", &models).succeeds();
        let entries = "codec_name,width,height,sample_aspect_ratio,pix_fmt,color_space,r_frame_rate";
        assert_eq!(video(&scratch, output, entries), facts, "{command}");
    }
}
