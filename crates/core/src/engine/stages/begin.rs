//! `begin` settles what a run works toward, compares that with the cloud, and notes which stages have work.
//!
//! It promises to refuse what is known to fail before anything is written to the cloud. It assumes the stack's lease.

use futures::future::try_join_all;

use crate::engine::api::StackSummary;
use crate::engine::driver::{Budget, Halt};
use crate::engine::failed_runs::widen;
use crate::engine::rollback::all_specs;
use crate::engine::session::{Opening, Session};
use crate::engine::survey::{Fields, Work, findings};
use crate::engine::{refuse_elsewhere, until_answered};
use crate::failure::{Failure, Kind};
use crate::kinds::{DriftAction, Generation, pin};
use crate::lag::Stop;
use crate::ledger::{ItemKey, RUN_LIFETIME, RunKind, Write};
use crate::reconcile::{Attempt, Context, Unrecorded, inherited};
use crate::report::{Change, Status};

impl Session<'_> {
    pub async fn begin(&mut self, budget: Budget) -> Result<Result<(), Halt>, Stop> {
        if !self.generation.pinned {
            match self.beating(until_answered(|| self.set_out())).await? {
                Ok((generation, summary)) => {
                    // A destroy may write it again.
                    (self.generation, self.summary) =
                        (generation, (self.cx.kind != RunKind::Destroy).then_some(summary));
                }
                Err(failure) => return Ok(Err(Halt::Failed(failure))),
            }
        }
        self.beating(self.survey(budget)).await
    }

    /// Settles what the run works toward, and shows it as the stack's latest.
    async fn set_out(&self) -> Result<(Generation, StackSummary), Stop> {
        let (cx, id, identity) = (&self.cx, &self.cx.id, &self.cx.cloud.identity);
        // Whatever its kind, the run must be able to read what it may replace.
        let key = ItemKey::applied(&id.stack);
        let (before, mut applied) = match self.opening.clone() {
            Some(Opening { summary, applied }) => (summary, applied),
            None => futures::try_join!(self.engine.summary_here(&id.stack), cx.ledger.value(&key))?,
        };
        if let Some((applied, before)) = applied.as_mut().zip(before.as_ref().filter(|before| before.run != id.run))
            && self.engine.catch_up(applied, before).await?
        {
            self.lease.put(key, applied, None).await?;
        }
        let (written, mut items) = (&self.generation.spec, Vec::new());
        let generation = match cx.kind {
            RunKind::Apply => {
                refuse_elsewhere(written, identity)?;
                let mut generation = self.engine.settle(cx, written, before.as_ref()).await?;
                // Once the summary shows this run, its plan has been checked.
                let plan = cx.tracker.read().plan.clone().filter(|_| before.as_ref().is_none_or(|it| it.run != id.run));
                if let Some(token) = plan {
                    self.engine.hold_to_plan(cx, &token, written, before.as_ref(), &generation).await?;
                }
                items = self.engine.keep_spec(id, written, &mut generation, applied.as_ref(), before.as_ref());
                generation
            }
            RunKind::Repair => {
                let mut applied: Generation = applied.ok_or_else(|| {
                    Failure::new(Kind::UnknownStack, format!("stack {} has no successful apply to restore", id.stack))
                })?;
                widen(cx, &mut applied).await?;
                self.engine.guardrails.permit(&applied.spec, identity)?;
                applied
            }
            RunKind::Destroy => pin(cx, &self.engine.guardrails, written).await?,
        };
        let summary = match before {
            // A repair does not hide the failure.
            Some(before) if generation.failed_run.is_some() => StackSummary { updated_at_ms: cx.clock.now(), ..before },
            before => StackSummary {
                stack: id.stack.clone(),
                account: identity.account.clone(),
                region: identity.region.clone(),
                status: Status::Running,
                run: id.run.clone(),
                generation: before.as_ref().map_or(0, |before| before.generation),
                drift: before.map(|before| before.drift).unwrap_or_default(),
                updated_at_ms: cx.clock.now(),
            },
        };
        items.push(cx.ledger.item(ItemKey::summary(&id.stack), &summary, None));
        // A pinned target tells a repeat that all of this is done.
        items.push(cx.ledger.item(ItemKey::target(id), &generation, Some(RUN_LIFETIME)));
        // They are the first to be deferred, so one transaction takes them all.
        items.into_iter().for_each(|item| self.lease.defer(item));
        Ok((generation, summary))
    }

    async fn survey(&self, budget: Budget) -> Result<(), Halt> {
        let cx = &self.cx;
        let work = Work::of(cx, &self.generation).map_err(Halt::Failed)?;
        work.refuse_out_of_reach(cx, &self.engine.guardrails).map_err(Halt::Failed)?;
        let fields = Fields::default();
        let assessed = work.assess(cx, budget, &fields).await;
        note_fields(cx, fields);
        // Blank records, so that a destroy knows that the stack is not empty.
        for label in Unrecorded::found(cx).into_iter().filter(|label| cx.record(&label.slot).is_none()) {
            let (key, record) = (ItemKey::record(&cx.id.stack, &label.slot), cx.record_for(&label));
            until_answered(|| self.lease.put(key.clone(), &record, None)).await.map_err(Halt::Failed)?;
        }
        assessed?;
        // A rollback's checks find more that it would lose.
        if inherited::must_keep(cx) {
            work.check(cx, budget).await?;
        }
        if cx.kind == RunKind::Apply && !cx.tracker.read().allow_destroy {
            work.refuse_destruction(cx).map_err(Halt::Failed)?;
        }
        work.check(cx, budget).await?;
        until_answered(|| self.commit_to(&work)).await.map_err(Halt::Failed)?;
        let steps = work.steps(cx);
        cx.tracker.edit(|run| run.steps = steps);
        Ok(())
    }

    /// The checks have passed, so the ledger now goes by the new spec's ids and settings.
    async fn commit_to(&self, work: &Work) -> Result<(), Stop> {
        let (cx, stack) = (&self.cx, &self.cx.id.stack);
        if cx.kind == RunKind::Apply {
            self.engine.register_links(&self.lease, &self.generation.links).await?;
        }
        self.engine.spare_referrers(cx, work, Some(&self.lease)).await?;
        let relabel = work.units.iter().filter_map(|unit| {
            let record = cx.record(&unit.label.slot).filter(|record| record.is_live() && record.label != unit.label)?;
            Some(async move {
                let mut attempt = Attempt::new(cx, &self.lease, record);
                attempt.record.label = unit.label.clone();
                attempt.save().await
            })
        });
        try_join_all(relabel.collect::<Vec<_>>()).await?;
        // From here on no repair may bring back what is being destroyed.
        if cx.kind == RunKind::Destroy {
            let applied = cx.ledger.value(&ItemKey::applied(stack)).await?.unwrap_or_default();
            self.lease.write_all(all_specs(&applied).chain([Write::Delete(ItemKey::applied(stack))]).collect()).await?;
            if let Some(summary) =
                self.engine.summary_here(stack).await?.filter(|summary| summary.drift == DriftAction::Repair)
            {
                self.lease
                    .put(ItemKey::summary(stack), &StackSummary { drift: DriftAction::Report, ..summary }, None)
                    .await?;
            }
        }
        Ok(())
    }
}

/// For the audit trail. What is created or deleted whole needs no list.
fn note_fields(cx: &Context, fields: Fields) {
    let edited =
        findings(cx, fields).into_iter().filter(|(_, it)| matches!(it.change, Change::Update | Change::Replace));
    for (address, resource) in edited {
        let names = resource.fields.into_iter().map(|change| change.field);
        cx.tracker.edit(|run| run.fields.entry(address).or_default().extend(names));
    }
}
