//! The fuzz target for every model reader. It compiles their source directly, so the library need
//! make nothing public for it, and FFmpeg and wgpu are not built.

#![no_main]
#![allow(dead_code, unused_imports, reason = "only the readers are called")]

#[path = "../../src/error.rs"]
mod error;
#[path = "../../src/events.rs"]
mod events;
#[path = "../../src/frame/mod.rs"]
mod frame;
#[path = "../../src/import/mod.rs"]
mod import;
#[path = "../../src/model/mod.rs"]
mod model;
#[path = "../../src/storage.rs"]
mod storage;

/// Stands between a model's files in one input.
const SEPARATOR: &[u8] = b"<next file>";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut parts, mut rest) = (Vec::new(), input);
    while let Some(end) = rest.windows(SEPARATOR.len()).position(|window| window == SEPARATOR) {
        parts.push(&rest[..end]);
        rest = &rest[end + SEPARATOR.len()..];
    }
    parts.push(rest);
    match import::from_parts(&parts, &import::ImportOptions::default()) {
        Ok(model) => drop(model::file::from_bytes(&model::file::to_bytes(&model).unwrap()).unwrap()),
        Err(error) => assert_eq!(error.kind(), error::ErrorKind::Model, "{error}"),
    }
});
