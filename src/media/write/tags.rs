//! The tags of the output as a whole.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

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

pub struct FileTags {
    pub tags: Tags,
    /// Those for which MP4 or MOV has no atom.
    free_form: Tags,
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
            _ => return Self { tags, free_form: Tags::default() },
        };
        let mut free_form = tags.clone();
        free_form.remove(&placed.split(' ').chain(ALWAYS_PLACED).collect::<Vec<_>>());
        Self { tags, free_form }
    }

    /// Adds the free-form tags to a finished file, under their own names, as cameras store them. FFmpeg can do that
    /// only in place of the atoms, where players look for a title or a cover.
    pub fn append_free_form(&self, file: &mut File) -> io::Result<()> {
        const UTF8: [u8; 8] = [0, 0, 0, 1, 0, 0, 0, 0];
        let tags = &self.free_form.0;
        if tags.is_empty() {
            return Ok(());
        }
        let names: Vec<_> = tags.iter().flat_map(|(name, _)| atom(b"mdta", &[name])).collect();
        let item = |(number, (_, value)): (u32, &(_, Vec<u8>))| {
            atom(&number.to_be_bytes(), &[&atom(b"data", &[&UTF8, value])])
        };
        let items: Vec<_> = (1..).zip(tags).flat_map(item).collect();
        let handler = atom(b"hdlr", &[&[0; 8], b"mdta", &[0; 14]]);
        let keys = atom(b"keys", &[&(tags.len() as u64).to_be_bytes(), &names]);
        let meta = atom(b"meta", &[&handler, &keys, &atom(b"ilst", &[&items])]);

        let (start, size) = last_movie_atom(file)?;
        file.seek(SeekFrom::End(0))?;
        file.write_all(&meta)?;
        file.seek(SeekFrom::Start(start))?;
        file.write_all(&u32::try_from(size + meta.len() as u64).map_err(io::Error::other)?.to_be_bytes())
    }
}

fn atom(name: &[u8; 4], parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&(body.len() as u32 + 8).to_be_bytes(), name, &body[..]].concat()
}

/// The offset and size of `moov`, which the muxer writes last, so that it can grow without moving anything.
fn last_movie_atom(file: &mut File) -> io::Result<(u64, u64)> {
    let (length, mut start) = (file.metadata()?.len(), 0);
    loop {
        let mut header = [0; 16];
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut header)?;
        let header = u128::from_be_bytes(header);
        // A size of 1 says that a longer one follows the name.
        let size = if header >> 96 == 1 { header as u64 } else { (header >> 96) as u64 };
        if ((header >> 64) as u32).to_be_bytes() == *b"moov" && start + size == length {
            return Ok((start, size));
        }
        start = start.saturating_add(size.max(8));
    }
}
