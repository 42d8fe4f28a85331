//! Reading a finished file back, to prove that the streams that were sent to it are there.

use std::collections::BTreeSet;
use std::path::Path;

use super::container::Container;
use super::track::Track;
use super::track_plan::describe;
use crate::error::{Result, bail};
use crate::media::av::{self, Demuxer};
use crate::media::{Stop, check_stop};

/// Reads until each of the tracks has shown a packet. Containers number streams in their own ways, so they are
/// counted by kind.
pub fn check_tracks(path: &Path, container: &Container, tracks: &[&Track], stop: Stop) -> Result<()> {
    if tracks.is_empty() {
        return Ok(());
    }
    let unreadable = |fault| container.write_fault(format_args!("it does not read back ({fault})"));
    let mut demuxer = Demuxer::open(&av::file_url(path), &container.extension()).map_err(unreadable)?;
    let (mut missing, mut seen, mut has_video) = (tracks.to_vec(), BTreeSet::new(), false);
    while let Some(track) = missing.last() {
        check_stop(stop)?;
        let Some(packet) = demuxer.read().map_err(unreadable)? else {
            let (name, kind) = (container.name(), container.kind());
            bail!(
                Output,
                "{name}: {kind} took the input's {}, but does not give it back; write a .mkv file",
                describe(&track.stream)
            );
        };
        if !seen.insert(packet.stream()) {
            continue;
        }
        let stream = demuxer.streams().swap_remove(packet.stream());
        // One video is the upscaled one.
        if stream.cover.is_none() && (!stream.is_video() || std::mem::replace(&mut has_video, true)) {
            let found = missing.iter().position(|track| track.stream.kind() == stream.kind());
            found.into_iter().for_each(|index| _ = missing.remove(index));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::container::Content;
    use super::*;
    use crate::media::InputOptions;
    use crate::media::cases::case;
    use crate::media::read::Source;

    #[test]
    fn a_track_that_is_not_in_the_file_fails_it() {
        let (source, _) = Source::open(&case("tracks.mkv"), &InputOptions::default(), Default::default()).unwrap();
        let track = |index: usize| Track { index, stream: source.streams[index].clone(), convert: None };
        let check = |name: &str| {
            let container = Container::new(Path::new(name), Content::Video).unwrap();
            check_tracks(&case(name), &container, &[&track(1), &track(2)], &|| false)
        };
        check("tracks.mkv").unwrap();
        assert!(
            check("plain.mp4").unwrap_err().to_string().contains("audio stream 2 (ac3), but does not give it back")
        );
    }
}
