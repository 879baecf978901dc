//! Asking a consumer whether it accepts a role.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A service that uses roles.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Consumer {
    Iam,
    Kms,
    Autoscaling,
    Ec2,
    Lambda,
    Sts,
    Lakeformation,
}

/// How it is known that a consumer accepts a role.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// The consumer itself accepted it, in a probe or in the real call.
    Probed,
    /// IAM shows it.
    ReadBack,
    /// No probe was available, and a stated time has passed.
    Settled,
}
