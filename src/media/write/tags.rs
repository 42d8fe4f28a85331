//! The tags of the output as a whole.

use super::target::Target;
use crate::media::av::Tags;

/// These describe the input's bytes.
const STALE: [&str; 5] = ["encoder", "duration", "major_brand", "minor_version", "compatible_brands"];
/// FFmpeg writes these into MP4 and MOV however it writes the others.
const ALWAYS_PLACED: [&str; 3] = ["creation_time", "location", "timecode"];
/// The other tags that its muxer has atoms for.
const PLACED_IN_MOV: &str = "album artist author comment copyright date genre keywords make model title xmp";
const PLACED_IN_MP4: &str = "album album_artist artist comment compilation composer copyright date description disc \
    encoding_tool episode_id episode_sort gapless_playback genre grouping hd_video keywords lyrics media_type network \
    season_number show synopsis title tmpo track";

#[derive(Default)]
pub struct FileTags {
    pub tags: Tags,
    /// Whether MP4 or MOV is to store them under their own names, as cameras do, instead of in atoms.
    pub by_name: bool,
    /// The names of those that MP4 or MOV leaves out.
    pub lost: Vec<String>,
}

impl FileTags {
    pub fn of(target: &Target) -> Self {
        let source = &target.input.source;
        let mut tags = source.tags.clone();
        tags.remove(&STALE);
        if source.window.start.is_some() {
            tags.remove(&["timecode"]);
        }
        let placed = match &*target.container.format {
            "mov" => PLACED_IN_MOV,
            "mp4" | "ipod" => PLACED_IN_MP4,
            _ => return Self { tags, ..Self::default() },
        };
        let mut placeless = tags.clone();
        placeless.remove(&ALWAYS_PLACED);
        let count = placeless.0.len();
        placeless.remove(&placed.split(' ').collect::<Vec<_>>());
        // The muxer writes one form or the other, and players look for a title or a cover only in the atoms.
        let needs_atoms = placeless.0.len() < count || target.tracks.iter().any(|track| track.stream.cover.is_some());
        let names = placeless.0.iter().map(|(name, _)| String::from_utf8_lossy(name).escape_debug().to_string());
        Self { tags, by_name: count > 0 && !needs_atoms, lost: names.filter(|_| needs_atoms).collect() }
    }
}
