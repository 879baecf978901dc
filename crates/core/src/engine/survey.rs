//! Reads the cloud against a spec, and says what differs. A plan, a drift check and `begin` are all this.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use serde::Serialize;
use serde_json::json;

use super::driver::{Budget, Halt, Task, drive};
use crate::arn::Arn;
use crate::clock::millis;
use crate::failure::{Failure, Kind};
use crate::guardrails::Guardrails;
use crate::kinds::{Generation, Lookup, Unit, kind_of, units};
use crate::lag::Stop;
use crate::ledger::record::{Label, Record};
use crate::ledger::{Owner, Phase, RunKind, Step};
use crate::reconcile::{Assessment, Context, Orphan, Removals, Unrecorded, orphans};
use crate::report::{Change, FieldChange, ResourceReport, Status};

/// What a run is to bring about, and what it is to remove.
#[derive(Default)]
pub struct Work {
    pub units: Vec<Unit>,
    pub orphans: Vec<Orphan>,
    /// A change to the stack's own `drift`.
    drift: Option<FieldChange>,
}

/// The address under which the stack's own settings are shown.
const STACK: &str = "stack";

/// By address.
pub type Fields = Mutex<BTreeMap<String, Vec<FieldChange>>>;

impl Work {
    pub fn of(cx: &Context, generation: &Generation) -> Result<Self, Failure> {
        let mut built = units(generation, &cx.cloud.identity)?;
        if generation.failed_run.is_some() {
            built.units.retain(|unit| !generation.left_alone.contains(&unit.label.slot));
            // The failed run may have set `retain`, or moved an id.
            for unit in &mut built.units {
                if let Some(record) = cx.record(&unit.label.slot).filter(|record| record.is_live()) {
                    unit.label = record.label;
                }
            }
        }
        *cx.later.lock().expect("no panic under the lock") = built.later;
        let wanted = built.units.iter().map(|unit| &unit.label.slot).collect();
        let mut orphans = match cx.kind {
            RunKind::Repair => Vec::new(),
            _ => orphans(cx, &wanted, &generation.in_use, &generation.lingering, kind_of),
        };
        // What the spec has dropped has no line of its own on which to raise its timeout. A destroy's is exact.
        if let Some(timeout_ms) = generation.spec.timeout.map(|timeout| millis(timeout.0)) {
            for Orphan { label, .. } in &mut orphans {
                label.timeout_ms =
                    if cx.kind == RunKind::Destroy { timeout_ms } else { label.timeout_ms.max(timeout_ms) };
            }
        }
        Removals::set(cx, &orphans);
        let before = generation.drift_before.filter(|_| cx.kind == RunKind::Apply);
        let drift = before.and_then(|before| setting("drift", before, generation.spec.drift));
        Ok(Self { units: built.units, orphans, drift })
    }

    /// Puts every resource on the tracker with its change, and its differing fields into `fields`.
    pub async fn assess(&self, cx: &Context, budget: Budget, fields: &Fields) -> Result<(), Halt> {
        self.enter(cx, fields);
        // A name that is taken does not stop the others from being read, so that a lost ledger shows as that.
        let taken = &Mutex::new(None);
        let deferring = move |label: &Label, result| match result {
            Err(Stop::Failed(failure @ Failure { kind: Kind::NameTaken, .. })) => {
                let failure = label.owners.iter().fold(failure, |failure, owner| failure.at(&owner.address));
                taken.lock().expect("no panic under the lock").get_or_insert(failure);
                Ok(())
            }
            result => result,
        };
        let units = self.units.iter().map(|unit| {
            Task::alone(&unit.label, &[Phase::Assessed], move || async move {
                deferring(&unit.label, assess(cx, unit, fields).await)
            })
        });
        let orphans = self.orphans.iter().map(|orphan| {
            Task::alone(&orphan.label, &[Phase::Assessed], move || async move {
                let assessed = orphan.assess(cx).await.map(|shown| show(fields, &orphan.label, &shown));
                deferring(&orphan.label, assessed)
            })
        });
        let assessed = drive(&cx.tracker, cx.clock, budget, units.chain(orphans).collect()).await;
        match (taken.lock().expect("no panic under the lock").take(), Unrecorded::found(cx).as_slice()) {
            (None, _) => assessed,
            (Some(failure), []) => Err(Halt::Failed(failure)),
            (_, unrecorded) => Err(Halt::Failed(Unrecorded::failure(unrecorded))),
        }
    }

    /// Refuses what is known to fail, before anything is written.
    pub async fn check(&self, cx: &Context, budget: Budget) -> Result<(), Halt> {
        let passed = &Mutex::new(BTreeSet::new());
        let units =
            self.units.iter().map(|it| Task::alone(&it.label, &[Phase::Checked], move || check(cx, it, passed)));
        let orphans = self.orphans.iter().map(|it| Task::alone(&it.label, &[Phase::Checked], move || it.check(cx)));
        drive(&cx.tracker, cx.clock, budget, units.chain(orphans).collect()).await
    }

    pub fn refuse_destruction(&self, cx: &Context) -> Result<(), Failure> {
        let doomed = self.orphans.iter().filter(|orphan| cx.tracker.progress(&orphan.label.slot, |it| it.destructive));
        let addresses: Vec<_> =
            doomed.flat_map(|orphan| &orphan.label.owners).map(|owner| owner.address.as_str()).collect();
        let lost = Vec::from_iter(cx.tracker.read().loses.clone());
        let deleted = format!(
            "this would delete or replace {}; use --allow-destroy if that is meant, or moved_from if an id was renamed",
            addresses.join(", ")
        );
        let unset = format!(
            "this rollback would remove what was there before the stack named it, and cannot put the old values back:\n{}\n\
             write those values into the spec and apply it, or use --allow-destroy to remove them",
            lost.join("\n")
        );
        let refusal = |message| Failure::new(Kind::DestroyNotAllowed, message);
        match (addresses.first(), lost.is_empty()) {
            (None, true) => Ok(()),
            (None, false) => Err(refusal(unset)),
            (Some(first), true) => Err(refusal(deleted).at(first)),
            (Some(first), false) => Err(refusal(format!("{deleted}\n{unset}")).at(first)),
        }
    }

    /// A deployment may not even untag what lies outside its path, and would stop halfway.
    pub fn refuse_out_of_reach(&self, cx: &Context, guardrails: &Guardrails) -> Result<(), Failure> {
        let Some(prefix) = &guardrails.role_path else { return Ok(()) };
        let is_outside = |arn: &String| Arn::parse(arn).is_some_and(|arn| !arn.path().starts_with(prefix));
        let placed = self.orphans.iter().filter(|it| it.is_shown && it.label.kind.has_path());
        let outside = placed.filter_map(|it| Some((cx.record(&it.label.slot)?.arn.filter(is_outside)?, it))).next();
        let Some((arn, orphan)) = outside else { return Ok(()) };
        let message =
            format!("this deployment may not touch {arn}, which is outside its RolePath {prefix}; use --direct");
        Err(orphan.label.owners.iter().fold(Failure::new(Kind::NotAllowed, message), |it, owner| it.at(&owner.address)))
    }

    /// Marks as done the units that nothing in this run can affect, and gives the steps that the others need.
    pub fn steps(&self, cx: &Context) -> Vec<Step> {
        let mut users: BTreeMap<&String, Vec<&Unit>> = BTreeMap::new();
        for unit in &self.units {
            unit.label.needs.iter().for_each(|need| users.entry(need).or_default().push(unit));
        }
        let has_work = |unit: &&Unit| cx.tracker.progress(&unit.label.slot, |progress| progress.has_work);
        let (mut affected, mut unvisited) = (BTreeSet::new(), self.units.iter().filter(has_work).collect::<Vec<_>>());
        let mut steps = BTreeSet::new();
        while let Some(unit) = unvisited.pop() {
            if affected.insert(&unit.label.slot) {
                unvisited.extend(users.get(&unit.label.slot).into_iter().flatten());
                steps.extend([unit.step, unit.step.verified_in()]);
            }
        }
        for unit in &self.units {
            cx.tracker.update(&unit.label.slot, |progress| {
                steps.extend((progress.goal == Phase::Trimmed).then_some(Step::Prune));
                if !affected.contains(&unit.label.slot) {
                    progress.phase = Phase::Verified;
                }
            });
        }
        steps.extend(self.orphans.iter().map(|orphan| cx.kind.removes_in(orphan.kind.properties().removed_in)));
        cx.kind.steps().iter().copied().filter(|step| steps.contains(step)).collect()
    }

    fn enter(&self, cx: &Context, fields: &Fields) {
        let mains =
            |label: &Label| label.owners.iter().filter(|owner| owner.main).map(|owner| owner.address.clone()).collect();
        for unit in self.units.iter().filter(|unit| !cx.tracker.read().progress.contains_key(&unit.label.slot)) {
            let arn = unit.arn.clone().or_else(|| cx.record(&unit.label.slot)?.arn);
            cx.tracker.update(&unit.label.slot, |progress| {
                (progress.goal, progress.names, progress.arn) = (Phase::Verified, mains(&unit.label), arn);
                progress.changes = unit.label.changes(Change::None);
            });
        }
        let roles = self.units.iter().filter(|unit| unit.label.kind.is_role());
        let roles: BTreeSet<_> = roles.map(|role| &role.label.slot).collect();
        for unit in self.units.iter().filter(|unit| kind_of(unit.label.kind).properties().consumes_roles) {
            for role in unit.label.needs.iter().filter(|slot| roles.contains(slot)) {
                cx.tracker.update(role, |progress| {
                    if !progress.consumers.contains(&unit.label.slot) {
                        progress.consumers.push(unit.label.slot.clone());
                    }
                });
            }
        }
        for orphan in &self.orphans {
            let arn = cx.record(&orphan.label.slot).and_then(|record| record.arn);
            cx.tracker.update(&orphan.label.slot, |progress| {
                progress.goal = Phase::Removed;
                if orphan.is_shown {
                    (progress.names, progress.arn) = (mains(&orphan.label), arn);
                }
            });
        }
        if let Some(drift) = &self.drift {
            cx.tracker.update(STACK, |progress| progress.changes = [(STACK.into(), Change::Update)].into());
            fields.lock().expect("no panic under the lock").insert(STACK.into(), vec![drift.clone()]);
        }
    }
}

impl Step {
    /// The step that reads back what this one writes.
    fn verified_in(self) -> Self {
        match self {
            Self::CreateRole => Self::WaitPropagated,
            Self::CreateLatePolicies => Self::WaitLatePolicies,
            step => step,
        }
    }
}

impl RunKind {
    /// The step of this kind of run that does the work of a destroy's `step`.
    pub(super) fn removes_in(self, step: Step) -> Step {
        if self == Self::Destroy || step == Step::GrantGcp { step } else { Step::Prune }
    }
}

fn setting<T: Serialize + PartialEq>(field: &str, from: T, to: T) -> Option<FieldChange> {
    (from != to).then(|| FieldChange { field: field.into(), from: json!(from), to: json!(to) })
}

fn show(fields: &Fields, label: &Label, shown: &[FieldChange]) {
    let mut fields = fields.lock().expect("no panic under the lock");
    for owner in &label.owners {
        // A group and its template have one name, and leave the stack in the same words.
        let all = fields.entry(owner.address.clone()).or_default();
        all.extend(Vec::from_iter(shown.iter().filter(|field| !all.contains(field)).cloned()));
    }
}

async fn assess(cx: &Context, unit: &Unit, fields: &Fields) -> Result<(), Stop> {
    let record = cx.record_for(&unit.label);
    let assessment = match unit.resource.assess(cx, &record).await {
        // To a drift check, a namesake in the place of what was applied is drift like any other.
        Err(Stop::Failed(failure)) if cx.is_drift_check() && failure.kind == Kind::NameTaken => {
            cx.tracker.note(&unit.label.slot, failure.message);
            Assessment { change: Change::Replace, ..Assessment::default() }
        }
        assessment => assessment?,
    };
    let mut changes = unit.label.changes(assessment.change);
    show(fields, &unit.label, &assessment.fields);
    // Settings that only the ledger holds. A unit with entries shows those of each itself.
    let is_compared = |old: &Record| old.is_live() && cx.kind == RunKind::Apply && assessment.by_address.is_empty();
    if let (Some(Record { label: old, .. }), new) = (cx.record(&unit.label.slot).filter(is_compared), &unit.label) {
        let window = setting("deletion_window_days", old.deletion_window_days, new.deletion_window_days);
        let settings = Vec::from_iter(setting("retain", old.retain, new.retain).into_iter().chain(window));
        for Owner { address, .. } in new.owners.iter().filter(|owner| owner.main && !settings.is_empty()) {
            fields
                .lock()
                .expect("no panic under the lock")
                .entry(address.clone())
                .or_default()
                .extend(settings.clone());
            changes.entry(address.clone()).and_modify(|change| {
                if *change == Change::None {
                    *change = Change::Update
                }
            });
        }
    }
    for (address, (change, shown)) in assessment.by_address {
        fields.lock().expect("no panic under the lock").entry(address.clone()).or_default().extend(shown);
        changes.insert(address, change);
    }
    cx.tracker.update(&unit.label.slot, |progress| {
        (progress.changes, progress.has_work) = (changes, assessment.has_work);
        if cx.kind == RunKind::Apply && assessment.has_surplus {
            progress.goal = Phase::Trimmed;
        }
    });
    Ok(())
}

async fn check(cx: &Context, unit: &Unit, passed: &Mutex<BTreeSet<Lookup>>) -> Result<(), Stop> {
    let (record, passed) = (cx.record_for(&unit.label), || passed.lock().expect("no panic under the lock"));
    unit.resource.check(cx, &record).await?;
    if cx.tracker.progress(&unit.label.slot, |progress| progress.has_work) {
        for lookup in &unit.lookups {
            if !passed().contains(lookup) {
                lookup.check(cx, &record).await?;
                passed().insert(lookup.clone());
            }
        }
    }
    Ok(())
}

/// What a survey has found, as a plan shows it.
pub fn findings(cx: &Context, fields: Fields) -> BTreeMap<String, ResourceReport> {
    let mut fields = fields.into_inner().expect("no panic under the lock");
    let mut resources = cx.tracker.read().resources(cx.clock.now());
    for (address, resource) in &mut resources {
        (resource.status, resource.waiting_for, resource.last_answer) = (Status::Planned, None, None);
        resource.fields = fields.remove(address).unwrap_or_default();
        resource.fields.sort_by(|a, b| a.field.cmp(&b.field));
    }
    resources
}
