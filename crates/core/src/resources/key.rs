//! A KMS key with its alias, policy and rotation.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;

use super::converge::Resource;
use super::diff::{Diff, fingerprint, recorded};
use super::job::{made, removed};
use super::key_policy::{admits_launches, merge, refuse_for_group, refuse_lockout};
use super::key_search::{KeyDetails, search};
use super::lookups::name_suspects;
use super::ownership::{SEARCH_GRACE, name_taken};
use super::{Job, STACK_TAG, Scope, TOKEN_TAG};
use crate::cloud::{KeyState, KeyView, KmsWrite};
use crate::errors::CloudError;
use crate::failure::{Failure, Stop};
use crate::ledger::{EXISTS, Record, RecordKind, Retired, STALE_HORIZON};
use crate::policy::Document;
use crate::polling::patiently;
use crate::probe::Consumer;
use crate::spec::Tags;

/// KMS deletes no key sooner, so until then "not found" can only be lag.
pub const SHORTEST_LIFE: Duration = Duration::from_secs(7 * 24 * 3600);
/// Starts the names of the fields that stand for aliases.
pub const ALIAS: &str = "alias/";

pub struct Key {
    pub policy: Document,
    /// The policy was made from `users` and `admins`.
    pub generated: bool,
    /// The service-linked roles of the groups whose volumes use it.
    pub launchers: Vec<String>,
    pub description: Option<String>,
    pub rotation: Option<bool>,
    pub tags: Tags,
    pub adopt: bool,
}

#[derive(Default)]
pub struct Seen {
    key: Option<KeyView>,
    adopting: bool,
    policy: Option<Document>,
    tags: Tags,
    rotation: Option<bool>,
    /// The key that each alias of ours, wanted or dropped, names.
    aliases: BTreeMap<String, KeyView>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Create,
    Enable,
    PutPolicy(Document),
    Describe(String),
    Rotate(bool),
    Tag,
    Untag(Vec<String>),
    Alias,
    Unalias(String),
}

pub fn recorded_aliases(record: &Record) -> impl Iterator<Item = String> {
    recorded(record, ALIAS).map(|name| format!("{ALIAS}{name}"))
}

impl Key {
    /// The record's key, or the one that an unanswered call made.
    async fn own_key(&self, scope: &Scope, record: &Record) -> Result<Option<KeyView>, Stop> {
        let details: KeyDetails = record.details();
        let (id, is_young) = match &record.id {
            Some(id) => (id.clone(), scope.is_within(details.known_at, SHORTEST_LIFE)),
            None if !record.in_doubt(EXISTS) && details.twin_until.is_none() => return Ok(None),
            None => match search(scope, &details).await?.into_iter().next() {
                Some(id) => (id, true),
                None => return Ok(None),
            },
        };
        match patiently(|| scope.cloud.kms.key(&id)).await? {
            None if is_young => Err(Stop::waiting_for(format!("KMS to show the key {id}"))),
            key => Ok(key),
        }
    }

    fn is_merged(&self, record: &Record, seen: &Seen) -> bool {
        self.generated && (seen.adopting || record.adopted && seen.key.is_some())
    }

    /// KMS may refuse with no text at all, which is lag only if a principal can still be on its way.
    fn refusal(&self, job: &Job<'_>, policy: &Document, error: CloudError) -> Stop {
        let (scope, needs) = (job.scope, &job.record.label.needs);
        let is_fresh =
            |slot: &String| scope.record(slot).is_some_and(|role| scope.is_within(role.written_at, 3 * STALE_HORIZON));
        let named =
            policy.aws_principals().iter().filter(|arn| arn.contains(":role/") || arn.contains(":user/")).count();
        if error.code == "MalformedPolicyDocumentException"
            && !error.message.contains("principals")
            && named <= needs.len()
            && !needs.iter().any(is_fresh)
        {
            return Failure::from(error).into();
        }
        name_suspects(scope, policy, error.into())
    }
}

#[async_trait]
impl Resource for Key {
    type Seen = Seen;
    type Action = Action;
    const SERVICE: &'static str = "KMS";

    async fn observe(&self, scope: &Scope, record: &Record) -> Result<Seen, Stop> {
        let (kms, alias) = (&scope.cloud.kms, &record.label.name);
        let aliases = async {
            let mut aliases = BTreeMap::new();
            for name in recorded_aliases(record).filter(|name| name != alias).chain([alias.clone()]).collect::<Vec<_>>()
            {
                aliases.extend(patiently(|| kms.key(&name)).await?.map(|key| (name.clone(), key)));
            }
            Ok(aliases)
        };
        let (key, aliases) = futures::try_join!(self.own_key(scope, record), aliases)?;
        let mut seen = Seen { key, aliases, ..Seen::default() };

        // An alias may move between this stack's own keys.
        let is_stacks = |id: &String| {
            let is_managed =
                |other: &Record| other.label.kind == RecordKind::Key && other.retired != Some(Retired::Kept);
            seen.key.as_ref().is_some_and(|key| key.id == *id)
                || scope.records().values().any(|other| is_managed(other) && other.id.as_ref() == Some(id))
        };
        if let Some(foreign) = seen.aliases.get(alias).filter(|key| !is_stacks(&key.id)) {
            // A key that is pending deletion is not brought back in place of the one that now has its alias.
            if !self.adopt || foreign.aws_managed || seen.key.is_some() && record.fields.contains_key(EXISTS) {
                return Err(name_taken("alias", alias, None));
            }
            (seen.key, seen.adopting) = (Some(foreign.clone()), true);
        }
        let Some(KeyView { id, state, .. }) = &seen.key else { return Ok(seen) };
        let rotation = async {
            let is_readable = matches!(state, KeyState::Enabled | KeyState::Disabled);
            if is_readable { patiently(|| kms.key_rotation(id)).await } else { Ok(Some(false)) }
        };
        let settings = futures::try_join!(patiently(|| kms.key_policy(id)), patiently(|| kms.key_tags(id)), rotation)?;
        let (Some(policy), Some(tags), Some(rotation)) = settings else {
            return Err(Stop::waiting_for(format!("KMS to show the key {id}")));
        };
        if let Some(stack) = tags.get(STACK_TAG).filter(|stack| **stack != scope.id.stack) {
            return Err(name_taken("key", alias, Some(stack)));
        }
        Ok(Seen { policy: Some(policy), tags, rotation: Some(rotation), ..seen })
    }

    fn diff(&self, scope: &Scope, record: &Record, seen: &Seen) -> Diff<Action> {
        let key = seen.key.as_ref();
        let mut diff = Diff::new(key.is_some(), Action::Create);
        if let Some(key) = key {
            let state = match &key.state {
                KeyState::Enabled => "enabled",
                KeyState::Disabled => "disabled",
                KeyState::PendingDeletion => "pending deletion",
                KeyState::Other(state) => state,
            };
            let is_due = key.state != KeyState::Enabled || record.details::<KeyDetails>().scheduled;
            diff.then("state", state, "enabled", is_due.then_some(Action::Enable));
        } else {
            diff.then("state", (), "enabled", Some(Action::Create));
        }
        diff.tags(record, &seen.tags, &self.tags, Action::Tag, Action::Untag);

        let own = scope.fill(&self.policy);
        let policy = match &seen.policy {
            Some(existing) if self.is_merged(record, seen) => merge(existing, Some(&own)),
            _ => own.clone(),
        };
        let (from, to) = (seen.policy.as_ref().map(Document::canonical), policy.canonical());
        diff.want("policy", from, to, Action::PutPolicy(policy)).fingerprint =
            fingerprint(&(own.canonical(), scope.needed_ids(record)));

        let wanted = self.description.clone().filter(|text| !text.is_empty());
        let describe = [Action::Describe(wanted.clone().unwrap_or_default()), Action::Describe(String::new())];
        let description = key.map(|key| key.description.clone()).filter(|text| !text.is_empty());
        diff.optional(record, "description", description, wanted, describe);

        let names_key = |alias: &str| seen.aliases.get(alias).zip(key).is_some_and(|(named, key)| named.id == key.id);
        let alias = &record.label.name;
        diff.then(alias, names_key(alias).then_some(alias), alias, Some(Action::Alias));
        for old in recorded_aliases(record).filter(|old| old != alias) {
            diff.unwant(&old, names_key(&old).then_some(&old), Action::Unalias(old.clone()));
        }
        if let Some(rotation) = self.rotation.or((!seen.adopting && !record.adopted).then_some(true)) {
            let action = if key.is_none() && !rotation { Action::Create } else { Action::Rotate(rotation) };
            diff.then("rotation", seen.rotation, rotation, Some(action));
        }
        diff
    }

    async fn prepare(&self, job: &mut Job<'_>, seen: &Seen) -> Result<(), Stop> {
        let (scope, now) = (job.scope, job.scope.clock.now());
        let mut details: KeyDetails = job.record.details();
        details.merged = self.is_merged(&job.record, seen);
        let mut waiting = Ok(());
        if let Some(key) = &seen.key {
            if job.record.id.as_ref() != Some(&key.id) {
                details.known_at = now;
            }
            if seen.adopting {
                (job.record.adopted, details.scheduled) = (true, false);
                job.record.fields.clear();
            }
            details.searching_since = None;
            job.record.identify(Some(key.id.clone()));
            job.record.arn = Some(key.arn.clone());
        } else if job.record.id.is_some() || details.token.is_none() {
            // The first key, or the successor of one that KMS has deleted.
            let token = fingerprint(&(&scope.id, &job.record.label.slot, now, fastrand::u64(..)));
            details = KeyDetails { token: Some(token), token_at: now, ..KeyDetails::default() };
            job.record.identify(None);
            (job.record.arn, job.record.adopted) = (None, false);
            job.record.fields.clear();
        } else if job.record.in_doubt(EXISTS) {
            waiting = details.found_nothing(scope, SEARCH_GRACE);
            if waiting.is_ok() {
                job.record.fields.clear();
            }
        }
        job.record.edit_details(|saved| *saved = details);
        waiting?;
        if seen.key.is_none() {
            scope.keys.pace_creation().await;
        }
        Ok(())
    }

    async fn perform(&self, job: &mut Job<'_>, seen: &Seen, action: &Action, _: &[&str]) -> Result<(), Stop> {
        let (key, alias) = (job.record.id.clone().unwrap_or_default(), job.record.label.name.clone());
        let write = match action.clone() {
            Action::Create => {
                let (policy, mut tags) = (job.scope.fill(&self.policy), self.tags.clone());
                tags.extend(job.record.details::<KeyDetails>().token.map(|token| (TOKEN_TAG.into(), token)));
                let description = self.description.clone().unwrap_or_default();
                let answer = job.kms(KmsWrite::CreateKey { policy: policy.clone(), description, tags }).await?;
                let created = answer.map_err(|error| self.refusal(job, &policy, error))?;
                job.created(created);
                let now = job.scope.clock.now();
                job.record.edit_details(|details: &mut KeyDetails| details.known_at = now);
                job.roles_accepted(Consumer::Kms);
                // Before the alias is made: on a key that the ledger does not know, it would look like someone else's.
                return job.save().await;
            }
            Action::PutPolicy(policy) => {
                let answer = job.kms(KmsWrite::PutKeyPolicy { key, policy: policy.clone() }).await?;
                answer.map_err(|error| self.refusal(job, &policy, error))?;
                job.roles_accepted(Consumer::Kms);
                return Ok(());
            }
            Action::Enable => {
                let is_disabled = seen.key.as_ref().is_some_and(|key| key.state == KeyState::Disabled);
                if !is_disabled || job.record.details::<KeyDetails>().scheduled {
                    match job.kms(KmsWrite::CancelKeyDeletion { key: key.clone() }).await? {
                        // It is not pending deletion any more.
                        Err(error) if error.code == "KMSInvalidStateException" => {}
                        answer => _ = answer?,
                    }
                }
                job.kms(KmsWrite::EnableKey { key }).await??;
                job.record.edit_details(|details: &mut KeyDetails| details.scheduled = false);
                return Ok(());
            }
            Action::Unalias(old) if seen.aliases.get(&old).is_some_and(|named| named.id != key) => return Ok(()),
            Action::Unalias(alias) => return removed(job.kms(KmsWrite::DeleteAlias { alias }).await?),
            Action::Alias if seen.aliases.contains_key(&alias) => KmsWrite::UpdateAlias { alias, key },
            Action::Alias => KmsWrite::CreateAlias { alias, key },
            Action::Describe(description) => KmsWrite::UpdateKeyDescription { key, description },
            Action::Rotate(true) => KmsWrite::EnableKeyRotation { key },
            Action::Rotate(false) => KmsWrite::DisableKeyRotation { key },
            Action::Tag => KmsWrite::TagResource { key, tags: self.tags.clone() },
            Action::Untag(keys) => KmsWrite::UntagResource { key, keys },
        };
        made(job.kms(write).await?).map(drop)
    }

    async fn refuse_early(&self, scope: &Scope, record: &Record) -> Result<(), Stop> {
        if self.generated {
            return Ok(());
        }
        let policy = scope.fill(&self.policy);
        refuse_lockout(&policy, &scope.cloud.identity)?;
        self.launchers
            .iter()
            .try_for_each(|role| refuse_for_group(&record.label.name, role, &admits_launches(&policy, role)))
    }
}
