//! The calls that only probes make.

pub trait Probes: Send + Sync {}
