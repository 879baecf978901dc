//! An Auto Scaling group, and the version of a launch template that it launches.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use serde_json::Value;

use super::blueprint::Wanted;
use super::capacity::{self, DESIRED};
use super::details::GroupDetails;
use super::live::{LATEST, used_by};
use super::observed::{Observed, launched, ordered};
use super::parameters::{beside_source, edited, holds};
use super::parts::{self, PartId, Parts};
use super::paths::Leaves;
use super::settings::{self, MIXED, SETTING};
use super::spec::Size;
use super::template::{Home, Template, TemplateDetails};
use crate::cloud::{
    ComputeWrite, Consumer, Created, GroupSettings, InstanceMix, Launch, TemplateData, TemplateVersion,
};
use crate::lag::{Stop, patiently};
use crate::ledger::EXISTS;
use crate::ledger::record::{Label, Record};
use crate::reconcile::{Attempt, Context, Diff, Field, Resource, ResourceKind, fingerprint, made, recognise, recorded};

/// AWS recommends it for Spot; the API's default goes by price alone.
const SPOT_STRATEGY: &str = "price-capacity-optimized";

#[derive(PartialEq)]
pub struct Group {
    /// It also holds what the two units share: the blueprint, the tags and `adopt`.
    pub template: Template,
    pub template_label: Label,
    pub size: Size,
    pub subnets: Vec<String>,
    pub names_subnets: bool,
    pub service_linked_role: String,
    pub names_role: bool,
    pub health_check_type: Option<String>,
    pub grace_period_seconds: Option<u32>,
    pub target_groups: Vec<String>,
    pub instance_refresh: bool,
    /// Those in Auto Scaling's own names.
    pub settings: Leaves,
    pub parts: Parts,
    /// The aliases of the stack's keys whose policies this apply makes admit the role.
    pub admitting_keys: Vec<String>,
    /// The profile or role that it runs as and that the guardrails do not let an edit pass, with their refusal.
    pub unpassable: BTreeMap<String, String>,
    /// The profiles that the spec has dropped and its instances still have.
    pub lingering_profiles: BTreeSet<String>,
}

pub struct Seen {
    pub now: Observed,
    pub home: Home,
    /// The newest version of the stack's template.
    pub latest: Option<TemplateVersion>,
    pub wanted: Wanted,
    /// Of the kinds that the spec names or has named.
    pub parts: Parts,
    /// The spec's `settings`, and what clears those that it has just dropped.
    pub settings: Leaves,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Create,
    /// One call for all settings, since sizes are valid only together.
    Update,
    Refresh,
    /// With whether one of its name may be there.
    Put(PartId, bool),
    Delete(PartId),
    Other(Box<ComputeWrite>),
}

impl Seen {
    pub fn home_id(&self) -> Option<&str> {
        if let Home::There(home) = &self.home { Some(&home.id) } else { None }
    }

    pub fn is_at_home(&self) -> bool {
        self.now.base.as_ref().is_some_and(|base| Some(base.template_id.as_str()) == self.home_id())
    }

    /// Whether it is to launch another version than it does. A group that the stack made launches the stack's template.
    pub fn needs_version(&self) -> bool {
        self.now.base.as_ref().is_none_or(|base| !self.wanted.is_held_by(base))
            || !self.now.is_adopted && !self.is_at_home()
    }

    /// Whether writing the wanted version is enough to make the group launch it.
    pub fn moves_with_template(&self) -> bool {
        self.needs_version() && self.kept_alias() == Some(LATEST)
    }

    fn retypes_mix(&self) -> bool {
        self.now.mix.is_some()
            && self.now.base.as_ref().is_some_and(|it| it.data.instance_type != self.wanted.data.instance_type)
    }

    /// An adopted group goes on following `$Latest` or `$Default`, where that gives it the wanted version.
    pub fn kept_alias(&self) -> Option<&str> {
        let (launch, base) = (self.now.launch().filter(|_| self.now.is_adopted)?, self.now.base.as_ref()?);
        let is_unchanged = !self.needs_version() && self.now.shown.as_ref() == Some(base);
        let follows = launch.version == LATEST && launch.template_id == base.template_id && self.is_at_home();
        (launch.version.starts_with('$') && (is_unchanged || follows)).then_some(&launch.version)
    }
}

/// Spares a field that agrees its call, unless the read may be older than a write of it.
pub fn spare<'a>(cx: &Context, seen: &Seen, field: &'a mut Field<Action>) -> &'a mut Field<Action> {
    let (now, record) = (&seen.now, &seen.now.record);
    let was_never_written = now.is_adopted && !record.fields.contains_key(&field.name);
    let is_certain = !record.in_doubt(&field.name) && (was_never_written || !now.is_fresh(cx));
    field.action.take_if(|_| now.group.is_some() && field.agrees && is_certain);
    field
}

impl Group {
    /// The template's id and the number of a version that holds the wanted data, made if there is none.
    async fn version(&self, attempt: &Attempt<'_>, seen: &Seen) -> Result<(String, u64), Stop> {
        let (base, data) = (seen.now.base.as_ref(), &seen.wanted.data);
        if let Some(base) = base.filter(|_| !seen.needs_version()) {
            return Ok((base.template_id.clone(), base.number));
        }
        let (Some(base), Some(latest)) = (base, &seen.latest) else {
            return Err(Stop::waiting_for("EC2 to show the launch template"));
        };
        let (id, all) = (latest.template_id.clone(), edited(base, &seen.wanted));
        if holds(latest, &all) {
            return Ok((id, latest.number));
        }
        self.refuse_moving_others(attempt.cx, seen).await.map_err(Stop::before_sending)?;
        let changes = beside_source(base, &all).filter(|_| seen.is_at_home());
        let (source_version, parameters) = (changes.as_ref().map(|_| base.number), changes.unwrap_or(all));
        // A source's network interface holds the groups already, and EC2 takes no others beside it.
        let is_held =
            base.data.has_interfaces && source_version.is_some() && base.data.security_groups == data.security_groups;
        let data = TemplateData {
            security_groups: if is_held { Vec::new() } else { data.security_groups.clone() },
            ..data.clone()
        };
        let client_token = fingerprint(&(&attempt.cx.id, &id, source_version, &parameters, &data));
        let write = ComputeWrite::CreateLaunchTemplateVersion { id: id.clone(), data, source_version, client_token };
        let created =
            attempt.template(write, &parameters).await?.map_err(|error| Stop::from(error).before_sending())?;
        Ok((id, created.version.unwrap_or_default()))
    }

    fn unmade(&self, cx: &Context, record: &Record) -> Seen {
        let now = Observed { record: record.clone(), ..Observed::default() };
        let wanted = now.wanted(cx, &self.template.blueprint);
        Seen { now, home: Home::Unneeded, latest: None, wanted, parts: Parts::new(), settings: Leaves::new() }
    }

    /// One that is dropped is cleared once, and read back in the same run.
    fn wanted_settings(&self, cx: &Context, record: &Record, has_mix: bool) -> Leaves {
        let is_set = |path: &&str| {
            let written = &record.fields[&format!("{SETTING}{path}")];
            written.fingerprint != Some(fingerprint(&Value::Null)) || written.run == cx.id.run
        };
        let dropped =
            recorded(record, SETTING).filter(is_set).filter_map(|path| Some((path.into(), settings::cleared(path)?)));
        dropped.chain(self.settings.clone()).filter(|(path, _)| has_mix || !path.starts_with(MIXED)).collect()
    }

    /// Creates the group, or updates the settings among `fields`; the others are not sent, and so stay as they are.
    async fn send(&self, attempt: &mut Attempt<'_>, seen: &Seen, fields: &[&str]) -> Result<(), Stop> {
        let (name, is_new) = (attempt.name(), seen.now.group.is_none());
        let names = |prefix: &str| is_new || fields.iter().any(|field| field.starts_with(prefix));
        // A mixed instances policy is sent with its template.
        let has = |prefix: &str| names(prefix) || prefix == "launch" && names(&format!("{SETTING}{MIXED}"));
        let is_mixed_anew = has("launch") && (is_new || seen.now.mix.is_none());
        let is_due = |path: &str| match is_new {
            true => self.settings.contains_key(path),
            false => names(&format!("{SETTING}{path}")) || is_mixed_anew && path.starts_with(MIXED),
        };
        let mut parameters = settings::request(&seen.settings, is_due);
        if let Some(hooks) = parts::hook_specifications(&self.parts).filter(|_| is_new) {
            parameters["LifecycleHookSpecificationList"] = hooks;
        }
        let (activities_after, saved) = futures::join!(capacity::last_activity(attempt), attempt.lease.save_deferred());
        let activities_after = saved.and(activities_after).map_err(Stop::before_sending)?;
        if has("launch") && seen.moves_with_template() && (self.instance_refresh || seen.retypes_mix()) {
            attempt.record.edit_details(|details: &mut GroupDetails| {
                details.owes_refresh |= self.instance_refresh;
                details.owes_type |= seen.retypes_mix();
            });
            attempt.save().await.map_err(Stop::before_sending)?;
        }
        let version = if has("launch") { Some(self.version(attempt, seen).await?) } else { None };
        let mix = seen.wanted.mix.clone().map(|mut mix| {
            // Overrides can only be sent whole, and a list of types is not the whole of these.
            mix.instance_types.retain(|_| !seen.now.description.has_detailed_overrides);
            let is_default = is_mixed_anew && !self.settings.contains_key(settings::SPOT_STRATEGY);
            InstanceMix { spot_strategy: is_default.then(|| SPOT_STRATEGY.into()), ..mix }
        });
        let launch = version.clone().map(|(template_id, number)| Launch {
            template_id,
            version: seen.kept_alias().map_or(number.to_string(), Into::into),
            mix,
        });
        let ((min, max), size) = (self.bounds(seen), self.size(seen));
        let is_sent = |field: &str, named: Option<u32>| has(field) || has("size.") && named.is_some();
        let settings = GroupSettings {
            launch,
            min: is_sent("size.min", size.min).then_some(min),
            max: is_sent("size.max", size.max).then_some(max),
            desired: has(DESIRED).then(|| self.size.initial()),
            subnets: has("subnets").then(|| self.subnets.clone()),
            service_linked_role: has("service_linked_role").then(|| self.service_linked_role.clone()),
            health_check_type: self.health_check_type.clone().filter(|_| has("health_check.type")),
            grace_period_seconds: self.grace_period_seconds.filter(|_| has("health_check.grace_period")),
        };
        let names_roles = settings.launch.is_some() || settings.service_linked_role.is_some();
        let (mut details, role) = (attempt.record.details::<GroupDetails>(), settings.service_linked_role.clone());
        if is_new {
            let (target_groups, tags) = (self.target_groups.clone(), self.template.tags.clone());
            made(
                attempt
                    .group(ComputeWrite::CreateAutoScalingGroup { name, settings, target_groups, tags }, &parameters)
                    .await?,
            )?;
            // The call returns nothing; the group's ARN is learnt when it reads back.
            attempt.created(Created::default());
            details = GroupDetails { was_adopted: seen.now.is_adopted, ..GroupDetails::default() };
        } else {
            attempt.group(ComputeWrite::UpdateAutoScalingGroup { name, settings }, &parameters).await??;
            seen.now.launched().into_iter().for_each(|before| details.now_launches(before));
        }
        details.launcher = role.or(details.launcher);
        details.owes_type &= version.is_none();
        version.into_iter().for_each(|(id, number)| details.now_launches(launched(&id, number, &seen.wanted.mix)));
        attempt.record.edit_details(|it| *it = GroupDetails { activities_after, failing: None, ..details });
        if names_roles {
            attempt.roles_accepted(Consumer::Autoscaling);
        }
        Ok(())
    }
}

#[async_trait]
impl Resource for Group {
    type Seen = Seen;
    type Action = Action;
    const SERVICE: &'static str = "Auto Scaling";

    async fn observe(&self, cx: &Context, record: &Record) -> Result<Seen, Stop> {
        let template = cx.record_for(&self.template_label);
        let (now, own) = futures::join!(Observed::read(cx, record, self.template.adopt), Template::find(cx, &template));
        let mut now = now?;
        let home = self.template.home(cx, &template, own?, Some(&now)).await?;
        let mut latest = None;
        if let Home::There(home) = &home {
            let number = home.view.latest_version;
            let (is_latest, version) =
                (|it: &TemplateVersion| it.template_id == home.id && it.number == number, number.to_string());
            latest = match now.base.clone().filter(is_latest) {
                None => patiently(|| cx.cloud.compute.template_version(&home.id, &version)).await?.map(ordered),
                known => known,
            };
            let named =
                now.launch().filter(|launch| launch.template_id == home.id).map(|launch| launch.version.parse());
            if now.base.is_none() && named.is_some_and(|it| it.is_ok_and(|it: u64| it >= number)) && now.is_fresh(cx) {
                return Err(Stop::waiting_for("EC2 to show the launch template's new version"));
            }
            // The settings of a template that is gone are lost, which only a group that the stack made can bear.
            if !now.is_adopted || now.group.is_none() {
                now.base = now.base.or(latest.clone());
            }
        }
        if now.group.is_none() && !now.is_adopted {
            now.left_over =
                &record.details::<GroupDetails>().early_paths | &template.details::<TemplateDetails>().first_paths;
        }
        let known = parts::in_record(&now.record);
        let matters = |part| now.group.is_some() && self.parts.keys().chain(&known).any(|(it, _)| *it == part);
        let parts = parts::read(&*cx.cloud.compute, &record.label.name, matters).await?;
        let wanted = now.wanted(cx, &self.template.blueprint);
        let settings = self.wanted_settings(cx, &now.record, wanted.mix.is_some());
        Ok(Seen { wanted, now, home, latest, parts, settings })
    }

    fn diff(&self, cx: &Context, _: &Record, seen: &Seen) -> Diff<Action> {
        self.compare(cx, seen)
    }

    async fn will_use(&self, cx: &Context, record: &Record) -> Result<Vec<String>, Stop> {
        if !self.template.adopt && !record.fields.contains_key(EXISTS) {
            return Ok(Vec::new());
        }
        let data = self.observe(cx, record).await?.wanted.data;
        let hook_roles = self.parts.values().filter_map(|entry| Some(entry["RoleARN"].as_str()?.into()));
        Ok(used_by(data).chain([self.service_linked_role.clone()]).chain(hook_roles).collect())
    }

    async fn refuse_early(&self, cx: &Context, record: &Record) -> Result<(), Stop> {
        for profile in &self.lingering_profiles {
            let note = format!(
                "running instances have the profile {profile}, so it stays; an apply removes it once they have been replaced"
            );
            cx.tracker.note(&record.label.slot, note);
        }
        let is_unknown = |record: &Record| record.fields.is_empty() && record.details.is_null();
        // The survey has refused a namesake, so nothing is there to be harmed.
        let is_new = !self.template.adopt && is_unknown(record) && is_unknown(&cx.record_for(&self.template_label));
        match cx.tracker.progress(&record.label.slot, |progress| progress.has_work) {
            true if is_new => self.refuse_harm(cx, &self.unmade(cx, record)).await,
            true => self.refuse_harm(cx, &self.observe(cx, record).await?).await,
            false => Ok(()),
        }
    }

    async fn prepare(&self, attempt: &mut Attempt<'_>, seen: &Seen) -> Result<(), Stop> {
        recognise(attempt, &seen.now.group);
        if let Some(group) = &seen.now.group {
            attempt.record.arn = Some(group.id.clone());
            if group.adopting {
                let launches = Vec::from_iter(seen.now.launched());
                attempt
                    .record
                    .edit_details(|it| *it = GroupDetails { has_run: true, launches, ..GroupDetails::default() });
            }
            parts::note_their_fields(&mut attempt.record, &self.parts, &seen.parts);
        } else if !self.template.blueprint.extras.is_empty() {
            let paths = self.template.blueprint.extras.keys().cloned();
            attempt.record.edit_details(|details: &mut GroupDetails| details.early_paths.extend(paths));
        }
        Ok(())
    }

    async fn perform(
        &self,
        attempt: &mut Attempt<'_>,
        seen: &Seen,
        action: &Action,
        fields: &[&str],
    ) -> Result<(), Stop> {
        match action {
            Action::Create | Action::Update => self.send(attempt, seen, fields).await?,
            Action::Refresh => capacity::start_refresh(attempt).await?,
            Action::Put(id, was_there) => parts::put(attempt, &self.parts, id, seen.parts.get(id), *was_there).await?,
            Action::Delete(id) => parts::delete(attempt, id).await?,
            Action::Other(write) => match (&**write, attempt.compute((**write).clone()).await?) {
                // It refuses to detach what is not attached.
                (ComputeWrite::DetachLoadBalancerTargetGroups { .. }, Err(error))
                    if error.code == "ValidationError" && error.message.contains("not part of the group") => {}
                (_, answer) => _ = answer?,
            },
        }
        Ok(())
    }

    async fn usable(&self, attempt: &mut Attempt<'_>, seen: &Seen) -> Result<(), Stop> {
        self.prepare(attempt, seen).await?;
        match &seen.now.group {
            Some(_) => capacity::await_launched(attempt, &seen.now.description, self.size(seen).desired).await,
            None => Err(Stop::waiting_for("Auto Scaling to show the group")),
        }
    }
}
