//! Histories in an account that already holds things. Every write is logged as the settings that it changed, and is
//! judged by what the stack's specs have named.

mod account;
mod importing;
mod named;
mod outcomes;
mod plans;
mod scenarios;
mod specs;
mod writes;

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use futures::future::join_all;
use iamready_core::clock::Millis;
use iamready_core::engine::{Plan, RunGoal};
use iamready_core::failure::{Failure, Kind};
use iamready_core::report::Report;
use serde_json::Value;
use tokio::time::sleep;

use self::account::Account;
use self::named::{NamedResources, named_by};
use self::writes::{Mandate, Writer};
use super::faults::FaultProfile;
use super::{Breach, Checked, Log, Options, Property, Scenario};
use crate::{Fault, NOTHING, RunRequest, RunResult, SettingChange, World, apply, destroy, spec};

/// How far a caller's clock may be ahead of the cloud's, in seconds.
const SKEWS: [i64; 7] = [-300, -30, -15, 0, 15, 30, 300];

pub(super) struct History {
    world: World,
    rng: Rng,
    faults: FaultProfile,
    account: Account,
    stacks: BTreeMap<String, Stack>,
    /// Only this property is checked.
    only: Option<Property>,
    has_skew: bool,
    /// No read can show anything but the present, and no task is still to be delivered again.
    settled: bool,
    log: Log,
}

struct Stack {
    /// As last edited.
    spec: Value,
    /// The last spec that is known to have been applied, unless a destroy may have followed.
    applied: Option<Value>,
    /// No run has failed or been killed after a write since the last success.
    is_whole: bool,
    is_used: bool,
    mandate: Mandate,
}

impl Stack {
    fn applied_names(&self) -> NamedResources {
        self.applied.as_ref().map(named_by).unwrap_or_default()
    }
}

/// A request, and in the end what came of it.
struct Run {
    request: RunRequest,
    /// `null` for a destroy.
    spec: Value,
    wanted: NamedResources,
    result: RunResult,
    took: Duration,
    /// When the ledger first recorded it.
    accepted_at: Option<Millis>,
    /// It tried a write to the cloud.
    has_written: bool,
    changes: Vec<SettingChange>,
}

impl Run {
    fn failure(&self) -> Option<&Failure> {
        self.result.report.as_ref()?.error.as_ref()
    }

    fn succeeded(&self) -> bool {
        self.result.report.is_some() && self.failure().is_none()
    }

    fn describe(&self) -> String {
        let RunRequest { stack, goal, drive, skew_ms, killed_after, .. } = &self.request;
        let what = if let RunGoal::Apply(_) = goal {
            format!("apply {:.1500}", self.spec.to_string())
        } else {
            format!("{goal:?} {stack}")
        };
        format!("{what} by {drive:?}, skew {skew_ms} ms, killed after {killed_after:?}")
    }
}

impl History {
    pub(super) fn new(world: World, mut rng: Rng, faults: FaultProfile, options: &Options, log: Log) -> Self {
        let stack = |name: &str| {
            let (spec, mandate) = (specs::new_spec(name), Mandate::default());
            (name.to_owned(), Stack { spec, applied: None, is_whole: true, is_used: false, mandate })
        };
        let (account, stacks) = (Account::draw(&mut rng), ["a", "b"].map(stack).into());
        Self { world, rng, faults, account, stacks, only: options.only, has_skew: false, settled: true, log }
    }

    pub(super) async fn play(&mut self, scenario: Scenario) -> Checked {
        self.has_skew = scenario == Scenario::Skew || scenario == Scenario::Mixed && self.rng.bool();
        self.log.note(&self.world, || format!("{:?}", self.account));
        self.account.create(&self.world);
        self.world.state().changes = Some(Vec::new());
        self.settle().await;
        self.faults.begin(&self.world, self.rng.fork());
        self.play_scenario(scenario).await?;

        self.faults.end(&self.world);
        self.settle().await;
        // `a` first, which may have lost a resource to `b` without knowing.
        for stack in ["a", "b"] {
            if self.stacks[stack].is_used {
                let request = self.prepare(destroy(stack), Value::Null);
                self.run_alone(request).await?;
            }
        }
        Ok(())
    }

    fn report(&self, breach: Breach) -> Checked {
        if self.only.is_none_or(|only| only == breach.property) { Err(breach) } else { Ok(()) }
    }

    async fn settle(&mut self) {
        self.world.settle().await;
        self.settled = true;
    }

    fn was_paused(&self, run: &Run) -> bool {
        self.world.faults_of(&run.result).iter().any(|fault| matches!(fault, Fault::Pause(_)))
    }

    fn prepare_apply(&mut self, stack: &str) -> Run {
        let spec = self.stacks[stack].spec.clone();
        self.prepare(apply(&spec.to_string()).allowing_destroy(), spec)
    }

    fn prepare(&mut self, request: RunRequest, spec: Value) -> Run {
        let skew = if self.has_skew { SKEWS[self.rng.usize(..SKEWS.len())] } else { 0 };
        let mut request = request.by(self.faults.drive(&mut self.rng)).skewed_by(1000 * skew);
        request.force = self.account.is_protected && request.goal != RunGoal::Repair;
        let (wanted, stack) = (named_by(&spec), self.stacks.get_mut(&request.stack).expect("a stack"));
        if request.goal != RunGoal::Repair {
            stack.mandate.submit(&wanted);
        }
        stack.is_used = true;
        let (result, took, accepted_at, has_written, changes) = Default::default();
        Run { request, spec, wanted, result, took, accepted_at, has_written, changes }
    }

    /// Applies the stack's spec, again if the run is killed. False if it is refused, which takes the edit back.
    async fn apply_until_whole(&mut self, stack: &str) -> Result<bool, Breach> {
        loop {
            let known = &self.stacks[stack];
            if known.is_whole && known.applied.as_ref() == Some(&known.spec) {
                return Ok(true);
            }
            let request = self.prepare_apply(stack);
            let run = self.run_alone(request).await?;
            let was_stopped = |failure: &Failure| matches!(failure.kind, Kind::HoldLost | Kind::Aborted);
            if run.failure().is_some_and(|failure| !was_stopped(failure) || !self.was_paused(&run)) {
                let known = self.stacks.get_mut(stack).expect("a stack");
                known.spec = known.applied.clone().unwrap_or_else(|| known.spec.clone());
                return Ok(false);
            }
        }
    }

    /// Makes a run while no other is under way, mostly in a quiet account, and checks what it leaves.
    async fn run_alone(&mut self, mut run: Run) -> Result<Run, Breach> {
        if !self.settled && self.rng.u8(..4) > 0 {
            self.settle().await;
        }
        let name = run.request.stack.clone();
        let is_plannable = self.settled && self.stacks[&name].is_whole && matches!(run.request.goal, RunGoal::Apply(_));
        let plan = if is_plannable { self.try_plan(&run.spec).await } else { None };
        run.request.plan = plan.as_ref().and_then(|plan| plan.token.clone()).filter(|_| self.rng.bool());
        let plan = plan.map(|plan| plan.report);
        let (before, was_whole) = (self.stacks[&name].applied_names(), self.stacks[&name].is_whole);
        let run = Box::pin(self.run_together(vec![(Duration::ZERO, run)])).await?.remove(0);

        let stack = self.stacks.get_mut(&name).expect("a stack");
        if !run.succeeded() || run.request.goal == RunGoal::Repair {
            stack.is_whole = was_whole && !run.has_written && run.failure().is_some_and(|it| it.resource.is_some());
            stack.applied = stack.applied.take().filter(|_| run.request.goal != RunGoal::Destroy);
            return Ok(run);
        }
        (stack.applied, stack.is_whole) = (Some(run.spec.clone()).filter(|spec| !spec.is_null()), true);
        run.wanted.iter().for_each(|(resource, named)| stack.mandate.settle_retain(resource, named.retain));
        let before = if was_whole { before } else { NamedResources::new() };
        self.check_end_state(&run, &before, Property::ReadyMeansUsable)?;
        let differences = plan.filter(|plan| plan.error.is_none()).map(|plan| plans::compare(&plan, &run.changes));
        differences.into_iter().flatten().try_for_each(|breach| self.report(breach))?;
        if run.request.plan.is_some() && self.rng.u8(..4) == 0 {
            self.check_stale_plan(&run.request).await?;
        }
        Ok(run)
    }

    /// The request's plan has been applied, so the same request must now be refused.
    async fn check_stale_plan(&self, request: &RunRequest) -> Checked {
        let (result, calls) = self.world.record(self.world.attempt(request.clone())).await;
        let has_written =
            calls.iter().any(|it| it.is_write && !it.is_to_ledger() && result.processes.contains(&it.process));
        if has_written || result.report.is_some_and(|report| report.error.is_none()) {
            return self.report(Breach::new(
                Property::SavedPlansHold,
                "a stale plan was applied".into(),
                String::new(),
            ));
        }
        Ok(())
    }

    /// Starts each run after its delay, and checks every write and each run's result.
    async fn run_together(&mut self, runs: Vec<(Duration, Run)>) -> Result<Vec<Run>, Breach> {
        let (world, log, first_call) = (&self.world, &self.log, self.world.state().calls.len());
        let mut runs = join_all(runs.into_iter().map(async |(delay, mut run)| {
            sleep(delay).await;
            log.note(world, || run.describe());
            let started = world.clock.now();
            run.result = world.attempt(run.request.clone()).await;
            run.took = world.since(started);
            log.note(world, || {
                format!("p{} ended: {:?}", run.result.processes[0], run.result.report.as_ref().map(|it| &it.error))
            });
            run
        }))
        .await;
        self.settled = false;

        for run in &mut runs {
            let state = self.world.state();
            let own = state.calls[first_call..].iter().filter(|call| run.result.processes.contains(&call.process));
            let mut writes = own.filter(|call| call.is_write);
            let acceptance = writes.clone().find(|call| call.succeeded() && call.target.contains(" run#"));
            (run.accepted_at, run.has_written) = (acceptance.map(|call| call.at), writes.any(|it| !it.is_to_ledger()));
        }
        let changes = self.world.state().changes.replace(Vec::new()).unwrap_or_default();
        for change in changes {
            let Some(run) = runs.iter_mut().find(|run| run.result.processes.contains(&change.call.process)) else {
                // The older copy of a task that was delivered twice may still repeat a write of the newer one.
                if change.field != NOTHING {
                    let kind = "a run wrote after it had ended".into();
                    self.report(Breach::new(Property::LastRequestWins, kind, change.to_string()))?;
                }
                continue;
            };
            let writer = Writer { stack: &run.request.stack, wanted: &run.wanted };
            let breach = self.stacks.get_mut(writer.stack).expect("a stack").mandate.check(&change, &writer);
            breach.map_or(Ok(()), |breach| self.report(breach))?;
            run.changes.push(change);
        }
        if runs.len() > 1 {
            let stack = self.stacks.get_mut(&runs[0].request.stack).expect("a stack");
            (stack.applied, stack.is_whole) = (None, false);
        }
        runs.iter().try_for_each(|run| self.check_outcome(run))?;
        Ok(runs)
    }

    /// `None` if its process is killed.
    async fn try_plan(&self, planned: &Value) -> Option<Plan> {
        let (process, planned) = (self.world.process(), spec(&planned.to_string()));
        process.live(Box::pin(process.engine().plan_apply(&planned))).await
    }

    async fn try_status(&self, stack: &str) -> Option<Result<Report, Failure>> {
        let process = self.world.process();
        process.live(Box::pin(process.engine().status(stack))).await
    }
}
