//! XMP: keeping it true of the new picture. It is edited as text, so that all else stays to the byte.

use std::fmt::Write;
use std::ops::Range;

use super::Bytes;
use super::exif::Change;
use super::text::Text;

const OPENING: &str =
    r#"<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">"#;
const RDF_END: &str = "</rdf:RDF>";
const CLOSING: &str = "</x:xmpmeta>";
const EXTENSION_PROPERTY: &str = "xmpNote:HasExtendedXMP";

/// Where a simple property's value stands, as an attribute or as an element.
fn value(xmp: &str, name: &str) -> Option<Range<usize>> {
    [("=\"", '"'), ("='", '\''), (">", '<')].into_iter().find_map(|(opening, closing)| {
        let start = xmp.find(&format!("{name}{opening}"))? + name.len() + opening.len();
        Some(start..start + xmp[start..].find(closing)?)
    })
}

fn set(xmp: &mut String, name: &str, new: impl ToString) {
    if let Some(old) = value(xmp, name) {
        xmp.replace_range(old, &new.to_string());
    }
}

fn fraction(xmp: &str, name: &str) -> Option<f64> {
    let text = &xmp[value(xmp, name)?];
    let (numerator, denominator) = text.split_once('/').unwrap_or((text, "1"));
    Some(numerator.parse::<f64>().ok()? / denominator.parse::<f64>().ok()?)
}

/// The properties that repeat EXIF's get the same new values.
pub fn changed(old: &Bytes, change: &Change) -> Bytes {
    let Ok(mut xmp) = String::from_utf8(old.to_vec()) else { return old.clone() };
    set(&mut xmp, "tiff:Orientation", 1);
    for [width, height] in [["tiff:ImageWidth", "tiff:ImageLength"], ["exif:PixelXDimension", "exif:PixelYDimension"]] {
        set(&mut xmp, width, change.size.width);
        set(&mut xmp, height, change.size.height);
    }
    let names = ["tiff:XResolution", "tiff:YResolution"];
    if let [Some(across), Some(down)] = names.map(|name| fraction(&xmp, name)) {
        for (name, density) in names.into_iter().zip(change.density([across, down])) {
            set(&mut xmp, name, format_args!("{:.0}/1000", density * 1000.0));
        }
    }
    xmp.into()
}

/// One packet with the descriptions of a JPEG's extension, and with texts as properties.
pub fn merged(main: Option<&Bytes>, extension: Option<&[u8]>, texts: &[Text]) -> Option<Bytes> {
    let extension = String::from_utf8_lossy(extension.unwrap_or_default());
    let descriptions = extension.find("<rdf:Description").zip(extension.rfind(RDF_END));
    let mut added = descriptions.and_then(|(start, end)| extension.get(start..end)).unwrap_or_default().to_owned();
    if !texts.is_empty() {
        added += &description(texts);
    }
    if added.is_empty() {
        return main.cloned();
    }
    let main = String::from_utf8_lossy(main.map_or(&[], |main| main));
    Some(match main.rfind(RDF_END) {
        Some(end) => [&main[..end], &added, &main[end..]].concat().into(),
        None => [OPENING, &added, RDF_END, CLOSING].concat().into(),
    })
}

/// One property for each text, named after its keyword.
fn description(texts: &[Text]) -> String {
    let mut xml = r#"<rdf:Description rdf:about="" xmlns:text="urn:upframe:text:1/">"#.to_owned();
    let mut names = std::collections::HashSet::new();
    for (number, Text { keyword, text, .. }) in texts.iter().enumerate() {
        let mut name = keyword.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if !name.starts_with(|c: char| c.is_ascii_alphabetic()) || !names.insert(name.clone()) {
            name = format!("_{name}_{number}");
        }
        let text = text.replace(|c: char| c.is_control() && !"\t\n\r".contains(c), " ");
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let _ = write!(xml, "<text:{name}>{text}</text:{name}>");
    }
    xml + "</rdf:Description>"
}

/// The name by which a JPEG's first packet knows its extension.
pub fn extension_name(main: &[u8]) -> Option<String> {
    let main = String::from_utf8_lossy(main);
    value(&main, EXTENSION_PROPERTY).map(|name| main[name].to_owned())
}

/// A first packet that only names its extension.
pub fn pointing_to(name: &str) -> Bytes {
    let namespace = r#"xmlns:xmpNote="http://ns.adobe.com/xmp/note/""#;
    format!(r#"{OPENING}<rdf:Description rdf:about="" {namespace} {EXTENSION_PROPERTY}="{name}"/>{RDF_END}{CLOSING}"#)
        .into()
}
