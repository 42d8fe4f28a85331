//! The files that `tests/media/make-cases` generates. The library's own tests use this too.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// The path of a case. They are made once for each version of the generator and of FFmpeg.
pub fn case(name: &str) -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(generate);
    let path = FOLDER.join(name);
    assert!(path.exists(), "there is no case {name}");
    path
}

fn generate() -> PathBuf {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/media/make-cases");
    let mut version = DefaultHasher::new();
    std::fs::read(&script).unwrap().hash(&mut version);
    Command::new("ffmpeg").arg("-version").output().expect("ffmpeg is needed").stdout.hash(&mut version);
    let folder = std::env::current_exe().unwrap().with_file_name(format!("media-cases-{:x}", version.finish()));
    if !folder.exists() {
        let fresh = tempfile::tempdir_in(folder.parent().unwrap()).unwrap();
        let made = Command::new("bash").arg(&script).arg(fresh.path()).output().unwrap();
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        // This fails only if another process was quicker.
        let _ = std::fs::rename(fresh.path(), &folder);
    }
    folder
}
