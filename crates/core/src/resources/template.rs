//! A group's launch template, which has the group's name. Which of its versions the group launches is the group's business.

use async_trait::async_trait;

use super::converge::Resource;
use super::diff::{Diff, fingerprint};
use super::job::{made, removed_if};
use super::ownership::{Found, Owned, admit, find, recognise};
use super::removal::await_gone;
use super::{Job, Scope, Target};
use crate::cloud::{ComputeWrite, TemplateData, TemplateView};
use crate::failure::{Kind, Stop};
use crate::ledger::{Record, Retired};
use crate::polling::patiently;
use crate::spec::Tags;

/// The names that EC2 reserves for a root volume.
const ROOT_DEVICES: [&str; 2] = ["/dev/sda1", "/dev/xvda"];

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

/// What to send for a new version that holds `data`, and whether `source` may pass on its other settings.
pub fn successor(source: &TemplateData, mut data: TemplateData) -> Result<(TemplateData, bool), Stop> {
    for volume in &mut data.volumes {
        let before = source.volumes.iter().find(|before| before.device == volume.device);
        volume.unmodelled = before.map(|before| before.unmodelled.clone()).unwrap_or_default();
        // The root volume's snapshot is the image's own, and EC2 takes no other.
        if data.image != source.image && ROOT_DEVICES.contains(&volume.device.as_str()) {
            volume.unmodelled.snapshot = None;
        }
    }
    // A version cannot shed any of its source's settings.
    let sheds = source.instance_profile.is_some() && data.instance_profile.is_none()
        || source.user_data.is_some() && data.user_data.is_none()
        || !source.security_groups.is_empty() && data.security_groups.is_empty()
        || !source.volumes.is_empty() && data.volumes.is_empty();
    if source.has_interfaces && !sheds && std::mem::take(&mut data.security_groups) != source.security_groups {
        let message = "the launch template keeps its security groups in a network interface, which a spec cannot edit; \
            give the group a version that has the spec's groups, or has no interface";
        return Err(Stop::fail(Kind::CloudRefused, message));
    }
    Ok((data, !sheds))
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
