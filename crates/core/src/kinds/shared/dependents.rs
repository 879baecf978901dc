//! Finds what must outlast a run because something that stays is using it.
//!
//! The spec cannot say: it has dropped a retained group, never named all the settings of an adopted one, and knows
//! nothing of anyone else's. So the cloud is asked, once, when the run begins.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use futures::{FutureExt, StreamExt, TryStreamExt, stream};

use super::builder::Unit;
use super::existing;
use super::lookups::unless_denied;
use super::spec::Generation;
use crate::arn::Arn;
use crate::cloud::GroupDescription;
use crate::failure::Kind;
use crate::kinds::group::users::{lingering_profiles, strangers};
use crate::kinds::key::launchers::KeyAccess;
use crate::kinds::role::linked::{LinkedRole, is_launcher};
use crate::lag::{Stop, patiently};
use crate::ledger::record::{Label, Record, RecordKind};
use crate::ledger::{Retired, claims};
use crate::reconcile::{AnyKind, Context};

const READS_AT_ONCE: usize = 8;

type KindOf = fn(RecordKind) -> &'static dyn AnyKind;

/// A name, and the ARNs, ids and slots of what it uses.
type User = (String, Vec<String>);

/// Fills in the generation's `in_use`, `lingering` and `launchers`.
pub async fn find(cx: &Context, generation: &mut Generation, units: &[Unit], kind_of: KindOf) -> Result<(), Stop> {
    let wanted: BTreeSet<&String> = units.iter().map(|unit| &unit.label.slot).collect();
    let dropped = Vec::from_iter(cx.records().values().filter(|it| !wanted.contains(&it.label.slot)).cloned());
    let drops = |kinds: &[RecordKind]| dropped.iter().any(|it| it.is_live() && kinds.contains(&it.label.kind));
    let keys = existing_keys(cx, generation, units).await?;
    if !dropped.iter().any(Record::is_live) && keys.is_empty() {
        return Ok(());
    }

    let mut users = own_users(cx, units, &dropped, kind_of).await?;
    for (id, key) in &keys {
        let of_its_users = users.iter().filter(|(_, used)| is_among(&key.record, used)).flat_map(|(_, used)| used);
        let launchers = Vec::from_iter(of_its_users.filter(|it| is_launcher(it) && key.would_refuse(it)).cloned());
        launchers.into_iter().for_each(|it| _ = generation.launchers.entry(id.clone()).or_default().insert(it));
    }

    // Anyone can write a key into a template, so someone else's group only keeps the access that it has.
    let may_remove = drops(&[RecordKind::Key, RecordKind::Role, RecordKind::Profile]);
    let is_shut_out = |role: &String| keys.values().any(|key| key.would_shut_out(role));
    if may_remove || keys.values().any(KeyAccess::would_shut_out_any) {
        let in_spec = BTreeSet::from_iter(generation.spec.groups.values().filter_map(|group| group.name.clone()));
        let matters = |it: &GroupDescription| {
            !in_spec.contains(&it.name) && (may_remove || it.view.settings.service_linked_role.iter().any(is_shut_out))
        };
        for mut group in strangers(cx, matters).await? {
            for (id, key) in keys.iter().filter(|(_, key)| is_among(&key.record, &group.used)) {
                if let Some(role) = group.launcher.clone().filter(|role| key.would_shut_out(role)) {
                    generation.launchers.entry(id.clone()).or_default().insert(role);
                }
            }
            // IAM itself refuses to delete a service-linked role that a group uses, and says which.
            group.used.extend(group.launcher.filter(|_| group.was_ours));
            users.push((group.name, group.used));
        }
    }

    forget_deleted(cx, &mut generation.launchers).await?;
    if drops(&[RecordKind::Role]) {
        add_roles_of_profiles(cx, &mut users).await?;
    }
    for (user, used) in &users {
        let bound = dropped.iter().filter(|record| is_among(record, used));
        generation.in_use.extend(bound.map(|record| (record.label.slot.clone(), user.clone())));
    }
    if drops(&[RecordKind::Profile]) {
        for (Label { name, .. }, slots) in lingering(cx, units).await? {
            for Record { label, .. } in dropped.iter().filter(|it| it.is_live() && slots.contains(&it.label.slot)) {
                generation.lingering.extend([&label.slot].into_iter().chain(&label.part_of).cloned());
                generation.groups.entry(name.clone()).or_default().lingering_profiles.insert(label.name.clone());
            }
        }
    }
    Ok(())
}

/// Drops the roles that the stack has just deleted, which KMS would refuse. IAM deletes no role that a group uses, so
/// the read that showed one in use was stale.
async fn forget_deleted(cx: &Context, launchers: &mut BTreeMap<String, BTreeSet<String>>) -> Result<(), Stop> {
    for role in BTreeSet::from_iter(launchers.values().flatten().cloned()) {
        let Some(slot) = Arn::parse(&role).map(|arn| LinkedRole::launcher_named(arn.name()).slot()) else { continue };
        if cx.record(&slot).is_none_or(|record| record.retired != Some(Retired::Deleted)) {
            continue;
        }
        // Another stack may have made it again, and left it.
        let claim = claims::read(&cx.ledger, &slot).await?;
        if claim.just_removed(cx.clock) && claim.detaching.is_none() && claim.made_id.is_none() {
            launchers.values_mut().for_each(|roles| _ = roles.remove(&role));
        }
    }
    launchers.retain(|_, roles| !roles.is_empty());
    Ok(())
}

fn of_type<K: Any>(units: &[Unit]) -> impl Iterator<Item = (&Label, &K)> {
    units.iter().filter_map(|it| Some((&it.label, (&*it.resource as &dyn Any).downcast_ref()?)))
}

/// Each group of the spec, with the slots of the profiles that its instances will keep.
async fn lingering<'a>(cx: &Context, units: &'a [Unit]) -> Result<Vec<(&'a Label, Vec<String>)>, Stop> {
    let reads = of_type(units).map(|(label, group)| {
        async move { lingering_profiles(cx, &cx.record_for(label), group).await.map(|slots| (label, slots)) }.boxed()
    });
    stream::iter(Vec::from_iter(reads)).buffered(READS_AT_ONCE).try_collect().await
}

/// By id.
async fn existing_keys(
    cx: &Context,
    generation: &Generation,
    units: &[Unit],
) -> Result<BTreeMap<String, KeyAccess>, Stop> {
    let ids = BTreeMap::from_iter(generation.key_slots.iter().map(|(id, slot)| (slot, id)));
    let reads = of_type(units).map(|(label, key)| {
        let id = ids[&label.slot].clone();
        async move { KeyAccess::read(cx, label, key).await.map(|found| found.map(|found| (id, found))) }.boxed()
    });
    let found: Vec<_> = stream::iter(Vec::from_iter(reads)).buffered(READS_AT_ONCE).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

/// What the stack has retained, as it is now, and what the spec has, as it will be.
async fn own_users(cx: &Context, units: &[Unit], dropped: &[Record], kind_of: KindOf) -> Result<Vec<User>, Stop> {
    let is_retained =
        |it: &&Record| it.retired == Some(Retired::Kept) || it.is_live() && it.label.retain.unwrap_or(it.adopted);
    let of_retained = dropped.iter().filter(is_retained).map(|it| {
        async move { Ok((it.label.name.clone(), kind_of(it.label.kind).dependencies(cx, it).await?)) }.boxed()
    });
    let of_wanted = units.iter().map(|Unit { label, resource, .. }| {
        async move {
            match resource.will_use(cx, &cx.record_for(label)).await {
                // The survey reports that, together with every other name that is taken.
                Err(Stop::Failed(failure)) if failure.kind == Kind::NameTaken => Ok(User::default()),
                used => used.map(|used| (label.name.clone(), used)),
            }
        }
        .boxed()
    });
    let reads = stream::iter(Vec::from_iter(of_retained.chain(of_wanted))).buffered(READS_AT_ONCE);
    reads.try_filter(|(_, used)| std::future::ready(!used.is_empty())).try_collect().await
}

/// The slots of the role in each profile. They outlive an attempt, so that one which is throttled gets further next time.
#[derive(Default)]
struct ProfileRoles(Mutex<BTreeMap<String, Vec<String>>>);

/// Whatever uses a profile uses the role in it, whoever's the profile is.
async fn add_roles_of_profiles(cx: &Context, users: &mut [User]) -> Result<(), Stop> {
    let known = cx.cache::<ProfileRoles>();
    let roles = || known.0.lock().expect("no panic under the lock");
    for (_, used) in users {
        for name in Vec::from_iter(used.iter().filter_map(|it| it.strip_prefix("profile/")).map(String::from)) {
            if !roles().contains_key(&name) {
                let profile = unless_denied(patiently(|| cx.cloud.iam.profile(&name)).await)?.flatten();
                let shown = profile.and_then(|it| Some(existing::slot("role", Arn::parse(&it.role?)?.name())));
                // A read may not show the stack's own profile yet.
                let own =
                    cx.record(&format!("profile/{name}")).filter(|it| it.id.is_some()).and_then(|it| it.label.part_of);
                roles().insert(name.clone(), Vec::from_iter(shown.into_iter().chain(own)));
            }
            used.extend_from_slice(&roles()[&name]);
        }
    }
    Ok(())
}

/// A policy goes by the ARN that is its name, and a key also by its alias or the ARN of that.
fn is_among(Record { label, id, arn, .. }: &Record, used: &[String]) -> bool {
    let is_named = |it: &str| {
        matches!(label.kind, RecordKind::Policy | RecordKind::Key)
            && (it == label.name || it.ends_with(&format!(":{}", label.name)))
    };
    used.iter().any(|it| is_named(it) || [id.as_ref(), arn.as_ref(), Some(&label.slot)].contains(&Some(it)))
}
