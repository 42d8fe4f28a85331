//! The closing lines of a job: what was made, how fast, and what held it back.

use std::path::Path;
use std::time::Duration;

use indicatif::FormattedDuration;

use crate::job::report::{Stage, Summary, Tally, Target};

/// Advice is worth giving when the GPU could go at least a quarter faster, on a job long enough to tell.
const IDLE_GPU: f64 = 0.8;
const LONG_ENOUGH: Duration = Duration::from_secs(2);

pub(super) fn lines(output: &Path, summary: &Summary, tally: &Tally, target: Option<&Target>) -> Vec<String> {
    let time = match summary.elapsed.as_secs_f64() {
        seconds @ ..60.0 => format!("{seconds:.1} s"),
        _ => FormattedDuration(summary.elapsed).to_string(),
    };
    let mut text = format!("{}: {} in {time}", output.display(), count(summary.frames, "frame"));
    if tally.frames > 1 {
        text += &format!(" ({} fps)", rate(tally.frames as f64 / summary.elapsed.as_secs_f64()));
    }
    if summary.resumed_frames > 0 {
        text += &format!(", {} from an earlier run", summary.resumed_frames);
    }
    if summary.reused_frames > 0 {
        text += &format!(", {} reused", summary.reused_frames);
    }
    if tally.cuts > 0 {
        text += &format!(", {}", count(tally.cuts, "scene cut"));
    }
    let mut lines = vec![text];
    if let Some(target) = target.filter(|_| tally.frames > 1) {
        lines.extend(pace(tally, &target.encoder_name(), || target.hardware_alternative()).lines().map(String::from));
    }
    lines
}

fn pace(tally: &Tally, encoder: &str, hardware: impl FnOnce() -> Option<String>) -> String {
    let [decode, gpu, encode] = Stage::ALL.map(|stage| (100.0 * tally.load(stage)).round());
    // The CPU has no clock of its own.
    let device = if tally.gpu.is_some() { "GPU" } else { "device" };
    let (stage, advice) = match tally.pace() {
        Stage::Decode => ("decoder", Some("try --hwaccel, or keep the input on a faster disk")),
        Stage::Gpu => (device, None),
        Stage::Encode => ("encoder", Some(faster_than(encoder))),
    };
    let text = format!("The {stage} set the pace (busy: decode {decode}%, {device} {gpu}%, encode {encode}%).");
    match advice.filter(|_| tally.load(Stage::Gpu) < IDLE_GPU && tally.running > LONG_ENOUGH) {
        Some(advice) => match (tally.pace() == Stage::Encode).then(hardware).flatten() {
            Some(name) => format!("{text}\nTo go faster, use -c {name}, which works on this machine."),
            None => format!("{text}\nTo go faster, {advice}."),
        },
        None => text,
    }
}

fn faster_than(encoder: &str) -> &'static str {
    match encoder {
        "libx264" | "libx264rgb" | "libx265" => "use a faster preset (-e preset=superfast)",
        "libsvtav1" => "use a faster preset (-e preset=10)",
        "libvpx" | "libvpx-vp9" | "libaom-av1" => "raise -e cpu-used, or use -c libsvtav1",
        "png" => "use -e compression_level=1, or write a video instead of pictures",
        "wrapped_avframe" | "rawvideo" => "speed up the program or disk that takes the frames",
        name if name.ends_with("_nvenc") => "use a faster preset (-e preset=p1)",
        _ => "choose a faster encoder with -c, or write to a faster disk",
    }
}

/// Frames a second, with as many decimals as matter.
pub(super) fn rate(fps: f64) -> String {
    let decimals = usize::from(fps < 100.0) + usize::from(fps < 1.0);
    format!("{fps:.decimals$}")
}

fn count(number: u64, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_busiest_stage_is_named_and_a_slow_encoder_gets_advice() {
        let seconds = Duration::from_secs;
        let tally = |decode, render, encode| Tally {
            decode: seconds(decode),
            render: seconds(render),
            encode: seconds(encode),
            gpu: Some(seconds(render)),
            running: seconds(10),
            stream_time: seconds(10),
            ..Tally::default()
        };
        let named = pace(&tally(1, 3, 10), "libx264", || Some("h264_amf".into()));
        assert!(named.ends_with("use -c h264_amf, which works on this machine."), "{named}");
        let pace = |tally, encoder| pace(&tally, encoder, || None);
        assert_eq!(pace(tally(1, 10, 7), "libx264"), "The GPU set the pace (busy: decode 10%, GPU 100%, encode 70%).");
        assert!(pace(tally(9, 2, 3), "libx264").contains("--hwaccel"));
        let slow = pace(tally(1, 3, 10), "libx264");
        assert!(slow.starts_with("The encoder set the pace") && slow.contains("preset="), "{slow}");
    }
}
