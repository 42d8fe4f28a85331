//! The line that says what a job has found in its input, and what it does about it.

use std::path::Path;

use super::setup::Setup;
use crate::frame::{Channels, Format, Matrix, Transfer};
use crate::media::{self, Content, Crop, FieldOrder, Scanning, Target};

pub(crate) fn report(input: &Path, Setup { input: opened, spec, .. }: &Setup, target: &Target) {
    let (video, reading, mut found) = (opened.video(), &spec.reading, Vec::new());
    if let parts @ 1.. = reading.later_parts(input).len() {
        found.push(format!("a title in {} files", parts + 1));
    }
    if let Scanning::Fields(scan) = reading.scanning {
        let order = if scan.order == FieldOrder::Top { "top" } else { "bottom" };
        let made = if reading.half_rate { "each pair of fields" } else { "each field" };
        let what = match scan.content {
            _ if scan.mixed => "mixed film and video, each part treated as it needs".to_owned(),
            Content::Film => "telecined, so the pulldown is undone".to_owned(),
            Content::Video => format!("interlaced with the {order} field first, so {made} becomes a frame"),
            Content::Progressive => "progressive with some fields out of place, which are put right".to_owned(),
        };
        found.push(format!("{what} ({} fps)", (video.frame_rate.value() * 1000.0).round() / 1000.0));
    }
    if let Some(Crop::Exact { width, height, left, top }) = reading.crop {
        found.push(format!("cropped to {width}x{height}+{left}+{top}"));
    }
    if spec.writing.aspect.is_some_and(|aspect| aspect != video.aspect) {
        found.push(format!("pixels of {}:{} made square", video.aspect.num, video.aspect.den));
    }
    let is_709 = |format: Format| match format.channels {
        Channels::Yuv { matrix, .. } => Some(matrix == Matrix::Bt709),
        Channels::Grey | Channels::Rgb | Channels::WideRgb => None,
    };
    let is_converted = (is_709(video.format), is_709(target.format())) == (Some(false), Some(true));
    found.extend(match spec.finish.light.map(|light| light.transfer) {
        Some(Transfer::Pq { .. } | Transfer::Hlg) => Some("HDR tone-mapped to SDR".into()),
        Some(Transfer::Gamma(_) | Transfer::Srgb) => Some("colours converted to BT.709".into()),
        None => is_converted.then(|| "matrix converted to BT.709".into()),
    });
    found.extend((!spec.finish.colour_fix.is_empty()).then(|| "tones kept by the colour fix".into()));
    if !found.is_empty() {
        log::info!("{}: {}", media::shown(input), found.join("; "));
    }
}
