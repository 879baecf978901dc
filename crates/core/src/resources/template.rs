//! A group's launch template. Which of its versions the group launches is the group's business.

use async_trait::async_trait;

use super::converge::Resource;
use super::diff::{Diff, fingerprint};
use super::job::{made, removed_if};
use super::ownership::{Found, Owned, admit, find, recognise};
use super::removal::await_gone;
use super::{Job, Scope, Target};
use crate::cloud::{ComputeWrite, TemplateData, TemplateView};
use crate::failure::Stop;
use crate::ledger::{Record, Retired};
use crate::polling::patiently;
use crate::spec::Tags;

/// Template data whose volumes' keys may not exist yet.
#[derive(Clone)]
pub struct Blueprint {
    pub data: TemplateData,
    /// One for each of the volumes.
    pub keys: Vec<Option<Target>>,
}

impl Blueprint {
    pub fn data(&self, scope: &Scope) -> TemplateData {
        let mut data = self.data.clone();
        for (volume, key) in data.volumes.iter_mut().zip(&self.keys) {
            volume.key = key.as_ref().map(|key| scope.arn(key));
        }
        in_order(data)
    }
}

pub fn in_order(mut data: TemplateData) -> TemplateData {
    data.security_groups.sort();
    data.security_groups.dedup();
    data.volumes.sort();
    data
}

/// The group's name, unless that is not a legal name for a template.
pub fn name_for(group: &str) -> String {
    let is_legal = |c: &char| c.is_ascii_alphanumeric() || "-_./()".contains(*c);
    if (3..=128).contains(&group.len()) && group.chars().all(|c| is_legal(&c)) {
        return group.into();
    }
    format!("{}-{}", group.chars().filter(is_legal).take(100).collect::<String>(), fingerprint(&group))
}

pub struct Template {
    pub blueprint: Blueprint,
    pub tags: Tags,
    pub adopt: bool,
}

#[async_trait]
impl Resource for Template {
    type Seen = Option<Owned<TemplateView>>;
    type Action = ComputeWrite;
    const SERVICE: &'static str = "EC2";

    async fn observe(&self, scope: &Scope, record: &Record) -> Result<Self::Seen, Stop> {
        admit(scope, record, patiently(|| scope.cloud.compute.template(&record.label.name)).await?, self.adopt)
    }

    fn diff(&self, scope: &Scope, record: &Record, seen: &Self::Seen) -> Diff<ComputeWrite> {
        let (name, tags) = (record.label.name.clone(), self.tags.clone());
        let client_token = fingerprint(&(&scope.id, &name));
        let create = ComputeWrite::CreateLaunchTemplate {
            name,
            data: self.blueprint.data(scope),
            tags: tags.clone(),
            client_token,
        };
        let mut diff = Diff::new(seen.is_some(), create);
        let id = || seen.as_ref().map(|template| template.id.clone()).unwrap_or_default();
        let untag = |keys| ComputeWrite::UntagTemplate { id: id(), keys };
        let tag = ComputeWrite::TagTemplate { id: id(), tags };
        diff.tags(record, seen.as_ref().map_or(&Tags::new(), |seen| &seen.view.tags), &self.tags, tag, untag);
        diff
    }

    async fn prepare(&self, job: &mut Job<'_>, seen: &Self::Seen) -> Result<(), Stop> {
        recognise(job, seen);
        Ok(())
    }

    async fn perform(
        &self,
        job: &mut Job<'_>,
        seen: &Self::Seen,
        write: &ComputeWrite,
        _: &[&str],
    ) -> Result<(), Stop> {
        let created = made(job.compute(write.clone()).await?)?;
        if seen.is_none() {
            job.created(created);
        }
        Ok(())
    }

    fn shown_as(&self, _: &Record) -> Option<String> {
        Some("launch_template".into())
    }
}

pub async fn remove(job: &mut Job<'_>) -> Result<Retired, Stop> {
    let (compute, name) = (&job.scope.cloud.compute, job.record.label.name.clone());
    let visible = match find(job, patiently(|| compute.template(&name)).await?)? {
        Found::Nothing(retired) => return Ok(retired),
        found => matches!(found, Found::Ours(_)),
    };
    let id = job.record.id.clone().unwrap_or_default();
    removed_if(visible, job.compute(ComputeWrite::DeleteLaunchTemplate { id }).await?)?;
    await_gone(job, visible, async || Ok(patiently(|| compute.template(&name)).await?.map(|seen| seen.id))).await
}
