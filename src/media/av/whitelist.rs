//! What a demuxer may open besides the input that it was given.

use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use super::log::last_warnings;
use super::sys;
use super::text;

/// Formats that exist to name other files, or that are scripts which open files without asking FFmpeg.
const REFERRING_FORMATS: [&str; 8] = ["concat", "hls", "dash", "imf", "sdp", "vobsub", "avisynth", "vapoursynth"];

/// What FFmpeg logs when a whitelist stops it, and when it leaves a MOV's data reference unopened.
const REFUSALS: [&str; 2] = ["not on whitelist", "Skipped opening external track"];

static IS_CONFINED: AtomicBool = AtomicBool::new(false);

/// From now on, throughout the process, an input that names other files is refused and those are never opened.
pub fn forbid_references() {
    IS_CONFINED.store(true, Ordering::SeqCst);
}

pub fn is_confined() -> bool {
    IS_CONFINED.load(Ordering::SeqCst)
}

/// Options for a demuxer whose own input is already open, and so needs no protocol.
pub fn options() -> Vec<(&'static str, String)> {
    if !is_confined() {
        return vec![("protocol_whitelist", "file".into())];
    }
    let mut state = ptr::null_mut();
    // SAFETY: the iterator's own state. It gives static descriptions with names, and then null.
    let names = std::iter::from_fn(|| unsafe { Some(text(sys::av_demuxer_iterate(&mut state).as_ref()?.name)) });
    let formats: Vec<_> = names.filter(|name| !REFERRING_FORMATS.contains(&name.as_str())).collect();
    vec![("protocol_whitelist", "none".into()), ("format_whitelist", formats.join(","))]
}

/// Whether this thread's latest call met a reference that is forbidden.
pub fn refused() -> bool {
    let is_refusal = |line: &String| REFUSALS.iter().any(|words| line.contains(words));
    is_confined() && last_warnings().iter().any(is_refusal)
}
