//! The stack and its IAM and KMS resources.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{GcpBinding, Group, LakeGrant, is_default};
use crate::policy::Document;
use crate::probe::Consumer;

pub type Tags = BTreeMap<String, String>;

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// A stack: resources that are applied and destroyed together.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    pub name: String,
    /// Put on every resource that takes tags.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags: Tags,
    /// A run in any other account is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// A run in any other region is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// The longest wait for one resource; 15 minutes by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Timeout>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub drift: DriftAction,
    #[serde(default, skip_serializing_if = "is_default")]
    pub policies: BTreeMap<String, Policy>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub roles: BTreeMap<String, Role>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub attachments: BTreeMap<String, Attachment>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub keys: BTreeMap<String, Key>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub groups: BTreeMap<String, Group>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub lake_formation: BTreeMap<String, LakeGrant>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub gcp_iam: BTreeMap<String, GcpBinding>,
}

/// What the schedule does about drift.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DriftAction {
    #[default]
    Report,
    Repair,
}

/// A duration such as `90s` or `15m`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Timeout(pub Duration);

impl TryFrom<String> for Timeout {
    type Error = String;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        crate::clock::parse_duration(&text).map(Self)
    }
}

impl Timeout {
    pub fn seconds(self) -> u32 {
        self.0.as_secs().try_into().unwrap_or(u32::MAX)
    }
}

impl From<Timeout> for String {
    fn from(timeout: Timeout) -> Self {
        humantime::format_duration(timeout.0).to_string()
    }
}

/// A customer-managed policy.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    pub document: Document,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags: Tags,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Timeout>,
    /// Take over a policy of this name that is already there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopt: bool,
    /// Keep it at destroy; by default, only if it was adopted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retain: Option<bool>,
    /// The id that it had before a rename.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<String>,
}

/// An ordinary role, or with `service_linked` a service-linked one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Role {
    /// The service that the role is linked to, such as `autoscaling.amazonaws.com`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_linked: Option<String>,
    /// Without one, the account's default service-linked role is meant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suffix: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_session_duration: Option<Timeout>,
    /// Who may assume it: services, ARNs, account ids or this stack's role ids.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trust: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trust_policy: Option<Document>,
    /// Policy ids or ARNs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub managed_policies: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub inline_policies: BTreeMap<String, Document>,
    /// A policy id or ARN.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permissions_boundary: Option<String>,
    /// Also make an instance profile of the same name that holds the role.
    #[serde(default, skip_serializing_if = "is_default")]
    pub instance_profile: bool,
    /// Consumers outside this stack that must accept the role too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ready_for: Vec<Consumer>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags: Tags,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Timeout>,
    /// Take over a role of this name that is already there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopt: bool,
    /// Keep it at destroy; by default, only if it was adopted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retain: Option<bool>,
    /// The id that it had before a rename.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<String>,
}

/// A managed policy on a role that this stack does not own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Attachment {
    /// A role ARN, or one of this stack's role ids.
    pub role: String,
    /// A policy id or ARN.
    pub policy: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Timeout>,
    /// Leave it attached at destroy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retain: Option<bool>,
    /// The id that it had before a rename.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<String>,
}

/// A symmetric KMS key and its alias.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Key {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Role ids or principal ARNs that may use the key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub users: Vec<String>,
    /// Role ids or principal ARNs that may administer it, beside the account.
    #[serde(default, skip_serializing_if = "is_default")]
    pub admins: Vec<String>,
    /// A whole key policy, in place of `users` and `admins`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<Document>,
    /// Yearly rotation; on by default, but left as it is on an adopted key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rotation: Option<bool>,
    /// Days from destroy to the key's deletion, 7 to 30; 30 by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_window_days: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags: Tags,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Timeout>,
    /// Take over the key that already has this alias.
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopt: bool,
    /// Keep it at destroy; by default, only if it was adopted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retain: Option<bool>,
    /// The id that it had before a rename.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<String>,
}
