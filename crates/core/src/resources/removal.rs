//! What becomes of the records that a spec no longer asks for.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::job::removed;
use super::ownership::{Found, find};
use super::{Job, STACK_TAG, Scope, Unit};
use super::{
    attachment, blockers, gcp, group_removal, inline_policy, key_removal, lake, linked_role, managed_policy, profile,
    role, template,
};
use crate::cloud::{ComputeWrite, IamEntity, IamWrite};
use crate::engine::Step;
use crate::failure::Stop;
use crate::ledger::{Label, Record, RecordKind, Retired, Written, claims};
use crate::polling::patiently;
use crate::report::FieldChange;

pub use key_removal::{may_have_twin, remove_twins};

/// The field that records that this run has sent the removal, and has only to see it take effect.
const REMOVAL: &str = "removal";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Remove,
    /// `retain: true`, or needed by what is retained: it stays just as it is.
    Keep,
    /// Adopted: it stays, without the policies that the stack added.
    HandBack,
}

pub struct Orphan {
    pub label: Label,
    pub fate: Fate,
    /// False if it is retired already and only needs a second look, or was never made.
    pub is_shown: bool,
}

impl Orphan {
    /// The step of a destroy that removes it.
    pub fn step(&self) -> Step {
        match self.label.kind {
            RecordKind::Group | RecordKind::Template => Step::DeleteAsg,
            RecordKind::GcpProject => Step::GrantGcp,
            RecordKind::LakeGrant => Step::RevokeLakeFormation,
            RecordKind::Key => Step::DeleteKmsKey,
            _ => Step::DeleteRole,
        }
    }

    pub fn is_destructive(&self) -> bool {
        self.is_shown && self.fate == Fate::Remove && matches!(self.label.kind, RecordKind::Key | RecordKind::Group)
    }

    pub fn shown(&self) -> FieldChange {
        let name = &self.label.name;
        let field = match self.label.kind {
            _ if self.fate != Fate::Remove => {
                return FieldChange { field: "managed".into(), from: json!(name), to: Value::Null };
            }
            RecordKind::InlinePolicy => "inline_policies",
            RecordKind::Attachment => "managed_policies",
            RecordKind::Profile => "instance_profile",
            RecordKind::Template => "launch_template",
            RecordKind::LinkedRole => "service_linked_role",
            RecordKind::Key => "alias",
            RecordKind::LakeGrant => "permissions",
            RecordKind::GcpProject => "project",
            _ => "name",
        };
        FieldChange { field: field.into(), from: json!(name), to: Value::Null }
    }

    /// Reads only: refuses a removal that is known to be blocked.
    pub async fn check(&self, scope: &Scope) -> Result<(), Stop> {
        match scope.record(&self.label.slot) {
            Some(record) if self.fate == Fate::Remove && self.label.kind == RecordKind::Role => {
                blockers::check(scope, &record).await
            }
            _ => Ok(()),
        }
    }

    /// One attempt. When it succeeds, the record is retired.
    pub async fn remove(&self, job: &mut Job<'_>) -> Result<(), Stop> {
        let retired = match (self.fate, self.label.kind) {
            (_, RecordKind::Acceptance) => Retired::Deleted,
            // These two spare what is retained entry by entry.
            (_, RecordKind::LakeGrant) => lake::remove(job).await?,
            (_, RecordKind::GcpProject) => gcp::remove(job).await?,
            (Fate::Keep | Fate::HandBack, kind) => {
                if kind == RecordKind::Key {
                    key_removal::release(job, self.fate == Fate::HandBack).await?;
                }
                job.note(format!("{} stays, and is no longer managed", self.label.name));
                release(job).await?
            }
            (_, RecordKind::Policy) => managed_policy::remove(job).await?,
            (_, RecordKind::Role) => role::remove(job).await?,
            (_, RecordKind::LinkedRole) => linked_role::remove(job).await?,
            (_, RecordKind::InlinePolicy) => inline_policy::remove(job).await?,
            (_, RecordKind::Attachment) => attachment::remove(job).await?,
            (_, RecordKind::Profile) => profile::remove(job).await?,
            (_, RecordKind::Key) => key_removal::remove(job).await?,
            (_, RecordKind::Template) => template::remove(job).await?,
            (_, RecordKind::Group) => group_removal::remove(job).await?,
        };
        let record = &mut job.record;
        (record.retired, record.verified) = (Some(retired), false);
        match (retired, self.label.kind) {
            (Retired::InDoubt, _) => {}
            // Whoever claims it next starts afresh.
            (Retired::Kept, RecordKind::Attachment | RecordKind::LinkedRole) => record.fields.clear(),
            (Retired::Kept, _) => record.fields.retain(|field, _| *field != format!("tags.{STACK_TAG}")),
            // A key keeps its id, since it can be brought back.
            (Retired::Deleted, RecordKind::Key) => {}
            (Retired::Deleted, _) => {
                record.fields.clear();
                record.identify(None);
                (record.adopted, record.details) = (false, Value::Null);
            }
        }
        Ok(())
    }
}

/// The records that no unit asks for, each with its fate.
pub fn orphans(scope: &Scope, units: &[Unit]) -> Vec<Orphan> {
    let wanted: BTreeSet<&String> = units.iter().map(|unit| &unit.label.slot).collect();
    let records = scope.records();
    // What this run has retired already still decides the fate of the rest.
    let in_this_run = |slot: &String| scope.board.read().progress.contains_key(slot);
    let is_orphan =
        |(slot, record): &(&String, &Record)| !wanted.contains(slot) && (!record.is_settled() || in_this_run(slot));
    let orphans: BTreeMap<&String, &Record> = records.iter().filter(is_orphan).collect();
    let own_fate = |record: &Record| match record.label.retain {
        _ if record.retired == Some(Retired::InDoubt) => Fate::Remove,
        Some(true) => Fate::Keep,
        // A group cannot run without what it was given.
        None if record.adopted && record.label.kind == RecordKind::Group => Fate::Keep,
        None if record.adopted => Fate::HandBack,
        _ => Fate::Remove,
    };
    let mut fates: BTreeMap<&String, Fate> = orphans.iter().map(|(slot, record)| (*slot, own_fate(record))).collect();
    let mut parts: BTreeMap<&String, Vec<&String>> = BTreeMap::new();
    for (slot, record) in &orphans {
        record.label.part_of.iter().for_each(|role| parts.entry(role).or_default().push(slot));
    }
    let mut staying: Vec<&String> =
        fates.iter().filter(|(_, fate)| **fate != Fate::Remove).map(|(slot, _)| *slot).collect();
    while let Some(slot) = staying.pop() {
        let label = &orphans[slot].label;
        // A policy that merely names a role or key works on without it.
        let cannot_lose = |need: &&String| match label.kind {
            RecordKind::Key | RecordKind::InlinePolicy | RecordKind::Policy | RecordKind::Profile => false,
            RecordKind::Role => orphans.get(need).is_some_and(|need| need.label.kind == RecordKind::Policy),
            _ => true,
        };
        let own_parts = parts.get(slot).filter(|_| fates[slot] == Fate::Keep).into_iter().flatten().copied();
        for kept in label.needs.iter().filter(cannot_lose).chain(own_parts).collect::<Vec<_>>() {
            if let Some(fate) = fates.get_mut(kept).filter(|fate| **fate != Fate::Keep) {
                *fate = Fate::Keep;
                staying.push(kept);
            }
        }
    }
    let orphan = |(slot, record): (&&String, &&Record)| {
        let is_shown = record.is_live() && !record.fields.is_empty() && record.label.kind != RecordKind::Acceptance;
        Orphan { label: record.label.clone(), fate: fates[*slot], is_shown }
    };
    orphans.iter().map(orphan).collect()
}

/// Leaves a resource in place and gives up the stack's hold on it, so that another may adopt it.
pub(super) async fn release(job: &mut Job<'_>) -> Result<Retired, Stop> {
    let (cloud, name, keys) = (&job.scope.cloud, job.record.label.name.clone(), vec![STACK_TAG.to_owned()]);
    macro_rules! if_tagged {
        ($read:expr, $untag:expr) => {{
            let seen = patiently(|| $read).await?;
            match find(job, seen)? {
                Found::Nothing(retired) => return Ok(retired),
                Found::Ours(view) if !view.tags.contains_key(STACK_TAG) && job.record.verified => {}
                _ => removed($untag.await?)?,
            }
        }};
    }
    let untag = |entity| IamWrite::Untag { entity, keys: keys.clone() };
    match job.record.label.kind {
        RecordKind::Role => if_tagged!(cloud.iam.role(&name), job.iam(untag(IamEntity::Role(name.clone())))),
        RecordKind::Policy => if_tagged!(cloud.iam.policy(&name), job.iam(untag(IamEntity::Policy(name.clone())))),
        RecordKind::Profile => if_tagged!(cloud.iam.profile(&name), job.iam(untag(IamEntity::Profile(name.clone())))),
        RecordKind::Template => if_tagged!(
            cloud.compute.template(&name),
            job.compute(ComputeWrite::UntagTemplate { id: job.record.id.clone().unwrap_or_default(), keys })
        ),
        RecordKind::Group => {
            if_tagged!(cloud.compute.group(&name), job.compute(ComputeWrite::UntagGroup { name: name.clone(), keys }))
        }
        RecordKind::Attachment | RecordKind::LinkedRole => claims::abandon(job.hold, &job.record.label.slot).await?,
        _ => {}
    }
    Ok(Retired::Kept)
}

pub(super) fn is_unsent(job: &Job<'_>) -> bool {
    job.record.fields.get(REMOVAL).is_none_or(|written| written.run != job.scope.id.run)
}

pub(super) fn sent(job: &mut Job<'_>) {
    job.record.fields.insert(REMOVAL.into(), Written { fingerprint: None, run: job.scope.id.run.clone() });
    job.record.written_at = job.scope.clock.now();
}

/// The spec wants the resource again.
pub fn revive(mut record: Record) -> Record {
    record.retired = None;
    record.fields.remove(REMOVAL);
    record
}

/// Before a removal's first call: should the spec want the resource again, nothing recorded of it can be trusted.
pub async fn begin(job: &mut Job<'_>) -> Result<(), Stop> {
    job.record.verified = false;
    for (field, written) in &mut job.record.fields {
        if field != crate::ledger::EXISTS && !field.starts_with(super::key::ALIAS) && field != "instances" {
            written.fingerprint = None;
        }
    }
    job.save().await
}

/// After a delete call has gone through: waits until `read_id` no longer gives the resource's id.
pub(super) async fn await_gone(
    job: &mut Job<'_>,
    was_visible: bool,
    read_id: impl AsyncFnOnce() -> Result<Option<String>, Stop>,
) -> Result<Retired, Stop> {
    sent(job);
    if was_visible && read_id().await?.is_some_and(|id| job.record.id == Some(id)) {
        return Err(still_there(job));
    }
    Ok(Retired::Deleted)
}

pub(super) fn still_there(job: &Job<'_>) -> Stop {
    Stop::waiting_for(format!("{} to be gone", job.record.label.name))
}
