//! Giving each file of a folder an output of its own, the same one in every run.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf, is_separator};
use std::time::SystemTime;

use super::list::File;
use super::list::modified;
use crate::error::{Error, Result, bail, ensure, error};
use crate::job::files::access::Access;
use crate::job::files::fingerprint::{last_touched, sample};
use crate::job::files::paths::{cannot, files_named, identity};
use crate::job::files::provenance::Provenance;
use crate::job::options::Options;
use crate::media;

/// What tells an output from the input beside it.
const MARK: &str = "upscaled";

pub(super) struct Output {
    pub path: PathBuf,
    /// As it was when the job began.
    pub modified: Option<SystemTime>,
    /// Why the file cannot be converted, if it is not known whose output has a name that it competes for.
    pub clash: Option<Error>,
}

/// `plain` has each file's name with the output's extension. Where `a.avi` and `a.mkv` would both become
/// `a.mkv`, the first becomes `a.avi.mkv`. But a name stays with the input that an earlier run gave it to.
pub(super) fn of_outputs(
    (input, output): (&Path, &Path),
    files: &[File],
    plain: &[PathBuf],
    overwrite: bool,
) -> Result<Vec<Output>> {
    let mut claimants = HashMap::<&Path, Vec<usize>>::new();
    plain.iter().enumerate().for_each(|(number, name)| claimants.entry(name).or_default().push(number));
    let made_by = |name: &Path| if overwrite { None } else { Provenance::of(&output.join(name)) };
    let is_from = |name: &Path, number: usize| match made_by(name) {
        Some(Provenance::Folder(source)) => {
            sample(&input.join(&files[number].path)).is_ok_and(|own| own == source.input)
        }
        _ => false,
    };

    let mut names: Vec<PathBuf> = Vec::new();
    let mut taken = HashSet::new();
    for (number, (File { path, .. }, plain)) in files.iter().zip(plain).enumerate() {
        let group = &claimants[&**plain];
        let is_named_so = |&other: &usize| files[other].path == *plain;
        // Of two copies of one file, the one that has this name by right comes first.
        let earlier = || group.iter().copied().filter(|&other| is_from(plain, other)).max_by_key(is_named_so);
        let owner = if group.len() == 1 { Some(number) } else { earlier().or(group.iter().copied().find(is_named_so)) };
        let is_partial =
            || plain.to_string_lossy().contains(".partial") && matches!(made_by(plain), Some(Provenance::Partial(_)));
        let is_free = |name: &PathBuf| !claimants.contains_key(&**name) && !taken.contains(name);
        let long = longer_names(path, plain).find(is_free).unwrap_or_default();
        // The file that it once shared the plain name with may be gone.
        let had_long = || output.join(&long).exists() && is_from(&long, number) && !is_from(plain, number);
        let name = if owner == Some(number) && !is_partial() && !had_long() { plain.clone() } else { long };
        taken.insert(name.clone());
        names.push(name);
    }

    let mut clashes = HashMap::new();
    for (name, group) in claimants.iter().filter(|(_, group)| group.len() > 1 && !overwrite) {
        let (file, made) = (|number: usize| input.join(&files[number].path), output.join(name));
        let Some(&owner) = group.iter().find(|&&number| names[number] == *name) else { continue };
        // An unmarked output is the owner's for sure only if the owner was there when it was made.
        let arrived = file(owner).metadata().ok().and_then(|file| last_touched(&file));
        if made.exists() && arrived > modified(&made) && made_by(name).is_none() {
            for &rival in group.iter().filter(|&&number| !output.join(&names[number]).exists()) {
                let [made, first, own, second] = [&made, &file(rival), &output.join(&names[rival]), &file(owner)]
                    .map(|path| path.display().to_string());
                let advice = format!("rename it to {own} if it is the first's, or else delete it");
                let clash = error!(Output, "{made} may have been made from {first} or from {second}; {advice}");
                clashes.extend([(rival, clash.clone()), (owner, clash)]);
            }
        }
    }

    // One file's output can be another's input, if one folder lies inside the other.
    let inputs: HashSet<_> = files.iter().filter_map(|file| identity(&input.join(&file.path))).collect();
    let describe = |(number, name): (usize, &PathBuf)| {
        let path = output.join(name);
        let is_input = identity(&path).is_some_and(|file| inputs.contains(&file));
        ensure!(
            !is_input,
            Usage,
            "{} is among the inputs, which are never replaced; choose another output",
            path.display()
        );
        Ok(Output { modified: modified(&path), path, clash: clashes.remove(&number) })
    };
    names.iter().enumerate().map(describe).collect()
}

/// `a.avi.mkv`, `a.avi.mkv.mkv` and so on.
fn longer_names(file: &Path, plain: &Path) -> impl Iterator<Item = PathBuf> {
    let extension = plain.extension().unwrap_or_default();
    let longer = move |name: &Path| PathBuf::from([name.as_os_str(), extension].join(OsStr::new(".")));
    std::iter::successors(Some(longer(file)), move |name| Some(longer(name)))
}

/// A single file that is sent to a folder keeps its name there.
pub(crate) fn output_of_file(input: &Path, output: &Path, options: &Options) -> Result<PathBuf> {
    if !output.is_dir() && !output.to_string_lossy().ends_with(is_separator) {
        ensure!(
            options.extension.is_none(),
            Usage,
            "--extension is for output to a folder; a file's name sets its own"
        );
        return Ok(output.into());
    }
    ensure!(input != "-", Usage, "{} is a folder; give a file's name", output.display());
    let name = Path::new(input.file_name().unwrap_or_default());
    Access::of(files_named(input)).create_folder(output).map_err(|cause| cannot("create", output, &cause))?;
    Ok(output.join(name.with_extension(extension_for(input, options))))
}

fn extension_for<'a>(input: &'a Path, options: &'a Options) -> &'a OsStr {
    let preset = options.preset_extension().filter(|_| media::kind_of(input) != Some(media::Kind::Picture));
    options.plain_extension().or(preset).map_or(media::output_extension(input), OsStr::new)
}

/// The output of a job that names none: `NAME.upscaled.EXT`, or for a folder `NAME.upscaled`.
pub(crate) fn beside(input: &Path, options: &Options) -> Result<PathBuf> {
    ensure!(input != "-", Usage, "standard input has no name to go by; give the output after -o");
    if !input.is_dir() {
        return Ok(marked(input, extension_for(input, options)));
    }
    let named = if input.file_name().is_some() { input.into() } else { input.canonicalize().unwrap_or_default() };
    let Some(name) = named.file_name() else {
        bail!(Usage, "{} has no name to go by; give the output after -o", input.display())
    };
    Ok(named.with_file_name([name, MARK.as_ref()].join(OsStr::new("."))))
}

fn marked(input: &Path, extension: &OsStr) -> PathBuf {
    input.with_file_name([input.file_stem().unwrap_or_default(), MARK.as_ref(), extension].join(OsStr::new(".")))
}

/// For files that are named one by one. Those that are another's output, as when `*.mkv` is run again, are taken out.
pub(super) fn of_several(
    files: &mut Vec<File>,
    folder: Option<&Path>,
    extension: impl Fn(&File) -> OsString,
) -> Result<Vec<Output>> {
    let output = |file: &File| match folder {
        Some(folder) => folder.join(file.path.file_name().unwrap_or_default()).with_extension(extension(file)),
        None => marked(&file.path, &extension(file)),
    };
    let made: HashSet<_> = files.iter().map(output).filter(|_| folder.is_none()).collect();
    let mut seen = HashSet::new();
    files.retain(|file| !made.contains(&file.path) && seen.insert(file.path.clone()));
    let inputs: HashSet<_> = files.iter().filter_map(|file| identity(&file.path)).collect();
    let mut owners = HashMap::new();
    let describe = |file: &File| {
        let path = output(file);
        let (input, name) = (file.path.display(), path.display());
        if let Some(other) = owners.insert(path.clone(), file.path.clone()) {
            bail!(Usage, "{} and {input} would both become {name}; convert them one at a time", other.display());
        }
        let is_input = identity(&path).is_some_and(|file| inputs.contains(&file));
        ensure!(!is_input, Usage, "{name} is among the inputs, which are never replaced; choose another output");
        Ok(Output { modified: modified(&path), path, clash: None })
    };
    files.iter().map(describe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_files_get_the_same_output() {
        let files = ["a.avi", "a.avi.mkv", "a.mkv", "b.avi", "c/a.avi"];
        let files = files.map(|name| File { path: name.into(), kind: media::Kind::Video, extension: "mkv".into() });
        let plain = files.each_ref().map(|file| file.path.with_extension("mkv"));
        let outputs = of_outputs((Path::new("in"), Path::new("")), &files, &plain, true).unwrap();
        let names: Vec<_> = outputs.into_iter().map(|output| output.path).collect();
        assert_eq!(names, ["a.avi.mkv.mkv", "a.avi.mkv", "a.mkv", "b.mkv", "c/a.mkv"].map(PathBuf::from));
    }
}
