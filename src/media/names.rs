//! What file names mean: extensions, pipes and numbered sequences.

use std::ffi::{OsStr, OsString};
use std::path::Path;

/// Standard input or output.
pub(super) const PIPE: &str = "-";

/// Pictures that can be read and written.
pub(super) const PICTURES: &[&str] =
    &["png", "jpg", "jpeg", "webp", "avif", "bmp", "tif", "tiff", "tga", "ppm", "pgm", "dpx", "jxl", "qoi"];
const READ_ONLY_PICTURES: &[&str] = &[
    "jfif", "jpe", "mpo", "heic", "heif", "hif", "jp2", "j2k", "exr", "hdr", "pbm", "pnm", "pam", "pfm", "pcx", "dds",
    "psd", "sgi", "ico",
];
/// Most are TIFFs whose first picture is only a preview.
const CAMERA_RAW: &[&str] = &["dng", "cr2", "cr3", "crw", "nef", "nrw", "arw", "raf", "orf", "rw2", "pef", "srw"];
/// Containers that hold upscaled video well.
pub(super) const VIDEOS: &[&str] = &["mkv", "mp4", "m4v", "mov", "webm", "gif", "apng", "y4m"];
const OLDER_VIDEOS: &[&str] = &[
    "avi", "ts", "m2ts", "mts", "m2t", "mpg", "mpeg", "m2v", "vob", "mod", "tod", "wmv", "asf", "flv", "f4v", "ogv",
    "ogm", "3gp", "3g2", "rm", "rmvb", "divx", "dv", "mxf", "nut", "ivf", "wtv", "qt", "mjpeg", "mjpg", "h264", "264",
    "hevc", "h265",
];

/// In lower case, and empty unless it is plain letters and digits.
pub(super) fn extension(path: &Path) -> String {
    let extension = path.extension().and_then(OsStr::to_str).unwrap_or_default();
    if extension.bytes().all(|byte| byte.is_ascii_alphanumeric()) { extension.to_lowercase() } else { String::new() }
}

/// An input as messages name it.
pub(crate) fn shown(path: &Path) -> String {
    if path == Path::new(PIPE) { "standard input".into() } else { path.display().to_string() }
}

pub(super) fn names_picture(path: &Path) -> bool {
    [PICTURES, READ_ONLY_PICTURES, CAMERA_RAW].concat().contains(&&*extension(path))
}

pub(super) fn names_video(path: &Path) -> bool {
    [VIDEOS, OLDER_VIDEOS].concat().contains(&&*extension(path))
}

pub(super) fn names_camera_raw(path: &Path) -> bool {
    CAMERA_RAW.contains(&&*extension(path))
}

/// Whether the extension is that of a picture or a video.
pub(crate) fn has_media_extension(path: &Path) -> bool {
    names_picture(path) || names_video(path)
}

/// A picture's file name with a place for its number: `%d`, or `%04d` for four digits or more.
#[derive(Clone)]
pub(crate) struct Pattern {
    before: String,
    digits: usize,
    after: String,
}

impl Pattern {
    pub fn of(path: &Path) -> Option<Self> {
        if !names_picture(path) {
            return None;
        }
        let name = path.file_name()?.to_str()?;
        name.rmatch_indices('%').find_map(|(at, _)| {
            let (width, after) = name[at + 1..].split_once('d')?;
            let digits = if width.is_empty() { 0 } else { width.parse::<u8>().ok().filter(|&digits| digits < 20)? };
            Some(Self { before: name[..at].into(), digits: digits.into(), after: after.into() })
        })
    }

    pub fn name(&self, number: u64) -> OsString {
        format!("{}{number:0digits$}{}", self.before, self.after, digits = self.digits).into()
    }

    /// The number for which [`Self::name`] gives this name.
    pub fn number(&self, name: &OsStr) -> Option<u64> {
        let number = name.to_str()?.strip_prefix(&self.before)?.strip_suffix(&self.after)?.parse::<u32>().ok()?;
        (self.name(number.into()) == name).then_some(number.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pictures_own_name_can_be_a_pattern() {
        for name in ["100%d.mp4", "%d/a.png", "50%.png", "50% red.png"] {
            assert!(Pattern::of(Path::new(name)).is_none(), "{name}");
        }
        let pattern = Pattern::of(Path::new("a/5% f%03d.PNG")).unwrap();
        assert_eq!(pattern.name(7), "5% f007.PNG");
        let numbers = ["5% f012.PNG", "5% f1234.PNG", "5% f12.PNG"].map(|name| pattern.number(OsStr::new(name)));
        assert_eq!(numbers, [Some(12), Some(1234), None]);
    }
}
