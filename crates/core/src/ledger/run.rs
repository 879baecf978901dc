//! The ledger's record of one run, and of how far it has brought each resource.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::steps::{RunKind, Step};
use crate::clock::Millis;
use crate::cloud::Consumer;
use crate::failure::{Cause, Failure};
use crate::lag::probe::ProbeState;
use crate::report::{Acceptance, Change};

/// As long as Step Functions keeps an execution's name, so that a repeated request finds both or neither.
pub const RUN_LIFETIME: Duration = Duration::from_secs(90 * 24 * 3600);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub kind: RunKind,
    pub allow_destroy: bool,
    pub force: bool,
    pub execution: Option<String>,
    /// Of the request, to tell a repeat from another request under the same id.
    pub fingerprint: String,
    pub submitted_at: Millis,
    /// The longest wait for the stack.
    pub turn_timeout_ms: Millis,
    pub waiting_for: Option<String>,
    /// It has had its turn: if it does not hold the stack now, it has lost it.
    pub began: bool,
    /// The steps that have work left, in order.
    pub steps: Vec<Step>,
    /// By slot.
    pub progress: BTreeMap<String, Progress>,
    pub error: Option<Failure>,
    pub ended_at: Option<Millis>,
    /// `None` if a release that kept no audit trail recorded the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller: Option<Caller>,
    /// The token of the saved plan that it must match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    /// For a rollback, the run whose spec it applies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restores: Option<String>,
    /// By address, the fields that differed in what was there already.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub fields: BTreeMap<String, BTreeSet<String>>,
    /// What a rollback would take from adopted resources, which had it before the stack named it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub loses: BTreeSet<String>,
}

/// Who asked for a run, and how.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Caller {
    /// A user's or a session's. For `schedule` and `workflow`, that of the execution.
    pub arn: String,
    pub via: Via,
    /// Whether AWS vouched for the ARN to the deployment. Otherwise it is what the caller's own program said.
    pub verified: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Via {
    /// API Gateway.
    Api,
    /// The command line, or anything else that invokes the deployment's function.
    Cli,
    /// `--direct`, or a program that runs the engine itself.
    Direct,
    /// An execution that was started with a spec as its input.
    Workflow,
    /// The deployment's own check for drift.
    Schedule,
}

impl Caller {
    pub fn new(arn: &str, via: Via) -> Self {
        Self { arn: arn.into(), via, verified: matches!(via, Via::Api | Via::Schedule) }
    }
}

/// How far a run has brought one resource.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    New,
    Assessed,
    Checked,
    Written,
    Verified,
    /// The settings that the spec dropped are gone.
    Trimmed,
    Removed,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub phase: Phase,
    /// The phase in which this run is done with it.
    pub goal: Phase,
    /// What it means for each address that it reports under.
    pub changes: BTreeMap<String, Change>,
    /// Something has to be written or read back, even if no change shows.
    pub has_work: bool,
    pub destructive: bool,
    /// The addresses that report its ARN.
    pub names: Vec<String>,
    pub arn: Option<String>,
    /// For a role, the slots that use it: it is not ready before they have accepted it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub consumers: Vec<String>,
    /// In earlier phases.
    pub waited_ms: Millis,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_since: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_answer: Option<Box<Cause>>,
    pub retries: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_after_ms: Option<Millis>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub accepted: BTreeMap<Consumer, Acceptance>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probe: Option<ProbeState>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}
