//! The end of a group: its instances are drained first, so that lifecycle hooks and load balancers have their say.

use super::Job;
use super::group_capacity::GroupDetails;
use super::job::removed_if;
use super::ownership::{Found, find};
use super::removal::{is_unsent, sent, still_there};
use crate::cloud::{ComputeWrite, GroupSettings, GroupView};
use crate::failure::Stop;
use crate::ledger::{EXISTS, Retired, STALE_HORIZON};
use crate::polling::patiently;

pub async fn remove(job: &mut Job<'_>) -> Result<Retired, Stop> {
    let (scope, name) = (job.scope, job.record.label.name.clone());
    // Creation returns no id, so a group that has never read back is known only by the record of that call.
    let was_made = job.record.fields.contains_key(EXISTS) && !job.record.in_doubt(EXISTS);
    let was_just_written = scope.is_within(job.record.written_at, STALE_HORIZON);
    let seen = patiently(|| scope.cloud.compute.group(&name)).await?;
    if seen.is_none() && !is_unsent(job) && job.record.details::<GroupDetails>().deleted_fresh {
        confirm_gone(job, &name).await?;
    }
    let is_hidden = seen.is_none() && was_made && was_just_written && is_unsent(job);
    let group = match find(job, seen)? {
        Found::Ours(group) => Some(group),
        Found::Nothing(retired) if !is_hidden => return Ok(retired),
        _ => None,
    };
    let visible = group.is_some();
    if !group.as_ref().is_some_and(|group| group.deleting) {
        // Auto Scaling refuses a maximum below the on-demand base, which only a read tells.
        let base = |group: &GroupView| group.settings.launch.as_ref()?.mix.as_ref().map(|mix| mix.on_demand_base);
        let max = group.as_ref().map(|group| base(group).unwrap_or(0));
        let is_empty = |group: &GroupView| group.settings.max == max && group.settings.desired == Some(0);
        if !scope.force && !group.as_ref().is_some_and(is_empty) {
            let settings = GroupSettings { min: Some(0), max, desired: Some(0), ..GroupSettings::default() };
            removed_if(
                visible,
                job.compute(ComputeWrite::UpdateAutoScalingGroup { name: name.clone(), settings }).await?,
            )?;
        }
        if let Some(instances @ 1..) = group.map(|group| group.instances).filter(|_| !scope.force) {
            return Err(Stop::waiting_for(format!("{instances} of the group's instances to terminate")));
        }
        let delete = ComputeWrite::DeleteAutoScalingGroup { name: name.clone(), force: scope.force };
        removed_if(visible, job.compute(delete).await?)?;
    }
    job.record.edit_details(|details: &mut GroupDetails| details.deleted_fresh = was_just_written);
    sent(job);
    // Its deletion takes time, and what it uses must outlast it.
    Err(still_there(job))
}

/// No read tells "gone" from "not here yet". An update of no setting changes nothing, but is refused while it deletes.
async fn confirm_gone(job: &Job<'_>, name: &str) -> Result<(), Stop> {
    let nothing = ComputeWrite::UpdateAutoScalingGroup { name: name.into(), settings: GroupSettings::default() };
    removed_if(false, job.compute(nothing).await?)
}
