//! Choosing tracks by number or language.

use crate::error::{Result, bail};
use crate::media::av::Stream;
use crate::media::av::sys::{AVMEDIA_TYPE_AUDIO, AVMediaType};
use crate::media::read::Source;

/// Each language's codes in ISO 639-1 and 639-2, of which containers use different ones.
const LANGUAGES: &str = "ar ara,bg bul,ca cat,cs ces cze,da dan,de deu ger,el ell gre,en eng,es spa,fa fas per,fi fin,\
    fr fra fre,he heb,hi hin,hr hrv,hu hun,id ind,is isl ice,it ita,ja jpn,ko kor,ms msa may,nl nld dut,no nor nb nob,\
    pl pol,pt por,ro ron rum,ru rus,sk slk slo,sl slv,sr srp,sv swe,th tha,tr tur,uk ukr,vi vie,zh zho chi";

/// The tracks of a kind that a word names: by their number among those, from 1, or by their language.
pub fn named<'a>(source: &'a Source, kind: AVMediaType, word: &str) -> impl Iterator<Item = &'a Stream> {
    let word = word.to_lowercase();
    let is_named = move |(number, stream): &(usize, &Stream)| {
        let language = stream.tags.get("language").unwrap_or("und".into()).to_lowercase();
        let language = language.split('-').next().unwrap_or_default();
        let has_both = |codes: &str| [language, &word].iter().all(|code| codes.split(' ').any(|known| known == *code));
        word.parse() == Ok(*number) || word == language || LANGUAGES.split(',').any(has_both)
    };
    (1..).zip(source.tracks(kind)).filter(is_named).map(|(_, stream)| stream)
}

/// Fails unless each word names a track.
pub fn check(source: &Source, kind: AVMediaType, option: &str, words: &[String]) -> Result<()> {
    let Some(word) = words.iter().find(|word| named(source, kind, word).next().is_none()) else { return Ok(()) };
    let describe = |(number, stream): (usize, &Stream)| {
        let language = stream.tags.get("language").map_or("no language".into(), |text| text.escape_debug().to_string());
        format!("{number} ({language}, {})", stream.codec_name())
    };
    let tracks = (1..).zip(source.tracks(kind)).map(describe).reduce(|list, next| format!("{list}, {next}"));
    let what = if kind == AVMEDIA_TYPE_AUDIO { "sound" } else { "subtitle" };
    bail!(
        Usage,
        "{option} {word}: {} has no such {what} track; it has {}",
        source.name(),
        tracks.unwrap_or("none".into())
    )
}
