//! Starting a run's execution, and ending a run whose execution is gone.

use std::time::Duration;

use iamready_aws::ExecutionState;
use iamready_core::engine::{Goal, Request, RunKind, RunRef};
use iamready_core::failure::{Failure, Kind};
use iamready_core::polling::patiently;
use iamready_core::report::{Report, Status};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::service::Service;
use crate::telemetry;

const LONGEST_EXECUTION_NAME: usize = 80;
/// DescribeExecution is eventually consistent, so a young run's execution may exist unseen.
const UNSEEN_GRACE: Duration = Duration::from_secs(5 * 60);

/// The run that `key` stands for, however often it is asked for.
pub fn keyed_run(stack: &str, key: &str) -> RunRef {
    let digest = Sha256::digest(format!("{stack}\n{key}"));
    RunRef { stack: stack.into(), run: hex::encode(&digest[..12]) }
}

/// The stack's name is only for people who read the console; the run's id is what makes it unique.
fn execution_name(id: &RunRef) -> String {
    let stack = id.stack.chars().filter(|letter| letter.is_ascii_alphanumeric() || "-_".contains(*letter));
    format!("{}-{}", stack.take(LONGEST_EXECUTION_NAME - 1 - id.run.len()).collect::<String>(), id.run)
}

impl Service {
    /// Records a run and starts its execution, whose ARN it returns. Repeating it starts nothing more.
    pub async fn launch(&self, request: Request) -> Result<String, Failure> {
        let id = request.id.clone();
        let kind = if request.goal == Goal::Destroy { RunKind::Destroy } else { RunKind::Apply };
        let (state_machine, name, input) = (self.state_machine_arn(kind), execution_name(&id), json!(id).to_string());
        let execution = self.execution_arn(kind, &name);
        self.engine.submit(&Request { execution: Some(execution.clone()), ..request }).await?;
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
        let report = self.engine.report(id).await?;
        if report.status != Status::Running {
            return Ok(report);
        }
        let Some(reason) = self.why_abandoned(id, &report).await? else { return Ok(report) };
        // Its execution may have finished it since the first read.
        match self.engine.report(id).await? {
            ended if ended.status != Status::Running => Ok(ended),
            _ => {
                let message = format!("{reason}; what the run made is kept, and the next run goes on from there");
                self.end(id, Some(Failure::new(Kind::Aborted, message))).await
            }
        }
    }

    /// Frees a stack from a run, other than `asker`, that nothing drives any more. True if it is then free.
    pub async fn free_if_abandoned(&self, stack: &str, asker: Option<&str>) -> Result<bool, Failure> {
        match self.engine.holder(stack).await? {
            None => Ok(true),
            Some(holder) if Some(holder.run.as_str()) == asker => Ok(false),
            Some(holder) => {
                let id = RunRef { stack: stack.into(), run: holder.run };
                Ok(self.settled_report(&id).await?.status != Status::Running)
            }
        }
    }

    async fn why_abandoned(&self, id: &RunRef, report: &Report) -> Result<Option<String>, Failure> {
        let Some(holder) = self.engine.holder(&id.stack).await?.filter(|holder| holder.run == id.run) else {
            return Ok(None);
        };
        let Some(execution) = holder.execution else {
            return Ok(holder.lapsed.then(|| "the process that drove the run is gone".into()));
        };
        let age = self.engine.clock.since(report.started_at_ms.unwrap_or_default());
        match self.workflows.state(&execution).await {
            Ok(Some(ExecutionState::Running)) => Ok(None),
            Ok(Some(ExecutionState::Ended(status))) => Ok(Some(format!("the execution {execution} ended as {status}"))),
            Ok(None) => Ok((age > UNSEEN_GRACE).then(|| format!("the execution {execution} does not exist"))),
            // It belongs to another deployment that shares the ledger.
            Err(error) if error.is_access_denied() => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_names_one_run_of_one_stack_and_its_execution_name_fits() {
        let long = "a".repeat(100);
        assert_eq!(keyed_run("web", "1"), keyed_run("web", "1"));
        assert_ne!(keyed_run("web", "1").run, keyed_run("web", "2").run);
        let names = ["x", "y"].map(|end| execution_name(&keyed_run(&format!("{long}{end}"), "1")));
        assert_ne!(names[0], names[1]);
        assert_eq!(names[0].len(), LONGEST_EXECUTION_NAME);
    }
}
