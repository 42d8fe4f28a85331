//! Which container a name asks for, and what that can hold.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result, bail, error};
use crate::media::av::sys::{self, *};
use crate::media::av::{self, MuxerBuilder, MuxerKind, Stream, Tags};
use crate::media::names::{self, PIPE, Pattern};

/// What an output is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    File,
    /// Numbered pictures. The path given to the writer is a folder, which it creates and fills.
    Sequence,
    /// Standard output. The path given to the writer is not used.
    Pipe,
}

/// How packets become files.
#[derive(Clone)]
pub enum Wrapping {
    Muxed(MuxerKind),
    /// The packets are the parts of one file.
    Picture,
    /// Each packet is a file.
    Pictures(Pattern),
}

/// An output's name and kind.
#[derive(Clone)]
pub struct Container {
    name: PathBuf,
    pub wrapping: Wrapping,
    /// The muxer's name; empty for pictures.
    pub format: String,
    /// What FFmpeg would encode it with.
    pub usual_codec: AVCodecID,
}

/// What is to be written, as far as it decides what a name means.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    /// From one picture.
    Still,
    /// From a video or sequence that has just one frame.
    OneFrame,
    /// From so many pages or numbered pictures.
    Pages(u64),
    /// From an animated PNG, WebP or AVIF.
    Animation,
    Video,
}

impl Container {
    pub fn new(name: &Path, content: Content) -> Result<Self> {
        let (shown, extension) = (name.display(), names::extension(name));
        let pattern = Pattern::of(name).filter(|_| content != Content::Still);
        let single = matches!(content, Content::Still | Content::OneFrame);
        let muxed = |format: &str, codec| MuxerKind::named(format).map(|kind| (kind, codec));
        let found = match &*extension {
            _ if name == Path::new(PIPE) => muxed("yuv4mpegpipe", AV_CODEC_ID_WRAPPED_AVFRAME),
            // FFmpeg takes this for the iPod's narrower kind of MP4.
            "m4v" => muxed("mp4", AV_CODEC_ID_H264),
            "png" if content == Content::Animation && pattern.is_none() => muxed("apng", AV_CODEC_ID_APNG),
            // libavif writes these.
            "avif" => muxed("image2", AV_CODEC_ID_AV1),
            _ => MuxerKind::for_extension(&extension),
        };
        let usable = |(kind, codec): &(MuxerKind, AVCodecID)| {
            let is_sound = ["mp3", "flac", "aiff"].contains(&&*kind.name());
            kind.name() == "image2" || *codec != AV_CODEC_ID_NONE && !kind.has(sys::AVFMT_NOFILE) && !is_sound
        };
        let Some((kind, usual_codec)) = found.filter(usable) else {
            bail!(
                Usage,
                "{shown}: its extension names no video or picture format; use .mkv, .mp4, .mov, .webm or .png"
            );
        };
        let is_picture = kind.name() == "image2" || kind.name() == "webp" && (single || pattern.is_some());
        let wrapping = match pattern {
            _ if !is_picture => Wrapping::Muxed(kind),
            Some(pattern) => Wrapping::Pictures(pattern),
            None => {
                let advice = format!("for numbered pictures, use a name like %06d.{extension}");
                match content {
                    _ if single || usual_codec == AV_CODEC_ID_AV1 && !matches!(content, Content::Pages(_)) => {}
                    Content::Pages(_) if usual_codec == AV_CODEC_ID_TIFF => {}
                    Content::Pages(count) => {
                        bail!(Usage, "{shown}: .{extension} cannot hold {count} pages; write a .tif or, {advice}")
                    }
                    _ => bail!(Usage, "{shown}: a picture cannot hold a video; {advice}"),
                }
                Wrapping::Picture
            }
        };
        let format = if is_picture { String::new() } else { kind.name() };
        Ok(Self { name: name.to_owned(), wrapping, format, usual_codec })
    }

    pub fn layout(&self) -> Layout {
        match self.wrapping {
            Wrapping::Pictures(_) => Layout::Sequence,
            _ if self.name == Path::new(PIPE) => Layout::Pipe,
            _ => Layout::File,
        }
    }

    pub fn muxer(&self) -> Option<MuxerKind> {
        if let Wrapping::Muxed(kind) = self.wrapping { Some(kind) } else { None }
    }

    pub fn is(&self, formats: &[&str]) -> bool {
        formats.contains(&&*self.format)
    }

    /// Pictures, still or animated.
    pub fn is_pictures(&self) -> bool {
        self.is(&["", "gif", "apng", "webp"])
    }

    pub fn is_avif(&self) -> bool {
        self.muxer().is_none() && self.usual_codec == AV_CODEC_ID_AV1
    }

    pub fn is_matroska(&self) -> bool {
        self.is(&["matroska", "webm"])
    }

    /// MP4 and its kin, whose edit lists hide what comes before zero.
    pub fn is_quicktime(&self) -> bool {
        self.is(&["mp4", "mov", "ipod", "3gp", "3g2", "f4v"])
    }

    pub fn is_y4m(&self) -> bool {
        self.format == "yuv4mpegpipe"
    }

    /// It stores a rate instead of times.
    pub fn has_fixed_rate(&self) -> bool {
        self.is_y4m()
            || self.is(&["avi", "mxf", "dv"])
            || self.muxer().is_some_and(|kind| kind.has(sys::AVFMT_NOTIMESTAMPS))
    }

    /// It holds video and nothing else.
    pub fn is_bare(&self) -> bool {
        self.muxer().is_none_or(|kind| kind.usual_audio_codec() == AV_CODEC_ID_NONE)
    }

    /// Whether a stream can be copied in. `video` is what it will lie beside.
    pub fn holds(&self, stream: &Stream, video: &Stream) -> bool {
        // These muxers take nearly anything, and write what no player reads.
        let readable: &[AVCodecID] = match &*self.format {
            "mpegts" => &[
                AV_CODEC_ID_AAC,
                AV_CODEC_ID_AAC_LATM,
                AV_CODEC_ID_AC3,
                AV_CODEC_ID_EAC3,
                AV_CODEC_ID_DTS,
                AV_CODEC_ID_MP2,
                AV_CODEC_ID_MP3,
                AV_CODEC_ID_OPUS,
                AV_CODEC_ID_DVB_SUBTITLE,
                AV_CODEC_ID_DVB_TELETEXT,
                AV_CODEC_ID_H264,
                AV_CODEC_ID_HEVC,
                AV_CODEC_ID_MPEG1VIDEO,
                AV_CODEC_ID_MPEG2VIDEO,
                AV_CODEC_ID_MPEG4,
            ],
            "mpeg" | "vob" | "svcd" | "dvd" => &[
                AV_CODEC_ID_AC3,
                AV_CODEC_ID_DTS,
                AV_CODEC_ID_MP2,
                AV_CODEC_ID_MP3,
                AV_CODEC_ID_DVD_SUBTITLE,
                AV_CODEC_ID_H264,
                AV_CODEC_ID_MPEG1VIDEO,
                AV_CODEC_ID_MPEG2VIDEO,
            ],
            // These pass any sound with a WAVE tag, but do not store the block size that WMA and its like need.
            format if (self.is_quicktime() || format == "nut") && stream.is_audio() && !travels_well(stream) => &[],
            _ if stream.codec() == AV_CODEC_ID_NONE => &[],
            // Its last second is decoded by a count of samples, which Matroska's readers take from the file's length.
            "matroska" if stream.codec() == AV_CODEC_ID_TTA => &[],
            _ => return self.try_header(&[stream]).is_ok() || self.try_header(&[video, stream]).is_ok(),
        };
        readable.contains(&stream.codec())
    }

    /// Writes a header for these streams to memory.
    pub fn try_header(&self, streams: &[&Stream]) -> av::Result<()> {
        let Some(kind) = self.muxer() else { return Ok(()) };
        let mut muxer = MuxerBuilder::new(kind, None)?;
        streams.iter().for_each(|stream| _ = muxer.add_stream(stream));
        muxer.start(&Tags::default(), &self.options()).map(drop)
    }

    /// A stream's four-character code, if it means the same here; otherwise the muxer picks one.
    pub fn tag_for(&self, codec: AVCodecID, tag: u32) -> u32 {
        match self.muxer() {
            // Apple's players take HEVC under no other.
            Some(_) if codec == AV_CODEC_ID_HEVC && self.is_quicktime() => u32::from_le_bytes(*b"hvc1"),
            // For these it tells the pixel format or the profile.
            Some(_) if [AV_CODEC_ID_RAWVIDEO, AV_CODEC_ID_PRORES, AV_CODEC_ID_HAP].contains(&codec) => tag,
            Some(kind) if kind.reads_tag_as(tag, codec) => tag,
            _ => 0,
        }
    }

    pub fn options(&self) -> Vec<(&'static str, &'static str)> {
        let mut options = vec![
            // For FLAC and Opus in MP4, and more than 8 bits in Y4M.
            ("strict", "experimental"),
            // Packets come in order already. By default, ten seconds of them would wait in memory
            // whenever a subtitle track had nothing to say.
            ("max_interleave_delta", "200000"),
        ];
        match &*self.format {
            // Tracks start at a whole tick of the movie's clock, which by default is a millisecond.
            _ if self.is_quicktime() => options.extend([("movflags", "+write_colr"), ("movie_timescale", "90000")]),
            "mpegts" | "mpeg" | "vob" | "svcd" | "dvd" => options.push(("max_delay", "700000")),
            _ => {}
        }
        options
    }

    pub fn extension(&self) -> String {
        names::extension(&self.name)
    }

    /// The container as users know it, such as `.mp4`.
    pub fn kind(&self) -> String {
        if self.is_y4m() { "Y4M".into() } else { format!(".{}", names::extension(&self.name)) }
    }

    pub fn name(&self) -> String {
        if self.layout() == Layout::Pipe { "standard output".into() } else { self.name.display().to_string() }
    }

    pub fn fault(&self, fault: av::Fault) -> Error {
        if fault.is_broken_pipe() {
            return error!(Output, "{}: the pipe was closed by the program that was reading it", self.name());
        }
        self.write_fault(fault)
    }

    pub fn write_fault(&self, cause: impl std::fmt::Display) -> Error {
        error!(Output, "{}: cannot be written: {cause}", self.name())
    }
}

/// Whether sound can be decoded from its packets, header, rate and channels alone.
fn travels_well(sound: &Stream) -> bool {
    let codecs = [
        "aac",
        "ac3",
        "adpcm_ima_qt",
        "alac",
        "amr_nb",
        "amr_wb",
        "dts",
        "eac3",
        "flac",
        "mp2",
        "mp3",
        "opus",
        "truehd",
        "vorbis",
    ];
    let name = sound.codec_name();
    name.starts_with("pcm_") || codecs.contains(&&*name)
}
