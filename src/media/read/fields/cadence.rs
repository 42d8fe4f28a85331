//! Grouping fields into pictures: the likeliest path through the cadences that video is made in.

use super::evidence::Evidence;
use crate::media::options::Content;

/// What it costs to leave a cadence, where a moving field in the wrong place costs 1.
const BREAK: f32 = 1.1;
const CHANGE_OF_CONTENT: f32 = 1.6;
/// For each field that is not of the usual content, and of film for each that is out of step with the output's
/// frames. These decide what stands still.
const UNUSUAL: f32 = 0.03;
const OUT_OF_STEP: f32 = 0.001;
/// For each such field that moves. An encoder that is short of bits smears a frame's fields together.
const DOUBT: f32 = 0.1;

/// A field's place in a cadence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// Of five: three that show one picture, and two that show the next.
    Film(u8),
    /// Of two. They may lie in different frames.
    Progressive(u8),
    Video,
}

use Place::{Film, Progressive, Video};

const PLACES: [Place; 8] = [Film(0), Film(1), Film(2), Film(3), Film(4), Progressive(0), Progressive(1), Video];

impl Place {
    pub fn content(self) -> Content {
        match self {
            Film(_) => Content::Film,
            Progressive(_) => Content::Progressive,
            Video => Content::Video,
        }
    }

    pub fn next(self) -> Self {
        match self {
            Film(place) => Film((place + 1) % 5),
            Progressive(place) => Progressive(1 - place),
            Video => Video,
        }
    }

    fn begins(self) -> bool {
        matches!(self, Film(0 | 3) | Progressive(0) | Video)
    }

    /// Whether the field after this one shows the same picture.
    pub fn joins(self, next: Self) -> bool {
        !self.next().begins() && !next.begins()
    }
}

/// How clearly the fields beside one differ, from 0 to 1.
pub fn weight(fields: &[Evidence], index: usize) -> f32 {
    let near = &fields[index.saturating_sub(1)..fields.len().min(index + 2)];
    let most = near.iter().map(Evidence::motion).fold(0.0, f32::max);
    let motion = fields[index].motion();
    if motion > 0.0 { motion / (motion + fields[index].faint + 0.03 * most) } else { 0.0 }
}

/// The fields begin with a frame's first. Those that say little are taken for usual content, and `phase` is the
/// first one's place among five in film that is in step.
pub fn places(fields: &[Evidence], is_usual: impl Fn(Content) -> bool, phase: usize) -> Vec<Place> {
    let step = |from: Place, to: Place| match () {
        _ if from.next() == to => 0.0,
        _ if from.content() == to.content() => BREAK,
        _ => CHANGE_OF_CONTENT,
    };
    let cheapest = |costs: [f32; 8]| (0..8).min_by(|&a, &b| costs[a].total_cmp(&costs[b])).unwrap_or(0);
    let (mut costs, mut origins) = ([0.0; 8], Vec::new());
    for index in 0..fields.len() {
        let ways = PLACES.map(|to| std::array::from_fn(|from| costs[from] + step(PLACES[from], to)));
        let from = ways.map(cheapest);
        costs = std::array::from_fn(|to| {
            let place = PLACES[to];
            let prior = match place {
                _ if !is_usual(place.content()) => UNUSUAL + DOUBT * weight(fields, index),
                Film(own) if usize::from(own) != (phase + index) % 5 => OUT_OF_STEP,
                _ => 0.0,
            };
            let is_shifted = matches!(place, Progressive(own) if usize::from(own) != index % 2);
            ways[to][from[to]] + misfit(fields, index, place) + prior + if is_shifted { UNUSUAL } else { 0.0 }
        });
        origins.push(from);
    }
    let (mut path, mut last) = (vec![Video; fields.len()], cheapest(costs));
    for (place, from) in path.iter_mut().zip(origins).rev() {
        (*place, last) = (PLACES[last], from[last]);
    }
    path
}

fn misfit(fields: &[Evidence], index: usize, place: Place) -> f32 {
    let field = fields[index];
    let share_before = if field.motion() > 0.0 { field.before / field.motion() } else { 0.5 };
    let moving = match place {
        Film(1) => return 0.8 * weight(fields, index),
        Video => 0.12 + 1.6 * (share_before - 0.5).powi(2),
        _ if place.begins() => 1.0 - share_before,
        _ => share_before,
    };
    // Only pulldown repeats a single field. That shows in the grain even where nothing moves.
    let beside = index.checked_sub(1).zip(fields.get(index + 1));
    let least = beside.map_or(0.0, |(before, after)| fields[before].change.min(after.change));
    let is_repeat = least > 0.05 && field.change < 0.3 * least;
    moving * weight(fields, index) + if is_repeat { 0.5 } else { 0.0 }
}
