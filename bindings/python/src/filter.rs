//! Frames of one format, read from Python's buffers and written into them.

use std::ops::Range;
use std::slice;

use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use upframe::{Channels, FrameFormat, FrameJob, Layout, Options, Plane, PlaneMut, Runtime, Sample};

use crate::detached;
use crate::monitor::Monitor;

/// Arrays have no times, so frames are only counted.
const FPS: (u32, u32) = (1, 1);

/// A two-dimensional buffer of bytes whose rows run downwards without gaps or overlap. Python cannot free or
/// resize its memory while this lives.
struct Rows {
    buffer: PyBuffer<u8>,
    stride: usize,
    length: usize,
}

impl Rows {
    fn new(array: &Bound<'_, PyAny>) -> PyResult<Self> {
        let buffer = PyBuffer::<u8>::get(array)?;
        let (rows, width, stride) = match (buffer.shape(), buffer.strides(), buffer.suboffsets()) {
            (&[rows @ (1..), width @ (1..)], _, None) if buffer.is_c_contiguous() => (rows, width, width),
            (&[rows @ (1..), width @ (1..)], &[stride, step], None)
                if stride >= width as isize && (step == 1 || width == 1) =>
            {
                (rows, width, stride as usize)
            }
            _ => return Err(PyValueError::new_err("expected rows of bytes")),
        };
        Ok(Self { buffer, stride, length: (rows - 1) * stride + width })
    }

    fn addresses(&self) -> Range<usize> {
        let start = self.buffer.buf_ptr().addr();
        start..start + self.length
    }

    fn plane(&self) -> Plane<'_> {
        // SAFETY: these bytes lie between the buffer's first and last. As with numpy's own functions, the caller
        // must not write to an array while another thread works on it.
        let bytes = unsafe { slice::from_raw_parts(self.buffer.buf_ptr().cast(), self.length) };
        Plane { bytes, stride: self.stride }
    }
}

/// Runs `work` on the planes of these arrays, without the GIL.
fn with_planes(
    sources: &[Bound<'_, PyAny>],
    output: &Bound<'_, PyAny>,
    work: impl FnOnce(&[&[Plane<'_>]], &mut [PlaneMut<'_>]) -> upframe::Result<()> + Send,
) -> PyResult<()> {
    let (sources, rows) = (sources.iter().map(Rows::new).collect::<PyResult<Vec<_>>>()?, Rows::new(output)?);
    let written = rows.addresses();
    let overlaps = |read: Range<usize>| read.start < written.end && written.start < read.end;
    if rows.buffer.readonly() || sources.iter().map(Rows::addresses).any(overlaps) {
        return Err(PyValueError::new_err("the output must be writable, and apart from the sources"));
    }
    // SAFETY: as in `Rows::plane`. No source overlaps it, and the package shows an output to nobody until it is full.
    let bytes = unsafe { slice::from_raw_parts_mut(rows.buffer.buf_ptr().cast(), rows.length) };
    let planes: Vec<_> = sources.iter().map(Rows::plane).collect();
    let frames: Vec<_> = planes.iter().map(slice::from_ref).collect();
    detached(output.py(), || work(&frames, &mut [PlaneMut { bytes, stride: rows.stride }]))
}

#[pyclass(frozen, module = "upframe._native")]
pub struct Filter(upframe::Filter);

#[pymethods]
impl Filter {
    /// `shape` is the height, the width and the channels. `sample` is the name of a numpy type.
    #[new]
    fn new(py: Python<'_>, options: &str, shape: (u32, u32, u8), sample: &str, monitor: &Monitor) -> PyResult<Self> {
        let (height, width, channels) = shape;
        let sample = match sample {
            "uint8" => Sample::Bits(8),
            "uint16" => Sample::Bits(16),
            "float16" => Sample::F16,
            "float32" => Sample::F32,
            _ => return Err(PyValueError::new_err("no such type of sample")),
        };
        let mut layout = Layout::packed(if channels < 3 { Channels::Grey } else { Channels::Rgb }, sample);
        layout.alpha = channels % 2 == 0;
        let mut format = FrameFormat::new(width, height, layout);
        format.colour.full_range = Some(true);
        detached(py, || {
            let options = Options::from_json(options)?;
            let runtime = Runtime::shared(&options.gpu);
            let job = FrameJob::new(format, FPS, options).with_runtime(&runtime).with_cancel(&monitor.cancel);
            // An iterable does not tell its length, so Python decides where a clip ends.
            job.on_warning(monitor.warning_handler()).filter(upframe::Filter::ENDLESS).map(Self)
        })
    }

    /// The output's height and width.
    fn size(&self) -> (u32, u32) {
        (self.0.output().height, self.0.output().width)
    }

    /// The first source frame that a frame needs, the one shown at its time, and the one after the last.
    fn sources(&self, py: Python<'_>, frame: u64) -> PyResult<(u64, u64, u64)> {
        let (all, own) = detached(py, || Ok((self.0.sources(frame)?, self.0.nearest_source(frame)?)))?;
        Ok((all.start, own, all.end))
    }

    fn render(&self, frame: u64, sources: Vec<Bound<'_, PyAny>>, output: &Bound<'_, PyAny>) -> PyResult<()> {
        with_planes(&sources, output, |sources, output| self.0.render(frame, sources, output))
    }

    fn between(&self, pair: [Bound<'_, PyAny>; 2], time: f32, output: &Bound<'_, PyAny>) -> PyResult<()> {
        with_planes(&pair, output, |pair, output| self.0.between([pair[0], pair[1]], time, output))
    }
}
