//! Members of a role in a Google Cloud project.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Members of a role in a Google Cloud project.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GcpBinding {}
