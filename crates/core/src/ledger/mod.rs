//! What iamready remembers: stacks, runs, one record for each resource, and claims on what stacks share.

pub mod claims;
mod hold;
mod items;
mod record;
mod run;
mod store;

pub use hold::*;
pub use items::*;
pub use record::*;
pub use run::*;
pub use store::*;
