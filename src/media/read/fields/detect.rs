//! Telling progressive, interlaced and telecined video apart, from runs of its frames.

use super::cadence::{self, Place};
use super::evidence::{Evidence, Thumbnail, has_room};
use super::order::{Views, lean};
use crate::media::options::{Content, FieldOrder, Scan};
use crate::media::read::timed_frame::TimedFrame;

/// The least [`lean`] that shows an order. True fields give about 0.5, and less in fast motion. A flag
/// that agrees lowers it.
const LEAN: f64 = 0.18;
const FLAGGED_LEAN: f64 = 0.1;
/// The share of it that must be left by the strict measure. Progressive credits and doubled lines keep under a tenth,
/// and true fields usually over half.
const LASTING: f64 = 0.2;
/// Only a run that leans less than this counts as progressive.
const UPRIGHT: f64 = 0.04;

/// The weight of moving fields that it takes to believe in a kind of content, and its least share of them all.
const LEAST_WEIGHT: f32 = 4.0;
const LEAST_SHARE: f32 = 0.02;

/// What runs of frames have shown so far.
#[derive(Default)]
pub struct Detector {
    runs: Vec<Run>,
    /// Frames that are stored as film, with flags for the pulldown.
    soft_frames: usize,
    frames: usize,
    /// The first order that a frame was marked with.
    pub flagged: Option<FieldOrder>,
}

struct Run {
    /// The order that its pictures show, if they do.
    shown: Option<FieldOrder>,
    flagged: Option<FieldOrder>,
    /// For each order.
    weights: [Weights; 2],
}

/// How many moving fields are of each content.
#[derive(Clone, Copy, Default)]
struct Weights {
    progressive: f32,
    /// Progressive, with each picture's fields in two frames.
    shifted: f32,
    film: f32,
    video: f32,
}

impl Weights {
    fn combed(&self) -> f32 {
        self.shifted + self.film + self.video
    }
}

impl Detector {
    /// The frames are consecutive.
    pub fn add(&mut self, frames: &[TimedFrame]) {
        let flagged = frames.iter().find_map(|frame| frame.top_field_first).map(FieldOrder::top_if);
        (self.flagged, self.frames) = (self.flagged.or(flagged), self.frames + frames.len());
        if frames.iter().filter(|frame| frame.span.repeats_field).count() * 3 >= frames.len() {
            self.soft_frames += frames.len();
            return;
        }
        let is_even = frames.windows(2).all(|pair| pair[0].pixels.format == pair[1].pixels.format);
        if frames.len() < 3 || !is_even || !has_room(frames[0].pixels.format) {
            return;
        }
        let views: Vec<_> = frames.iter().map(|frame| Views::of(&frame.pixels)).collect();
        let own = lean(&views, false);
        let order = FieldOrder::top_if(own > 0.0);
        let is_clear = own.abs() > if flagged == Some(order) { FLAGGED_LEAN } else { LEAN };
        let (shown, is_upright) =
            ((is_clear && lean(&views, true) / own > LASTING).then_some(order), own.abs() < UPRIGHT);
        let in_order = |first: usize| {
            views.iter().flat_map(move |frame| [&frame.fields[first], &frame.fields[1 - first]]).collect::<Vec<_>>()
        };
        let weights = [0, 1].map(|first| weigh(&in_order(first), is_upright));
        self.runs.push(Run { shown, flagged, weights });
    }

    /// Whether anything moved enough to tell.
    pub fn has_seen_motion(&self) -> bool {
        self.runs.iter().map(|run| run.weights[0].combed() + run.weights[0].progressive).sum::<f32>() >= LEAST_WEIGHT
    }

    /// `None` if it is progressive. The `order` overrules what the pictures show.
    pub fn conclude(&self, order: Option<FieldOrder>) -> Option<Scan> {
        let combed = |order| {
            let runs = self.runs.iter().filter(|run| run.shown == Some(order));
            runs.map(|run| run.weights[order as usize].combed()).sum::<f32>()
        };
        let [top, bottom] = [FieldOrder::Top, FieldOrder::Bottom].map(combed);
        let usual =
            if top == bottom { self.flagged.unwrap_or(FieldOrder::Top) } else { FieldOrder::top_if(top > bottom) };
        let weights = || self.runs.iter().map(|run| run.weights[run.shown.unwrap_or(usual) as usize]);
        let all: f32 = weights().map(|run| run.combed() + run.progressive).sum();
        let least = LEAST_WEIGHT.max(LEAST_SHARE * all);
        let (has_fields, is_soft) = (top + bottom >= least, self.soft_frames > 0);
        if !has_fields && !is_soft {
            return None;
        }
        // Soft frames count as if they moved as much as the others.
        let soft = self.soft_frames as f32 * all.max(1.0) / (self.frames - self.soft_frames).max(1) as f32;
        let sum = |part: fn(Weights) -> f32| if has_fields { weights().map(part).sum() } else { 0.0 };
        let (film, video) = (soft + sum(|run| run.film), sum(|run| run.video));
        let contents =
            [(Content::Progressive, all + soft - film - video), (Content::Video, video), (Content::Film, film)];
        let (content, most) = contents.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let agreeing = self.runs.iter().all(|run| run.shown.is_none() || run.shown == run.flagged);
        Some(Scan {
            content,
            mixed: all + soft - most >= LEAST_WEIGHT.max(0.1 * (all + soft))
                || film >= least && content != Content::Film,
            soft: is_soft,
            order: order.unwrap_or(usual),
            follows_flags: order.is_none() && agreeing,
            forced: false,
        })
    }

    /// Whether there is 3:2 pulldown in any run.
    pub fn has_seen_film(&self) -> bool {
        let film = |run: &Run| run.shown.map_or(0.0, |order| run.weights[order as usize].film);
        self.soft_frames > 0 || self.runs.iter().map(film).sum::<f32>() >= LEAST_WEIGHT
    }
}

fn weigh(fields: &[&Thumbnail], is_upright: bool) -> Weights {
    let inner = fields.windows(3).map(|three| Evidence::of([three[0], three[1], three[2]]));
    let evidence: Vec<_> = [Evidence::default()].into_iter().chain(inner).collect();
    let mut weights = Weights::default();
    let places = cadence::places(&evidence, |content| (content == Content::Progressive) == is_upright, 0);
    for (index, place) in places.into_iter().enumerate() {
        *match place {
            Place::Progressive(own) if usize::from(own) == index % 2 => &mut weights.progressive,
            Place::Progressive(_) => &mut weights.shifted,
            Place::Film(_) => &mut weights.film,
            Place::Video => &mut weights.video,
        } += cadence::weight(&evidence, index);
    }
    Weights { progressive: if is_upright { weights.progressive } else { 0.0 }, ..weights }
}
