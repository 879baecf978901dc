//! `finish` ends a run, however it went, and frees its stack.
//!
//! It promises that a run ends once, and that a spec counts as applied only if all of its stages succeeded. What a
//! failed run was after is noted before the stack is free, so no repair can come first.

use crate::engine::api::StackSummary;
use crate::engine::rollback::outdated_specs;
use crate::engine::session::{SavedRun, Session};
use crate::engine::{Engine, until_answered};
use crate::failure::{Failure, Kind};
use crate::kinds::{DriftAction, Generation};
use crate::lag::Stop;
use crate::ledger::run::Run;
use crate::ledger::{
    Commit, Expect, ItemKey, Lease, LeaseState, RENEW_AFTER, RUN_LIFETIME, RunKind, RunRef, Step, Versioned, Write,
};
use crate::report::Report;

/// A run that fails so was not entitled to say what the stack should be.
const REFUSALS: [Kind; 3] = [Kind::NotAllowed, Kind::WrongAccount, Kind::WrongRegion];

impl Engine {
    /// Ends a run and frees its stack. `failure` is one that no step reported: a crash, or an aborted execution.
    /// A run that has ended keeps its result.
    pub async fn finish(&self, id: &RunRef, failure: Option<Failure>) -> Result<Report, Failure> {
        if failure.is_none()
            && let Ok(Some(saved)) = self.ledger().value::<SavedRun>(&ItemKey::run(id)).await
            && let Some(report) = self.end_completed(id, saved).await
        {
            return Ok(report);
        }
        until_answered(|| self.silence(id, failure.as_ref())).await?;
        Ok(until_answered(|| self.try_finish(id, failure.as_ref())).await?.0)
    }

    /// Fails an execution's unfinished run, and returns once no function can be writing for it. Stopping an execution
    /// does not stop its function, and a second copy of a step goes on until it next checks the lease.
    pub(crate) async fn silence(&self, id: &RunRef, failure: Option<&Failure>) -> Result<(), Stop> {
        let (ledger, key) = (self.ledger(), ItemKey::run(id));
        let may_write = |run: &Run| {
            run.execution.is_some() && run.ended_at.is_none() && run.steps.first().is_some_and(|it| *it != Step::Begin)
        };
        loop {
            let held = ledger.lease_item(&id.stack).await?;
            let found = ledger.get::<Run>(&key).await?;
            let Some(found) = found.filter(|it| LeaseState::is_held_by(&held, id) && may_write(&it.value)) else {
                return Ok(());
            };
            // Whoever recorded an error had the lease, so every other copy has lost it.
            if found.value.error.is_some() || self.fail_held(id, held, found, failure).await? {
                tokio::time::sleep(RENEW_AFTER).await;
                return Ok(());
            }
        }
    }

    /// Records the failure and takes the lease, so that the run can neither go on nor start again. False if either
    /// has changed since it was read.
    pub(crate) async fn fail_held(
        &self,
        id: &RunRef,
        held: Option<Versioned<LeaseState>>,
        Versioned { value: run, version }: Versioned<Run>,
        failure: Option<&Failure>,
    ) -> Result<bool, Stop> {
        let (ledger, run) = (self.ledger(), Run { ended_at: None, ..self.ended(run, failure) });
        let failed = Write::Put(ledger.item(ItemKey::run(id), &run, Some(RUN_LIFETIME)), Expect::Version(version));
        Ok(Lease::take(&ledger, id, run.execution, held.as_ref(), Some(failed)).await?.is_some())
    }

    /// Also says whether it was this call that ended the run.
    pub(crate) async fn try_finish(&self, id: &RunRef, failure: Option<&Failure>) -> Result<(Report, bool), Stop> {
        let ledger = self.ledger();
        loop {
            let held = ledger.lease_item(&id.stack).await?;
            let ended = if LeaseState::is_held_by(&held, id) {
                let execution = held.as_ref().and_then(|held| held.value.holder(false)?.execution);
                let Some(lease) = Lease::take(&ledger, id, execution, held.as_ref(), None).await? else { continue };
                let (run, summary, target) = (ItemKey::run(id), ItemKey::summary(&id.stack), ItemKey::target(id));
                let (run, summary, target) =
                    futures::try_join!(ledger.value(&run), ledger.value(&summary), ledger.value(&target))?;
                // The lease of a run that was killed can outlast the run's record.
                let run = run.unwrap_or_else(|| Run::new(RunKind::Apply, self.clock.now()));
                self.end_held(&lease, self.ended(run, failure), summary, target).await?
            } else {
                let found = self.load_run(id).await?;
                if found.value.ended_at.is_some() {
                    return Ok((found.value.report(id, self.clock), false));
                }
                if found.value.began && ledger.is_held_by(id).await? {
                    continue;
                }
                self.end_unheld(id, found, failure).await?
            };
            if let Some(report) = ended {
                return Ok((report, true));
            }
        }
    }

    /// Ends a run that does not have the stack. `None` if the run has changed since it was read.
    pub(crate) async fn end_unheld(
        &self,
        id: &RunRef,
        Versioned { value: run, version }: Versioned<Run>,
        failure: Option<&Failure>,
    ) -> Result<Option<Report>, Stop> {
        let run = self.ended(run, failure);
        let commit = self.ledger().commit(&self.last_writes(id, &run, Expect::Version(version))).await?;
        Ok((commit == Commit::Done).then(|| run.report(id, self.clock)))
    }

    /// Records an ended run's result for the stack, and frees it. `None` if the lease was lost.
    pub(crate) async fn end_held(
        &self,
        lease: &Lease,
        run: Run,
        summary: Option<StackSummary>,
        target: Option<Generation>,
    ) -> Result<Option<Report>, Stop> {
        let (ledger, id) = (&lease.ledger, &lease.id);
        let mut writes = self.last_writes(id, &run, Expect::Anything);
        if let Some(mut summary) = summary {
            if run.error.is_none() && run.kind != RunKind::Repair && summary.run == id.run {
                writes.extend(target.iter().map(|target| self.links_write(&id.stack, &target.links)));
                writes.extend(target.iter().flat_map(outdated_specs));
            }
            let applied = match &run.error {
                _ if run.kind == RunKind::Repair => None,
                None => target.filter(|_| run.kind == RunKind::Apply && summary.run == id.run).inspect(|target| {
                    (summary.generation, summary.drift) = (summary.generation + 1, target.spec.drift);
                }),
                // It was turned away before it set out.
                Some(failure) if summary.run != id.run && (REFUSALS.contains(&failure.kind) || run.plan.is_some()) => {
                    None
                }
                Some(_) => match self.after_failure(id, &run, &mut summary, target.as_ref()).await {
                    // The stack must come free all the same. The next run tries again.
                    Err(Stop::Failed(_)) => None,
                    applied => applied?,
                },
            };
            let applied = applied.map(|applied| ledger.item(ItemKey::applied(&id.stack), &applied, None));
            writes.extend(applied.map(|item| Write::Put(item, Expect::Anything)));
            if summary.run == id.run {
                (summary.status, summary.updated_at_ms) = (run.status(), self.clock.now());
                writes.push(Write::Put(ledger.item(ItemKey::summary(&id.stack), &summary, None), Expect::Anything));
            }
        }
        Ok(lease.free(writes).await?.then(|| run.report(id, self.clock)))
    }

    /// The last successful apply, if there is one, with this failure noted on it and in `summary`.
    async fn after_failure(
        &self,
        id: &RunRef,
        run: &Run,
        summary: &mut StackSummary,
        target: Option<&Generation>,
    ) -> Result<Option<Generation>, Stop> {
        let Some(mut applied) = self.ledger().value(&ItemKey::applied(&id.stack)).await? else { return Ok(None) };
        if summary.run != id.run {
            self.catch_up(&mut applied, summary).await?;
        }
        self.note_failure(&mut applied, id, run, target).await?;
        summary.run.clone_from(&id.run);
        if target.is_none_or(|target| target.spec.drift != DriftAction::Repair) {
            summary.drift = DriftAction::Report;
        }
        Ok(Some(applied))
    }

    pub(crate) fn ended(&self, mut run: Run, failure: Option<&Failure>) -> Run {
        if run.ended_at.is_none() {
            let unfinished = || Failure::new(Kind::Internal, format!("the run was ended before {:?}", run.steps));
            let failure = failure.cloned().or_else(|| (!run.steps.is_empty()).then(unfinished));
            (run.error, run.ended_at) = (run.error.take().or(failure), Some(self.clock.now()));
        }
        run
    }

    fn last_writes(&self, id: &RunRef, run: &Run, expect: Expect) -> Vec<Write> {
        let item = self.ledger().item(ItemKey::run(id), run, Some(RUN_LIFETIME));
        let mut writes = vec![Write::Put(item, expect), Write::Delete(ItemKey::target(id))];
        writes.extend(self.history_write(id, run));
        writes.extend(run.error.as_ref().map(|_| Write::Delete(ItemKey::spec(id))));
        writes
    }
}

impl Session<'_> {
    /// Finishes the run from what this process knows of it, which saves reading that back. `None` if the lease was lost.
    pub async fn end(&self) -> Result<Option<Report>, Stop> {
        let summary = match self.summary.clone() {
            None => self.lease.ledger.value(&ItemKey::summary(&self.cx.id.stack)).await?,
            known => known,
        };
        let run = self.engine.ended(self.run(), None);
        self.engine.end_held(&self.lease, run, summary, Some(self.generation.clone())).await
    }
}
