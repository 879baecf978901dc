//! What each step after `begin` does, as tasks for the driver.

use std::collections::BTreeMap;

use futures::FutureExt;

use super::Step;
use super::driver::Task;
use super::survey::Work;
use crate::failure::Stop;
use crate::ledger::{Hold, Phase, RecordKind};
use crate::resources::removal::{self, Fate, Orphan};
use crate::resources::{Job, Scope, Unit};

impl Work {
    /// The step's additions, and for `prune` the settings to unset. They all come before any removal.
    pub fn additions<'a>(&'a self, scope: &'a Scope, hold: &'a Hold, step: Step) -> Vec<Task<'a>> {
        let task = |unit: &'a Unit| {
            let is_surplus = || scope.board.progress(&unit.label.slot, |progress| progress.goal) == Phase::Trimmed;
            let phases: &[Phase] = match (unit.step == step, unit.step.verified_in() == step) {
                (true, true) => &[Phase::Written, Phase::Verified],
                (true, false) => &[Phase::Written],
                (false, true) => &[Phase::Verified],
                _ if step == Step::Prune && is_surplus() => &[Phase::Trimmed],
                _ => return None,
            };
            let after = unit.label.needs.iter().map(String::as_str).collect();
            let attempt = Box::new(move |phase| advance(scope, hold, unit, phase).boxed());
            Some(Task { label: &unit.label, after, phases, attempt })
        };
        self.units.iter().filter_map(task).collect()
    }

    /// The step's removals, each after those of whatever needs it.
    pub fn removals<'a>(&'a self, scope: &'a Scope, hold: &'a Hold, step: Step) -> Vec<Task<'a>> {
        let mut users: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for Orphan { label, .. } in &self.orphans {
            label.needs.iter().for_each(|need| users.entry(need).or_default().push(&label.slot));
        }
        let task = |orphan: &'a Orphan| Task {
            label: &orphan.label,
            after: users.remove(orphan.label.slot.as_str()).unwrap_or_default(),
            phases: &[Phase::Removed],
            attempt: Box::new(move |_| remove(scope, hold, orphan).boxed()),
        };
        self.orphans.iter().filter(|orphan| scope.kind.removes_in(orphan.step()) == step).map(task).collect()
    }
}

async fn advance(scope: &Scope, hold: &Hold, unit: &Unit, phase: Phase) -> Result<(), Stop> {
    let mut job = Job::new(scope, hold, removal::revive(scope.record_for(unit)));
    let result = async {
        match phase {
            Phase::Written => unit.resource.write(&mut job).await,
            Phase::Verified if job.record.verified => Ok(()),
            Phase::Verified => unit.resource.verify(&mut job).await.map(|()| job.record.verified = true),
            _ => {
                if unit.label.kind == RecordKind::Key {
                    removal::remove_twins(&mut job).await?;
                }
                unit.resource.trim(&mut job).await
            }
        }
    };
    let result = result.await;
    if let Some(arn) = job.record.arn.clone() {
        scope.board.update(&unit.label.slot, |progress| progress.arn = Some(arn));
    }
    conclude(job, result).await
}

async fn remove(scope: &Scope, hold: &Hold, orphan: &Orphan) -> Result<(), Stop> {
    let Some(record) = scope.record(&orphan.label.slot).filter(|record| !record.is_settled()) else { return Ok(()) };
    let mut job = Job::new(scope, hold, record);
    if orphan.fate == Fate::Remove {
        removal::begin(&mut job).await?;
    }
    let result = orphan.remove(&mut job).await;
    conclude(job, result).await
}

/// What an attempt learnt is saved however it ended; a refusal by the cloud matters more than a failure to save.
async fn conclude(mut job: Job<'_>, result: Result<(), Stop>) -> Result<(), Stop> {
    let saved = job.save().await;
    if matches!(result, Err(Stop::Failed(_))) { result } else { saved.and(result) }
}
