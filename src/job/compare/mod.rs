//! One crop of one frame through several models, with the speed of each.

mod grid;
mod region;
mod trial;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) use region::Region;

use crate::error::{Error, Result, bail, ensure};
use crate::frame::{Pixels, Size};
use crate::import;
use crate::job::files::destination::Destination;
use crate::job::files::paths::{cannot, folder_of};
use crate::job::models::loader::Loader;
use crate::job::options::{Options, OutputSize};
use crate::job::report::Observer;
use crate::job::runtime::Runtime;
use crate::media::{self, Input, InputOptions, Layout};
use crate::pipeline::{Cancel, Models};

/// The size of each model's part of the picture, unless a crop is given.
const PANEL: Size = Size::new(480, 360);

/// What to compare. Of the options, those for the input, the size and the devices count.
pub(crate) struct Comparison {
    pub input: PathBuf,
    pub output: PathBuf,
    /// Each is a list of models that run one after another. Lanczos comes first, whether or not it is among them.
    pub rivals: Vec<Vec<PathBuf>>,
    /// By default, a third of the way in, which is past the titles.
    pub at: Option<Duration>,
    /// By default, where the frame has most detail.
    pub crop: Option<Region>,
    pub options: Options,
}

/// How fast one model is on this device and this file.
pub(crate) struct Speed {
    /// The rival's models, joined by commas.
    pub model: String,
    pub fps: f64,
    /// For all the file's frames, if it is a video that tells its length. Encoding is not counted.
    pub whole_file: Option<Duration>,
    /// A whole frame would have taken too long, so this is scaled up from the crop.
    pub extrapolated: bool,
}

/// What the picture shows.
pub(crate) struct Shown {
    pub at: Duration,
    pub crop: Region,
    pub from: Size,
    pub to: Size,
}

impl Comparison {
    /// Writes the picture. `label` hears of each model as soon as it is timed, and gives the text to put under its name.
    pub fn run(
        &self,
        cancel: &Cancel,
        observer: Observer<'_>,
        label: &dyn Fn(&Speed) -> Result<String>,
    ) -> Result<Shown> {
        let runtime = Runtime::start(&self.options.gpu);
        let (frame, at, frames) = self.read_frame()?;
        let file = PictureFile::new(&self.input, &self.output, self.options.overwrite)?;
        let from = frame.format.size;
        let given_crop = self.crop.map(|crop| crop.checked(from)).transpose()?;
        let (contenders, to) = self.load(from, cancel, observer)?;
        let crop = given_crop
            .unwrap_or_else(|| Region::most_detailed(&frame, Region { x: 0, y: 0, size: PANEL }.scaled(to, from).size));

        let mut panels = Vec::new();
        for Rival { names, models } in contenders {
            let model = joined(&names, Path::as_os_str);
            let trial = trial::run(&runtime.pool()?, &models, &frame, crop, to, cancel);
            let trial = trial.map_err(|error| error.within(&model))?;
            let name = joined(&names, |path| path.file_name().unwrap_or(path.as_os_str()));
            let speed = Speed {
                model,
                fps: trial.frame_time.as_secs_f64().recip(),
                whole_file: frames.map(|frames| trial.frame_time.saturating_mul(frames.try_into().unwrap_or(u32::MAX))),
                extrapolated: trial.extrapolated,
            };
            panels.push(grid::Panel { picture: trial.picture, lines: [name, label(&speed)?] });
        }
        file.publish(&grid::draw(&panels))?;
        Ok(Shown { at, crop, from, to })
    }

    /// The frame to show, its time, and the number of frames in a video.
    fn read_frame(&self) -> Result<(Pixels, Duration, Option<u64>)> {
        let name = self.input.display();
        ensure!(!self.input.is_dir(), Usage, "{name} is a folder; compare takes one of the files in it");
        let reading = self.options.reading()?;
        let input = Input::open(&self.input, &reading)?;
        let video = input.video();
        ensure!(video.seekable, Usage, "{name} can be read only once; compare needs a file");
        ensure!(!video.still || self.at.is_none(), Usage, "--at is for videos, but {name} is a single picture");
        let frames = video.frames.filter(|_| !video.still);
        let a_third = frames.map_or(0.0, |frames| (frames as f64 / video.frame_rate.value() / 3.0).floor());
        let at = self.at.unwrap_or(Duration::try_from_secs_f64(a_third).unwrap_or_default());
        let read = |at: Duration| {
            let start = Some(at).filter(|at| !at.is_zero());
            media::read_picture(&self.input, &InputOptions { start, ..reading.clone() })
                .map(|frame| (frame, at, frames))
        };
        // A file can be shorter than it claims. The reader knows the time by a job's name for it.
        read(at).or_else(|error| match self.at {
            None => read(Duration::ZERO),
            Some(_) => Err(Error::new(error.kind(), error.to_string().replace(": --start ", ": --at "))),
        })
    }

    /// Every model, before any is run, and the size that the first would give by itself.
    fn load(&self, from: Size, cancel: &Cancel, observer: Observer<'_>) -> Result<(Vec<Rival>, Size)> {
        let load = |names: &[PathBuf], size| {
            let options = Options { models: names.to_vec(), size, ..self.options.clone() };
            let (models, to) = Loader::default().load(&options, from, cancel, observer)?;
            Ok::<_, Error>((Rival { names: names.to_vec(), models }, to))
        };
        let mut size = self.options.size;
        let mut contenders = vec![load(&[import::LANCZOS.into()], size)?.0];
        for names in &self.rivals {
            let (rival, to) = load(names, size)?;
            if !rival.models.stages.is_empty() && contenders.iter().all(|earlier| earlier.names != *names) {
                size = Some(OutputSize::Exact(to.width, to.height));
                contenders.push(rival);
            }
        }
        Ok((contenders, size.unwrap_or(OutputSize::Scale(2.0)).of(from)?))
    }
}

struct Rival {
    names: Vec<PathBuf>,
    models: Models,
}

fn joined(names: &[PathBuf], shown: fn(&Path) -> &OsStr) -> String {
    names.iter().map(|name| shown(name).to_string_lossy()).collect::<Vec<_>>().join(",")
}

/// Where the picture goes. It is checked before the work begins.
struct PictureFile {
    destination: Destination,
    scratch: tempfile::TempDir,
}

impl PictureFile {
    fn new(input: &Path, output: &Path, overwrite: bool) -> Result<Self> {
        let destination = Destination::new(input, output, Layout::File, overwrite)?;
        let Some(destination) = destination.filter(|_| output != Path::new("-")) else {
            bail!(Usage, "compare writes a picture file; give -o a name such as compare.png");
        };
        destination.check_free()?;
        let scratch = tempfile::Builder::new().prefix(".upframe-").tempdir_in(folder_of(&destination.path));
        let file = Self { scratch: scratch.map_err(|cause| cannot("write", output, &cause))?, destination };
        // A file system without modes is reported when the picture gets its name.
        let _ = file.destination.access().limit(file.scratch.path());
        file.write(&grid::draw(&[]), "trial")?;
        Ok(file)
    }

    fn write(&self, picture: &Pixels, name: &str) -> Result<PathBuf> {
        let path = self.scratch.path().join(name);
        media::write_picture(picture, &self.destination.path, &path).map(|()| path)
    }

    fn publish(&self, picture: &Pixels) -> Result<()> {
        self.destination.publish(&self.write(picture, "grid")?, None)
    }
}
