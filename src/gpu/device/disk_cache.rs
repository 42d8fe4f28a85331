//! What is kept on disk about a device: compiled pipelines and tuned shapes. All of it can be
//! rebuilt, so a missing, damaged or unwritable file is never an error.

use std::io::Write;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use crate::model::{cache, sha256_hex};

pub(in crate::gpu) struct DiskCache {
    folder: Option<PathBuf>,
}

impl DiskCache {
    /// One folder for each device, driver and version of upframe.
    pub fn of(adapter: &wgpu::AdapterInfo) -> Self {
        let wgpu::AdapterInfo { name, vendor, device, driver, driver_info, backend, .. } = adapter;
        let identity =
            format!("{name} {vendor} {device} {driver} {driver_info} {backend} {}", env!("CARGO_PKG_VERSION"));
        Self { folder: cache::user_cache().map(|base| base.join("kernels").join(&sha256_hex(&[identity])[..16])) }
    }

    #[cfg(test)]
    pub fn at(folder: &std::path::Path) -> Self {
        Self { folder: Some(folder.to_owned()) }
    }

    /// Files start with their checksum, because drivers may crash on damaged data.
    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        let bytes = std::fs::read(self.folder.as_ref()?.join(name)).ok()?;
        let (checksum, content) = bytes.split_at_checked(Sha256::output_size())?;
        (*Sha256::digest(content) == *checksum).then(|| content.to_vec())
    }

    pub fn write(&self, name: &str, content: &[u8]) {
        let Some(folder) = &self.folder else { return };
        let write = || -> std::io::Result<()> {
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&Sha256::digest(content))?;
            file.write_all(content)?;
            file.persist(folder.join(name))?;
            Ok(())
        };
        if let Err(cause) = write() {
            log::debug!("cannot keep {name} in {}: {cause}", folder.display());
        }
    }
}
