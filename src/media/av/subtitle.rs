//! Decoding and encoding subtitles.

use std::ffi::c_int;

use super::codec::{Codec, codec_properties};
use super::context::Context;
use super::packet::Packet;
use super::stream::{Parameters, Stream};
use super::sys::{self, AVMEDIA_TYPE_SUBTITLE};
use super::{Fault, Result, call, padded_copy, slice, text};
use crate::frame::{Rational, Region, Size};

/// The most that one encoded cue may take.
const CUE_BYTES: usize = 1 << 20;

/// An open decoder, and an open encoder that has its canvas and styles.
pub struct SubtitleCodecs {
    decoder: Context,
    encoder: Context,
}

impl SubtitleCodecs {
    /// The stream's packets will come in `time_base`. `options` are the decoder's. `canvas` replaces its own.
    pub fn open(
        stream: &Stream,
        time_base: Rational,
        options: &[(&str, &str)],
        codec: Codec,
        canvas: Option<Size>,
    ) -> Result<Self> {
        let decoder = Codec::decoder(stream.codec()).ok_or_else(|| Fault::new("this FFmpeg cannot decode it"))?;
        if !codec.is_encoder() || [decoder, codec].iter().any(|codec| codec.raw().type_ != AVMEDIA_TYPE_SUBTITLE) {
            return Err(Fault::new("it is no subtitle codec"));
        }
        let decoder = Context::with_parameters(decoder, &stream.parameters)?;
        // SAFETY: plain fields of a context that is ours alone and not yet open.
        let fields = unsafe { &mut *decoder.raw() };
        // Otherwise a cue that is not UTF-8 is dropped.
        (fields.pkt_timebase, fields.sub_charenc_mode) = (time_base.into(), sys::FF_SUB_CHARENC_MODE_IGNORE);
        let (decoder, encoder) = (decoder.open(options)?, Context::new(codec));
        // SAFETY: likewise. The decoder owns that many bytes of styles, and the encoder frees its copy.
        unsafe {
            let (fields, styles) =
                (&mut *encoder.raw(), slice(decoder.subtitle_header, decoder.subtitle_header_size as usize));
            (fields.subtitle_header, fields.subtitle_header_size) = (padded_copy(styles), styles.len() as c_int);
            (fields.width, fields.height) =
                canvas.map_or((decoder.width, decoder.height), |size| (size.width as c_int, size.height as c_int));
            fields.time_base = sys::AVRational { num: 1, den: 1000 };
        }
        // A DVD's cues keep their colours only in their own palette.
        let header = String::from_utf8_lossy(stream.parameters.header());
        let palette =
            header.lines().find_map(|line| line.strip_prefix("palette:")).filter(|_| codec.id() == stream.codec());
        let options: Vec<_> = palette.map(|palette| ("palette", palette.trim())).into_iter().collect();
        Ok(Self { decoder, encoder: encoder.open(&options)? })
    }

    /// What the last cue's bitmaps are placed on.
    pub fn canvas(&self) -> Size {
        Size::new(self.decoder.width.max(1) as u32, self.decoder.height.max(1) as u32)
    }

    /// The encoder's.
    pub fn parameters(&self) -> Parameters {
        self.encoder.parameters()
    }

    /// `None` if the packet completes no cue.
    pub fn decode(&mut self, packet: &mut Packet) -> Result<Option<Subtitle>> {
        let mut found = 0;
        // SAFETY: an open subtitle decoder. All zeros is an empty subtitle, which it fills.
        unsafe {
            let mut cue = Subtitle(std::mem::zeroed());
            call(|| sys::avcodec_decode_subtitle2(self.decoder.raw(), &mut cue.0, &mut found, packet.raw()))?;
            Ok((found != 0).then_some(cue))
        }
    }

    pub fn encode(&mut self, mut cue: Subtitle, milliseconds: u32) -> Result<Packet> {
        let takes_bitmaps = codec_properties(self.encoder.codec_id) & sys::AV_CODEC_PROP_BITMAP_SUB != 0;
        if cue.parts().any(|part| (part.type_ == sys::SUBTITLE_BITMAP) != takes_bitmaps) {
            return Err(Fault::new("text and bitmaps cannot be made from each other"));
        }
        (cue.0.start_display_time, cue.0.end_display_time) = (0, milliseconds);
        let mut bytes = vec![0; CUE_BYTES];
        let (buffer, length) = (bytes.as_mut_ptr(), bytes.len() as c_int);
        // SAFETY: an open subtitle encoder, which writes within the buffer.
        let used = call(|| unsafe { sys::avcodec_encode_subtitle(self.encoder.raw(), buffer, length, &cue.0) })?;
        Packet::new(&bytes[..used as usize])
    }
}

/// A part of a cue, packed so that a film's cues fit in memory.
pub struct Bitmap {
    pub region: Region,
    palette: Vec<u32>,
    /// An entry of the palette, and for how many pixels.
    runs: Vec<[u8; 2]>,
}

impl Bitmap {
    /// Row by row, as `0xAARRGGBB`.
    pub fn colours(&self) -> impl Iterator<Item = u32> {
        let colour = |entry: u8| self.palette.get(usize::from(entry)).copied().unwrap_or(0);
        self.runs.iter().flat_map(move |&[entry, count]| std::iter::repeat_n(colour(entry), count.into()))
    }
}

/// `None` unless it is a bitmap with pixels.
fn region(part: &sys::AVSubtitleRect) -> Option<Region> {
    let is_bitmap = part.type_ == sys::SUBTITLE_BITMAP && !part.data[0].is_null() && part.linesize[0] >= part.w;
    let size = Size::new(part.w.try_into().ok()?, part.h.try_into().ok()?);
    (is_bitmap && size.pixels() > 0).then_some(Region { x: part.x.max(0) as u32, y: part.y.max(0) as u32, size })
}

/// One cue: its text or bitmaps.
pub struct Subtitle(sys::AVSubtitle);

// SAFETY: it owns all that it points to.
unsafe impl Send for Subtitle {}

impl Subtitle {
    fn parts(&self) -> impl Iterator<Item = &sys::AVSubtitleRect> {
        // SAFETY: it owns that many.
        unsafe { slice(self.0.rects, self.0.num_rects as usize).iter().map(|&part| &*part) }
    }

    pub fn bitmaps(&self) -> Vec<Bitmap> {
        let packed = |part: &sys::AVSubtitleRect| {
            let region = region(part)?;
            // SAFETY: a bitmap owns its rows, and a palette of aligned words.
            let (bytes, palette) = unsafe {
                let palette = slice(part.data[1].cast::<u32>(), part.nb_colors.clamp(0, 256) as usize);
                (slice(part.data[0], part.linesize[0] as usize * part.h as usize), palette)
            };
            let rows = bytes.chunks(part.linesize[0] as usize).map(|row| &row[..part.w as usize]);
            let runs = rows.flat_map(|row| row.chunk_by(u8::eq)).flat_map(|run| run.chunks(255));
            Some(Bitmap {
                region,
                palette: palette.to_vec(),
                runs: runs.map(|run| [run[0], run.len() as u8]).collect(),
            })
        };
        self.parts().filter_map(packed).collect()
    }

    /// Gives each bitmap another place, and shrinks it if that is smaller.
    pub fn move_bitmaps(&mut self, place: impl Fn(Region) -> Region) {
        // SAFETY: it owns that many, and `&mut self` makes them ours alone.
        for part in unsafe { slice(self.0.rects, self.0.num_rects as usize).iter().map(|&part| &mut *part) } {
            let Some(old) = region(part) else { continue };
            let (new, stride) = (place(old), part.linesize[0] as usize);
            let [from, to] = [old, new].map(|region| [region.size.width as usize, region.size.height as usize]);
            let [width, height] = [0, 1].map(|axis| to[axis].min(from[axis]));
            // SAFETY: a bitmap owns its rows.
            let bytes = unsafe { std::slice::from_raw_parts_mut(part.data[0], stride * from[1]) };
            for (y, x) in (0..height).flat_map(|y| (0..width).map(move |x| (y, x))) {
                bytes[y * stride + x] = bytes[y * from[1] / height * stride + x * from[0] / width];
            }
            (part.x, part.y, part.w, part.h) = (new.x as c_int, new.y as c_int, width as c_int, height as c_int);
        }
    }

    /// It only takes the cue before it off the screen.
    pub fn is_blank(&self) -> bool {
        // The text is the last of an ASS event's nine fields.
        let is_empty = |event: String| event.splitn(9, ',').nth(8) == Some("");
        // SAFETY: an event is null or terminated.
        self.parts().all(|part| is_empty(unsafe { text(part.ass) }))
    }

    /// Milliseconds from its packet's time to its appearance.
    pub fn delay(&self) -> u32 {
        self.0.start_display_time
    }

    /// Milliseconds on the screen, unless it stays until the next cue.
    pub fn length(&self) -> Option<u32> {
        let end = self.0.end_display_time;
        end.checked_sub(self.delay()).filter(|&length| length > 0 && end != u32::MAX)
    }
}

impl Drop for Subtitle {
    fn drop(&mut self) {
        // SAFETY: ours, and freed once.
        unsafe { sys::avsubtitle_free(&mut self.0) }
    }
}
