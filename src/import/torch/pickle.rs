//! Python's pickle format, as far as tensors in dictionaries need it.
//!
//! A pickle is a program that may call any Python function. Here nothing is ever called: the few
//! names that describe tensors become plain data, and any other name is an error. Objects refer
//! to each other by index, so cycles and deep nesting need no recursion.

use std::collections::HashMap;

use crate::error::{Error, Result, bail, ensure, error};
use crate::import::excerpt;
use crate::model::floats::Encoding;

/// Bounds time and memory. A checkpoint takes about 40 steps for each tensor.
const MAX_STEPS: usize = 2_000_000;
const MAX_RANK: usize = 8;

/// An index into [`Pickle::objects`].
pub(super) type Id = usize;

pub(super) enum Object<'a> {
    /// `None`, or a value that no model needs: a float, a huge integer, a device and the like.
    Other,
    /// Also `True` and `False`.
    Integer(i64),
    Text(&'a [u8]),
    /// A tuple, a list or a set.
    Sequence(Vec<Id>),
    /// Keys and values in turn.
    Dict(Vec<Id>),
    Global(Global),
    Storage(Storage<'a>),
    Tensor(Box<View<'a>>),
}

#[derive(Clone, Copy)]
pub(super) enum Global {
    OrderedDict,
    RebuildTensor,
    RebuildParameter,
    StorageType(Element),
    /// A type that trainers save beside the weights. Its values are never looked at.
    Ignored,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Element {
    Float(Encoding),
    Integer { bytes: usize },
}

/// A flat array, stored outside the pickle under a key.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Storage<'a> {
    pub key: &'a [u8],
    pub element: Element,
    pub count: usize,
}

/// A tensor, as positions in a storage.
pub(super) struct View<'a> {
    pub storage: Storage<'a>,
    pub offset: usize,
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
}

pub(super) struct Pickle<'a> {
    pub objects: Vec<Object<'a>>,
    pub root: Id,
}

/// Reads one pickle from the start of `bytes`, and moves past it.
pub(super) fn read<'a>(bytes: &mut &'a [u8]) -> Result<Pickle<'a>> {
    let mut machine = Machine { rest: bytes, ..Machine::default() };
    loop {
        machine.spend(1)?;
        match machine.unsigned(1)? as u8 {
            b'.' => {
                *bytes = machine.rest;
                return Ok(Pickle { root: machine.pop()?, objects: machine.objects });
            }
            opcode => machine.step(opcode)?,
        }
    }
}

pub(super) fn damaged() -> Error {
    error!(Model, "this checkpoint is truncated or damaged; download it again")
}

#[derive(Default)]
struct Machine<'a> {
    rest: &'a [u8],
    objects: Vec<Object<'a>>,
    stack: Vec<Id>,
    marks: Vec<usize>,
    memo: HashMap<usize, Id>,
    steps: usize,
}

impl<'a> Machine<'a> {
    fn step(&mut self, opcode: u8) -> Result<()> {
        let object = match opcode {
            b'N' => Object::Other,
            b'G' => self.bytes(8).map(|_| Object::Other)?,
            0x88 | 0x89 => Object::Integer((opcode == 0x88).into()),
            b'K' => Object::Integer(self.unsigned(1)? as i64),
            b'M' => Object::Integer(self.unsigned(2)? as i64),
            b'J' => Object::Integer((self.unsigned(4)? as i32).into()),
            0x8A => long(self.counted(1)?),
            0x8B => long(self.counted(4)?),
            b'U' | b'C' | 0x8C => Object::Text(self.counted(1)?),
            b'T' | b'B' | b'X' => Object::Text(self.counted(4)?),
            0x8D | 0x8E | 0x96 => Object::Text(self.counted(8)?),
            b')' | b']' | 0x8F => Object::Sequence(Vec::new()),
            b'}' => Object::Dict(Vec::new()),
            b't' | b'l' | 0x91 => Object::Sequence(self.pop_marked()?),
            0x85..=0x87 => Object::Sequence(self.pop_many(usize::from(opcode - 0x84))?),
            b'c' => Object::Global(global(self.line()?, self.line()?)?),
            0x93 => {
                let (name, module) = (self.pop()?, self.pop()?);
                Object::Global(global(self.text(module)?, self.text(name)?)?)
            }
            b'Q' => self.pop().and_then(|id| self.storage(id))?,
            b'R' | 0x81 => {
                let (arguments, function) = (self.pop()?, self.pop()?);
                return self.reduce(function, arguments);
            }
            _ => return self.rearrange(opcode),
        };
        self.push(object);
        Ok(())
    }

    /// The opcodes that make no new object.
    fn rearrange(&mut self, opcode: u8) -> Result<()> {
        match opcode {
            // The protocol's number, and a frame's length.
            0x80 => _ = self.bytes(1)?,
            0x95 => _ = self.bytes(8)?,
            b'(' => self.marks.push(self.stack.len()),
            b'q' | b'r' | 0x94 => {
                let slot =
                    if opcode == 0x94 { self.memo.len() } else { self.unsigned(if opcode == b'q' { 1 } else { 4 })? };
                self.memo.insert(slot, *self.stack.last().ok_or_else(damaged)?);
            }
            b'h' | b'j' => {
                let slot = self.unsigned(if opcode == b'h' { 1 } else { 4 })?;
                self.stack.push(*self.memo.get(&slot).ok_or_else(damaged)?);
            }
            b'a' | b's' | b'e' | b'u' | 0x90 => {
                let items = match opcode {
                    b'a' => self.pop_many(1)?,
                    b's' => self.pop_many(2)?,
                    _ => self.pop_marked()?,
                };
                match (opcode, &mut self.objects[*self.stack.last().ok_or_else(damaged)?]) {
                    (b'a' | b'e' | 0x90, Object::Sequence(list)) => list.extend(items),
                    (b's' | b'u', Object::Dict(pairs)) if items.len() % 2 == 0 => pairs.extend(items),
                    _ => return Err(damaged()),
                }
            }
            // An object's attributes. A state dict's hold only the versions of its modules.
            b'b' => _ = self.pop()?,
            _ => {
                bail!(Model, "the pickle opcode {opcode:#04x} is not allowed: the file is damaged, or not only tensors")
            }
        }
        Ok(())
    }

    fn reduce(&mut self, function: Id, arguments: Id) -> Result<()> {
        let &Object::Global(function) = &self.objects[function] else { return Err(damaged()) };
        let object = match (function, self.sequence(arguments)?) {
            (Global::OrderedDict, []) => Object::Dict(Vec::new()),
            // Python 2 passed the items as a list of pairs.
            (Global::OrderedDict, &[pairs]) => {
                let pair = |&id: &Id| <[Id; 2]>::try_from(self.sequence(id)?).map_err(|_| damaged());
                let pairs = self.sequence(pairs)?.iter().map(pair).collect::<Result<Vec<_>>>()?;
                self.spend(pairs.len())?;
                Object::Dict(pairs.into_flattened())
            }
            (Global::RebuildTensor, &[storage, offset, shape, strides, ..]) => {
                let &Object::Storage(storage) = &self.objects[storage] else { return Err(damaged()) };
                let (offset, shape, strides) = (self.count(offset)?, self.counts(shape)?, self.counts(strides)?);
                Object::Tensor(Box::new(View { storage, offset, shape, strides }))
            }
            (Global::Ignored, _) => Object::Other,
            (Global::RebuildParameter, &[tensor, ..]) => {
                self.stack.push(tensor);
                return Ok(());
            }
            _ => return Err(damaged()),
        };
        self.push(object);
        Ok(())
    }

    /// From `("storage", type, key, device, count)`, to which the older format adds a view.
    fn storage(&self, id: Id) -> Result<Object<'a>> {
        let &[_, kind, key, _, count, ref view @ ..] = self.sequence(id)? else { return Err(damaged()) };
        let &Object::Global(Global::StorageType(element)) = &self.objects[kind] else { return Err(damaged()) };
        let is_whole = view.iter().take(1).all(|&view| matches!(self.objects[view], Object::Other));
        ensure!(is_whole, Model, "storage views, from before PyTorch 0.4, are not supported; save the file again");
        Ok(Object::Storage(Storage { key: self.text(key)?, element, count: self.count(count)? }))
    }

    fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps += steps;
        ensure!(self.steps <= MAX_STEPS, Model, "this checkpoint holds far more objects than any model");
        Ok(())
    }

    fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..count).ok_or_else(damaged)
    }

    fn unsigned(&mut self, width: usize) -> Result<usize> {
        Ok(self.bytes(width)?.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte)))
    }

    /// Bytes after their count.
    fn counted(&mut self, width: usize) -> Result<&'a [u8]> {
        self.unsigned(width).and_then(|count| self.bytes(count))
    }

    fn line(&mut self) -> Result<&'a [u8]> {
        let length = self.rest.iter().position(|&byte| byte == b'\n').ok_or_else(damaged)?;
        Ok(&self.bytes(length + 1)?[..length])
    }

    fn push(&mut self, object: Object<'a>) {
        self.stack.push(self.objects.len());
        self.objects.push(object);
    }

    fn pop(&mut self) -> Result<Id> {
        self.stack.pop().ok_or_else(damaged)
    }

    fn pop_many(&mut self, count: usize) -> Result<Vec<Id>> {
        let start = self.stack.len().checked_sub(count).ok_or_else(damaged)?;
        Ok(self.stack.drain(start..).collect())
    }

    fn pop_marked(&mut self) -> Result<Vec<Id>> {
        let count = self.marks.pop().and_then(|mark| self.stack.len().checked_sub(mark));
        self.pop_many(count.ok_or_else(damaged)?)
    }

    fn text(&self, id: Id) -> Result<&'a [u8]> {
        if let Object::Text(text) = self.objects[id] { Ok(text) } else { Err(damaged()) }
    }

    fn sequence(&self, id: Id) -> Result<&[Id]> {
        if let Object::Sequence(items) = &self.objects[id] { Ok(items) } else { Err(damaged()) }
    }

    fn count(&self, id: Id) -> Result<usize> {
        let Object::Integer(value) = self.objects[id] else { return Err(damaged()) };
        usize::try_from(value).map_err(|_| damaged())
    }

    fn counts(&self, id: Id) -> Result<Vec<usize>> {
        let items = self.sequence(id)?;
        ensure!(items.len() <= MAX_RANK, Model, "a tensor has more than {MAX_RANK} dimensions");
        items.iter().map(|&item| self.count(item)).collect()
    }
}

/// A little-endian two's complement integer of any length.
fn long(bytes: &[u8]) -> Object<'_> {
    let sign = bytes.last().map_or(0, |&last| i64::from(last as i8) >> 7);
    let value = bytes.iter().rev().fold(sign, |value, &byte| value << 8 | i64::from(byte));
    if bytes.len() <= 8 { Object::Integer(value) } else { Object::Other }
}

/// Such as `float16`, `float8_e5m2` or `bool`.
fn is_data_type(name: &[u8]) -> bool {
    let families = ["float", "bfloat", "complex", "int", "uint", "qint", "quint", "bits"];
    let bits = |family: &str| name.strip_prefix(family.as_bytes())?.first();
    name == b"bool" || families.into_iter().filter_map(bits).any(u8::is_ascii_digit)
}

/// The whole list of names that a checkpoint may use.
fn global(module: &[u8], name: &[u8]) -> Result<Global> {
    let float = |encoding| Global::StorageType(Element::Float(encoding));
    let integer = |bytes| Global::StorageType(Element::Integer { bytes });
    Ok(match (module, name) {
        (b"collections", b"OrderedDict") => Global::OrderedDict,
        (b"torch._utils", b"_rebuild_tensor" | b"_rebuild_tensor_v2") => Global::RebuildTensor,
        (b"torch._utils", b"_rebuild_parameter" | b"_rebuild_parameter_with_state") => Global::RebuildParameter,
        (b"torch" | b"torch.cuda", b"HalfStorage") => float(Encoding::F16),
        (b"torch" | b"torch.cuda", b"BFloat16Storage") => float(Encoding::Bf16),
        (b"torch" | b"torch.cuda", b"FloatStorage") => float(Encoding::F32),
        (b"torch" | b"torch.cuda", b"DoubleStorage") => float(Encoding::F64),
        (b"torch" | b"torch.cuda", b"BoolStorage" | b"ByteStorage" | b"CharStorage") => integer(1),
        (b"torch" | b"torch.cuda", b"ShortStorage") => integer(2),
        (b"torch" | b"torch.cuda", b"IntStorage") => integer(4),
        (b"torch" | b"torch.cuda", b"LongStorage" | b"ComplexFloatStorage") => integer(8),
        (b"torch" | b"torch.cuda", b"ComplexDoubleStorage") => integer(16),
        // With the data types, these are the plain values that `torch.load(weights_only=True)` admits.
        (b"builtins" | b"__builtin__", b"set" | b"frozenset" | b"bytes" | b"bytearray" | b"complex")
        | (b"_codecs", b"encode")
        | (b"collections", b"Counter")
        | (b"torch", b"Size" | b"device")
        | (b"torch.serialization", b"_get_layout") => Global::Ignored,
        (b"torch", _) if is_data_type(name) => Global::Ignored,
        _ => {
            let [module, name] = [module, name].map(|text| excerpt(&String::from_utf8_lossy(text)));
            bail!(
                Model,
                "it refers to the Python object {module}.{name}, and only tensor data is allowed. Nothing was run. \
                 If you trust the file, save its state_dict() alone, or export it to ONNX"
            )
        }
    })
}
