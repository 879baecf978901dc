//! Runs that a state machine drives: what one invocation of a stage does, and the end of a run that nothing drives.

use std::time::Duration;

use async_trait::async_trait;
use serde::Serialize;

use super::api::Outcome;
use super::{Engine, aborted, died, until_answered};
use crate::clock::MAX_SKEW;
use crate::cloud::{CloudError, CloudResult};
use crate::failure::Failure;
use crate::lag::Stop;
use crate::ledger::{RunRef, Step};
use crate::report::Report;

/// How long a function polls before it leaves the waiting to Step Functions.
const BUDGET: Duration = Duration::from_secs(20);
/// DescribeExecution is eventually consistent, so a young run's execution may exist unseen.
pub(super) const UNSEEN_GRACE: Duration = Duration::from_secs(60);

/// A watcher reads a run this often at first and at last. In between, the pause grows with the run's age.
const WATCH_POLL: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(10)];
/// How long a new run is watched before its progress is told. A sixth of its age is added.
const SHORTEST_WATCH: Duration = Duration::from_secs(2);

/// What Step Functions says of an execution.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Liveness {
    Running,
    /// With its status, such as `ABORTED`.
    Ended(String),
    /// It was never started, or is too new to be seen.
    Missing,
    /// The caller may not ask.
    Unknown,
}

/// Tells a run whose execution is in a Wait from one whose execution is gone.
#[async_trait]
pub trait Executions: Sync {
    async fn liveness(&self, execution: &str) -> CloudResult<Liveness>;

    /// Told of each run that was ended because nothing drove it.
    fn on_abort(&self, _report: &Report) {}
}

/// For a caller that cannot ask.
pub(crate) struct Unasked;

#[async_trait]
impl Executions for Unasked {
    async fn liveness(&self, _: &str) -> CloudResult<Liveness> {
        Ok(Liveness::Unknown)
    }
}

/// What the Choice after a stage looks at.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StepOutput {
    /// A Wait state takes no fractions.
    WaitSeconds(u64),
    /// `null` when only `finish` is left.
    Next(Option<Step>),
    Failure(Failure),
}

impl Engine {
    /// One invocation of a stage's function. `Err` is a passing fault of the ledger, which the Task retries.
    pub async fn invoke(&self, id: &RunRef, step: Step, executions: &dyn Executions) -> Result<StepOutput, CloudError> {
        Ok(match self.step_with(id, step, BUDGET, executions).await? {
            Outcome::Done { next } => StepOutput::Next(next),
            Outcome::Pending { after } => StepOutput::WaitSeconds(after.as_secs_f64().round() as u64),
            Outcome::Failed(failure) => StepOutput::Failure(failure),
        })
    }

    /// A run's report, as soon as it has ended. Otherwise its progress is told within `longest`, and sooner while it is
    /// young. A run that nothing drives is then ended.
    pub async fn watch(&self, id: &RunRef, longest: Duration, executions: &dyn Executions) -> Result<Report, Failure> {
        let started = tokio::time::Instant::now();
        let run = loop {
            let run = until_answered(|| self.load_run(id)).await?.value;
            if run.ended_at.is_some() {
                return Ok(run.report(id, self.clock));
            }
            let age = self.clock.since(run.submitted_at);
            let pause = (WATCH_POLL[0] + age / 25).min(WATCH_POLL[1]);
            if started.elapsed() + pause > longest.min(SHORTEST_WATCH + age / 6) {
                break run;
            }
            tokio::time::sleep(pause).await;
        };
        if let Some(execution) = &run.execution {
            if executions.liveness(execution).await? == Liveness::Running {
                return Ok(run.report(id, self.clock));
            }
            self.end_if_abandoned(id, executions).await?;
        }
        self.report(id).await
    }

    /// Frees a stack from a run that nothing drives any more. True if it is then free.
    pub async fn free_if_abandoned(&self, stack: &str, executions: &dyn Executions) -> Result<bool, Failure> {
        let Some(holder) = self.holder(stack).await? else { return Ok(true) };
        let id = RunRef { stack: stack.into(), run: holder.run };
        if holder.lapsed {
            return until_answered(|| self.abort(&id, died(), executions)).await.map(|()| true);
        }
        self.end_if_abandoned(&id, executions).await
    }

    /// Ends a run whose execution is gone. True if the run has ended, now or before.
    pub async fn end_if_abandoned(&self, id: &RunRef, executions: &dyn Executions) -> Result<bool, Failure> {
        let run = self.run_summary(id).await?;
        let Some(execution) = run.execution.filter(|_| !run.finished) else { return Ok(run.finished) };
        let ending = match executions.liveness(&execution).await? {
            Liveness::Ended(status) => format!("ended as {status}"),
            Liveness::Missing if self.clock.since(run.submitted_at) > UNSEEN_GRACE + MAX_SKEW => {
                "does not exist".into()
            }
            _ => return Ok(false),
        };
        let reason = format!("the execution {execution} {ending}");
        until_answered(|| self.abort(id, aborted(&reason), executions)).await.map(|()| true)
    }

    pub(super) async fn abort(&self, id: &RunRef, why: Failure, executions: &dyn Executions) -> Result<(), Stop> {
        // Boxed, since the future of every run that may wait its turn holds this one.
        Box::pin(self.silence(id, Some(&why))).await?;
        self.end_aborted(id, &why, executions).await
    }

    /// For a run that has stopped writing.
    pub(super) async fn end_aborted(
        &self,
        id: &RunRef,
        why: &Failure,
        executions: &dyn Executions,
    ) -> Result<(), Stop> {
        // Whatever drove it may have finished it since it was last read.
        if let (report, true) = self.try_finish(id, Some(why)).await? {
            executions.on_abort(&report);
        }
        Ok(())
    }
}
