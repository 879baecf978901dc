//! Lag that reads as a denial.
//!
//! A deployment may write only to what carries a stack's tag. A replica that has not seen the resource, or its tag,
//! cannot find that condition met, so it answers "access denied" where it would have said "not found".

use std::time::Duration;

use super::{Job, STACK_TAG};
use crate::cloud::{ComputeWrite, Created, IamWrite};
use crate::errors::{CloudError, CloudResult};
use crate::failure::Stop;
use crate::ledger::Record;
use crate::polling::patiently;
use crate::spec::Tags;

/// How long a denial is doubted although reads show the tag, since replicas disagree.
const GRACE: Duration = Duration::from_secs(10);

/// Turns a denial into a wait while IAM may not have seen the tag.
pub async fn of_iam(job: &Job<'_>, write: &IamWrite, answer: &CloudResult<Created>) -> Result<(), Stop> {
    use IamWrite::*;
    let Some(denial) = doubtful(job, answer) else { return Ok(()) };
    let iam = &job.scope.cloud.iam;
    let tags = match write {
        AttachRolePolicy { role, .. }
        | PutRolePermissionsBoundary { role, .. }
        | PutRolePolicy { role, .. }
        | UpdateAssumeRolePolicy { role, .. }
        | UpdateRole { role, .. } => patiently(|| iam.role(role)).await?.map(|role| role.tags),
        AddRoleToInstanceProfile { profile, .. } => patiently(|| iam.profile(profile)).await?.map(|it| it.tags),
        CreatePolicyVersion { policy, .. } => patiently(|| iam.policy(policy)).await?.map(|policy| policy.tags),
        _ => return Ok(()),
    };
    wait_unless_shown(job, denial, tags)
}

/// The same for a group and its launch template.
pub async fn of_compute(job: &Job<'_>, write: &ComputeWrite, answer: &CloudResult<Created>) -> Result<(), Stop> {
    use ComputeWrite::*;
    let Some(denial) = doubtful(job, answer) else { return Ok(()) };
    let (compute, name) = (&job.scope.cloud.compute, &job.record.label.name);
    let tags = match write {
        CreateLaunchTemplateVersion { .. } => patiently(|| compute.template(name)).await?.map(|it| it.tags),
        AttachLoadBalancerTargetGroups { .. } | StartInstanceRefresh { .. } | UpdateAutoScalingGroup { .. } => {
            patiently(|| compute.group(name)).await?.map(|group| group.tags)
        }
        _ => return Ok(()),
    };
    wait_unless_shown(job, denial, tags)
}

/// The denial, if this run has tagged the resource or something that it needs, by creating or adopting it.
fn doubtful<'a>(job: &Job<'_>, answer: &'a CloudResult<Created>) -> Option<&'a CloudError> {
    let denial = answer.as_ref().err().filter(|error| error.is_access_denied())?;
    let (records, field) = (job.scope.records(), format!("tags.{STACK_TAG}"));
    let just_tagged = |record: &Record| record.fields.get(&field).is_some_and(|tag| tag.run == job.scope.id.run);
    let needed = job.record.label.needs.iter().filter_map(|slot| records.get(slot));
    needed.chain([&job.record]).any(just_tagged).then_some(denial)
}

fn wait_unless_shown(job: &Job<'_>, denial: &CloudError, tags: Option<Tags>) -> Result<(), Stop> {
    let (label, is_shown) = (&job.record.label, tags.is_some_and(|tags| tags.contains_key(STACK_TAG)));
    if is_shown && job.scope.board.waiting(&label.slot) >= GRACE.min(label.timeout() / 2) {
        return Ok(());
    }
    Err(Stop::waiting_on(format!("{} to see the stack's tag", denial.operation), denial.clone()))
}
