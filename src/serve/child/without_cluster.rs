//! The handover to a cluster, in a build that lacks one.

use std::path::Path;

use crate::api::Cancel;
use crate::error::Result;
use crate::job::hosted::Work;

pub(crate) enum Handover {}

impl Handover {
    pub(super) fn convert(&self, _: Work<'_>, _: &Path, _: &str) -> Result<u64> {
        match *self {}
    }

    pub(super) fn withdraw(&self, _: &Path, _: &str, _: &Cancel) -> Result<()> {
        match *self {}
    }
}
