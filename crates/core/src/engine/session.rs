//! A run while this process holds its stack.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures::future::try_join_all;
use tokio::sync::watch;

use super::board::Board;
use super::driver::{Budget, Halt, drive};
use super::pinning::pin;
use super::survey::{Fields, Work};
use super::{Engine, RunKind, RunRef, StackSummary, Step, until_answered};
use crate::failure::{Failure, Kind, Stop};
use crate::ledger::{Generation, Hold, ItemKey, RUN_LIFETIME, Run};
use crate::report::Status;
use crate::resources::Scope;
use crate::spec::DriftAction;

const DISPLAY_TICK: Duration = Duration::from_millis(100);
const SAVE_PERIOD: Duration = Duration::from_secs(1);
/// A larger run is saved less often, so that saving costs no more than the work.
const SAVE_PERIOD_PER_SLOT: Duration = Duration::from_millis(5);

pub struct Session<'a> {
    engine: &'a Engine,
    hold: Hold,
    scope: Scope,
    generation: Generation,
    /// The board's revision in the ledger, and since when. They outlive a step, or short steps would never be saved.
    saved_revision: AtomicU64,
    saved_at: AtomicU64,
}

impl<'a> Session<'a> {
    /// Reads the run's state, now that nobody else can change it.
    pub async fn open(engine: &'a Engine, hold: Hold) -> Result<Self, Stop> {
        let (ledger, id) = (&hold.ledger, &hold.id);
        let target = ItemKey::target(id);
        let (run, generation, records) =
            futures::try_join!(engine.load_run(id), ledger.value(&target), ledger.records(&id.stack))?;
        let board = Board::new(run.value, engine.clock);
        let scope = Scope::new(engine.cloud.clone(), ledger.clone(), id.clone(), board, records);
        let (saved_revision, saved_at) = (scope.board.revision().into(), engine.clock.now().into());
        Ok(Self { engine, hold, scope, generation: generation.unwrap_or_default(), saved_revision, saved_at })
    }

    pub fn next_step(&self) -> Option<Step> {
        let run = self.scope.board.read();
        run.steps.first().copied().filter(|_| run.error.is_none())
    }

    pub fn run(&self) -> Run {
        self.scope.board.read().clone()
    }

    /// Works on the step. The result is on the board; the pause, if any, is how long to wait before going on.
    pub async fn advance(&mut self, step: Step, budget: Budget) -> Result<Option<Duration>, Stop> {
        let result = match step {
            _ if self.scope.board.read().outcome_of(step).is_some() => return Ok(None),
            Step::Begin => self.begin(budget).await?,
            _ => self.beating(self.stage(step, budget)).await?,
        };
        let pause = self.scope.board.edit(|run| match result {
            Ok(()) => {
                run.steps.retain(|left| *left != step);
                Ok(None)
            }
            Err(Halt::Pending(after)) => Ok(Some(after)),
            Err(Halt::Failed(failure)) if failure.kind == Kind::HoldLost => Err(failure),
            Err(Halt::Failed(failure)) => {
                run.error = Some(failure);
                Ok(None)
            }
        })?;
        self.publish();
        Ok(pause)
    }

    pub async fn save(&self) -> Result<(), Stop> {
        self.hold.put(ItemKey::run(&self.scope.id), &self.run(), Some(RUN_LIFETIME)).await
    }

    async fn stage(&self, step: Step, budget: Budget) -> Result<(), Halt> {
        let (scope, hold) = (&self.scope, &self.hold);
        let work = Work::of(scope, &self.generation).map_err(Halt::Failed)?;
        drive(&scope.board, scope.clock, budget, work.additions(scope, hold, step)).await?;
        drive(&scope.board, scope.clock, budget, work.removals(scope, hold, step)).await
    }

    async fn begin(&mut self, budget: Budget) -> Result<Result<(), Halt>, Stop> {
        if !self.generation.pinned {
            match self.beating(until_answered(|| self.set_out())).await? {
                Ok(generation) => self.generation = generation,
                Err(failure) => return Ok(Err(Halt::Failed(failure))),
            }
        }
        self.beating(self.survey(budget)).await
    }

    /// Settles what the run works toward, and shows it as the stack's latest.
    async fn set_out(&self) -> Result<Generation, Stop> {
        let (scope, id, identity) = (&self.scope, &self.scope.id, &self.scope.cloud.identity);
        let before = self.engine.summary_here(&id.stack).await?;
        // Whatever its kind, the run must be able to read what it may replace.
        let applied = scope.ledger.value(&ItemKey::applied(&id.stack)).await?;
        let generation = match scope.kind {
            RunKind::Apply => {
                super::refuse_elsewhere(&self.generation.spec, identity)?;
                pin(scope, &self.engine.guardrails, &self.generation.spec).await?
            }
            RunKind::Repair => applied.ok_or_else(|| {
                Failure::new(Kind::UnknownStack, format!("stack {} has no successful apply to restore", id.stack))
            })?,
            RunKind::Destroy => Generation { pinned: true, ..Generation::default() },
        };
        if scope.kind != RunKind::Destroy {
            self.engine.guardrails.check(&generation.spec, identity)?;
        }
        let summary = StackSummary {
            stack: id.stack.clone(),
            account: identity.account.clone(),
            region: identity.region.clone(),
            status: Status::Running,
            run: id.run.clone(),
            generation: before.as_ref().map_or(0, |before| before.generation),
            drift: before.map(|before| before.drift).unwrap_or_default(),
            updated_at_ms: scope.clock.now(),
        };
        // The summary goes first: a pinned target tells a repeat that all of this is done.
        self.hold.put(ItemKey::summary(&id.stack), &summary, None).await?;
        self.hold.put(ItemKey::target(id), &generation, Some(RUN_LIFETIME)).await?;
        Ok(generation)
    }

    async fn survey(&self, budget: Budget) -> Result<(), Halt> {
        let scope = &self.scope;
        let work = Work::of(scope, &self.generation).map_err(Halt::Failed)?;
        work.assess(scope, budget, &Fields::default()).await?;
        if scope.kind == RunKind::Apply && !scope.board.read().allow_destroy {
            work.refuse_destruction().map_err(Halt::Failed)?;
        }
        work.check(scope, budget).await?;
        until_answered(|| self.commit_to(&work)).await.map_err(Halt::Failed)?;
        let steps = work.steps(scope);
        scope.board.edit(|run| run.steps = steps);
        Ok(())
    }

    /// The checks have passed, so the ledger now goes by the new spec's ids and settings.
    async fn commit_to(&self, work: &Work) -> Result<(), Stop> {
        let (scope, stack) = (&self.scope, &self.scope.id.stack);
        let relabel = work.units.iter().filter_map(|unit| {
            let record =
                scope.record(&unit.label.slot).filter(|record| record.is_live() && record.label != unit.label)?;
            Some(async move {
                let mut job = crate::resources::Job::new(scope, &self.hold, record);
                job.record.label = unit.label.clone();
                job.save().await
            })
        });
        try_join_all(relabel.collect::<Vec<_>>()).await?;
        // From here on no repair may bring back what is being destroyed.
        if scope.kind == RunKind::Destroy {
            self.hold.write(crate::ledger::Write::Delete(ItemKey::applied(stack))).await?;
            if let Some(summary) =
                self.engine.summary_here(stack).await?.filter(|summary| summary.drift == DriftAction::Repair)
            {
                self.hold
                    .put(ItemKey::summary(stack), &StackSummary { drift: DriftAction::Report, ..summary }, None)
                    .await?;
            }
        }
        Ok(())
    }

    fn publish(&self) {
        if let Some(on_progress) = &self.engine.on_progress {
            let report = self.scope.board.read().report(&self.scope.id, self.scope.clock);
            on_progress(&report);
        }
    }

    /// Does `work` while renewing the hold and showing progress. Losing the hold ends it at once.
    async fn beating<T>(&self, work: impl Future<Output = T>) -> Result<T, Stop> {
        let (finished, mut is_finished) = watch::channel(false);
        let work = async {
            let result = work.await;
            finished.send_replace(true);
            Ok(result)
        };
        let board = &self.scope.board;
        let tick = if self.engine.on_progress.is_some() { DISPLAY_TICK } else { SAVE_PERIOD };
        // The beat is never cut off in mid-write, which could land after a later one.
        let beat = async {
            let mut shown = board.revision();
            loop {
                let revision = board.revision();
                if std::mem::replace(&mut shown, revision) != revision {
                    self.publish();
                }
                let period = SAVE_PERIOD.max(SAVE_PERIOD_PER_SLOT * board.read().progress.len() as u32);
                let is_due = !self.scope.is_within(self.saved_at.load(Relaxed), period);
                let result = if is_due && self.saved_revision.swap(revision, Relaxed) != revision {
                    self.saved_at.store(self.scope.clock.now(), Relaxed);
                    self.save().await
                } else {
                    self.hold.keep().await
                };
                if let Err(stop @ Stop::Failed(_)) = result {
                    return Err(stop);
                }
                if tokio::time::timeout(tick, is_finished.changed()).await.is_ok() {
                    return Ok(());
                }
            }
        };
        futures::try_join!(work, beat).map(|(result, ())| result)
    }
}

impl RunRef {
    /// Stands in for a run where there is none: in a plan or a drift check.
    pub(crate) fn none(stack: &str) -> Self {
        Self { stack: stack.into(), run: String::new() }
    }
}
