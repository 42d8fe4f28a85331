//! The models that have names.

const FILES: &str = include_str!("../../models/catalogue/files.tsv");

/// Whether these are the ncnn weights of a Real-CUGAN pro model, whose graph does not tell.
pub(crate) fn is_cugan_pro(weights: &[u8]) -> bool {
    let checksum = super::sha256_hex(&[weights]);
    FILES.lines().any(|line| line.starts_with("realcugan/models-pro/") && line.contains(&checksum))
}
