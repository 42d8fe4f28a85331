//! Deciding what becomes of the input's other streams: copied, converted or, with a word, left out.

use super::audio::AudioConverter;
use super::container::Container;
use super::placement::on_canvas;
use super::subtitles::SubtitleConverter;
use super::target::Target;
use super::track::{STATISTICS, Track, strip_private};
use super::{purpose, selection};
use crate::error::{Result, bail};
use crate::events;
use crate::frame::Rational;
use crate::media::Preset;
use crate::media::av::sys::{self, *};
use crate::media::av::{self, Codec, Parameters, Stream};
use crate::media::read::{Captions, Source};

/// What `--audio-codec` takes for no conversion.
pub const COPY: &str = "copy";

struct Planner<'a> {
    target: &'a Target,
    source: &'a Source,
    container: &'a Container,
    video: Stream,
}

/// Why a stream that the container takes cannot be copied.
const CHANGES: &str = "changes its channels or rate on the way";
const HAS_GAPS: &str = "begins late or pauses, and needs silence there";

/// The tracks for some of the input's streams, in their order.
pub fn plan(target: &Target, streams: &[Stream]) -> Result<Vec<Track>> {
    let (source, container, options) = (&target.input.source, &target.container, &target.options);
    let planner = Planner::new(target);
    let is_listed = |stream: &Stream, words: &[String]| {
        words
            .iter()
            .flat_map(|word| selection::named(source, stream.kind(), word))
            .any(|named| named.index == stream.index)
    };
    let is_burnt = |stream: &Stream| target.burner.as_ref().is_some_and(|burner| burner.stream.index == stream.index);
    let unwanted = |stream: &Stream| match stream.kind() {
        AVMEDIA_TYPE_AUDIO => options.no_audio || !options.audio.is_empty() && !is_listed(stream, &options.audio),
        AVMEDIA_TYPE_SUBTITLE if options.subtitles.is_empty() => options.no_subtitles || is_burnt(stream),
        AVMEDIA_TYPE_SUBTITLE => !is_listed(stream, &options.subtitles),
        // Pictures and data can tell of the place too.
        _ => options.preset == Some(Preset::Web),
    };
    // Muxers make timecode and chapter tracks anew from the tags and chapters.
    let is_remade = |stream: &Stream| {
        let tag = stream.parameters.codec_tag.to_le_bytes();
        stream.kind() == AVMEDIA_TYPE_DATA
            && ([*b"tmcd", *b"text"].contains(&tag) || stream.codec() == AV_CODEC_ID_DVD_NAV)
    };
    let (mut tracks, mut lost) = (Vec::new(), Vec::new());
    for stream in streams {
        if stream.index == source.video().index || unwanted(stream) || is_remade(stream) {
            continue;
        }
        // A broadcast can announce a stream that it never sends.
        let silent = stream.lacks_audio_format().then_some("no sound was found in it");
        if let Some(reason) = source.foreign.contains(&stream.index).then_some("it is another programme's").or(silent) {
            events::warn!("{}: {} is left out, because {reason}", source.name(), describe(stream));
            continue;
        }
        // Only the loss of all sound is worth a refusal, if nothing could have decoded it anyway.
        let is_spare = stream.is_subtitle() || source.streams.iter().any(|other| other.is_audio() && can_decode(other));
        let is_expendable = stream.index == Captions::INDEX || is_spare && !can_decode(stream);
        match planner.track(stream) {
            Ok(Some(track)) => tracks.push(track),
            Err(refusal) if !is_expendable => return Err(refusal),
            Ok(None) | Err(_) => lost.push(describe(stream)),
        }
    }
    if !lost.is_empty() {
        events::warn!(
            "{}: {} cannot hold these, so they are left out: {}",
            container.name(),
            container.kind(),
            lost.join(", ")
        );
    }
    Ok(tracks)
}

/// A track that was planned before the prescan, now that its stream is known in full.
pub fn revise(target: &Target, track: &Track, stream: &Stream) -> Result<Track> {
    let planner = Planner::new(target);
    let form = |stream: &Stream| (stream.parameters.ch_layout.nb_channels, stream.parameters.sample_rate);
    if !stream.is_audio() {
        return Ok(track.clone());
    }
    match (track.convert, planner.obstacle(stream)) {
        (None, None) if form(stream) != form(&track.stream) => {
            Ok(Track { stream: planner.copy(stream), ..track.clone() })
        }
        (None, None) => Ok(track.clone()),
        (None, Some(_)) => Ok(planner.track(stream)?.unwrap_or_else(|| track.clone())),
        (Some(_), _) => planner.converted(stream),
    }
}

fn can_decode(stream: &Stream) -> bool {
    Codec::decoder(stream.codec()).is_some()
}

pub fn describe(stream: &Stream) -> String {
    if stream.index == Captions::INDEX {
        return "the closed captions".into();
    }
    let kind = match stream.kind() {
        _ if stream.cover.is_some() => "cover art",
        AVMEDIA_TYPE_VIDEO => "video",
        AVMEDIA_TYPE_AUDIO => "audio",
        AVMEDIA_TYPE_SUBTITLE => "subtitle",
        AVMEDIA_TYPE_ATTACHMENT => "attachment",
        _ => "data",
    };
    let name = stream.tags.get("filename").map_or_else(|| stream.codec_name(), |name| name.escape_debug().to_string());
    format!("{kind} stream {} ({name})", stream.index)
}

impl<'a> Planner<'a> {
    fn new(target: &'a Target) -> Self {
        let video = target.video_stream(target.bare_parameters());
        Self { target, source: &target.input.source, container: &target.container, video }
    }

    /// What the options ask for that a copy of the stream would not give.
    fn demand(&self, stream: &Stream) -> Option<&'static str> {
        let Target { options, container, .. } = self.target;
        let is_slowed = options.slow.is_some() && (stream.is_audio() || stream.codec() == AV_CODEC_ID_DVD_SUBTITLE);
        let is_cut = self.source.options.start.or(self.source.options.duration).is_some();
        match options.audio_codec.as_deref() {
            _ if is_slowed => Some("is slowed"),
            // A cue has its length inside it.
            _ if stream.codec() == AV_CODEC_ID_DVD_SUBTITLE && is_cut => Some("is cut"),
            _ if stream.is_bitmap() => self.target.placement().map(|_| "is moved with the picture"),
            _ if !stream.is_audio() => None,
            Some(COPY) => None,
            Some(name) => Codec::encoder_named(name)
                .is_none_or(|codec| codec.id() != stream.codec())
                .then_some("is in another codec"),
            None => {
                (!purpose::plays(purpose::of(container, options), stream)).then_some("is not one that all players take")
            }
        }
    }

    /// What keeps sound from being copied, though the container holds its codec.
    fn obstacle(&self, stream: &Stream) -> Option<&'static str> {
        let history =
            self.source.audio_changes.get(&stream.index).filter(|_| stream.is_audio() && can_decode(stream))?;
        // Outside a broadcast a track has one rate, and AAC's frames lose the header that names their channels.
        let changes = history.changes_rate || history.changes_channels && stream.codec() == AV_CODEC_ID_AAC;
        match () {
            _ if changes && self.container.format != "mpegts" => Some(CHANGES),
            _ => (history.has_gaps && self.container.has_fixed_rate()).then_some(HAS_GAPS),
        }
    }

    /// `None` for a stream that is left out. Sound and subtitles are too valuable for that.
    fn track(&self, stream: &Stream) -> Result<Option<Track>> {
        let container = self.container;
        let copy = self.copy(stream);
        let (obstacle, is_held) =
            (self.obstacle(stream), || stream.index != Captions::INDEX && container.holds(&copy, &self.video));
        let demand = self.demand(stream);
        let copied = |stream| Track { index: copy.index, stream, convert: None };
        Ok(match stream.kind() {
            _ if container.is_bare() => None,
            _ if stream.cover.is_some() => self.cover(&copy).map(copied),
            AVMEDIA_TYPE_ATTACHMENT if container.format == "matroska" => Some(copied(attachment(&copy))),
            AVMEDIA_TYPE_VIDEO | AVMEDIA_TYPE_AUDIO | AVMEDIA_TYPE_SUBTITLE
                if obstacle.or(demand).is_none() && is_held() =>
            {
                Some(copied(copy.clone()))
            }
            // No container but a broadcast's holds teletext, and its pages are rarely subtitles alone.
            AVMEDIA_TYPE_SUBTITLE if stream.codec() == AV_CODEC_ID_DVB_TELETEXT => None,
            AVMEDIA_TYPE_AUDIO | AVMEDIA_TYPE_SUBTITLE => {
                let track = self.converted(stream)?;
                let (name, what, codec) = (container.name(), describe(stream), track.stream.codec_name());
                match obstacle {
                    _ if stream.index == Captions::INDEX => {
                        log::info!("{name}: {what} become a {codec} subtitle track")
                    }
                    Some(obstacle) => events::warn!("{name}: {what} {obstacle}, so it is converted to {codec}"),
                    None if demand.is_some() => {
                        log::info!("{name}: {what} {}, so it is converted to {codec}", demand.unwrap_or_default())
                    }
                    None => {
                        events::warn!("{name}: {} cannot hold {what}, so it is converted to {codec}", container.kind())
                    }
                }
                Some(track)
            }
            _ => None,
        })
    }

    fn copy(&self, stream: &Stream) -> Stream {
        let mut copy = on_canvas(stream, self.source);
        let is_cut = self.source.window.start.is_some()
            || self.source.window.end.is_some()
            || self.target.options.slow.is_some();
        copy.tags.remove(if is_cut { &STATISTICS } else { &["DURATION"] });
        // FFmpeg calls an MP4 track's title its name, and many players show its handler's instead.
        stream.tags.get("name").iter().for_each(|name| copy.tags.suggest("title", name));
        if let Some(title) = copy.tags.get("title").filter(|_| self.container.is_quicktime()) {
            copy.tags.suggest("handler_name", &title);
        }
        strip_private(&mut copy.tags, &self.target.options);
        // Only video's codes tell variants of a codec apart; for the rest the muxer's is the right one.
        let tag =
            if stream.is_video() { self.container.tag_for(stream.codec(), stream.parameters.codec_tag) } else { 0 };
        copy.parameters.set_codec_tag(tag);
        if stream.is_audio() && stream.parameters.sample_rate > 0 {
            copy.time_base = Rational::new(1, stream.parameters.sample_rate.into());
        }
        if stream.is_video() {
            copy.aspect = av::rational(copy.parameters.sample_aspect_ratio);
        }
        copy
    }

    /// In Matroska, cover art is an attachment.
    fn cover(&self, cover: &Stream) -> Option<Stream> {
        let picture = cover.cover.as_ref()?;
        if self.container.is(&["mp4", "ipod"]) {
            return [AV_CODEC_ID_MJPEG, AV_CODEC_ID_PNG, AV_CODEC_ID_BMP]
                .contains(&cover.codec())
                .then(|| cover.clone());
        }
        let subtype = if cover.codec() == AV_CODEC_ID_MJPEG { "jpeg".into() } else { cover.codec_name() };
        let mut file = Stream::new(Parameters::new(AVMEDIA_TYPE_ATTACHMENT, cover.codec()), cover.time_base);
        file.parameters.set_header(picture.bytes());
        file.tags = cover.tags.clone();
        file.tags.suggest("filename", &format!("cover.{}", subtype.replace("jpeg", "jpg")));
        file.tags.suggest("mimetype", &format!("image/{subtype}"));
        (self.container.format == "matroska").then_some(file)
    }

    fn converted(&self, stream: &Stream) -> Result<Track> {
        let (container, copy) = (self.container, &self.copy(stream));
        let (mut cause, slow) = (None, self.target.options.slow);
        for codec in self.encoders(stream) {
            let parameters = match stream.kind() {
                AVMEDIA_TYPE_AUDIO => AudioConverter::new(stream, codec, slow).map(|converter| converter.parameters()),
                _ => SubtitleConverter::new(copy, codec, self.target.placement(), slow)
                    .map(|converter| converter.parameters()),
            };
            let Ok(parameters) = parameters.inspect_err(|fault| cause = Some(format!(" ({fault})"))) else { continue };
            let time_base = if stream.is_audio() {
                Rational::new(1, parameters.sample_rate.into())
            } else {
                Rational::new(1, 1000)
            };
            let mut converted = Stream { parameters, time_base, side_data: Vec::new(), ..copy.clone() };
            converted.tags.remove(&STATISTICS);
            if container.holds(&converted, &self.video) {
                return Ok(Track { index: stream.index, stream: converted, convert: Some(codec) });
            }
        }
        let switch = if stream.is_audio() { "--no-audio" } else { "--no-subtitles" };
        let other = if container.format == "matroska" { "" } else { "write a .mkv file, or " };
        bail!(
            Output,
            "{}: {} cannot hold {}, and it cannot be converted{}; {other}leave it out with {switch}",
            container.name(),
            container.kind(),
            describe(stream),
            cause.unwrap_or_default()
        )
    }

    /// The best first: lossless sound stays lossless, and its sample rate stays if it can.
    fn encoders(&self, stream: &Stream) -> Vec<Codec> {
        let properties = av::codec_properties(stream.codec());
        let Target { options, container, .. } = self.target;
        let named = options.audio_codec.as_deref().filter(|name| *name != COPY);
        let names: &[&str] = match stream.kind() {
            AVMEDIA_TYPE_SUBTITLE if stream.is_bitmap() => &["dvdsub", "dvbsub"],
            AVMEDIA_TYPE_SUBTITLE => &["subrip", "mov_text", "webvtt"],
            _ if named.is_some() => named.as_slice(),
            _ if options.audio_codec.is_none() && purpose::of(container, options).is_for_players() => &["aac"],
            _ if self.container.is(&["avi"]) && stream.codec_name().starts_with("pcm_") => {
                if stream.parameters.bits_per_coded_sample > 16 { &["pcm_s24le"] } else { &["pcm_s16le"] }
            }
            _ if self.container.is(&["avi"]) && stream.parameters.ch_layout.nb_channels > 2 => &["ac3", "libmp3lame"],
            _ if self.container.is(&["avi"]) => &["libmp3lame", "ac3"],
            _ if self.container.is(&["mxf"]) => &["pcm_s24le"],
            _ if self.container.is(&["matroska", "mp4", "mov"]) && properties & sys::AV_CODEC_PROP_LOSSLESS != 0 => {
                &["flac", "alac", "aac"]
            }
            _ => &["aac", "libopus", "libvorbis", "ac3", "mp2"],
        };
        let mut encoders: Vec<_> = names.iter().copied().filter_map(Codec::encoder_named).collect();
        if stream.is_audio() {
            encoders.sort_by_key(|codec| {
                !codec.sample_rates().is_empty() && !codec.sample_rates().contains(&stream.parameters.sample_rate)
            });
        }
        encoders
    }
}

fn attachment(stream: &Stream) -> Stream {
    let mut stream = stream.clone();
    stream.tags.suggest("filename", &format!("attachment-{}", stream.index));
    stream.tags.suggest("mimetype", "application/octet-stream");
    stream
}
