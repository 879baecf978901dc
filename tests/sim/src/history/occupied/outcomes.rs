//! How a run may end, and what the cloud must hold once it has succeeded.

use iamready_core::engine::RunGoal;
use iamready_core::failure::{Failure, Kind};

use super::named::NamedResources;
use super::specs::entries;
use super::{History, Run};
use crate::history::{Breach, Checked, Property};
use crate::{Fault, Resource, ResourceKind, minutes};

impl History {
    /// A run fails only for a reason that the history gave it.
    pub(super) fn check_outcome(&self, run: &Run) -> Checked {
        let Some(failure) = run.failure() else { return Ok(()) };
        let faults = self.world.faults_of(&run.result);
        let stack = &self.stacks[&run.request.stack];
        let resource = failure.resource.as_deref().unwrap_or_default();
        let has_reason = match failure.kind {
            _ if faults.iter().any(|fault| matches!(fault, Fault::Refuse(..))) => true,
            Kind::Aborted if failure.message.contains("plan again") && !self.was_paused(run) => {
                let kind = "a plan that still held was refused".into();
                return self.report(Breach::new(Property::SavedPlansHold, kind, failure.message.clone()));
            }
            Kind::HoldLost | Kind::Aborted => self.was_paused(run) || run.request.killed_after.is_some(),
            Kind::UnknownStack => !matches!(run.request.goal, RunGoal::Apply(_)) && stack.applied.is_none(),
            // A destroy waits only so long for its turn.
            Kind::TimedOut => resource.is_empty() && run.request.goal == RunGoal::Destroy && run.took >= minutes(15),
            Kind::Internal | Kind::LaunchFailed => false,
            // A role that has left the stack may still have one of its policies.
            Kind::DeletionBlocked if resource.starts_with("policies.") => true,
            // A profile or a policy that the stack once let go is no longer its own to take off the role.
            Kind::DeletionBlocked
                if failure.message.contains("instance profile") && self.has_idle_released_profile() =>
            {
                true
            }
            Kind::DeletionBlocked if resource == "roles.worker" && failure.message.contains(" policy ") => {
                stack.mandate.ever_retained.contains(&Resource(ResourceKind::Role, "worker".into()))
            }
            // An action that stayed on the group when it left the stack is not the stack's to rename any more.
            Kind::CloudRefused if failure.message.contains("start time already exists") => self.has_released_api(),
            _ if run.request.goal == RunGoal::Repair => !stack.is_whole,
            _ => resource == "roles.typo" || run.changes.is_empty() && self.may_refuse(run, failure),
        };
        if has_reason {
            return Ok(());
        }
        let kind = format!("{:?} at {}", failure.kind, resource.split('.').next().unwrap_or_default());
        self.report(Breach::new(Property::EndsInTime, kind, format!("stack {}: {failure:?}", run.request.stack)))
    }

    fn has_released_api(&self) -> bool {
        self.world.state().calls.iter().any(|call| call.operation == "autoscaling:DeleteTags" && call.target == "api")
    }

    fn has_idle_released_profile(&self) -> bool {
        let found = self.world.state().snapshot();
        let is_released =
            found.get(&Resource(ResourceKind::Profile, "worker".into())).is_some_and(|it| it.owner().is_none());
        is_released && found.iter().all(|(_, settings)| settings.get("instance_profile") != Some("worker"))
    }

    /// Whether the spec asks for something that iamready may turn down before any write.
    fn may_refuse(&self, run: &Run, failure: &Failure) -> bool {
        let (section, id) = failure.resource.as_deref().and_then(|it| it.split_once('.')).unwrap_or_default();
        let lacks_path = self.account.path != "/" && run.spec[section][id]["path"].is_null();
        // The key of a volume that the spec does not name may not admit the role that it does name.
        let adopts_group = entries(&run.spec, "groups").any(|(_, group)| group["adopt"] == true);
        id == "api" && self.account.group_may_be_refused()
            || ["base", "app"].contains(&id) && lacks_path
            || id == "api"
                && self.account.follows_latest()
                && run.spec[section][id]["service_linked_role"].is_string()
                && failure.kind == Kind::ImmutableField
            || failure.kind == Kind::KeyDeniesGroup && adopts_group
    }

    /// The cloud holds what the run asked for, and none of what `before` had and the run has dropped.
    pub(super) fn check_end_state(&self, run: &Run, before: &NamedResources, property: Property) -> Checked {
        let (found, stack) = (self.world.state().snapshot(), &run.request.stack);
        let breach = |kind: String, detail: String| {
            self.report(Breach::new(property, kind, format!("after {}: {detail}", run.describe())))
        };
        for (resource, named) in &run.wanted {
            let Some(settings) = found.get(resource) else {
                breach(format!("a {:?} is missing", resource.0), resource.to_string())?;
                continue;
            };
            let wanted = named.fields.iter().filter_map(|(field, value)| Some((field, Some(value.as_deref()?))));
            let lists = ["managed_policies.", "inline_policies.", "tags.", "target_groups.", "other."];
            let earlier = before.get(resource).into_iter().flat_map(|earlier| earlier.fields.keys());
            let dropped = earlier.filter(|field| {
                // A key keeps its period of rotation, in use or not.
                let is_unset = lists.iter().any(|it| field.starts_with(it)) && *field != "other.rotation_days";
                is_unset && !named.covers(field) && !named.ignores(field)
            });
            let is_exclusive = |field: &&String| {
                field
                    .split_once('.')
                    .is_some_and(|(list, _)| list.ends_with("_policies") && named.covers(&format!("{list}.")))
            };
            let dropped =
                dropped.chain(settings.0.keys().filter(is_exclusive).filter(|it| !named.fields.contains_key(*it)));
            for (field, value) in wanted.chain(dropped.map(|field| (field, None))) {
                let held = match settings.get("instance_mix.types") {
                    Some(types) if field == "instance_type" => types.split(',').find(|it| Some(*it) == value),
                    _ => settings.get(field),
                };
                if held != value {
                    let kind = format!("not as the spec says: {:?} {}", resource.0, super::writes::family(field));
                    breach(kind, format!("{resource}: {field} is {held:.200?}, not {value:.200?}"))?;
                }
            }
            if let Resource(ResourceKind::Group, name) = resource
                && let Some(problem) = self.world.launch_problem(name)
            {
                breach("a group cannot launch".into(), format!("{name}: {problem}"))?;
            }
        }
        // An apply may hold on to what a group that has left still needs.
        let must_be_free = |it: &Resource| run.request.goal == RunGoal::Destroy || it.0 == ResourceKind::Group;
        for (resource, _) in found.iter().filter(|(_, settings)| settings.owner() == Some(stack)) {
            if must_be_free(resource) && !run.wanted.contains_key(resource) {
                breach(format!("a {:?} is still the stack's", resource.0), resource.to_string())?;
            }
        }
        Ok(())
    }

    /// `runs` overlapped. Each writes only after those that were accepted before it, and the last one's word stands.
    pub(super) fn check_order(&self, runs: &[Run]) -> Checked {
        // A process that stands still loses its place.
        if runs.iter().any(|run| self.was_paused(run)) {
            return Ok(());
        }
        let mut accepted = Vec::from_iter(runs.iter().filter(|run| run.accepted_at.is_some()));
        accepted.sort_by_key(|run| run.accepted_at);
        let writers = Vec::from_iter(accepted.iter().filter(|run| !run.changes.is_empty()));
        for pair in writers.windows(2) {
            let (last, first) = (pair[0].changes.last().expect("a change"), &pair[1].changes[0]);
            if first.call.at < last.call.at {
                let (earlier, later) = (pair[0].describe(), pair[1].describe());
                let detail = format!("{later}\nwrote {first}\nbefore the earlier {earlier}\nwrote {last}");
                self.report(Breach::new(Property::LastRequestWins, "a later request ran first".into(), detail))?;
            }
        }
        // One that was killed or refused before it wrote has had no effect.
        let last = accepted.iter().rev().find(|run| run.succeeded() || run.has_written);
        last.filter(|run| run.succeeded())
            .map_or(Ok(()), |run| self.check_end_state(run, &NamedResources::new(), Property::LastRequestWins))
    }

    /// `repair` followed the failed apply `failed`, which followed a successful one of `applied`.
    pub(super) async fn check_repair(&self, applied: &NamedResources, failed: &Run, repair: &Run) -> Checked {
        let breach = |kind: String, detail| self.report(Breach::new(Property::RepairKeepsIntent, kind, detail));
        for change in &repair.changes {
            let [old, new] = [applied, &failed.wanted].map(|it| it.get(&change.resource));
            let [was, meant] = [old, new].map(|named| named.and_then(|it| it.fields.get(&change.field)));
            let was_changed =
                failed.changes.iter().any(|it| it.resource == change.resource && it.field == change.field);
            if change.field != crate::NOTHING && (was != meant || was_changed || old.is_some() && new.is_none()) {
                let kind = format!("repair undid {:?} {}", change.resource.0, super::writes::family(&change.field));
                breach(kind, format!("{change}\nafter the failed {}", failed.describe()))?;
            }
        }
        // A killed repair is itself the stack's last failure.
        if repair.result.report.is_some()
            && let Some(Ok(status)) = self.try_status(&failed.request.stack).await
            && status.error.is_none()
        {
            breach("status no longer shows the failure".into(), format!("it is {:?}", status.status))?;
        }
        Ok(())
    }
}
