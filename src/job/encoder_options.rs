//! Which encoder options are taken from people who may not name files.

use crate::error::{Result, ensure};

/// Options of the common encoders that set a number or choose a mode. None of them opens a file.
const HARMLESS: &str = "aq-mode aq-strength b b-adapt b-pyramid b_ref_mode bf bframes bitrate bufsize cbqpoffs coder \
    compression_level context cpu-used cq crf crqpoffs ctu deadline deblock enable-overlays enable-qm enable-tf \
    fast-decode film-grain film-grain-denoise g global_quality keyint keyint_min lag-in-frames level level-idc \
    limit-sao lookahead lossless maxrate mbtree me merange min-keyint minrate multipass no-sao no-scenecut open-gop \
    pred preset profile psy-rd psy-rdoq q qcomp qmax qmin qp quality rc rc-lookahead rc_mode rd rdoq-level ref refs \
    row-mt sao sc_threshold scd scenecut slicecrc slices spatial-aq speed subme temporal-aq threads tier tile-columns \
    tile-rows tiles trellis tune vbv-bufsize vbv-maxrate";
/// These hold a list of an encoder's own options, as `key=value:key=value`.
const LISTS: [&str; 4] = ["x264-params", "x265-params", "svtav1-params", "aom-params"];

/// For a cluster, whose submitters can write in the root anyway: a bare file name lands there.
pub(crate) fn check_no_paths(options: &[(String, String)]) -> Result<()> {
    for (key, value) in options {
        ensure!(!has_path(value), Usage, "-e {key}={value} seems to name a file, which a confined job may not");
    }
    Ok(())
}

/// For requests from the network, which may not even replace a file inside the root.
pub(crate) fn check_listed(options: &[(String, String)]) -> Result<()> {
    check_no_paths(options)?;
    let is_harmless = |key: &str, value: &str| {
        HARMLESS.split(' ').any(|known| known == key)
            && value.chars().all(|c| c.is_ascii_alphanumeric() || "+-_.,/".contains(c))
    };
    for (key, value) in options {
        let mut inner = value.split(':').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        ensure!(
            is_harmless(key, value) || LISTS.contains(&&**key) && inner.all(|(key, value)| is_harmless(key, value)),
            Usage,
            "-e {key}={value}: a server takes only these, alone or within {}: {HARMLESS}",
            LISTS.join(", ")
        );
    }
    Ok(())
}

/// Whether text has a folder separator, other than that of a fraction.
fn has_path(text: &str) -> bool {
    let is_fraction = |word: &str| word.split('/').all(|part| part.starts_with(|first: char| first.is_ascii_digit()));
    text.contains('\\') || text.split([':', '=', ',']).any(|word| word.contains('/') && !is_fraction(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_may_hold_fractions_but_not_paths() {
        for value in ["slow", "fps=30000/1001:sar=4/3", "zones=0,10,q=20/11,20,q=30", "stats=pass.log"] {
            assert!(!has_path(value), "{value}");
        }
        for value in ["/a", "crf=20:csv=../a", "stats=a/b", "1/../../a", "stats='/a'", r"csv=C:\a"] {
            assert!(has_path(value), "{value}");
        }
    }

    #[test]
    fn no_listed_option_carries_another() {
        let check = |key: &str, value: &str| check_listed(&[(key.into(), value.into())]);
        assert!(check("preset", "slow").is_ok() && check("x265-params", "psy-rd=2.0:no-sao:deblock=-1,-1").is_ok());
        assert!(check("stats", "a.mkv").is_err() && check("flags", "+pass1").is_err());
        for list in ["csv=a", "crf=20:csv=a", "crf='20:csv=a'", "crf=20=csv", "crf=20 csv=a", "crf=1/../a"] {
            assert!(check("x265-params", list).is_err(), "{list}");
        }
    }
}
