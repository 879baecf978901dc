//! What iamready remembers.

mod store;

pub use store::*;
