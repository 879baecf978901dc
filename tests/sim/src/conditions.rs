//! How badly the cloud behaves.

use std::time::Duration;

use iamready_core::clock::{Millis, millis};

use crate::Defence;

pub const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub const fn minutes(count: u64) -> Duration {
    seconds(60 * count)
}

/// How old the state is that an answer comes from. Each call draws its own age, so a range makes answers flicker.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Lag {
    pub least: Millis,
    pub most: Millis,
}

impl Lag {
    pub fn of(age: Duration) -> Self {
        Self::between(age, age)
    }

    pub fn between(least: Duration, most: Duration) -> Self {
        Self { least: millis(least), most: millis(most) }
    }
}

/// The default is a cloud with no lag.
#[derive(Debug, Clone, Copy, Default)]
pub struct Lags {
    /// IAM's view of itself.
    pub iam: Lag,
    /// IAM as each consumer sees it.
    pub trust_policies: Lag,
    pub kms: Lag,
    pub ec2: Lag,
    pub autoscaling: Lag,
    /// A group's launches, which can fail after the group was accepted.
    pub launches: Lag,
    pub lambda: Lag,
    pub sts: Lag,
    pub lake_formation: Lag,
    /// KMS's view of its keys, aliases and tags.
    pub keys: Lag,
    /// ListKeys.
    pub key_listing: Lag,
    /// Launch templates, as EC2 and Auto Scaling see them.
    pub templates: Lag,
    /// Auto Scaling's view of its groups.
    pub groups: Lag,
    /// ListPermissions.
    pub lake_listing: Lag,
    /// Google's view of a project's policy.
    pub gcp: Lag,
}

impl Lags {
    /// Every consumer sees IAM this late; each service sees itself at once.
    pub fn consumers(lag: Lag) -> Self {
        Self {
            trust_policies: lag,
            kms: lag,
            ec2: lag,
            autoscaling: lag,
            launches: lag,
            lambda: lag,
            sts: lag,
            lake_formation: lag,
            ..Self::default()
        }
    }

    /// Each service also sees itself this late.
    pub fn with_stale_reads(self, lag: Lag) -> Self {
        Self { iam: lag, keys: lag, key_listing: lag, templates: lag, groups: lag, lake_listing: lag, gcp: lag, ..self }
    }
}

/// What can happen to one call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fault {
    Throttle,
    /// A 5xx answer to a call that did nothing.
    ServerError,
    /// A 5xx answer to a call that was carried out.
    ServerErrorAfter,
    LostRequest,
    LostReply,
    /// The process dies before it sends the call.
    Crash,
    /// The process dies before it reads the reply.
    CrashAfter,
    /// The whole process stands still for this long before it reads the reply.
    Pause(Duration),
    /// A 400 with this code and message.
    Refuse(&'static str, String),
}

impl Fault {
    /// The faults that leave a process running, and pass.
    pub const PASSING: [Self; 5] =
        [Self::Throttle, Self::ServerError, Self::ServerErrorAfter, Self::LostRequest, Self::LostReply];

    pub fn denied() -> Self {
        Self::Refuse("AccessDenied", "User is not authorized to perform this action".into())
    }

    pub(crate) fn lets_the_call_through(&self) -> bool {
        matches!(self, Self::ServerErrorAfter | Self::LostReply | Self::CrashAfter | Self::Pause(_))
    }
}

#[derive(Debug, Clone)]
pub struct Conditions {
    pub lags: Lags,
    /// The share of calls that meet one of [`Fault::PASSING`].
    pub fault_rate: f64,
    /// Calls a second, for the operations that start with this text. Any more are throttled.
    pub rate_limits: Vec<(&'static str, u32)>,
    /// The time of one call.
    pub latency: Lag,
    /// For an instance to start or stop.
    pub instance_time: Duration,
    /// For IAM to decide on the deletion of a service-linked role.
    pub linked_role_deletion: Duration,
    /// Every launch fails with this reason.
    pub launch_failure: Option<String>,
    /// The share of a workflow's tasks that are delivered a second time, and how much later.
    pub second_deliveries: (f64, Lag),
    pub without: Option<Defence>,
}

impl Default for Conditions {
    fn default() -> Self {
        Self {
            lags: Lags::default(),
            fault_rate: 0.0,
            rate_limits: Vec::new(),
            latency: Lag { least: 5, most: 40 },
            instance_time: seconds(3),
            linked_role_deletion: seconds(2),
            launch_failure: None,
            second_deliveries: (0.0, Lag::default()),
            without: None,
        }
    }
}

impl From<Lags> for Conditions {
    fn from(lags: Lags) -> Self {
        Self { lags, ..Self::default() }
    }
}
