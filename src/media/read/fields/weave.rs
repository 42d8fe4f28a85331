//! Making whole frames: of two fields, or of one and FFmpeg's estimate of the other.

use crate::frame::Pixels;
use crate::media::av::{self, Fault, Graph};
use crate::media::planes;

/// Both have one format.
pub fn woven(top: &Pixels, bottom: &Pixels) -> Pixels {
    let plane = |index| {
        let rows = top.rows(index).zip(bottom.rows(index)).enumerate();
        rows.map(|(y, (top, bottom))| if y % 2 == 0 { top } else { bottom }).collect::<Vec<_>>().concat()
    };
    Pixels::from_planes(top.format, (0..top.format.planes()).map(plane).collect())
}

/// Runs `bwdif` on just the frames that need it.
#[derive(Default)]
pub struct Interpolator {
    /// With the number of the frame whose fields it gives next.
    running: Option<(Graph, u64)>,
}

impl Interpolator {
    /// A frame for each field of the frame with this number, in the order of time. The result depends only on the
    /// three frames.
    pub fn fields(
        &mut self,
        number: u64,
        (before, frame, after): (Option<&Pixels>, &Pixels, Option<&Pixels>),
        top_first: bool,
    ) -> av::Result<[Pixels; 2]> {
        let (format, layout) = (frame.format, planes::plain_format(frame.format)?);
        let mut made = Vec::new();
        let mut send = |graph: &mut Graph, pixels: Option<&Pixels>, number: u64| -> av::Result<()> {
            let mut packed = pixels.map(|pixels| planes::pack(pixels, layout)).transpose()?;
            if let Some(packed) = &mut packed {
                packed.mark_interlaced(top_first);
                packed.set_pts(number as i64);
            }
            graph.send(packed)?;
            while let Some(field) = graph.receive()? {
                made.push(field);
            }
            Ok(())
        };
        let mut graph = match self.running.take() {
            Some((graph, next)) if next == number => graph,
            _ => {
                let chain = format!("bwdif=mode=send_field,format={layout}");
                let mut graph = Graph::video(&planes::pack(frame, layout)?, &chain)?;
                before.map_or(Ok(()), |before| send(&mut graph, Some(before), number))?;
                send(&mut graph, Some(frame), number + 1)?;
                graph
            }
        };
        send(&mut graph, after, number + 2)?;
        self.running = after.map(|_| (graph, number + 1));
        let (Some(second), Some(first)) = (made.pop(), made.pop()) else {
            return Err(Fault::new("the deinterlacer lost a frame"));
        };
        Ok([planes::unpack(first, format)?, planes::unpack(second, format)?])
    }
}
