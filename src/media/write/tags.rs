//! The tags of the output as a whole.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use super::target::Target;
use super::track::strip_private;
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

/// The tag that holds the filler, its atom, and the bytes of that before its text.
const FILLER_TAG: &str = "encoding_tool";
const FILLER_ATOM: &[u8; 4] = b"\xa9too";
const ITEM_HEADER: usize = 24;

pub struct FileTags {
    tags: Tags,
    is_index_first: bool,
    /// Those for which MP4 or MOV has no atom.
    free_form: Tags,
}

impl FileTags {
    pub fn of(target: &Target) -> Self {
        let source = &target.input.source;
        let mut tags = source.tags.clone();
        tags.remove(&STALE);
        // Newer FFmpeg joins the dates of a movie's header and of its keys with a semicolon, and then cannot read them.
        if let Some((date, _)) = tags.get("creation_time").as_deref().and_then(|dates| dates.split_once(';')) {
            tags.remove(&["creation_time"]);
            tags.suggest("creation_time", date);
        }
        strip_private(&mut tags, &target.options);
        if source.window.start.is_some() || target.options.slow.is_some() {
            tags.remove(&["timecode"]);
        }
        let is_index_first = target.container.format == "mp4";
        let placed = match &*target.container.format {
            "mov" => PLACED_IN_MOV,
            "mp4" | "ipod" => PLACED_IN_MP4,
            _ => return Self { tags, is_index_first, free_form: Tags::default() },
        };
        let mut free_form = tags.clone();
        free_form.remove(&placed.split(' ').chain(ALWAYS_PLACED).collect::<Vec<_>>());
        Self { tags, is_index_first, free_form }
    }

    /// The muxer puts MP4's index first, where it cannot grow. So it gets a filler as long as the free-form tags.
    pub fn for_muxer(mut self) -> Tags {
        if let Some(meta) = self.meta().filter(|_| self.is_index_first) {
            self.tags.remove(&[FILLER_TAG]);
            self.tags.0.push((FILLER_TAG.into(), vec![b' '; meta.len() - ITEM_HEADER]));
        }
        self.tags
    }

    /// Adds the free-form tags to a finished file, under their own names, as cameras store them. FFmpeg can do that
    /// only in place of the atoms, where players look for a title or a cover.
    pub fn add_free_form(&self, file: &mut File) -> io::Result<()> {
        let Some(meta) = self.meta() else { return Ok(()) };
        let (start, mut movie) = movie_atom(file)?;
        if self.is_index_first {
            movie = without(&movie, 8, &[b"udta", b"meta", b"ilst", FILLER_ATOM]);
        }
        let changed = atom(b"moov", &[&movie[8..], &meta]);
        let end = file.stream_position()?;
        if end != file.metadata()?.len() && start + changed.len() as u64 != end {
            return Err(io::Error::other("its index has no room for the tags"));
        }
        file.seek(SeekFrom::Start(start))?;
        file.write_all(&changed)
    }

    fn meta(&self) -> Option<Vec<u8>> {
        const UTF8: [u8; 8] = [0, 0, 0, 1, 0, 0, 0, 0];
        let tags = &self.free_form.0;
        if tags.is_empty() {
            return None;
        }
        let names: Vec<_> = tags.iter().flat_map(|(name, _)| atom(b"mdta", &[name])).collect();
        let item = |(number, (_, value)): (u32, &(_, Vec<u8>))| {
            atom(&number.to_be_bytes(), &[&atom(b"data", &[&UTF8, value])])
        };
        let items: Vec<_> = (1..).zip(tags).flat_map(item).collect();
        let handler = atom(b"hdlr", &[&[0; 8], b"mdta", &[0; 14]]);
        let keys = atom(b"keys", &[&(tags.len() as u64).to_be_bytes(), &names]);
        Some(atom(b"meta", &[&handler, &keys, &atom(b"ilst", &[&items])]))
    }
}

fn atom(name: &[u8; 4], parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&(body.len() as u32 + 8).to_be_bytes(), name, &body[..]].concat()
}

/// An atom without the one that `path` leads to. Its children begin after `header` bytes.
fn without(parent: &[u8], header: usize, path: &[&[u8; 4]]) -> Vec<u8> {
    let (mut kept, mut rest) = (parent[..header].to_vec(), &parent[header..]);
    while let Some(size) = rest.first_chunk().map(|size| u32::from_be_bytes(*size) as usize)
        && let Some((child, later)) = rest.split_at_checked(size).filter(|_| size >= 8)
    {
        match path {
            [name, ..] if child[4..8] != **name => kept.extend(child),
            [name, deeper @ ..] if !deeper.is_empty() => {
                kept.extend(without(child, if *name == b"meta" { 12 } else { 8 }, deeper))
            }
            _ => {}
        }
        rest = later;
    }
    let size = kept.len() as u32;
    kept.splice(..4, size.to_be_bytes());
    kept
}

/// The offset and the bytes of `moov`. The file is left at its end.
fn movie_atom(file: &mut File) -> io::Result<(u64, Vec<u8>)> {
    let mut start = 0;
    loop {
        let mut header = [0; 16];
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut header)?;
        let header = u128::from_be_bytes(header);
        // A size of 1 says that a longer one follows the name.
        let size = if header >> 96 == 1 { header as u64 } else { (header >> 96) as u64 };
        if ((header >> 64) as u32).to_be_bytes() == *b"moov" {
            let mut bytes = vec![0; size as usize];
            file.seek(SeekFrom::Start(start))?;
            return file.read_exact(&mut bytes).map(|()| (start, bytes));
        }
        start = start.saturating_add(size.max(8));
    }
}
