use super::*;
use crate::frame::{Channels, Matrix, Siting};

fn yuv(size: Size, matrix: Matrix, subsampling: [u8; 2], siting: [Siting; 2], depth: u8) -> Format {
    Format { channels: Channels::Yuv { matrix, subsampling, siting }, full_range: false, ..Format::rgb(size, depth) }
}

fn convert(pixels: &Pixels, target: Format) -> Pixels {
    render(&conversion(pixels.format, target), Form::Single, None, &still(pixels))
}

#[test]
fn red_has_its_published_codes_in_each_matrix_range_and_depth() {
    let size = Size::new(3, 3);
    let red = frame(Format::rgb(size, 8), |plane, _, _| [255, 0, 0][plane]);
    let cases = [
        (Matrix::Bt601, 8, false, [81, 90, 240]),
        (Matrix::Bt601, 8, true, [76, 85, 255]),
        (Matrix::Bt709, 8, false, [63, 102, 240]),
        (Matrix::Bt709, 10, false, [250, 409, 960]),
        (Matrix::Bt2020, 10, false, [294, 387, 960]),
    ];
    for (matrix, depth, full_range, codes) in cases {
        let format = Format { full_range, ..yuv(size, matrix, [1, 1], [Siting::First, Siting::Centre], depth) };
        let coded = convert(&red, format);
        assert_eq!(largest_difference(&coded, &frame(format, |plane, _, _| codes[plane])), 0, "{format:?}");
        assert!(largest_difference(&convert(&coded, red.format), &red) <= 1, "{format:?}");
    }
}

#[test]
fn chroma_is_read_and_written_where_it_is_sited() {
    let size = Size::new(71, 27);
    let full = yuv(size, Matrix::Bt709, [0, 0], [Siting::Centre; 2], 16);
    // Ramps, so that a sample's value tells its position.
    let ramps = |format: Format, [x_step, y_step]: [f32; 2], [x_site, y_site]: [f32; 2]| {
        frame(format, move |plane, x, y| match plane {
            0 => 30000,
            1 => (20000.0 + 200.0 * (x as f32 * x_step + x_site)) as u32,
            _ => (20000.0 + 200.0 * (y as f32 * y_step + y_site)) as u32,
        })
    };
    let cases = [
        ([1, 1], [Siting::First, Siting::Centre], [0.0, 0.5]),
        ([1, 1], [Siting::Centre, Siting::Last], [0.5, 1.0]),
        ([2, 2], [Siting::First, Siting::Centre], [0.0, 1.5]),
    ];
    for (subsampling, siting, site) in cases {
        let small = ramps(
            yuv(size, Matrix::Bt709, subsampling, siting, 16),
            subsampling.map(|shift| (1 << shift) as f32),
            site,
        );
        let large = ramps(full, [1.0; 2], [0.0; 2]);
        for (from, to) in [(&small, &large), (&large, &small)] {
            let (made, Size { width, height }) = (convert(from, to.format), to.format.plane_size(1));
            let edge = 8 >> to.format.plane_shift(1)[0];
            for plane in [1, 2] {
                let (made, wanted) = (samples(&made, plane), samples(to, plane));
                for index in
                    (edge..height - edge).flat_map(|y| (edge..width - edge).map(move |x| (y * width + x) as usize))
                {
                    assert!(
                        made[index].abs_diff(wanted[index]) <= 1,
                        "{siting:?}, plane {plane}: {} for {}",
                        made[index],
                        wanted[index]
                    );
                }
            }
        }
    }
}

#[test]
fn dither_keeps_the_mean_of_a_level_between_two_and_leaves_exact_levels_alone() {
    let grey = |depth| Format { channels: Channels::Grey, full_range: false, ..Format::rgb(Size::new(64, 64), depth) };
    let mean = |level: u32| {
        let samples = samples(&convert(&frame(grey(10), |_, _, _| level), grey(8)), 0);
        f64::from(samples.iter().sum::<u32>()) / samples.len() as f64
    };
    assert!((mean(401) - 100.25).abs() < 0.02, "{}", mean(401));
    assert_eq!(mean(400), 100.0);
}

#[test]
fn alpha_is_resized_or_made_opaque() {
    let rgba = |side| Format { alpha: true, ..Format::rgb(Size::new(side, side), 16) };
    let ramp = frame(rgba(16), |plane, x, _| if plane == 3 { 4000 * x } else { 500 });
    let row = samples(&convert(&ramp, rgba(32)), 3);
    assert!((8..24).all(|x| row[x].abs_diff(2000 * x as u32 - 1000) < 100), "{:?}", &row[..32]);
    let opaque = convert(&noise(Format::rgb(Size::new(16, 16), 8), 1), rgba(32));
    assert!(samples(&opaque, 3).iter().all(|&alpha| alpha == 65535));
}

#[test]
fn resizing_follows_the_definition_of_lanczos() {
    let resized = |line: &[f64], length: u32| -> Vec<f64> {
        let (ratio, sinc) = (line.len() as f64 / f64::from(length), |x: f64| if x == 0.0 { 1.0 } else { x.sin() / x });
        let weight = |x: f64| {
            if x.abs() < 3.0 { sinc(x * std::f64::consts::PI) * sinc(x * std::f64::consts::FRAC_PI_3) } else { 0.0 }
        };
        let pixel = |index: u32| {
            let centre = (f64::from(index) + 0.5) * ratio - 0.5;
            let taps = (-100..130).map(|at: i32| {
                (weight((f64::from(at) - centre) / ratio.max(1.0)), line[at.clamp(0, line.len() as i32 - 1) as usize])
            });
            taps.clone().map(|(weight, value)| weight * value).sum::<f64>()
                / taps.map(|(weight, _)| weight).sum::<f64>()
        };
        (0..length).map(pixel).collect()
    };
    let source = noise(Format::rgb(Size::new(31, 23), 16), 3);
    let plane: Vec<f64> = samples(&source, 1).into_iter().map(f64::from).collect();
    for Size { width, height } in [Size::new(77, 9), Size::new(7, 46), Size::new(1, 1)] {
        let made = samples(&convert(&source, Format::rgb(Size::new(width, height), 16)), 1);
        let rows: Vec<Vec<f64>> = plane.chunks(31).map(|row| resized(row, width)).collect();
        for x in 0..width as usize {
            let column = resized(&rows.iter().map(|row| row[x]).collect::<Vec<_>>(), height);
            for (y, wanted) in column.into_iter().enumerate() {
                let made = f64::from(made[y * width as usize + x]);
                assert!(
                    (made - wanted.clamp(0.0, 65535.0)).abs() <= 1.0,
                    "{width}x{height} at {x},{y}: {made} for {wanted}"
                );
            }
        }
    }
}
