//! Decoding HEIC.

use std::ffi::CStr;
use std::sync::Once;
use std::{ptr, slice};

use super::{sys, text};
use crate::frame::Size;
use crate::media::picture::{Bytes, Failure, Result};

/// libheif refuses boxes that are newer than itself just as it refuses broken ones.
fn check(error: sys::heif_error) -> Result<()> {
    // SAFETY: terminated strings, which last until the next call.
    let reason = || unsafe { text(error.message) };
    match (error.code, error.subcode) {
        (sys::heif_error_Ok, _) => Ok(()),
        (sys::heif_error_Decoder_plugin_error, _) | (_, sys::heif_suberror_End_of_data) => {
            Err(Failure::Damaged(reason()))
        }
        // SAFETY: a static string.
        _ => Err(Failure::Unsupported(format!("libheif {}: {}", unsafe { text(sys::heif_get_version()) }, reason()))),
    }
}

/// One of a file's pictures, with the file.
pub struct Heif {
    handle: *mut sys::heif_image_handle,
    /// libheif reads these where they lie.
    _bytes: Bytes,
}

/// A file's pictures. They share libheif's context, so they can go to another thread only together.
pub struct HeifFile(Vec<Heif>);

// SAFETY: it holds every handle to its context, and lends them only to the thread that has it.
unsafe impl Send for HeifFile {}

impl std::ops::Deref for HeifFile {
    type Target = [Heif];

    fn deref(&self) -> &[Heif] {
        &self.0
    }
}

impl Heif {
    /// The primary picture, and then any others that are not thumbnails, tiles or masks.
    pub fn open(bytes: Bytes) -> Result<HeifFile> {
        static START: Once = Once::new();
        // SAFETY: it takes no parameters, and loads the decoders.
        START.call_once(|| _ = unsafe { sys::heif_init(ptr::null_mut()) });
        // SAFETY: each handle keeps the context and the bytes alive, and the list has the length given.
        unsafe {
            let context = sys::heif_context_alloc();
            assert!(!context.is_null(), "out of memory");
            let pictures = || {
                let (start, length) = (bytes.as_ptr().cast(), bytes.len());
                check(sys::heif_context_read_from_memory_without_copy(context, start, length, ptr::null()))?;
                let mut primary = 0;
                check(sys::heif_context_get_primary_image_ID(context, &mut primary))?;
                let mut ids = vec![0; sys::heif_context_get_number_of_top_level_images(context) as usize];
                sys::heif_context_get_list_of_top_level_image_IDs(context, ids.as_mut_ptr(), ids.len() as _);
                let picture = |id| {
                    let mut handle = ptr::null_mut();
                    check(sys::heif_context_get_image_handle(context, id, &mut handle))?;
                    Ok(Self { handle, _bytes: bytes.clone() })
                };
                [primary].into_iter().chain(ids.into_iter().filter(|&id| id != primary)).map(picture).collect()
            };
            let pictures: Result<_> = pictures();
            sys::heif_context_free(context);
            pictures.map(HeifFile)
        }
    }

    /// Upright and cropped.
    pub fn size(&self) -> Size {
        // SAFETY: our own handle.
        let (width, height) =
            unsafe { (sys::heif_image_handle_get_width(self.handle), sys::heif_image_handle_get_height(self.handle)) };
        Size::new(width as u32, height as u32)
    }

    pub fn has_alpha(&self) -> bool {
        // SAFETY: our own handle.
        unsafe { sys::heif_image_handle_has_alpha_channel(self.handle) != 0 }
    }

    pub fn is_premultiplied(&self) -> bool {
        // SAFETY: our own handle.
        unsafe { sys::heif_image_handle_is_premultiplied_alpha(self.handle) != 0 }
    }

    pub fn icc(&self) -> Option<Bytes> {
        // SAFETY: the buffer has the profile's size.
        unsafe {
            let mut bytes = vec![0; sys::heif_image_handle_get_raw_color_profile_size(self.handle)];
            let buffer = (!bytes.is_empty()).then_some(bytes.as_mut_ptr().cast())?;
            check(sys::heif_image_handle_get_raw_color_profile(self.handle, buffer)).ok().map(|()| bytes.into())
        }
    }

    /// Primaries and transfer.
    pub fn code_points(&self) -> Option<[u8; 2]> {
        let mut profile = ptr::null_mut();
        // SAFETY: a call that succeeds makes a profile, which is freed once.
        unsafe {
            check(sys::heif_image_handle_get_nclx_color_profile(self.handle, &mut profile)).ok()?;
            let points = [(*profile).color_primaries as u8, (*profile).transfer_characteristics as u8];
            sys::heif_nclx_color_profile_free(profile);
            Some(points)
        }
    }

    /// The first block of metadata of a kind and, if it is `mime`, with this type of content.
    pub fn block(&self, kind: &CStr, content: &str) -> Option<Bytes> {
        let (handle, mut ids) = (self.handle, [0; 16]);
        // SAFETY: the list and the buffer have the lengths that libheif is told or tells.
        unsafe {
            let count =
                sys::heif_image_handle_get_list_of_metadata_block_IDs(handle, kind.as_ptr(), ids.as_mut_ptr(), 16);
            let is_wanted = |&id: &u32| text(sys::heif_image_handle_get_metadata_content_type(handle, id)) == content;
            let id = ids.into_iter().take(count as usize).find(is_wanted)?;
            let mut bytes = vec![0; sys::heif_image_handle_get_metadata_size(handle, id)];
            let buffer = (!bytes.is_empty()).then_some(bytes.as_mut_ptr().cast())?;
            check(sys::heif_image_handle_get_metadata(handle, id, buffer)).ok().map(|()| bytes.into())
        }
    }

    /// Upright RGB, with alpha if it has any.
    pub fn decode(&self) -> Result<Decoded> {
        let mut image = ptr::null_mut();
        // SAFETY: our own handle; the image is owned once it exists.
        unsafe {
            let chroma = match (sys::heif_image_handle_get_luma_bits_per_pixel(self.handle) > 8, self.has_alpha()) {
                (false, false) => sys::heif_chroma_interleaved_RGB,
                (false, true) => sys::heif_chroma_interleaved_RGBA,
                (true, false) => sys::heif_chroma_interleaved_RRGGBB_LE,
                (true, true) => sys::heif_chroma_interleaved_RRGGBBAA_LE,
            };
            check(sys::heif_decode_image(self.handle, &mut image, sys::heif_colorspace_RGB, chroma, ptr::null()))?;
        }
        Ok(Decoded(image))
    }
}

impl Drop for Heif {
    fn drop(&mut self) {
        // SAFETY: ours, and released once.
        unsafe { sys::heif_image_handle_release(self.handle) }
    }
}

/// Interleaved samples.
pub struct Decoded(*mut sys::heif_image);

impl Decoded {
    pub fn size(&self) -> Size {
        let channel = sys::heif_channel_interleaved;
        // SAFETY: our own image.
        let sides =
            unsafe { [sys::heif_image_get_width(self.0, channel), sys::heif_image_get_height(self.0, channel)] };
        Size::new(sides[0].max(0) as u32, sides[1].max(0) as u32)
    }

    pub fn depth(&self) -> u8 {
        // SAFETY: our own image.
        unsafe { sys::heif_image_get_bits_per_pixel_range(self.0, sys::heif_channel_interleaved).clamp(8, 16) as u8 }
    }

    pub fn rows(&self) -> impl Iterator<Item = &[u8]> {
        let mut stride = 0;
        // SAFETY: our own image.
        let start = unsafe { sys::heif_image_get_plane_readonly(self.0, sys::heif_channel_interleaved, &mut stride) };
        let (rows, stride) = (if start.is_null() { 0 } else { self.size().height as usize }, stride as usize);
        // SAFETY: the image owns that many rows of that stride.
        (0..rows).map(move |y| unsafe { slice::from_raw_parts(start.add(y * stride), stride) })
    }
}

impl Drop for Decoded {
    fn drop(&mut self) {
        // SAFETY: ours, and released once.
        unsafe { sys::heif_image_release(self.0) }
    }
}
