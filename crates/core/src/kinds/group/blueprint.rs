//! What a spec says a group launches, and how that is laid over what the group launches now.
//!
//! A setting takes the spec's value if the spec names it, and the default if the spec has just dropped it or the stack
//! is creating the group. Any other keeps the value that it has.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::details::GroupDetails;
use super::extras::{self, EXTRA};
use super::ignored::Ignored;
use super::paths::Leaves;
use crate::cloud::{InstanceMix, TemplateData, TemplateVersion, TemplateVolume};
use crate::ledger::record::Record;
use crate::reconcile::{ArnRef, Context, fingerprint, recorded};

/// Starts the names of the record's fields that are about what the group launches.
pub const LAUNCH: &str = "launch.";
pub const MIX: &str = "instance_mix";
pub const FURTHER_TYPES: &str = "instance_mix.types";
pub const SPOT: &str = "instance_mix.spot";
/// The group had no mix until the stack gave it one.
const MIX_ADDED: &str = "instance_mix.added";
/// The names that EC2 reserves for a root volume.
const ROOT_DEVICES: [&str; 2] = ["/dev/sda1", "/dev/xvda"];

#[derive(Clone, PartialEq)]
pub struct Blueprint {
    /// With defaults for what the spec does not name. The volumes' keys may not exist yet.
    pub data: TemplateData,
    /// One for each of the volumes.
    pub keys: Vec<Option<VolumeKey>>,
    pub mix: Option<InstanceMix>,
    /// Settings such as `user_data`, and parts of settings such as `volumes./dev/xvda.key`.
    pub named: BTreeSet<String>,
    /// The settings in EC2's own names.
    pub extras: Leaves,
    pub ignored: Ignored,
}

#[derive(Clone, PartialEq)]
pub struct VolumeKey {
    pub arn: ArnRef,
    /// The alias and ARN of a key that the stack adopts, which a plan knows before any record does.
    pub adopted: Option<(String, String)>,
}

/// What the stack has done to a group so far.
pub struct Past<'a> {
    pub record: &'a Record,
    pub left_over: &'a BTreeSet<String>,
    pub is_adopted: bool,
    pub exists: bool,
    /// It has been ready once, or is adopted, so `ignore` is in force.
    pub has_run: bool,
}

/// What a group is to launch.
pub struct Wanted {
    pub data: TemplateData,
    pub mix: Option<InstanceMix>,
    /// Whether the stack answers for each part of a setting, so that dropping the part undoes it.
    pub parts: BTreeMap<String, bool>,
    /// The settings in EC2's own names. Null is absence.
    pub extras: Leaves,
}

impl Wanted {
    pub fn is_held_by(&self, version: &TemplateVersion) -> bool {
        version.data == self.data && extras::are_held(version, &self.extras)
    }
}

/// The settings as a plan shows them. User data may hold secrets, so only its digest is.
pub fn shown_data(data: &TemplateData) -> Value {
    let mut shown = json!(data);
    shown["user_data"] = json!(data.user_data.as_ref().map(|text| format!("digest {}", fingerprint(text))));
    shown
}

pub fn shown(data: &TemplateData, mix: &Option<InstanceMix>) -> Value {
    let mut shown = shown_data(data);
    shown[MIX] = json!(mix);
    shown
}

/// A part of the settings that [`shown`] gives, such as `volumes./dev/xvda.key`. It is null at its default.
pub fn part_of(settings: &Value, part: &str) -> Value {
    let mix = &settings[MIX];
    let is_all_on_demand = mix["on_demand_percent"].as_u64().is_none_or(|percent| percent == 100);
    match part {
        FURTHER_TYPES if !mix["instance_types"][1].is_null() => mix["instance_types"].clone(),
        SPOT if !is_all_on_demand => json!([mix["on_demand_base"], mix["on_demand_percent"]]),
        _ => {
            let mut volumes = settings["volumes"].as_array().into_iter().flatten();
            let field =
                |it: &Value| Some(it[part.strip_prefix(&format!("volumes.{}.", it["device"].as_str()?))?].clone());
            volumes.find_map(field).unwrap_or_default()
        }
    }
}

pub fn in_order(mut data: TemplateData) -> TemplateData {
    data.security_groups.sort();
    data.security_groups.dedup();
    data.volumes.sort();
    data
}

impl Past<'_> {
    /// Whether a setting that the spec does not name goes back to `default`.
    pub fn resets(&self, setting: &str, default: &Value) -> bool {
        let written = self.record.fields.get(&format!("{LAUNCH}{setting}"));
        !self.exists && !self.is_adopted || written.is_some_and(|it| it.fingerprint != Some(fingerprint(default)))
    }

    /// Whether the stack set this part of `held`. A ledger that names no part is of a release that set all of them.
    fn has_set(&self, part: &str, held: &Value) -> bool {
        let setting = part.split('.').next().unwrap_or_default();
        let whole = self.record.fields.get(&format!("{LAUNCH}{setting}")).and_then(|it| it.fingerprint.clone());
        let has_parts = recorded(self.record, &format!("{LAUNCH}{setting}.")).next().is_some();
        self.resets(part, &json!(false)) || !has_parts && whole == Some(fingerprint(&held[setting]))
    }
}

impl Blueprint {
    pub fn data(&self, cx: &Context) -> TemplateData {
        let mut data = self.data.clone();
        for (volume, key) in data.volumes.iter_mut().zip(&self.keys) {
            volume.key = key.as_ref().map(|key| match (cx.arn(&key.arn), &key.adopted) {
                (unknown, Some((_, arn))) if !unknown.starts_with("arn:") => arn.clone(),
                (arn, _) => arn,
            });
        }
        in_order(data)
    }

    /// With nothing `held`, the spec and the defaults say it all.
    pub fn over(&self, cx: &Context, past: &Past, held: Option<&TemplateData>, mix: &Option<InstanceMix>) -> Wanted {
        let asked = self.data(cx);
        let held = held.unwrap_or(&asked);
        let (defaults, before) = (shown(&asked, &self.mix), shown(held, mix));
        let is_given = |setting: &str| self.named.contains(setting) || past.resets(setting, &defaults[setting]);
        let has_set = |part: &str| past.has_set(part, &before);

        let mut parts: BTreeMap<_, _> = recorded(past.record, LAUNCH).map(|part| (part.to_owned(), false)).collect();
        parts.extend(self.named.iter().map(|part| (part.clone(), true)));
        parts.retain(|part, _| part.contains('.'));
        let is_new = |part: &str, is_held: bool| !is_held || !past.is_adopted || has_set(part);
        if self.mix.is_some() && is_new(MIX_ADDED, mix.is_some()) {
            parts.insert(MIX_ADDED.into(), true);
        }

        let mut data = TemplateData { image: asked.image.clone(), ..held.clone() };
        let is_same_profile = |(arn, held): (&String, &String)| arn.ends_with(&format!("/{held}"));
        let profiles = asked.instance_profile.as_ref().zip(held.instance_profile.as_ref());
        if is_given("instance_profile") && !profiles.is_some_and(is_same_profile) {
            data.instance_profile.clone_from(&asked.instance_profile);
        }
        if is_given("security_groups") && !extras::name_groups(&self.extras) {
            data.security_groups.clone_from(&asked.security_groups);
        }
        if is_given("user_data") {
            data.user_data.clone_from(&asked.user_data);
        }
        // What ran before the stack came may need IMDSv1.
        if is_given("require_imdsv2") && (!past.is_adopted || self.named.contains("require_imdsv2")) {
            data.require_imdsv2 = asked.require_imdsv2;
        }

        let find = |data: &TemplateData, device: &str| data.volumes.iter().find(|it| it.device == device).cloned();
        data.volumes.retain(|it| find(&asked, &it.device).is_some() || !has_set(&format!("volumes.{}", it.device)));
        for volume in &asked.volumes {
            let (part, is_held) = (format!("volumes.{}", volume.device), find(held, &volume.device).is_some());
            parts.extend(is_new(&part, is_held).then_some((part, true)));
            data.volumes.extend((!is_held).then(|| volume.clone()));
        }
        for volume in &mut data.volumes {
            let asked = find(&asked, &volume.device).unwrap_or_default();
            let part = format!("volumes.{}", volume.device);
            let is_given =
                |field: &str| self.named.contains(&format!("{part}.{field}")) || has_set(&format!("{part}.{field}"));
            self.edit_volume(volume, asked, is_given, past.is_adopted && !has_set(&part));
            // The root volume's snapshot is the image's own, and EC2 takes no other.
            volume.unmodelled.snapshot.take_if(|_| data.image != held.image && is_root(&volume.device));
        }

        let is_given = |part: &str| self.named.contains(part) || has_set(part);
        let overrides = mix.as_ref().map_or(&[][..], |mix| &mix.instance_types);
        // In a mix, the template's own type may be missing, or be one that is never launched.
        let is_overridden = past.is_adopted && overrides.contains(&asked.instance_type);
        if !is_overridden {
            data.instance_type.clone_from(&asked.instance_type);
        }
        let held_mix = mix;
        let mix = match mix {
            Some(mix) if self.mix.is_some() || !has_set(MIX_ADDED) => {
                let alone = vec![asked.instance_type.clone()];
                let alone = InstanceMix { instance_types: alone, on_demand_percent: 100, ..InstanceMix::default() };
                let (given, mut mix) = (self.mix.clone().unwrap_or(alone), mix.clone());
                if is_given(SPOT) {
                    (mix.on_demand_base, mix.on_demand_percent) = (given.on_demand_base, given.on_demand_percent);
                }
                if is_given(FURTHER_TYPES) {
                    mix.instance_types = given.instance_types;
                } else if !overrides.contains(&asked.instance_type)
                    && (data.instance_type != held.instance_type || past.record.details::<GroupDetails>().owes_type)
                {
                    mix.instance_types.iter_mut().take(1).for_each(|first| first.clone_from(&asked.instance_type));
                }
                Some(mix)
            }
            _ => self.mix.clone(),
        };
        let mut extras = extras::dropped(&self.extras, past.record, past.left_over, &data, past.is_adopted);
        extras.extend(self.extras.clone());
        let mut wanted = Wanted { data: in_order(data), mix, parts, extras };
        if past.has_run {
            self.keep_ignored(&mut wanted, held, held_mix);
        }
        wanted
    }

    fn keep_ignored(&self, wanted: &mut Wanted, held: &TemplateData, mix: &Option<InstanceMix>) {
        let (data, held) = (&mut wanted.data, held.clone());
        let is_ignored = |setting: &str| self.ignored.has(&format!("{LAUNCH}{setting}"));
        if is_ignored("image") {
            data.image = held.image;
            // The root volume keeps its snapshot with the image.
            for volume in &mut data.volumes {
                let same = held.volumes.iter().find(|it| it.device == volume.device);
                volume.unmodelled.snapshot = same.and_then(|it| it.unmodelled.snapshot.clone());
            }
        }
        if is_ignored(MIX) {
            (data.instance_type, wanted.mix) = (held.instance_type, mix.clone());
        }
        if is_ignored("security_groups") {
            data.security_groups = held.security_groups;
        }
        if is_ignored("user_data") {
            data.user_data = held.user_data;
        }
        if is_ignored("require_imdsv2") {
            data.require_imdsv2 = held.require_imdsv2;
        }
        if is_ignored("volumes") {
            data.volumes = held.volumes;
        }
        wanted.extras.retain(|path, _| !self.ignored.has(&format!("{EXTRA}{path}")));
    }

    /// The `LaunchTemplateData` of a new template.
    pub fn parameters(&self, data: &TemplateData) -> Value {
        let mut all = data.parameters();
        extras::apply(&mut all, &self.extras, &data.security_groups);
        all
    }

    /// What calls for new instances when it changes.
    pub fn of_instances(&self, cx: &Context) -> Value {
        let is_kept = |prefix: &str, name: &str| !self.ignored.has(&format!("{prefix}{name}"));
        let mut data = shown_data(&self.data(cx));
        data.as_object_mut().into_iter().for_each(|settings| settings.retain(|name, _| is_kept(LAUNCH, name)));
        let mix = json!(self.mix.as_ref().filter(|_| is_kept(LAUNCH, MIX)));
        let extras = BTreeMap::from_iter(self.extras.iter().filter(|(path, _)| is_kept(EXTRA, path)));
        // A spec with none has the value that released ledgers hold.
        [data, mix].into_iter().chain((!extras.is_empty()).then(|| json!(extras))).collect()
    }

    /// A volume that `was_theirs` stays encrypted, and keeps a size that it cannot do without.
    fn edit_volume(
        &self,
        volume: &mut TemplateVolume,
        asked: TemplateVolume,
        is_given: impl Fn(&str) -> bool,
        was_theirs: bool,
    ) {
        let needs_size = was_theirs && volume.unmodelled.snapshot.is_none() && !is_root(&volume.device);
        if is_given("size_gb") {
            volume.size_gb = asked.size_gb.or(volume.size_gb.filter(|_| needs_size));
        }
        let keys = asked.key.as_ref().zip(volume.key.as_ref());
        if is_given("key") && !keys.is_some_and(|(arn, held)| self.is_same_key(arn, held)) {
            let stays_encrypted = volume.unmodelled.has_default_key || was_theirs && volume.key.is_some();
            volume.unmodelled.has_default_key = stays_encrypted && asked.key.is_none();
            volume.key = asked.key;
        }
        let is_retyped = is_given("type") && volume.volume_type != asked.volume_type;
        if is_retyped {
            volume.volume_type = asked.volume_type;
        }
        // EC2 refuses a rate that the new type does not take.
        let refuses = |takers: &[&str]| is_retyped && !takers.contains(&volume.volume_type.as_deref().unwrap_or(""));
        if is_given("iops") || refuses(&["gp3", "io1", "io2"]) {
            volume.iops = asked.iops;
        }
        if is_given("throughput") || refuses(&["gp3"]) {
            volume.throughput = asked.throughput;
        }
    }

    /// A template may name a key by its id, its alias or its alias's ARN.
    fn is_same_key(&self, arn: &str, held: &str) -> bool {
        let mut adopted = self.keys.iter().flatten().flat_map(|key| &key.adopted);
        arn.ends_with(&format!(":key/{held}")) || adopted.any(|(alias, it)| it == arn && is_alias(held, alias))
    }
}

/// Whether `key` is this alias or its ARN.
pub fn is_alias(key: &str, alias: &str) -> bool {
    key.rsplit(':').next() == Some(alias)
}

pub fn is_root(device: &str) -> bool {
    ROOT_DEVICES.contains(&device)
}
