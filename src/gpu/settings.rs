//! How an engine may use the devices.

/// Arithmetic and storage inside a network.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Precision {
    /// Half precision where the device has it.
    #[default]
    F16,
    /// Single precision throughout.
    F32,
}

/// Which convolution kernels to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kernels {
    /// Matrix units where they exist, measure faster and pass a check; otherwise portable.
    #[default]
    Auto,
    /// Matrix units, or an error.
    Matrix,
    /// Plain arithmetic.
    Portable,
}

/// How to use the devices.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub precision: Precision,
    pub kernels: Kernels,
    /// The longest side of a tile in source pixels, without its margin.
    pub tile: Option<u32>,
    /// Bytes on each device, by the user's word.
    pub vram: Option<u64>,
    /// Without that, what is left of the devices' own budgets.
    pub room: Option<u64>,
    /// On each device.
    pub workers: Option<usize>,
    /// Frames in the whole job, if known, so that tuning takes only a small share of it.
    pub expected_frames: Option<u64>,
}
