//! One managed policy on one role. Several stacks may want the same pair, so it is claimed, not owned.

use std::collections::BTreeMap;

use async_trait::async_trait;

use crate::cloud::{CloudResult, IamWrite, RoleView};
use crate::kinds::role::parts::{find_whole, remove_from};
use crate::kinds::role::quotas::{self, Held, Quota};
use crate::lag::{Stop, look_again, patiently};
use crate::ledger::record::{Label, Record};
use crate::ledger::{EXISTS, Phase, Retired, STALE_HORIZON, claims};
use crate::reconcile::{Attempt, Context, Diff, Properties, Removals, Resource, ResourceKind, inherited};

#[derive(PartialEq)]
pub struct Attachment;

/// Also the subject of the claim.
pub fn attachment_slot(role: &str, policy: &str) -> String {
    format!("attachment/{role}/{policy}").to_lowercase()
}

async fn is_attached(cx: &Context, label: &Label) -> Result<bool, Stop> {
    let attached = patiently(|| cx.cloud.iam.attached_policies(label.role())).await?;
    Ok(attached.into_iter().flatten().any(|policy| policy.eq_ignore_ascii_case(&label.name)))
}

#[async_trait]
impl Resource for Attachment {
    type Seen = bool;
    type Action = ();
    const SERVICE: &'static str = "IAM";

    async fn observe(&self, cx: &Context, record: &Record) -> Result<bool, Stop> {
        is_attached(cx, &record.label).await
    }

    fn diff(&self, cx: &Context, record: &Record, attached: &bool) -> Diff<()> {
        let policy = &record.label.name;
        let mut diff = Diff::new(*attached, ());
        diff.want("policy", attached.then_some(policy), policy, ()).salted(&cx.needed_ids(record));
        diff
    }

    async fn perform(&self, attempt: &mut Attempt<'_>, attached: &bool, (): &(), _: &[&str]) -> Result<(), Stop> {
        let (cx, label) = (attempt.cx, &attempt.record.label);
        let mut making = !attached;
        let before = claims::join(attempt.lease, &label.slot, making).await?;
        if *attached && before.makers.is_empty() {
            if !before.recently_detached(cx.clock) {
                return Ok(());
            }
            // Either an outsider has attached it since, or the read was stale.
            making = claims::was_removed_unseen(&cx.ledger, &label.slot).await?
                || !look_again(true, |attached| *attached, |_| is_attached(cx, label)).await?;
            if making {
                claims::join(attempt.lease, &label.slot, true).await?;
            }
        }
        let attach = IamWrite::AttachRolePolicy { role: label.role().into(), policy: label.name.clone() };
        let result = quotas::send(self, attempt, attach).await;
        if making && !before.makers.contains(&cx.id.stack) && result.as_ref().is_err_and(|stop| !stop.outcome_unknown())
        {
            claims::withdraw(attempt.lease, &label.slot).await?;
        }
        result
    }

    async fn refuse_early(&self, cx: &Context, record: &Record) -> Result<(), Stop> {
        quotas::check(self, cx, record).await
    }

    fn shown_as(&self, record: &Record) -> Option<String> {
        Some(format!("managed_policies.{}", record.label.name.rsplit('/').next().unwrap_or(EXISTS)))
    }
}

#[async_trait]
impl Quota for Attachment {
    const UNIT: &'static str = "managed policies (the quota PoliciesPerRole)";
    const DEFAULT: usize = 10;

    fn wanted(&self, cx: &Context, role: &str) -> BTreeMap<String, usize> {
        let (prefix, run) = (attachment_slot(role, ""), cx.tracker.read());
        let on_role = run.progress.range(prefix.clone()..).take_while(|(slot, _)| slot.starts_with(&prefix));
        on_role.filter(|(_, progress)| progress.goal != Phase::Removed).map(|(slot, _)| (slot.clone(), 1)).collect()
    }

    async fn held(cx: &Context, role: &str) -> CloudResult<Vec<Held>> {
        let attached = patiently(|| cx.cloud.iam.attached_policies(role)).await?.into_iter().flatten();
        Ok(attached.map(|name| Held { slot: attachment_slot(role, &name), name, size: 1 }).collect())
    }

    fn removal(role: &str, policy: &str) -> IamWrite {
        IamWrite::DetachRolePolicy { role: role.into(), policy: policy.into() }
    }

    async fn limit(cx: &Context) -> CloudResult<Option<usize>> {
        patiently(|| cx.cloud.iam.policies_per_role()).await
    }
}

#[async_trait]
impl ResourceKind for Attachment {
    const PROPERTIES: Properties = Properties {
        is_shared: true,
        is_owned_through_whole: true,
        ..Properties::iam("attachment of", "managed_policies")
    };
    type View = RoleView;

    async fn find(cx: &Context, record: &Record) -> Result<Option<RoleView>, Stop> {
        find_whole(cx, record).await
    }

    async fn dependencies(cx: &Context, record: &Record) -> Result<Vec<String>, Stop> {
        Ok(Vec::from_iter(is_attached(cx, &record.label).await?.then(|| record.label.name.clone())))
    }

    async fn why_it_stays(cx: &Context, Record { label, fields, .. }: &Record) -> Result<Option<String>, Stop> {
        let claim = claims::read(&cx.ledger, &label.slot).await?;
        let goes = claim.ends_with(&cx.id.stack) || is_taken_over(cx, label, &claim) || claim.just_removed(cx.clock);
        Ok((!goes && !fields.is_empty()).then(|| stays_attached(cx, label, &claim)))
    }

    async fn check_removal(cx: &Context, Record { label, .. }: &Record) -> Result<(), Stop> {
        let role_stays = label.part_of.as_ref().is_some_and(|role| Removals::of(cx, role).is_none());
        if role_stays
            && inherited::is_loss_noted(cx)
            && is_taken_over(cx, label, &claims::read(&cx.ledger, &label.slot).await?)
        {
            inherited::note_loss(cx, &label.slot, &label.name, label.role());
        }
        Ok(())
    }

    async fn remove(attempt: &mut Attempt<'_>, _: Option<RoleView>) -> Result<Retired, Stop> {
        let (stack, label) = (&attempt.cx.id.stack, attempt.record.label.clone());
        if is_taken_over(attempt.cx, &label, &claims::read(&attempt.cx.ledger, &label.slot).await?) {
            claims::join(attempt.lease, &label.slot, true).await?;
        }
        let claim = claims::leave(attempt.lease, &label.slot).await?;
        if !claim.ends_with(stack) {
            if attempt.is_removal_unsent() && !attempt.record.fields.is_empty() {
                attempt.stays(stays_attached(attempt.cx, &label, &claim));
            }
            return Ok(Retired::Deleted);
        }
        let is_fresh = attempt.is_removal_unsent() && attempt.cx.is_within(attempt.record.written_at, STALE_HORIZON);
        if is_fresh && !is_attached(attempt.cx, &label).await? {
            claims::removing_unseen(attempt.lease, &label.slot).await?;
        }
        remove_from(attempt, IamWrite::DetachRolePolicy { role: label.role().into(), policy: label.name.clone() })
            .await?;
        if is_attached(attempt.cx, &label).await? {
            return Err(Stop::waiting_for(format!("IAM to show {} as detached", label.name)));
        }
        claims::detached(attempt.lease, &label.slot).await?;
        Ok(Retired::Deleted)
    }

    async fn release(attempt: &mut Attempt<'_>, _: Option<RoleView>, _: bool) -> Result<Retired, Stop> {
        claims::abandon(attempt.lease, &attempt.record.label.slot).await.map(|()| Retired::Kept)
    }
}

/// Whether it goes although it was there before: an edit drops it from a role of the stack's, or that role is deleted.
pub fn is_taken_over(cx: &Context, label: &Label, claim: &claims::Claim) -> bool {
    let is_managed = |role: &String| {
        cx.tracker.progress(role, |role| matches!(role.goal, Phase::Verified | Phase::Trimmed))
            || Removals::of(cx, role).is_some()
    };
    claim.makers.is_empty() && claim.holders.iter().eq([&cx.id.stack]) && label.part_of.as_ref().is_some_and(is_managed)
}

fn stays_attached(cx: &Context, label: &Label, claim: &claims::Claim) -> String {
    format!("{} stays attached to {}: {}", label.name, label.role(), claim.why_kept(&cx.id.stack))
}
