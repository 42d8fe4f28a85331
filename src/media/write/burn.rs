//! Drawing a subtitle track into the output's frames, at their own size.

use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::placement::{Placement, on_canvas};
use super::track_reader::{Next, TrackReader};
use super::{MILLISECOND, NANOSECOND};
use crate::error::{Result, ensure, error};
use crate::frame::{Channels, Format, Pixels, Rational, Region, Size};
use crate::media::av::sys::{
    AV_CODEC_ID_DVB_SUBTITLE, AV_CODEC_ID_DVD_SUBTITLE, AVCOL_TRC_ARIB_STD_B67, AVCOL_TRC_SMPTE2084,
};
use crate::media::av::{self, Bitmap, Codec, Demuxer, Frame, Graph, Pace, PixelFormat, Stream, SubtitleCodecs};
use crate::media::display_metadata::DisplayMetadata;
use crate::media::read::Source;
use crate::media::{colour, names, planes};

/// Reads its track once, for all of a job's chunks. Times are the input's own, in nanoseconds.
pub struct Burner {
    source: Arc<Source>,
    pub stream: Stream,
    placement: Placement,
    /// The share of the signal's range that subtitles reach.
    white: f32,
    state: Mutex<Option<State>>,
}

enum State {
    /// libass, with the input's fonts.
    Text(Graph),
    /// In order of time, with the layers of the last one that was drawn.
    Bitmaps(Vec<Cue>, Option<(usize, Vec<Layer>)>),
}

struct Cue {
    start: i64,
    end: i64,
    canvas: Size,
    bitmaps: Vec<Bitmap>,
}

/// A bitmap in the frames' colours, without subsampling, at 16 bits and with alpha.
struct Layer {
    region: Region,
    pixels: Pixels,
}

impl Burner {
    pub fn new(
        source: Arc<Source>,
        stream: Stream,
        placement: Option<Placement>,
        display: &DisplayMetadata,
    ) -> Result<Self> {
        ensure!(
            source.is_seekable(),
            Usage,
            "{}: --burn reads the track ahead, which a pipe does not allow",
            source.name()
        );
        ensure!(
            Codec::decoder(stream.codec()).is_some(),
            Usage,
            "--burn: this FFmpeg cannot decode {}",
            stream.codec_name()
        );
        ensure!(
            stream.is_bitmap() || Graph::has_filter("subtitles"),
            Usage,
            "--burn: this FFmpeg has no libass to draw text"
        );
        // BT.2408's white for graphics, 203 cd/m².
        let white = match display.transfer {
            AVCOL_TRC_SMPTE2084 => 0.58,
            AVCOL_TRC_ARIB_STD_B67 => 0.75,
            _ => 1.0,
        };
        Ok(Self { source, stream, placement: placement.unwrap_or(Placement::WHOLE), white, state: Mutex::default() })
    }

    pub fn draw(&self, pixels: Pixels, time: i64) -> Result<Pixels> {
        let fault = |fault| error!(Input, "{}: its subtitles cannot be drawn: {fault}", self.source.name());
        let mut state = self.state.lock();
        let state = match &mut *state {
            Some(state) => state,
            None if self.stream.is_bitmap() => state.insert(State::Bitmaps(self.cues()?, None)),
            None => state.insert(State::Text(self.text_filter(&pixels).map_err(fault)?)),
        };
        match state {
            State::Text(graph) => {
                let mut draw = |pixels: &Pixels| {
                    let mut frame = packed(pixels)?;
                    // The filter rounds down to milliseconds.
                    frame.set_pts(NANOSECOND.rescale(time + MILLISECOND / 2, Rational::MICROSECOND));
                    graph.apply(frame).and_then(|frame| planes::unpack(frame, pixels.format))
                };
                let drawn = draw(&pixels).map_err(fault)?;
                if self.white == 1.0 {
                    return Ok(drawn);
                }
                let black = black(pixels.format);
                Ok(dimmed(&drawn, &draw(&black).map_err(fault)?, &black, self.white))
            }
            State::Bitmaps(cues, drawn) => {
                let latest = cues.partition_point(|cue| cue.start <= time).checked_sub(1);
                let Some(index) = latest.filter(|&index| time < cues[index].end) else { return Ok(pixels) };
                let layers = match drawn.take() {
                    Some((known, layers)) if known == index => layers,
                    _ => {
                        let layer = |bitmap| self.layer(bitmap, cues[index].canvas, pixels.format);
                        cues[index].bitmaps.iter().map(layer).collect::<av::Result<_>>().map_err(fault)?
                    }
                };
                Ok(blended(&pixels, &drawn.insert((index, layers)).1))
            }
        }
    }

    fn text_filter(&self, like: &Pixels) -> av::Result<Graph> {
        // The filter opens the input for itself, and would follow a playlist that has taken the input's name.
        let checked = av::is_confined().then(|| checked(&self.source.path)).transpose()?;
        let path = checked.as_ref().map_or(&self.source.path, |(_, path)| path);
        // The name is unescaped twice: as part of the graph, and as an option's value.
        let name = av::file_url(path).into_iter().flat_map(|byte| [b'\\', b'\\', b'\\', byte]);
        let number = self.source.streams[..self.stream.index].iter().filter(|stream| stream.is_subtitle()).count();
        let filter: Vec<u8> = format!("subtitles=si={number}:filename=").bytes().chain(name).collect();
        let (frame, one) = (packed(like)?, Rational::new(1, 1));
        let pace = Pace { time_base: Rational::MICROSECOND, frame_rate: one, aspect: one };
        Graph::timed(&frame, pace, &filter, &format!("format={}", frame.pixel_format()?))
    }

    fn cues(&self) -> Result<Vec<Cue>> {
        let (stream, never) = (on_canvas(&self.stream, &self.source), &|| false);
        let open = |codec| SubtitleCodecs::open(&stream, NANOSECOND, &[], codec, None);
        let codecs = Codec::encoder(AV_CODEC_ID_DVD_SUBTITLE)
            .ok_or(av::Fault::new("FFmpeg has no DVD subtitles"))
            .and_then(open);
        let mut codecs =
            codecs.map_err(|fault| self.source.fault(format_args!("its subtitles cannot be read: {fault}")))?;
        let (mut reader, mut cues) = (TrackReader::open(&self.source, &[stream.index], never)?, Vec::new());
        while let Next::Packet(mut packet) = reader.next(stream.index, never)? {
            packet.map_times(|time| stream.time_base.rescale(time, NANOSECOND));
            packet.duration = stream.time_base.rescale(packet.length(), NANOSECOND);
            let (Some(time), Ok(Some(cue))) = (packet.time(), codecs.decode(&mut packet)) else { continue };
            let start = time + i64::from(cue.delay()) * MILLISECOND;
            let length = cue.length().filter(|_| stream.codec() != AV_CODEC_ID_DVB_SUBTITLE);
            let end = length.map_or(i64::MAX, |length| start + i64::from(length) * MILLISECOND);
            cues.push(Cue { start, end, canvas: codecs.canvas(), bitmaps: cue.bitmaps() });
        }
        cues.sort_by_key(|cue| cue.start);
        Ok(cues)
    }

    fn layer(&self, bitmap: &Bitmap, canvas: Size, format: Format) -> av::Result<Layer> {
        let region = self.placement.moved(bitmap.region, canvas).scaled(self.placement.canvas(canvas), format.size);
        let source = Format { alpha: true, ..Format::rgb(bitmap.region.size, 8) };
        let plane = |shift: u32| {
            bitmap
                .colours()
                .map(|colour| {
                    (f32::from((colour >> shift) as u8) * if shift == 24 { 1.0 } else { self.white }).round() as u8
                })
                .collect()
        };
        let frame = packed(&Pixels::from_planes(source, [16, 8, 0, 24].map(plane).into()))?;
        let (layout, channels) = match format.channels {
            Channels::Rgb | Channels::WideRgb => ("gbrap16le", Channels::Rgb),
            Channels::Yuv { matrix, siting, .. } => {
                ("yuva444p16le", Channels::Yuv { matrix, subsampling: [0, 0], siting })
            }
            Channels::Grey => ("yuva444p16le", Channels::Rgb),
        };
        // Colour under transparent pixels must not bleed into the edges.
        let chain = format!(
            "premultiply=inplace=1,scale={}:flags=bilinear,format=gbrap,unpremultiply=inplace=1,{},format={}",
            region.size,
            colour::scale_to(format),
            PixelFormat::named(layout).ok_or(av::Fault::new("FFmpeg has no such pixel format"))?
        );
        let format = Format { size: region.size, channels, depth: 16, alpha: true, ..format };
        let mut graph = Graph::video(&frame, &chain)?;
        graph.send(Some(frame)).and_then(|()| graph.send(None))?;
        let scaled = graph.receive()?.ok_or(av::Fault::new("a filter gave no frame"))?;
        Ok(Layer { region, pixels: planes::unpack(scaled, format)? })
    }
}

/// Holds a file that names no others, and gives a path that leads to that very file for as long as it is held.
fn checked(path: &Path) -> av::Result<(File, PathBuf)> {
    let (mut file, path) = held(path).map_err(av::Fault::new)?;
    Demuxer::open(&av::file_url(&path), &names::extension(&path))?;
    // On macOS, all who open a descriptor's path share its position.
    file.rewind().map_err(av::Fault::new)?;
    Ok((file, path))
}

#[cfg(unix)]
fn held(path: &Path) -> io::Result<(File, PathBuf)> {
    let file = File::open(path)?;
    let path = format!("/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file));
    Ok((file, path.into()))
}

/// A file that is shared only for reading cannot be replaced.
#[cfg(windows)]
fn held(path: &Path) -> io::Result<(File, PathBuf)> {
    use std::os::windows::fs::OpenOptionsExt;
    const FILE_SHARE_READ: u32 = 1;
    Ok((File::options().read(true).share_mode(FILE_SHARE_READ).open(path)?, path.into()))
}

fn packed(pixels: &Pixels) -> av::Result<Frame> {
    let mut frame = planes::pack(pixels, planes::plain_format(pixels.format)?)?;
    frame.set_colour_tags(colour::tags(pixels.format));
    Ok(frame)
}

fn black(format: Format) -> Pixels {
    let plane = |index: usize| {
        let level: u16 = match format.channels {
            Channels::Yuv { .. } if index > 0 => 128,
            _ if format.full_range => 0,
            _ => 16,
        };
        (level << (format.depth - 8)).to_le_bytes()[..format.sample_bytes()]
            .repeat(format.plane_size(index).pixels() as usize)
    };
    Pixels::from_planes(format, (0..format.planes()).map(plane).collect())
}

/// libass draws at the top of the range. What it adds to black is what it has added to the frame.
fn dimmed(drawn: &Pixels, on_black: &Pixels, black: &Pixels, white: f32) -> Pixels {
    let (format, bytes) = (drawn.format, drawn.format.sample_bytes());
    let plane = |index: usize| {
        let mut plane = drawn.rows(index).collect::<Vec<_>>().concat();
        let rows = plane.chunks_mut(format.row_bytes(index)).zip(on_black.rows(index).zip(black.rows(index)));
        for (row, (text, black)) in rows.filter(|(_, (text, black))| index < format.colour_planes() && text != black) {
            for (sample, text) in row.chunks_mut(bytes).zip(text.chunks(bytes)) {
                let excess = (1.0 - white) * (read(text) as f32 - read(&black[..bytes]) as f32);
                let level = (read(sample) as f32 - excess).round().min(((1u32 << format.depth) - 1) as f32) as u16;
                sample.copy_from_slice(&level.to_le_bytes()[..bytes]);
            }
        }
        plane
    };
    Pixels::from_planes(format, (0..format.planes()).map(plane).collect())
}

fn read(sample: &[u8]) -> u32 {
    u16::from_le_bytes([sample[0], sample.get(1).copied().unwrap_or(0)]).into()
}

fn blended(frame: &Pixels, layers: &[Layer]) -> Pixels {
    let (format, bytes) = (frame.format, frame.format.sample_bytes());
    let plane = |index: usize| {
        let (mut plane, [across, down]) = (frame.rows(index).collect::<Vec<_>>().concat(), format.plane_shift(index));
        for Layer { region, pixels } in layers {
            // A chroma sample takes the first of its pixels.
            let rows = (region.y..).zip(pixels.rows(index).zip(pixels.rows(3))).filter(|(y, _)| y % (1 << down) == 0);
            for (y, (colours, alphas)) in rows.filter(|(y, _)| *y < format.size.height) {
                let row = &mut plane[(y >> down) as usize * format.row_bytes(index)..][..format.row_bytes(index)];
                let samples = (region.x..format.size.width).zip(colours.chunks(2).zip(alphas.chunks(2)));
                for (x, (colour, alpha)) in samples.filter(|(x, _)| x % (1 << across) == 0) {
                    let sample = &mut row[(x >> across) as usize * bytes..][..bytes];
                    let over =
                        if index < format.colour_planes() { read(colour) } else { 0xffff } >> (16 - format.depth);
                    let mixed = (over * read(alpha) + read(sample) * (0xffff - read(alpha)) + 0x7fff) / 0xffff;
                    sample.copy_from_slice(&mixed.to_le_bytes()[..bytes]);
                }
            }
        }
        plane
    };
    Pixels::from_planes(format, (0..format.planes()).map(plane).collect())
}
