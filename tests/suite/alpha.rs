//! Colour under transparent pixels never shows.
