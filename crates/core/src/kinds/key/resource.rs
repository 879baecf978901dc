//! A KMS key with its alias, policy and rotation.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use async_trait::async_trait;

use super::policy::{admits_launches, refuse_for_group, refuse_lockout};
use super::search::{KeyDetails, KeyIndex, search};
use super::twins;
use crate::cloud::{CloudError, CloudResult, Consumer, KeyState, KeyView, KmsWrite, Tags};
use crate::failure::{Failure, Kind};
use crate::kinds::shared::lookups::name_suspects;
use crate::lag::{Stop, patiently};
use crate::ledger::record::{Record, RecordKind};
use crate::ledger::{EXISTS, Phase, Retired, STALE_HORIZON};
use crate::policy::Document;
use crate::reconcile::{
    Attempt, Context, Diff, Resource, SEARCH_GRACE, STACK_TAG, TOKEN_TAG, fingerprint, made, name_taken, recorded,
    removed, unrecorded,
};

/// KMS deletes no key sooner, so until then "not found" can only be lag.
pub const SHORTEST_LIFE: Duration = Duration::from_secs(7 * 24 * 3600);
/// Starts the names of the fields that stand for aliases.
pub const ALIAS: &str = "alias/";

#[derive(PartialEq)]
pub struct Key {
    pub policy: Document,
    /// The policy was made from `users`, `admins` and `statements`.
    pub generated: bool,
    /// The service-linked roles of the groups whose volumes use it.
    pub launchers: Vec<String>,
    /// Those of them that the spec does not name.
    pub unnamed_launchers: BTreeSet<String>,
    pub description: Option<String>,
    pub rotation: Option<bool>,
    pub tags: Tags,
    pub adopt: bool,
}

#[derive(Default)]
pub struct Seen {
    pub(super) key: Option<KeyView>,
    pub(super) adopting: bool,
    pub(super) policy: Option<Document>,
    pub(super) tags: Tags,
    /// Unknown while the key is pending deletion: KMS then shows it as off, and restores it with the key.
    rotation: Option<bool>,
    /// The key that each alias of ours, wanted or dropped, names.
    aliases: BTreeMap<String, KeyView>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Create,
    Enable,
    /// With whether it still admits roles that are leaving.
    PutPolicy(Document, bool),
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

/// A key's policy, tags and rotation, if KMS shows them all. One that is pending deletion has no rotation to read.
async fn read_settings(cx: &Context, id: &str, has_rotation: bool) -> CloudResult<Option<(Document, Tags, bool)>> {
    let kms = &cx.cloud.kms;
    let rotation = async {
        match if has_rotation { patiently(|| kms.key_rotation(id)).await } else { Ok(Some(false)) } {
            // Imported material and custom key stores.
            Err(error) if error.code == "UnsupportedOperationException" => Ok(Some(false)),
            rotation => rotation,
        }
    };
    let (policy, tags, rotation) =
        futures::try_join!(patiently(|| kms.key_policy(id)), patiently(|| kms.key_tags(id)), rotation)?;
    Ok(policy.zip(tags).zip(rotation).map(|((policy, tags), rotation)| (policy, tags, rotation)))
}

impl Key {
    /// The record's key, or the one that an unanswered call made.
    async fn own_key(&self, cx: &Context, record: &Record) -> Result<Option<KeyView>, Stop> {
        let details: KeyDetails = record.details();
        let (id, is_young) = match &record.id {
            Some(id) => (id.clone(), cx.is_within(details.known_at, SHORTEST_LIFE)),
            None if !record.in_doubt(EXISTS) && details.twin_until.is_none() => return Ok(None),
            None => match search(cx, &details).await?.into_iter().next() {
                Some(id) => (id, true),
                None => return Ok(None),
            },
        };
        match patiently(|| cx.cloud.kms.key(&id)).await? {
            None if is_young => Err(Stop::waiting_for(format!("KMS to show the key {id}"))),
            key => Ok(key),
        }
    }

    /// KMS may refuse with no text at all, which is lag only if a principal can still be on its way.
    fn refusal(&self, attempt: &Attempt<'_>, policy: &Document, error: CloudError) -> Stop {
        let (cx, needs) = (attempt.cx, &attempt.record.label.needs);
        let is_fresh =
            |slot: &String| cx.record(slot).is_some_and(|role| cx.is_within(role.written_at, 3 * STALE_HORIZON));
        let named =
            policy.aws_principals().iter().filter(|arn| arn.contains(":role/") || arn.contains(":user/")).count();
        if error.code == "MalformedPolicyDocumentException"
            && !error.message.contains("principals")
            && named <= needs.len()
            && !needs.iter().any(is_fresh)
        {
            return Failure::from(error).into();
        }
        name_suspects(cx, policy, error.into())
    }
}

#[async_trait]
impl Resource for Key {
    type Seen = Seen;
    type Action = Action;
    const SERVICE: &'static str = "KMS";
    const REBINDS_IN: Option<Phase> = Some(Phase::Verified);

    fn may_have_twin(record: &Record) -> bool {
        twins::may_have_twin(record)
    }

    async fn remove_twins(attempt: &mut Attempt<'_>) -> Result<(), Stop> {
        twins::remove_twins(attempt).await
    }

    async fn observe(&self, cx: &Context, record: &Record) -> Result<Seen, Stop> {
        let (kms, alias) = (&cx.cloud.kms, &record.label.name);
        let aliases = async {
            let mut aliases = BTreeMap::new();
            for name in recorded_aliases(record).filter(|name| name != alias).chain([alias.clone()]).collect::<Vec<_>>()
            {
                aliases.extend(patiently(|| kms.key(&name)).await?.map(|key| (name.clone(), key)));
            }
            Ok(aliases)
        };
        // A key that has just been written will be there, so its settings need not wait for that answer.
        let early_settings = async {
            let Some(id) = record.id.as_ref().filter(|_| !record.verified && record.is_live()) else { return Ok(None) };
            Ok(read_settings(cx, id, true).await.ok().flatten().map(|settings| (id, settings)))
        };
        let (key, aliases, early_settings) = futures::try_join!(self.own_key(cx, record), aliases, early_settings)?;
        let mut seen = Seen { key, aliases, ..Seen::default() };

        // An alias may move between this stack's own keys.
        let is_stacks = |id: &String| {
            let is_managed =
                |other: &Record| other.label.kind == RecordKind::Key && other.retired != Some(Retired::Kept);
            seen.key.as_ref().is_some_and(|key| key.id == *id)
                || cx.records().values().any(|other| is_managed(other) && other.id.as_ref() == Some(id))
        };
        if let Some(foreign) = seen.aliases.get(alias).filter(|key| !is_stacks(&key.id)) {
            // A key that is pending deletion is not brought back in place of the one that now has its alias.
            if !self.adopt || foreign.aws_managed || seen.key.is_some() && record.fields.contains_key(EXISTS) {
                let tags = patiently(|| kms.key_tags(&foreign.id)).await.ok().flatten().unwrap_or_default();
                return Err(match tags.get(STACK_TAG) {
                    Some(stack) if *stack == cx.id.stack && seen.key.is_none() => unrecorded(cx, record),
                    stack => name_taken("alias", alias, stack.filter(|it| **it != cx.id.stack).map(String::as_str)),
                });
            }
            if !foreign.symmetric || foreign.state != KeyState::Enabled {
                let message = format!(
                    "{alias} cannot be adopted: its key is not an enabled symmetric one, and adopting changes neither"
                );
                return Err(Stop::fail(Kind::NameTaken, message));
            }
            (seen.key, seen.adopting) = (Some(foreign.clone()), true);
        }
        let Some(KeyView { id, state, .. }) = &seen.key else { return Ok(seen) };
        let has_rotation = matches!(state, KeyState::Enabled | KeyState::Disabled);
        let settings = match early_settings.filter(|(read, _)| *read == id && has_rotation) {
            Some((_, settings)) => Some(settings),
            None => read_settings(cx, id, has_rotation).await?,
        };
        let (policy, tags, rotation) =
            settings.ok_or_else(|| Stop::waiting_for(format!("KMS to show the key {id}")))?;
        if let Some(stack) = tags.get(STACK_TAG).filter(|stack| **stack != cx.id.stack) {
            return Err(name_taken("key", alias, Some(stack)));
        }
        Ok(Seen { policy: Some(policy), tags, rotation: has_rotation.then_some(rotation), ..seen })
    }

    fn diff(&self, cx: &Context, record: &Record, seen: &Seen) -> Diff<Action> {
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
            diff.then("state", (), "enabled", Some(Action::Create)).shown_as = None;
        }
        diff.tags(record, &seen.tags, &self.tags, Action::Tag, Action::Untag);

        self.diff_policy(cx, record, seen, &mut diff);

        let wanted = self.description.clone().filter(|text| !text.is_empty());
        let describe = [Action::Describe(wanted.clone().unwrap_or_default()), Action::Describe(String::new())];
        let description = key.map(|key| key.description.clone()).filter(|text| !text.is_empty());
        diff.optional(record, "description", description, wanted, describe);

        let names_key = |alias: &str| seen.aliases.get(alias).zip(key).is_some_and(|(named, key)| named.id == key.id);
        let alias = &record.label.name;
        diff.then(alias, names_key(alias).then_some(alias), alias, Some(Action::Alias)).shown_as = Some("alias".into());
        for old in recorded_aliases(record).filter(|old| old != alias) {
            diff.unwant(&old, names_key(&old).then_some(&old), Action::Unalias(old.clone())).shown_as =
                Some("alias".into());
        }
        if let Some(rotation) = self.rotation.or((!seen.adopting && !record.adopted).then_some(true)) {
            let action = if key.is_none() && !rotation { Action::Create } else { Action::Rotate(rotation) };
            let field = diff.then("rotation", seen.rotation, rotation, Some(action));
            // The call would put a period that someone has chosen back to a year.
            field.action.take_if(|_| field.agrees && record.adopted && !record.fields.contains_key("rotation"));
        }
        diff
    }

    async fn prepare(&self, attempt: &mut Attempt<'_>, seen: &Seen) -> Result<(), Stop> {
        let (cx, now) = (attempt.cx, attempt.cx.clock.now());
        let mut details: KeyDetails = attempt.record.details();
        (details.merged, details.series) = (self.is_merged(&attempt.record, seen), Self::series(&attempt.record, seen));
        let mut waiting = Ok(());
        if let Some(key) = &seen.key {
            if attempt.record.id.as_ref() != Some(&key.id) {
                details.known_at = now;
            }
            if seen.adopting {
                (attempt.record.adopted, details.scheduled) = (true, false);
                details.has_own_policy = !seen.tags.contains_key(STACK_TAG);
                attempt.record.fields.clear();
            }
            details.searching_since = None;
            attempt.record.identify(Some(key.id.clone()));
            attempt.record.arn = Some(key.arn.clone());
        } else if attempt.record.id.is_some() || details.token.is_none() {
            // The first key, or the successor of one that KMS has deleted.
            let token = fingerprint(&(&cx.id, &attempt.record.label.slot, now, fastrand::u64(..)));
            details = KeyDetails { token: Some(token), token_at: now, ..KeyDetails::default() };
            attempt.record.identify(None);
            (attempt.record.arn, attempt.record.adopted) = (None, false);
            attempt.record.fields.clear();
        } else if attempt.record.in_doubt(EXISTS) {
            waiting = details.found_nothing(cx, &attempt.record, SEARCH_GRACE);
            if waiting.is_ok() {
                attempt.record.fields.clear();
            }
        }
        attempt.record.edit_details(|saved| *saved = details);
        waiting?;
        if seen.key.is_none() {
            cx.cache::<KeyIndex>().pace_creation().await;
        }
        Ok(())
    }

    async fn perform(&self, attempt: &mut Attempt<'_>, seen: &Seen, action: &Action, _: &[&str]) -> Result<(), Stop> {
        let (key, alias) = (attempt.record.id.clone().unwrap_or_default(), attempt.name());
        let write = match action.clone() {
            Action::Create => {
                let (policy, mut tags) = (attempt.cx.fill(&self.policy), self.tags.clone());
                tags.extend(attempt.record.details::<KeyDetails>().token.map(|token| (TOKEN_TAG.into(), token)));
                let description = self.description.clone().unwrap_or_default();
                let answer = attempt.kms(KmsWrite::CreateKey { policy: policy.clone(), description, tags }).await?;
                let created = answer.map_err(|error| self.refusal(attempt, &policy, error))?;
                attempt.created(created);
                let now = attempt.cx.clock.now();
                attempt.record.edit_details(|details: &mut KeyDetails| details.known_at = now);
                Self::remember_launchers(attempt, &policy);
                attempt.roles_accepted(Consumer::Kms);
                // Before the alias is made: on a key that the ledger does not know, it would look like someone else's.
                return attempt.save().await;
            }
            Action::PutPolicy(policy, has_leaving) => {
                attempt.record.edit_details(|details: &mut KeyDetails| {
                    details.has_leaving |= has_leaving;
                    details.has_own_policy = false;
                });
                attempt.save().await.map_err(Stop::before_sending)?;
                let answer = attempt.kms(KmsWrite::PutKeyPolicy { key, policy: policy.clone() }).await?;
                answer.map_err(|error| self.refusal(attempt, &policy, error))?;
                attempt.record.edit_details(|details: &mut KeyDetails| details.has_leaving = has_leaving);
                Self::remember_launchers(attempt, &policy);
                attempt.roles_accepted(Consumer::Kms);
                return Ok(());
            }
            Action::Enable => {
                let is_disabled = seen.key.as_ref().is_some_and(|key| key.state == KeyState::Disabled);
                if !is_disabled || attempt.record.details::<KeyDetails>().scheduled {
                    match attempt.kms(KmsWrite::CancelKeyDeletion { key: key.clone() }).await? {
                        // It is not pending deletion any more.
                        Err(error) if error.code == "KMSInvalidStateException" => {}
                        answer => _ = answer?,
                    }
                }
                attempt.kms(KmsWrite::EnableKey { key }).await??;
                attempt.record.edit_details(|details: &mut KeyDetails| details.scheduled = false);
                return Ok(());
            }
            Action::Unalias(old) if seen.aliases.get(&old).is_some_and(|named| named.id != key) => return Ok(()),
            Action::Unalias(alias) => return removed(attempt.kms(KmsWrite::DeleteAlias { alias }).await?),
            Action::Alias if seen.aliases.contains_key(&alias) => KmsWrite::UpdateAlias { alias, key },
            Action::Alias => KmsWrite::CreateAlias { alias, key },
            Action::Describe(description) => KmsWrite::UpdateKeyDescription { key, description },
            Action::Rotate(true) => KmsWrite::EnableKeyRotation { key },
            Action::Rotate(false) => KmsWrite::DisableKeyRotation { key },
            Action::Tag => KmsWrite::TagResource { key, tags: self.tags.clone() },
            Action::Untag(keys) => KmsWrite::UntagResource { key, keys },
        };
        made(attempt.kms(write).await?).map(drop)
    }

    async fn refuse_early(&self, cx: &Context, record: &Record) -> Result<(), Stop> {
        if self.generated {
            for role in &self.unnamed_launchers {
                cx.tracker.note(
                    &record.label.slot,
                    format!("{role} has access because a group launches with it and this key"),
                );
            }
        }
        let policy = cx.fill(&self.policy);
        refuse_lockout(&policy, &cx.cloud.identity)?;
        self.launchers
            .iter()
            .try_for_each(|role| refuse_for_group(&record.label.name, role, &admits_launches(&policy, role)))
    }
}
