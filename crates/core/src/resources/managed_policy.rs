//! A customer-managed policy.

use async_trait::async_trait;

use super::blockers::{BLOCKER_GRACE, was_just_removed};
use super::converge::Resource;
use super::diff::Diff;
use super::job::{removed, removed_if};
use super::ownership::{Found, Owned, admit, find, recognise};
use super::removal::await_gone;
use super::{Job, Scope, attachment};
use crate::cloud::{IamEntity, IamWrite, PolicyVersion, PolicyView};
use crate::errors::CloudError;
use crate::failure::{Failure, Kind, Stop};
use crate::ledger::{Record, Retired};
use crate::policy::Document;
use crate::polling::patiently;
use crate::spec::Tags;

const MAX_VERSIONS: usize = 5;

pub struct ManagedPolicy {
    pub name: String,
    pub path: String,
    pub document: Document,
    pub tags: Tags,
    pub adopt: bool,
}

pub struct Seen {
    policy: Option<Owned<PolicyView>>,
    document: Option<Document>,
}

#[async_trait]
impl Resource for ManagedPolicy {
    type Seen = Seen;
    type Action = IamWrite;
    const SERVICE: &'static str = "IAM";

    async fn observe(&self, scope: &Scope, record: &Record) -> Result<Seen, Stop> {
        let (iam, arn) = (&scope.cloud.iam, &record.label.name);
        let policy = admit(scope, record, patiently(|| iam.policy(arn)).await?, self.adopt)?;
        let Some(version) = policy.as_ref().map(|policy| &policy.view.default_version) else {
            return Ok(Seen { policy: None, document: None });
        };
        match patiently(|| iam.policy_document(arn, version)).await? {
            None => Err(Stop::waiting_for(format!("IAM to show version {version} of {arn}"))),
            document => Ok(Seen { policy, document }),
        }
    }

    fn diff(&self, scope: &Scope, record: &Record, seen: &Seen) -> Diff<IamWrite> {
        let (arn, document) = (|| record.label.name.clone(), scope.fill(&self.document));
        let (name, path, tags) = (self.name.clone(), self.path.clone(), self.tags.clone());
        let create = IamWrite::CreatePolicy { name, path, document: document.clone(), tags: tags.clone() };
        let mut diff = Diff::new(seen.policy.is_some(), create);
        let tag = IamWrite::Tag { entity: IamEntity::Policy(arn()), tags };
        let untag = |keys| IamWrite::Untag { entity: IamEntity::Policy(arn()), keys };
        diff.tags(record, seen.policy.as_ref().map_or(&Tags::new(), |seen| &seen.view.tags), &self.tags, tag, untag);
        let (from, to) = (seen.document.as_ref().map(Document::canonical), document.canonical());
        diff.want("document", from, to, IamWrite::CreatePolicyVersion { policy: arn(), document });
        diff
    }

    async fn prepare(&self, job: &mut Job<'_>, seen: &Seen) -> Result<(), Stop> {
        recognise(job, &seen.policy);
        Ok(())
    }

    async fn perform(&self, job: &mut Job<'_>, _: &Seen, write: &IamWrite, _: &[&str]) -> Result<(), Stop> {
        let answer = job.iam(write.clone()).await?;
        match (write, answer) {
            // A name is unique across paths, so its holder may never show under our ARN.
            (IamWrite::CreatePolicy { .. }, Err(error)) if error.is_already_exists() => {
                let what = format!("IAM to show the policy {}, unless one under another path has that name", self.name);
                Err(Stop::waiting_on(what, error))
            }
            (IamWrite::CreatePolicy { .. }, answer) => {
                job.created(answer?);
                Ok(())
            }
            // A document that is too large gets the same code.
            (IamWrite::CreatePolicyVersion { .. }, Err(error))
                if error.code == "LimitExceeded" && error.message.to_lowercase().contains("version") =>
            {
                let versions = old_versions(job).await?;
                if let Some(oldest) = versions.first().filter(|_| versions.len() + 1 >= MAX_VERSIONS) {
                    delete_version(job, oldest).await?;
                }
                match job.iam(write.clone()).await? {
                    Err(error) if error.code == "LimitExceeded" => Err(Stop::waiting_on("room for a version", error)),
                    answer => Ok(answer.map(drop)?),
                }
            }
            (_, answer) => Ok(answer.map(drop)?),
        }
    }
}

/// Oldest first, without the default.
async fn old_versions(job: &Job<'_>) -> Result<Vec<PolicyVersion>, Stop> {
    let versions = patiently(|| job.scope.cloud.iam.policy_versions(&job.record.label.name)).await?;
    let mut versions: Vec<_> = versions.into_iter().flatten().filter(|version| !version.is_default).collect();
    versions.sort_by(|a, b| (a.created_at, a.id.len(), &a.id).cmp(&(b.created_at, b.id.len(), &b.id)));
    Ok(versions)
}

async fn delete_version(job: &Job<'_>, version: &PolicyVersion) -> Result<(), Stop> {
    let policy = job.record.label.name.clone();
    removed(job.iam(IamWrite::DeletePolicyVersion { policy, version: version.id.clone() }).await?)
}

/// Who has the policy: first for certain, then the roles from which iamready has just taken it, as a stale read shows.
async fn users(scope: &Scope, arn: &str) -> Result<[String; 2], Stop> {
    let (iam, mut users) = (&scope.cloud.iam, [Vec::new(), Vec::new()]);
    for user in patiently(|| iam.policy_users(arn)).await?.into_iter().flatten() {
        let may_be_stale = match user.strip_prefix("role/") {
            Some(role) if was_just_removed(scope, &attachment::slot(role, arn)).await? => true,
            // As a boundary, then.
            Some(role) if was_just_removed(scope, &user.to_lowercase()).await? => {
                !patiently(|| iam.attached_policies(role)).await?.into_iter().flatten().any(|policy| policy == arn)
            }
            _ => false,
        };
        users[usize::from(may_be_stale)].push(user);
    }
    Ok(users.map(|users| users.join(", ")))
}

/// Whoever else uses the policy keeps it: nothing is ever detached from another's role here.
async fn blocked_by(job: &mut Job<'_>, users: &str, refusal: CloudError) -> Result<Retired, Stop> {
    let arn = &job.record.label.name;
    let message = format!("{arn} is still used by {users}; detach it there, or use --force to leave it in place");
    let failure = Failure::new(Kind::DeletionBlocked, message).because(refusal);
    let stop = job.scope.fail_after(&job.record, BLOCKER_GRACE, format!("{users} to let go of it"), failure);
    if !job.scope.force || matches!(stop, Stop::NotYet(_)) {
        return Err(stop);
    }
    job.note(format!("left in place, since {users} uses it"));
    super::removal::release(job).await
}

pub async fn remove(job: &mut Job<'_>) -> Result<Retired, Stop> {
    let (scope, arn) = (job.scope, job.record.label.name.clone());
    let iam = &scope.cloud.iam;
    let visible = match find(job, patiently(|| iam.policy(&arn)).await?)? {
        Found::Nothing(retired) => return Ok(retired),
        found => matches!(found, Found::Ours(_)),
    };
    let delete = IamWrite::DeletePolicy { policy: arn.clone() };
    match job.iam(delete.clone()).await? {
        Err(error) if error.code == "DeleteConflict" => {
            let [certain, doubtful] = users(scope, &arn).await?;
            if !certain.is_empty() {
                return blocked_by(job, &certain, error).await;
            }
            for version in old_versions(job).await? {
                delete_version(job, &version).await?;
            }
            match job.iam(delete).await? {
                Err(error) if error.code == "DeleteConflict" => {
                    return match doubtful.as_str() {
                        "" => Err(Stop::waiting_on("IAM to let it go", error)),
                        users if scope.force => blocked_by(job, users, error).await,
                        users => {
                            Err(Stop::waiting_on(format!("{users} to let go of it, if it was attached again"), error))
                        }
                    };
                }
                answer => removed(answer)?,
            }
        }
        answer => removed_if(visible, answer)?,
    }
    await_gone(job, visible, async || Ok(patiently(|| iam.policy(&arn)).await?.map(|policy| policy.id))).await
}
