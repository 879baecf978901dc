//! Lag that reads as a denial.
//!
//! A deployment may write only to what carries a stack's tag. A replica that has not seen the resource, or its tag,
//! cannot find that condition met, so it answers "access denied" where it would have said "not found".

use std::time::Duration;

use super::{Job, STACK_TAG};
use crate::cloud::{ComputeWrite, Created, IamWrite};
use crate::errors::CloudResult;
use crate::failure::Stop;
use crate::ledger::{Record, RecordKind};
use crate::polling::{look_again, patiently};

/// How long a denial is doubted although reads show the tag, since writes may be judged elsewhere.
const GRACE: Duration = Duration::from_secs(10);

/// The kind of resource on whose tag a write depends.
pub fn iam_subject(write: &IamWrite) -> Option<RecordKind> {
    use IamWrite::*;
    match write {
        AttachRolePolicy { .. }
        | PutRolePermissionsBoundary { .. }
        | PutRolePolicy { .. }
        | UpdateAssumeRolePolicy { .. }
        | UpdateRole { .. } => Some(RecordKind::Role),
        AddRoleToInstanceProfile { .. } => Some(RecordKind::Profile),
        CreatePolicyVersion { .. } => Some(RecordKind::Policy),
        _ => None,
    }
}

pub fn compute_subject(write: &ComputeWrite) -> Option<RecordKind> {
    use ComputeWrite::*;
    match write {
        CreateLaunchTemplateVersion { .. } => Some(RecordKind::Template),
        AttachLoadBalancerTargetGroups { .. } | StartInstanceRefresh { .. } | UpdateAutoScalingGroup { .. } => {
            Some(RecordKind::Group)
        }
        _ => None,
    }
}

/// Passes an answer on, unless it is a denial that the subject's new tag may yet lift.
pub async fn doubt(
    job: &Job<'_>,
    subject: Option<RecordKind>,
    answer: CloudResult<Created>,
) -> Result<CloudResult<Created>, Stop> {
    let denial = answer.as_ref().err().filter(|error| error.is_access_denied());
    let Some((denial, kind)) = denial.zip(subject) else { return Ok(answer) };
    let Some(name) = just_tagged(job, kind) else { return Ok(answer) };
    let label = &job.record.label;
    if job.scope.board.waiting(&label.slot) >= GRACE.min(label.timeout() / 2) {
        let always_shown = look_again(true, |shown| *shown, |_| shows_tag(job, kind, &name)).await;
        if always_shown.map_err(|error| Stop::from(error).before_sending())? {
            return Ok(answer);
        }
    }
    Err(Stop::waiting_on(format!("{} to see the stack's tag on {name}", denial.operation), denial.clone()))
}

/// The name of the job's own resource, role or template, if this run has tagged it by creating or adopting it.
fn just_tagged(job: &Job<'_>, kind: RecordKind) -> Option<String> {
    let (records, label) = (job.scope.records(), &job.record.label);
    let related = if kind == RecordKind::Template { &label.needs[..] } else { label.part_of.as_slice() };
    let mut candidates = [&job.record].into_iter().chain(related.iter().filter_map(|slot| records.get(slot)));
    let subject: &Record = candidates.find(|record| record.label.kind == kind)?;
    let tag = subject.fields.get(&format!("tags.{STACK_TAG}"))?;
    (tag.run == job.scope.id.run).then(|| subject.label.name.clone())
}

async fn shows_tag(job: &Job<'_>, kind: RecordKind, name: &str) -> CloudResult<bool> {
    let (iam, compute) = (&job.scope.cloud.iam, &job.scope.cloud.compute);
    let tags = match kind {
        RecordKind::Role => patiently(|| iam.role(name)).await?.map(|role| role.tags),
        RecordKind::Profile => patiently(|| iam.profile(name)).await?.map(|profile| profile.tags),
        RecordKind::Policy => patiently(|| iam.policy(name)).await?.map(|policy| policy.tags),
        RecordKind::Template => patiently(|| compute.template(name)).await?.map(|template| template.tags),
        _ => patiently(|| compute.group(name)).await?.map(|group| group.tags),
    };
    Ok(tags.is_some_and(|tags| tags.contains_key(STACK_TAG)))
}
