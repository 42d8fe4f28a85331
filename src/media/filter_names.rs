//! What can be told of a user's filter graph from the names in it.

use super::av;
use crate::error::{Result, ensure};

/// Each frame's result depends on that frame alone, and no option names a file.
const SPATIAL: &str = "avgblur bilateral boxblur cas chromanr chromashift colorbalance colorchannelmixer colorlevels \
    colormatrix colortemperature crop deband deblock delogo drawbox eq fillborders format gblur hflip hue lenscorrection \
    lut lutrgb lutyuv median negate nlmeans null pad removegrain rotate scale setdar setsar smartblur transpose unsharp \
    vaguedenoiser vflip vibrance";
/// These remember earlier frames, and open no file either.
const TEMPORAL: &str = "atadenoise bwdif decimate dedot deflicker fade fftdnoiz fieldmatch fps hqdn3d mpdecimate noise \
    tmedian tmix yadif";
/// In an expression, these count frames or keep a state.
const COUNTERS: [&str; 6] = ["n", "N", "pos", "random", "randomi", "st"];

/// Whether it is a plain chain of these filters. Quotes, escapes and labels could hide others.
fn has_only(graph: &str, lists: &[&str]) -> bool {
    let is_listed = |filter: &str| {
        let name = filter.split('=').next().unwrap_or_default().trim();
        lists.iter().flat_map(|list| list.split(' ')).any(|known| known == name)
    };
    !graph.contains(['\'', '\\', '[', ']', ';']) && graph.split(',').all(is_listed)
}

/// Whether it gives the same frames wherever in the input it begins.
pub fn is_memoryless(graph: &str) -> bool {
    let mut words = graph.split(|letter: char| !letter.is_alphanumeric());
    has_only(graph, &[SPATIAL]) && !words.any(|word| COUNTERS.contains(&word))
}

/// A process that may open nothing but its input takes only filters that are known not to.
pub fn check_if_confined(graph: &str) -> Result<()> {
    if av::is_confined() { check(graph) } else { Ok(()) }
}

/// Refuses a graph that might open a file.
pub fn check(graph: &str) -> Result<()> {
    ensure!(
        has_only(graph, &[SPATIAL, TEMPORAL]),
        Usage,
        "--filter {graph}: a server's and a cluster's jobs may open no other files, so they take only a chain of these, without \
         quotes or labels: {SPATIAL} {TEMPORAL}"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_chains_of_known_filters_are_trusted() {
        assert!(is_memoryless("hflip, eq=gamma=1.1,scale=iw/2:-2"));
        for graph in ["hqdn3d", "hflip,tmix", "crop=w=8:x=n", "unknown"] {
            assert!(!is_memoryless(graph), "{graph}");
        }
        assert!(check("hqdn3d=4,unsharp").is_ok());
        for graph in ["movie=a.mkv", "null;movie=a.mkv", "null,lut3d=a.cube", "[in]null", r"scale=1\,null"] {
            assert!(check(graph).is_err(), "{graph}");
        }
    }
}
