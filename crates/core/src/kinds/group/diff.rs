//! How a group differs from its spec. Only what the spec names, or has just dropped, can differ.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::blueprint::{LAUNCH, MIX, part_of, shown};
use super::capacity::DESIRED;
use super::details::GroupDetails;
use super::resource::{Action, Group, Seen, spare};
use super::spec::Size;
use crate::cloud::{ComputeWrite, GroupPart, GroupSettings};
use crate::ledger::EXISTS;
use crate::reconcile::{Context, Diff, Field, fingerprint, recorded};

const TARGET_GROUPS: &str = "target_groups.";
const DEFAULT_HEALTH_CHECK: &str = "EC2";
const IGNORED: &str = "launch_ignored";
const REFRESHED: &str = "on the new template";

fn other(write: ComputeWrite) -> Action {
    Action::Other(Box::new(write))
}

fn sorted(list: &[String]) -> Value {
    json!(list.iter().collect::<BTreeSet<_>>())
}

impl Group {
    /// Whether the record's field of this name is someone else's by now.
    fn ignores(&self, seen: &Seen, field: &str) -> bool {
        // A destroy that was cut short leaves the sizes in doubt, and the group at zero.
        let is_drained = field.starts_with("size.") && seen.now.record.in_doubt(field);
        self.template.blueprint.ignored.has(field) && seen.now.has_run() && !is_drained
    }

    /// The spec's sizes, without those that are ignored.
    pub fn size(&self, seen: &Seen) -> Size {
        let heeded = |field, size: Option<u32>| size.filter(|_| !self.ignores(seen, field));
        Size {
            min: heeded("size.min", self.size.min),
            max: heeded("size.max", self.size.max),
            desired: heeded(DESIRED, self.size.desired),
        }
    }

    /// The desired capacity that is to be sent. Once set, it is the scaling policies' to move, until the spec changes it.
    pub fn new_desired(&self, seen: &Seen) -> Option<u32> {
        let written = seen.now.record.fields.get(DESIRED).and_then(|it| it.fingerprint.clone());
        self.size(seen).desired.filter(|desired| seen.now.group.is_none() || written != Some(fingerprint(desired)))
    }

    /// The minimum and maximum. One that the spec does not name stays, but a default makes way for one that it does.
    pub fn bounds(&self, seen: &Seen) -> (u32, u32) {
        let (size, live, is_made) = (self.size(seen), &seen.now.description.view.settings, !seen.now.is_adopted);
        // A destroy that was cut short leaves the sizes in doubt, and the group at zero.
        let held = |field: &str, live: Option<u32>| live.filter(|_| !is_made || !seen.now.record.in_doubt(field));
        let min = size.min.or(held("size.min", live.min)).unwrap_or(size.minimum());
        let max = size.max.or(held("size.max", live.max)).unwrap_or(size.maximum());
        if !is_made {
            return (min, max);
        }
        let (desired, base) = (self.new_desired(seen), seen.wanted.mix.as_ref().map(|mix| mix.on_demand_base));
        let max = size.max.unwrap_or([size.min, desired, base].into_iter().flatten().fold(max, u32::max));
        (size.min.unwrap_or(desired.into_iter().fold(min.min(max), u32::min)), max)
    }

    pub fn compare(&self, cx: &Context, seen: &Seen) -> Diff<Action> {
        let (now, record, group) = (&seen.now, &seen.now.record, &seen.now.description.view);
        let (name, exists, wanted_tags) = (|| record.label.name.clone(), now.group.is_some(), &self.template.tags);
        let mut diff = Diff::new(exists, Action::Create);

        let mut tags = group.tags.clone();
        let unpropagated = tags.iter_mut().filter(|(key, _)| group.unpropagated_tags.contains(*key));
        unpropagated.for_each(|(_, value)| value.push_str(" (not given to instances)"));
        let tag = other(ComputeWrite::TagGroup { name: name(), tags: wanted_tags.clone() });
        diff.tags(record, &tags, wanted_tags, tag, |keys| other(ComputeWrite::UntagGroup { name: name(), keys }));

        // Before anything that launches or ends an instance.
        self.compare_parts(cx, seen, &mut diff, |part| part == GroupPart::LifecycleHook);
        let instances = self.compare_launch(cx, seen, &mut diff);
        self.compare_settings(cx, seen, &mut diff);
        self.compare_size(cx, seen, &mut diff);
        let settings = &group.settings;
        for (field, is_named, from, to) in [
            ("subnets", self.names_subnets, json!(settings.subnets.as_deref().map(sorted)), sorted(&self.subnets)),
            (
                "service_linked_role",
                self.names_role,
                json!(settings.service_linked_role),
                json!(self.service_linked_role),
            ),
        ] {
            if is_named || !exists || !now.is_adopted {
                let field = spare(cx, seen, diff.want(field, from, to, Action::Update));
                // A default is written when it takes the place of another value, and is never drift.
                field.agrees |= exists && !is_named && field.is_recorded(record);
            }
        }

        let reset = |settings| other(ComputeWrite::UpdateAutoScalingGroup { name: name(), settings });
        let first = diff.wanted.len();
        let unset = GroupSettings { health_check_type: Some(DEFAULT_HEALTH_CHECK.into()), ..GroupSettings::default() };
        let wanted = self.health_check_type.clone();
        let held = settings.health_check_type.clone().filter(|held| wanted.is_some() || held != DEFAULT_HEALTH_CHECK);
        diff.optional(record, "health_check.type", held, wanted, [Action::Update, reset(unset)]);
        let unset = GroupSettings { grace_period_seconds: Some(0), ..GroupSettings::default() };
        let wanted = self.grace_period_seconds;
        let held = settings.grace_period_seconds.filter(|&held| wanted.is_some() || held != 0);
        diff.optional(record, "health_check.grace_period", held, wanted, [Action::Update, reset(unset)]);

        let shown_as = || Some("target_groups".into());
        let attached = |arn: &str| group.target_groups.iter().find(|held| *held == arn);
        for arn in &self.target_groups {
            let attach =
                ComputeWrite::AttachLoadBalancerTargetGroups { name: name(), target_groups: vec![arn.clone()] };
            diff.want(&format!("{TARGET_GROUPS}{arn}"), attached(arn), arn, other(attach)).shown_as = shown_as();
        }
        // These leave the record when they are dropped, so a missing entry does not show that they were never written.
        diff.wanted[first..].iter_mut().filter(|_| !now.is_fresh(cx)).for_each(|field| _ = spare(cx, seen, field));
        for arn in recorded(record, TARGET_GROUPS).filter(|arn| !self.target_groups.iter().any(|kept| kept == arn)) {
            let detach = ComputeWrite::DetachLoadBalancerTargetGroups { name: name(), target_groups: vec![arn.into()] };
            diff.unwant(&format!("{TARGET_GROUPS}{arn}"), attached(arn), other(detach)).shown_as = shown_as();
        }

        self.compare_parts(cx, seen, &mut diff, |part| part != GroupPart::LifecycleHook);
        // The sizes have seen to that themselves: one that is ignored may still have to make way.
        let is_heeded = |field: &Field<Action>| field.name.starts_with("size.") || !self.ignores(seen, &field.name);
        diff.wanted.retain(is_heeded);
        diff.surplus.retain(is_heeded);

        // Always recorded, so that turning the refresh on does not by itself replace anything.
        let details: GroupDetails = record.details();
        let instances = if details.owes_refresh { Instances::Outdated } else { instances };
        // An apply that was killed may have left instances before it saw the group ready.
        let is_earlier = record.fields.get(EXISTS).is_some_and(|it| it.run != cx.id.run);
        let has_run =
            details.has_run || is_earlier && group.instances > 0 || now.group.as_ref().is_some_and(|it| it.adopting);
        let refreshes = self.instance_refresh && exists && has_run && instances != Instances::Unaffected;
        let field = diff.then("instances", REFRESHED, REFRESHED, refreshes.then_some(Action::Refresh));
        field.salted(&self.template.blueprint.of_instances(cx));
        if refreshes && (instances == Instances::Outdated || !field.is_recorded(record)) {
            (field.from, field.agrees) = (json!("on the old template"), false);
        }
        diff
    }

    fn compare_launch(&self, cx: &Context, seen: &Seen, diff: &mut Diff<Action>) -> Instances {
        let (now, record, blueprint) = (&seen.now, &seen.now.record, &self.template.blueprint);
        let (asked, wanted) = (shown(&blueprint.data(cx), &blueprint.mix), shown(&seen.wanted.data, &seen.wanted.mix));
        let mix = now.launch().and_then(|launch| launch.mix.clone());
        let held = now.shown.as_ref().map_or(json!({ MIX: mix }), |version| shown(&version.data, &mix));
        let first = diff.wanted.len();
        for (setting, to) in wanted.as_object().into_iter().flatten() {
            let name = format!("{LAUNCH}{setting}");
            let is_known = blueprint.named.contains(setting) || record.fields.contains_key(&name);
            if is_known || !now.is_adopted || held[setting] != *to {
                let field = diff.want(&name, &held[setting], to, Action::Update);
                // The record holds what the spec said, so that a setting that it drops can be told from one it never named.
                field.fingerprint = fingerprint(&asked[setting]);
                spare(cx, seen, field);
            }
        }
        self.compare_extras(cx, seen, diff);
        diff.wanted.extract_if(first.., |field| self.ignores(seen, &field.name)).for_each(drop);
        // A change of `ignore` alone changes what a refresh goes by, and must not start one.
        let ignored = blueprint.ignored.of_launch();
        if !ignored.is_empty() || record.fields.contains_key(IGNORED) {
            diff.then(IGNORED, &ignored, &ignored, None);
        }
        let settings = &diff.wanted[first..];
        let is_current = settings.iter().all(|field| field.agrees);
        let unrecorded = || settings.iter().filter(|field| !field.is_recorded(record));
        let is_written = !is_current || unrecorded().any(|field| field.action.is_some());
        let is_only_named = !is_written && unrecorded().next().is_some();
        for (part, is_ours) in &seen.wanted.parts {
            let field =
                diff.want(&format!("{LAUNCH}{part}"), part_of(&held, part), part_of(&wanted, part), Action::Update);
            (field.fingerprint, field.unsets) = (fingerprint(is_ours), field.unsets && field.was_set);
            // It is recorded with the call that sets it, so that a refusal leaves it someone else's.
            (field.shown_as, field.agrees) = (None, is_current || field.is_recorded(record));
            field.action.take_if(|_| !is_written && now.group.is_some());
        }

        let launch = now.launch();
        if now.is_adopted && seen.needs_version() && !seen.is_at_home() {
            let from = launch.map(|launch| &launch.template_id);
            diff.want("launch.template", from, seen.home_id().unwrap_or("a copy"), Action::Update);
        }
        // A group on `$Latest` would launch later versions unchecked.
        let is_pinned = |version: &str| {
            (now.is_adopted || now.shown.is_some() && seen.is_at_home()) && version.parse::<u64>().is_ok()
        };
        let version = launch.map(|launch| if is_pinned(&launch.version) { "pinned" } else { "not pinned" });
        if !now.is_adopted || version == Some("not pinned") && seen.kept_alias().is_none() {
            let field = diff.want("launch.version", version, "pinned", Action::Update);
            field.shown_as.take_if(|_| now.group.is_none());
            field.salted(&cx.needed_ids(record));
        }
        match (is_current, is_only_named) {
            (false, _) => Instances::Outdated,
            (true, true) => Instances::Unaffected,
            (true, false) => Instances::AsRecorded,
        }
    }

    fn compare_size(&self, cx: &Context, seen: &Seen, diff: &mut Diff<Action>) {
        let (live, record, (min, max)) = (&seen.now.description.view.settings, &seen.now.record, self.bounds(seen));
        for (field, named, from, to) in
            [("size.min", self.size(seen).min, live.min, min), ("size.max", self.size(seen).max, live.max, max)]
        {
            if named.is_some() || from != Some(to) || record.in_doubt(field) {
                spare(cx, seen, diff.want(field, from, to, Action::Update));
            }
        }
        if let Some(desired) = self.size(seen).desired {
            let field = spare(cx, seen, diff.want(DESIRED, live.desired, desired, Action::Update));
            field.agrees |= self.new_desired(seen).is_none();
        }
        // Auto Scaling itself moves a desired capacity that new bounds leave outside.
        if let Some(from) = live.desired.filter(|it| self.new_desired(seen).is_none() && !(min..=max).contains(it)) {
            diff.want("size.within", from, from.min(max).max(min), Action::Update).shown_as = Some(DESIRED.into());
        }
    }
}

/// What a comparison says of the running instances.
#[derive(PartialEq)]
enum Instances {
    Outdated,
    /// The spec has only come to name what they have already.
    Unaffected,
    /// Only the record can tell whether a refresh is still owed.
    AsRecorded,
}
