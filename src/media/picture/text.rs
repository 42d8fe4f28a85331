//! Text that a picture file carries.

/// A PNG's text, or a JPEG's comment.
#[derive(Clone, Default)]
pub struct Text {
    pub keyword: String,
    pub text: String,
    /// The language, and the keyword in it. Only PNG's `iTXt` has them.
    pub translation: Option<[String; 2]>,
    pub compressed: bool,
}

impl Text {
    /// The keyword of a text that has no other.
    pub const COMMENT: &str = "Comment";
}
