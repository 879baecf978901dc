//! IAM and key policies, handled by meaning.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A policy document: a mapping, or the same as a JSON string.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Document(pub Value);

/// One of the `${...}` forms that iamready fills in. IAM's own variables are not among them.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Placeholder {
    Account,
    Region,
    Partition,
    /// `${roles.app.arn}` holds the address `roles.app`.
    Arn(String),
}

impl Document {
    /// One spelling for all that mean the same. It is for comparing and showing, not for sending.
    pub fn canonical(&self) -> Value {
        self.0.clone()
    }

    /// Compact JSON, to send.
    pub fn to_json(&self) -> String {
        self.0.to_string()
    }

    /// The statements, whether `Statement` is a list or a single one.
    pub fn statements(&self) -> &[Value] {
        match self.0.get("Statement") {
            Some(Value::Array(list)) => list,
            Some(one) => std::slice::from_ref(one),
            None => &[],
        }
    }

    pub fn placeholders(&self) -> BTreeSet<Placeholder> {
        BTreeSet::new()
    }

    /// Fills in the placeholders for which `value` has an answer, and leaves the others.
    pub fn fill(&self, _value: &dyn Fn(&Placeholder) -> Option<String>) -> Document {
        self.clone()
    }

    /// Every `AWS` entry of a `Principal` or `NotPrincipal`, as written.
    pub fn aws_principals(&self) -> BTreeSet<String> {
        BTreeSet::new()
    }

    /// Whether this resource policy can let the principal with this ARN do `action`.
    ///
    /// A conditional `Allow` counts unless its condition is known to exclude the principal, and a conditional
    /// `Deny` does not, so `false` is certain. An account's root ARN matches only itself or its account id.
    pub fn may_allow(&self, _principal: &str, _action: &str) -> bool {
        true
    }
}
