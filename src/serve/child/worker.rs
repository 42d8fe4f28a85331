//! The child's own side: it takes tasks until the server is gone.

use std::fs::File;
use std::path::Path;
use std::thread;

use serde_json::{Value, json};

use super::cluster::Handover;
use super::protocol::{CHILDREN_LOCK, Device, Message, Subject, Task};
use crate::api::{Cancel, Devices, GpuOptions, Options};
use crate::error::Error;
use crate::job::files::paths::cannot;
use crate::job::files::root::Root;
use crate::job::hosted::{self, Host, Showing, Surveys, Work};
use crate::job::report::{Observer, Warnings};
use crate::job::runtime::devices::{self, DeviceInfo};
use crate::serve::failure::{Failure, Result};
use crate::serve::tree::{Place, Tree};
use crate::serve::{model_files, names};

/// How the command line writes events. It knows what encoders have printed, which explains their errors.
pub(crate) trait Reporter {
    fn new() -> Self;
    fn show(&self, event: crate::job::report::Event<'_>);
    /// Writes a task's last line, or the `error` event.
    fn finish(self, outcome: crate::error::Result<Value>);
}

pub(crate) struct Worker {
    tree: Tree,
    gpu: GpuOptions,
    /// On the server's devices.
    host: Option<Host>,
    /// On the CPU, for what needs no network and should take no GPU's memory.
    plain_host: Option<Host>,
    surveys: Surveys,
    cluster: Option<Handover>,
    _lock: File,
}

impl Worker {
    /// Confines this process to the root.
    pub fn new(root: Root, state: &Path, gpu: GpuOptions, cluster: Option<Handover>) -> crate::error::Result<Self> {
        let path = state.join(CHILDREN_LOCK);
        let lock = File::open(&path).and_then(|file| file.lock_shared().map(|()| file));
        let _lock = lock.map_err(|cause| cannot("lock", &path, &cause))?;
        root.enter()?;
        hosted::keep_built_in_names();
        // Having been started through /proc/self/exe, it would be listed as `exe`.
        #[cfg(target_os = "linux")]
        let _ = std::fs::write("/proc/self/comm", "upframe");
        Ok(Self { tree: Tree(root), gpu, host: None, plain_host: None, surveys: Surveys::default(), cluster, _lock })
    }

    pub fn serve<R: Reporter>(mut self) {
        let (sender, tasks) = flume::unbounded();
        thread::spawn(move || {
            let mut cancel = Cancel::new();
            for message in std::io::stdin().lines().map_while(|line| serde_json::from_str(&line.ok()?).ok()) {
                match message {
                    Message::Begin(task) => {
                        cancel = Cancel::new();
                        let _ = sender.send((task, cancel.clone()));
                    }
                    Message::Cancel => cancel.cancel(),
                }
            }
            // Nothing is ever published half done, so there is nothing to wait for.
            signal_hook::low_level::exit(0);
        });
        for (task, cancel) in tasks {
            let reporter = R::new();
            // A handler of its own gets each task the warnings of the devices and engines that it shares.
            let warnings = Warnings::to(|message| log::warn!("{message}"));
            let outcome = warnings.scope(|| self.run(*task, &cancel, &|event| reporter.show(event)));
            reporter.finish(match outcome {
                Ok(value) => Ok(json!({ "event": "result", "value": value })),
                Err(Outcome::Refused(Failure { kind, message })) => {
                    Ok(json!({ "event": "error", "kind": kind, "message": message }))
                }
                Err(Outcome::Failed(error)) => Err(error),
            });
        }
    }

    fn run(&mut self, task: Task, cancel: &Cancel, observer: Observer<'_>) -> std::result::Result<Value, Outcome> {
        Ok(match task {
            Task::Open => json!(self.host(false).runtime.names()?),
            Task::Devices => {
                json!(Vec::from_iter(devices::list().unwrap_or_default().into_iter().enumerate().map(device)))
            }
            Task::Convert { subject, output, mark } => {
                let (input, options) = self.admit(&subject)?;
                let output = self.tree.output(&output, &input)?.name;
                let work = Work { input: &input.name, options: &options, cancel, observer };
                hosted::create_folder_for(work.input, &output)?;
                if let Some(cluster) = &self.cluster
                    && !input.real.is_dir()
                    && self.plain_host.get_or_insert_with(plain_host).can_split(work, &output)?
                {
                    return Ok(json!(cluster.convert(work, &output, &mark)?));
                }
                json!(self.host(false).convert(work, &output, &mark)?.frames)
            }
            Task::Withdraw { output, mark } => {
                json!(self.cluster.iter().try_for_each(|cluster| cluster.withdraw(
                    &names::decode(&output),
                    &mark,
                    cancel
                ))?)
            }
            Task::Name(subject) => {
                let (input, options) = self.admit(&subject)?;
                json!(names::encode(&hosted::default_output(&input.name, &options)?))
            }
            Task::Survey(subject) => {
                let (input, options) = self.admit(&subject)?;
                json!(self.surveys.of(&input.name, &options)?)
            }
            Task::Preview { subject, survey, at, showing, scratch } => {
                let (input, options) = self.admit(&subject)?;
                let work = Work { input: &input.name, options: &options, cancel, observer };
                let host = self.host(matches!(showing, Showing::Source(_)));
                json!(names::encode(&host.preview(work, &survey, at, showing, &names::decode(&scratch))?))
            }
            Task::Estimate { subject, survey, output, scratch } => {
                let (input, options) = self.admit(&subject)?;
                let (output, scratch) =
                    (self.tree.output(&output, &input)?.name, scratch.as_deref().map(names::decode));
                let work = Work { input: &input.name, options: &options, cancel, observer };
                json!(self.host(scratch.is_none()).estimate(work, &survey, &output, scratch.as_deref())?)
            }
        })
    }

    /// The server has checked too, but links may have changed while the job was queued.
    fn admit(&self, subject: &Subject) -> Result<(Place, Options)> {
        let options = subject.options.read(&self.tree)?;
        model_files::check_files(&self.tree, &options)?;
        Ok((self.tree.input(&subject.input)?, options))
    }

    fn host(&mut self, is_plain: bool) -> &mut Host {
        if is_plain {
            self.plain_host.get_or_insert_with(plain_host)
        } else {
            self.host.get_or_insert_with(|| Host::new(&self.gpu))
        }
    }
}

fn plain_host() -> Host {
    Host::new(&GpuOptions { devices: Devices::Cpu, ..GpuOptions::default() })
}

fn device((number, DeviceInfo { name, driver, backend, software, memory, .. }): (usize, DeviceInfo)) -> Device {
    Device { number, name, driver, backend, software, memory_bytes: memory }
}

/// A task that gave no result.
enum Outcome {
    Refused(Failure),
    Failed(Error),
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Self::Refused(failure)
    }
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}
