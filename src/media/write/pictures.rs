//! Encoding frames as picture files, each with its metadata.

use std::collections::BTreeMap;

use super::container::Wrapping;
use super::encoder::Encoder;
use super::target::Target;
use crate::error::{Result, error};
use crate::frame::{Format, Pixels, Size};
use crate::media::av::Packet;
use crate::media::av::sys::{self, AV_CODEC_ID_TIFF};
use crate::media::picture::{self, AvifWriter, Bytes, Failure, Metadata, TiffWriter};

/// Gives packets that are whole files or, for one file of several pictures, its parts in order.
pub struct PictureEncoder {
    target: Target,
    /// With the format that it was opened for.
    encoder: Option<(Format, Encoder)>,
    /// For the frames that are still inside it, by time.
    waiting: BTreeMap<i64, (Size, Metadata)>,
    tiff: Option<TiffWriter>,
    avif: Option<AvifWriter>,
}

impl PictureEncoder {
    pub fn new(target: &Target) -> Self {
        Self { target: target.clone(), encoder: None, waiting: BTreeMap::new(), tiff: None, avif: None }
    }

    pub fn encode(&mut self, pixels: &Pixels, time: i64, duration: i64) -> Result<Vec<Packet>> {
        let (target, format) = (&self.target, pixels.format);
        let metadata = target.metadata(time, format)?;
        if target.container.is_avif() {
            let seconds =
                (!target.input.single && self.is_one_file()).then(|| target.timing.time_base.seconds(duration));
            let (codec, settings) = (target.encoding.codec.name(), &target.encoding.settings);
            let writer = self.avif.take().map_or_else(|| AvifWriter::new(&codec, settings), Ok);
            let added = writer.and_then(|writer| self.avif.insert(writer).add(pixels, &metadata, seconds));
            added.map_err(|failure| self.fault(failure))?;
            return self.end_file(time, !self.is_one_file());
        }
        let mut packets = Vec::new();
        let mut encoder = match self.encoder.take() {
            Some((opened_for, encoder)) if opened_for == format => encoder,
            old => {
                packets = old.map_or(Ok(Vec::new()), |(_, mut old)| old.finish())?;
                Encoder::open(&target.encoding_of(format, &metadata)?, &target.container, target.timing.frame_rate)?
            }
        };
        self.waiting.insert(time, (format.size, metadata));
        packets.extend(encoder.encode(pixels, time, duration)?);
        self.encoder = Some((format, encoder));
        self.complete(packets)
    }

    pub fn finish(&mut self) -> Result<Vec<Packet>> {
        let packets = self.encoder.take().map_or(Ok(Vec::new()), |(_, mut encoder)| encoder.finish())?;
        Ok([self.complete(packets)?, self.end_file(0, true)?].concat())
    }

    fn is_one_file(&self) -> bool {
        matches!(self.target.container.wrapping, Wrapping::Picture)
    }

    /// Puts the metadata into what the encoder made.
    fn complete(&mut self, packets: Vec<Packet>) -> Result<Vec<Packet>> {
        let mut completed = Vec::new();
        for packet in packets {
            let (size, metadata) =
                self.waiting.remove(&packet.pts).ok_or_else(|| error!(Internal, "a picture has no frame"))?;
            let bytes = if self.target.encoding.codec.id() == AV_CODEC_ID_TIFF {
                let pages = if self.is_one_file() { self.target.input.video().frames.unwrap_or(1) } else { 1 };
                let Format { size, .. } = self.target.format();
                let page_bytes =
                    size.pixels() * (self.target.format().planes() * self.target.format().sample_bytes()) as u64;
                let tiff = self.tiff.get_or_insert_with(|| TiffWriter::new(pages * page_bytes));
                let start = tiff.add_page(packet.bytes(), &metadata);
                let end = if self.is_one_file() { None } else { self.tiff.take().map(TiffWriter::finish) };
                start.map(|start| [start, end.unwrap_or_default()].concat().into())
            } else {
                picture::with_metadata(Bytes::copy_from_slice(packet.bytes()), size, &metadata)
            };
            completed.push(self.packet(&bytes.map_err(|failure| self.fault(failure))?, packet.pts)?);
        }
        Ok(completed)
    }

    /// The rest of an AVIF or a TIFF, if it is due.
    fn end_file(&mut self, time: i64, is_due: bool) -> Result<Vec<Packet>> {
        let avif = self.avif.take_if(|_| is_due).map(AvifWriter::finish).transpose();
        let bytes = avif.map_err(|failure| self.fault(failure))?.or(self.tiff.take().map(TiffWriter::finish));
        bytes.iter().map(|bytes| self.packet(bytes, time)).collect()
    }

    fn packet(&self, bytes: &[u8], time: i64) -> Result<Packet> {
        let mut packet = Packet::new(bytes).map_err(|fault| self.target.container.fault(fault))?;
        (packet.pts, packet.duration, packet.flags) = (time, 1, sys::AV_PKT_FLAG_KEY);
        Ok(packet)
    }

    fn fault(&self, failure: Failure) -> crate::error::Error {
        self.target.container.write_fault(failure.cause())
    }
}
