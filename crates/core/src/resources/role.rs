//! An ordinary role: its trust, boundary and settings. Its policies and profile are units of their own.

use async_trait::async_trait;

use super::converge::Resource;
use super::diff::Diff;
use super::job::{made, removed, removed_if};
use super::lookups::name_suspects;
use super::ownership::{Found, Owned, Standing, admit, find, recognise, standing};
use super::{Job, Scope, blockers};
use crate::cloud::{IamEntity, IamWrite, RoleView};
use crate::failure::{Kind, Stop};
use crate::ledger::{Record, Retired};
use crate::policy::Document;
use crate::polling::patiently;
use crate::probe::{Consumer, Evidence};
use crate::spec::Tags;

const DEFAULT_SESSION_SECONDS: u32 = 3600;

pub struct Role {
    pub path: String,
    pub trust: Document,
    pub description: Option<String>,
    pub max_session_seconds: Option<u32>,
    pub boundary: Option<String>,
    pub tags: Tags,
    pub adopt: bool,
}

#[async_trait]
impl Resource for Role {
    type Seen = Option<Owned<RoleView>>;
    type Action = IamWrite;
    const SERVICE: &'static str = "IAM";

    async fn observe(&self, scope: &Scope, record: &Record) -> Result<Self::Seen, Stop> {
        let name = &record.label.name;
        let seen = admit(scope, record, patiently(|| scope.cloud.iam.role(name)).await?, self.adopt)?;
        match seen.as_ref().map(|role| &role.view.path).filter(|path| **path != self.path) {
            Some(path) => Err(Stop::fail(
                Kind::ImmutableField,
                format!(
                    "the role {name} has the path {path}, which IAM cannot change; set that path, or give the role a new name too"
                ),
            )),
            None => Ok(seen),
        }
    }

    fn diff(&self, scope: &Scope, record: &Record, seen: &Self::Seen) -> Diff<IamWrite> {
        let (role, trust) = (|| record.label.name.clone(), scope.fill(&self.trust));
        let seen = seen.as_ref().map(|role| &role.view);
        let create = IamWrite::CreateRole {
            name: role(),
            path: self.path.clone(),
            trust: trust.clone(),
            description: self.description.clone(),
            max_session_seconds: self.max_session_seconds,
            boundary: self.boundary.clone(),
            tags: self.tags.clone(),
        };
        let mut diff = Diff::new(seen.is_some(), create);
        // Tags come first: a deployment may write only to a role that carries the stack's tag.
        let tag = IamWrite::Tag { entity: IamEntity::Role(role()), tags: self.tags.clone() };
        let untag = |keys| IamWrite::Untag { entity: IamEntity::Role(role()), keys };
        diff.tags(record, seen.map_or(&Tags::new(), |seen| &seen.tags), &self.tags, tag, untag);

        // The boundary is in place before anyone new is trusted.
        let boundary = self.boundary.clone();
        let set = IamWrite::PutRolePermissionsBoundary { role: role(), boundary: boundary.clone().unwrap_or_default() };
        let unset = IamWrite::DeleteRolePermissionsBoundary { role: role() };
        diff.optional(
            record,
            "permissions_boundary",
            seen.and_then(|seen| seen.boundary.clone()),
            boundary,
            [set, unset],
        );

        let update = IamWrite::UpdateAssumeRolePolicy { role: role(), trust: trust.clone() };
        diff.want("trust", seen.map(|seen| seen.trust.canonical()), trust.canonical(), update)
            .salted(&scope.needed_ids(record));

        // One call sets both of these, so each goes with the value that the other is to have.
        let description = seen.and_then(|seen| seen.description.clone()).filter(|text| !text.is_empty());
        let session = seen.and_then(|seen| seen.max_session_seconds);
        let unmanaged = |field| !record.fields.contains_key(field);
        let update = IamWrite::UpdateRole {
            role: role(),
            description: (self.description.clone().or(description.clone().filter(|_| unmanaged("description"))))
                .unwrap_or_default(),
            max_session_seconds: (self.max_session_seconds.or(session.filter(|_| unmanaged("max_session_duration"))))
                .unwrap_or(DEFAULT_SESSION_SECONDS),
        };
        let both = [update.clone(), update];
        let wanted = self.description.clone().filter(|text| !text.is_empty());
        diff.optional(record, "description", description, wanted, both.clone());
        let session =
            session.filter(|&seconds| self.max_session_seconds.is_some() || seconds != DEFAULT_SESSION_SECONDS);
        diff.optional(record, "max_session_duration", session, self.max_session_seconds, both);
        diff
    }

    async fn prepare(&self, job: &mut Job<'_>, seen: &Self::Seen) -> Result<(), Stop> {
        recognise(job, seen);
        Ok(())
    }

    async fn perform(&self, job: &mut Job<'_>, _: &Self::Seen, write: &IamWrite, _: &[&str]) -> Result<(), Stop> {
        let answer = job.iam(write.clone()).await?;
        match write {
            IamWrite::CreateRole { trust, .. } => {
                let created = made(answer).map_err(|stop| name_suspects(job.scope, trust, stop))?;
                job.created(created);
            }
            IamWrite::UpdateAssumeRolePolicy { trust, .. } => {
                answer.map_err(|error| name_suspects(job.scope, trust, error.into()))?;
            }
            IamWrite::DeleteRolePermissionsBoundary { .. } => removed(answer)?,
            _ => _ = answer?,
        }
        Ok(())
    }

    async fn usable(&self, job: &mut Job<'_>, _: &Self::Seen) -> Result<(), Stop> {
        job.role_accepted(&job.record.label.slot, Consumer::Iam, Evidence::ReadBack, None);
        Ok(())
    }
}

pub async fn remove(job: &mut Job<'_>) -> Result<Retired, Stop> {
    let (iam, name) = (&job.scope.cloud.iam, job.record.label.name.clone());
    let visible = match find(job, patiently(|| iam.role(&name)).await?)? {
        Found::Nothing(retired) => return Ok(retired),
        found => matches!(found, Found::Ours(_)),
    };
    match job.iam(IamWrite::DeleteRole { role: name.clone() }).await? {
        Err(error) if error.code == "DeleteConflict" => return Err(blockers::clear(job, error).await),
        answer => removed_if(visible, answer)?,
    }
    super::removal::await_gone(job, visible, async || Ok(patiently(|| iam.role(&name)).await?.map(|role| role.id)))
        .await
}

/// Takes a policy off the job's role, once in a run.
pub async fn remove_from(job: &mut Job<'_>, write: IamWrite) -> Result<(), Stop> {
    if super::removal::is_unsent(job) {
        let answer = job.iam(write).await?;
        let is_denied = answer.as_ref().is_err_and(|error| error.is_access_denied());
        let visible = !is_denied || patiently(|| job.scope.cloud.iam.role(job.record.label.role())).await?.is_some();
        removed_if(visible, answer)?;
        super::removal::sent(job);
    }
    Ok(())
}

/// Whether a part's role has been replaced by someone else's, whose policies are not ours to remove.
pub async fn has_changed_hands(job: &Job<'_>) -> Result<bool, Stop> {
    let Some(role) = job.record.label.part_of.as_ref().and_then(|slot| job.scope.record(slot)) else {
        return Ok(false);
    };
    let seen = patiently(|| job.scope.cloud.iam.role(&role.label.name)).await?;
    Ok(seen.is_some_and(|seen| matches!(standing(job.scope, &role, &seen), Standing::Foreign { .. })))
}
