//! Which conversion to BT.709 an input's colours need.

use super::av::sys::*;
use super::display_metadata::DisplayMetadata;
use super::picture::to_bt709;
use crate::error::{Result, bail, ensure};
use crate::frame::{Format, Light, Transfer};

/// What most HDR is mastered for, in cd/m².
const USUAL_PEAK: f32 = 1000.0;

/// HDR is converted if it may be tone-mapped, and other `primaries` if that is asked for.
pub fn to_convert(display: &DisplayMetadata, format: Format, tonemap: bool, primaries: bool) -> Result<Option<Light>> {
    let matrix = to_bt709(display.assumed_primaries(format).0 as u8);
    if display.is_hdr() {
        ensure!(tonemap || !primaries, Usage, "is HDR, which --colour bt709 cannot hold; add --tonemap");
        let peak = display.peak().unwrap_or(USUAL_PEAK);
        let transfer = if display.transfer == AVCOL_TRC_SMPTE2084 { Transfer::Pq { peak } } else { Transfer::Hlg };
        let to_bt709 = matrix.unwrap_or([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]);
        return Ok(tonemap.then_some(Light { transfer, to_bt709 }));
    }
    let Some(to_bt709) = matrix.filter(|_| primaries) else { return Ok(None) };
    let transfer = match display.transfer {
        AVCOL_TRC_IEC61966_2_1 => Transfer::Srgb,
        AVCOL_TRC_GAMMA22 => Transfer::Gamma(2.2),
        AVCOL_TRC_GAMMA28 => Transfer::Gamma(2.8),
        AVCOL_TRC_LINEAR => Transfer::Gamma(1.0),
        AVCOL_TRC_LOG | AVCOL_TRC_LOG_SQRT | AVCOL_TRC_SMPTE428 => {
            bail!(Usage, "its transfer function is not one that can be converted to BT.709")
        }
        _ => Transfer::Gamma(2.4),
    };
    Ok(Some(Light { transfer, to_bt709 }))
}
