//! Stopping a stack's runs from outside, while they may be alive.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::executions::Executions;
use super::{Engine, aborted, unknown_stack, until_answered};
use crate::failure::Failure;
use crate::lag::Stop;
use crate::ledger::run::Run;
use crate::ledger::{Caller, ItemKey, LeaseState, Queue, RENEW_AFTER, RunRef};

/// A run sends writes for `RENEW_AFTER` without a look at its lease. The rest is for the last of them to land.
const QUIET_AFTER: Duration = RENEW_AFTER.saturating_mul(2);
const POLL: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Cancellation {
    pub stack: String,
    /// The ids of the runs that were stopped, oldest first.
    pub cancelled: Vec<String>,
}

impl Engine {
    /// Ends the run that has the stack and those that wait for it, as `Aborted`, and frees the stack. A run that is
    /// accepted meanwhile goes ahead.
    pub async fn cancel(
        &self,
        stack: &str,
        by: Option<&Caller>,
        executions: &dyn Executions,
    ) -> Result<Cancellation, Failure> {
        let ledger = self.ledger();
        let summary = until_answered(|| self.summary_here(stack)).await?;
        // In this order, since a run leaves the queue as it takes the stack.
        let mut runs = until_answered(|| Queue::read(&ledger, stack)).await?.runs;
        let holder = self.holder(stack).await?.map(|holder| holder.run).filter(|run| !runs.contains(run));
        runs.splice(..0, holder);
        if summary.is_none() && runs.is_empty() {
            return Err(unknown_stack(stack));
        }
        let Caller { arn, verified, .. } = by.cloned().unwrap_or_else(|| self.own_caller());
        let why =
            aborted(&format!("the run was cancelled by {arn} ({})", if verified { "verified" } else { "claimed" }));
        let mut cancelled = Vec::new();
        // The last first, so that none takes the stack that another has left.
        for run in runs.into_iter().rev() {
            let id = RunRef { stack: stack.into(), run };
            if until_answered(|| self.forbid(&id, &why, executions)).await? {
                until_answered(|| self.end_when_quiet(&id, &why, executions)).await?;
                cancelled.push(id.run);
            }
        }
        cancelled.reverse();
        Ok(Cancellation { stack: stack.into(), cancelled })
    }

    /// Fails the run and takes its lease, so that it can neither go on nor start again. False if it had ended otherwise.
    async fn forbid(&self, id: &RunRef, why: &Failure, executions: &dyn Executions) -> Result<bool, Stop> {
        let (ledger, key) = (self.ledger(), ItemKey::run(id));
        loop {
            let held = ledger.lease_item(&id.stack).await?;
            let is_held = LeaseState::is_held_by(&held, id);
            // The lease of a run that was killed can outlast the run's record.
            let Some(found) = ledger.get::<Run>(&key).await? else { return Ok(is_held) };
            if found.value.ended_at.is_some() {
                return Ok(false);
            }
            if is_held {
                if self.fail_held(id, held, found, Some(why)).await? {
                    return Ok(true);
                }
            } else if !(found.value.began && ledger.is_held_by(id).await?)
                && let Some(report) = self.end_unheld(id, found, Some(why)).await?
            {
                executions.on_abort(&report);
                return Ok(true);
            }
        }
    }

    /// A live run frees the stack itself, once it has stopped writing.
    async fn end_when_quiet(&self, id: &RunRef, why: &Failure, executions: &dyn Executions) -> Result<(), Stop> {
        let (ledger, deadline) = (self.ledger(), tokio::time::Instant::now() + QUIET_AFTER);
        while ledger.is_held_by(id).await? {
            if tokio::time::Instant::now() >= deadline {
                return self.end_aborted(id, why, executions).await;
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }
}
