//! Names as they can be shown, and pasted into a shell.

use std::ffi::OsStr;

/// Whether a character can end a line, steer a terminal or reverse the text after it.
pub(crate) fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One word of a command for any POSIX shell.
pub(crate) fn quote(word: &OsStr) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_=+.,/:%".contains(c) || cfg!(windows) && c == '\\';
    // Messages put commands between backticks.
    match word.to_str().filter(|text| !text.contains(|c| is_unprintable(c) || c == '`')) {
        Some(text) if !text.is_empty() && text.chars().all(is_plain) => text.into(),
        Some(text) if cfg!(windows) => format!("\"{text}\""),
        Some(text) => shlex::try_quote(text).unwrap_or_default().into_owned(),
        None => {
            let escape = |&byte: &u8| match byte {
                b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'.' | b'/' => char::from(byte).to_string(),
                _ => format!("\\{byte:03o}"),
            };
            format!("\"$(printf '{}')\"", word.as_encoded_bytes().iter().map(escape).collect::<String>())
        }
    }
}
