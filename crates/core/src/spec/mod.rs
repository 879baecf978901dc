//! What users write. The ledger stores specs in this same form, so every field is kept for ever.

mod gcp;
mod group;
mod lake;
mod model;
mod problem;
mod read;
mod validate;

pub use gcp::*;
pub use group::*;
pub use lake::*;
pub use model::*;
pub use problem::{Problem, SpecError};
pub use validate::check_stack_name;

/// The most bytes in a spec, aliases expanded.
pub const MAX_BYTES: usize = 256 * 1024;
/// The most levels of mappings and lists, aliases expanded.
pub const MAX_DEPTH: usize = 32;
/// The most resources in one stack.
pub const MAX_RESOURCES: usize = 500;

/// Reads and validates a YAML or JSON spec. `file` names it in messages.
pub fn parse(file: &str, bytes: &[u8]) -> Result<Spec, SpecError> {
    let text = read::decode(bytes).map_err(|problem| SpecError::new(file, "", problem.into()))?;
    let refuse = |problems| SpecError::new(file, &text, problems);
    let tree = read::tree(&text).map_err(|problem| refuse(problem.into()))?;
    let spec = read::deserialize(&tree).map_err(refuse)?;
    let mut problems = validate::problems(&spec);
    if problems.is_empty() {
        return Ok(spec);
    }
    problems.locate(|field| tree.place_of(field));
    Err(refuse(problems))
}

/// Defaults are left out when a spec is written, so that it stays as small as its source.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
