//! The end of a group: its instances are drained first, so that lifecycle hooks and load balancers have their say.

use super::Job;
use super::job::removed_if;
use super::ownership::{Found, find};
use super::removal::{is_unsent, sent, still_there};
use crate::cloud::{ComputeWrite, GroupSettings};
use crate::failure::Stop;
use crate::ledger::{EXISTS, Retired, STALE_HORIZON};
use crate::polling::patiently;

pub async fn remove(job: &mut Job<'_>) -> Result<Retired, Stop> {
    let (scope, name) = (job.scope, job.record.label.name.clone());
    // Creation returns no id, so a group that has never read back is known only by the record of that call.
    let was_made = job.record.fields.contains_key(EXISTS) && !job.record.in_doubt(EXISTS);
    let is_fresh = was_made && scope.is_within(job.record.written_at, STALE_HORIZON);
    let seen = patiently(|| scope.cloud.compute.group(&name)).await?;
    let is_hidden = seen.is_none() && is_fresh && is_unsent(job);
    let group = match find(job, seen)? {
        Found::Ours(group) => Some(group),
        Found::Nothing(retired) if !is_hidden => return Ok(retired),
        _ => None,
    };
    let visible = group.is_some();
    if !group.as_ref().is_some_and(|group| group.deleting) {
        let is_empty = |settings: &GroupSettings| settings.max == Some(0) && settings.desired == Some(0);
        if !scope.force && !group.as_ref().is_some_and(|group| is_empty(&group.settings)) {
            let settings = GroupSettings { min: Some(0), max: Some(0), desired: Some(0), ..GroupSettings::default() };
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
    sent(job);
    // Its deletion takes time, and what it uses must outlast it.
    Err(still_there(job))
}
