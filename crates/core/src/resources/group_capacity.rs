//! A group is ready when its instances run, not when it is accepted.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Job;
use super::group::DESIRED;
use crate::clock::Millis;
use crate::cloud::{ComputeWrite, GroupView};
use crate::errors::{Class, CloudError, SCALING_ACTIVITY};
use crate::failure::{Failure, Kind, Stop};
use crate::polling::patiently;

/// A first launch on a fresh role or key has been seen to fail for a minute and then heal.
const LAUNCH_GRACE: Duration = Duration::from_secs(2 * 60);
/// After this, a desired capacity that differs from ours was moved by a scaling policy, and is not a stale read.
const DESIRED_GRACE: Duration = Duration::from_secs(10);
const CLOCK_SKEW_MS: Millis = 5_000;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GroupDetails {
    /// It has been ready once, so it may have instances worth refreshing.
    pub has_run: bool,
    /// It was deleted so soon after a write that a replica may not have heard of it at all.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub deleted_fresh: bool,
    refresh: Option<RefreshState>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum RefreshState {
    /// The call has no token: any refresh later than `latest` is the one that this run asked for.
    Asked {
        run: String,
        latest: Option<String>,
    },
    Started {
        id: String,
    },
}

pub async fn start_refresh(job: &mut Job<'_>) -> Result<(), Stop> {
    let (scope, name) = (job.scope, job.record.label.name.clone());
    let latest = patiently(|| scope.cloud.compute.latest_refresh(&name)).await?.map(|refresh| refresh.id);
    let id = match job.record.details::<GroupDetails>().refresh {
        Some(RefreshState::Asked { run, latest: before }) if run == scope.id.run && before != latest => latest,
        _ => {
            let asked = RefreshState::Asked { run: scope.id.run.clone(), latest };
            job.record.edit_details(|details: &mut GroupDetails| details.refresh = Some(asked));
            job.save().await?;
            job.compute(ComputeWrite::StartInstanceRefresh { name }).await??.id
        }
    };
    job.record.edit_details(|details: &mut GroupDetails| details.refresh = id.map(|id| RefreshState::Started { id }));
    Ok(())
}

pub async fn await_launched(job: &mut Job<'_>, group: &GroupView, wanted: Option<u32>) -> Result<(), Stop> {
    let (scope, record) = (job.scope, &job.record);
    let just_set = record.fields.get(DESIRED).is_some_and(|written| written.run == scope.id.run)
        && scope.is_within(record.written_at, DESIRED_GRACE);
    if just_set && wanted != group.settings.desired {
        return Err(Stop::waiting_for("Auto Scaling to show the desired capacity"));
    }
    let desired = group.settings.desired.unwrap_or_default();
    if group.in_service < desired {
        let waiting_for = format!("instances to launch ({} of {desired} in service)", group.in_service);
        return Err(explain_launches(job, waiting_for).await?);
    }
    await_refresh(job).await?;
    job.record.edit_details(|details: &mut GroupDetails| {
        *details = GroupDetails { has_run: true, ..GroupDetails::default() }
    });
    Ok(())
}

async fn explain_launches(job: &Job<'_>, waiting_for: String) -> Result<Stop, Stop> {
    let (scope, record) = (job.scope, &job.record);
    let activities = patiently(|| scope.cloud.compute.recent_activities(&record.label.name)).await?;
    let since_write = activities.iter().take_while(|activity| activity.started_at + CLOCK_SKEW_MS >= record.written_at);
    let failures: Vec<_> = since_write
        .take_while(|activity| activity.status != "Successful")
        .filter(|activity| matches!(activity.status.as_str(), "Failed" | "Cancelled"))
        .collect();
    let (Some(last), Some(first)) = (failures.first(), failures.last()) else {
        return Ok(Stop::waiting_for(waiting_for));
    };
    let error = CloudError::new(SCALING_ACTIVITY, &last.status, &last.status_message);
    // Failures from before this run may have been mended since, so it gives them the same grace.
    let has_lasted =
        !scope.is_within(first.started_at, LAUNCH_GRACE) && scope.board.waiting(&record.label.slot) >= LAUNCH_GRACE;
    if has_lasted && error.class() != Class::Lag {
        let message = format!("the group's instances keep failing to launch: {}", last.status_message);
        return Ok(Failure::new(Kind::LaunchFailed, message).because(error).into());
    }
    Ok(Stop::waiting_on(waiting_for, error))
}

async fn await_refresh(job: &mut Job<'_>) -> Result<(), Stop> {
    let Some(RefreshState::Started { id }) = job.record.details::<GroupDetails>().refresh else { return Ok(()) };
    let refresh = patiently(|| job.scope.cloud.compute.latest_refresh(&job.record.label.name)).await?;
    let Some(refresh) =
        refresh.filter(|refresh| refresh.id == id || !job.scope.is_within(job.record.written_at, LAUNCH_GRACE))
    else {
        return Err(Stop::waiting_for("Auto Scaling to show the instance refresh"));
    };
    match refresh.status.as_str() {
        "Successful" => Ok(()),
        "Failed" | "Cancelled" | "RollbackFailed" | "RollbackSuccessful" => {
            // The next apply starts another.
            job.record.fields.remove("instances");
            let message = format!("the instance refresh ended as {}: {}", refresh.status, refresh.reason);
            let cause = CloudError::new("autoscaling:DescribeInstanceRefreshes", &refresh.status, refresh.reason);
            Err(Failure::new(Kind::LaunchFailed, message).because(cause).into())
        }
        status => Err(Stop::waiting_for(format!("the instance refresh ({status})"))),
    }
}
