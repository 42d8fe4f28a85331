//! What a long-lived process does for a server: jobs that end once, previews and estimates.

mod estimate;
mod excerpt;
mod once;
mod preview;
mod survey;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

pub(crate) use self::estimate::Estimate;
pub(crate) use self::once::{discard_work, remove_receipt};
pub(crate) use self::preview::Showing;
pub(crate) use self::survey::{Survey, Surveys};
use crate::error::Result;
use crate::import::{self, Named};
pub(crate) use crate::import::{is_built_in, keep_built_in_names};
use crate::job::batch;
use crate::job::files::access::Access;
use crate::job::files::paths::{cannot, folder_of};
use crate::job::files::provenance::Provenance;
use crate::job::models::loader::Loader;
use crate::job::options::{GpuOptions, Options};
use crate::job::report::{Cancel, Observer, Summary};
use crate::job::runtime::Runtime;
use crate::job::session::Session;
pub(crate) use crate::media::{
    Content, Kind, Scanning, Track, check_filter, first_part, kind_named, names_output_extension,
};
pub(crate) use crate::model::MAX_FILE_BYTES;

/// Devices, compiled networks and loaded models, which stay warm from one piece of work to the next.
pub(crate) struct Host {
    pub runtime: Runtime,
    /// With the names that it was last asked for.
    loader: Option<(Vec<Option<PathBuf>>, Loader)>,
}

/// One file or folder to work on.
#[derive(Clone, Copy)]
pub(crate) struct Work<'a> {
    pub input: &'a Path,
    pub options: &'a Options,
    pub cancel: &'a Cancel,
    pub observer: Observer<'a>,
}

impl Host {
    pub fn new(gpu: &GpuOptions) -> Self {
        Self { runtime: Runtime::start(gpu), loader: None }
    }

    /// Runs a job. However often it is killed and run again with the same mark, its output is published once.
    pub fn convert(&mut self, work: Work<'_>, output: &Path, mark: &str) -> Result<Summary> {
        let Work { input, options, cancel, observer } = work;
        let provenance = Provenance::Served(mark.to_owned());
        if input.is_dir() {
            let mut session = Session::new(&self.runtime, cancel, observer);
            session.provenance = Some(provenance);
            return batch::run(&session, input, output, options);
        }
        if let Some(summary) = once::already_published(work, output, &provenance)? {
            return Ok(summary);
        }
        self.in_session(work, |session| {
            session.provenance = Some(provenance);
            session.convert(input, output, options)
        })
    }

    /// Whether a job on a file can be made in chunks, and so on a cluster.
    pub fn can_split(&mut self, work: Work<'_>, output: &Path) -> Result<bool> {
        // What is done about fields makes no difference to that, and the search for them takes a second.
        let options = &Options { scanning: Scanning::Progressive, ..work.options.clone() };
        self.in_session(work, |session| {
            let setup = session.set_up(work.input, Some(output), options)?;
            Ok(options.chunk_frames != Some(0) && setup.spec.target(&setup.input, output, || None)?.can_chunk())
        })
    }

    fn in_session<T>(&mut self, work: Work<'_>, body: impl FnOnce(&mut Session<'_>) -> Result<T>) -> Result<T> {
        let chain = work.options.chain().into_iter().map(|word| Some(word.into()));
        let names: Vec<Option<PathBuf>> = chain.chain([work.options.interp_model.clone()]).collect();
        let mut session = Session::new(&self.runtime, work.cancel, work.observer);
        // A user's own file can change under its name, so it is read each time.
        let is_fixed = |word: &PathBuf| {
            matches!(import::find(word.as_os_str()), Ok(Named::Lanczos | Named::BuiltIn(_) | Named::Catalogue(_)))
        };
        let can_keep = names.iter().flatten().all(is_fixed);
        if let Some((_, loader)) = self.loader.take().filter(|(earlier, _)| can_keep && *earlier == names) {
            session.loader = loader;
        }
        let outcome = body(&mut session);
        self.loader = can_keep.then_some((names, session.loader));
        outcome
    }
}

/// Creates the folders above an output, as private as the input's own.
pub(crate) fn create_folder_for(input: &Path, output: &Path) -> Result<()> {
    let folder = folder_of(output);
    Access::of([folder_of(input)]).create_folder(folder).map_err(|cause| cannot("create", folder, &cause))
}

/// The output of a job that names none.
pub(crate) fn default_output(input: &Path, options: &Options) -> Result<PathBuf> {
    batch::beside(input, options)
}

/// The file or folder that a model's name stands for, unless it is one of the named models.
pub(crate) fn model_path(word: &OsStr) -> Option<PathBuf> {
    if let Ok(Named::Path(path)) = import::find(word) { Some(path) } else { None }
}
