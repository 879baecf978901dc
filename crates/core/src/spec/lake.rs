//! A Lake Formation grant.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A Lake Formation grant.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LakeGrant {}
