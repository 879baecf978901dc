//! The units of `policies`, `roles` and `attachments`.

use serde_json::json;

use super::acceptance::Acceptance;
use super::attachment::{self, Attachment};
use super::inline_policy::{self, InlinePolicy};
use super::linked_role::LinkedRole;
use super::managed_policy::ManagedPolicy;
use super::profile::{self, Profile};
use super::role::Role;
use super::units::{Builder, Draft};
use super::{Lookup, Target};
use crate::arn::Arn;
use crate::failure::{Failure, Kind};
use crate::ledger::RecordKind;
use crate::policy::Document;
use crate::spec;

fn name_and_path(name: &Option<String>, path: &Option<String>) -> (String, String) {
    (name.clone().unwrap_or_default(), path.clone().unwrap_or_default())
}

fn linked(role: &spec::Role) -> Option<LinkedRole> {
    Some(LinkedRole { service: role.service_linked.clone()?, suffix: role.suffix.clone() })
}

fn trust_policy(trusted: &[String]) -> Document {
    let (services, others): (Vec<_>, Vec<_>) =
        trusted.iter().partition(|entry| !entry.starts_with("arn:") && entry.contains('.'));
    let mut principal = json!({});
    if !services.is_empty() {
        principal["Service"] = json!(services);
    }
    if !others.is_empty() {
        principal["AWS"] = others.into_iter().map(|entry| Builder::in_document(entry)).collect();
    }
    let statement = json!({ "Effect": "Allow", "Principal": principal, "Action": "sts:AssumeRole" });
    Document(json!({ "Version": "2012-10-17", "Statement": [statement] }))
}

fn trust_of(role: &spec::Role) -> Document {
    role.trust_policy.clone().unwrap_or_else(|| trust_policy(&role.trust))
}

fn known(target: Target) -> Result<String, Failure> {
    match target {
        Target::Known(arn) => Ok(arn),
        Target::Later { address, .. } => Err(Failure::new(Kind::InvalidSpec, format!("{address} cannot be used here"))),
    }
}

impl Builder<'_> {
    pub fn name_iam(&mut self) {
        for (id, policy) in &self.spec.policies {
            let (name, path) = name_and_path(&policy.name, &policy.path);
            let arn = self.identity.iam_arn(&format!("policy{path}{name}"));
            self.name(format!("policies.{id}"), format!("policy/{name}").to_lowercase(), Some(arn));
        }
        for (id, role) in &self.spec.roles {
            let (name, path) = name_and_path(&role.name, &role.path);
            let (slot, arn) = match linked(role) {
                Some(linked) => (linked.slot(), linked.arn(self.identity)),
                None => {
                    (format!("role/{name}").to_lowercase(), Some(self.identity.iam_arn(&format!("role{path}{name}"))))
                }
            };
            self.name(format!("roles.{id}"), slot, arn);
            if role.instance_profile {
                self.name(format!("profiles.{id}"), profile::slot(&name), self.profile_arn(role));
            }
        }
    }

    fn profile_arn(&self, role: &spec::Role) -> Option<String> {
        let (name, path) = name_and_path(&role.name, &role.path);
        role.instance_profile.then(|| self.identity.iam_arn(&format!("instance-profile{path}{name}")))
    }

    pub fn add_iam(&mut self) -> Result<(), Failure> {
        let spec = self.spec;
        for (id, policy) in &spec.policies {
            self.add_policy(&format!("policies.{id}"), policy)?;
        }
        for (id, role) in &spec.roles {
            let address = format!("roles.{id}");
            match linked(role) {
                Some(linked) => {
                    let mut draft =
                        self.draft(&address, RecordKind::LinkedRole, linked.slot(), &linked.name(), role.timeout);
                    (draft.label.retain, draft.arn) = (role.retain, linked.arn(self.identity));
                    self.add(draft, linked)?;
                }
                None => self.add_role(&address, role)?,
            }
            self.add_parts(id, role)?;
        }
        for (id, attachment) in &spec.attachments {
            let address = format!("attachments.{id}");
            let mut draft = self.draft(&address, RecordKind::Attachment, String::new(), "", attachment.timeout);
            draft.label.retain = attachment.retain;
            self.add_attachment(draft, &attachment.role, &attachment.policy)?;
        }
        Ok(())
    }

    fn add_policy(&mut self, address: &str, policy: &spec::Policy) -> Result<(), Failure> {
        let (slot, target) = self.lookup(address)?.clone();
        let (arn, (name, path)) = (known(target)?, name_and_path(&policy.name, &policy.path));
        let mut draft = self.draft(address, RecordKind::Policy, slot, &arn, policy.timeout);
        (draft.label.retain, draft.arn) = (policy.retain, Some(arn));
        let document = self.document(&mut draft, &policy.document)?;
        self.add(draft, ManagedPolicy { name, path, document, tags: self.tags(&policy.tags), adopt: policy.adopt })
    }

    fn add_role(&mut self, address: &str, role: &spec::Role) -> Result<(), Failure> {
        let ((slot, target), (name, path)) = (self.lookup(address)?.clone(), name_and_path(&role.name, &role.path));
        let mut draft = self.draft(address, RecordKind::Role, slot, &name, role.timeout);
        (draft.label.retain, draft.arn) = (role.retain, Some(known(target)?));
        let trust = self.document(&mut draft, &trust_of(role))?;
        let boundary = match &role.permissions_boundary {
            Some(policy) => Some(known(self.refer(&mut draft, "policies", policy, Lookup::Policy)?)?),
            None => None,
        };
        let resource = Role {
            path,
            trust,
            description: role.description.clone(),
            max_session_seconds: role.max_session_duration.map(|duration| duration.seconds()),
            boundary,
            tags: self.tags(&role.tags),
            adopt: role.adopt,
        };
        self.add(draft, resource)
    }

    fn add_parts(&mut self, id: &str, role: &spec::Role) -> Result<(), Failure> {
        let address = format!("roles.{id}");
        let ((role_slot, target), (role_name, path)) =
            (self.lookup(&address)?.clone(), name_and_path(&role.name, &role.path));
        let part = |builder: &Self, kind, slot, name: &str| {
            let mut draft = builder.draft(&address, kind, slot, name, role.timeout).into_part();
            draft.need(&role_slot);
            (draft.label.role, draft.label.part_of) = (Some(role_name.clone()), Some(role_slot.clone()));
            // What came with an adopted role goes with it, if the role is to be deleted.
            draft.label.retain = role.retain.filter(|retain| !retain);
            draft
        };
        for (name, document) in &role.inline_policies {
            let mut draft = part(self, RecordKind::InlinePolicy, inline_policy::slot(&role_name, name), name);
            let document = self.document(&mut draft, document)?;
            self.add(draft, InlinePolicy { document, adopt: role.adopt })?;
        }
        for policy in &role.managed_policies {
            self.add_attachment(part(self, RecordKind::Attachment, String::new(), ""), id, policy)?;
        }
        let instance_profile = self.profile_arn(role);
        if let Some(arn) = instance_profile.clone() {
            let mut draft = part(self, RecordKind::Profile, profile::slot(&role_name), &role_name);
            draft.arn = Some(arn.clone());
            self.add(draft, Profile { arn, path, tags: self.tags(&role.tags), adopt: role.adopt })?;
        }
        for &consumer in &role.ready_for {
            let name = consumer.to_string();
            let mut draft = part(self, RecordKind::Acceptance, format!("acceptance/{role_slot}/{name}"), &name);
            if role.instance_profile {
                draft.need(&profile::slot(&role_name));
            }
            let trust = role.service_linked.is_none().then(|| trust_of(role));
            let (role, role_slot, instance_profile) = (target.clone(), role_slot.clone(), instance_profile.clone());
            self.add(draft, Acceptance { consumer, role, role_slot, instance_profile, trust })?;
        }
        Ok(())
    }

    fn add_attachment(&mut self, mut draft: Draft, role: &str, policy: &str) -> Result<(), Failure> {
        let role = known(self.refer(&mut draft, "roles", role, Lookup::Role)?)?;
        draft.label.part_of = draft.label.needs.first().cloned();
        let policy = known(self.refer(&mut draft, "policies", policy, Lookup::Policy)?)?;
        // A policy that names a key is made in the second pass, and so is attached then.
        draft.step = draft.label.needs.iter().filter_map(|slot| self.step_of(slot)).fold(draft.step, Ord::max);
        let role = Arn::parse(&role).map_or("", |arn| arn.name());
        draft.label.slot = attachment::slot(role, &policy);
        (draft.label.role, draft.label.name) = (Some(role.into()), policy.clone());
        draft.arn = Some(policy);
        self.add(draft, Attachment)
    }
}
