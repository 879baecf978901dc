//! Launch templates, and the calls of Auto Scaling.

use std::collections::BTreeMap;

use async_trait::async_trait;
use iamready_core::clock::Millis;
use iamready_core::cloud::{
    Activity, Compute, ComputeWrite, Created, GroupSettings, GroupView, Launch, Refresh, TemplateData, TemplateView,
};
use iamready_core::errors::{CloudError, CloudResult};
use iamready_core::spec::Tags;

use super::{AUTOSCALING, Group};
use crate::{Process, State, Timelines, refusal};

/// An SSM parameter that names an image.
pub const IMAGE_PARAMETER: &str = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64";

#[derive(Default)]
pub struct ComputeState {
    /// By id.
    pub templates: Timelines<Template>,
    /// By name.
    pub groups: Timelines<Group>,
    pub default_subnets: Vec<String>,
    /// Subnets, each with an instance type that its zone lacks.
    pub unoffered: Vec<(String, String)>,
    pub parameters: BTreeMap<String, String>,
    /// By group name, oldest first. They outlive their group.
    pub activities: BTreeMap<String, Vec<Activity>>,
    pub(super) next_look: Option<Millis>,
    client_tokens: BTreeMap<String, (ComputeWrite, Created)>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Template {
    pub name: String,
    pub tags: Tags,
    /// Version 1 comes first, and stays the default.
    pub versions: Vec<TemplateVersion>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct TemplateVersion {
    pub data: TemplateData,
    /// Stands for the settings that a spec does not model.
    pub key_pair: Option<String>,
}

impl ComputeState {
    pub(super) fn furnish(&mut self) {
        self.default_subnets = vec!["subnet-0000000a".into(), "subnet-0000000b".into()];
        self.parameters.insert(IMAGE_PARAMETER.into(), "ami-00000000000000001".into());
    }

    pub(super) fn subnets_for(&self, instance_types: &[String]) -> Vec<String> {
        let offers = |subnet: &String, name: &String| !self.unoffered.contains(&(subnet.clone(), name.clone()));
        let offering = |subnet: &&String| instance_types.iter().any(|name| offers(subnet, name));
        self.default_subnets.iter().filter(offering).cloned().collect()
    }

    /// The template version that a group launches.
    pub fn launched_by(&self, launch: &Launch, time: Millis) -> Option<&TemplateVersion> {
        let versions = &self.templates.at(&launch.template_id, time)?.versions;
        match launch.version.as_str() {
            "$Latest" => versions.last(),
            "$Default" => versions.first(),
            number => versions.get(number.parse::<usize>().ok()?.checked_sub(1)?),
        }
    }
}

fn invalid(message: impl Into<String>) -> CloudError {
    refusal(400, "ValidationError", message)
}

fn no_template(id: &str) -> String {
    format!("The specified launch template, with template ID {id}, does not exist.")
}

/// A new version keeps each setting of its source that the request leaves out, except its volumes' snapshots.
fn inherit(source: &TemplateData, mut data: TemplateData) -> TemplateData {
    data.instance_profile = data.instance_profile.or_else(|| source.instance_profile.clone());
    data.user_data = data.user_data.or_else(|| source.user_data.clone());
    if data.security_groups.is_empty() {
        data.security_groups.clone_from(&source.security_groups);
    }
    if data.volumes.is_empty() {
        data.volumes.clone_from(&source.volumes);
        data.volumes.iter_mut().for_each(|volume| volume.unmodelled.snapshot = None);
    }
    data.has_interfaces = source.has_interfaces;
    data
}

impl State {
    pub fn write_compute(&mut self, write: &ComputeWrite) -> CloudResult<Created> {
        use ComputeWrite::*;
        let (CreateLaunchTemplate { client_token, .. } | CreateLaunchTemplateVersion { client_token, .. }) = write
        else {
            return self.carry_out(write);
        };
        match self.compute.client_tokens.get(client_token) {
            Some((first, made)) if first == write => Ok(made.clone()),
            Some(_) => Err(refusal(400, "IdempotentParameterMismatch", "The client token has been used before")),
            None => {
                let made = self.carry_out(write)?;
                self.compute.client_tokens.insert(client_token.clone(), (write.clone(), made.clone()));
                Ok(made)
            }
        }
    }

    fn carry_out(&mut self, write: &ComputeWrite) -> CloudResult<Created> {
        use ComputeWrite::*;
        let now = self.now;
        match write {
            CreateLaunchTemplate { name, data, tags, .. } => {
                if self.compute.templates.all().any(|(_, template)| template.name == *name) {
                    let code = "InvalidLaunchTemplateName.AlreadyExistsException";
                    return Err(refusal(400, code, "Launch template name already in use."));
                }
                let id = format!("lt-{:017x}", self.unique_id(&format!("template {name}")));
                let versions = vec![TemplateVersion { data: data.clone(), key_pair: None }];
                self.compute.templates.set(
                    &id,
                    now,
                    Some(Template { name: name.clone(), tags: tags.clone(), versions }),
                );
                return Ok(Created { id: Some(id), arn: None, version: Some(1) });
            }
            CreateLaunchTemplateVersion { id, data, source_version, .. } => {
                let versions = &self.need_template(id)?.versions;
                let version = match source_version.map(|number| versions.get(number as usize - 1)) {
                    None => TemplateVersion { data: data.clone(), key_pair: None },
                    Some(Some(source)) if source.data.has_interfaces && !data.security_groups.is_empty() => {
                        return Err(refusal(400, "InvalidParameterCombination", "Groups belong in the interface"));
                    }
                    Some(Some(source)) => {
                        TemplateVersion { data: inherit(&source.data, data.clone()), ..source.clone() }
                    }
                    Some(None) => {
                        return Err(refusal(400, "InvalidLaunchTemplateId.VersionNotFound", "No such version"));
                    }
                };
                let number = versions.len() as u64 + 1;
                self.compute.templates.edit(id, now, |template| template.versions.push(version));
                return Ok(Created { id: Some(id.clone()), arn: None, version: Some(number) });
            }
            DeleteLaunchTemplate { id } => {
                self.need_template(id)?;
                self.compute.templates.set(id, now, None);
            }
            TagTemplate { id, tags } => {
                self.need_template(id)?;
                self.compute.templates.edit(id, now, |template| template.tags.extend(tags.clone()));
            }
            UntagTemplate { id, keys } => {
                self.need_template(id)?;
                self.compute.templates.edit(id, now, |template| template.tags.retain(|key, _| !keys.contains(key)));
            }
            CreateAutoScalingGroup { name, settings, target_groups, tags } => {
                let mut settings = self.accept(settings, &GroupSettings::default())?;
                if self.compute.groups.latest(name).is_some() {
                    return Err(refusal(400, "AlreadyExists", "AutoScalingGroup by this name already exists"));
                }
                if settings.service_linked_role.is_none() {
                    // The first group of an account creates the default role; it is there for the later ones.
                    _ = self.create_linked_role(AUTOSCALING, None);
                    settings.service_linked_role =
                        self.role("AWSServiceRoleForAutoScaling").map(|role| role.arn.clone());
                }
                let uuid = self.unique_id(&format!("group {name}"));
                let arn =
                    self.regional_arn("autoscaling", &format!("autoScalingGroup:{uuid:x}:autoScalingGroupName/{name}"));
                let (target_groups, tags) = (target_groups.clone(), tags.clone());
                self.put_group(
                    name,
                    Group::new(GroupView { arn, settings, target_groups, tags, ..GroupView::default() }),
                );
            }
            _ => return self.change_group(write),
        }
        Ok(Created::default())
    }

    fn change_group(&mut self, write: &ComputeWrite) -> CloudResult<Created> {
        use ComputeWrite::*;
        let name = describe(write).1;
        let missing = || invalid(format!("AutoScalingGroup name not found - AutoScalingGroup '{name}' not found"));
        let mut group = self.compute.groups.latest(name).ok_or_else(missing)?.clone();
        let (view, mut made) = (&mut group.view, Created::default());
        match write {
            DeleteAutoScalingGroup { force: false, .. } if view.instances > view.in_service => {
                let message = "You cannot delete an AutoScalingGroup while there are scaling activities in progress";
                return Err(refusal(400, "ScalingActivityInProgress", message));
            }
            DeleteAutoScalingGroup { force: false, .. } if view.instances > 0 => {
                let message = "You cannot delete an AutoScalingGroup while there are instances still in the group.";
                return Err(refusal(400, "ResourceInUse", message));
            }
            DeleteAutoScalingGroup { .. } => view.deleting = true,
            _ if view.deleting => return Err(invalid(format!("AutoScalingGroup {name} is pending delete."))),
            UpdateAutoScalingGroup { settings, .. } => view.settings = self.accept(settings, &view.settings)?,
            AttachLoadBalancerTargetGroups { target_groups, .. }
            | DetachLoadBalancerTargetGroups { target_groups, .. }
                if target_groups.len() > 10 =>
            {
                return Err(invalid("Trying to change too many target groups at once"));
            }
            AttachLoadBalancerTargetGroups { target_groups, .. } => {
                view.target_groups.retain(|arn| !target_groups.contains(arn));
                view.target_groups.extend(target_groups.clone());
            }
            DetachLoadBalancerTargetGroups { target_groups, .. } => {
                if !target_groups.iter().all(|arn| view.target_groups.contains(arn)) {
                    return Err(invalid("Trying to remove Target Groups that are not part of the group"));
                }
                view.target_groups.retain(|arn| !target_groups.contains(arn));
            }
            TagGroup { tags, .. } => {
                view.tags.extend(tags.clone());
                view.unpropagated_tags.retain(|key| !tags.contains_key(key));
            }
            UntagGroup { keys, .. } => view.tags.retain(|key, _| !keys.contains(key)),
            StartInstanceRefresh { .. } => made.id = Some(self.start_refresh(&mut group)?),
            _ => unreachable!("{write:?} changes no group"),
        }
        self.put_group(name, group);
        Ok(made)
    }

    fn need_template(&self, id: &str) -> CloudResult<&Template> {
        self.compute
            .templates
            .latest(id)
            .ok_or_else(|| refusal(400, "InvalidLaunchTemplateId.NotFound", no_template(id)))
    }

    /// Checks what a request names, and gives the group's settings after it.
    fn accept(&mut self, asked: &GroupSettings, before: &GroupSettings) -> CloudResult<GroupSettings> {
        let lags = self.conditions.lags;
        let [templates, ec2, autoscaling] = [lags.templates, lags.ec2, lags.autoscaling].map(|lag| self.as_of(lag));
        if let Some(launch) = &asked.launch {
            let bad = |why: &str| invalid(format!("You must use a valid fully-formed launch template. {why}"));
            (self.compute.templates.at(&launch.template_id, templates))
                .and(self.compute.templates.latest(&launch.template_id))
                .ok_or_else(|| bad(&no_template(&launch.template_id)))?;
            let version = self.compute.launched_by(launch, templates);
            let data = &version.ok_or_else(|| bad("Could not find the specified version."))?.data;
            data.instance_profile.iter().try_for_each(|name| self.sees_profile(name, ec2)).map_err(|why| bad(&why))?;
        }
        if asked.service_linked_role.as_ref().is_some_and(|arn| self.role_by_arn(arn, autoscaling).is_none()) {
            return Err(invalid("ARN specified for Service-Linked Role does not exist."));
        }
        let (asked, before) = (asked.clone(), before.clone());
        let (Some(min), Some(max)) = (asked.min.or(before.min), asked.max.or(before.max)) else {
            return Err(invalid("MinSize and MaxSize are required"));
        };
        let desired = asked.desired.unwrap_or(before.desired.unwrap_or(min).max(min).min(max));
        if !(min..=max).contains(&desired) {
            return Err(invalid(format!(
                "Desired capacity:{desired} must be between min size:{min} and max size:{max}"
            )));
        }
        let launch = asked.launch.or(before.launch);
        if launch.as_ref().and_then(|launch| launch.mix.as_ref()).is_some_and(|mix| mix.on_demand_base > max) {
            return Err(invalid(format!("Max bound, {max}, must be greater than or equal to OnDemandBaseCapacity")));
        }
        Ok(GroupSettings {
            launch,
            min: Some(min),
            max: Some(max),
            desired: Some(desired),
            subnets: asked.subnets.or(before.subnets),
            service_linked_role: asked.service_linked_role.or(before.service_linked_role),
            health_check_type: asked.health_check_type.or(before.health_check_type).or(Some("EC2".into())),
            grace_period_seconds: asked.grace_period_seconds.or(before.grace_period_seconds).or(Some(0)),
        })
    }
}

fn describe(write: &ComputeWrite) -> (&'static str, &str) {
    use ComputeWrite::*;
    match write {
        CreateLaunchTemplate { name, .. } => ("ec2:CreateLaunchTemplate", name),
        CreateLaunchTemplateVersion { id, .. } => ("ec2:CreateLaunchTemplateVersion", id),
        DeleteLaunchTemplate { id } => ("ec2:DeleteLaunchTemplate", id),
        TagTemplate { id, .. } => ("ec2:CreateTags", id),
        UntagTemplate { id, .. } => ("ec2:DeleteTags", id),
        CreateAutoScalingGroup { name, .. } => ("autoscaling:CreateAutoScalingGroup", name),
        UpdateAutoScalingGroup { name, .. } => ("autoscaling:UpdateAutoScalingGroup", name),
        AttachLoadBalancerTargetGroups { name, .. } => ("autoscaling:AttachLoadBalancerTargetGroups", name),
        DetachLoadBalancerTargetGroups { name, .. } => ("autoscaling:DetachLoadBalancerTargetGroups", name),
        TagGroup { name, .. } => ("autoscaling:CreateOrUpdateTags", name),
        UntagGroup { name, .. } => ("autoscaling:DeleteTags", name),
        StartInstanceRefresh { name } => ("autoscaling:StartInstanceRefresh", name),
        DeleteAutoScalingGroup { name, .. } => ("autoscaling:DeleteAutoScalingGroup", name),
    }
}

#[async_trait]
impl Compute for Process {
    async fn default_subnets(&self, instance_types: &[String]) -> CloudResult<Vec<String>> {
        self.read("ec2:DescribeSubnets", "", |state| Ok(state.compute.subnets_for(instance_types))).await
    }

    async fn parameter(&self, name: &str) -> CloudResult<Option<String>> {
        self.read("ssm:GetParameter", name, |state| Ok(state.compute.parameters.get(name).cloned())).await
    }

    async fn template(&self, name: &str) -> CloudResult<Option<TemplateView>> {
        self.read("ec2:DescribeLaunchTemplates", name, |state| {
            let time = state.as_of(state.conditions.lags.templates);
            let found = state.compute.templates.all_at(time).find(|(_, template)| template.name == name);
            Ok(found.map(|(id, Template { tags, versions, .. })| TemplateView {
                id: id.into(),
                latest_version: versions.len() as u64,
                default_version: 1,
                tags: tags.clone(),
            }))
        })
        .await
    }

    async fn template_data(&self, id: &str, version: u64) -> CloudResult<Option<TemplateData>> {
        self.read("ec2:DescribeLaunchTemplateVersions", id, |state| {
            let time = state.as_of(state.conditions.lags.templates);
            let launch = Launch { template_id: id.into(), version: version.to_string(), mix: None };
            Ok(state.compute.launched_by(&launch, time).map(|version| version.data.clone()))
        })
        .await
    }

    async fn group(&self, name: &str) -> CloudResult<Option<GroupView>> {
        self.read("autoscaling:DescribeAutoScalingGroups", name, |state| {
            let time = state.as_of(state.conditions.lags.groups);
            Ok(state.compute.groups.at(name, time).map(|group| group.view.clone()))
        })
        .await
    }

    async fn recent_activities(&self, group: &str) -> CloudResult<Vec<Activity>> {
        self.read("autoscaling:DescribeScalingActivities", group, |state| {
            Ok(state.compute.activities.get(group).into_iter().flatten().rev().take(100).cloned().collect())
        })
        .await
    }

    async fn latest_refresh(&self, group: &str) -> CloudResult<Option<Refresh>> {
        self.read("autoscaling:DescribeInstanceRefreshes", group, |state| {
            let time = state.as_of(state.conditions.lags.groups);
            Ok(state.compute.groups.at(group, time).and_then(|group| group.refresh.clone()))
        })
        .await
    }

    async fn write(&self, write: &ComputeWrite) -> CloudResult<Created> {
        let (operation, target) = describe(write);
        Process::write(self, operation, target, |state| state.write_compute(write)).await
    }
}
