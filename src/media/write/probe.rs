//! Trying an encoder in a container before a job relies on the two.
//!
//! Muxers accept the header of many a codec that they then refuse at the first packet, or store
//! so that nothing can read it. Either would show only after the last frame has been made.

use std::path::Path;

use super::chunk::Header;
use super::target::Target;
use crate::error::{Result, error};
use crate::frame::Pixels;
use crate::media::av::{self, Codec, Decoder, Demuxer, Fault, MuxerBuilder, MuxerKind, Packet, Stream, Tags};
use crate::media::names;

/// Some formats are not recognised from fewer.
const FRAMES: i64 = 3;

impl Target {
    /// Opens the encoder. The result is the same wherever chunks can be joined with this machine's.
    pub fn signature(&self) -> Result<String> {
        Ok(Header::new(self, &self.parameters()?).signature())
    }

    /// Tries the encoder and the container, so that a job fails before its first frame. Gives the [`Self::signature`].
    pub fn check(&self) -> Result<String> {
        let (container, parameters) = (&self.container, self.parameters()?);
        let signature = Header::new(self, &parameters).signature();
        let video = self.video_stream(parameters);
        let (name, kind) = (container.name(), container.kind());
        let refusal = |fault: Option<av::Fault>| {
            let cause = fault.map(|fault| format!(" ({fault})")).unwrap_or_default();
            let other = if container.format == "matroska" { ".mov" } else { ".mkv" };
            let codec = video.codec_name();
            error!(Usage, "{name}: {kind} cannot hold this {codec}{cause}; try {other}, or another --codec")
        };
        if let Some(muxer) = container.muxer() {
            if !container.holds(&video, &video) {
                return Err(refusal(container.try_header(&[&video]).err()));
            }
            if !self.encoding.is_usual
                && let Some(fault) = round_trip(self, muxer)?
            {
                return Err(refusal(Some(fault)));
            }
        }
        let streams: Vec<_> = std::iter::once(&video).chain(self.tracks.iter().map(|track| &track.stream)).collect();
        container.try_header(&streams).map_err(|fault| {
            error!(Output, "{name}: {kind} cannot hold these streams together ({fault}); write a .mkv file")
        })?;
        Ok(signature)
    }
}

/// Writes blank frames to a temporary file and reads one back. Gives the reason if that fails.
fn round_trip(target: &Target, kind: MuxerKind) -> Result<Option<Fault>> {
    let format = target.format();
    let plane = |plane| vec![0; format.row_bytes(plane) * format.plane_size(plane).height as usize];
    let blank = Pixels::from_planes(format, (0..format.planes()).map(plane).collect());
    let mut encoder = target.encoder()?;
    let video = target.video_stream(encoder.parameters());
    let mut packets = Vec::new();
    for number in 0..FRAMES {
        packets.extend(encoder.encode(&blank, number, 1)?);
    }
    packets.extend(encoder.drain()?);
    let reordering = encoder.reordering.unwrap_or(0) as i64;
    (-reordering..).zip(&mut packets).for_each(|(number, packet)| packet.dts = number);

    // A temporary folder that is missing or full says nothing against the job.
    let Ok(file) = tempfile::Builder::new().suffix(&target.container.kind()).tempfile() else { return Ok(None) };
    let bytes = packets.iter().map(|packet| packet.bytes().len()).sum::<usize>() + (1 << 20);
    if std::fs::write(file.path(), vec![0; bytes]).is_err() {
        return Ok(None);
    }
    Ok(write(target, kind, &video, packets, file.path()).and_then(|()| read(&video, file.path())).err())
}

/// The packets' times count frames.
fn write(target: &Target, kind: MuxerKind, video: &Stream, packets: Vec<Packet>, path: &Path) -> av::Result<()> {
    let mut muxer = MuxerBuilder::new(kind, Some(&av::file_url(path)))?;
    let index = muxer.add_stream(video);
    let mut muxer = muxer.start(&Tags::default(), &target.container.options())?;
    let (frame, time_base) = (target.timing.frame_rate.inverse(), muxer.time_base(index));
    for mut packet in packets {
        [packet.pts, packet.dts, packet.duration] =
            [packet.pts, packet.dts, packet.duration].map(|frames| frame.rescale(frames, time_base));
        muxer.write(index, packet)?;
    }
    muxer.finish()
}

fn read(written: &Stream, path: &Path) -> av::Result<()> {
    let unreadable = || Fault::new("what is written does not read back");
    let mut demuxer = Demuxer::open(&av::file_url(path), &names::extension(path)).map_err(|_| unreadable())?;
    demuxer.probe().map_err(|_| unreadable())?;
    let stream = demuxer.streams().into_iter().find(|stream| stream.codec() == written.codec());
    let stream = stream.ok_or_else(unreadable)?;
    // An FFmpeg that was built without the decoder can tell no more.
    let Some(codec) = Codec::decoder(stream.codec()) else { return Ok(()) };
    let mut decode = || {
        let mut decoder = Decoder::open(codec, &stream, Default::default())?;
        while let Some(mut packet) = demuxer.read()? {
            decoder.send_packet(&mut packet, 0)?;
            if let Some(frame) = decoder.receive_frame()? {
                return Ok(Some(frame));
            }
        }
        decoder.end_packets()?;
        decoder.receive_frame()
    };
    decode().ok().flatten().map(drop).ok_or_else(unreadable)
}
