//! Whether an output is a faithful upscale of its input.

use std::fmt::Debug;

use serde_json::Value;

use super::facts::{Facts, SAMPLE_RATE, number, tag};

/// In seconds: a millisecond, and the step in which sound is matched.
const TIME_TOLERANCE: f64 = 0.001 + 0.5 / SAMPLE_RATE as f64;
/// Of 255, for a frame's mean of each channel and for each of its regions.
const COLOUR_TOLERANCE: f64 = 3.0;
const REGION_TOLERANCE: f64 = 24.0;
/// Mixing up full and limited range changes the contrast by about 0.14.
const CONTRAST_TOLERANCE: f64 = 0.06;

struct Check<'a> {
    before: &'a Facts,
    after: &'a Facts,
    faults: Vec<String>,
}

/// All that is wrong with an upscale to twice the size. Each line starts with its kind and a colon.
pub fn faults(before: &Facts, after: &Facts) -> Vec<String> {
    let mut check = Check { before, after, faults: Vec::new() };
    check.timing();
    check.shape();
    check.streams();
    check.signal();
    check.picture();
    check.faults
}

/// The sample of `whole` at which `part` fits best, among those in a range.
pub fn best_fit(part: &[f32], whole: &[f32], range: std::ops::Range<usize>) -> usize {
    let misfit = |start: usize| part.iter().zip(&whole[start..]).map(|(a, b)| (a - b) * (a - b)).sum::<f32>();
    let fits = range.filter(|start| start + part.len() <= whole.len()).map(|start| (misfit(start), start));
    fits.min_by(|a, b| a.0.total_cmp(&b.0)).expect("enough sound").1
}

impl<'a> Check<'a> {
    fn expect(&mut self, holds: bool, fault: String) {
        self.faults.extend((!holds).then_some(fault));
    }

    fn same<T: PartialEq + Debug>(&mut self, what: &str, find: impl Fn(&'a Facts) -> T) {
        let (before, after) = (find(self.before), find(self.after));
        self.expect(before == after, format!("{what} is {after:?}, was {before:?}"));
    }

    fn moved(&mut self, what: &str, before: &[f64], after: &[f64], shift: f64) {
        let in_sync = before.iter().zip(after).all(|(before, after)| (after - shift - before).abs() <= TIME_TOLERANCE);
        self.expect(
            in_sync && before.len() == after.len(),
            format!("{what} are at {after:?} less {shift}, were at {before:?}"),
        );
    }

    fn tracks(&self, kind: &str) -> std::ops::Range<usize> {
        0..self.before.streams(kind).len().min(self.after.streams(kind).len())
    }

    /// Seconds by which the same sound is later. Waveforms are matched rather than start times,
    /// because some containers hide an encoder's priming and others do not.
    fn sound_shift(&mut self, track: usize) -> f64 {
        let (before, after) = (&self.before.sounds[track], &self.after.sounds[track]);
        let (reach, middle) = (SAMPLE_RATE / 10, before.len() / 2);
        self.expect(
            before.len().abs_diff(after.len()) <= reach,
            format!("audio: {} samples, were {}", after.len(), before.len()),
        );
        let found = best_fit(&before[middle..][..1024], after, middle.saturating_sub(reach)..middle + reach);
        self.after.sound_start(track) - self.before.sound_start(track)
            + (found as f64 - middle as f64) / SAMPLE_RATE as f64
    }

    fn timing(&mut self) {
        let (before, after) = (self.before, self.after);
        let shifts: Vec<_> = self.tracks("audio").map(|track| self.sound_shift(track)).collect();
        let shift = shifts.first().copied().unwrap_or(after.times()[0] - before.times()[0]);
        self.moved("audio: tracks", &vec![0.0; shifts.len()], &shifts, shift);
        self.moved("frames: they", &before.times(), &after.times(), shift);
        // A transport stream starts at 1.4 s.
        self.expect(after.times()[0] < 2.0, "frames: there is a blank lead-in".into());
        for track in self.tracks("subtitle") {
            self.moved("subtitle: cues", &before.cues(track), &after.cues(track), shift);
        }
        // A first chapter at zero may stay there however far the streams move.
        let starts = |facts: &Facts| {
            let starts = facts.chapters().iter().filter_map(|chapter| number(&chapter["start_time"]));
            starts.filter(|&start| start != 0.0).collect::<Vec<_>>()
        };
        self.moved("chapters: they", &starts(before), &starts(after), shift);
    }

    fn shape(&mut self) {
        let ([width, height, aspect], after) = (self.before.shape(), self.after.shape());
        let is_right = after[..2] == [width * 2.0, height * 2.0] && (after[2] / aspect - 1.0).abs() < 0.01;
        self.expect(is_right, format!("shape: is {after:?}, was {:?}", [width, height, aspect]));
        let frames = self.after.frames();
        let is_steady = frames
            .iter()
            .all(|frame| (&frame["width"], &frame["height"]) == (&frames[0]["width"], &frames[0]["height"]));
        self.expect(is_steady, "shape: the size changes".into());
    }

    fn streams(&mut self) {
        let kinds = [
            ("video", &[][..]),
            ("audio", &["channels", "sample_rate"]),
            ("subtitle", &[]),
            ("cover", &["width", "height"]),
            ("attachment", &["extradata_hash", "tags"]),
        ];
        for (kind, keys) in kinds {
            self.same(&format!("{kind}: the number of streams"), |facts| facts.streams(kind).len());
            for track in self.tracks(kind) {
                let stream = |facts: &'a Facts| facts.streams(kind)[track];
                keys.iter().for_each(|key| self.same(&format!("{kind}: {key}"), |facts| &stream(facts)[key]));
                for name in ["language", "title"] {
                    if tag(stream(self.before), name).is_some() {
                        self.same(&format!("{name}: that of {kind} {track}"), |facts| tag(stream(facts), name));
                    }
                }
                // Muxers mark a lone audio or video track as the default by themselves.
                let is_free = kind != "subtitle" && self.before.streams(kind).len() == 1;
                self.same(&format!("disposition: that of {kind} {track}"), |facts| {
                    dispositions(stream(facts), is_free)
                });
            }
        }
        self.same("subtitle: the text", |facts| &facts.words);
        self.same("chapters: the titles", |facts| {
            facts.chapters().iter().map(|chapter| tag(chapter, "title")).collect::<Vec<_>>()
        });
        self.same("metadata: the title", |facts| tag(facts.format(), "title"));
    }

    fn signal(&mut self) {
        let (before, after) = (self.before, self.after);
        self.expect(after.depth() >= before.depth(), format!("depth: {} bits, were {}", after.depth(), before.depth()));
        for key in ["color_primaries", "color_transfer"].into_iter().filter(|key| before.colour(key).is_some()) {
            self.same(&format!("tags: {key}"), |facts| facts.colour(key));
        }
        for kind in ["Mastering display metadata", "Content light level metadata"] {
            let values = before.side_data(kind).and_then(Value::as_object).into_iter().flatten();
            for (key, old) in values.filter_map(|(key, value)| Some((key, number(value)?))) {
                let new = after.side_data(kind).and_then(|data| number(&data[key]));
                // AV1 stores the least luminance in steps of 1/16384.
                self.expect(
                    new.is_some_and(|new| (new - old).abs() <= old * 1e-3 + 4e-5),
                    format!("hdr: {key} is {new:?}, was {old}"),
                );
            }
        }
    }

    fn picture(&mut self) {
        let mut visible = [Vec::new(), Vec::new()];
        let [mut alpha, mut colour, mut region] = [0.0f64; 3];
        // An output without alpha shows the input over black if it is video, and otherwise over white.
        let background = if self.after.colour("color_range") == Some("tv") { 0.0 } else { 255.0 };
        for (before, after) in self.before.regions.iter().zip(&self.after.regions) {
            let mut means = [0.0; 3];
            for (before, after) in before.iter().zip(after) {
                alpha = alpha.max((after[3] - before[3]).abs());
                for (channel, mean) in means.iter_mut().enumerate() {
                    // The colour of what is transparent does not matter.
                    let [old, new] =
                        [before, after].map(|pixel| background + (pixel[channel] - background) * pixel[3] / 255.0);
                    visible[0].push(old);
                    visible[1].push(new);
                    *mean += (new - old) / 16.0;
                    region = region.max((new - old).abs());
                }
            }
            colour = means.iter().fold(colour, |worst, mean| worst.max(mean.abs()));
        }
        self.expect(alpha <= REGION_TOLERANCE, format!("alpha: differs by {alpha}"));
        self.expect(colour <= COLOUR_TOLERANCE, format!("colour: a frame's mean differs by {colour}"));
        self.expect(region <= REGION_TOLERANCE, format!("picture: part of a frame differs by {region}"));
        let [old, new] = visible.map(|values| deviation(&values));
        self.expect(
            old <= 16.0 || (new / old - 1.0).abs() <= CONTRAST_TOLERANCE,
            format!("colour: contrast is {new}, was {old}"),
        );
    }
}

fn dispositions(stream: &Value, but_default: bool) -> Vec<&String> {
    let flags = stream["disposition"].as_object().unwrap().iter();
    flags.filter(|(name, on)| **on == 1 && !(but_default && *name == "default")).map(|(name, _)| name).collect()
}

fn deviation(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64).sqrt()
}
