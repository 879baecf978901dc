//! Runs, plans and reports on stacks.

mod api;

use std::sync::Arc;
use std::time::Duration;

pub use api::*;

use crate::clock::Clock;
use crate::cloud::Cloud;
use crate::errors::CloudError;
use crate::failure::Failure;
use crate::guardrails::Guardrails;
use crate::ledger::Store;
use crate::report::Report;
use crate::spec::Spec;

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

#[allow(unused_variables)]
impl Engine {
    pub fn new(cloud: Cloud, store: Arc<dyn Store>) -> Self {
        Self { cloud, store, clock: Clock::System, guardrails: Guardrails::default(), on_progress: None }
    }

    /// A run id that sorts by time, and is fit for an execution's name.
    pub fn new_run_id(&self) -> String {
        todo!()
    }

    /// Records a run. The same request again changes nothing; another under the same id is `RunExists`.
    /// A destroy or repair of a stack that the ledger does not know is `UnknownStack`.
    pub async fn submit(&self, request: &Request) -> Result<(), Failure> {
        todo!()
    }

    /// Advances one step, polling in process for about `budget`, and less once polls are seconds apart.
    /// Any step may be run again at any time. `Err` is a passing fault of the ledger: call again.
    pub async fn step(&self, id: &RunRef, step: Step, budget: Duration) -> Result<Outcome, CloudError> {
        todo!()
    }

    /// Ends a run and frees its stack. `failure` is one that no step reported: a crash, or an aborted execution.
    /// A run that has ended keeps its result.
    pub async fn finish(&self, id: &RunRef, failure: Option<Failure>) -> Result<Report, Failure> {
        todo!()
    }

    /// `--direct`: submits, runs every step and finishes, in this process.
    pub async fn run(&self, request: &Request) -> Report {
        todo!()
    }

    /// What an apply would change. It writes nothing. What an apply would refuse is in the report's `error`,
    /// except a destructive change, which is only marked.
    pub async fn plan(&self, spec: &Spec) -> Report {
        todo!()
    }

    /// The last run, with each resource's `change` and `fields` showing drift. It writes nothing.
    pub async fn status(&self, stack: &str) -> Result<Report, Failure> {
        todo!()
    }

    /// A run, finished or not, from the ledger alone.
    pub async fn report(&self, id: &RunRef) -> Result<Report, Failure> {
        todo!()
    }

    pub async fn stack(&self, name: &str) -> Result<Option<StackSummary>, Failure> {
        todo!()
    }

    /// Up to `limit` stacks in order of name, destroyed ones included, starting after `after`.
    pub async fn stacks(&self, after: Option<&str>, limit: usize) -> Result<Vec<StackSummary>, Failure> {
        todo!()
    }

    pub async fn holder(&self, stack: &str) -> Result<Option<Holder>, Failure> {
        todo!()
    }
}
