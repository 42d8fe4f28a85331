//! Colour tags, which frames, codecs and streams all have.

use super::sys::*;

/// The tags that say what a picture's values mean.
#[derive(Clone, Copy)]
pub struct ColourTags {
    pub primaries: AVColorPrimaries,
    pub transfer: AVColorTransferCharacteristic,
    pub space: AVColorSpace,
    pub range: AVColorRange,
    pub location: AVChromaLocation,
}

impl ColourTags {
    /// From code points of ITU-T H.273. The rest is unspecified.
    pub fn from_code_points(primaries: u8, transfer: u8) -> Self {
        Self {
            primaries: AVColorPrimaries(primaries.into()),
            transfer: AVColorTransferCharacteristic(transfer.into()),
            space: AVCOL_SPC_UNSPECIFIED,
            range: AVCOL_RANGE_UNSPECIFIED,
            location: AVCHROMA_LOC_UNSPECIFIED,
        }
        .known()
    }

    /// With the tags that it lacks taken from `other`.
    pub(super) fn or(mut self, other: Self) -> Self {
        if self.primaries == AVCOL_PRI_UNSPECIFIED {
            self.primaries = other.primaries;
        }
        if self.transfer == AVCOL_TRC_UNSPECIFIED {
            self.transfer = other.transfer;
        }
        self.or_matrix(other)
    }

    /// With the matrix of `other`, if it has none.
    pub fn or_matrix(mut self, other: Self) -> Self {
        if self.space == AVCOL_SPC_UNSPECIFIED {
            self.space = other.space;
            // HEVC's and VP9's decoders say "limited" of video that has no tags at all.
            if other.range == AVCOL_RANGE_JPEG {
                self.range = other.range;
            }
        }
        self
    }

    /// With reserved and unknown values made "unspecified". Encoders and filters look tags up in tables.
    pub(super) fn known(self) -> Self {
        let Self { primaries, transfer, space, range, location } = self;
        Self {
            primaries: if matches!(primaries.0, 1 | 4..=12 | 22) { primaries } else { AVCOL_PRI_UNSPECIFIED },
            transfer: if matches!(transfer.0, 1 | 4..=18) { transfer } else { AVCOL_TRC_UNSPECIFIED },
            space: if matches!(space.0, 0 | 1 | 4..=14) { space } else { AVCOL_SPC_UNSPECIFIED },
            range: if matches!(range.0, 1 | 2) { range } else { AVCOL_RANGE_UNSPECIFIED },
            location: if matches!(location.0, 1..=6) { location } else { AVCHROMA_LOC_UNSPECIFIED },
        }
    }
}
