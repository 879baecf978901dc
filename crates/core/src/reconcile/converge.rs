//! Derives a resource's plan, writes, read-back and removal of dropped settings from its one pure diff.
//!
//! Each write is recorded as an intent first, so that a crash or a lost reply leaves the field in doubt, not forgotten.

use async_trait::async_trait;

use super::attempt::Attempt;
use super::context::Context;
use super::contract::{Assessment, Reconcile};
use super::diff::{Diff, Field, is_blank};
use super::inherited;
use super::ownership::record_adoption;
use crate::lag::{Stop, look_again};
use crate::ledger::record::Record;
use crate::ledger::{EXISTS, Phase, Retired, RunKind, STALE_HORIZON, Written};
use crate::report::Change;

const WRITTEN_AGAIN: &str = "is written again where it seems to agree, since a read may not show the last write yet";

#[async_trait]
pub trait Resource: PartialEq + Send + Sync + 'static {
    type Seen: Send + Sync;
    type Action: Clone + PartialEq + Send + Sync;

    /// Completes "waiting for ... to show".
    const SERVICE: &'static str;
    /// When a policy that the service has bound to a deleted namesake of a role is written again, if it can be so bound.
    const REBINDS_IN: Option<Phase> = None;

    /// Reads the cloud, and refuses a name that someone else's resource holds.
    async fn observe(&self, cx: &Context, record: &Record) -> Result<Self::Seen, Stop>;

    fn diff(&self, cx: &Context, record: &Record, seen: &Self::Seen) -> Diff<Self::Action>;

    /// Tells the record what was seen. It is saved with the intent, before any action.
    async fn prepare(&self, _attempt: &mut Attempt<'_>, _seen: &Self::Seen) -> Result<(), Stop> {
        Ok(())
    }

    /// `fields` names the fields that the action is for.
    async fn perform(
        &self,
        attempt: &mut Attempt<'_>,
        seen: &Self::Seen,
        action: &Self::Action,
        fields: &[&str],
    ) -> Result<(), Stop>;

    /// What must hold beyond reading back.
    async fn usable(&self, _attempt: &mut Attempt<'_>, _seen: &Self::Seen) -> Result<(), Stop> {
        Ok(())
    }

    /// See [`Reconcile::check`].
    async fn refuse_early(&self, _cx: &Context, _record: &Record) -> Result<(), Stop> {
        Ok(())
    }

    /// See [`Reconcile::will_use`].
    async fn will_use(&self, _cx: &Context, _record: &Record) -> Result<Vec<String>, Stop> {
        Ok(Vec::new())
    }

    /// Whether a create call with no reply may have left a second one, for `remove_twins` to find.
    fn may_have_twin(_record: &Record) -> bool {
        false
    }

    async fn remove_twins(_attempt: &mut Attempt<'_>) -> Result<(), Stop> {
        Ok(())
    }

    /// Put before the names of its fields in a plan, where several units share an address.
    fn shown_as(&self, _record: &Record) -> Option<String> {
        None
    }
}

#[async_trait]
impl<R: Resource> Reconcile for R {
    async fn assess(&self, cx: &Context, record: &Record) -> Result<Assessment, Stop> {
        let (_, diff) = look(self, cx, record).await?;
        inherited::note_unsetting(cx, record, &diff);
        let surplus = if cx.kind == RunKind::Repair { &[][..] } else { &diff.surplus };
        let part = self.shown_as(record);
        let differing = diff.wanted.iter().chain(surplus).filter(|field| !field.agrees);
        let fields: Vec<_> = differing.filter_map(|field| diff.shown(field, record, part.as_deref())).collect();
        let change = match (diff.exists, fields.is_empty()) {
            (false, _) => Change::Create,
            // A key that is brought back from pending deletion.
            _ if record.retired == Some(Retired::Deleted) && record.id.is_some() => Change::Create,
            (true, false) => Change::Update,
            (true, true) => Change::None,
        };
        if cx.is_plan() && !record.fields.is_empty() && !cx.reads_are_current(record) && diff.repeats_a_write(record) {
            cx.tracker.note(&record.label.slot, format!("{} {WRITTEN_AGAIN}", record.label.name));
        }
        if cx.is_plan()
            && diff.tags_what_exists()
            && record.id.is_none()
            && record.label.owners.iter().any(|it| it.main)
        {
            cx.tracker.note(&record.label.slot, format!("{} exists, and is adopted", record.label.name));
        }
        let settled = record.is_live() && record.verified && diff.wanted.iter().all(|field| field.is_recorded(record));
        let has_work = change != Change::None || !settled || !surplus.is_empty();
        let has_surplus = !surplus.is_empty() || R::may_have_twin(record);
        Ok(Assessment { change, fields, has_work, has_surplus, ..Assessment::default() })
    }

    async fn will_use(&self, cx: &Context, record: &Record) -> Result<Vec<String>, Stop> {
        Resource::will_use(self, cx, record).await
    }

    async fn check(&self, cx: &Context, record: &Record) -> Result<(), Stop> {
        self.refuse_early(cx, record).await
    }

    async fn write(&self, attempt: &mut Attempt<'_>) -> Result<(), Stop> {
        let (seen, diff) = look(self, attempt.cx, &attempt.record).await?;
        self.prepare(attempt, &seen).await?;
        if diff.tags_what_exists() {
            record_adoption(attempt).await?;
        }
        inherited::note(&mut attempt.record, &diff);
        write_due(self, attempt, &seen, &diff).await?;
        // The gate may only read, so a trust policy that could need writing again is seen through here.
        let may_misbind =
            diff.wanted.iter().any(Field::names_dead_principal) || attempt.cx.needs_remade(&attempt.record);
        if R::REBINDS_IN == Some(Phase::Written) && may_misbind && !attempt.record.verified {
            read_back(self, attempt, true).await?;
        }
        Ok(())
    }

    async fn verify(&self, attempt: &mut Attempt<'_>) -> Result<(), Stop> {
        let seen = read_back(self, attempt, R::REBINDS_IN == Some(Phase::Verified)).await?;
        self.usable(attempt, &seen).await
    }

    async fn trim(&self, attempt: &mut Attempt<'_>) -> Result<(), Stop> {
        R::remove_twins(attempt).await?;
        let seen = self.observe(attempt.cx, &attempt.record).await?;
        let diff = self.diff(attempt.cx, &attempt.record, &seen);
        if !diff.exists {
            return Err(Stop::waiting_for(format!("{} to show it", R::SERVICE)));
        }
        let run = &attempt.cx.id.run;
        let unset = Written { fingerprint: None, run: run.clone() };
        let due: Vec<_> =
            diff.surplus.iter().filter(|field| attempt.record.fields.get(&field.name) != Some(&unset)).collect();
        // The fields stay recorded, as in doubt, until they read back as gone.
        let doubt = Written { fingerprint: None, run: String::new() };
        attempt.record.fields.extend(due.iter().map(|field| (field.name.clone(), doubt.clone())));
        attempt.save().await?;
        for (action, fields) in by_action(&due) {
            let names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
            if let Some(action) = action {
                self.perform(attempt, &seen, action, &names).await?;
            }
            attempt.record.fields.extend(names.iter().map(|name| (name.to_string(), unset.clone())));
            attempt.record.written_at = attempt.cx.clock.now();
        }
        if let Some(field) = diff.surplus.iter().find(|field| !field.agrees) {
            return Err(Stop::waiting_for(format!("{} to drop {}", R::SERVICE, named(self, &attempt.record, field))));
        }
        diff.surplus.iter().for_each(|field| _ = attempt.record.fields.remove(&field.name));
        Ok(())
    }
}

/// Writes what the ledger lacks or the cloud does not show, each after recording the intent.
async fn write_due<R: Resource>(
    resource: &R,
    attempt: &mut Attempt<'_>,
    seen: &R::Seen,
    diff: &Diff<R::Action>,
) -> Result<(), Stop> {
    let run = &attempt.cx.id.run;
    if attempt.cx.reads_are_current(&attempt.record) {
        // A dropped setting agrees with a resource that is missing, and may yet be in what that is made from.
        let unrecorded = |field: &&Field<R::Action>| diff.exists && field.agrees && !field.is_recorded(&attempt.record);
        Vec::from_iter(diff.wanted.iter().filter(unrecorded)).into_iter().for_each(|field| done(attempt, field));
        let unset = diff.surplus.iter().filter(|field| field.agrees && attempt.cx.kind == RunKind::Apply);
        unset.for_each(|field| _ = attempt.record.fields.remove(&field.name));
    }
    let is_due = |field: &&Field<R::Action>| match field.is_recorded(&attempt.record) {
        true => !field.agrees && attempt.record.fields[&field.name].run != *run,
        false => true,
    };
    // A create call asks for everything, also for what this run has written before the resource went out of sight.
    let is_made_anew = diff.wanted.iter().filter(is_due).any(|field| diff.is_set_by_create(field));
    let due: Vec<_> = diff.wanted.iter().filter(|field| is_made_anew || is_due(field)).collect();
    if due.is_empty() {
        return Ok(());
    }

    let before = (attempt.record.fields.clone(), attempt.record.verified);
    // What needs no call gets no intent: after a crash, the doubt would bring on the very call that it was spared.
    for field in due.iter().filter(|field| field.action.is_some() || !field.agrees || field.name == EXISTS) {
        attempt.record.fields.insert(field.name.clone(), Written { fingerprint: None, run: run.clone() });
    }
    (attempt.record.verified, attempt.record.written_at) = (false, attempt.cx.clock.now());
    attempt.defer_save();
    let (mut result, mut touched) = (Ok(()), false);
    for (action, fields) in by_action(&due) {
        let mut may_be_done = false;
        if let (Ok(()), Some(action)) = (&result, action) {
            let names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
            result = resource.perform(attempt, seen, action, &names).await;
            may_be_done = result.as_ref().is_err_and(Stop::outcome_unknown);
        }
        touched |= result.is_ok() || may_be_done;
        for field in fields {
            match before.0.get(&field.name) {
                _ if result.is_ok() => done(attempt, field),
                _ if may_be_done => {}
                // It was plainly refused or never sent, so the intent is void.
                Some(written) => _ = attempt.record.fields.insert(field.name.clone(), written.clone()),
                None => _ = attempt.record.fields.remove(&field.name),
            }
        }
    }
    attempt.record.verified = before.1 && !touched;
    result
}

/// Waits until everything wanted shows.
///
/// A service that lags may bind a policy to a deleted namesake of a role. No waiting mends that, so with `rebinds`
/// such a policy is written again.
async fn read_back<R: Resource>(resource: &R, attempt: &mut Attempt<'_>, rebinds: bool) -> Result<R::Seen, Stop> {
    let seen = resource.observe(attempt.cx, &attempt.record).await?;
    let diff = resource.diff(attempt.cx, &attempt.record, &seen);
    let Some(field) = diff.wanted.iter().find(|field| !field.agrees) else { return Ok(seen) };
    if let Some(action) = field.action.as_ref().filter(|_| rebinds && field.names_dead_principal()) {
        resource.perform(attempt, &seen, action, &[&field.name]).await?;
    }
    Err(Stop::waiting_for(format!("{} to show {}", R::SERVICE, named(resource, &attempt.record, field))))
}

/// Observes and compares. What looks like drift soon after our own write is read again: the best read counts.
async fn look<R: Resource>(resource: &R, cx: &Context, record: &Record) -> Result<(R::Seen, Diff<R::Action>), Stop> {
    let read = async || {
        let seen = resource.observe(cx, record).await?;
        let diff = resource.diff(cx, record, &seen);
        Ok::<_, Stop>((seen, diff))
    };
    let may_be_stale = record.verified && cx.is_within(record.written_at, STALE_HORIZON);
    let drift = |(_, diff): &(R::Seen, Diff<R::Action>)| diff.drifted(record);
    let better = |best| async { Ok(std::cmp::min_by_key(best, read().await?, drift)) };
    look_again(read().await?, |best| may_be_stale && drift(best) > 0, better).await
}

fn done<A>(attempt: &mut Attempt<'_>, field: &Field<A>) {
    let written = Written { fingerprint: Some(field.fingerprint.clone()), run: attempt.cx.id.run.clone() };
    attempt.record.fields.insert(field.name.clone(), written);
    if is_blank(&field.to) {
        attempt.record.inherited.remove(&field.name);
    }
}

/// In the order in which each action first appears.
fn by_action<'a, A: PartialEq>(fields: &[&'a Field<A>]) -> Vec<(&'a Option<A>, Vec<&'a Field<A>>)> {
    let mut groups: Vec<(&Option<A>, Vec<_>)> = Vec::new();
    for &field in fields {
        match groups.iter_mut().find(|(action, _)| **action == field.action) {
            Some((_, group)) => group.push(field),
            None => groups.push((&field.action, vec![field])),
        }
    }
    groups
}

fn named<R: Resource>(resource: &R, record: &Record, field: &Field<R::Action>) -> String {
    match (resource.shown_as(record), field.name.as_str()) {
        (Some(part), _) => part,
        (None, EXISTS) => record.label.name.clone(),
        (None, name) => format!("the {name} of {}", record.label.name),
    }
}
