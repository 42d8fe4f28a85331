//! The models that have names: what each is for, and which pinned files it is made of.

use std::sync::LazyLock;

use sha1::{Digest, Sha1};

/// Where [`SourceFile::path`] starts. A commit, so that the files can never change.
pub(crate) const ORIGIN: &str =
    "https://raw.githubusercontent.com/k4yt3x/video2x/8a9e571114a59db442c90a6eb85a9513471c1068/models";

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Purpose {
    Upscale,
    /// An upscaler written as mpv hooks, with no scale of its own.
    Shader,
    Interpolate,
}

#[derive(Debug)]
pub(crate) struct Entry {
    pub name: &'static str,
    pub aliases: Vec<&'static str>,
    pub purpose: Purpose,
    /// Ascending, with a network for each. Empty for shaders and interpolators.
    pub scales: Vec<u32>,
    prefix: &'static str,
    pub licence: &'static str,
    pub authors: &'static str,
    pub good_for: &'static str,
}

/// An entry at one of its scales: one model.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Variant {
    pub entry: &'static Entry,
    pub scale: Option<u32>,
}

#[derive(Debug)]
pub(crate) struct SourceFile {
    /// Within a Video2X `models` folder, with forward slashes.
    pub path: &'static str,
    pub git_blob_sha1: &'static str,
    pub sha256: Option<&'static str>,
    pub bytes: Option<u64>,
}

fn rows<const N: usize>(table: &'static str) -> impl Iterator<Item = [&'static str; N]> {
    let cells = |line: &'static str| line.split('\t').collect::<Vec<_>>().try_into().expect("a row has every column");
    table.lines().filter(|line| !line.starts_with('#')).map(cells)
}

fn list(cell: &'static str) -> impl Iterator<Item = &'static str> {
    cell.split(',').filter(|&item| item != "-")
}

static FILES: LazyLock<Vec<SourceFile>> = LazyLock::new(|| {
    let file = |[path, git_blob_sha1, sha256, bytes]: [&'static str; 4]| SourceFile {
        path,
        git_blob_sha1,
        sha256: list(sha256).next(),
        bytes: bytes.parse().ok(),
    };
    rows(include_str!("../../models/catalogue/files.tsv")).map(file).collect()
});

pub(crate) static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let entry = |[name, aliases, purpose, scales, prefix, licence, authors, good_for]: [&'static str; 8]| Entry {
        name,
        aliases: list(aliases).collect(),
        purpose: match purpose {
            "upscale" => Purpose::Upscale,
            "shader" => Purpose::Shader,
            "interpolate" => Purpose::Interpolate,
            _ => panic!("{name} has the unknown kind {purpose}"),
        },
        scales: list(scales).map(|scale| scale.parse().expect("a scale is a number")).collect(),
        prefix,
        licence,
        authors,
        good_for,
    };
    rows(include_str!("../../models/catalogue/models.tsv")).map(entry).collect()
});

/// The models that a name or alias stands for, in any case: every scale of an entry, or with a
/// suffix such as `-x4` that one alone.
pub(crate) fn lookup(name: &str) -> Vec<Variant> {
    let is_named = |variant: &Variant| {
        let suffixed = |known: &str| variant.scale.map(|scale| format!("{known}-x{scale}"));
        let same = |known: &str| known.eq_ignore_ascii_case(name);
        variant.entry.names().any(|known| same(known) || suffixed(known).is_some_and(|known| same(&known)))
    };
    ENTRIES.iter().flat_map(Entry::variants).filter(is_named).collect()
}

/// The entry that has a file with exactly these bytes.
pub(crate) fn entry_with_file(bytes: &[u8]) -> Option<&'static Entry> {
    let id = git_blob_sha1(bytes);
    let has_it = |variant: Variant| variant.files().any(|file| file.git_blob_sha1 == id);
    ENTRIES.iter().find(|entry| entry.variants().any(has_it))
}

impl Entry {
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }

    pub fn variants(&'static self) -> impl Iterator<Item = Variant> {
        let scales = self.scales.iter().copied().map(Some).chain(self.scales.is_empty().then_some(None));
        scales.map(move |scale| Variant { entry: self, scale })
    }

    pub fn is_cugan_pro(&self) -> bool {
        self.prefix.starts_with("realcugan/models-pro/")
    }
}

impl Variant {
    /// A name that stands for this model alone.
    pub fn name(self) -> String {
        self.scale.map_or(self.entry.name.to_owned(), |scale| format!("{}-x{scale}", self.entry.name))
    }

    /// The SHA-256 of its converted file in format 1, which has no checksum of its own.
    pub fn format_1_sha256(self) -> Option<&'static str> {
        let (name, mut known) = (self.name(), rows(include_str!("../../models/catalogue/format-1.tsv")));
        known.find_map(|[model, sha256]| (model == name).then_some(sha256))
    }

    /// In the order that the importer takes them.
    pub fn files(self) -> impl Iterator<Item = &'static SourceFile> {
        let prefix = self.entry.prefix.replace("{scale}", &self.scale.unwrap_or(0).to_string());
        FILES.iter().filter(move |file| file.path.starts_with(&prefix))
    }
}

impl SourceFile {
    pub fn url(&self, base: &str) -> String {
        format!("{}/{}", base.trim_end_matches('/'), self.path.replace('+', "%2B"))
    }

    pub fn matches(&self, bytes: &[u8]) -> bool {
        git_blob_sha1(bytes) == self.git_blob_sha1 && self.sha256.is_none_or(|sum| sum == super::sha256_hex(&[bytes]))
    }
}

fn git_blob_sha1(bytes: &[u8]) -> String {
    format!("{:x}", Sha1::new().chain_update(format!("blob {}\0", bytes.len())).chain_update(bytes).finalize())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_belongs_to_exactly_one_model() {
        let mut used: Vec<_> =
            ENTRIES.iter().flat_map(Entry::variants).flat_map(Variant::files).map(|f| f.path).collect();
        let mut all: Vec<_> = FILES.iter().map(|file| file.path).collect();
        used.sort_unstable();
        all.sort_unstable();
        assert_eq!(used, all);
        assert_eq!(all.len(), 121);
    }

    #[test]
    fn files_stand_in_the_order_of_import() {
        for variant in ENTRIES.iter().flat_map(Entry::variants) {
            let paths: Vec<_> = variant.files().map(|file| file.path).collect();
            let endings: &[&str] = match paths.len() {
                1 => &[".glsl"],
                2 => &[".param", ".bin"],
                _ => &["flownet.param", "flownet.bin", "contextnet.param", "contextnet.bin", "fusionnet.param", ".bin"],
            };
            let in_order = paths.iter().zip(endings).all(|(path, ending)| path.ends_with(ending));
            assert!(in_order && paths.len() == endings.len(), "{paths:?}");
        }
    }

    #[test]
    fn each_name_has_one_meaning() {
        for entry in ENTRIES.iter() {
            for name in entry.names() {
                let found: Vec<_> = lookup(&name.to_uppercase()).into_iter().map(Variant::name).collect();
                assert_eq!(found, entry.variants().map(Variant::name).collect::<Vec<_>>());
            }
            for variant in entry.variants() {
                assert_eq!(lookup(&variant.name()).len(), 1, "{}", variant.name());
            }
        }
    }

    #[test]
    fn checksums_are_those_of_git() {
        assert_eq!(git_blob_sha1(b"hello\n"), "ce013625030ba8dba906f756967f9e9ca394464a");
    }

    #[test]
    fn a_plus_in_a_name_is_escaped() {
        let file = lookup("anime4k-a+a")[0].files().next().unwrap();
        assert_eq!(file.url("http://localhost/m/"), "http://localhost/m/libplacebo/anime4k-v4-a%2Ba.glsl");
    }
}
