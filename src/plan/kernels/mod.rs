//! One step type for each family of kernels: its parameters, its template and its workgroups.

pub(crate) mod border;
pub(crate) mod conv;
pub(crate) mod family;
pub(crate) mod map;
pub(crate) mod mean;
pub(crate) mod mpv;
pub(crate) mod pack;
pub(crate) mod save;
pub(crate) mod step;
