//! One managed policy on one role. Several stacks may want the same pair, so it is claimed, not owned.

use async_trait::async_trait;

use super::converge::Resource;
use super::diff::Diff;
use super::removal::is_unsent;
use super::{Job, Scope, role};
use crate::cloud::IamWrite;
use crate::failure::Stop;
use crate::ledger::{EXISTS, Label, Record, Retired, claims};
use crate::polling::{look_again, patiently};

pub struct Attachment;

/// Also the subject of the claim.
pub fn slot(role: &str, policy: &str) -> String {
    format!("attachment/{role}/{policy}").to_lowercase()
}

async fn is_attached(scope: &Scope, label: &Label) -> Result<bool, Stop> {
    let attached = patiently(|| scope.cloud.iam.attached_policies(label.role())).await?;
    Ok(attached.into_iter().flatten().any(|policy| policy.eq_ignore_ascii_case(&label.name)))
}

#[async_trait]
impl Resource for Attachment {
    type Seen = bool;
    type Action = ();
    const SERVICE: &'static str = "IAM";

    async fn observe(&self, scope: &Scope, record: &Record) -> Result<bool, Stop> {
        is_attached(scope, &record.label).await
    }

    fn diff(&self, scope: &Scope, record: &Record, attached: &bool) -> Diff<()> {
        let policy = &record.label.name;
        let mut diff = Diff::new(*attached, ());
        diff.want("policy", attached.then_some(policy), policy, ()).salted(&scope.needed_ids(record));
        diff
    }

    async fn perform(&self, job: &mut Job<'_>, attached: &bool, (): &(), _: &[&str]) -> Result<(), Stop> {
        let (scope, label) = (job.scope, &job.record.label);
        let mut making = !attached;
        let before = claims::join(job.hold, &label.slot, making).await?;
        if *attached && before.makers.is_empty() {
            if !before.recently_detached(scope.clock) {
                return Ok(());
            }
            // Either an outsider has attached it since, or the read was stale.
            making = !look_again(true, |attached| *attached, |_| is_attached(scope, label)).await?;
            if making {
                claims::join(job.hold, &label.slot, true).await?;
            }
        }
        let attach = IamWrite::AttachRolePolicy { role: label.role().into(), policy: label.name.clone() };
        let result = job.iam(attach).await.and_then(|answer| Ok(answer?));
        if making
            && !before.makers.contains(&scope.id.stack)
            && result.as_ref().is_err_and(|stop| !stop.outcome_unknown())
        {
            claims::withdraw(job.hold, &label.slot).await?;
        }
        result.map(drop)
    }

    fn shown_as(&self, record: &Record) -> Option<String> {
        Some(format!("managed_policies.{}", record.label.name.rsplit('/').next().unwrap_or(EXISTS)))
    }
}

pub async fn remove(job: &mut Job<'_>) -> Result<Retired, Stop> {
    let (stack, label) = (&job.scope.id.stack, job.record.label.clone());
    if role::has_changed_hands(job).await? {
        claims::abandon(job.hold, &label.slot).await?;
        return Ok(Retired::Deleted);
    }
    let claim = claims::leave(job.hold, &label.slot).await?;
    if !claim.ends_with(stack) {
        if is_unsent(job) && !job.record.fields.is_empty() {
            job.note(format!("{} stays attached to {}: {}", label.name, label.role(), claim.why_kept(stack)));
        }
        return Ok(Retired::Deleted);
    }
    role::remove_from(job, IamWrite::DetachRolePolicy { role: label.role().into(), policy: label.name.clone() })
        .await?;
    if is_attached(job.scope, &label).await? {
        return Err(Stop::waiting_for(format!("IAM to show {} as detached", label.name)));
    }
    claims::detached(job.hold, &label.slot).await?;
    Ok(Retired::Deleted)
}
