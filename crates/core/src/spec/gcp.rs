//! Members of a role in a Google Cloud project.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Timeout;

/// Members added to a role in a Google Cloud project. The role's other members are left alone.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GcpBinding {
    /// The project's id, not its number.
    pub project: String,
    /// Such as `roles/viewer` or `projects/my-project/roles/custom`.
    pub role: String,
    /// Such as `user:a@example.com`, `group:...`, `serviceAccount:...`, `domain:...` or `principalSet://...`.
    pub members: Vec<String>,
    pub condition: Option<GcpCondition>,
    pub timeout: Option<Timeout>,
    /// Leave the members in the role at destroy.
    pub retain: Option<bool>,
    /// The id that it had before a rename.
    pub moved_from: Option<String>,
}

/// When a binding applies. Bindings that differ in any of these fields are different bindings.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GcpCondition {
    pub title: String,
    #[serde(default)]
    pub description: String,
    /// In Common Expression Language.
    pub expression: String,
}
