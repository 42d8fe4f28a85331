//! Extended attributes of files, on the systems that have them.

pub(crate) use system::{get, remove, set};

#[cfg(any(target_os = "linux", target_vendor = "apple"))]
mod system {
    use std::io;
    use std::path::Path;

    pub fn get(path: &Path, name: &str) -> Option<Vec<u8>> {
        let mut value = [0; 4096];
        let length = rustix::fs::getxattr(path, name, &mut value[..]).ok()?;
        Some(value[..length].to_vec())
    }

    pub fn set(path: &Path, name: &str, value: &[u8]) -> io::Result<()> {
        Ok(rustix::fs::setxattr(path, name, value, rustix::fs::XattrFlags::empty())?)
    }

    pub fn remove(path: &Path, name: &str) -> io::Result<()> {
        Ok(rustix::fs::removexattr(path, name)?)
    }
}

#[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
mod system {
    use std::io;
    use std::path::Path;

    pub fn get(_path: &Path, _name: &str) -> Option<Vec<u8>> {
        None
    }

    pub fn set(_path: &Path, _name: &str, _value: &[u8]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn remove(_path: &Path, _name: &str) -> io::Result<()> {
        Ok(())
    }
}
