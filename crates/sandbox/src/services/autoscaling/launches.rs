//! Launches and instance refreshes, which in moto are instant or absent. They advance when someone looks.

use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};

use super::Group;
use crate::ApiError;
use crate::services::{Cloud, kms};
use crate::wire::{Request, items, new_id, text};

/// The pause after a failed launch.
const RETRY_AFTER: Duration = Duration::from_millis(500);

const NOT_AUTHENTICATED: &str = "Authentication Failure. Launching EC2 instance failed.";
const KEY_UNUSABLE: &str = "Instance became unhealthy while waiting for instance to be in InService state. \
    Termination Reason: Client.InvalidKMSKey.InvalidState: The KMS key provided is in an incorrect state";

pub struct Launches {
    created: Instant,
    desired: usize,
    in_service: usize,
    /// When the launch under way began.
    launching: Option<Instant>,
    /// When the next launch may begin.
    next: Instant,
    /// Oldest first.
    activities: Vec<Value>,
    refreshing: Option<Instant>,
    /// Oldest first.
    refreshes: Vec<Value>,
}

impl Default for Launches {
    fn default() -> Self {
        let now = Instant::now();
        let (activities, refreshes) = Default::default();
        Self {
            created: now,
            desired: 0,
            in_service: 0,
            launching: None,
            next: now,
            activities,
            refreshing: None,
            refreshes,
        }
    }
}

fn timestamp(at: Instant) -> String {
    humantime::format_rfc3339_millis(SystemTime::now() - at.elapsed()).to_string()
}

impl Launches {
    pub fn resize(&mut self, desired: usize) {
        if desired > self.desired {
            self.next = Instant::now();
        }
        (self.desired, self.in_service) = (desired, self.in_service.min(desired));
    }

    /// Instances in service or on their way.
    pub fn instances(&self) -> usize {
        if self.launching.is_some() { self.desired } else { self.in_service }
    }

    /// Cuts moto's instances down to those that have been launched.
    pub fn show(&self, instances: &mut Value) {
        if let Some(instances) = instances.as_array_mut() {
            instances.truncate(self.instances());
            instances
                .iter_mut()
                .skip(self.in_service)
                .for_each(|instance| instance["LifecycleState"] = "Pending".into());
        }
    }

    pub fn activities(&self, request: &Request, group_arn: &str) -> Value {
        let newest = self.activities.iter().rev().take(request.number("MaxRecords").unwrap_or(100)).cloned();
        let mut newest: Vec<_> = newest.collect();
        newest.iter_mut().for_each(|activity| activity["AutoScalingGroupARN"] = group_arn.into());
        json!({ "Activities": newest })
    }

    pub fn start_refresh(&mut self, group: &str) -> Result<Value, ApiError> {
        if self.refreshing.is_some() {
            let message =
                "An Instance Refresh is already in progress and blocks the execution of this Instance Refresh.";
            return Err(ApiError::new(400, "InstanceRefreshInProgress", message));
        }
        let (id, now) = (new_id(), Instant::now());
        self.refreshing = Some(now);
        self.refreshes.push(json!({
            "InstanceRefreshId": id,
            "AutoScalingGroupName": group,
            "Status": "InProgress",
            "StartTime": timestamp(now),
            "PercentageComplete": 0,
        }));
        Ok(json!({ "InstanceRefreshId": id }))
    }

    pub fn refreshes(&self, request: &Request) -> Value {
        let ids = request.nested("InstanceRefreshIds");
        let wanted =
            self.refreshes.iter().rev().filter(|r| !ids.is_array() || items(&ids).contains(&r["InstanceRefreshId"]));
        json!({ "InstanceRefreshes": wanted.take(request.number("MaxRecords").unwrap_or(50)).cloned().collect::<Value>() })
    }

    fn begin(&mut self, group: &str) {
        self.launching = Some(self.next);
        self.activities.push(json!({
            "ActivityId": new_id(),
            "AutoScalingGroupName": group,
            "Description": "Launching a new EC2 instance",
            "Cause": format!("An instance was started in response to a difference between desired and actual capacity, \
                              increasing the capacity from {} to {}.", self.in_service, self.desired),
            "StartTime": timestamp(self.next),
            "StatusCode": "PreInService",
            "Progress": 30,
        }));
    }
}

fn finish(record: Option<&mut Value>, [status, reason, progress]: [&str; 3], failure: Option<String>) {
    if let Some(record) = record {
        record[status] = if failure.is_some() { "Failed" } else { "Successful" }.into();
        (record[reason], record[progress]) = (failure.into(), 100.into());
        record["EndTime"] = timestamp(Instant::now()).into();
    }
}

/// Brings the group's launches and refresh up to now.
pub async fn advance(cloud: &Cloud, request: &Request, group: &mut Group) {
    let takes = cloud.weather.faults_for(&group.name).launches.takes;
    let launches = &mut group.launches;
    let wanted = launches.in_service < launches.desired && group.deletion.is_none();
    if wanted && launches.launching.is_none() && launches.next <= Instant::now() {
        launches.begin(&group.name);
    }
    if let Some(began) = group.launches.launching.take_if(|began| began.elapsed() >= takes) {
        let failure = failure(cloud, request, group, began).await;
        let launches = &mut group.launches;
        match failure {
            Some(_) => launches.next = Instant::now() + RETRY_AFTER,
            None => launches.in_service = launches.desired,
        }
        finish(launches.activities.last_mut(), ["StatusCode", "StatusMessage", "Progress"], failure);
    }
    if let Some(began) = group.launches.refreshing.take_if(|began| began.elapsed() >= takes) {
        let failure = failure(cloud, request, group, began).await.filter(|_| group.launches.desired > 0);
        finish(group.launches.refreshes.last_mut(), ["Status", "StatusReason", "PercentageComplete"], failure);
    }
}

/// Why a launch that began at `began` fails, if it does.
async fn failure(cloud: &Cloud, request: &Request, group: &Group, began: Instant) -> Option<String> {
    let faults = &cloud.weather.faults_for(&group.name).launches;
    if faults.fail_forever || began.duration_since(group.launches.created) < faults.fail_for {
        return Some(faults.message.clone().unwrap_or_else(|| NOT_AUTHENTICATED.into()));
    }
    let data = match cloud.ec2.version(&request.region, &group.template) {
        Ok((_, data)) => data,
        Err(_) if group.template.is_null() => return None,
        Err(error) => return Some(format!("{} Launching EC2 instance failed.", error.message)),
    };
    for volume in items(&data["BlockDeviceMapping"]) {
        if let Some(key) = volume["Ebs"]["KmsKeyId"].as_str()
            && !kms::allows_launch(cloud, request, key, text(&group.settings["ServiceLinkedRoleARN"])).await
        {
            return Some(KEY_UNUSABLE.into());
        }
    }
    None
}
