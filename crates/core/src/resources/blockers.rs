//! What others have put on a role, and so keeps it from being deleted.

use std::time::Duration;

use super::job::removed;
use super::ownership::{Standing, standing};
use super::{Job, Scope, attachment, inline_policy, profile};
use crate::cloud::IamWrite;
use crate::errors::CloudError;
use crate::failure::{Failure, Kind, Stop};
use crate::ledger::{Record, RecordKind, Retired, STALE_HORIZON, claims};
use crate::polling::patiently;

/// A listing may still show what was just detached.
pub const BLOCKER_GRACE: Duration = Duration::from_secs(5);

struct Blocker {
    what: String,
    /// Where this stack would record it.
    slot: String,
    removal: IamWrite,
}

async fn list(scope: &Scope, role: &str) -> Result<Vec<Blocker>, Stop> {
    let iam = &scope.cloud.iam;
    let (attached, inline, profiles) = futures::try_join!(
        patiently(|| iam.attached_policies(role)),
        patiently(|| iam.inline_policy_names(role)),
        patiently(|| iam.profiles_of(role)),
    )?;
    let attached = attached.into_iter().flatten().map(|policy| Blocker {
        what: format!("the attached policy {policy}"),
        slot: attachment::slot(role, &policy),
        removal: IamWrite::DetachRolePolicy { role: role.into(), policy },
    });
    let inline = inline.into_iter().flatten().map(|name| Blocker {
        what: format!("the inline policy {name}"),
        slot: inline_policy::slot(role, &name),
        removal: IamWrite::DeleteRolePolicy { role: role.into(), name },
    });
    let profiles = profiles.into_iter().flatten().map(|name| Blocker {
        what: format!("the instance profile {name}"),
        slot: profile::slot(&name),
        removal: IamWrite::RemoveRoleFromInstanceProfile { role: role.into(), profile: name },
    });
    Ok(attached.chain(inline).chain(profiles).collect())
}

/// Whether iamready removed this so recently that a listing may still show it.
pub async fn was_just_removed(scope: &Scope, slot: &str) -> Result<bool, Stop> {
    Ok(match scope.record(slot) {
        Some(part) if part.label.kind == RecordKind::Attachment => {
            let claim = claims::read(&scope.ledger, slot).await?;
            claim.recently_detached(scope.clock) && claim.holders.is_empty()
        }
        part => part
            .is_some_and(|part| part.retired != Some(Retired::Kept) && scope.is_within(part.written_at, STALE_HORIZON)),
    })
}

/// Refuses before the role has lost anything, so that a blocked deletion leaves it working.
pub async fn check(scope: &Scope, record: &Record) -> Result<(), Stop> {
    let name = &record.label.name;
    let seen = patiently(|| scope.cloud.iam.role(name)).await?;
    if scope.force || !seen.is_some_and(|seen| matches!(standing(scope, record, &seen), Standing::Ours)) {
        return Ok(());
    }
    let mut foreign = Vec::new();
    for blocker in list(scope, name).await? {
        let is_ours = match scope.record(&blocker.slot) {
            Some(part) if part.is_settled() => was_just_removed(scope, &blocker.slot).await?,
            Some(_) if matches!(blocker.removal, IamWrite::DetachRolePolicy { .. }) => {
                let claim = claims::read(&scope.ledger, &blocker.slot).await?;
                claim.ends_with(&scope.id.stack) || claim.recently_detached(scope.clock) && claim.holders.is_empty()
            }
            part => part.is_some(),
        };
        foreign.extend((!is_ours).then_some(blocker));
    }
    if foreign.is_empty() { Ok(()) } else { Err(blocked(scope, record, &foreign, None)) }
}

/// After IAM has refused the deletion. The stack's own parts are gone by now, so what is listed is stale or not ours.
pub async fn clear(job: &Job<'_>, refusal: CloudError) -> Stop {
    let mut waiting_for = String::from("IAM to let the role go");
    let attempt = async {
        let mut blockers = Vec::new();
        for blocker in list(job.scope, &job.record.label.name).await? {
            if job.scope.force || !was_just_removed(job.scope, &blocker.slot).await? {
                blockers.push(blocker);
            } else {
                waiting_for += &format!("; it may have been given {} again", blocker.what);
            }
        }
        if !job.scope.force && !blockers.is_empty() {
            return Err(blocked(job.scope, &job.record, &blockers, Some(refusal.clone())));
        }
        for blocker in blockers {
            removed(job.iam(blocker.removal).await?)?;
            job.note(format!("--force removed {}", blocker.what));
        }
        Ok(())
    };
    let stop = attempt.await.err();
    stop.unwrap_or_else(|| Stop::waiting_on(waiting_for, refusal))
}

fn blocked(scope: &Scope, record: &Record, blockers: &[Blocker], refusal: Option<CloudError>) -> Stop {
    let what = blockers.iter().map(|blocker| blocker.what.as_str()).collect::<Vec<_>>().join(", ");
    let message = format!(
        "the role {} cannot be deleted while it has {what}, which this stack does not own alone; remove that, or use --force",
        record.label.name
    );
    let failure = Failure { cause: refusal.map(Into::into), ..Failure::new(Kind::DeletionBlocked, message) };
    scope.fail_after(record, BLOCKER_GRACE, format!("IAM to drop {what}"), failure)
}
