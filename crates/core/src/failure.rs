//! Why a run failed, or has to wait.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::errors::{Class, CloudError};

/// A failure's stable name. It is also the error name of a failed execution.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Kind {
    InvalidSpec,
    /// The command line is wrong or incomplete.
    Usage,
    /// The deployment's guardrails forbid it.
    NotAllowed,
    WrongAccount,
    WrongRegion,
    UnknownPrincipal,
    /// Something else that the spec names does not exist.
    UnknownResource,
    UnknownStack,
    UnknownRun,
    /// A run of this id exists, and was asked to do something else.
    RunExists,
    NameTaken,
    /// The change would delete or replace a key or a group.
    DestroyNotAllowed,
    /// The cloud cannot make this change in place.
    ImmutableField,
    KeyPolicyLockout,
    KeyDeniesGroup,
    LaunchFailed,
    DeletionBlocked,
    AccessDenied,
    /// Any other permanent refusal.
    CloudRefused,
    ProbeFailed,
    TimedOut,
    /// Another run took the stack over.
    HoldLost,
    Aborted,
    /// The ledger holds a record that this release cannot safely change.
    LedgerFormat,
    NotDeployed,
    /// A fault in iamready or in what runs it.
    Internal,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// The address of the resource at fault, such as `keys.disk`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    pub kind: Kind,
    /// What is wrong and what to do.
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Box<Cause>>,
}

/// The cloud's own words.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cause {
    pub code: String,
    pub message: String,
    pub operation: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
}

impl From<CloudError> for Box<Cause> {
    fn from(CloudError { operation, code, message, request_id, .. }: CloudError) -> Self {
        Box::new(Cause { code, message, operation, request_id })
    }
}

impl Failure {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { resource: None, kind, message: message.into(), cause: None }
    }

    /// Names the resource at fault, unless one is named already.
    pub fn at(mut self, address: &str) -> Self {
        self.resource.get_or_insert_with(|| address.into());
        self
    }

    pub fn because(self, error: CloudError) -> Self {
        Self { cause: Some(error.into()), ..self }
    }
}

impl From<CloudError> for Failure {
    fn from(error: CloudError) -> Self {
        let CloudError { operation, message, .. } = &error;
        let failure = if error.is_access_denied() {
            Self::new(Kind::AccessDenied, format!("{operation} was denied; grant it to the caller: {message}"))
        } else if message.contains("will not allow you to update the key policy") {
            Self::new(Kind::KeyPolicyLockout, "the key policy would lock the caller out; allow it kms:PutKeyPolicy")
        } else {
            Self::new(Kind::CloudRefused, format!("{operation} failed: {message}"))
        };
        failure.because(error)
    }
}

/// Why an attempt did not finish. `?` on a [`CloudError`] sorts it by the error table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stop {
    NotYet(NotYet),
    Failed(Failure),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NotYet {
    /// Completes "waiting for ...".
    pub waiting_for: String,
    pub cause: Option<Box<Cause>>,
    /// How the table sorted the cause, if there is one.
    pub class: Option<Class>,
    /// Ask again after this long, in place of the usual poll delay.
    pub after: Option<std::time::Duration>,
}

impl Stop {
    pub fn waiting_for(what: impl Into<String>) -> Self {
        Self::NotYet(NotYet { waiting_for: what.into(), cause: None, class: None, after: None })
    }

    /// Waits on an error whatever the table says, because the caller knows more.
    pub fn waiting_on(what: impl Into<String>, error: CloudError) -> Self {
        let class = Some(error.class());
        Self::NotYet(NotYet { waiting_for: what.into(), cause: Some(error.into()), class, after: None })
    }

    pub fn fail(kind: Kind, message: impl Into<String>) -> Self {
        Self::Failed(Failure::new(kind, message))
    }

    /// Whether the write that ended so may have been done all the same.
    pub fn outcome_unknown(&self) -> bool {
        matches!(self, Self::NotYet(NotYet { class: Some(Class::UnknownOutcome), .. }))
    }

    /// For a fault that came before the write in question was sent, whose outcome is therefore not in doubt.
    pub fn before_sending(self) -> Self {
        match self {
            Self::NotYet(not_yet) => Self::NotYet(NotYet { class: None, ..not_yet }),
            failed => failed,
        }
    }

    /// For a caller that cannot wait any longer.
    pub fn into_failure(self) -> Failure {
        match self {
            Self::Failed(failure) => failure,
            Self::NotYet(NotYet { waiting_for, cause, .. }) => {
                Failure { cause, ..Failure::new(Kind::TimedOut, format!("timed out waiting for {waiting_for}")) }
            }
        }
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<CloudError> for Stop {
    fn from(error: CloudError) -> Self {
        let operation = &error.operation;
        let what = match error.class() {
            Class::Permanent => return Self::Failed(error.into()),
            Class::Lag => format!("{operation} to see what was just made"),
            Class::Throttled => format!("{operation} to stop throttling"),
            Class::Conflict => format!("another change to end before {operation}"),
            Class::UnknownOutcome => format!("{operation} to answer"),
        };
        Self::waiting_on(what, error)
    }
}
