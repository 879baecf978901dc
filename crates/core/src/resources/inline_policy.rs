//! An inline policy of one of the stack's roles.

use async_trait::async_trait;

use super::converge::Resource;
use super::diff::Diff;
use super::ownership::name_taken;
use super::{Job, Scope, role};
use crate::cloud::IamWrite;
use crate::failure::Stop;
use crate::ledger::{Record, Retired, STALE_HORIZON};
use crate::policy::Document;
use crate::polling::patiently;

pub struct InlinePolicy {
    pub document: Document,
    pub adopt: bool,
}

pub fn slot(role: &str, name: &str) -> String {
    format!("inline/{role}/{name}").to_lowercase()
}

/// It has no id or tags, so it is ours if the ledger says that we wrote it, or deleted it moments ago.
fn is_ours(scope: &Scope, record: &Record) -> bool {
    !record.fields.is_empty() || scope.is_within(record.written_at, STALE_HORIZON)
}

#[async_trait]
impl Resource for InlinePolicy {
    type Seen = Option<Document>;
    type Action = IamWrite;
    const SERVICE: &'static str = "IAM";

    async fn observe(&self, scope: &Scope, record: &Record) -> Result<Self::Seen, Stop> {
        let label = &record.label;
        let seen = patiently(|| scope.cloud.iam.inline_policy(label.role(), &label.name)).await?;
        if seen.is_some() && !is_ours(scope, record) && !self.adopt {
            return Err(name_taken("inline policy", &label.name, None));
        }
        Ok(seen)
    }

    fn diff(&self, scope: &Scope, record: &Record, seen: &Self::Seen) -> Diff<IamWrite> {
        let (label, document) = (&record.label, scope.fill(&self.document));
        let wanted = document.canonical();
        let put = IamWrite::PutRolePolicy { role: label.role().into(), name: label.name.clone(), document };
        let mut diff = Diff::new(seen.is_some(), put.clone());
        diff.want("document", seen.as_ref().map(Document::canonical), wanted, put).salted(&scope.needed_ids(record));
        diff
    }

    async fn prepare(&self, job: &mut Job<'_>, seen: &Self::Seen) -> Result<(), Stop> {
        job.record.adopted |= seen.is_some() && !is_ours(job.scope, &job.record);
        Ok(())
    }

    async fn perform(&self, job: &mut Job<'_>, _: &Self::Seen, write: &IamWrite, _: &[&str]) -> Result<(), Stop> {
        job.iam(write.clone()).await??;
        Ok(())
    }

    fn shown_as(&self, record: &Record) -> Option<String> {
        Some(format!("inline_policies.{}", record.label.name))
    }
}

pub async fn remove(job: &mut Job<'_>) -> Result<Retired, Stop> {
    if job.record.fields.is_empty() || role::has_changed_hands(job).await? {
        return Ok(Retired::Deleted);
    }
    let (iam, label) = (&job.scope.cloud.iam, job.record.label.clone());
    role::remove_from(job, IamWrite::DeleteRolePolicy { role: label.role().into(), name: label.name.clone() }).await?;
    match patiently(|| iam.inline_policy(label.role(), &label.name)).await? {
        Some(_) => Err(Stop::waiting_for(format!("IAM to drop the inline policy {}", label.name))),
        None => Ok(Retired::Deleted),
    }
}
