//! Between a caller's planes and pooled frames. Rows are copied whole, on the caller's thread: the workers cannot
//! borrow its memory, since they may outlast a call that is cancelled.

use crate::error::{Result, ensure};
use crate::frame::{Format, Pixels, Plane, PlaneMut};
use crate::pipeline::{FramePool, HostFrame};

/// Takes frames of one format.
pub(super) struct Intake {
    pub format: Format,
    spare: FramePool,
}

impl Intake {
    pub fn new(format: Format) -> Self {
        Self { format, spare: FramePool::default() }
    }

    pub fn take(&self, planes: &[Plane<'_>]) -> Result<Pixels> {
        check("input", self.format, planes.iter().map(|plane| (plane.bytes.len(), plane.stride)))?;
        Ok(HostFrame::copy_of(self.format, planes, &self.spare))
    }
}

pub(super) fn check_output(format: Format, planes: &[PlaneMut<'_>]) -> Result<()> {
    check("output", format, planes.iter().map(|plane| (plane.bytes.len(), plane.stride)))
}

/// The planes must have passed [`check_output`].
pub(super) fn fill(planes: &mut [PlaneMut<'_>], pixels: &Pixels) {
    for (index, plane) in planes.iter_mut().enumerate() {
        for (to, from) in plane.bytes.chunks_mut(plane.stride).zip(pixels.rows(index)) {
            to[..from.len()].copy_from_slice(from);
        }
    }
}

/// Each plane is its length and its stride.
fn check(side: &str, format: Format, planes: impl ExactSizeIterator<Item = (usize, usize)>) -> Result<()> {
    let (given, wanted) = (planes.len(), format.planes());
    ensure!(given == wanted, Usage, "an {side} frame has {wanted} plane(s), not {given}");
    for (index, (length, stride)) in planes.enumerate() {
        let (row, rows) = (format.row_bytes(index), format.plane_size(index).height);
        ensure!(stride >= row, Usage, "{side} plane {index} has rows of {row} bytes, so its stride cannot be {stride}");
        let needed = u128::from(rows - 1) * stride as u128 + row as u128;
        ensure!(
            length as u128 >= needed,
            Usage,
            "{side} plane {index} of a {} frame needs {needed} bytes at a stride of {stride}, but has {length}",
            format.size
        );
    }
    Ok(())
}
