//! What `media` is in a build without FFmpeg: the options and the rules of colour, but no files.

mod damage;
mod description;
mod options;
mod primaries;
mod title;

pub(crate) use damage::Damage;
pub use description::Colour;
pub(crate) use description::LEFT;
pub use options::{Crop, Deinterlace, FieldOrder, OutputColour, Preset};
pub(crate) use options::{Gpu, InputOptions, OutputOptions, Scanning};
