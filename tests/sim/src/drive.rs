//! Runs, driven as the CLI drives them and as the state machine does.

use std::time::Duration;

use async_trait::async_trait;
use futures::future::LocalBoxFuture;
use iamready_core::cloud::CloudResult;
use iamready_core::engine::{
    Caller, Engine, Executions, Liveness, Plan, RunGoal, RunKind, RunRef, Step, StepOutput, Submission,
};
use iamready_core::failure::{Failure, Kind};
use iamready_core::kinds::{self, Spec};
use iamready_core::report::Report;
use iamready_core::spec::Timeout;
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

use crate::{Defence, Fault, Lag, Process, World, seconds};

const RETRIES: u32 = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Drive {
    Direct,
    Workflow,
}

pub const DRIVES: [Drive; 2] = [Drive::Direct, Drive::Workflow];

/// A run to be made.
#[derive(Debug, Clone)]
pub struct RunRequest {
    pub stack: String,
    pub goal: RunGoal,
    pub allow_destroy: bool,
    pub force: bool,
    /// For a destroy, in place of the timeouts that were last applied.
    pub timeout: Option<Timeout>,
    /// The token of a saved plan.
    pub plan: Option<String>,
    pub caller: Option<Caller>,
    pub drive: Drive,
    /// How far the caller's clock is ahead of the cloud's. A workflow's functions keep the cloud's time.
    pub skew_ms: i64,
    /// When the CLI is killed or the execution is stopped, if it is still going.
    pub killed_after: Option<Duration>,
}

pub fn spec(yaml: &str) -> Spec {
    kinds::parse("spec.yaml", yaml.as_bytes()).unwrap_or_else(|error| panic!("{error}"))
}

pub fn apply(yaml: &str) -> RunRequest {
    RunRequest::apply(spec(yaml))
}

pub fn destroy(stack: &str) -> RunRequest {
    RunRequest::new(stack, RunGoal::Destroy)
}

pub fn repair(stack: &str) -> RunRequest {
    RunRequest::new(stack, RunGoal::Repair)
}

/// To the spec of that run, or by default of the successful apply before the stack's present state.
pub fn rollback(stack: &str, to: Option<&str>) -> RunRequest {
    RunRequest::new(stack, RunGoal::Rollback { to: to.map(Into::into) })
}

impl RunRequest {
    fn new(stack: &str, goal: RunGoal) -> Self {
        Self {
            stack: stack.into(),
            goal,
            allow_destroy: false,
            force: false,
            timeout: None,
            plan: None,
            caller: None,
            drive: Drive::Direct,
            skew_ms: 0,
            killed_after: None,
        }
    }

    pub fn apply(spec: Spec) -> Self {
        Self::new(&spec.name.clone(), RunGoal::Apply(Box::new(spec)))
    }

    pub fn allowing_destroy(self) -> Self {
        Self { allow_destroy: true, ..self }
    }

    pub fn forced(self) -> Self {
        Self { force: true, ..self }
    }

    pub fn timing_out_after(self, timeout: Duration) -> Self {
        Self { timeout: Some(Timeout(timeout)), ..self }
    }

    pub fn held_to(self, plan: &Plan) -> Self {
        Self { plan: Some(plan.token.clone().expect("a plan that has not failed")), ..self }
    }

    pub fn asked_by(self, caller: Caller) -> Self {
        Self { caller: Some(caller), ..self }
    }

    pub fn by(self, drive: Drive) -> Self {
        Self { drive, ..self }
    }

    pub fn skewed_by(self, skew_ms: i64) -> Self {
        Self { skew_ms, ..self }
    }

    pub fn for_engine(self, engine: &Engine) -> Submission {
        let Self { stack, goal, allow_destroy, force, timeout, plan, caller, drive, .. } = self;
        let run = engine.new_run_id();
        let execution = (drive == Drive::Workflow).then(|| format!("execution:{run}"));
        let mut submission = Submission::new(RunRef { stack, run }, goal);
        (submission.allow_destroy, submission.force, submission.execution) = (allow_destroy, force, execution);
        (submission.timeout, submission.plan, submission.caller) = (timeout, plan, caller);
        submission
    }
}

/// How a run went.
#[derive(Debug, Clone, Default)]
pub struct RunResult {
    /// `None` if the CLI was killed.
    pub report: Option<Report>,
    /// The states that the execution entered.
    pub transitions: usize,
    /// The processes that worked on it.
    pub processes: Vec<usize>,
}

impl World {
    /// Dropping the future kills the CLI, or stops the execution.
    // The engine's futures are large, so they are boxed to keep a test's stack small.
    pub fn attempt(&self, request: RunRequest) -> LocalBoxFuture<'_, RunResult> {
        Box::pin(self.drive(request))
    }

    async fn drive(&self, request: RunRequest) -> RunResult {
        let process = self.skewed_process(request.skew_ms);
        let engine = process.engine();
        let (drive, killed_after) = (request.drive, request.killed_after);
        let request = request.for_engine(&engine);
        let mut execution = Execution { world: self, id: &request.id, result: RunResult::default() };
        execution.result.processes.push(process.id);
        execution.result.report = match drive {
            Drive::Direct => {
                let run = process.live(Box::pin(engine.carry_out(&request, &process)));
                within(killed_after, run).await.flatten()
            }
            Drive::Workflow => match process.live(Box::pin(engine.accept(&request))).await {
                Some(Ok(())) => Some(Box::pin(execution.run(&request, killed_after)).await),
                refused => refused.and_then(Result::err).map(|failure| Report::failed(&request.id.stack, failure)),
            },
        };
        execution.result
    }

    /// The faults that a run's calls met.
    pub fn faults_of(&self, result: &RunResult) -> Vec<Fault> {
        let state = self.state();
        let faulty = state.calls.iter().filter(|call| call.fault.is_some() && result.processes.contains(&call.process));
        faulty.filter_map(|call| call.fault.clone()).collect()
    }

    pub async fn run(&self, request: RunRequest) -> Report {
        self.attempt(request).await.report.expect("the run was killed")
    }

    /// A run that must succeed.
    pub async fn ok(&self, request: RunRequest) -> Report {
        let report = self.run(request).await;
        assert!(report.error.is_none(), "{report:#?}\n{}", self.trace());
        report
    }

    /// A run that must fail so.
    pub async fn fails(&self, request: RunRequest, kind: Kind) -> Failure {
        let report = self.run(request).await;
        assert_eq!(report.error.as_ref().map(|failure| failure.kind), Some(kind), "{report:#?}\n{}", self.trace());
        report.error.expect("a failure")
    }

    pub async fn plan(&self, yaml: &str) -> Report {
        self.saved_plan(yaml).await.report
    }

    pub async fn saved_plan(&self, yaml: &str) -> Plan {
        Box::pin(self.process().engine().plan_apply(&spec(yaml))).await
    }

    pub async fn status(&self, stack: &str) -> Report {
        Box::pin(self.process().engine().status(stack)).await.expect("a status")
    }

    /// The log, one call a line.
    pub fn trace(&self) -> String {
        self.state().calls.iter().map(|call| format!("{call}\n")).collect()
    }
}

struct Execution<'a> {
    world: &'a World,
    id: &'a RunRef,
    result: RunResult,
}

impl Execution<'_> {
    /// A deployment ends the run of an execution that someone has stopped.
    async fn run(&mut self, request: &Submission, stopped_after: Option<Duration>) -> Report {
        let _running = request.execution.clone().map(|arn| Running::start(self.world, arn));
        let stopped = || Some(Failure::new(Kind::Aborted, "the execution was stopped"));
        let failure = within(stopped_after, self.run_steps(&request.goal)).await.unwrap_or_else(stopped);
        let id = self.id.clone();
        let finished = self.task(async move |process| process.engine().finish(&id, failure.clone()).await.ok()).await;
        finished.unwrap_or_else(|| Report::failed(&self.id.stack, crashed()))
    }

    async fn run_steps(&mut self, goal: &RunGoal) -> Option<Failure> {
        let steps = if *goal == RunGoal::Destroy { RunKind::Destroy.steps() } else { RunKind::Apply.steps() };
        let gateless = self.world.state().lacks(Defence::Gate);
        // The states before the first stage and after `finish`.
        self.result.transitions += 5;
        let mut next = Some(Step::Begin);
        let mut failure = None;
        while let Some(step) = next.take() {
            if gateless && matches!(step, Step::WaitPropagated | Step::WaitLatePolicies) {
                self.world.state().mark_done(self.id, step);
                next = steps.iter().copied().skip_while(|each| *each != step).nth(1);
                continue;
            }
            let id = self.id.clone();
            let invoke =
                async move |process: Process| Box::pin(process.engine().invoke(&id, step, &process)).await.ok();
            let output = self.task(invoke).await;
            self.result.transitions += 1;
            match output {
                Some(StepOutput::Next(later)) => next = later,
                Some(StepOutput::WaitSeconds(wait)) => {
                    self.result.transitions += 1;
                    sleep(seconds(wait)).await;
                    next = Some(step);
                }
                Some(StepOutput::Failure(why)) => failure = Some(why),
                Some(other) => panic!("the state machine has no branch for {other:?}"),
                None => failure = Some(crashed()),
            }
        }
        failure
    }

    /// A Task state: each try is a new process, and any try may be delivered a second time, at once or later.
    async fn task<T: 'static>(&mut self, work: impl AsyncFn(Process) -> Option<T> + Clone + 'static) -> Option<T> {
        for tries in 0..=RETRIES {
            self.result.transitions += 1;
            if let Some(delay) = self.second_delivery() {
                let (twin, work) = (self.world.process(), work.clone());
                self.result.processes.push(twin.id);
                spawn_local(async move {
                    sleep(delay).await;
                    twin.live(work(twin.clone())).await;
                });
            }
            let process = self.world.process();
            self.result.processes.push(process.id);
            // A function runs on when its execution is stopped.
            let work = work.clone();
            let function = spawn_local(async move { process.live(work(process.clone())).await });
            if let Some(Some(result)) = function.await.expect("no function panics") {
                return Some(result);
            }
            sleep(seconds(2 << tries)).await;
        }
        None
    }

    fn second_delivery(&self) -> Option<Duration> {
        let mut state = self.world.state();
        let (rate, delay): (f64, Lag) = state.conditions.second_deliveries;
        (state.rng.f64() < rate).then(|| Duration::from_millis(state.draw(delay)))
    }
}

/// Shows an execution as running for as long as it lives.
struct Running<'a>(&'a World, String);

impl<'a> Running<'a> {
    fn start(world: &'a World, arn: String) -> Self {
        world.state().executions.insert(arn.clone(), Liveness::Running);
        Self(world, arn)
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.0.state().executions.insert(self.1.clone(), Liveness::Ended("ABORTED".into()));
        }
    }
}

/// Step Functions answers at once, and is not in the log.
#[async_trait]
impl Executions for Process {
    async fn liveness(&self, execution: &str) -> CloudResult<Liveness> {
        Ok(self.world.state().executions.get(execution).cloned().unwrap_or(Liveness::Missing))
    }
}

async fn within<T>(limit: Option<Duration>, work: impl Future<Output = T>) -> Option<T> {
    timeout(limit.unwrap_or(Duration::MAX), work).await.ok()
}

fn crashed() -> Failure {
    Failure::new(Kind::Internal, "a function kept failing")
}
