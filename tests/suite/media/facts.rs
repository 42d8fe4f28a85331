//! What ffprobe and ffmpeg find in a file.

use std::path::Path;

use serde_json::Value;

use crate::common::{Run, Scratch};

pub const SAMPLE_RATE: usize = 16_000;
/// Each frame is shrunk to this side, and then averaged over a grid of 4 by 4 regions.
const THUMBNAIL: usize = 32;

/// The mean red, green, blue and alpha of a frame's regions, as a player shows them.
pub type Regions = [[f64; 4]; 16];

/// A file, probed and decoded.
pub struct Facts {
    probe: Value,
    pub regions: Vec<Regions>,
    /// Each audio track's samples, as mono.
    pub sounds: Vec<Vec<f32>>,
    /// The words of each subtitle track; none for bitmaps.
    pub words: Vec<Vec<String>>,
}

/// A number that ffprobe gave as such, as text or as a fraction.
pub fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| {
        let text = value.as_str()?;
        let (above, below) = text.split_once(['/', ':']).unwrap_or((text, "1"));
        Some(above.parse::<f64>().ok()? / below.parse::<f64>().ok()?)
    })
}

pub fn tag<'a>(item: &'a Value, name: &str) -> Option<&'a str> {
    let (_, value) = item["tags"].as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
    value.as_str().filter(|value| *value != "und")
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl Facts {
    pub fn of(path: &Path) -> Self {
        let scratch = Scratch::new();
        let sections = "-show_streams -show_chapters -show_format -show_packets -show_frames -show_pixel_formats";
        let mut ffprobe = scratch.command("ffprobe", &format!("-v error -of json -show_data_hash md5 {sections}"));
        let probe = serde_json::from_slice(&ffprobe.arg(path).succeeds().stdout).unwrap();
        let mut facts = Self { probe, regions: Vec::new(), sounds: Vec::new(), words: Vec::new() };
        facts.decode(path, &scratch);
        facts
    }

    fn decode(&mut self, path: &Path, scratch: &Scratch) {
        let video = self.video();
        // FFmpeg's own VP9 decoder drops alpha.
        let decoder =
            if video["codec_name"] == "vp9" && tag(video, "alpha_mode").is_some() { "-c:v libvpx-vp9" } else { "" };
        let exact = "flags=area+accurate_rnd+full_chroma_int";
        let colours =
            format!("in_color_matrix={}:in_range={}", self.matrix(), self.colour("color_range").unwrap_or("auto"));
        let mut outputs = format!(
            "-map 0:{} -vf scale={colours}:{exact},format=rgba,scale={THUMBNAIL}:{THUMBNAIL}:{exact} \
             -fps_mode passthrough -pix_fmt rgba -f rawvideo video",
            video["index"]
        );
        let is_text =
            |stream: &Value| ["ass", "subrip", "mov_text", "webvtt"].iter().any(|name| stream["codec_name"] == *name);
        for stream in self.streams("audio") {
            outputs += &format!(" -map 0:{0} -ac 1 -ar {SAMPLE_RATE} -f f32le {0}", stream["index"]);
        }
        for stream in self.streams("subtitle").into_iter().filter(|stream| is_text(stream)) {
            outputs += &format!(" -map 0:{0} -c:s text -f srt {0}", stream["index"]);
        }
        scratch.ffmpeg(&format!("{decoder} -i")).arg(path).args(outputs.split_whitespace()).succeeds();

        let read = |stream: &Value| std::fs::read(scratch.path(stream["index"].to_string())).unwrap_or_default();
        let samples = |stream| read(stream).as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
        let words = |stream| {
            let text = String::from_utf8_lossy(&read(stream)).into_owned();
            let lines = text.lines().filter(|line| !line.contains(" --> ") && line.parse::<u32>().is_err());
            lines.flat_map(str::split_whitespace).map(str::to_owned).collect()
        };
        let sounds = self.streams("audio").into_iter().map(samples).collect();
        (self.words, self.sounds) = (self.streams("subtitle").into_iter().map(words).collect(), sounds);
        self.regions =
            std::fs::read(scratch.path("video")).unwrap().chunks(THUMBNAIL * THUMBNAIL * 4).map(regions).collect();
    }

    /// `video`, `audio`, `subtitle`, `attachment` or `cover`.
    pub fn streams(&self, kind: &str) -> Vec<&Value> {
        let is_kind = |stream: &&Value| {
            if stream["disposition"]["attached_pic"] == 1 { kind == "cover" } else { stream["codec_type"] == kind }
        };
        list(&self.probe["streams"]).iter().filter(is_kind).collect()
    }

    pub fn video(&self) -> &Value {
        self.streams("video")[0]
    }

    pub fn format(&self) -> &Value {
        &self.probe["format"]
    }

    pub fn chapters(&self) -> &[Value] {
        list(&self.probe["chapters"])
    }

    /// A stream's entries of the type `frame` or `packet`.
    fn entries(&self, kind: &str, stream: &Value) -> Vec<&Value> {
        let is_wanted = |entry: &&Value| entry["type"] == kind && entry["stream_index"] == stream["index"];
        list(&self.probe["packets_and_frames"]).iter().filter(is_wanted).collect()
    }

    pub fn frames(&self) -> Vec<&Value> {
        self.entries("frame", self.video())
    }

    /// In seconds. A frame without a time follows the last at the nominal rate.
    pub fn times(&self) -> Vec<f64> {
        let step = 1.0 / number(&self.video()["avg_frame_rate"]).unwrap();
        let times = self.frames().into_iter().scan(None, |last: &mut Option<f64>, frame| {
            *last = number(&frame["best_effort_timestamp_time"]).or(last.map(|last| last + step)).or(Some(0.0));
            *last
        });
        times.collect()
    }

    /// The time of an audio track's first decoded sample.
    pub fn sound_start(&self, track: usize) -> f64 {
        number(&self.entries("frame", self.streams("audio")[track])[0]["best_effort_timestamp_time"]).unwrap_or(0.0)
    }

    /// When a subtitle track's cues start. MP4 fills the gaps with empty two-byte packets.
    pub fn cues(&self, track: usize) -> Vec<f64> {
        let packets = self.entries("packet", self.streams("subtitle")[track]).into_iter();
        packets
            .filter(|packet| number(&packet["size"]) > Some(2.0))
            .filter_map(|packet| number(&packet["pts_time"]))
            .collect()
    }

    /// From the first frame, or else the container.
    pub fn side_data(&self, kind: &str) -> Option<&Value> {
        let mut entries = [self.frames()[0], self.video()].into_iter().flat_map(|item| list(&item["side_data_list"]));
        entries.find(|entry| entry["side_data_type"] == kind)
    }

    /// A colour tag from the first frame, or else the container.
    pub fn colour(&self, key: &str) -> Option<&str> {
        [self.frames()[0], self.video()]
            .into_iter()
            .filter_map(|item| item[key].as_str())
            .find(|value| *value != "unknown")
    }

    /// The tagged matrix, or else the one that players guess from the size.
    fn matrix(&self) -> &str {
        let side = |name| number(&self.frames()[0][name]).unwrap();
        match self.colour("color_space") {
            Some("bt470bg" | "smpte170m") => "bt601",
            Some("bt2020nc") => "bt2020",
            Some(name @ ("bt709" | "fcc" | "smpte240m")) => name,
            _ if side("width") >= 1280.0 || side("height") > 576.0 => "bt709",
            _ => "bt601",
        }
    }

    /// Width, height and pixel aspect of the first frame, after its rotation.
    pub fn shape(&self) -> [f64; 3] {
        let first = self.frames()[0];
        let [width, height] = ["width", "height"].map(|name| number(&first[name]).unwrap());
        let aspect = number(&first["sample_aspect_ratio"]).filter(|aspect| *aspect > 0.0).unwrap_or(1.0);
        let matrix = self.side_data("Display Matrix").or(self.side_data("3x3 displaymatrix"));
        let rotation = matrix.and_then(|matrix| number(&matrix["rotation"])).unwrap_or(0.0);
        if rotation.abs() % 180.0 == 90.0 { [height, width, 1.0 / aspect] } else { [width, height, aspect] }
    }

    pub fn depth(&self) -> u64 {
        let format =
            list(&self.probe["pixel_formats"]).iter().find(|format| format["name"] == self.frames()[0]["pix_fmt"]);
        format.unwrap()["components"][0]["bit_depth"].as_u64().unwrap()
    }
}

fn regions(thumbnail: &[u8]) -> Regions {
    let side = THUMBNAIL / 4;
    let mut regions = Regions::default();
    for (index, &sample) in thumbnail.iter().enumerate() {
        let (x, y) = (index / 4 % THUMBNAIL, index / 4 / THUMBNAIL);
        regions[y / side * 4 + x / side][index % 4] += f64::from(sample) / (side * side) as f64;
    }
    regions
}
