//! What a group does on its own: it launches, replaces and ends instances, and goes once it is deleted and empty.

use iamready_core::clock::{Millis, millis};
use iamready_core::cloud::{Activity, GroupView, KeyState, Refresh};
use iamready_core::errors::CloudResult;

use crate::{State, refusal};

const REACTION: Millis = 500;
const RELAUNCH: Millis = 10_000;
/// What a group's service-linked role needs of the key that encrypts its volumes.
const KEY_ACTIONS: [&str; 7] = [
    "kms:Encrypt",
    "kms:Decrypt",
    "kms:ReEncryptFrom",
    "kms:ReEncryptTo",
    "kms:GenerateDataKeyWithoutPlaintext",
    "kms:DescribeKey",
    "kms:CreateGrant",
];

#[derive(Debug, Clone, PartialEq)]
pub struct Group {
    pub view: GroupView,
    /// The template version of each instance in service.
    pub serving: Vec<String>,
    pub refresh: Option<Refresh>,
    starting: u32,
    stopping: u32,
    /// When it next acts, if it has anything to do.
    due: Option<Millis>,
}

impl Group {
    pub(super) fn new(view: GroupView) -> Self {
        Self { view, serving: Vec::new(), refresh: None, starting: 0, stopping: 0, due: None }
    }

    fn is_refreshing(&self) -> bool {
        self.refresh.as_ref().is_some_and(|refresh| refresh.status == "InProgress")
    }
}

impl State {
    pub(super) fn put_group(&mut self, name: &str, mut group: Group) {
        let due = *group.due.get_or_insert(self.now + REACTION);
        self.compute.next_look = Some(self.compute.next_look.map_or(due, |next| next.min(due)));
        self.compute.groups.set(name, self.now, Some(group));
    }

    pub(super) fn start_refresh(&mut self, group: &mut Group) -> CloudResult<String> {
        if group.is_refreshing() {
            return Err(refusal(400, "InstanceRefreshInProgress", "An Instance Refresh is already in progress."));
        }
        let id = format!("{:x}", self.unique_id("refresh"));
        group.refresh = Some(Refresh { id: id.clone(), status: "InProgress".into(), reason: String::new() });
        Ok(id)
    }

    /// Why a launch fails, given IAM as it was at `iam` and KMS as it was at `keys`: the activity's status and text.
    pub fn launch_problem(&self, group: &GroupView, iam: Millis, keys: Millis) -> Option<(&'static str, String)> {
        let failed = |why: &str| Some(("Failed", format!("{why} Launching EC2 instance failed.")));
        let role = group.settings.service_linked_role.as_deref().unwrap_or_default();
        let Some(version) = self.compute.launched_by(group.settings.launch.as_ref()?, Millis::MAX) else {
            return failed("The specified launch template does not exist.");
        };
        if let Some(reason) = &self.conditions.launch_failure {
            return failed(reason);
        }
        if self.role_by_arn(role, iam).is_none() {
            return failed("Authentication Failure.");
        }
        if let Some(Err(why)) = version.data.instance_profile.as_ref().map(|profile| self.sees_profile(profile, iam)) {
            return failed(&format!("{why}."));
        }
        let usable = |name: &String| {
            self.key_at(name, keys).is_some_and(|key| {
                let admitted = KEY_ACTIONS.iter().all(|action| self.admits(&key.policy, role, action));
                key.view.state == KeyState::Enabled && (admitted || key.grantees.iter().any(|name| name == role))
            })
        };
        let reason = "Instance became unhealthy while waiting for instance to be in InService state. Termination \
                      Reason: Client.InvalidKMSKey.InvalidState: The KMS key provided is in an incorrect state";
        let mut keys = version.data.volumes.iter().filter_map(|volume| volume.key.as_ref());
        (!keys.all(usable)).then(|| ("Cancelled", reason.into()))
    }

    pub(super) fn tend_groups(&mut self) {
        let due = self.compute.groups.all().filter(|(_, group)| group.due.is_some_and(|due| due <= self.now));
        for (name, mut group) in due.map(|(name, group)| (name.to_owned(), group.clone())).collect::<Vec<_>>() {
            group.due = self.tend(&name, &mut group).map(|wait| self.now + wait);
            group.view.in_service = group.serving.len() as u32;
            group.view.instances = group.view.in_service + group.starting + group.stopping;
            let gone = group.view.deleting && group.view.instances == 0;
            self.compute.groups.set(&name, self.now, (!gone).then_some(group));
        }
        self.compute.next_look = self.compute.groups.all().filter_map(|(_, group)| group.due).min();
    }

    /// Ends what was under way and starts what is next. Gives the time until the group acts again.
    fn tend(&mut self, name: &str, group: &mut Group) -> Option<Millis> {
        let lags = self.conditions.lags;
        let (iam, keys) = (self.as_of(lags.launches), self.as_of(lags.keys));
        let problem = self.launch_problem(&group.view, iam, keys);
        let version = group.view.settings.launch.as_ref()?.version.clone();
        let instance_time = millis(self.conditions.instance_time);
        let desired = if group.view.deleting { 0 } else { group.view.settings.desired? as usize };
        group.stopping = 0;

        if group.starting > 0 {
            let started = std::mem::take(&mut group.starting);
            let (status, status_message) = problem.clone().unwrap_or(("Successful", String::new()));
            let activity = Activity { started_at: self.now - instance_time, status: status.into(), status_message };
            self.compute.activities.entry(name.into()).or_default().push(activity);
            if problem.is_some() {
                return Some(RELAUNCH);
            }
            group.serving.extend(std::iter::repeat_n(version.clone(), started as usize));
        }
        let outdated = group.serving.iter().position(|each| *each != version).filter(|_| group.is_refreshing());
        if group.serving.len() > desired {
            group.stopping = group.serving.drain(desired..).count() as u32;
        } else if group.serving.len() < desired {
            group.starting = (desired - group.serving.len()) as u32;
        } else if let Some(index) = outdated {
            group.serving.remove(index);
            group.stopping = 1;
        } else {
            group.refresh.iter_mut().for_each(|refresh| refresh.status = "Successful".into());
            return None;
        }
        Some(instance_time)
    }
}
