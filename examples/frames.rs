//! Upscales frames that are made in memory.
//!
//!     cargo run --release --example frames

use upframe::{Frame, Options, Processor};

const WIDTH: u32 = 48;
const HEIGHT: u32 = 32;

/// An orange bar that moves two pixels a frame, on dark blue.
fn draw(number: u32) -> Vec<u8> {
    let colour = |x: u32| if (2 * number..2 * number + 8).contains(&x) { [240, 140, 20] } else { [10, 20, 60] };
    (0..HEIGHT).flat_map(|_| (0..WIDTH).flat_map(colour)).collect()
}

/// Passes twelve frames through a processor, and each result to `show`.
pub fn animate(options: &Options, mut show: impl FnMut(Frame)) -> upframe::Result<()> {
    let mut processor = Processor::new(WIDTH, HEIGHT, (25, 1), options)?;
    for number in 0..12 {
        processor.submit(&draw(number))?;
        while let Some(frame) = processor.try_receive()? {
            show(frame);
        }
    }
    processor.flush()?;
    while let Some(frame) = processor.receive()? {
        show(frame);
    }
    Ok(())
}

fn main() -> upframe::Result<()> {
    animate(&Options::default(), |frame| println!("{}x{} at {:?}", frame.width, frame.height, frame.time))
}
