//! The primaries that the code points of ITU-T H.273 name.

use moxcms::{Chromaticity, CicpColorPrimaries, ColorPrimaries, ColorProfile};

pub const BT709: u8 = 1;

/// From linear RGB in these primaries to that in BT.709's. `None` if they are BT.709's, or unknown.
pub fn to_bt709(primaries: u8) -> Option<[[f32; 3]; 3]> {
    let profile = |primaries| {
        let ([white, red, green, blue], mut profile) = (chromaticities(primaries)?, ColorProfile::new_srgb());
        profile.cicp = None;
        profile.update_rgb_colorimetry(white.to_xyyb(), ColorPrimaries { red, green, blue });
        Some(profile)
    };
    let own = profile(primaries).filter(|_| primaries != BT709)?;
    Some(own.transform_matrix(&profile(BT709)?).v.map(|row| row.map(|weight| weight as f32)))
}

/// White, red, green and blue.
pub fn chromaticities(primaries: u8) -> Option<[Chromaticity; 4]> {
    let ColorPrimaries { red, green, blue } = CicpColorPrimaries::try_from(primaries).ok()?.try_into().ok()?;
    let (x, y) = match primaries {
        4 | 8 => (0.310, 0.316),
        10 => (1.0 / 3.0, 1.0 / 3.0),
        11 => (0.314, 0.351),
        _ => (0.3127, 0.329),
    };
    Some([Chromaticity { x, y }, red, green, blue])
}
