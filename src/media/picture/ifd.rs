//! TIFF's directories of tagged fields, which EXIF uses too.

use std::collections::BTreeMap;

pub const BYTE: u16 = 1;
const SHORT: u16 = 3;
const LONG: u16 = 4;
const RATIONAL: u16 = 5;
pub const UNDEFINED: u16 = 7;
const LONG8: u16 = 16;

pub const EXIF: u16 = 34665;
const GPS: u16 = 34853;
const INTEROPERABILITY: u16 = 40965;

/// How a file writes its numbers and offsets.
#[derive(Clone, Copy, Default)]
pub struct Dialect {
    pub big_endian: bool,
    /// BigTIFF, whose offsets have 64 bits.
    pub big: bool,
}

/// A tag's values.
#[derive(Clone)]
pub struct Field {
    kind: u16,
    /// Little-endian.
    pub bytes: Vec<u8>,
    /// The offset of the values in the file that they were read from.
    position: usize,
    was_big_endian: bool,
}

/// Fields by tag, and the directories that EXIF hangs under them.
#[derive(Clone, Default)]
pub struct Directory {
    pub fields: BTreeMap<u16, Field>,
    pub children: BTreeMap<u16, Directory>,
    /// Where the offset of the next directory stands, in the file that this was read from.
    pub link: usize,
}

/// The bytes in one value of a kind, and in each number of that value.
fn sizes(kind: u16) -> Option<(usize, usize)> {
    Some(match kind {
        1 | 2 | 6 | 7 | 129 => (1, 1),
        3 | 8 => (2, 2),
        4 | 9 | 11 | 13 => (4, 4),
        5 | 10 => (8, 4),
        12 | 16..=18 => (8, 8),
        _ => return None,
    })
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

impl Field {
    pub fn new(kind: u16, bytes: &[u8]) -> Self {
        Self { kind, bytes: bytes.to_vec(), position: 0, was_big_endian: false }
    }

    pub fn short(value: u16) -> Self {
        Self::new(SHORT, &value.to_le_bytes())
    }

    pub fn fraction(value: f64) -> Self {
        let denominator = if value < 4e5 && (value - value.round()).abs() > 1e-4 { 10_000 } else { 1 };
        let numerator = (value * f64::from(denominator)).round() as u32;
        Self::new(RATIONAL, &[numerator, denominator].map(u32::to_le_bytes).concat())
    }

    pub fn offsets(values: impl Iterator<Item = u64>, dialect: Dialect) -> Self {
        let bytes: Vec<_> = values.flat_map(|value| value.to_le_bytes().into_iter().take(dialect.word())).collect();
        Self::new(if dialect.big { LONG8 } else { LONG }, &bytes)
    }

    /// Its unsigned integers; of a fraction, both parts.
    pub fn integers(&self) -> impl Iterator<Item = u64> {
        self.bytes.chunks_exact(sizes(self.kind).map_or(1, |(_, number)| number)).map(little_endian)
    }

    /// In the file's own order. Photoshop declares some runs of bytes to be integers.
    pub fn stored_bytes(&self) -> Vec<u8> {
        let mut stored = self.clone();
        stored.reorder(Dialect { big_endian: self.was_big_endian, big: false });
        stored.bytes
    }

    /// Its first value.
    pub fn number(&self) -> Option<f64> {
        let mut integers = self.integers().map(|integer| integer as f64);
        let first = integers.next()?;
        Some(if self.kind == RATIONAL { first / integers.next()? } else { first }).filter(|number| number.is_finite())
    }

    /// Replaces its first value in the file that it was read from, where nothing else moves.
    pub fn overwrite(&self, file: &mut [u8], dialect: Dialect, value: f64) {
        let mut new = match self.kind {
            RATIONAL => Self::fraction(value),
            SHORT => Self::short(value as u16),
            LONG => Self::new(LONG, &(value as u32).to_le_bytes()),
            _ => return,
        };
        new.reorder(dialect);
        if new.bytes.len() <= self.bytes.len() {
            file[self.position..][..new.bytes.len()].copy_from_slice(&new.bytes);
        }
    }

    fn reorder(&mut self, dialect: Dialect) {
        if let Some((_, number)) = sizes(self.kind).filter(|_| dialect.big_endian) {
            self.bytes.chunks_exact_mut(number).for_each(<[u8]>::reverse);
        }
    }
}

impl Dialect {
    pub fn of(file: &[u8]) -> Option<Self> {
        match *file.first_chunk()? {
            [b'I', b'I', version @ (42 | 43), 0] => Some(Self { big_endian: false, big: version == 43 }),
            [b'M', b'M', 0, version @ (42 | 43)] => Some(Self { big_endian: true, big: version == 43 }),
            _ => None,
        }
    }

    /// The bytes in an offset. The first directory's offset also stands this far into a file.
    pub fn word(self) -> usize {
        if self.big { 8 } else { 4 }
    }

    /// The bytes in a directory's count of fields.
    fn count(self) -> usize {
        if self.big { 8 } else { 2 }
    }

    fn integer(self, file: &[u8], position: usize, length: usize) -> Option<usize> {
        let bytes = file.get(position..)?.get(..length)?;
        let number = little_endian(bytes);
        usize::try_from(if self.big_endian { number.swap_bytes() >> (64 - 8 * length) } else { number }).ok()
    }

    /// A little-endian file's start, with no directory yet.
    pub fn header(self) -> Vec<u8> {
        if self.big { b"II+\0\x08\0\0\0\0\0\0\0\0\0\0\0".to_vec() } else { b"II*\0\0\0\0\0".to_vec() }
    }

    /// Sets an offset in a little-endian file.
    pub fn set_offset(self, bytes: &mut [u8], position: usize, offset: u64) {
        bytes[position..][..self.word()].copy_from_slice(&offset.to_le_bytes()[..self.word()]);
    }
}

impl Directory {
    pub fn first(file: &[u8]) -> Option<Self> {
        let dialect = Dialect::of(file)?;
        Self::at(file, dialect.integer(file, dialect.word(), dialect.word())?)
    }

    /// Fields that cannot be read are left out, as every reader of EXIF does.
    pub fn at(file: &[u8], position: usize) -> Option<Self> {
        let mut directory = Self::without_children(file, position)?;
        directory.adopt(file, GPS);
        if let Some(exif) = directory.adopt(file, EXIF) {
            exif.adopt(file, INTEROPERABILITY);
        }
        Some(directory)
    }

    fn adopt(&mut self, file: &[u8], tag: u16) -> Option<&mut Self> {
        let position = self.fields.remove(&tag)?.integers().next()?.try_into().ok()?;
        Some(self.children.entry(tag).or_insert(Self::without_children(file, position)?))
    }

    fn without_children(file: &[u8], position: usize) -> Option<Self> {
        let dialect = Dialect::of(file)?;
        let (word, step) = (dialect.word(), 4 + 2 * dialect.word());
        let count = dialect.integer(file, position, dialect.count())?.min(file.len() / step);
        let start = position + dialect.count();
        // Fields that share their bytes must not make the directory larger than the file.
        let mut room = file.len();
        let field = |entry: usize| {
            let (tag, kind) = (dialect.integer(file, entry, 2)? as u16, dialect.integer(file, entry + 2, 2)? as u16);
            let length = dialect.integer(file, entry + 4, word)?.checked_mul(sizes(kind)?.0)?;
            let inline = entry + 4 + word;
            let position = if length <= word { inline } else { dialect.integer(file, inline, word)? };
            let bytes = file.get(position..)?.get(..length)?;
            room = room.checked_sub(length)?;
            let mut field = Field { position, was_big_endian: dialect.big_endian, ..Field::new(kind, bytes) };
            field.reorder(dialect);
            Some((tag, field))
        };
        let fields = (0..count).map(|number| start + number * step).filter_map(field).collect();
        Some(Self { fields, children: BTreeMap::new(), link: start + count * step })
    }

    pub fn number(&self, tag: u16) -> Option<f64> {
        self.fields.get(&tag)?.number()
    }

    /// Adds it to little-endian `bytes` that begin at offset `base` of their file. Gives its offset, and the
    /// position of its link in `bytes`.
    pub fn append(&self, bytes: &mut Vec<u8>, base: u64, dialect: Dialect) -> (u64, usize) {
        let place = |bytes: &mut Vec<u8>| {
            bytes.resize(bytes.len() + (base as usize + bytes.len()) % 2, 0);
            base + bytes.len() as u64
        };
        let pointers = self.children.keys().map(|&tag| (tag, Field::offsets([0].into_iter(), dialect)));
        let pointers: BTreeMap<_, _> = pointers.collect();
        let fields: BTreeMap<_, _> = self.fields.iter().chain(&pointers).collect();

        let (offset, word) = (place(bytes), dialect.word());
        bytes.extend(&(fields.len() as u64).to_le_bytes()[..dialect.count()]);
        let mut slots = Vec::new();
        for (tag, field) in &fields {
            let values = field.bytes.len() / sizes(field.kind).map_or(1, |(value, _)| value);
            bytes.extend([tag.to_le_bytes(), field.kind.to_le_bytes()].concat());
            bytes.extend(&(values as u64).to_le_bytes()[..word]);
            slots.push(bytes.len());
            bytes.resize(bytes.len() + word, 0);
        }
        let link = bytes.len();
        bytes.resize(link + word, 0);
        for ((tag, field), slot) in fields.into_iter().zip(slots) {
            if let Some(child) = self.children.get(tag) {
                let (offset, _) = child.append(bytes, base, dialect);
                dialect.set_offset(bytes, slot, offset);
            } else if field.bytes.len() <= word {
                bytes[slot..][..field.bytes.len()].copy_from_slice(&field.bytes);
            } else {
                let offset = place(bytes);
                bytes.extend(&field.bytes);
                dialect.set_offset(bytes, slot, offset);
            }
        }
        (offset, link)
    }
}
