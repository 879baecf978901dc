//! A run's life: it is submitted, and then taken through its steps.

use std::time::Duration;

use super::api::{Outcome, RunGoal, Submission};
use super::driver::Budget;
use super::executions::{Executions, Unasked};
use super::{Engine, unknown_stack, until_answered};
use crate::clock::millis;
use crate::cloud::{CloudError, NO_REPLY};
use crate::failure::{Failure, Kind};
use crate::kinds::{Generation, Spec};
use crate::lag::Stop;
use crate::ledger::run::Run;
use crate::ledger::{Caller, Commit, Expect, ItemKey, Queue, RUN_LIFETIME, RunKind, RunRef, Step, Via, Write};
use crate::reconcile::fingerprint;
use crate::report::Report;
use crate::spec::DEFAULT_TIMEOUT;

impl Run {
    pub(super) fn new(kind: RunKind, submitted_at: u64) -> Self {
        Self {
            kind,
            allow_destroy: false,
            force: false,
            execution: None,
            fingerprint: String::new(),
            submitted_at,
            turn_timeout_ms: millis(DEFAULT_TIMEOUT),
            waiting_for: None,
            began: false,
            steps: vec![Step::Begin],
            progress: Default::default(),
            error: None,
            ended_at: None,
            caller: None,
            plan: None,
            restores: None,
            fields: Default::default(),
            loses: Default::default(),
        }
    }

    /// `None` while the step has work left.
    pub(super) fn outcome_of(&self, step: Step) -> Option<Outcome> {
        if let Some(failure) = &self.error {
            return Some(Outcome::Failed(failure.clone()));
        }
        let mut later = self.kind.steps().iter().copied().skip_while(|other| *other != step);
        (!self.steps.contains(&step)).then(|| Outcome::Done { next: later.find(|other| self.steps.contains(other)) })
    }
}

impl Engine {
    /// A run id that sorts by time, and is fit for an execution's name.
    pub fn new_run_id(&self) -> String {
        let now = std::time::UNIX_EPOCH + Duration::from_millis(self.clock.now());
        let time = humantime::format_rfc3339_seconds(now).to_string().replace(['-', ':'], "");
        format!("{time}-{:08x}", fastrand::u32(..))
    }

    /// Records a run, last in its stack's queue. The same request again changes nothing; another under the same id is `RunExists`.
    /// A destroy or repair of a stack that the ledger does not know is `UnknownStack`.
    pub async fn accept(&self, submission: &Submission) -> Result<(), Failure> {
        let (run, target) = self.run_for(submission).await?;
        until_answered(|| self.enqueue(&submission.id, &run, target.as_ref())).await
    }

    /// The run that a submission stands for, and what it works toward unless the ledger says that.
    async fn run_for(&self, submission: &Submission) -> Result<(Run, Option<Generation>), Failure> {
        let Submission { id, goal, allow_destroy, force, execution, timeout, plan, caller } = submission.clone();
        let (kind, spec, restores) = match goal {
            RunGoal::Apply(spec) => (RunKind::Apply, Some(*spec), None),
            RunGoal::Rollback { to } => {
                let (run, spec) = until_answered(|| self.earlier_spec(&id.stack, to.as_deref())).await?;
                (RunKind::Apply, Some(spec), Some(run))
            }
            RunGoal::Repair => (RunKind::Repair, None, None),
            // It works toward a spec with nothing in it.
            RunGoal::Destroy => {
                let empty = |timeout| Spec { name: id.stack.clone(), timeout: Some(timeout), ..Spec::default() };
                (RunKind::Destroy, timeout.map(empty), None)
            }
        };
        let fingerprint = match (&submission.goal, &plan) {
            // Once it has run, the same request would stand for another spec.
            (RunGoal::Rollback { to }, _) => fingerprint(&("rollback", to, allow_destroy, force)),
            (_, Some(plan)) => fingerprint(&(plan, &spec, allow_destroy, force)),
            (_, None) => fingerprint(&(kind, &spec, allow_destroy, force)),
        };
        if let Some(spec) = &spec {
            super::refuse_elsewhere(spec, &self.cloud.identity)?;
            if spec.name != id.stack {
                return Err(Failure::new(
                    Kind::InvalidSpec,
                    format!("the spec is for stack {}, not {}", spec.name, id.stack),
                ));
            }
        }
        let timeout = spec.as_ref().and_then(|spec| spec.timeout).map_or(DEFAULT_TIMEOUT, |timeout| timeout.0);
        let run = Run {
            allow_destroy,
            force,
            execution,
            fingerprint,
            plan,
            restores,
            caller: Some(caller.unwrap_or_else(|| self.own_caller())),
            turn_timeout_ms: millis(timeout),
            ..Run::new(kind, self.clock.now())
        };
        Ok((run, spec.map(|spec| Generation { spec, ..Generation::default() })))
    }

    /// The writes that record a run. The first is refused if its id is taken.
    pub(super) fn first_writes(&self, id: &RunRef, run: &Run, target: Option<&Generation>) -> Vec<Write> {
        let ledger = self.ledger();
        let mut writes = vec![Write::Put(ledger.item(ItemKey::run(id), run, Some(RUN_LIFETIME)), Expect::Absent)];
        writes.extend(self.history_write(id, run));
        let target = target.map(|target| ledger.item(ItemKey::target(id), target, Some(RUN_LIFETIME)));
        writes.extend(target.map(|item| Write::Put(item, Expect::Anything)));
        writes
    }

    pub(super) fn own_caller(&self) -> Caller {
        Caller::new(&self.cloud.identity.caller_arn, Via::Direct)
    }

    /// Records the run together with its place in the queue.
    async fn enqueue(&self, id: &RunRef, run: &Run, target: Option<&Generation>) -> Result<(), Stop> {
        let (ledger, stack) = (self.ledger(), &id.stack);
        let (summary, queue) = futures::try_join!(self.summary_here(stack), Queue::read(&ledger, stack))?;
        // A first apply is in the queue, then has the lease, and only then a summary. So they are read in that order.
        if run.kind != RunKind::Apply
            && summary.is_none()
            && queue.runs.is_empty()
            && ledger.lease_item(stack).await?.and_then(|held| held.value.holder(false)).is_none()
            && self.summary_here(stack).await?.is_none()
        {
            return Err(unknown_stack(stack).into());
        }
        let joined = queue.replace(&ledger, stack, [&queue.runs, std::slice::from_ref(&id.run)].concat());
        match ledger.commit(&[self.first_writes(id, run, target), vec![joined]].concat()).await? {
            Commit::Done => Ok(()),
            Commit::Refused(0) if self.load_run(id).await?.value.fingerprint == run.fingerprint => Ok(()),
            Commit::Refused(0) => {
                Err(Stop::fail(Kind::RunExists, format!("run {} was asked to do something else", id.run)))
            }
            Commit::Refused(_) => Err(Stop::waiting_for("other runs to finish joining the queue")),
        }
    }

    /// Advances one step, polling in process for about `budget`, and less once polls are seconds apart.
    /// Any step may be run again at any time. `Err` is a passing fault of the ledger: call again.
    pub async fn step(&self, id: &RunRef, step: Step, budget: Duration) -> Result<Outcome, CloudError> {
        self.step_with(id, step, budget, &Unasked).await
    }

    pub(super) async fn step_with(
        &self,
        id: &RunRef,
        step: Step,
        budget: Duration,
        executions: &dyn Executions,
    ) -> Result<Outcome, CloudError> {
        let budget = Budget::new(self.clock, budget);
        let turn = match self.resume(id, step).await {
            Some(session) => Ok(Ok(session)),
            None => self.take_turn(id, step, budget, executions).await,
        };
        let mut session = match turn {
            Ok(Ok(session)) => session,
            Ok(Err(outcome)) => return Ok(outcome),
            Err(stop) => return outcome(stop),
        };
        let worked = async {
            let pause = session.advance(step, budget).await?;
            session.save().await.map(|()| pause)
        };
        match worked.await {
            Ok(pause) => {
                Ok(session.run().outcome_of(step).unwrap_or(Outcome::Pending { after: pause.unwrap_or_default() }))
            }
            // Perhaps to a second delivery of this very step: the next call finds out.
            Err(Stop::Failed(failure)) if failure.kind == Kind::HoldLost => {
                Ok(Outcome::Pending { after: Duration::from_secs(1) })
            }
            Err(stop) => outcome(stop),
        }
    }

    /// `--direct`: submits, runs every step and finishes, in this process.
    /// `executions` is asked only about a run that is in this one's way.
    pub async fn carry_out(&self, submission: &Submission, executions: &dyn Executions) -> Report {
        let id = &submission.id;
        let accepted = async {
            let (run, target) = self.run_for(submission).await?;
            match self.start_at_once(id, &run, target.as_ref()).await {
                None => until_answered(|| self.enqueue(id, &run, target.as_ref())).await.map(|()| None),
                session => Ok(session),
            }
        };
        let started = match accepted.await {
            Ok(started) => started,
            Err(failure) => return Report::failed(&id.stack, failure),
        };
        let worked = async {
            let turn = until_answered(|| self.take_turn(id, Step::Begin, Budget::UNLIMITED, executions));
            let turn = if let Some(session) = started { Ok(session) } else { turn.await? };
            let Ok(mut session) = turn else { return Ok(None) };
            session.does_every_step = true;
            while let Some(step) = session.next_step() {
                session.advance(step, Budget::UNLIMITED).await.map_err(Stop::into_failure)?;
            }
            if let Ok(Some(report)) = session.end().await {
                return Ok(Some(report));
            }
            let saved = until_answered(|| session.save()).await;
            saved.map(|()| None).map_err(|unsaved| session.run().error.unwrap_or(unsaved))
        };
        let failure = match worked.await {
            Ok(Some(report)) => return report,
            unended => unended.err(),
        };
        self.finish(id, failure.clone()).await.unwrap_or_else(|unfinished| Report {
            run: Some(id.run.clone()),
            ..Report::failed(&id.stack, failure.unwrap_or(unfinished))
        })
    }
}

fn outcome(stop: Stop) -> Result<Outcome, CloudError> {
    match stop {
        Stop::Failed(failure) => Ok(Outcome::Failed(failure)),
        Stop::NotYet(not_yet) => Err(match not_yet.cause {
            Some(cause) => CloudError::new(&cause.operation, &cause.code, cause.message),
            None => CloudError::new("", NO_REPLY, not_yet.waiting_for),
        }),
    }
}
