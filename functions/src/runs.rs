//! Starting a run's execution, and ending a run whose execution is gone.

use std::time::Duration;

use iamready_aws::ExecutionState;
use iamready_core::engine::{Goal, Request, RunKind, RunRef};
use iamready_core::failure::{Failure, Kind};
use iamready_core::polling::patiently;
use iamready_core::report::Report;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::service::Service;
use crate::telemetry;

/// DescribeExecution is eventually consistent, so a young run's execution may exist unseen.
const UNSEEN_GRACE: Duration = Duration::from_secs(5 * 60);

/// The run that `key` stands for, however often it is asked for.
pub fn keyed_run(stack: &str, key: &str) -> RunRef {
    let digest = Sha256::digest(format!("{stack}\n{key}"));
    RunRef { stack: stack.into(), run: hex::encode(&digest[..12]) }
}

impl Service {
    /// Records a run, unless the guardrails forbid it.
    pub async fn submit(&self, request: &Request) -> Result<(), Failure> {
        if let Goal::Apply(spec) = &request.goal {
            self.engine.check_guardrails(spec).await?;
        }
        self.engine.submit(request).await
    }

    /// Records a run and starts its execution, whose ARN it returns. Repeating it starts nothing more.
    pub async fn launch(&self, request: Request) -> Result<String, Failure> {
        let kind = if request.goal == Goal::Destroy { RunKind::Destroy } else { RunKind::Apply };
        let (state_machine, input) = (self.state_machine_arn(kind), json!(request.id).to_string());
        let name = format!("{}-{}", request.id.stack, request.id.run);
        let execution = self.execution_arn(kind, &name);
        self.submit(&Request { execution: Some(execution.clone()), ..request }).await?;
        match patiently(|| self.workflows.start(&state_machine, &name, &input)).await {
            Err(error) if !error.is_already_exists() => Err(error.into()),
            _ => Ok(execution),
        }
    }

    /// Ends a run, frees its stack and records its metrics.
    pub async fn end(&self, id: &RunRef, failure: Option<Failure>) -> Result<Report, Failure> {
        let report = self.engine.finish(id, failure).await?;
        telemetry::record_run(&self.deployment, &report);
        Ok(report)
    }

    /// A run's report, once the run has been ended if nothing drives it any more.
    pub async fn settled_report(&self, id: &RunRef) -> Result<Report, Failure> {
        self.end_if_abandoned(id).await?;
        self.engine.report(id).await
    }

    /// Frees a stack from a run, other than `asker`, that nothing drives any more. True if it is then free.
    pub async fn free_if_abandoned(&self, stack: &str, asker: Option<&str>) -> Result<bool, Failure> {
        let Some(holder) = self.engine.holder(stack).await? else { return Ok(true) };
        if Some(holder.run.as_str()) == asker {
            return Ok(false);
        }
        let id = RunRef { stack: stack.into(), run: holder.run };
        if holder.lapsed {
            return self.abort(&id, "the run stopped without finishing").await.map(|()| true);
        }
        self.end_if_abandoned(&id).await
    }

    /// True if the run has ended, now or before.
    async fn end_if_abandoned(&self, id: &RunRef) -> Result<bool, Failure> {
        let run = self.engine.run_summary(id).await?;
        let Some(execution) = run.execution.filter(|_| !run.finished) else { return Ok(run.finished) };
        let fate = match self.workflows.state(&execution).await {
            Ok(Some(ExecutionState::Ended(status))) => format!("ended as {status}"),
            Ok(None) if self.engine.clock.since(run.submitted_at) > UNSEEN_GRACE => "does not exist".into(),
            // One that cannot be read belongs to another deployment that shares the ledger.
            Err(error) if !error.is_access_denied() => return Err(error.into()),
            _ => return Ok(false),
        };
        // The execution may have finished the run since the first read.
        if !self.engine.run_summary(id).await?.finished {
            self.abort(id, &format!("the execution {execution} {fate}")).await?;
        }
        Ok(true)
    }

    async fn abort(&self, id: &RunRef, reason: &str) -> Result<(), Failure> {
        let message = format!("{reason}; what the run made is kept, and the next run goes on from there");
        self.end(id, Some(Failure::new(Kind::Aborted, message))).await.map(drop)
    }
}
