//! All that a picture file says beside its pixels.

use super::colour::Colour;
use super::text::Text;
use super::{Bytes, exif, xmp};
use crate::frame::{Rational, Size};
use crate::media::av;

/// What is carried from a picture to the one that is made of it, in a form that no format owns.
#[derive(Clone, Default)]
pub struct Metadata {
    pub colour: Colour,
    /// EXIF's number, from 1 to 8.
    pub orientation: Option<u8>,
    /// Pixels in an inch, across and down.
    pub density: Option<[f64; 2]>,
    /// The width of a pixel over its height, where there is no density.
    pub aspect: Option<Rational>,
    /// From its TIFF header on.
    pub exif: Option<Bytes>,
    pub xmp: Option<Bytes>,
    /// What did not fit into a JPEG's first XMP segment.
    pub extended_xmp: Option<Bytes>,
    /// IPTC's own records, without Photoshop's wrapping.
    pub iptc: Option<Bytes>,
    pub texts: Vec<Text>,
    /// PNG's chunks for the mastering display and the light levels.
    pub hdr_chunks: Vec<([u8; 4], Bytes)>,
    /// Its pixels have been through lossy compression.
    pub lossy: bool,
}

impl Metadata {
    /// Takes from EXIF what the format itself has not said.
    pub(super) fn complete_from_exif(&mut self) {
        self.exif = self.exif.take().and_then(exif::from_header);
        let Some(fields) = self.exif.as_deref().and_then(exif::parse) else { return };
        self.orientation = self.orientation.or(exif::orientation(&fields));
        self.density = self.density.or(exif::density(&fields).filter(|_| self.aspect.is_none()));
    }

    /// Without all that can tell of a place, a time, a camera or a person.
    pub fn anonymous(self) -> Self {
        Self { exif: None, xmp: None, extended_xmp: None, iptc: None, texts: Vec::new(), ..self }
    }

    /// For formats whose only place for a density is EXIF.
    pub(super) fn exif_with_density(&self) -> Option<Bytes> {
        self.density.map(|density| exif::with_density(self.exif.as_ref(), density)).or(self.exif.clone())
    }

    /// For formats that hold XMP of any length, but no texts: those become its properties.
    pub(super) fn whole_xmp(&self, with_texts: bool) -> Option<Bytes> {
        xmp::merged(self.xmp.as_ref(), self.extended_xmp.as_deref(), if with_texts { &self.texts } else { &[] })
    }
}

/// One picture of a file, as it is stored.
#[derive(Clone)]
pub struct Page {
    pub size: Size,
    pub metadata: Metadata,
}

impl Page {
    /// Whether turning it upright exchanges its width and height.
    fn is_transposed(&self) -> bool {
        self.metadata.orientation.is_some_and(|number| number > 4)
    }

    /// The width of a pixel over its height, once the picture is upright.
    pub fn pixel_aspect(&self) -> Rational {
        let Metadata { aspect, density, .. } = self.metadata;
        let from_density = density.map(|[across, down]| down / across).filter(|ratio| (0.1..10.0).contains(ratio));
        let aspect = aspect.or(from_density.map(|ratio| Rational::new((ratio * 1000.0).round() as i64, 1000)));
        let aspect = aspect.unwrap_or(Rational::new(1, 1));
        if self.is_transposed() { aspect.inverse() } else { aspect }
    }

    /// For a part of the picture, or a version of it, with this upright size and this width of a pixel over its height.
    pub fn reshape(&mut self, size: Size, aspect: Rational) {
        let transposed = self.is_transposed();
        if aspect != self.pixel_aspect() {
            (self.metadata.aspect, self.metadata.density) =
                (Some(if transposed { aspect.inverse() } else { aspect }), None);
        }
        self.size = if transposed { Size::new(size.height, size.width) } else { size };
    }

    /// For the picture once it is upright and has this size, which leaves its printed size as it was.
    pub fn resized(&self, size: Size) -> Metadata {
        let (transposed, Size { width, height }, old) = (self.is_transposed(), self.size, &self.metadata);
        let [width, height] = if transposed { [height, width] } else { [width, height] }.map(f64::from);
        let scale = [f64::from(size.width) / width, f64::from(size.height) / height];
        let change = exif::Change { size, scale, transposed };
        // The pixels stay square if a side was only rounded.
        let stretch = scale[1] / scale[0];
        let is_stretched = (stretch - 1.0).abs() * f64::from(size.width.min(size.height)) > 2.0;
        let aspect = self.pixel_aspect().value() * if is_stretched { stretch } else { 1.0 };
        let aspect = av::rational(av::reduced(Rational::new((aspect * 1e9) as i64, 1_000_000_000), 4096));
        Metadata {
            orientation: None,
            density: old.density.map(|density| change.density(density)),
            aspect: aspect.filter(|_| old.aspect.is_some()).filter(|aspect| aspect.num != aspect.den),
            exif: old.exif.as_ref().map(|bytes| exif::changed(bytes, &change)),
            xmp: old.xmp.as_ref().map(|bytes| xmp::changed(bytes, &change)),
            ..old.clone()
        }
    }
}
