//! Trying an encoder in a container before a job relies on the two.
//!
//! Muxers accept the header of many a codec that they then refuse at the first packet, or store
//! so that nothing can read it. Either would show only after the last frame has been made.

use std::path::Path;

use super::target::Target;
use crate::error::Result;
use crate::frame::Pixels;
use crate::media::av::{self, Codec, Context, Demuxer, Fault, Muxer, MuxerKind, Packet, Stream, Tags};
use crate::media::names;

/// Some formats are not recognised from fewer.
const FRAMES: i64 = 3;

/// Writes blank frames to a temporary file and reads one back. Gives the reason if that fails.
pub fn objection(target: &Target, kind: MuxerKind) -> Result<Option<Fault>> {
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
    let bytes = packets.iter().map(|packet| packet.size as usize).sum::<usize>() + (1 << 20);
    if std::fs::write(file.path(), vec![0; bytes]).is_err() {
        return Ok(None);
    }
    Ok(write(target, kind, &video, packets, file.path()).and_then(|()| read(&video, file.path())).err())
}

/// The packets' times count frames.
fn write(target: &Target, kind: MuxerKind, video: &Stream, packets: Vec<Packet>, path: &Path) -> av::Result<()> {
    let mut muxer = Muxer::new(kind, Some(&av::file_url(path)))?;
    let index = muxer.add_stream(video);
    muxer.start(&Tags::default(), &target.container.options())?;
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
        let mut decoder = Context::decoding(codec, &stream)?;
        decoder.open(&[])?;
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
