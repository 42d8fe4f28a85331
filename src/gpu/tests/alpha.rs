//! Alpha with subsampled chroma, which no picture file has.

use super::*;
use crate::frame::{Channels, Matrix, Siting};

const SIZE: Size = Size::new(40, 72);

fn yuva(subsampling: [u8; 2], siting: Siting) -> Format {
    let channels = Channels::Yuv { matrix: Matrix::Bt709, subsampling, siting: [siting; 2] };
    Format { channels, full_range: false, alpha: true, ..Format::rgb(SIZE, 10) }
}

/// One colour in a square whose edges fall between chroma samples, and noise hidden around it.
fn square(format: Format, seed: u64) -> Pixels {
    let mut rng = Rng::with_seed(seed);
    frame(format, |plane, x, y| {
        let [x_shift, y_shift] = format.plane_shift(plane);
        let inside = (12..28).contains(&(x << x_shift)) && (24..48).contains(&(y << y_shift));
        match (inside, plane) {
            (true, _) => [400, 420, 800, 1023][plane],
            (false, 3) => 0,
            (false, _) => rng.u32(..1024),
        }
    })
}

#[test]
fn hidden_chroma_reaches_no_visible_pixel() {
    for source in [yuva([1, 1], Siting::First), yuva([2, 2], Siting::Centre)] {
        let recipe = conversion(source, Format { size: Size::new(61, 100), ..source });
        let [whole, tiled] = [(1, None), (2, Some(16))]
            .map(|(seed, tile)| render(&recipe, Form::Single, tile, &still(&square(source, seed))));
        assert!(largest_difference(&whole, &tiled) <= 1);
        let (alpha, red) = (samples(&whole, 3), samples(&whole, 2));
        let ([shift, _], chroma_width) = (source.plane_shift(2), recipe.target.plane_size(2).width as usize);
        for (at, _) in alpha.iter().enumerate().filter(|(_, alpha)| **alpha >= 32) {
            let sample = red[((at / 61) >> shift) * chroma_width + ((at % 61) >> shift)];
            assert!(sample.abs_diff(800) <= 1, "{sample} at pixel {at}");
        }
    }
}

#[test]
fn opaque_alpha_changes_no_colour() {
    let source = yuva([1, 1], Siting::First);
    let target = Format { size: Size::new(80, 144), ..source };
    let [with, without] = [true, false].map(|alpha| {
        let (mut rng, source) = (Rng::with_seed(1), Format { alpha, ..source });
        let pixels = frame(source, |plane, _, _| if plane == 3 { 1023 } else { rng.u32(64..940) });
        render(&conversion(source, target), Form::Single, None, &still(&pixels))
    });
    assert!(largest_difference(&with, &without) <= 1);
}
