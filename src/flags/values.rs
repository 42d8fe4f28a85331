//! Parsers for the values of options. Each error says what a right value looks like.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use url::Url;

use crate::frame::{Rational, Region};
use crate::job::options::{Crop, Devices, FrameRate, Grain, OutputSize};

type Parsed<T> = Result<T, &'static str>;

fn positive<T: std::str::FromStr + PartialOrd + Default>(text: &str) -> Option<T> {
    text.parse().ok().filter(|number| *number > T::default())
}

pub(crate) fn scale(text: &str) -> Parsed<OutputSize> {
    let scale = positive::<f64>(text.trim_end_matches(['x', 'X'])).filter(|scale| scale.is_finite());
    scale.map(OutputSize::Scale).ok_or("expected a number above 0, such as 2 or 1.5")
}

pub(crate) fn size(text: &str) -> Parsed<OutputSize> {
    let frames =
        [("720p", 1280, 720), ("1080p", 1920, 1080), ("1440p", 2560, 1440), ("2160p", 3840, 2160), ("4k", 3840, 2160)];
    if let Some((_, width, height)) = frames.into_iter().find(|(name, ..)| text.eq_ignore_ascii_case(name)) {
        return Ok(OutputSize::Within(width, height));
    }
    let size = text.split_once(['x', 'X']).and_then(|sides| match sides {
        (width, "") => Some(OutputSize::Width(positive(width)?)),
        ("", height) => Some(OutputSize::Height(positive(height)?)),
        (width, height) => Some(OutputSize::Exact(positive(width)?, positive(height)?)),
    });
    size.ok_or("expected 720p, 1080p, 1440p, 4k or 3840x2160, or 3840x or x2160 to keep the shape")
}

pub(crate) fn crop(text: &str) -> Parsed<Crop> {
    if text == "auto" { Ok(Crop::Auto) } else { text.parse::<Region>().map(Crop::from) }
}

pub(crate) fn grain(text: &str) -> Parsed<Grain> {
    let grain = if text == "keep" { Some(Grain::Keep) } else { text.parse().ok().map(Grain::Amount) };
    grain.ok_or("expected keep, or an amount such as 3")
}

/// One number, or one over another, as whole numbers.
fn ratio(text: &str) -> Option<(u32, u32)> {
    let (above, below) = text.split_once([':', '/']).unwrap_or((text, "1"));
    let part = |text| {
        positive::<f64>(text).filter(|part| (0.001..1e6).contains(part)).map(|part| (part * 1000.0).round() as i64)
    };
    let Rational { num, den } = Rational::new(part(above)?, part(below)?);
    Some((num as u32, den as u32))
}

pub(crate) fn aspect(text: &str) -> Parsed<(u32, u32)> {
    let is_shape = |&(width, height): &(u32, u32)| (0.05..=20.0).contains(&(f64::from(width) / f64::from(height)));
    ratio(text).filter(is_shape).ok_or("expected a shape such as 4:3, 16:9 or 2.35")
}

pub(crate) fn slow(text: &str) -> Parsed<(u32, u32)> {
    ratio(text.trim_end_matches(['x', 'X'])).ok_or("expected a number such as 4 or 2.5")
}

/// Frames a second, as numerator and denominator.
pub(crate) fn fraction(text: &str) -> Parsed<(u32, u32)> {
    let fraction = || {
        if let Some((numerator, denominator)) = text.split_once('/') {
            return positive(numerator).zip(positive(denominator));
        }
        let rate = positive::<f64>(text).filter(|rate| (0.001..1e6).contains(rate))?;
        // People write 59.94 for 60000/1001; taken literally it would miss every source frame.
        let ntsc = [24, 30, 48, 60, 120, 240].into_iter().find(|&base| (f64::from(base) / 1.001 - rate).abs() < 0.005);
        Some(match ntsc {
            Some(base) => (base * 1000, 1001),
            None if rate.fract() == 0.0 => (rate as u32, 1),
            None => ((rate * 1000.0).round() as u32, 1000),
        })
    };
    fraction().ok_or("expected a rate such as 24 or 24000/1001")
}

pub(crate) fn frame_rate(text: &str) -> Parsed<FrameRate> {
    let rate = match text.strip_suffix(['x', 'X']) {
        Some(factor) => positive(factor).map(FrameRate::Times),
        None => fraction(text).ok().map(|(frames, seconds)| FrameRate::PerSecond(frames, seconds)),
    };
    rate.ok_or("expected a rate such as 60 or 60000/1001, or a whole multiple such as 2x")
}

pub(crate) fn scene_threshold(text: &str) -> Parsed<f32> {
    let threshold = if text == "off" { Some(100.0) } else { text.parse().ok() };
    threshold.filter(|threshold| (0.0..=100.0).contains(threshold)).ok_or("expected a number from 0 to 100, or off")
}

/// Seconds, `MM:SS` or `HH:MM:SS`, each with an optional fraction.
pub(crate) fn time(text: &str) -> Parsed<Duration> {
    let time = || {
        let mut parts = text.strip_suffix('s').unwrap_or(text).rsplit(':');
        let mut time = Duration::try_from_secs_f64(parts.next()?.parse().ok()?).ok()?;
        for unit in [60, 3600] {
            let count: u32 = parts.next().map_or(Some(0), |part| part.parse().ok())?;
            time = time.checked_add(Duration::from_secs(u64::from(count) * unit))?;
        }
        (parts.next().is_none() && time.as_secs() < 1 << 31).then_some(time)
    };
    time().ok_or("expected seconds or [HH:]MM:SS, such as 90, 1:30 or 1:02:03.5")
}

pub(crate) fn bytes(text: &str) -> Parsed<u64> {
    let text = text.to_ascii_uppercase();
    let (number, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len()));
    let shift = match unit.trim_end_matches("IB").trim_end_matches('B') {
        "" => Some(0),
        "K" => Some(10),
        "M" => Some(20),
        "G" => Some(30),
        _ => None,
    };
    let bytes = shift.zip(positive::<f64>(number.trim())).map(|(shift, number)| number * (1u64 << shift) as f64);
    bytes.map(|bytes| bytes as u64).ok_or("expected a size such as 512M or 2G")
}

pub(crate) fn devices(text: &str) -> Parsed<Devices> {
    match text {
        "auto" => Ok(Devices::Auto),
        "all" => Ok(Devices::All),
        "cpu" => Ok(Devices::Cpu),
        "software" => Ok(Devices::Software),
        list => (list.split(',').map(|number| number.trim().parse()).collect::<Result<_, _>>())
            .map(Devices::Numbers)
            .map_err(|_| "expected all, cpu, software, or numbers from `upframe devices` such as 0 or 0,1"),
    }
}

/// clap would take a nested `Vec` for groups of values.
pub(crate) type Chain = Vec<PathBuf>;

pub(crate) fn chain(text: &str) -> Parsed<Chain> {
    let name = |name: &str| (!name.is_empty()).then(|| name.into());
    text.split(',')
        .map(name)
        .collect::<Option<_>>()
        .ok_or("expected models joined by commas, such as denoise.pth,crisp")
}

pub(crate) fn key_value(text: &str) -> Parsed<(String, String)> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("expected KEY=VALUE, such as preset=slow")
}

pub(crate) fn folder_pair(text: &str) -> Parsed<(PathBuf, PathBuf)> {
    let pair = text.split_once('=').filter(|(from, to)| !from.is_empty() && !to.is_empty());
    pair.map(|(from, to)| (from.into(), to.into())).ok_or("expected two folders, such as inbox=done")
}

pub(crate) fn address(text: &str) -> Parsed<SocketAddr> {
    let text = text.strip_prefix("localhost:").map_or(text.to_owned(), |port| format!("127.0.0.1:{port}"));
    text.parse().map_err(|_| "expected an IP address and a port, such as 127.0.0.1:8470 or [::]:8470")
}

pub(crate) fn web_url(text: &str) -> Parsed<Url> {
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or("expected a URL that begins with http:// or https://")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates() {
        assert_eq!(frame_rate("2x"), Ok(FrameRate::Times(2)));
        assert_eq!(frame_rate("60"), Ok(FrameRate::PerSecond(60, 1)));
        assert_eq!(frame_rate("59.94"), Ok(FrameRate::PerSecond(60000, 1001)));
        assert_eq!(frame_rate("23.98"), Ok(FrameRate::PerSecond(24000, 1001)));
        assert_eq!(frame_rate("12.5"), Ok(FrameRate::PerSecond(12500, 1000)));
        for wrong in ["", "0", "0x", "1.5x", "60/0", "-60", "nan", "inf", "fast"] {
            assert!(frame_rate(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn times() {
        assert_eq!(time("0.2"), Ok(Duration::from_millis(200)));
        assert_eq!(time("1:30"), Ok(Duration::from_secs(90)));
        assert_eq!(time("1:02:03.5"), Ok(Duration::from_millis(3_723_500)));
        for wrong in ["", "-1", "1:2:3:4", "1.5:00", "nan", "1e30"] {
            assert!(time(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn sizes() {
        assert_eq!(size("x2160"), Ok(OutputSize::Height(2160)));
        assert_eq!(size("3840x"), Ok(OutputSize::Width(3840)));
        assert!(size("x").is_err() && size("0x10").is_err() && size("2160").is_err());
        assert_eq!(bytes("512M"), Ok(512 << 20));
        assert_eq!(bytes("1.5GiB"), Ok(3 << 29));
        assert!(bytes("2T").is_err() && bytes("G").is_err() && bytes("0").is_err());
    }
}
