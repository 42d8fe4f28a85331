//! The file that holds one chunk's packets.
//!
//! No container keeps every codec's packets with exact times, durations and alpha, or shows that
//! it is whole, so this is a format of our own. Numbers are little-endian, and a "block" is a
//! `u32` length and that many bytes.
//!
//! | Part | Contents |
//! | --- | --- |
//! | Start | `UPFCHUNK`, the version (`u32`), a block with the [`Header`] as JSON |
//! | Each packet | 1, or 2 for a keyframe (`u8`); time and duration (`i64`); a block of data; a block for each of [`SIDE_DATA`] |
//! | End | 0 (`u8`), the number of packets (`u64`), their reordering (`u32`), the CRC-32 of all before it (`u32`) |

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::target::Target;
use crate::error::{Error, Result, error};
use crate::frame::{Rational, Size};
use crate::media::av::sys::{
    self, AV_PKT_DATA_MATROSKA_BLOCKADDITIONAL, AV_PKT_DATA_NEW_EXTRADATA, AV_PKT_DATA_PALETTE, AVPacketSideDataType,
};
use crate::media::av::{self, Packet, Parameters};

const MAGIC: [u8; 8] = *b"UPFCHUNK";
const VERSION: u32 = 1;
/// WebM's alpha, a header that came late, and a palette.
const SIDE_DATA: [AVPacketSideDataType; 3] =
    [AV_PKT_DATA_MATROSKA_BLOCKADDITIONAL, AV_PKT_DATA_NEW_EXTRADATA, AV_PKT_DATA_PALETTE];
/// No codec reorders frames further than this.
const MOST_REORDERING: usize = 32;

/// What the packets need to be understood. It is the same in all of an output's chunks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    codec: String,
    pixel_format: String,
    size: Size,
    time_base: Rational,
    codec_header: Vec<u8>,
    tag: u32,
    profile: i32,
    level: i32,
    coded_bits: i32,
    raw_bits: i32,
}

impl Header {
    pub fn new(target: &Target, parameters: &Parameters) -> Self {
        Self {
            codec: av::codec_name(parameters.codec_id),
            pixel_format: target.encoding.layout.name(),
            size: target.format().size,
            time_base: target.timing.time_base,
            codec_header: parameters.header().to_vec(),
            tag: parameters.codec_tag,
            profile: parameters.profile,
            level: parameters.level,
            coded_bits: parameters.bits_per_coded_sample,
            raw_bits: parameters.bits_per_raw_sample,
        }
    }

    pub fn signature(&self) -> String {
        format!("{:08x}", crc32fast::hash(&serde_json::to_vec(self).expect("plain data")))
    }

    /// What the encoder said of the packets, if they were made for this target.
    pub fn parameters(&self, target: &Target) -> Option<Parameters> {
        let mut parameters = target.bare_parameters();
        parameters.set_header(&self.codec_header);
        parameters.set_codec_tag(self.tag);
        parameters.set_profile(self.profile);
        parameters.set_level(self.level);
        parameters.set_coded_bits(self.coded_bits);
        parameters.set_raw_bits(self.raw_bits);
        (Self::new(target, &parameters) == *self).then_some(parameters)
    }
}

/// Writes a chunk.
pub struct ChunkWriter {
    path: PathBuf,
    file: BufWriter<File>,
    checksum: crc32fast::Hasher,
    packets: u64,
    /// The times of the last few packets.
    recent: VecDeque<i64>,
    reordering: usize,
}

impl ChunkWriter {
    pub fn create(path: &Path, header: &Header) -> Result<Self> {
        let create = || {
            let (file, checksum) = (BufWriter::new(File::create(path)?), crc32fast::Hasher::new());
            let mut writer =
                Self { path: path.to_owned(), file, checksum, packets: 0, recent: VecDeque::new(), reordering: 0 };
            writer.put(&[&MAGIC, &VERSION.to_le_bytes()])?;
            writer.put_block(&serde_json::to_vec(header)?)?;
            Ok(writer)
        };
        create().map_err(|cause| unwritable(path, cause))
    }

    pub fn write(&mut self, packet: &Packet) -> Result<()> {
        self.packets += 1;
        self.reordering = self.reordering.max(self.recent.iter().filter(|&&time| time > packet.pts).count());
        self.recent.truncate(MOST_REORDERING - 1);
        self.recent.push_front(packet.pts);
        let mut write = || {
            self.put(&[&[1 + u8::from(packet.is_key())], &packet.pts.to_le_bytes(), &packet.duration.to_le_bytes()])?;
            self.put_block(packet.bytes())?;
            SIDE_DATA.iter().try_for_each(|&kind| self.put_block(packet.side_data(kind).unwrap_or_default()))
        };
        write().map_err(|cause| unwritable(&self.path, cause))
    }

    pub fn finish(mut self) -> Result<()> {
        let mut finish = || {
            self.put(&[&[0], &self.packets.to_le_bytes(), &(self.reordering as u32).to_le_bytes()])?;
            self.put(&[&self.checksum.clone().finalize().to_le_bytes()])?;
            self.file.flush()?;
            crate::storage::sync(self.file.get_ref())
        };
        finish().map_err(|cause| unwritable(&self.path, cause))
    }

    fn put(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        parts.iter().for_each(|part| self.checksum.update(part));
        parts.iter().try_for_each(|part| self.file.write_all(part))
    }

    fn put_block(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.put(&[&(bytes.len() as u32).to_le_bytes(), bytes])
    }
}

fn unwritable(path: &Path, cause: io::Error) -> Error {
    error!(Output, "{}: cannot be written: {cause}", path.display())
}

/// Reads a chunk. Its checksum is tested when the packets run out.
pub struct ChunkReader {
    path: PathBuf,
    bytes: Bytes,
    pub header: Header,
    pub packets: u64,
    /// How many packets at most come before one that is shown earlier.
    pub reordering: usize,
}

struct Bytes {
    file: BufReader<File>,
    checksum: crc32fast::Hasher,
    left: u64,
}

impl ChunkReader {
    pub fn open(path: &Path) -> Result<Self> {
        Self::start(path).map_err(|cause| unusable(path, cause))
    }

    fn start(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let left = file.metadata()?.len();
        let (mut packets, mut reordering) = ([0; 8], [0; 4]);
        file.seek(SeekFrom::Start(left.saturating_sub(16)))?;
        file.read_exact(&mut packets).and_then(|()| file.read_exact(&mut reordering))?;
        file.rewind()?;
        let mut bytes = Bytes { file: BufReader::new(file), checksum: crc32fast::Hasher::new(), left };
        match (bytes.array()?, u32::from_le_bytes(bytes.array()?)) {
            (MAGIC, VERSION) => {}
            (MAGIC, later) if later > VERSION && bytes.rest_is_whole()? => {
                return Err(io::Error::other("a later release of upframe wrote it"));
            }
            _ => return Err(damage("it is no chunk")),
        }
        let header = serde_json::from_slice(&bytes.block()?)?;
        let reordering = (u32::from_le_bytes(reordering) as usize).min(MOST_REORDERING);
        Ok(Self { path: path.to_owned(), bytes, header, packets: u64::from_le_bytes(packets), reordering })
    }

    pub fn next(&mut self) -> Result<Option<Packet>> {
        self.bytes.packet().map_err(|cause| unusable(&self.path, cause))
    }
}

impl Bytes {
    fn packet(&mut self) -> io::Result<Option<Packet>> {
        let [kind] = self.array()?;
        if kind == 0 {
            self.array::<12>()?;
            let expected = self.checksum.clone().finalize();
            let is_whole = u32::from_le_bytes(self.array()?) == expected && self.left == 0;
            return if is_whole { Ok(None) } else { Err(damage("its checksum is wrong")) };
        }
        let (time, duration) = (i64::from_le_bytes(self.array()?), i64::from_le_bytes(self.array()?));
        let mut packet = Packet::new(&self.block()?).map_err(|fault| io::Error::other(fault.to_string()))?;
        (packet.pts, packet.duration, packet.flags) =
            (time, duration, if kind == 2 { sys::AV_PKT_FLAG_KEY } else { 0 });
        for kind in SIDE_DATA {
            let block = self.block()?;
            if !block.is_empty() {
                packet.add_side_data(kind, &block);
            }
        }
        Ok(Some(packet))
    }

    /// Whether the file ends in its checksum, as that of every version must.
    fn rest_is_whole(&mut self) -> io::Result<bool> {
        let mut buffer = vec![0; 1 << 16];
        while self.left > 4 {
            let length = (self.left - 4).min(buffer.len() as u64);
            self.fill(&mut buffer[..length as usize])?;
        }
        let expected = self.checksum.clone().finalize();
        Ok(u32::from_le_bytes(self.array()?) == expected)
    }

    fn fill(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        self.file.read_exact(bytes)?;
        self.checksum.update(bytes);
        self.left = self.left.saturating_sub(bytes.len() as u64);
        Ok(())
    }

    fn array<const LENGTH: usize>(&mut self) -> io::Result<[u8; LENGTH]> {
        let mut bytes = [0; LENGTH];
        self.fill(&mut bytes).map(|()| bytes)
    }

    fn block(&mut self) -> io::Result<Vec<u8>> {
        let length = u32::from_le_bytes(self.array()?);
        if u64::from(length) > self.left {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut bytes = vec![0; length as usize];
        self.fill(&mut bytes).map(|()| bytes)
    }
}

fn unusable(path: &Path, cause: io::Error) -> Error {
    let cause = if cause.kind() == io::ErrorKind::UnexpectedEof { "it is cut short".into() } else { cause.to_string() };
    error!(Output, "{}: this chunk cannot be used: {cause}", path.display())
}

fn damage(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

/// Reads a chunk through. Gives its number of frames, or `None` if it is gone, incomplete or damaged. An
/// error says nothing against the chunk: a file server may be down, or this user not allowed.
pub(crate) fn check_chunk(path: &Path) -> Result<Option<u64>> {
    use io::ErrorKind::{InvalidData, NotFound, UnexpectedEof};
    let count = || -> io::Result<u64> {
        let mut chunk = ChunkReader::start(path)?;
        while chunk.bytes.packet()?.is_some() {}
        Ok(chunk.packets)
    };
    match count() {
        Err(cause) if matches!(cause.kind(), InvalidData | NotFound | UnexpectedEof) => Ok(None),
        outcome => outcome.map(Some).map_err(|cause| unusable(path, cause)),
    }
}
