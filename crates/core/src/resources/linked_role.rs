//! A service-linked role. It is there for whoever names it, so it is claimed, not owned.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::converge::Resource;
use super::diff::Diff;
use super::{Job, Scope};
use crate::arn::Arn;
use crate::cloud::{IamWrite, Identity, LinkedRoleDeletion, RoleView};
use crate::errors::CloudError;
use crate::failure::{Failure, Kind, Stop};
use crate::ledger::{Record, Retired, claims};
use crate::polling::patiently;
use crate::probe::{Consumer, Evidence};

pub const AUTO_SCALING: &str = "autoscaling.amazonaws.com";

/// The service may still list a group that was just deleted.
const IN_USE_GRACE: Duration = Duration::from_secs(10);
/// With no user named, what blocks it may be a session of the role that has yet to expire.
const UNEXPLAINED_GRACE: Duration = Duration::from_secs(5 * 60);

#[derive(Debug, Clone)]
pub struct LinkedRole {
    pub service: String,
    pub suffix: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Details {
    deletion_task: Option<String>,
}

impl LinkedRole {
    /// Its label's name.
    pub fn name(&self) -> String {
        [Some(&self.service), self.suffix.as_ref()].into_iter().flatten().cloned().collect::<Vec<_>>().join("/")
    }

    fn named(name: &str) -> Self {
        let (service, suffix) = name.split_once('/').map_or((name, None), |(service, suffix)| (service, Some(suffix)));
        Self { service: service.into(), suffix: suffix.map(String::from) }
    }

    /// Also the subject of the claim.
    pub fn slot(&self) -> String {
        format!("linked-role/{}", self.name()).to_lowercase()
    }

    /// Each service chooses its role's name, and only Auto Scaling's is known here.
    pub fn arn(&self, identity: &Identity) -> Option<String> {
        let suffix = self.suffix.as_ref().map(|suffix| format!("_{suffix}")).unwrap_or_default();
        let resource = format!("role/aws-service-role/{AUTO_SCALING}/AWSServiceRoleForAutoScaling{suffix}");
        (self.service == AUTO_SCALING).then(|| identity.iam_arn(&resource))
    }

    fn role_name(&self, scope: &Scope, record: &Record) -> Option<String> {
        let arn = record.arn.clone().or_else(|| self.arn(&scope.cloud.identity))?;
        Some(Arn::parse(&arn)?.name().into())
    }

    async fn find(&self, scope: &Scope, record: &Record) -> Result<Option<RoleView>, Stop> {
        let iam = &scope.cloud.iam;
        let role = match self.role_name(scope, record) {
            Some(name) => patiently(|| iam.role(&name)).await?,
            None => {
                let path = format!("/aws-service-role/{}/", self.service);
                let roles = patiently(|| iam.roles_under(&path)).await?.into_iter();
                let ending = self.suffix.as_ref().map(|suffix| format!("_{suffix}").to_lowercase());
                // A default role's own name may hold an underscore, but is shorter than any suffixed one.
                let fitting =
                    roles.filter(|role| ending.as_ref().is_none_or(|end| role.name.to_lowercase().ends_with(end)));
                fitting.min_by_key(|role| role.name.len())
            }
        };
        Ok(role.filter(|role| !record.former_ids.contains(&role.id)))
    }
}

#[async_trait]
impl Resource for LinkedRole {
    type Seen = Option<RoleView>;
    type Action = ();
    const SERVICE: &'static str = "IAM";

    async fn observe(&self, scope: &Scope, record: &Record) -> Result<Self::Seen, Stop> {
        self.find(scope, record).await
    }

    fn diff(&self, _: &Scope, record: &Record, seen: &Self::Seen) -> Diff<()> {
        let mut diff = Diff::new(seen.is_some(), ());
        diff.want("role", seen.as_ref().map(|_| &record.label.name), &record.label.name, ());
        diff
    }

    async fn prepare(&self, job: &mut Job<'_>, seen: &Self::Seen) -> Result<(), Stop> {
        if let Some(role) = seen.as_ref().filter(|_| job.record.verified || job.record.id.is_none()) {
            job.record.identify(Some(role.id.clone()));
            job.record.arn = Some(role.arn.clone());
        }
        job.record.details = serde_json::Value::Null;
        Ok(())
    }

    async fn perform(&self, job: &mut Job<'_>, seen: &Self::Seen, (): &(), _: &[&str]) -> Result<(), Stop> {
        let (scope, subject) = (job.scope, self.slot());
        // The account's default role is never deleted, so nobody needs to claim it.
        let is_claimed = self.suffix.is_some();
        let mut before = claims::Claim::default();
        if is_claimed {
            before = claims::join(job.hold, &subject, seen.is_none()).await?;
        }
        if seen.is_some() {
            if !before.recently_detached(scope.clock) {
                return Ok(());
            }
            // The read may be stale, and only the create call can tell.
            claims::join(job.hold, &subject, true).await?;
        }
        let create = IamWrite::CreateServiceLinkedRole { service: self.service.clone(), suffix: self.suffix.clone() };
        let stop = match job.iam(create).await? {
            Ok(created) => {
                job.created(created);
                return if is_claimed { claims::made(job.hold, &subject, job.record.id.clone()).await } else { Ok(()) };
            }
            Err(error) if error.is_already_exists() && seen.is_some() => None,
            Err(error) if error.is_already_exists() => Some(Stop::waiting_on("IAM to show the existing role", error)),
            Err(error) => Some(error.into()),
        };
        if is_claimed && stop.as_ref().is_some_and(Stop::outcome_unknown) {
            claims::made(job.hold, &subject, None).await?;
        } else if is_claimed && !before.makers.contains(&scope.id.stack) {
            claims::withdraw(job.hold, &subject).await?;
        }
        stop.map_or(Ok(()), Err)
    }

    async fn usable(&self, job: &mut Job<'_>, _: &Self::Seen) -> Result<(), Stop> {
        job.role_accepted(&job.record.label.slot, Consumer::Iam, Evidence::ReadBack, None);
        Ok(())
    }

    fn shown_as(&self, _: &Record) -> Option<String> {
        Some("service_linked_role".into())
    }
}

pub async fn remove(job: &mut Job<'_>) -> Result<Retired, Stop> {
    let (scope, role) = (job.scope, LinkedRole::named(&job.record.label.name));
    if role.suffix.is_none() {
        job.note(format!("the account's default role for {} stays", role.service));
        return Ok(Retired::Kept);
    }
    let claim = claims::leave(job.hold, &role.slot()).await?;
    let task = job.record.details::<Details>().deletion_task;
    if !claim.ends_with(&scope.id.stack) {
        if task.is_some() && claim.holders.is_empty() {
            return Ok(Retired::Deleted);
        }
        job.note(format!("the role stays: {}", claim.why_kept(&scope.id.stack)));
        return Ok(Retired::Kept);
    }
    let seen = role.find(scope, &job.record).await?;
    if seen.as_ref().zip(claim.made_id.as_ref()).is_some_and(|(seen, made)| seen.id != *made) {
        claims::abandon(job.hold, &role.slot()).await?;
        job.note("the role stays: someone else has made it again");
        return Ok(Retired::Kept);
    }
    if let Some(name) = seen.as_ref().map(|seen| seen.name.clone()).or_else(|| role.role_name(scope, &job.record)) {
        delete(job, &name, seen.is_some(), task).await?;
    }
    if let Some(seen) = seen {
        job.record.identify(Some(seen.id));
        return Err(Stop::waiting_for("IAM to drop the role"));
    }
    claims::detached(job.hold, &role.slot()).await?;
    Ok(Retired::Deleted)
}

/// Asks for the deletion, and follows it.
async fn delete(job: &mut Job<'_>, name: &str, visible: bool, task: Option<String>) -> Result<(), Stop> {
    let (scope, deleting) = (job.scope, || Stop::waiting_for(format!("IAM to delete {name}")));
    let task = match task {
        Some(task) => task,
        None => match job.iam(IamWrite::DeleteServiceLinkedRole { role: name.into() }).await? {
            // A role that is gone has no path, so a permission for its path is denied.
            Err(error) if error.is_not_found() || error.is_access_denied() && !visible => return Ok(()),
            answer => answer?.id.unwrap_or_default(),
        },
    };
    job.record.edit_details(|details: &mut Details| details.deletion_task = Some(task.clone()));
    let status = patiently(|| scope.cloud.iam.linked_role_deletion(&task)).await?;
    if !matches!(status, Some(LinkedRoleDeletion::InProgress | LinkedRoleDeletion::Succeeded)) {
        job.record.edit_details(|details: &mut Details| details.deletion_task = None);
    }
    match status {
        Some(LinkedRoleDeletion::Succeeded) => Ok(()),
        Some(LinkedRoleDeletion::InProgress) | None => Err(deleting()),
        Some(LinkedRoleDeletion::Failed { reason, used_by }) => {
            let (grace, users) = match used_by.is_empty() {
                true => (UNEXPLAINED_GRACE, String::new()),
                false => (IN_USE_GRACE, format!(" It is used by {}.", used_by.join(", "))),
            };
            let message =
                format!("IAM could not delete {name}: {reason}{users} Remove what uses it, then run this again");
            let cause = CloudError::new("iam:GetServiceLinkedRoleDeletionStatus", "FAILED", reason);
            let failure = Failure::new(Kind::DeletionBlocked, message).because(cause);
            Err(scope.fail_after(&job.record, grace, format!("{name} to be out of use.{users}"), failure))
        }
    }
}
