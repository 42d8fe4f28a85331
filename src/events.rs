//! Sends each warning to the job that caused it.
//!
//! A thread has a current [`Warnings`] handler. A job sets it, and the threads that the job starts [`inherit`] it.

use std::cell::RefCell;
use std::fmt;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

type Handler = dyn Fn(&str) + Send + Sync;

/// Where warnings go. The default is the `log` crate.
#[derive(Clone, Default)]
pub(crate) struct Warnings(Option<Arc<Handler>>);

thread_local! {
    static CURRENT: RefCell<Warnings> = RefCell::default();
}

impl Warnings {
    pub fn to(handler: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(handler)))
    }

    pub fn current() -> Self {
        CURRENT.try_with(|current| current.borrow().clone()).unwrap_or_default()
    }

    /// Runs `work` with this as the thread's handler.
    pub fn scope<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(Warnings);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(std::mem::take(&mut self.0));
            }
        }
        let _restore = Restore(CURRENT.replace(self.clone()));
        work()
    }
}

/// Wraps the work of a new thread, so that it warns where the calling thread does.
pub(crate) fn inherit<T>(work: impl FnOnce() -> T + Send) -> impl FnOnce() -> T + Send {
    let warnings = Warnings::current();
    move || warnings.scope(work)
}

/// What [`warn!`] expands to.
pub(crate) fn emit(module: &str, message: fmt::Arguments<'_>) {
    match Warnings::current().0 {
        Some(handler) => handler(&message.to_string()),
        None => log::warn!(target: module, "{message}"),
    }
}

/// Warns the current job's handler or, if it has none, the `log` crate. The syntax is that of `format!`.
macro_rules! warning {
    ($($message:tt)+) => {
        $crate::events::emit(module_path!(), format_args!($($message)+))
    };
}

// A macro cannot be exported under its own name if that is a built-in attribute's.
pub(crate) use warning as warn;

/// The warnings from making something that jobs share, such as an engine. Each job that uses it gets them once.
#[derive(Default)]
pub(crate) struct SharedWarnings {
    messages: Vec<String>,
    told: Vec<Weak<Handler>>,
    logged: bool,
}

impl SharedWarnings {
    /// Runs `work`, and keeps its warnings back. If it fails, they are given at once.
    pub fn record<T, E>(work: impl FnOnce() -> Result<T, E>) -> Result<(T, Self), E> {
        let messages = Arc::new(Mutex::new(Vec::new()));
        let kept = messages.clone();
        let outcome = Warnings::to(move |message| kept.lock().push(message.to_owned())).scope(work);
        let mut warnings = Self { messages: std::mem::take(&mut *messages.lock()), ..Self::default() };
        if outcome.is_err() {
            warnings.deliver();
        }
        outcome.map(|made| (made, warnings))
    }

    /// Gives them to the current job, unless it has had them.
    pub fn deliver(&mut self) {
        self.told.retain(|handler| handler.strong_count() > 0);
        match Warnings::current().0.as_ref().map(Arc::downgrade) {
            Some(handler) if !self.told.iter().any(|told| told.ptr_eq(&handler)) => self.told.push(handler),
            None if !self.logged => self.logged = true,
            _ => return,
        }
        self.messages.iter().for_each(|message| warning!("{message}"));
    }
}
