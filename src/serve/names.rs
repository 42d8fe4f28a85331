//! Paths as text. A byte that is not UTF-8 becomes U+FFFD and two hex digits, so every file has a name in JSON.

use std::char::REPLACEMENT_CHARACTER as ESCAPE;
use std::ffi::OsString;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

pub(super) fn encode(path: &Path) -> String {
    let escaped = |bytes: &[u8]| bytes.iter().map(|byte| format!("{ESCAPE}{byte:02X}")).collect::<String>();
    let own_escape = escaped(ESCAPE.to_string().as_bytes());
    let chunks = path.as_os_str().as_encoded_bytes().utf8_chunks();
    let text: String =
        chunks.map(|chunk| chunk.valid().replace(ESCAPE, &own_escape) + &escaped(chunk.invalid())).collect();
    text.replace(MAIN_SEPARATOR, "/")
}

/// Only bytes above ASCII are escaped, so an escape can hide no separator and no dot.
pub(super) fn decode(text: &str) -> PathBuf {
    let mut pieces = text.split(ESCAPE);
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()).filter(|byte| !byte.is_ascii()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(piece[2..].bytes())),
            None => bytes.extend(format!("{ESCAPE}{piece}").bytes()),
        }
    }
    from_bytes(bytes).into()
}

#[cfg(unix)]
fn from_bytes(bytes: Vec<u8>) -> OsString {
    std::os::unix::ffi::OsStringExt::from_vec(bytes)
}

#[cfg(not(unix))]
fn from_bytes(bytes: Vec<u8>) -> OsString {
    String::from_utf8_lossy(&bytes).into_owned().into()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn every_name_comes_back() {
        for name in [&b"a/f%04d.png"[..], b"caf\xe9.mkv", b"\xff\xfeE9", "\u{fffd}E9 é".as_bytes(), b"\xef\xbf"] {
            let path = PathBuf::from(from_bytes(name.into()));
            assert_eq!(decode(&encode(&path)), path);
        }
        assert_eq!(decode("\u{fffd}2F\u{fffd}é"), Path::new("\u{fffd}2F\u{fffd}é"));
    }
}
