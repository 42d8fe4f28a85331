//! The points in mpv's processing at which passes run.

/// The name for the texture of whichever stage a pass runs at.
pub(crate) const HOOKED: &str = "HOOKED";

/// The points at which passes run, in mpv's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Rgb,
    Luma,
    Chroma,
    ChromaScaled,
    Native,
    MainPresub,
    Main,
    Linear,
    Sigmoid,
    PreKernel,
    PostKernel,
    Scaled,
    PreOutput,
    Output,
}

impl Stage {
    pub(super) const NAMED: [(&str, Self); 14] = [
        ("RGB", Self::Rgb),
        ("LUMA", Self::Luma),
        ("CHROMA", Self::Chroma),
        ("CHROMA_SCALED", Self::ChromaScaled),
        ("NATIVE", Self::Native),
        ("MAINPRESUB", Self::MainPresub),
        ("MAIN", Self::Main),
        ("LINEAR", Self::Linear),
        ("SIGMOID", Self::Sigmoid),
        ("PREKERNEL", Self::PreKernel),
        ("POSTKERNEL", Self::PostKernel),
        ("SCALED", Self::Scaled),
        ("PREOUTPUT", Self::PreOutput),
        ("OUTPUT", Self::Output),
    ];

    /// mpv's other stages, which no frame here passes through.
    const ABSENT: [&str; 3] = ["ALPHA", "ALPHA_SCALED", "XYZ"];

    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::NAMED.iter().find(|(known, _)| *known == name).map(|&(_, stage)| stage)
    }

    /// Whether mpv itself can have a texture of this name.
    pub fn is_known(name: &str) -> bool {
        Self::named(name).is_some() || Self::ABSENT.contains(&name)
    }
}
