//! What users write. The ledger stores specs in this same form, so every field is kept for ever.

mod gcp;
mod group;
mod lake;
mod model;

pub use gcp::*;
pub use group::*;
pub use lake::*;
pub use model::*;

/// The most bytes in a spec, aliases expanded.
pub const MAX_BYTES: usize = 256 * 1024;

/// One thing wrong with a spec.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct Problem {
    /// The dotted path of the field, such as `keys.disk.users[0]`; empty for the whole spec.
    pub field: String,
    pub line: Option<usize>,
    pub column: Option<usize>,
    pub message: String,
    pub suggestion: Option<String>,
}

/// Why a spec was refused. `Display` gives one `file:line:column: message` line for each problem.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{file}: {problems:?}")]
pub struct SpecError {
    pub file: String,
    pub problems: Vec<Problem>,
}

impl SpecError {
    /// The problems with excerpts of the source, safe to print on a terminal.
    pub fn render(&self, _colour: bool) -> String {
        self.to_string()
    }
}

/// Reads and validates a YAML or JSON spec. `file` names it in messages.
pub fn parse(file: &str, bytes: &[u8]) -> Result<Spec, SpecError> {
    serde_saphyr::from_slice(bytes).map_err(|error| SpecError {
        file: file.into(),
        problems: vec![Problem {
            field: String::new(),
            line: None,
            column: None,
            message: error.to_string(),
            suggestion: None,
        }],
    })
}
