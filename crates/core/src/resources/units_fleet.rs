//! The units of `keys` and `groups`.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::group::Group;
use super::key::Key;
use super::template::{Blueprint, Template};
use super::units::{Builder, Draft};
use super::{Lookup, Target, key_policy};
use crate::cloud::{InstanceMix, TemplateData, TemplateVolume};
use crate::failure::Failure;
use crate::ledger::RecordKind;
use crate::spec::{self, HealthCheckType};

fn instance_mix(group: &spec::Group) -> Option<InstanceMix> {
    let further = group.instance_types.iter().filter(|further| **further != group.instance_type);
    (group.spot.is_some() || !group.instance_types.is_empty()).then(|| InstanceMix {
        instance_types: [&group.instance_type].into_iter().chain(further).cloned().collect(),
        on_demand_base: group.spot.map_or(0, |spot| spot.on_demand_base),
        on_demand_percent: 100 - group.spot.map_or(0, |spot| spot.percent.min(100)),
        spot_strategy: None,
    })
}

impl Builder<'_> {
    pub fn name_keys(&mut self) {
        for (id, slot) in &self.generation.key_slots {
            self.name(format!("keys.{id}"), slot.clone(), None);
        }
    }

    /// The ARN of the service-linked role that launches a group's instances.
    fn launcher(&self, group: &spec::Group) -> String {
        match group.service_linked_role.as_ref().map(|role| (role, self.lookup(&format!("roles.{role}")))) {
            None => self.default_launcher(),
            Some((_, Ok((_, Target::Known(arn))))) | Some((arn, _)) => arn.clone(),
        }
    }

    pub fn add_keys(&mut self) -> Result<(), Failure> {
        let spec = self.spec;
        let mut launchers: BTreeMap<&String, BTreeSet<String>> = BTreeMap::new();
        for group in spec.groups.values() {
            for key in group.volumes.iter().filter_map(|volume| volume.key.as_ref()) {
                launchers.entry(key).or_default().insert(self.launcher(group));
            }
        }
        for (id, key) in &spec.keys {
            let (address, launchers) = (format!("keys.{id}"), launchers.remove(id).unwrap_or_default());
            let (slot, alias) = (self.lookup(&address)?.0.clone(), key.alias.as_deref().unwrap_or_default());
            let mut draft = self.draft(&address, RecordKind::Key, slot, alias, key.timeout);
            (draft.label.retain, draft.label.deletion_window_days) = (key.retain, key.deletion_window_days);
            let policy = key.policy.clone().unwrap_or_else(|| {
                let principals = |references: &[String]| -> BTreeSet<String> {
                    let arn = |reference: &String| match self.lookup(&format!("roles.{reference}")) {
                        Ok((_, Target::Known(arn))) => arn.clone(),
                        _ => Self::in_document(reference),
                    };
                    references.iter().map(arn).collect()
                };
                key_policy::generate(self.identity, &principals(&key.admins), &(&principals(&key.users) | &launchers))
            });
            let resource = Key {
                policy: self.document(&mut draft, &policy)?,
                generated: key.policy.is_none(),
                launchers: launchers.into_iter().collect(),
                description: key.description.clone(),
                rotation: key.rotation,
                tags: self.tags(&key.tags),
                adopt: key.adopt,
            };
            self.add(draft, resource)?;
        }
        Ok(())
    }

    pub fn add_groups(&mut self) -> Result<(), Failure> {
        for (id, group) in &self.spec.groups {
            let (address, name) = (format!("groups.{id}"), group.name.as_deref().unwrap_or_default());
            let mut draft = self.draft(&address, RecordKind::Group, format!("group/{name}"), name, group.timeout);
            draft.label.retain = group.retain;
            let service_linked_role = self.launcher(group);
            self.refer(&mut draft, "roles", &service_linked_role, Lookup::Role)?;
            let blueprint = self.blueprint(&mut draft, group, &service_linked_role)?;
            if let Some(role) = group.instance_profile.as_ref().filter(|profile| !profile.starts_with("arn:")) {
                self.refer(&mut draft, "roles", role, Lookup::Role)?;
            }

            let tags = self.tags(&group.tags);
            let template_slot = format!("template/{name}");
            let mut template =
                self.draft(&address, RecordKind::Template, template_slot.clone(), name, group.timeout).into_part();
            (template.label.needs, template.label.retain) =
                (draft.label.needs.clone(), group.retain.filter(|retain| !retain));
            self.add(template, Template { blueprint: blueprint.clone(), tags: tags.clone(), adopt: group.adopt })?;
            draft.need(&template_slot);

            let health_check = group.health_check.unwrap_or_default();
            let resource = Group {
                template_slot,
                blueprint,
                mix: instance_mix(group),
                size: group.size,
                subnets: group.subnets.clone(),
                service_linked_role,
                health_check_type: health_check.check_type.map(|check| match check {
                    HealthCheckType::Ec2 => "EC2".into(),
                    HealthCheckType::Elb => "ELB".into(),
                }),
                grace_period_seconds: health_check.grace_period.map(|period| period.seconds()),
                target_groups: group.target_groups.clone(),
                instance_refresh: group.instance_refresh,
                tags,
                adopt: group.adopt,
            };
            self.add(draft, resource)?;
        }
        Ok(())
    }

    fn blueprint(&mut self, draft: &mut Draft, group: &spec::Group, launcher: &str) -> Result<Blueprint, Failure> {
        let mut instance_profile = None;
        if let Some(profile) = &group.instance_profile
            && let Target::Known(arn) = self.refer(draft, "profiles", profile, Lookup::Profile)?
        {
            instance_profile = Some(arn);
        }
        let outside = |key| Lookup::VolumeKey { key, role: launcher.into() };
        let keys = group
            .volumes
            .iter()
            .map(|volume| volume.key.as_ref().map(|key| self.refer(draft, "keys", key, outside)).transpose());
        let keys = keys.collect::<Result<_, _>>()?;
        let volumes = group.volumes.iter().cloned().map(
            |spec::Volume { device, size_gb, volume_type, iops, throughput, .. }| TemplateVolume {
                device,
                size_gb,
                key: None,
                volume_type,
                iops,
                throughput,
                unmodelled: Default::default(),
            },
        );
        let data = TemplateData {
            image: group.image.clone(),
            instance_type: group.instance_type.clone(),
            instance_profile,
            security_groups: group.security_groups.clone(),
            volumes: volumes.collect(),
            user_data: group
                .user_data
                .as_ref()
                .filter(|text| !text.is_empty())
                .map(|text| BASE64_STANDARD.encode(text)),
            require_imdsv2: group.require_imdsv2.unwrap_or(true),
            has_interfaces: false,
        };
        Ok(Blueprint { data, keys })
    }
}
