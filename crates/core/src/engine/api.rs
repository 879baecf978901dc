//! What callers hand to the engine and get back.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::clock::Millis;
use crate::failure::Failure;
use crate::report::Status;
use crate::spec::{DriftAction, Spec};

/// The pointer into the ledger that travels between states.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunRef {
    pub stack: String,
    pub run: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    pub id: RunRef,
    pub goal: Goal,
    /// Lets an apply delete or replace a key or a group.
    pub allow_destroy: bool,
    /// Removes what others put on a role that is being deleted, and skips the draining of a group.
    pub force: bool,
    /// The ARN of the execution that drives the run; `None` in `--direct`.
    pub execution: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Goal {
    Apply(Box<Spec>),
    /// Restores the last successful apply, with the values that it resolved. It deletes and replaces nothing.
    Repair,
    Destroy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunKind {
    Apply,
    Repair,
    Destroy,
}

/// One Task-Choice-Wait loop of a workflow.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    /// Takes the stack, then resolves, plans and checks everything before the first write.
    Begin,
    CreateRole,
    WaitPropagated,
    CreateKmsKey,
    /// The second pass of `create-role`, for policies that name the stack's keys.
    CreateLatePolicies,
    /// The second pass of the gate.
    WaitLatePolicies,
    GrantLakeFormation,
    /// Additions and removals together, so a destroy has this step too.
    GrantGcp,
    CreateAsg,
    /// Removes what the spec dropped: the next four steps in one.
    Prune,
    DeleteAsg,
    RevokeLakeFormation,
    DeleteKmsKey,
    DeleteRole,
}

impl RunKind {
    /// The steps in order. [`super::Engine::finish`] follows the last, or the first that fails.
    pub fn steps(self) -> &'static [Step] {
        use Step::*;
        match self {
            Self::Apply | Self::Repair => &[
                Begin,
                CreateRole,
                WaitPropagated,
                CreateKmsKey,
                CreateLatePolicies,
                WaitLatePolicies,
                GrantLakeFormation,
                GrantGcp,
                CreateAsg,
                Prune,
            ],
            Self::Destroy => &[Begin, DeleteAsg, GrantGcp, RevokeLakeFormation, DeleteKmsKey, DeleteRole],
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    /// `next` is the first later step that has work, or `None` if only `finish` is left. Running the ones between
    /// is harmless.
    Done {
        next: Option<Step>,
    },
    Pending {
        after: Duration,
    },
    Failed(Failure),
}

/// A stack at a glance, from the ledger alone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StackSummary {
    pub stack: String,
    pub account: String,
    pub region: String,
    /// Of the last run that took the stack.
    pub status: Status,
    pub run: String,
    /// How many applies have succeeded.
    pub generation: u64,
    /// What the schedule may do: `repair` only while the last apply asked for it and succeeded.
    pub drift: DriftAction,
    pub updated_at_ms: Millis,
}

/// What a run is, and what drives it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RunSummary {
    pub kind: RunKind,
    pub execution: Option<String>,
    pub submitted_at: Millis,
    /// [`super::Engine::finish`] has ended it.
    pub finished: bool,
}

/// The run that holds a stack, or held it last and never let go.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Holder {
    pub run: String,
    pub execution: Option<String>,
    pub lapsed: bool,
}
