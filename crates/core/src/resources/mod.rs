//! Each kind of cloud resource: how it is read, compared, written and removed.
//!
//! A spec becomes [`Unit`]s, one for each thing in the cloud: a role, each of its policies, its instance profile.
//! Most kinds implement [`converge::Resource`], which derives the whole of [`Managed`] from one pure diff.

mod acceptance;
mod attachment;
mod blockers;
pub mod converge;
pub mod diff;
mod entries;
mod gcp;
mod group;
mod group_capacity;
mod group_removal;
mod inline_policy;
mod job;
mod key;
mod key_policy;
mod key_removal;
mod key_search;
mod lake;
mod linked_role;
mod lookups;
mod managed_policy;
mod ownership;
mod profile;
pub mod removal;
mod role;
mod scope;
mod tag_lag;
mod template;
pub mod units;
mod units_fleet;
mod units_iam;

use std::collections::BTreeMap;

use async_trait::async_trait;
pub use job::Job;
pub use lookups::Lookup;
pub use ownership::{STACK_TAG, TOKEN_TAG};
pub use scope::{Scope, Target};

use crate::engine::Step;
use crate::failure::Stop;
use crate::ledger::{Label, Record};
use crate::report::{Change, FieldChange};

/// One thing that the spec wants in the cloud.
pub struct Unit {
    pub label: Label,
    /// The step that writes it. What IAM's steps write, the gate verifies; the other steps verify their own.
    pub step: Step,
    /// Its ARN, if that is known before it exists.
    pub arn: Option<String>,
    /// What it names outside the stack, to be looked up before anything is written.
    pub lookups: Vec<Lookup>,
    pub resource: Box<dyn Managed>,
}

/// How the cloud differs from a unit.
#[derive(Debug, Clone, Default)]
pub struct Assessment {
    pub change: Change,
    pub fields: Vec<FieldChange>,
    /// For a unit whose addresses change separately: this replaces `change` and `fields`.
    pub by_address: BTreeMap<String, (Change, Vec<FieldChange>)>,
    /// Something has to be written or read back, even if no change shows.
    pub has_work: bool,
    /// Settings that the spec dropped are still recorded.
    pub has_surplus: bool,
}

/// Every method is one attempt, which may be repeated at any time, also after a crash between two of its calls.
#[async_trait]
pub trait Managed: Send + Sync {
    /// Reads only. It serves plan, drift and the start of an apply.
    async fn assess(&self, scope: &Scope, record: &Record) -> Result<Assessment, Stop>;

    /// Reads only: refuses, before anything is written, what is known not to work.
    async fn check(&self, _scope: &Scope, _record: &Record) -> Result<(), Stop> {
        Ok(())
    }

    /// Makes what is missing and sets what differs. It clears `record.verified` if there is anything to read back.
    async fn write(&self, job: &mut Job<'_>) -> Result<(), Stop>;

    /// Called while `record.verified` is false, until it succeeds.
    async fn verify(&self, job: &mut Job<'_>) -> Result<(), Stop>;

    /// Removes the settings that the spec dropped, once everything else is ready.
    async fn trim(&self, _job: &mut Job<'_>) -> Result<(), Stop> {
        Ok(())
    }
}
