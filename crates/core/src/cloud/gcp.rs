//! The IAM policies of Google Cloud projects.

pub trait Gcp: Send + Sync {}
