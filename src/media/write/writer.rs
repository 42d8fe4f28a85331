//! Encoding frames into an output or a chunk, and joining chunks.

use std::path::{Path, PathBuf};

use super::chunk::{ChunkReader, ChunkWriter, Header};
use super::constant_rate::ConstantRate;
use super::container::{Container, Content, Wrapping};
use super::encoder::Encoder;
use super::encoding::{Encoding, Original};
use super::files::{Files, Numbering};
use super::output::Output;
use super::pictures::PictureEncoder;
use super::target::Target;
use super::{NANOSECOND, slowed};
use crate::error::{Result, bail, ensure};
use crate::frame::{Pixels, Rational};
use crate::media::av::sys::AV_CODEC_ID_NONE;
use crate::media::av::{Graph, Packet, Parameters};
use crate::media::display_metadata::DisplayMetadata;
use crate::media::{OutputOptions, Stop, check_stop, letterbox, planes};

/// A writer is stopped by giving it no more frames.
const NEVER: Stop = &|| false;

/// Where packets go.
enum Sink {
    Muxed(Box<Output>),
    Files(Box<Files>),
    Chunk(ChunkWriter),
}

impl Sink {
    fn whole(target: &Target, path: &Path, parameters: Parameters, stop: Stop) -> Result<Self> {
        let source = &target.input.source;
        Ok(match target.container.muxer() {
            Some(kind) => {
                Self::Muxed(Box::new(Output::create(&target.completed(stop)?, kind, path, parameters, stop)?))
            }
            None => {
                source.pipe_queue.iter().chain(&source.caption_queue).for_each(|pipe_queue| pipe_queue.close());
                Self::Files(Box::new(Files::create(&target.container, path, Numbering::of(target))?))
            }
        })
    }

    fn write(&mut self, packet: Packet, reordering: usize, stop: Stop) -> Result<()> {
        match self {
            Self::Muxed(output) => output.write(packet, reordering, stop),
            Self::Files(files) => files.write(&packet),
            Self::Chunk(chunk) => chunk.write(&packet),
        }
    }

    fn finish(self, stop: Stop) -> Result<()> {
        match self {
            Self::Muxed(output) => output.finish(stop),
            Self::Files(files) => files.finish(),
            Self::Chunk(chunk) => chunk.finish(),
        }
    }
}

/// What makes packets of frames.
enum Encoders {
    Video(Box<Encoder>),
    Pictures(Box<PictureEncoder>),
}

impl Encoders {
    /// Also gives what it says of its packets.
    fn open(target: &Target) -> Result<(Self, Parameters)> {
        if target.container.muxer().is_none() {
            return Ok((Self::Pictures(PictureEncoder::new(target).into()), target.parameters()?));
        }
        let encoder = target.encoder()?;
        let parameters = encoder.parameters();
        Ok((Self::Video(encoder.into()), parameters))
    }
}

/// Encodes frames into an output or a chunk.
pub(crate) struct Writer {
    target: Target,
    encoder: Encoders,
    sink: Sink,
    constant_rate: Option<ConstantRate>,
}

impl Writer {
    /// The whole output, with the input's other streams.
    pub fn create(target: &Target, path: &Path) -> Result<Self> {
        let (encoder, parameters) = Encoders::open(target)?;
        Ok(Self {
            target: target.clone(),
            sink: Sink::whole(target, path, parameters, NEVER)?,
            encoder,
            constant_rate: ConstantRate::new(target),
        })
    }

    /// Some consecutive frames, for [`join`].
    pub fn chunk(target: &Target, path: &Path) -> Result<Self> {
        ensure!(
            target.has_packets(),
            Usage,
            "{}: {} cannot be made from chunks",
            target.container.name(),
            target.container.kind()
        );
        let (encoder, parameters) = Encoders::open(target)?;
        Ok(Self {
            target: target.clone(),
            sink: Sink::Chunk(ChunkWriter::create(path, &Header::new(target, &parameters))?),
            encoder,
            constant_rate: None,
        })
    }

    /// Times must rise. An encoder may keep a clone of the pixels for a few frames.
    pub fn write(&mut self, pixels: &Pixels, time: i64, duration: i64) -> Result<()> {
        let pixels = &self.completed(pixels.clone(), time)?;
        match &mut self.constant_rate {
            Some(constant_rate) => constant_rate
                .place(pixels, time, duration)
                .try_for_each(|(time, duration)| self.encode(pixels, time, duration)),
            None => self.encode(pixels, time, duration),
        }
    }

    /// On its canvas, and with its subtitles.
    fn completed(&self, mut pixels: Pixels, time: i64) -> Result<Pixels> {
        let Target { input, options, timing, burner, encoding, .. } = &self.target;
        if options.canvas.is_some() {
            pixels = letterbox::centred(pixels, encoding.format.size);
        }
        let Some(burner) = burner else { return Ok(pixels) };
        let time = slowed(timing.time_base.rescale(time, NANOSECOND), options.slow.map(Rational::inverse));
        burner.draw(pixels, time + input.source.time_base.rescale(input.origin(), NANOSECOND))
    }

    fn encode(&mut self, pixels: &Pixels, time: i64, duration: i64) -> Result<()> {
        let packets = match &mut self.encoder {
            Encoders::Video(encoder) => encoder.encode(pixels, time, duration),
            Encoders::Pictures(encoder) => encoder.encode(pixels, time, duration),
        }?;
        self.pass_on(packets)
    }

    /// Completes the file and syncs it to disk.
    pub fn finish(mut self) -> Result<()> {
        if let Some((pixels, time, duration)) = self.constant_rate.take().and_then(ConstantRate::finish) {
            self.encode(&pixels, time, duration)?;
        }
        let packets = match &mut self.encoder {
            Encoders::Video(encoder) => encoder.finish(),
            Encoders::Pictures(encoder) => encoder.finish(),
        }?;
        self.pass_on(packets)?;
        self.sink.finish(NEVER)
    }

    fn pass_on(&mut self, packets: Vec<Packet>) -> Result<()> {
        let reordering = if let Encoders::Video(encoder) = &self.encoder { encoder.reordering.unwrap_or(0) } else { 0 };
        packets.into_iter().try_for_each(|packet| self.sink.write(packet, reordering, NEVER))
    }
}

/// Writes the whole output from its chunks, in order, and the input's other streams.
pub(crate) fn join(target: &Target, chunks: &[PathBuf], path: &Path, stop: Stop) -> Result<()> {
    let (mut header, mut reordering) = (None, 0);
    for chunk_path in chunks {
        check_stop(stop)?;
        let chunk = ChunkReader::open(chunk_path)?;
        reordering = reordering.max(chunk.reordering);
        if *header.get_or_insert_with(|| chunk.header.clone()) != chunk.header {
            let (name, first) = (chunk_path.display(), chunks[0].display());
            bail!(
                Output,
                "{name}: another version of the encoder made it than made {first}; delete it and make it with the same"
            );
        }
    }
    let Some(mut parameters) = header.and_then(|header| header.parameters(target)) else {
        bail!(Output, "{}: its chunks are missing, or were made with other options", target.container.name());
    };
    parameters.set_video_delay(reordering as i32);
    let mut sink = Sink::whole(target, path, parameters, stop)?;
    let mut latest = None;
    for chunk_path in chunks {
        let (mut chunk, before) = (ChunkReader::open(chunk_path)?, latest);
        while let Some(packet) = chunk.next()? {
            check_stop(stop)?;
            ensure!(Some(packet.pts) > before, Output, "{}: overlaps the chunk before it", chunk_path.display());
            latest = latest.max(Some(packet.pts));
            sink.write(packet, reordering, stop)?;
        }
    }
    sink.finish(stop)
}

/// Writes full-range RGB or grey pixels to `path`, in the picture format that `name` asks for.
pub(crate) fn write_picture(pixels: &Pixels, name: &Path, path: &Path) -> Result<()> {
    let container = Container::new(name, Content::Still)?;
    ensure!(
        matches!(container.wrapping, Wrapping::Picture) && !container.is_avif(),
        Usage,
        "{}: is not a picture's name; use .png",
        name.display()
    );
    let (display, frame_rate) = (&DisplayMetadata::default(), Rational::new(1, 1));
    let original = Original { format: pixels.format, display, codec: AV_CODEC_ID_NONE, frame_rate };
    let encoding = Encoding::choose(original, &container, pixels.format.size, &OutputOptions::default())?;
    let convert = || {
        let frame = planes::pack(pixels, planes::plain_format(pixels.format)?)?;
        let chain = format!("scale=out_color_matrix=bt601:out_range=pc:flags=accurate_rnd,format={}", encoding.layout);
        planes::unpack(Graph::video(&frame, &chain)?.apply(frame)?, encoding.format)
    };
    let pixels = if encoding.format == pixels.format {
        pixels.clone()
    } else {
        convert().map_err(|fault| container.fault(fault))?
    };
    let mut encoder = Encoder::open(&encoding, &container, frame_rate)?;
    let mut file = Files::create(&container, path, Numbering::default())?;
    [encoder.encode(&pixels, 0, 1)?, encoder.finish()?].concat().iter().try_for_each(|packet| file.write(packet))?;
    file.finish()
}
