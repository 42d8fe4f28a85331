//! PyTorch checkpoints: a zip archive since PyTorch 1.6, and a row of pickles before it.

mod pickle;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::{Cursor, Read};
use std::sync::Arc;

use zip::read::{ArchiveOffset, Config};
use zip::{ZipArchive, ZipReadOptions};

use super::excerpt;
use super::state_dict::{StateDict, WRAPPERS};
use crate::error::{Result, bail, ensure, error};
use crate::model::MAX_WEIGHTS;
use crate::model::floats::Encoding;
use crate::model::graph::Tensor;
use pickle::{Element, Id, Object, Pickle, Storage, View, damaged};

const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
/// The number that the older format's first pickle holds.
const LEGACY_MAGIC: &[u8] = b"\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
const MAX_PICKLE_BYTES: usize = 16 << 20;
const MAX_KEY_BYTES: usize = 256;

pub(super) fn is_checkpoint(bytes: &[u8]) -> bool {
    bytes.starts_with(ZIP_MAGIC) || matches!(bytes, [0x80, 2..=5, ..])
}

pub(super) fn read(bytes: &[u8]) -> Result<StateDict> {
    if bytes.starts_with(ZIP_MAGIC) { read_zip(bytes) } else { read_legacy(bytes) }
}

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

fn read_zip(bytes: &[u8]) -> Result<StateDict> {
    // Left to guess where the archive starts, zip can take PyTorch's zip64 records for data in front of it.
    let config = Config { archive_offset: ArchiveOffset::Known(0) };
    let mut archive = ZipArchive::with_config(config, Cursor::new(bytes)).map_err(|_| damaged())?;
    let names = archive.file_names().flatten();
    let folders = names.filter_map(|name| name.strip_suffix("data.pkl").map(str::to_owned));
    let Some(folder) = folders.filter(|folder| folder.is_empty() || folder.ends_with('/')).min() else {
        bail!(Model, "is a zip archive, but not a PyTorch checkpoint; unpack it and name the model file inside")
    };
    let order = member(&mut archive, &format!("{folder}byteorder"), 16).unwrap_or_default();
    ensure!(order != b"big", Model, "checkpoints from big-endian computers are not supported");
    let description = member(&mut archive, &format!("{folder}data.pkl"), MAX_PICKLE_BYTES)?;
    state_dict(&pickle::read(&mut description.as_slice())?, |storage, encoding| {
        let name = format!("{folder}data/{}", String::from_utf8_lossy(storage.key));
        Ok(encoding.decode(&member(&mut archive, &name, storage.count * encoding.size())?))
    })
}

/// Never inflates more than `limit` bytes, whatever the archive claims.
fn member(archive: &mut Archive, name: &str, limit: usize) -> Result<Vec<u8>> {
    let failed = |cause: &dyn std::fmt::Display| error!(Model, "{}: {cause}; {}", excerpt(name), damaged());
    // PyTorch writes zero where it was told to compute no checksums.
    let unchecked = archive.by_name_raw(name.as_bytes()).is_ok_and(|file| file.crc32() == 0);
    let options = ZipReadOptions::new().ignore_crc32(unchecked);
    let file = archive.by_name_with_options(name, options).map_err(|cause| failed(&cause))?;
    let mut bytes = Vec::new();
    file.take(limit as u64 + 1).read_to_end(&mut bytes).map_err(|cause| failed(&cause))?;
    if bytes.len() > limit { Err(failed(&"larger than expected")) } else { Ok(bytes) }
}

/// Five pickles (magic, version, system, contents, storage keys), then each storage after its length.
fn read_legacy(mut bytes: &[u8]) -> Result<StateDict> {
    let is_torch = bytes.windows(LEGACY_MAGIC.len()).take(16).any(|window| window == LEGACY_MAGIC);
    pickle::read(&mut bytes)?;
    ensure!(is_torch, Model, "is a Python pickle, but was not written by torch.save");
    pickle::read(&mut bytes)?;
    pickle::read(&mut bytes)?;
    let (contents, keys) = (pickle::read(&mut bytes)?, pickle::read(&mut bytes)?);

    let mut elements = HashMap::new();
    for object in &contents.objects {
        if let Object::Storage(storage) = object {
            elements.insert(short(storage.key)?, storage.element);
        }
    }
    let Object::Sequence(order) = &keys.objects[keys.root] else { return Err(damaged()) };
    let mut stored = HashMap::new();
    for &key in order {
        let Object::Text(key) = keys.objects[key] else { return Err(damaged()) };
        let size = match elements.get(short(key)?).ok_or_else(damaged)? {
            Element::Float(encoding) => encoding.size(),
            Element::Integer { bytes } => *bytes,
        };
        let count = u64::from_le(bytemuck::pod_read_unaligned(bytes.split_off(..8).ok_or_else(damaged)?));
        let length = usize::try_from(count).unwrap_or(usize::MAX).saturating_mul(size);
        stored.insert(key, bytes.split_off(..length).ok_or_else(damaged)?);
    }
    state_dict(&contents, |storage, encoding| {
        let data = stored.get(storage.key).filter(|data| data.len() == storage.count * encoding.size());
        Ok(encoding.decode(data.ok_or_else(damaged)?))
    })
}

/// One long text can be named many times over, so keys are bounded before they are copied or hashed.
fn short(key: &[u8]) -> Result<&[u8]> {
    ensure!(key.len() <= MAX_KEY_BYTES, Model, "a key is longer than {MAX_KEY_BYTES} bytes");
    Ok(key)
}

/// The entries of a dictionary whose keys are text.
fn entries<'p>(pickle: &'p Pickle, id: Id) -> Option<Vec<(&'p [u8], Id)>> {
    let Object::Dict(pairs) = &pickle.objects[id] else { return None };
    let entry = |&[key, value]: &[Id; 2]| match pickle.objects[key] {
        Object::Text(key) => Some((key, value)),
        _ => None,
    };
    Some(pairs.as_chunks().0.iter().filter_map(entry).collect())
}

/// The entries of the dictionary that holds the weights, wherever a trainer has put it.
fn weight_entries<'p>(pickle: &'p Pickle) -> Result<Vec<(&'p [u8], Id)>> {
    let mut dict = entries(pickle, pickle.root).ok_or_else(|| error!(Model, "it does not hold a state dict"))?;
    for _ in 0..3 {
        let is_dict = |id: Id| matches!(&pickle.objects[id], Object::Dict(pairs) if !pairs.is_empty());
        let under = |wrapper: &&str| dict.iter().find(|&&(key, id)| key == wrapper.as_bytes() && is_dict(id));
        let only = dict.first().filter(|_| dict.len() == 1);
        match WRAPPERS.iter().find_map(under).or(only).and_then(|&(_, id)| entries(pickle, id)) {
            Some(inner) => dict = inner,
            None => break,
        }
    }
    Ok(dict)
}

/// Loads only the storages that the chosen dictionary uses, each once.
fn state_dict(pickle: &Pickle, mut load: impl FnMut(Storage, Encoding) -> Result<Arc<[f32]>>) -> Result<StateDict> {
    let (mut stored, mut viewed) = (0, 0);
    let spend = |total: &mut usize, count: usize| {
        *total = total.saturating_add(count);
        ensure!(*total <= MAX_WEIGHTS, Model, "it has more than {MAX_WEIGHTS} weights");
        Ok(())
    };
    let mut storages = HashMap::new();
    let mut tensors = Vec::new();
    for (key, id) in weight_entries(pickle)? {
        let key = String::from_utf8_lossy(short(key)?).into_owned();
        let mut tensor = None;
        if let Object::Tensor(view) = &pickle.objects[id]
            && let Element::Float(encoding) = view.storage.element
        {
            spend(&mut viewed, view.shape.iter().fold(1, |count, &side| count.saturating_mul(side.max(1))))?;
            let data = match storages.entry(short(view.storage.key)?) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    spend(&mut stored, view.storage.count)?;
                    entry.insert(load(view.storage, encoding)?)
                }
            };
            tensor = Some(gather(view, data).ok_or_else(|| damaged().within(excerpt(&key)))?);
        }
        tensors.push((key, tensor));
    }
    Ok(StateDict::new(tensors))
}

/// A row-major copy, unless the view reaches outside its storage.
fn gather(view: &View, storage: &Arc<[f32]>) -> Option<Tensor> {
    let View { offset, shape, strides, .. } = view;
    let count: usize = shape.iter().product();
    let axes = || shape.iter().zip(strides).rev();
    if count == 0 {
        return Some(Tensor::new(shape.as_slice(), []));
    }
    let last = axes().try_fold(*offset, |last, (side, stride)| last.checked_add((side - 1).checked_mul(*stride)?))?;
    if shape.len() != strides.len() || last >= storage.len() {
        return None;
    }
    let is_dense = axes().try_fold(1, |step, (&side, &stride)| (side == 1 || stride == step).then_some(step * side));
    let position = |index: usize| {
        axes()
            .fold((*offset, index), |(position, rest), (side, stride)| (position + rest % side * stride, rest / side))
            .0
    };
    let data = match is_dense {
        Some(_) if count == storage.len() => storage.clone(),
        Some(_) => storage[*offset..=last].into(),
        None => (0..count).map(|index| storage[position(index)]).collect(),
    };
    Some(Tensor::new(shape.as_slice(), data))
}
