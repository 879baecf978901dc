//! Plans, applies, destroys and reports on stacks. It knows the order of the stages, and names no kind of resource.

mod api;
mod cancelling;
mod driver;
mod executions;
mod failed_runs;
mod history;
mod importing;
mod inspecting;
mod links;
mod listing;
mod planning;
mod rollback;
mod running;
mod session;
mod shortcuts;
mod stages;
mod survey;
mod turns;

use std::sync::Arc;
use std::time::Duration;

pub use api::*;
pub use cancelling::Cancellation;
pub(crate) use executions::Unasked;
pub use executions::{Executions, Liveness, StepOutput};
pub use history::{Changed, History, HistoryEntry, HistoryKind};
pub use importing::{Imported, import};
pub use listing::{DriftCheck, ListedStack, Listing};
pub use planning::Plan;

use crate::clock::Clock;
use crate::cloud::{Cloud, Identity};
use crate::failure::{Failure, Kind};
use crate::guardrails::Guardrails;
use crate::kinds::{Spec, kind_of};
use crate::lag::{Stop, poll_delay};
use crate::ledger::record::Record;
use crate::ledger::run::Run;
pub use crate::ledger::{Caller, Holder, RunKind, RunRef, Step, Via};
use crate::ledger::{ItemKey, Ledger, Store, Versioned};
#[doc(hidden)]
pub use crate::released::engine::*;
use crate::report::{Report, Status};

/// How long a call that belongs to no resource, and so has no timeout of its own, is repeated.
const PATIENCE: Duration = Duration::from_secs(60);
/// A process that stood still has spent its patience on one try. Losing a race is no reason to give up so soon.
const FEWEST_COLLISIONS: u32 = 5;

pub type ProgressFn = Arc<dyn Fn(&Report) + Send + Sync>;

#[derive(Clone)]
pub struct Engine {
    pub cloud: Cloud,
    pub store: Arc<dyn Store>,
    pub clock: Clock,
    pub guardrails: Guardrails,
    /// Told of the run's report as it changes, up to ten times a second.
    pub on_progress: Option<ProgressFn>,
}

impl Engine {
    pub fn new(cloud: Cloud, store: Arc<dyn Store>) -> Self {
        Self { cloud, store, clock: Clock::System, guardrails: Guardrails::default(), on_progress: None }
    }

    fn ledger(&self) -> Ledger {
        Ledger { store: self.store.clone(), clock: self.clock }
    }

    async fn load_run(&self, id: &RunRef) -> Result<Versioned<Run>, Stop> {
        Ok(self.ledger().get(&ItemKey::run(id)).await?.ok_or_else(|| unknown_run(id))?)
    }

    /// A record whose details were taken for none would forget what the stack owns, so each is checked here.
    async fn records(&self, stack: &str) -> Result<Vec<Record>, Stop> {
        let records = self.ledger().stack_records(stack).await?;
        for record in &records {
            let check = kind_of(record.label.kind).properties().check_details;
            check(record).map_err(|error| ItemKey::record(stack, &record.label.slot).unreadable(error))?;
        }
        Ok(records)
    }

    /// The stack's summary, provided that the stack lives where this process runs.
    async fn summary_here(&self, stack: &str) -> Result<Option<StackSummary>, Stop> {
        let summary: Option<StackSummary> = self.ledger().value(&ItemKey::summary(stack)).await?;
        if let Some(summary) = summary.as_ref().filter(|summary| summary.status != Status::Destroyed) {
            let subject = format!("stack {stack} lives in");
            refuse_other_place(&subject, Some(&summary.account), Some(&summary.region), &self.cloud.identity)?;
        }
        Ok(summary)
    }
}

/// Refuses a spec whose `account` or `region` is not the caller's.
pub fn refuse_elsewhere(spec: &Spec, identity: &Identity) -> Result<(), Failure> {
    refuse_other_place("the spec is for", spec.account.as_ref(), spec.region.as_ref(), identity)
}

fn refuse_other_place(
    subject: &str,
    account: Option<&String>,
    region: Option<&String>,
    here: &Identity,
) -> Result<(), Failure> {
    if let Some(account) = account.filter(|account| **account != here.account) {
        let message = format!("{subject} account {account}, and these credentials are for {}", here.account);
        return Err(Failure::new(Kind::WrongAccount, message));
    }
    if let Some(region) = region.filter(|region| **region != here.region) {
        let message =
            format!("{subject} {region}, and this is {}; set AWS_REGION={region}, or pass --region", here.region);
        return Err(Failure::new(Kind::WrongRegion, message));
    }
    Ok(())
}

pub(crate) fn unknown_stack(stack: &str) -> Failure {
    Failure::new(
        Kind::UnknownStack,
        format!(
            "the ledger has no stack named {stack}; if resources carry its tag, the ledger was lost or is another one, and a plan of its spec says how to get them back"
        ),
    )
}

fn unknown_run(id: &RunRef) -> Failure {
    Failure::new(Kind::UnknownRun, format!("stack {} has no run {}", id.stack, id.run))
}

fn aborted(reason: &str) -> Failure {
    Failure::new(Kind::Aborted, format!("{reason}; what the run made is kept, and the next run goes on from there"))
}

pub(crate) fn died() -> Failure {
    aborted("the run stopped without finishing")
}

pub(crate) async fn until_answered<T, F: Future<Output = Result<T, Stop>>>(
    attempt: impl Fn() -> F,
) -> Result<T, Failure> {
    let (mut first_failure, mut collisions) = (None, 0);
    loop {
        let stop = match attempt().await {
            Ok(answer) => return Ok(answer),
            Err(stop) => stop,
        };
        let waited = first_failure.get_or_insert_with(tokio::time::Instant::now).elapsed();
        let has_collided = matches!(&stop, Stop::NotYet(not_yet) if not_yet.cause.is_none());
        collisions += u32::from(has_collided);
        if waited >= PATIENCE && (!has_collided || collisions >= FEWEST_COLLISIONS) || matches!(stop, Stop::Failed(_)) {
            return Err(stop.into_failure());
        }
        tokio::time::sleep(poll_delay(waited)).await;
    }
}
