//! Sharing out the options in a folder that holds both videos and pictures.

use std::ffi::OsStr;
use std::path::Path;

use super::list::File;
use crate::error::{Result, bail, ensure};
use crate::job::options::Options;
use crate::media::{self, Deinterlace, Input, InputOptions, Kind};

/// Formats that hold a video as well as a picture, with an encoder of their own.
const ANIMATIONS: [&str; 4] = ["gif", "apng", "webp", "avif"];
const PICTURE_ENCODERS: [&str; 16] = [
    "png",
    "apng",
    "gif",
    "mjpeg",
    "ljpeg",
    "libwebp",
    "libwebp_anim",
    "libjxl",
    "bmp",
    "tiff",
    "targa",
    "ppm",
    "pgm",
    "dpx",
    "qoi",
    "exr",
];

/// Which kind of file gets which options.
pub(super) struct Shares<'a> {
    options: &'a Options,
    /// `--extension`, and the files that it is for.
    extension: Option<(&'a str, Kind)>,
    /// The outputs that the encoding options are for, if there are both kinds.
    encoded: Option<Kind>,
    has_videos: bool,
}

impl<'a> Shares<'a> {
    /// Fails if an option is for no file.
    pub fn new(input: &Path, files: &[File], options: &'a Options) -> Result<Self> {
        let has = |kind| files.iter().any(|file| file.kind == kind);
        let folder = if input == "" { Path::new("the list of inputs") } else { input }.display();
        let mut shares = Self { options, extension: None, encoded: None, has_videos: has(Kind::Video) };
        let Some(first) = files.first() else { return Ok(shares) };
        if let Some(extension) = options.plain_extension() {
            let kind = kind_named(extension.as_ref());
            let (own, other) = if kind == Kind::Video { ("video", "pictures") } else { ("picture", "videos") };
            ensure!(
                has(kind) || is_among(extension.as_ref(), &ANIMATIONS),
                Usage,
                "--extension {extension} is for {own}s, but {folder} holds only {other}"
            );
            shares.extension = Some((extension, if has(kind) { kind } else { first.kind }));
        }
        if files.iter().any(|file| shares.encoded_as(file) != shares.encoded_as(first)) {
            let by_extension = shares.extension.map(|(extension, _)| encoder_kind(extension.as_ref()));
            shares.encoded = Some(match options.codec.as_deref() {
                Some(codec) if PICTURE_ENCODERS.contains(&codec) => by_extension.unwrap_or(Kind::Picture),
                Some(_) => Kind::Video,
                None => by_extension.unwrap_or(Kind::Video),
            });
        }
        if let Some(option) = options.video_option()
            && !files.iter().any(|file| moves(&input.join(&file.path), file.kind))
        {
            bail!(Usage, "{option} is for videos, but {folder} holds only single pictures");
        }
        Ok(shares)
    }

    pub fn extension<'f>(&'f self, file: &'f File) -> &'f OsStr {
        match self.extension {
            Some((extension, kind)) if kind == file.kind => extension.as_ref(),
            _ => self
                .options
                .preset_extension()
                .filter(|_| file.kind == Kind::Video)
                .map_or(&*file.extension, OsStr::new),
        }
    }

    fn encoded_as(&self, file: &File) -> Kind {
        encoder_kind(self.extension(file))
    }

    /// The options for the file at this path.
    pub fn options(&self, path: &Path, file: &File) -> Options {
        let mut options = self.options.clone();
        if self.encoded.is_some_and(|kind| kind != self.encoded_as(file)) {
            (options.codec, options.crf, options.pix_fmt, options.encoder_options) = Default::default();
        }
        if self.has_videos && file.kind == Kind::Picture && options.deinterlace == Deinterlace::On {
            options.deinterlace = Deinterlace::Auto;
        }
        if self.has_videos && file.kind == Kind::Picture {
            (options.audio, options.subtitles, options.aspect) = Default::default();
        }
        let is_timed = options.video_option().is_some() || options.input_fps.is_some() || options.hwaccel.is_some();
        if is_timed && !moves(path, file.kind) {
            options = options.for_still();
        }
        options
    }
}

/// Whether a file's frames follow each other in time, as a document's pages do not.
fn moves(path: &Path, kind: Kind) -> bool {
    let extension = path.extension().unwrap_or_default();
    let is_animated = || Input::open(path, &InputOptions::default()).is_ok_and(|input| !input.video().still);
    match kind {
        Kind::Video => !is_among(extension, &ANIMATIONS) || is_animated(),
        Kind::Picture => !is_among(extension, &["tif", "tiff"]) && is_animated(),
    }
}

fn is_among(extension: &OsStr, list: &[&str]) -> bool {
    list.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

fn kind_named(extension: &OsStr) -> Kind {
    media::kind_named(&Path::new("name").with_extension(extension)).unwrap_or(Kind::Video)
}

/// The kind of encoder that writes a format.
fn encoder_kind(extension: &OsStr) -> Kind {
    if is_among(extension, &ANIMATIONS) { Kind::Picture } else { kind_named(extension) }
}
