//! Writes into a spec everything that it leaves to defaults, to the ledger or to the cloud.

use std::collections::{BTreeMap, BTreeSet};

use crate::arn::Arn;
use crate::failure::{Failure, Kind, Stop};
use crate::guardrails::Guardrails;
use crate::ledger::{Generation, Record, RecordKind};
use crate::polling::patiently;
use crate::resources::Scope;
use crate::spec::Spec;

const SSM_IMAGE: &str = "resolve:ssm:";

pub async fn pin(scope: &Scope, guardrails: &Guardrails, spec: &Spec) -> Result<Generation, Stop> {
    let mut generation = pin_names(scope, guardrails, spec);
    pin_groups(scope, &mut generation.spec).await?;
    Ok(generation)
}

pub(super) fn pin_names(scope: &Scope, guardrails: &Guardrails, written: &Spec) -> Generation {
    let records = scope.records();
    let mut by_address: BTreeMap<&str, &Record> = BTreeMap::new();
    // Of two records at one address, after an unfinished replacement, the one with a kept name counts.
    for keeps_name in [false, true] {
        for record in records.values().filter(|record| record.is_live() && record.label.keeps_name == keeps_name) {
            let owners = record.label.owners.iter().filter(|owner| owner.main);
            by_address.extend(owners.map(|owner| (owner.address.as_str(), record)));
        }
    }
    let (mut spec, mut kept_names) = (written.clone(), BTreeSet::new());
    let mut pin_name = |section: &str, id: &str, name: &mut Option<String>, moved_from: &Option<String>| {
        let address = format!("{section}.{id}");
        let moved = moved_from.as_ref().and_then(|old| by_address.get(format!("{section}.{old}").as_str()));
        let kept = moved.or(by_address.get(address.as_str()).filter(|record| record.label.keeps_name));
        name.get_or_insert_with(|| {
            match kept.map(|record| &record.label).filter(|label| label.kind != RecordKind::LinkedRole) {
                Some(label) => {
                    kept_names.insert(address);
                    Arn::parse(&label.name).map_or(label.name.as_str(), |arn| arn.name()).into()
                }
                None if section == "keys" => format!("alias/{}-{id}", written.name),
                None => format!("{}-{id}", written.name),
            }
        });
    };
    let default_path = || guardrails.role_path.clone().unwrap_or_else(|| "/".into());
    for (id, policy) in &mut spec.policies {
        pin_name("policies", id, &mut policy.name, &policy.moved_from);
        policy.path.get_or_insert_with(default_path);
    }
    for (id, role) in spec.roles.iter_mut().filter(|(_, role)| role.service_linked.is_none()) {
        pin_name("roles", id, &mut role.name, &role.moved_from);
        role.path.get_or_insert_with(default_path);
        role.permissions_boundary =
            role.permissions_boundary.take().or_else(|| guardrails.permissions_boundary.clone());
    }
    for (id, key) in &mut spec.keys {
        pin_name("keys", id, &mut key.alias, &key.moved_from);
    }
    for (id, group) in &mut spec.groups {
        pin_name("groups", id, &mut group.name, &group.moved_from);
    }
    let key_slots = key_slots(&spec, &records, &by_address, &scope.cloud.identity.region);
    Generation { spec, pinned: true, key_slots, kept_names }
}

/// Matches each key to its record: by `moved_from`, alias or id, and last to a former key of that alias.
fn key_slots(
    spec: &Spec,
    records: &BTreeMap<String, Record>,
    by_address: &BTreeMap<&str, &Record>,
    region: &str,
) -> BTreeMap<String, String> {
    let is_here = |record: &&Record| record.arn.as_deref().and_then(Arn::parse).is_none_or(|arn| arn.region == region);
    let mut keys: Vec<_> =
        records.values().filter(|record| record.label.kind == RecordKind::Key).filter(is_here).collect();
    keys.sort_by_key(|record| record.written_at);
    let by_alias: BTreeMap<_, _> =
        keys.into_iter().map(|key| ((key.label.name.as_str(), key.is_live()), key)).collect();
    let (mut slots, mut taken) = (BTreeMap::new(), BTreeSet::new());
    for rule in 0..4 {
        for (id, key) in &spec.keys {
            let at = |id: &String| by_address.get(format!("keys.{id}").as_str());
            let named = |is_live| by_alias.get(&(key.alias.as_deref()?, is_live));
            let candidates = [key.moved_from.as_ref().and_then(at), named(true), at(id), named(false)];
            if let Some(record) = candidates[rule].filter(|_| !slots.contains_key(id))
                && taken.insert(&record.label.slot)
            {
                slots.insert(id.clone(), record.label.slot.clone());
            }
        }
    }
    for id in spec.keys.keys() {
        let mut free = (1..).map(|number| format!("key/{id}/{number}")).filter(|slot| !records.contains_key(slot));
        slots.entry(id.clone()).or_insert_with(|| free.next().unwrap_or_default());
    }
    slots
}

async fn pin_groups(scope: &Scope, spec: &mut Spec) -> Result<(), Stop> {
    let compute = &scope.cloud.compute;
    let (mut images, mut default_subnets) = (BTreeMap::new(), BTreeMap::new());
    for (id, group) in &mut spec.groups {
        let missing = |message: String| Failure::new(Kind::UnknownResource, message).at(&format!("groups.{id}"));
        if let Some(parameter) = group.image.strip_prefix(SSM_IMAGE) {
            if !images.contains_key(parameter) {
                let image = patiently(|| compute.parameter(parameter)).await?;
                let image = image.ok_or_else(|| missing(format!("the SSM parameter {parameter} does not exist")))?;
                images.insert(parameter.to_owned(), image);
            }
            group.image = images[parameter].clone();
        }
        if group.subnets.is_empty() {
            let types: Vec<_> = [&group.instance_type].into_iter().chain(&group.instance_types).cloned().collect();
            if !default_subnets.contains_key(&types) {
                let subnets = patiently(|| compute.default_subnets(&types)).await?;
                default_subnets.insert(types.clone(), subnets);
            }
            group.subnets.clone_from(&default_subnets[&types]);
            if group.subnets.is_empty() {
                let types = types.join(" or ");
                let message = format!(
                    "no default subnet is in a zone that offers {types}; check the type, or name the group's subnets"
                );
                return Err(missing(message).into());
            }
        }
    }
    Ok(())
}
