//! A Lake Formation grant.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Timeout;

/// Lake Formation permissions for one principal on exactly one resource.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LakeGrant {
    /// A role id, the ARN of a role, user, organization or unit, an account id, or `IAM_ALLOWED_PRINCIPALS`.
    pub principal: String,
    /// Such as `SELECT` or `ALL`.
    pub permissions: Vec<String>,
    /// Those of `permissions` that the principal may pass on.
    #[serde(default)]
    pub grantable: Vec<String>,
    pub catalog: Option<LakeCatalog>,
    pub data_location: Option<LakeLocation>,
    pub database: Option<LakeDatabase>,
    pub table: Option<LakeTable>,
    pub columns: Option<LakeColumns>,
    pub lf_tag: Option<LakeTag>,
    pub lf_tag_policy: Option<LakeTagPolicy>,
    pub timeout: Option<Timeout>,
    /// Leave it granted at destroy.
    pub retain: Option<bool>,
    /// The id that it had before a rename.
    pub moved_from: Option<String>,
}

/// A Data Catalog itself; `{}` is this account's.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LakeCatalog {
    /// This account's by default.
    pub catalog_id: Option<String>,
}

/// A registered S3 location.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LakeLocation {
    pub arn: String,
    /// This account's by default.
    pub catalog_id: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LakeDatabase {
    pub name: String,
    /// This account's by default.
    pub catalog_id: Option<String>,
}

/// One table by `name`, or with `wildcard` all tables of the database.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LakeTable {
    pub database: String,
    pub name: Option<String>,
    #[serde(default)]
    pub wildcard: bool,
    /// This account's by default.
    pub catalog_id: Option<String>,
}

/// The columns in `names`, or with `wildcard` all but those in `excluded`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LakeColumns {
    pub database: String,
    pub table: String,
    #[serde(default)]
    pub names: Vec<String>,
    #[serde(default)]
    pub wildcard: bool,
    #[serde(default)]
    pub excluded: Vec<String>,
    /// This account's by default.
    pub catalog_id: Option<String>,
}

/// Values of an LF-tag.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LakeTag {
    pub key: String,
    /// `["*"]` is every value.
    pub values: Vec<String>,
    /// This account's by default.
    pub catalog_id: Option<String>,
}

/// Every database or table whose LF-tags fit an expression.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LakeTagPolicy {
    pub resource_type: Tagged,
    /// A resource fits if it has, for every key, one of the values.
    pub expression: BTreeMap<String, Vec<String>>,
    /// This account's by default.
    pub catalog_id: Option<String>,
}

/// What an LF-tag policy selects.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Tagged {
    #[serde(alias = "database")]
    Database,
    #[serde(alias = "table")]
    Table,
}
