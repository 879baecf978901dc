//! An Auto Scaling group and its launch template.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Tags, Timeout};

/// An Auto Scaling group and its launch template.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Group {
    pub name: Option<String>,
    /// A role id or ARN; by default the account's default Auto Scaling role.
    pub service_linked_role: Option<String>,
    /// The id of a role with `instance_profile: true`, or an instance profile's ARN.
    pub instance_profile: Option<String>,
    /// An AMI id, or `resolve:ssm:` and a parameter's name.
    pub image: String,
    pub instance_type: String,
    /// Further types that the group may launch, after `instance_type`.
    #[serde(default)]
    pub instance_types: Vec<String>,
    pub spot: Option<Spot>,
    /// By default, the default VPC's.
    #[serde(default)]
    pub subnets: Vec<String>,
    #[serde(default)]
    pub security_groups: Vec<String>,
    #[serde(default)]
    pub size: Size,
    #[serde(default)]
    pub volumes: Vec<Volume>,
    /// Plain text; iamready encodes it.
    pub user_data: Option<String>,
    /// `false` also allows IMDSv1.
    pub require_imdsv2: Option<bool>,
    /// Target group ARNs.
    #[serde(default)]
    pub target_groups: Vec<String>,
    pub health_check: Option<HealthCheck>,
    /// Replace running instances when the launch template changes.
    #[serde(default)]
    pub instance_refresh: bool,
    /// Put on the group, its template and its instances.
    #[serde(default)]
    pub tags: Tags,
    pub timeout: Option<Timeout>,
    /// Take over a group of this name that is already there.
    #[serde(default)]
    pub adopt: bool,
    /// Keep it at destroy; by default, only if it was adopted.
    pub retain: Option<bool>,
    /// The id that it had before a rename.
    pub moved_from: Option<String>,
}

/// How many instances. With nothing given, one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Size {
    pub min: Option<u32>,
    pub max: Option<u32>,
    pub desired: Option<u32>,
}

impl Size {
    pub fn minimum(&self) -> u32 {
        self.min.unwrap_or_else(|| [self.desired, self.max].into_iter().flatten().fold(1, u32::min))
    }

    pub fn initial(&self) -> u32 {
        self.desired.unwrap_or_else(|| self.minimum())
    }

    pub fn maximum(&self) -> u32 {
        self.max.unwrap_or_else(|| self.initial().max(1))
    }
}

/// The share of the group that runs on Spot.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Spot {
    /// 0 to 100, of the instances above `on_demand_base`.
    pub percent: u32,
    #[serde(default)]
    pub on_demand_base: u32,
}

/// An EBS volume.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Volume {
    pub device: String,
    pub size_gb: Option<u32>,
    /// A key id or key ARN to encrypt it with.
    pub key: Option<String>,
    /// gp3, gp2, io1, io2, st1, sc1 or standard.
    #[serde(rename = "type")]
    pub volume_type: Option<String>,
    pub iops: Option<u32>,
    /// MiB/s, for gp3.
    pub throughput: Option<u32>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HealthCheck {
    #[serde(rename = "type")]
    pub check_type: Option<HealthCheckType>,
    pub grace_period: Option<Timeout>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum HealthCheckType {
    #[serde(alias = "ec2")]
    Ec2,
    #[serde(alias = "elb")]
    Elb,
}
