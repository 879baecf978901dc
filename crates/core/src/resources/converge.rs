//! Turns a resource's diff into its plan, its writes and its read-back.

use async_trait::async_trait;

use super::diff::{Diff, Field};
use super::{Assessment, Job, Managed, Scope};
use crate::engine::RunKind;
use crate::failure::Stop;
use crate::ledger::{EXISTS, Record, RecordKind, Retired, STALE_HORIZON, Written};
use crate::polling::look_again;
use crate::report::Change;

#[async_trait]
pub trait Resource: Send + Sync {
    type Seen: Send + Sync;
    type Action: Clone + PartialEq + Send + Sync;

    /// Completes "waiting for ... to show".
    const SERVICE: &'static str;

    /// Reads the cloud, and refuses a name that someone else's resource holds.
    async fn observe(&self, scope: &Scope, record: &Record) -> Result<Self::Seen, Stop>;

    fn diff(&self, scope: &Scope, record: &Record, seen: &Self::Seen) -> Diff<Self::Action>;

    /// Tells the record what was seen. It is saved with the intent, before any action.
    async fn prepare(&self, _job: &mut Job<'_>, _seen: &Self::Seen) -> Result<(), Stop> {
        Ok(())
    }

    /// `fields` names the fields that the action is for.
    async fn perform(
        &self,
        job: &mut Job<'_>,
        seen: &Self::Seen,
        action: &Self::Action,
        fields: &[&str],
    ) -> Result<(), Stop>;

    /// What must hold beyond reading back.
    async fn usable(&self, _job: &mut Job<'_>, _seen: &Self::Seen) -> Result<(), Stop> {
        Ok(())
    }

    /// See [`Managed::check`].
    async fn refuse_early(&self, _scope: &Scope, _record: &Record) -> Result<(), Stop> {
        Ok(())
    }

    /// Put before the names of its fields in a plan, where several units share an address.
    fn shown_as(&self, _record: &Record) -> Option<String> {
        None
    }
}

#[async_trait]
impl<R: Resource> Managed for R {
    async fn assess(&self, scope: &Scope, record: &Record) -> Result<Assessment, Stop> {
        let (_, diff) = look(self, scope, record).await?;
        let surplus = if scope.kind == RunKind::Repair { &[][..] } else { &diff.surplus };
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
        let settled = record.is_live() && record.verified && diff.wanted.iter().all(|field| field.is_recorded(record));
        let has_work = change != Change::None || !settled || !surplus.is_empty();
        Ok(Assessment { change, fields, has_work, has_surplus: !surplus.is_empty(), ..Assessment::default() })
    }

    async fn check(&self, scope: &Scope, record: &Record) -> Result<(), Stop> {
        self.refuse_early(scope, record).await
    }

    async fn write(&self, job: &mut Job<'_>) -> Result<(), Stop> {
        let (seen, diff) = look(self, job.scope, &job.record).await?;
        self.prepare(job, &seen).await?;
        write_due(self, job, &seen, &diff).await?;
        // The gate may only read, so a trust policy that could need writing again is seen through here.
        let may_misbind = diff.wanted.iter().any(Field::names_dead_principal) || job.scope.needs_remade(&job.record);
        if job.record.label.kind == RecordKind::Role && may_misbind && !job.record.verified {
            read_back(self, job, true).await?;
        }
        Ok(())
    }

    async fn verify(&self, job: &mut Job<'_>) -> Result<(), Stop> {
        let rebinds = job.record.label.kind == RecordKind::Key;
        let seen = read_back(self, job, rebinds).await?;
        self.usable(job, &seen).await
    }

    async fn trim(&self, job: &mut Job<'_>) -> Result<(), Stop> {
        let seen = self.observe(job.scope, &job.record).await?;
        let diff = self.diff(job.scope, &job.record, &seen);
        if !diff.exists {
            return Err(Stop::waiting_for(format!("{} to show it", R::SERVICE)));
        }
        let run = &job.scope.id.run;
        let unset = Written { fingerprint: None, run: run.clone() };
        let due: Vec<_> = diff.surplus.iter().filter(|field| job.record.fields[&field.name] != unset).collect();
        // The fields stay recorded, as in doubt, until they read back as gone.
        let doubt = Written { fingerprint: None, run: String::new() };
        job.record.fields.extend(due.iter().map(|field| (field.name.clone(), doubt.clone())));
        job.save().await?;
        for (action, fields) in by_action(&due) {
            let names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
            if let Some(action) = action {
                self.perform(job, &seen, action, &names).await?;
            }
            job.record.fields.extend(names.iter().map(|name| (name.to_string(), unset.clone())));
            job.record.written_at = job.scope.clock.now();
        }
        if let Some(field) = diff.surplus.iter().find(|field| !field.agrees) {
            return Err(Stop::waiting_for(format!("{} to drop {}", R::SERVICE, named(self, &job.record, field))));
        }
        diff.surplus.iter().for_each(|field| _ = job.record.fields.remove(&field.name));
        Ok(())
    }
}

/// Writes what the ledger lacks or the cloud does not show, each after recording the intent.
async fn write_due<R: Resource>(
    resource: &R,
    job: &mut Job<'_>,
    seen: &R::Seen,
    diff: &Diff<R::Action>,
) -> Result<(), Stop> {
    let run = &job.scope.id.run;
    // Nothing of ours can be stale on a resource that we have never written to.
    if job.record.adopted && job.record.fields.is_empty() {
        diff.wanted.iter().filter(|field| field.agrees).for_each(|field| done(job, field));
    }
    let is_due = |field: &&Field<R::Action>| match field.is_recorded(&job.record) {
        true => !field.agrees && job.record.fields[&field.name].run != *run,
        false => true,
    };
    // A create call asks for everything, also for what this run has written before the resource went out of sight.
    let is_made_anew = diff.wanted.iter().filter(is_due).any(|field| diff.is_set_by_create(field));
    let due: Vec<_> = diff.wanted.iter().filter(|field| is_made_anew || is_due(field)).collect();
    if due.is_empty() {
        return Ok(());
    }

    let before = (job.record.fields.clone(), job.record.verified);
    for field in &due {
        job.record.fields.insert(field.name.clone(), Written { fingerprint: None, run: run.clone() });
    }
    (job.record.verified, job.record.written_at) = (false, job.scope.clock.now());
    let mut result = job.save().await.map_err(Stop::before_sending);
    let mut touched = false;
    for (action, fields) in by_action(&due) {
        let mut may_be_done = false;
        if let (Ok(()), Some(action)) = (&result, action) {
            let names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
            result = resource.perform(job, seen, action, &names).await;
            may_be_done = result.as_ref().is_err_and(Stop::outcome_unknown);
        }
        touched |= result.is_ok() || may_be_done;
        for field in fields {
            match before.0.get(&field.name) {
                _ if result.is_ok() => done(job, field),
                _ if may_be_done => {}
                // It was plainly refused or never sent, so the intent is void.
                Some(written) => _ = job.record.fields.insert(field.name.clone(), written.clone()),
                None => _ = job.record.fields.remove(&field.name),
            }
        }
    }
    job.record.verified = before.1 && !touched;
    result
}

/// Waits until everything wanted shows.
///
/// A service that lags may bind a policy to a deleted namesake of a role. No waiting mends that, so with `rebinds`
/// such a policy is written again.
async fn read_back<R: Resource>(resource: &R, job: &mut Job<'_>, rebinds: bool) -> Result<R::Seen, Stop> {
    let seen = resource.observe(job.scope, &job.record).await?;
    let diff = resource.diff(job.scope, &job.record, &seen);
    let Some(field) = diff.wanted.iter().find(|field| !field.agrees) else { return Ok(seen) };
    if let Some(action) = field.action.as_ref().filter(|_| rebinds && field.names_dead_principal()) {
        resource.perform(job, &seen, action, &[&field.name]).await?;
    }
    Err(Stop::waiting_for(format!("{} to show {}", R::SERVICE, named(resource, &job.record, field))))
}

/// Observes and compares. What looks like drift soon after our own write is read again: the best read counts.
async fn look<R: Resource>(resource: &R, scope: &Scope, record: &Record) -> Result<(R::Seen, Diff<R::Action>), Stop> {
    let read = async || {
        let seen = resource.observe(scope, record).await?;
        let diff = resource.diff(scope, record, &seen);
        Ok::<_, Stop>((seen, diff))
    };
    let may_be_stale = record.verified && scope.is_within(record.written_at, STALE_HORIZON);
    let drift = |(_, diff): &(R::Seen, Diff<R::Action>)| diff.drifted(record);
    let better = |best| async { Ok(std::cmp::min_by_key(best, read().await?, drift)) };
    look_again(read().await?, |best| may_be_stale && drift(best) > 0, better).await
}

fn done<A>(job: &mut Job<'_>, field: &Field<A>) {
    let written = Written { fingerprint: Some(field.fingerprint.clone()), run: job.scope.id.run.clone() };
    job.record.fields.insert(field.name.clone(), written);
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
