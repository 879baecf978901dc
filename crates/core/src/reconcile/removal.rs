//! What becomes of the records that a spec no longer asks for.
//!
//! Every removal and release of every kind goes through [`AnyKind::retire`], which first checks whose the resource is.

use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;
use std::sync::Mutex;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::attempt::{Attempt, REMOVAL};
use super::context::Context;
use super::contract::{Properties, ResourceKind};
use super::diff::tag_field;
use super::entries::retained_addresses;
use super::ownership::{Identified, Ownership, STACK_TAG, ownership_now, unrecorded};
use crate::failure::Kind;
use crate::lag::Stop;
use crate::ledger::record::{Label, Record, RecordKind};
use crate::ledger::{EXISTS, Phase, Retired, RunKind, claims};
use crate::report::{Change, FieldChange};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeletionPolicy {
    Remove,
    /// `retain: true`, or needed by what is retained: it stays just as it is.
    Keep,
    /// Adopted: it stays, without the policies that the stack added.
    HandBack,
}

#[derive(Clone)]
pub struct Orphan {
    pub label: Label,
    pub kind: &'static dyn AnyKind,
    pub policy: DeletionPolicy,
    /// False if it is retired already and only needs a second look, or was never made.
    pub is_shown: bool,
    /// The name of something that stays and uses it.
    pub used_by: Option<String>,
}

impl Orphan {
    /// Reads only: puts on the tracker what will become of it, and gives that as a plan shows it.
    pub async fn assess(&self, cx: &Context) -> Result<Vec<FieldChange>, Stop> {
        let Some(record) = cx.record(&self.label.slot).filter(Record::is_live) else { return Ok(Vec::new()) };
        let why_it_stays = match self.policy {
            DeletionPolicy::Remove => self.kind.why_it_stays(cx, &record).await?,
            _ => self.release_note(cx),
        };
        let (goes, properties) =
            (self.policy == DeletionPolicy::Remove && why_it_stays.is_none(), self.kind.properties());
        why_it_stays.into_iter().for_each(|why| cx.tracker.note(&self.label.slot, why));
        self.expect(cx, &record, goes);
        let field = properties.field.filter(|_| goes).unwrap_or("managed").into();
        let mut shown =
            Vec::from_iter(self.is_shown.then(|| FieldChange { field, from: json!(self.label.name), to: Value::Null }));
        if self.policy == DeletionPolicy::HandBack {
            shown.extend(self.kind.loses(cx, &record).await?);
        }
        Ok(shown)
    }

    /// A part that leaves the stack together with its whole needs no note of its own.
    fn release_note(&self, cx: &Context) -> Option<String> {
        let whole_stays = |whole: &String| cx.tracker.progress(whole, |it| it.goal) != Phase::Removed;
        let is_news =
            self.label.owners.iter().any(|owner| owner.main) || self.label.part_of.as_ref().is_some_and(whole_stays);
        let parts = if self.label.kind.is_ordinary_role() { ", so it keeps all its policies" } else { "" };
        let why = self.used_by.as_ref().map(|user| format!(": {user} uses it{parts}")).unwrap_or_default();
        let note =
            format!("the {} {} stays, and is no longer managed{why}", self.kind.properties().noun, self.label.name);
        (is_news && self.is_shown).then_some(note)
    }

    fn expect(&self, cx: &Context, record: &Record, goes: bool) {
        let mut changes = self.label.changes(if goes { Change::Delete } else { Change::Update });
        changes.extend(retained_addresses(record).map(|address| (address, Change::Update)));
        cx.tracker.update(&self.label.slot, |progress| {
            if self.is_shown {
                (progress.changes, progress.destructive) = (changes, goes && self.kind.properties().is_destructive);
            }
        });
    }

    /// Reads only: refuses a removal that is known to be blocked.
    pub async fn check(&self, cx: &Context) -> Result<(), Stop> {
        match cx.record(&self.label.slot) {
            Some(record) if self.policy == DeletionPolicy::Remove => {
                if record.adopted && record.is_live() && record.label.retain.is_none() {
                    let what = format!("the {} {}", self.kind.properties().noun, self.label.name);
                    super::inherited::note_loss(cx, &self.label.slot, &what, self.label.role());
                }
                self.kind.check_removal(cx, &record).await
            }
            _ => Ok(()),
        }
    }

    /// Before a removal's first call: should the spec want the resource again, nothing recorded of it can be trusted.
    pub async fn begin(&self, attempt: &mut Attempt<'_>) -> Result<(), Stop> {
        if self.policy == DeletionPolicy::Remove {
            attempt.record.verified = false;
            let is_void = |field: &str| field != EXISTS && !(self.kind.properties().outlasts_removal)(field);
            attempt
                .record
                .fields
                .iter_mut()
                .filter(|(field, _)| is_void(field))
                .for_each(|(_, it)| it.fingerprint = None);
        }
        attempt.save().await
    }

    /// One attempt. When it succeeds, the record is retired.
    pub async fn retire(&self, attempt: &mut Attempt<'_>) -> Result<(), Stop> {
        if attempt.is_removal_unsent() {
            self.expect(attempt.cx, &attempt.record, self.policy == DeletionPolicy::Remove);
        }
        let (retired, properties) = (self.kind.retire(attempt, self.policy).await?, self.kind.properties());
        let record = &mut attempt.record;
        (record.retired, record.verified) = (Some(retired), false);
        match retired {
            // Whoever claims it next starts afresh.
            Retired::Kept if properties.is_shared => record.fields.clear(),
            Retired::Kept => _ = record.fields.remove(&tag_field(STACK_TAG)),
            Retired::Deleted if !properties.is_restorable => record.forget(),
            Retired::Deleted | Retired::InDoubt => {}
        }
        Ok(())
    }
}

/// What the run is to remove, for a write that has no room until some of it has gone.
#[derive(Default)]
pub struct Removals(Mutex<Vec<Orphan>>);

impl Removals {
    pub fn set(cx: &Context, orphans: &[Orphan]) {
        let removed = orphans.iter().filter(|orphan| orphan.policy == DeletionPolicy::Remove && orphan.is_shown);
        *cx.cache::<Self>().0.lock().expect("no panic under the lock") = removed.cloned().collect();
    }

    pub fn of(cx: &Context, slot: &str) -> Option<Orphan> {
        cx.cache::<Self>().0.lock().expect("no panic under the lock").iter().find(|it| it.label.slot == slot).cloned()
    }
}

/// A [`ResourceKind`], chosen at run time by a record.
#[async_trait]
pub trait AnyKind: Sync {
    fn properties(&self) -> Properties;
    async fn dependencies(&self, cx: &Context, record: &Record) -> Result<Vec<String>, Stop>;
    async fn why_it_stays(&self, cx: &Context, record: &Record) -> Result<Option<String>, Stop>;
    async fn loses(&self, cx: &Context, record: &Record) -> Result<Vec<FieldChange>, Stop>;
    async fn check_removal(&self, cx: &Context, record: &Record) -> Result<(), Stop>;
    async fn retire(&self, attempt: &mut Attempt<'_>, policy: DeletionPolicy) -> Result<Retired, Stop>;
}

#[async_trait]
impl<K: ResourceKind + Sync> AnyKind for PhantomData<K> {
    fn properties(&self) -> Properties {
        K::PROPERTIES
    }

    async fn check_removal(&self, cx: &Context, record: &Record) -> Result<(), Stop> {
        K::check_removal(cx, record).await
    }

    async fn loses(&self, cx: &Context, record: &Record) -> Result<Vec<FieldChange>, Stop> {
        K::loses(cx, record).await
    }

    async fn dependencies(&self, cx: &Context, record: &Record) -> Result<Vec<String>, Stop> {
        K::dependencies(cx, record).await
    }

    async fn why_it_stays(&self, cx: &Context, record: &Record) -> Result<Option<String>, Stop> {
        match not_ours::<K>(cx, record, K::find(cx, record).await?.as_ref()).await? {
            None => K::why_it_stays(cx, record).await,
            why => Ok(why),
        }
    }

    async fn retire(&self, attempt: &mut Attempt<'_>, policy: DeletionPolicy) -> Result<Retired, Stop> {
        let seen = K::find(attempt.cx, &attempt.record).await?;
        if let Some(why) = not_ours::<K>(attempt.cx, &attempt.record, seen.as_ref()).await? {
            if K::PROPERTIES.is_shared {
                claims::abandon(attempt.lease, &attempt.record.label.slot).await?;
            }
            if attempt.is_removal_unsent() {
                attempt.stays(why);
            }
            attempt.record.forget();
            return Ok(Retired::Deleted);
        }
        let (cx, record) = (attempt.cx, &attempt.record);
        let is_lost = K::PROPERTIES.is_destructive && record.is_live() && !record.fields.is_empty();
        match policy {
            // It looked like another's when the run was checked.
            DeletionPolicy::Remove if is_lost && cx.kind == RunKind::Apply && !cx.tracker.read().allow_destroy => {
                Err(Stop::fail(Kind::DestroyNotAllowed, "this would delete it; use --allow-destroy if that is meant"))
            }
            DeletionPolicy::Remove => K::remove(attempt, seen).await,
            _ => K::release(attempt, seen, policy == DeletionPolicy::HandBack).await,
        }
    }
}

/// The one check of ownership before a removal or release. It gives the reason to leave the resource alone, if any.
async fn not_ours<K: ResourceKind>(
    cx: &Context,
    record: &Record,
    seen: Option<&K::View>,
) -> Result<Option<String>, Stop> {
    let whole = record.label.part_of.as_ref().filter(|_| K::PROPERTIES.is_owned_through_whole);
    let whole = whole.and_then(|slot| cx.record(slot));
    let owner = whole.as_ref().unwrap_or(record);
    let whose = match ownership_now(cx, owner, seen).await? {
        Ownership::Ours | Ownership::Stale => return Ok(None),
        // A destroy must not report success over what the stack still seems to own.
        Ownership::Unrecorded if cx.kind == RunKind::Destroy && !cx.force => return Err(unrecorded(cx, owner)),
        Ownership::Unrecorded => "not in the ledger".into(),
        Ownership::Foreign { stack } => stack.map_or("someone else's".into(), |stack| format!("stack {stack}'s")),
    };
    Ok(Some(format!("the {} now named {} is {whose}, and is left alone", K::View::NOUN, owner.label.name)))
}

/// The records that no unit asks for, each with its deletion policy. What is `lingering`, and all that it cannot lose,
/// is left for a later run.
pub fn orphans(
    cx: &Context,
    wanted: &BTreeSet<&String>,
    in_use: &BTreeMap<String, String>,
    lingering: &BTreeSet<String>,
    kind_of: fn(RecordKind) -> &'static dyn AnyKind,
) -> Vec<Orphan> {
    let mut also_in_use = in_use.clone();
    also_in_use.extend(lingering.iter().map(|slot| (slot.clone(), String::new())));
    let [now, if_kept] = [in_use, &also_in_use].map(|in_use| with_policies(cx, wanted, in_use, kind_of));
    now.into_iter().zip(if_kept).filter(|(now, if_kept)| now.policy == if_kept.policy).map(|(now, _)| now).collect()
}

fn with_policies(
    cx: &Context,
    wanted: &BTreeSet<&String>,
    in_use: &BTreeMap<String, String>,
    kind_of: fn(RecordKind) -> &'static dyn AnyKind,
) -> Vec<Orphan> {
    let records = cx.records();
    // What this run has retired already still decides what becomes of the rest.
    let in_this_run = |slot: &String| cx.tracker.read().progress.contains_key(slot);
    let is_orphan =
        |(slot, record): &(&String, &Record)| !wanted.contains(slot) && (!record.is_settled() || in_this_run(slot));
    let orphans: BTreeMap<&String, &Record> = records.iter().filter(is_orphan).collect();
    let own_policy = |record: &Record| match record.label.retain {
        _ if record.retired == Some(Retired::InDoubt) => DeletionPolicy::Remove,
        _ if in_use.contains_key(&record.label.slot) => DeletionPolicy::Keep,
        Some(true) => DeletionPolicy::Keep,
        // The spec named it and has dropped it, while it goes on managing the whole.
        None if kind_of(record.label.kind).properties().is_owned_through_whole
            && record.label.part_of.as_ref().is_some_and(|whole| wanted.contains(whole)) =>
        {
            DeletionPolicy::Remove
        }
        None if record.adopted && kind_of(record.label.kind).properties().can_be_handed_back => {
            DeletionPolicy::HandBack
        }
        None if record.adopted => DeletionPolicy::Keep,
        _ => DeletionPolicy::Remove,
    };
    let mut policies: BTreeMap<&String, DeletionPolicy> =
        orphans.iter().map(|(slot, record)| (*slot, own_policy(record))).collect();
    let mut parts: BTreeMap<&String, Vec<&String>> = BTreeMap::new();
    for (slot, record) in &orphans {
        record.label.part_of.iter().for_each(|role| parts.entry(role).or_default().push(slot));
    }
    let mut staying: Vec<&String> =
        policies.iter().filter(|(_, policy)| **policy != DeletionPolicy::Remove).map(|(slot, _)| *slot).collect();
    while let Some(slot) = staying.pop() {
        let label = &orphans[slot].label;
        let cannot_lose = kind_of(label.kind).properties().cannot_lose;
        let cannot_lose = |need: &&String| orphans.get(need).is_some_and(|need| cannot_lose(need.label.kind));
        let own_parts =
            parts.get(slot).filter(|_| policies[slot] == DeletionPolicy::Keep).into_iter().flatten().copied();
        for kept in label.needs.iter().filter(cannot_lose).chain(own_parts).collect::<Vec<_>>() {
            if let Some(policy) = policies.get_mut(kept).filter(|policy| **policy != DeletionPolicy::Keep) {
                *policy = DeletionPolicy::Keep;
                staying.push(kept);
            }
        }
    }
    let orphan = |(slot, record): (&&String, &&Record)| {
        let kind = kind_of(record.label.kind);
        let is_shown = record.is_live() && !record.fields.is_empty() && kind.properties().field.is_some();
        Orphan {
            label: record.label.clone(),
            kind,
            policy: policies[*slot],
            is_shown,
            used_by: in_use.get(*slot).cloned(),
        }
    };
    orphans.iter().map(orphan).collect()
}

/// The spec wants the resource again.
pub fn revive(mut record: Record) -> Record {
    record.retired = None;
    record.fields.remove(REMOVAL);
    record
}
