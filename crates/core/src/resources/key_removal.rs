//! The end of a key, which is only ever scheduled, and of the twins that an unanswered call may have left.

use super::job::removed;
use super::key::{SHORTEST_LIFE, recorded_aliases};
use super::key_policy::merge;
use super::key_search::{KeyDetails, search};
use super::ownership::SEARCH_GRACE;
use super::{Job, STACK_TAG};
use crate::cloud::{KeyState, KmsWrite};
use crate::failure::Stop;
use crate::ledger::{EXISTS, Record, Retired, STALE_HORIZON};
use crate::polling::patiently;

const DEFAULT_WINDOW_DAYS: u32 = 30;

pub fn may_have_twin(record: &Record) -> bool {
    record.details::<KeyDetails>().twin_until.is_some()
}

/// Schedules the deletion of every other key that carries the record's token.
pub async fn remove_twins(job: &mut Job<'_>) -> Result<(), Stop> {
    let (scope, details) = (job.scope, job.record.details::<KeyDetails>());
    let Some(until) = details.twin_until else { return Ok(()) };
    let is_last_look = scope.clock.now() > until;
    for twin in search(scope, &details).await? {
        let is_own = job.record.id.as_ref() == Some(&twin) || job.record.former_ids.contains(&twin);
        if !is_own
            && patiently(|| scope.cloud.kms.key(&twin)).await?.is_none_or(|key| key.state != KeyState::PendingDeletion)
        {
            schedule(job, &twin).await?;
            job.note(format!("the key {twin}, left by an unanswered call, is scheduled for deletion"));
        }
    }
    if is_last_look {
        job.record.edit_details(|details: &mut KeyDetails| details.twin_until = None);
    }
    Ok(())
}

async fn schedule(job: &Job<'_>, key: &str) -> Result<(), Stop> {
    let days = job.record.label.deletion_window_days.unwrap_or(DEFAULT_WINDOW_DAYS);
    match job.kms(KmsWrite::ScheduleKeyDeletion { key: key.into(), days }).await? {
        Err(error) if error.code == "KMSInvalidStateException" && error.message.contains("pending deletion") => Ok(()),
        answer => Ok(answer.map(drop)?),
    }
}

pub async fn remove(job: &mut Job<'_>) -> Result<Retired, Stop> {
    let (scope, mut details) = (job.scope, job.record.details::<KeyDetails>());
    if job.record.id.is_none() && job.record.in_doubt(EXISTS) {
        let found = search(scope, &details).await?.into_iter().next();
        details.known_at = scope.clock.now();
        let waiting = if found.is_some() {
            details.searching_since = None;
            Ok(())
        } else {
            details.found_nothing(scope, SEARCH_GRACE.min(job.record.label.timeout() / 2))
        };
        job.record.edit_details(|saved| *saved = details);
        waiting?;
        job.record.identify(found);
    }
    if let Some(id) = job.record.id.clone().filter(|_| job.record.is_live()) {
        retire_key(job, &id).await?;
    }
    remove_twins(job).await?;
    // A key that is brought back still has these, and the spec may have dropped them by then.
    job.record.fields.retain(|field, _| field.starts_with("tags.") || field == "description");
    Ok(if may_have_twin(&job.record) { Retired::InDoubt } else { Retired::Deleted })
}

async fn retire_key(job: &mut Job<'_>, id: &str) -> Result<(), Stop> {
    let (scope, kms) = (job.scope, &job.scope.cloud.kms);
    let Some(key) = patiently(|| kms.key(id)).await? else {
        let is_young = scope.is_within(job.record.details::<KeyDetails>().known_at, SHORTEST_LIFE);
        return if is_young { Err(Stop::waiting_for(format!("KMS to show the key {id}"))) } else { Ok(()) };
    };
    job.record.arn = Some(key.arn);
    if super::removal::is_unsent(job) {
        job.record.edit_details(|details: &mut KeyDetails| details.scheduled = true);
        job.save().await?;
        for alias in recorded_aliases(&job.record).collect::<Vec<_>>() {
            // One that no read shows yet is ours only if we know that we made it, and not long ago.
            let is_hidden = !job.record.in_doubt(&alias) && scope.is_within(job.record.written_at, STALE_HORIZON);
            if patiently(|| kms.key(&alias)).await?.map_or(is_hidden, |named| named.id == id) {
                removed(job.kms(KmsWrite::DeleteAlias { alias }).await?)?;
            }
        }
        schedule(job, id).await?;
        super::removal::sent(job);
    }
    if patiently(|| kms.key(id)).await?.is_none_or(|key| key.state != KeyState::PendingDeletion) {
        return Err(Stop::waiting_for("KMS to show the key as pending deletion"));
    }
    let days = job.record.label.deletion_window_days.unwrap_or(DEFAULT_WINDOW_DAYS);
    job.note(format!("KMS deletes the key in {days} days; until then, applying it again brings it back"));
    Ok(())
}

/// Leaves the key to others. With `take_back`, an adopted key loses the statements that this stack added.
pub async fn release(job: &mut Job<'_>, take_back: bool) -> Result<(), Stop> {
    let Some(key) = job.record.id.clone() else { return Ok(()) };
    let kms = &job.scope.cloud.kms;
    if patiently(|| kms.key(&key)).await?.is_none_or(|key| key.state == KeyState::PendingDeletion) {
        return Ok(());
    }
    if take_back
        && job.record.details::<KeyDetails>().merged
        && let Some(policy) = patiently(|| kms.key_policy(&key)).await?
    {
        job.kms(KmsWrite::PutKeyPolicy { key: key.clone(), policy: merge(&policy, None) }).await??;
        job.record.fields.remove("policy");
        job.record.edit_details(|details: &mut KeyDetails| details.merged = false);
    }
    if patiently(|| kms.key_tags(&key)).await?.is_some_and(|tags| tags.contains_key(STACK_TAG)) {
        job.kms(KmsWrite::UntagResource { key, keys: vec![STACK_TAG.into()] }).await??;
    }
    Ok(())
}
