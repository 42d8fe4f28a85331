//! Checking a request for a job, and adding it to the queue.

use std::ffi::OsStr;
use std::path::Path;

use rusqlite::Connection;

use super::shared::Queue;
use crate::job::files::paths::{files_named, work_folder_of};
use crate::job::hosted;
use crate::serve::child::helper::Helper;
use crate::serve::child::protocol::{Subject, Task};
use crate::serve::database::Outlast;
use crate::serve::failure::{Kind, Result, require};
use crate::serve::record::{Idempotency, Job, Record, State};
use crate::serve::tree::Place;
use crate::serve::{journal, names, store};

/// Where a job's result is to go.
pub(in crate::serve) enum Wanted<'a> {
    Named(&'a str),
    /// Under a free name beside the input.
    Beside,
    /// Under the input's own name, or a numbered one that is free, in this folder.
    Within(&'a Path),
}

/// A job that has passed every check that does not depend on other jobs.
pub(in crate::serve) struct Draft {
    pub subject: Subject,
    input: Place,
    output: Place,
    /// Whether the output's name may be numbered to make it free.
    can_rename: bool,
    overwrite: bool,
}

impl Draft {
    pub fn command(&self) -> Result<String> {
        self.subject.options.command(&self.input.name, &self.output.name)
    }

    pub fn output(&self) -> String {
        self.output.text()
    }

    /// A folder's job keeps the outputs that are there.
    pub fn output_exists(&self) -> bool {
        !self.input.real.is_dir() && !files_named(&self.output.real).is_empty()
    }
}

impl Queue {
    /// `reader` is asked for the extension of an output that is not named, where that depends on what the input holds.
    pub fn draft(&self, mut subject: Subject, wanted: Wanted<'_>, reader: &Helper) -> Result<Draft> {
        let (options, input) = (subject.options.read(&self.tree)?, self.tree.input(&subject.input)?);
        let (is_file, is_named) = (!input.real.is_dir(), matches!(wanted, Wanted::Named(_)));
        let beside = || match is_file && hosted::names_output_extension(&input.name) {
            true => {
                let whole = hosted::default_output(&self.tree.0.path().join(&input.name), &options)?;
                Ok(names::encode(&input.name.with_file_name(whole.file_name().unwrap_or_default())))
            }
            false => Ok(reader.ask(Task::Name(subject.clone()), &|| self.is_closing())?.0),
        };
        let output: Result<String> = match wanted {
            Wanted::Named(output) => Ok(output.to_owned()),
            Wanted::Beside => beside(),
            Wanted::Within(folder) => beside().map(|beside| {
                let name = folder.join(input.name.file_name().unwrap_or_default());
                names::encode(&name.with_extension(Path::new(&beside).extension().unwrap_or_default()))
            }),
        };
        let output = self.tree.output(&output?, &input)?;
        require!(output.real != input.real, Usage, "{} is the input, which is never replaced", output.name.display());
        if is_file && subject.options.0.remove("extension").is_some() {
            require!(!is_named, Usage, "extension is for a folder, or an output that is not named");
        }
        subject.input = input.text();
        Ok(Draft {
            subject,
            input,
            output,
            can_rename: is_file && !is_named && !options.overwrite,
            overwrite: options.overwrite,
        })
    }

    /// Numbers an output that was not named, until no file, work folder or job has its name.
    pub fn make_name_free(&self, draft: &mut Draft) -> Result<()> {
        if !draft.can_rename || self.is_free(draft)? {
            return Ok(());
        }
        let first = draft.output.name.clone();
        let (stem, extension) = (first.file_stem().unwrap_or_default(), first.extension().unwrap_or_default());
        let mut try_number = |number: u64| -> Result<bool> {
            let name = [stem, extension].join(OsStr::new(&format!("-{number}.")));
            draft.output = self.tree.output(&names::encode(&first.with_file_name(name)), &draft.input)?;
            self.is_free(draft)
        };
        // By doubling and then halving, since the queue is locked and thousands of names may be taken.
        let (mut taken, mut free) = (1, 2);
        while !try_number(free)? {
            require!(free <= u64::MAX / 2, Exists, "{} has no free number; name the output", first.display());
            (taken, free) = (free, free * 2);
        }
        while free - taken > 1 {
            let middle = u64::midpoint(taken, free);
            (taken, free) = if try_number(middle)? { (taken, middle) } else { (middle, free) };
        }
        try_number(free).map(drop)
    }

    fn is_free(&self, draft: &Draft) -> Result<bool> {
        let claim = names::encode(&draft.output.real);
        let is_claimed = self.database.read(|connection| store::claiming(connection, &claim))?.is_some();
        Ok(!(is_claimed || draft.output_exists() || work_folder_of(&draft.output.real).exists()))
    }

    /// The job that an earlier request with this key made.
    pub fn repeated(&self, idempotency: Option<&Idempotency>) -> Result<Option<Job>> {
        let Some(Idempotency { key, .. }) = idempotency else { return Ok(None) };
        let Some(earlier) = self.database.read(|connection| store::with_key(connection, key))? else { return Ok(None) };
        let id = earlier.job.id;
        require!(
            earlier.idempotency.as_ref() == idempotency,
            Conflict,
            "job {id} has this Idempotency-Key, and was another request"
        );
        Ok(Some(earlier.job))
    }

    /// Gives the job, and whether it is new. What `also` writes is saved with it, or neither is.
    pub fn submit(
        &self,
        mut draft: Draft,
        priority: i8,
        idempotency: Option<Idempotency>,
        also: impl FnOnce(&Connection) -> Result<()>,
    ) -> Result<(Job, bool)> {
        let _locked = self.lock();
        if let Some(job) = self.repeated(idempotency.as_ref())? {
            return Ok((job, false));
        }
        self.make_name_free(&mut draft)?;
        let (output, claim) = (draft.output(), names::encode(&draft.output.real));
        self.check_room(&claim)?;
        require!(
            draft.overwrite || !draft.output_exists(),
            Exists,
            "{output} already exists; set the option overwrite to replace it"
        );
        let mark =
            getrandom::u64().map_err(|cause| Kind::Internal.because(format_args!("no random number: {cause}")))?;
        let (command, Subject { input, options }) = (draft.command()?, draft.subject);
        let job = Job { input, output, options, command, priority, created_at: journal::now(), ..Job::default() };
        let mut record = Record { job, claim, mark: format!("{mark:016x}"), idempotency, ..Record::default() };
        self.database.write(Outlast::PowerCut, |transaction| {
            store::insert(transaction, &mut record).and_then(|()| also(transaction))
        })?;
        self.announce(&record);
        Ok((record.job, true))
    }

    /// Whether the queue can take one more job, with this output.
    pub(super) fn check_room(&self, claim: &str) -> Result<()> {
        let (counts, rival) =
            self.database.read(|connection| Ok((store::counts(connection)?, store::claiming(connection, claim)?)))?;
        if let Some(Record { job: Job { id, output, .. }, .. }) = rival {
            return Err(Kind::Conflict.because(format_args!("job {id} is already making {output}")));
        }
        let waiting: u32 =
            State::ALL.iter().filter(|state| !state.has_ended()).map(|state| counts[&state.name()]).sum();
        require!(waiting < self.limit, Busy, "the queue is full, with {waiting} jobs");
        Ok(())
    }
}
