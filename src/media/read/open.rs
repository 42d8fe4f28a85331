//! Opening an input, and saying why one cannot be opened.

use std::io::ErrorKind::NotFound;
use std::path::Path;
use std::sync::Arc;

use super::output_traits::OutputTraits;
use super::picture_set::PictureSet;
use super::pids::PidMap;
use super::streams::main_video;
use crate::error::{Error, ErrorKind, Result, bail, ensure, error};
use crate::frame::MAX_SIDE;
use crate::media::InputOptions;
use crate::media::av::{self, ByteStream, Demuxer};
use crate::media::names::{self, PIPE};

/// The way to an input's bytes.
#[derive(Clone)]
pub enum Location {
    File,
    /// Standard input, or a named pipe or device.
    Pipe,
    /// Pictures, which FFmpeg does not demux.
    PictureSet(Arc<PictureSet>),
}

pub fn locate(path: &Path, options: &InputOptions, output_traits: OutputTraits) -> Result<(Location, Option<Demuxer>)> {
    let name = names::shown(path);
    if let Some(picture_set) = PictureSet::find(path)? {
        return Ok((Location::PictureSet(picture_set.into()), None));
    }
    let is_pipe = match path.metadata() {
        _ if path == Path::new(PIPE) => true,
        Ok(file) if file.is_dir() => bail!(Input, "{name}: is a folder, not a media file"),
        Ok(file) if file.is_file() && file.len() == 0 => bail!(Input, "{name}: the file is empty"),
        Ok(file) => !file.is_file(),
        Err(cause) if cause.kind() == NotFound => bail!(Input, "{name}: no such file"),
        Err(cause) => return Err(Error::unreadable(ErrorKind::Input, name, cause)),
    };
    if !is_pipe {
        return Ok((Location::File, Some(open_demuxer(path, open_bytes(path, options)?, options)?)));
    }
    Ok(match PictureSet::from_pipe(&name, open_bytes(path, options)?, output_traits)? {
        Ok(picture_set) => (Location::PictureSet(picture_set.into()), None),
        Err(pipe) => (Location::Pipe, Some(open_demuxer(path, pipe, options)?)),
    })
}

pub fn open_bytes(path: &Path, options: &InputOptions) -> Result<ByteStream> {
    let first = if path == Path::new(PIPE) { b"pipe:0".to_vec() } else { av::file_url(path) };
    let urls: Vec<_> =
        [first].into_iter().chain(options.later_parts(path).iter().map(|part| av::file_url(part))).collect();
    let opened = if let [only] = &urls[..] { ByteStream::open(only) } else { ByteStream::joined(&urls) };
    opened.map_err(|fault| Error::unreadable(ErrorKind::Input, names::shown(path), fault))
}

pub fn open_demuxer(path: &Path, bytes: ByteStream, options: &InputOptions) -> Result<Demuxer> {
    let name = names::shown(path);
    let settings: Vec<_> = options.frame_rate.iter().map(|rate| ("framerate", rate.to_string())).collect();
    let filter = |format: &str| (format == "mpegts").then(|| Box::new(PidMap::default()) as Box<dyn av::ByteFilter>);
    let opened = Demuxer::start(bytes, &names::extension(path), &settings, filter);
    let refusal = |fault: av::Fault| match fault.to_string() {
        reason if reason.contains("Picture size") => too_large(&name, &reason),
        _ if fault.is_forbidden_reference() => error!(
            Input,
            "{name} is a list of other files, which servers and workers do not follow; copy them into one with `ffmpeg -c copy`"
        ),
        _ if fault.is_io() => Error::unreadable(ErrorKind::Input, &name, fault),
        _ if !begins_like_media(path) => error!(Input, "{name}: is not a media file"),
        _ => error!(Input, "{name}: is damaged or incomplete ({fault})"),
    };
    let mut demuxer = opened.map_err(refusal)?;
    // FFmpeg would draw a text file as a terminal does.
    ensure!(!["tty", "bin"].contains(&&*demuxer.format()), Input, "{name}: is not a media file");
    // Both before and after: probing decodes a frame, and only that gives some formats' sizes.
    check_sizes(&name, &demuxer)?;
    demuxer.probe().map_err(refusal)?;
    if let Some(reason) = av::last_warnings().iter().find(|line| line.contains("Picture size")) {
        let sizeless = main_video(&demuxer.streams()).is_some_and(|video| video.parameters.width == 0);
        if sizeless && !reason.contains("0x0") {
            return Err(too_large(&name, reason));
        }
    }
    check_sizes(&name, &demuxer)?;
    Ok(demuxer)
}

/// Whether the contents alone, without the name, look like some format.
pub fn begins_like_media(path: &Path) -> bool {
    path != Path::new(PIPE) && path.is_file() && Demuxer::recognises(&av::file_url(path))
}

fn check_sizes(name: &str, demuxer: &Demuxer) -> Result<()> {
    match main_video(&demuxer.streams()) {
        Some(video) => check_size(name, video.parameters.width, video.parameters.height),
        None => Ok(()),
    }
}

/// Refuses frames past our limit or FFmpeg's, which counts bytes in an `int`.
pub fn check_size(name: &str, width: i32, height: i32) -> Result<()> {
    let padded = (i64::from(width) + 128) * (i64::from(height) + 128);
    if width.max(height) > MAX_SIDE as i32 || padded >= 1 << 28 {
        return Err(too_large(name, &format!("{width}x{height}")));
    }
    Ok(())
}

fn too_large(name: &str, size: &str) -> Error {
    error!(Input, "{name}: its frames are too large ({size}); the limits are {MAX_SIDE} a side and 260 megapixels")
}
