//! The Protocol Buffers wire format.
//!
//! The ONNX crates allocate whatever length a file claims and recurse as deep as it nests. `prost` checks both,
//! but builds every message before we can count them, and two bytes of a file make a node of over a hundred. This
//! reader only borrows, and a nested message stays bytes until someone asks for it.

use crate::error::{Error, Result, error};

pub(super) fn damaged() -> Error {
    error!(Model, "this ONNX file is truncated or damaged; download it again")
}

#[derive(Clone, Copy)]
pub(super) enum Field<'a> {
    Varint(u64),
    /// Four or eight bytes.
    Fixed(&'a [u8]),
    Delimited(&'a [u8]),
}

/// Calls `visit` with the number and content of each field of a message.
pub(super) fn each_field<'a>(mut message: &'a [u8], mut visit: impl FnMut(u64, Field<'a>) -> Result<()>) -> Result<()> {
    while !message.is_empty() {
        let tag = varint(&mut message)?;
        let field = match tag & 7 {
            0 => Field::Varint(varint(&mut message)?),
            1 => Field::Fixed(message.split_off(..8).ok_or_else(damaged)?),
            5 => Field::Fixed(message.split_off(..4).ok_or_else(damaged)?),
            2 => {
                let length = usize::try_from(varint(&mut message)?).map_err(|_| damaged())?;
                Field::Delimited(message.split_off(..length).ok_or_else(damaged)?)
            }
            _ => return Err(damaged()),
        };
        visit(tag >> 3, field)?;
    }
    Ok(())
}

/// The last field with this number, which is the one that counts.
pub(super) fn field(message: &[u8], wanted: u64) -> Result<Option<Field<'_>>> {
    let mut found = None;
    each_field(message, |number, field| {
        found = if number == wanted { Some(field) } else { found };
        Ok(())
    })?;
    Ok(found)
}

/// The bytes of a nested message or a string; empty if it is absent.
pub(super) fn nested(message: &[u8], wanted: u64) -> Result<&[u8]> {
    field(message, wanted)?.map_or(Ok(&[]), Field::bytes)
}

fn varint(bytes: &mut &[u8]) -> Result<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first().ok_or_else(damaged)?;
        value |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(damaged())
}

pub(super) fn text(bytes: &[u8]) -> Result<&str> {
    std::str::from_utf8(bytes).map_err(|_| damaged())
}

impl<'a> Field<'a> {
    pub fn integer(self) -> Result<i64> {
        if let Self::Varint(value) = self { Ok(value as i64) } else { Err(damaged()) }
    }

    /// Also one fixed-width number, or a packed run of them.
    pub fn bytes(self) -> Result<&'a [u8]> {
        if let Self::Delimited(bytes) | Self::Fixed(bytes) = self { Ok(bytes) } else { Err(damaged()) }
    }

    pub fn text(self) -> Result<&'a str> {
        self.bytes().and_then(text)
    }

    /// Appends one integer or a packed run of them, to a list that may not grow past `limit`.
    pub fn append_integers(self, list: &mut Vec<i64>, limit: usize) -> Result<()> {
        let mut push = |value| (list.len() < limit).then(|| list.push(value)).ok_or_else(damaged);
        let Self::Delimited(mut packed) = self else { return push(self.integer()?) };
        while !packed.is_empty() {
            push(varint(&mut packed)? as i64)?;
        }
        Ok(())
    }
}
