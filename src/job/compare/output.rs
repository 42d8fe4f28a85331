//! Where a comparison goes: a picture or a video.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::trial::rendered;
use crate::error::{Result, bail};
use crate::frame::{Frame, Pixels, Rational, Size};
use crate::job::files::destination::Destination;
use crate::job::files::paths::{cannot, folder_of};
use crate::media::{self, Input, Layout, OutputColour, OutputOptions, Target, Timing, Video, Writer};
use crate::pipeline::{Cancel, FrameQueue, Models, Pool, Request, always};

/// It is checked before the work begins, and gets its name when it is complete.
pub(super) struct OutputFile {
    destination: Destination,
    scratch: tempfile::TempDir,
}

impl OutputFile {
    pub fn new(input: &Path, output: &Path, overwrite: bool) -> Result<Self> {
        let destination = Destination::new(input, output, Layout::File, overwrite)?;
        let Some(destination) = destination.filter(|_| output != Path::new("-")) else {
            bail!(Usage, "compare writes a file; give -o a name such as compare.png");
        };
        destination.check_free()?;
        let scratch = tempfile::Builder::new().prefix(".upframe-").tempdir_in(folder_of(&destination.path));
        let file = Self { scratch: scratch.map_err(|cause| cannot("write", output, &cause))?, destination };
        // A file system without modes is reported when the file gets its name.
        let _ = file.destination.access().limit(file.scratch.path());
        Ok(file)
    }

    pub fn write_picture(&self, picture: &Pixels, name: &str) -> Result<PathBuf> {
        let path = self.scratch.path().join(name);
        media::write_picture(picture, &self.destination.path, &path).map(|()| path)
    }

    /// For frames of this size, with the times of the `input`'s.
    pub fn video_target(&self, input: &Input, size: Size, aspect: Option<Rational>) -> Result<Target> {
        let options = OutputOptions {
            playable: true,
            colour: OutputColour::Bt709,
            aspect: aspect.or(Some(Rational::new(1, 1))),
            canvas: Some(Size::new(size.width.next_multiple_of(2), size.height.next_multiple_of(2))),
            no_audio: true,
            no_subtitles: true,
            ..OutputOptions::default()
        };
        let Video { time_base, frame_rate, .. } = *input.video();
        let (name, timing) = (&self.destination.path, Timing { time_base, frame_rate });
        let target = Target::new(input, name, Arc::new(move |_| Ok(size)), timing, &options)?;
        if target.layout() != Layout::File {
            bail!(Usage, "compare writes one file; give -o a name such as compare.mp4");
        }
        target.check()?;
        Ok(target)
    }

    pub fn publish(&self, made: &Path) -> Result<()> {
        self.destination.publish(made, None)
    }
}

pub(super) struct VideoFile<'a> {
    file: &'a OutputFile,
    path: PathBuf,
    /// From RGB to the encoder's format.
    converter: FrameQueue,
    writer: Writer,
}

impl<'a> VideoFile<'a> {
    pub fn new(
        file: &'a OutputFile,
        input: &Input,
        size: Size,
        aspect: Option<Rational>,
        pool: &Arc<Pool>,
        cancel: &Cancel,
    ) -> Result<Self> {
        let target = file.video_target(input, size, aspect)?;
        let format = target.format_for(input.video().format)?;
        let request = Request::new(pool.clone(), Models::default(), always(format), cancel);
        let path = file.scratch.path().join("video");
        Ok(Self { file, writer: Writer::create(&target, &path)?, path, converter: FrameQueue::new(request) })
    }

    pub fn write(&mut self, Frame { pixels, time, duration }: Frame) -> Result<()> {
        self.writer.write(&rendered(&mut self.converter, &[pixels], 1)?, time, duration)
    }

    pub fn publish(self) -> Result<()> {
        self.writer.finish()?;
        self.file.publish(&self.path)
    }
}
