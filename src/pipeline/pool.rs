//! Warm devices and networks that any number of lanes share, and that outlast a lost device.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use flume::Receiver;

use super::crew::{Crew, Hook};
use super::meter::Meter;
use super::stop::Stop;
use crate::error::{Error, ErrorKind, Result, ensure};
use crate::frame::{Format, Pixels};
use crate::gpu::{Context, Picture, Recipe, Settings};
use crate::model::Model;

/// How often lost devices are opened anew before giving up.
const RETRIES: u32 = 3;
/// After this many frames without a loss, earlier losses no longer count.
const FORGIVEN_AFTER: u64 = 1000;
/// Time for the driver to finish a reset, multiplied by the number of the attempt.
const RESET_PAUSE: Duration = Duration::from_millis(if cfg!(test) { 1 } else { 1000 });

/// Host memory for one lane's frames in flight, unless the workers need more to stay busy.
const WINDOW_BYTES: u64 = 256 << 20;

/// The networks that every frame goes through.
#[derive(Clone, Default)]
pub(crate) struct Networks {
    pub upscaler: Option<Arc<Model>>,
    pub interpolator: Option<Arc<Model>>,
    pub half_flow: bool,
}

impl Networks {
    /// Whether these are the very same models, not merely equal ones.
    pub fn is(&self, other: &Self) -> bool {
        let identity = |networks: &Self| {
            (
                [&networks.upscaler, &networks.interpolator].map(|model| model.as_ref().map(Arc::as_ptr)),
                networks.half_flow,
            )
        };
        identity(self) == identity(other)
    }
}

/// Opens the same devices again.
pub(crate) type Reopen = Box<dyn Fn() -> Result<Vec<Context>> + Send + Sync>;

pub(crate) struct Pool {
    pub networks: Networks,
    pub hook: Option<Hook>,
    settings: Settings,
    reopen: Reopen,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Kept for the next file or chunk, which mostly has the same formats.
    latest: Option<Arc<Crew>>,
    /// Lanes can be at places of a file where its format differs.
    crews: Vec<Weak<Crew>>,
    /// Empty after a loss.
    contexts: Vec<Context>,
    /// Counts all losses, so that the many frames that fail from one are answered once.
    generation: u64,
    recent_losses: u32,
    frames_since_loss: u64,
}

impl Pool {
    pub fn new(contexts: Vec<Context>, reopen: Reopen, networks: Networks, settings: Settings) -> Self {
        Self { networks, hook: None, settings, reopen, state: Mutex::new(State { contexts, ..State::default() }) }
    }

    /// The open devices; after a loss, no longer those that the pool was made with.
    pub fn contexts(&self) -> Vec<Context> {
        self.state().contexts.clone()
    }

    /// One line on the kernels and tiles last used.
    pub fn describe(&self) -> Option<String> {
        self.state().latest.as_ref().map(|crew| crew.describe())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn crew(&self, state: &mut State, source: Format, order: &Order) -> Result<Arc<Crew>> {
        let target = (order.target)(source)?;
        state.crews.retain(|crew| crew.strong_count() > 0);
        let suits = |crew: &Arc<Crew>| (crew.source, crew.target) == (source, target);
        if let Some(crew) = state.crews.iter().filter_map(Weak::upgrade).find(suits) {
            return Ok(crew);
        }
        // The old engine's memory is freed before the new one takes its own.
        state.latest = None;
        if state.contexts.is_empty() {
            thread::sleep(RESET_PAUSE * state.recent_losses);
            state.contexts = (self.reopen)().map_err(|error| Error::new(ErrorKind::DeviceLost, error))?;
        }
        let Networks { upscaler, interpolator, half_flow } = self.networks.clone();
        let recipe = Recipe { source, target, upscaler, interpolator, half_flow };
        let settings = Settings { expected_frames: order.expected_frames, ..self.settings.clone() };
        let crew = Arc::new(Crew::new(&state.contexts, &recipe, &settings, self.hook.as_ref())?);
        state.crews.push(Arc::downgrade(&crew));
        state.latest = Some(crew.clone());
        Ok(crew)
    }
}

impl State {
    /// Lets go of everything on the lost devices, or gives up. It stops the run while the state is still locked, so
    /// that no other thread opens them once more.
    fn note_loss(&mut self, generation: u64, error: &Error, stop: &Stop) -> Result<()> {
        self.count_loss(generation, error).inspect_err(|error| _ = stop.fail(error.clone()))
    }

    fn count_loss(&mut self, generation: u64, error: &Error) -> Result<()> {
        if generation != self.generation {
            return Ok(());
        }
        let recent_losses = if self.frames_since_loss < FORGIVEN_AFTER { self.recent_losses + 1 } else { 1 };
        *self = Self { generation: generation + 1, recent_losses, ..Self::default() };
        ensure!(
            recent_losses <= RETRIES,
            DeviceLost,
            "{error}; gave up after {RETRIES} new starts. Check the GPU's cooling, power and driver, or try a smaller --tile"
        );
        log::warn!("{error}; starting the GPU anew (attempt {recent_losses} of {RETRIES})");
        Ok(())
    }
}

/// From a source frame's format to the format that it is to get.
pub(crate) type Targets = Arc<dyn Fn(Format) -> Result<Format> + Send + Sync>;

/// The same format for all frames.
pub(crate) fn always(target: Format) -> Targets {
    Arc::new(move |_| Ok(target))
}

/// What one run wants of the pool.
#[derive(Clone)]
pub(crate) struct Order {
    pub pool: Arc<Pool>,
    pub target: Targets,
    pub expected_frames: Option<u64>,
    pub stop: Stop,
    pub meter: Meter,
}

/// Hands one lane's pictures to the right crew, which it keeps alive meanwhile.
pub(crate) struct Dispatcher {
    order: Order,
    crew: Option<(u64, Arc<Crew>)>,
}

/// A frame that has been asked for.
pub(crate) struct Ticket {
    picture: Picture,
    generation: u64,
    result: Receiver<Result<Pixels>>,
}

impl Dispatcher {
    pub fn new(order: &Order) -> Self {
        Self { order: order.clone(), crew: None }
    }

    /// How many frames like this one may be in flight: enough that a fast device goes on while a
    /// slow one holds the oldest frame. Builds the engine if need be.
    pub fn window(&mut self, picture: &Picture) -> Result<usize> {
        let source = source_format(picture);
        let (_, crew) = self.crew(source)?;
        let (workers, fit) = (crew.workers(), WINDOW_BYTES / (bytes(&source) + bytes(&crew.target)));
        Ok((fit as usize).min(8 * workers).max(workers + 2))
    }

    pub fn submit(&mut self, picture: Picture) -> Result<Ticket> {
        let (generation, crew) = self.crew(source_format(&picture))?;
        let result = crew.submit(&picture, &self.order.stop, &self.order.meter)?;
        Ok(Ticket { picture, generation, result })
    }

    fn crew(&mut self, source: Format) -> Result<(u64, Arc<Crew>)> {
        let pool = &self.order.pool;
        let mut state = pool.state();
        loop {
            self.order.stop.check()?;
            let generation = state.generation;
            self.crew.take_if(|(of, crew)| *of != generation || crew.source != source);
            if let Some(crew) = &self.crew {
                return Ok(crew.clone());
            }
            match pool.crew(&mut state, source, &self.order) {
                Ok(crew) => self.crew = Some((generation, crew)),
                Err(error) if error.kind() == ErrorKind::DeviceLost => {
                    state.note_loss(generation, &error, &self.order.stop)?
                }
                Err(error) => return Err(error),
            }
        }
    }
}

impl Ticket {
    pub fn is_pending(&self) -> bool {
        self.result.is_empty()
    }

    /// Waits for the frame. If its device was lost, renders it again on a new one.
    pub fn redeem(mut self, order: &Order) -> Result<Pixels> {
        loop {
            let Self { picture, generation, result } = self;
            match order.stop.receive(&result)? {
                Ok(pixels) => {
                    // The lock is held while an engine is built, and the count need not be exact.
                    if let Ok(mut state) = order.pool.state.try_lock() {
                        state.frames_since_loss += 1;
                    }
                    return Ok(pixels);
                }
                Err(error) if error.kind() == ErrorKind::DeviceLost => {
                    order.pool.state().note_loss(generation, &error, &order.stop)?
                }
                Err(error) => return Err(error),
            }
            self = Dispatcher::new(order).submit(picture)?;
        }
    }
}

fn source_format(picture: &Picture) -> Format {
    let (Picture::Frame(frame) | Picture::Between { first: frame, .. }) = picture;
    frame.pixels.format
}

fn bytes(format: &Format) -> u64 {
    (0..format.planes()).map(|plane| format.plane_size(plane).pixels()).sum::<u64>() * format.sample_bytes() as u64
}
