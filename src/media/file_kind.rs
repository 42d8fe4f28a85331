//! Whether a file is a picture or a video, by its name and then by its contents.

use std::ffi::OsStr;
use std::path::Path;

use super::av::{self, Demuxer, Stream};
use super::names::{PICTURES, VIDEOS, extension, names_picture, names_video};
use super::picture::FileType;

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Picture,
    Video,
}

/// What an extension stands for. No file is opened.
pub(crate) fn kind_named(path: &Path) -> Option<Kind> {
    names_picture(path).then_some(Kind::Picture).or(names_video(path).then_some(Kind::Video))
}

/// What a file holds or, if it is not there, what its name stands for. `None` if it is no media.
pub(crate) fn kind_of(path: &Path) -> Option<Kind> {
    match kind_named(path) {
        Some(kind) => Some(kind),
        _ if !path.is_file() => None,
        _ if FileType::of(path).is_some() => Some(Kind::Picture),
        _ => holds_video(path).then_some(Kind::Video),
    }
}

/// Whether FFmpeg knows a file by its contents, and finds moving pictures in its header.
fn holds_video(path: &Path) -> bool {
    // A playlist only names other files, and FFmpeg would draw a text file as a terminal does.
    let is_file = |demuxer: &Demuxer| !["hls", "dash", "concat", "tty", "bin"].contains(&&*demuxer.format());
    let has_video = |mut demuxer: Demuxer| {
        (!demuxer.streams().is_empty() || demuxer.probe().is_ok()) && demuxer.streams().iter().any(Stream::is_video)
    };
    Demuxer::open(&av::file_url(path), "").ok().filter(is_file).is_some_and(has_video)
}

/// Whether [`output_extension`] has no need to open the file.
pub(crate) fn names_output_extension(path: &Path) -> bool {
    names_video(path) || PICTURES.contains(&&*extension(path))
}

/// The extension to give the output of a file in a folder: its own, if that can be written well.
pub(crate) fn output_extension(path: &Path) -> &OsStr {
    let has_pages = || {
        let file_type = FileType::of(path).filter(|found| [FileType::Heic, FileType::Tiff].contains(found))?;
        Some(file_type.open(std::fs::read(path).ok()?.into()).ok()?.pages.len() > 1)
    };
    match &*extension(path) {
        own if PICTURES.contains(&own) || VIDEOS.contains(&own) => path.extension().unwrap_or_default(),
        _ if kind_of(path) != Some(Kind::Picture) => OsStr::new("mkv"),
        _ => OsStr::new(if has_pages() == Some(true) { "tif" } else { "png" }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folders_outputs_keep_their_extensions_where_those_suit() {
        let extensions = ["a.MP4", "a.vob", "a.jpg", "a.exr"].map(|name| output_extension(Path::new(name)));
        assert_eq!(extensions, ["MP4", "mkv", "jpg", "png"]);
    }
}
