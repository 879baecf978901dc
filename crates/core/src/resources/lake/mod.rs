//! A stack's Lake Formation permissions for one principal on one resource.

mod access;
mod book;
mod checks;
mod desk;
mod target;
#[cfg(test)]
mod tests;
mod withdrawal;

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::entries::{self, Entry};
use super::units::{Builder, Draft};
use super::{Assessment, Job, Lookup, Managed, Scope};
use crate::cloud::LakePermissions;
use crate::errors::{Class, CloudError};
use crate::failure::{Failure, Kind, Stop};
use crate::ledger::{Record, RecordKind, Retired, STALE_HORIZON};
use crate::polling::look_again;
use crate::probe::Consumer;
use access::{Access, Right};
use book::with_permissions;
use desk::{Desk, Seen, is_unrecordable};
use target::Target;

struct Grants {
    target: Target,
    entries: Vec<Entry<Right>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Details {
    target: Option<Target>,
    /// Everything that the stack may hold in the target's book.
    entries: Vec<Entry<Right>>,
}

fn access<'a>(entries: impl IntoIterator<Item = &'a Entry<Right>>) -> Access {
    entries::items(entries).into_iter().collect()
}

impl Builder<'_> {
    pub(super) fn add_lake_grants(&mut self) -> Result<(), Failure> {
        let mut units = BTreeMap::<String, (Draft, Grants)>::new();
        for (id, grant) in &self.spec.lake_formation {
            let address = format!("lake_formation.{id}");
            let invalid = |why: &str| Failure::new(Kind::InvalidSpec, why).at(&address);
            let mut draft = self.draft(&address, RecordKind::LakeGrant, String::new(), "", grant.timeout);
            let mut principal = grant.principal.clone();
            if principal.starts_with("arn:") || self.spec.roles.contains_key(&principal) {
                match self.refer(&mut draft, "roles", &principal, Lookup::Principal)? {
                    super::Target::Known(arn) => principal = arn,
                    super::Target::Later { .. } => {
                        return Err(invalid("this role's ARN is not known beforehand; write it out"));
                    }
                }
            }
            let (_, resource) = grant.resources().pop().ok_or_else(|| invalid("a grant must name one resource"))?;
            let (permissions, grantable) = (grant.permissions.clone(), grant.grantable.clone());
            let request = LakePermissions { principal, resource, permissions, grantable };
            let (target, rights) = Target::of(&request, &self.identity.account);

            let label = &mut draft.label;
            (label.slot, label.name, label.retain) = (target.slot(), target.to_string(), grant.retain);
            let entry = Entry { address, items: rights.into_iter().collect(), retain: grant.retain == Some(true) };
            match units.get_mut(&label.slot) {
                Some((first, grants)) => {
                    entries::merge(first, draft);
                    grants.entries.push(entry);
                }
                None => _ = units.insert(target.slot(), (draft, Grants { target, entries: vec![entry] })),
            }
        }
        units.into_values().try_for_each(|(draft, grants)| self.add(draft, grants))
    }
}

#[async_trait]
impl Managed for Grants {
    async fn assess(&self, scope: &Scope, record: &Record) -> Result<Assessment, Stop> {
        let recorded = record.details::<Details>().entries;
        let expected = access(&recorded).intersection(&access(&self.entries));
        let may_be_stale = scope.is_within(record.written_at, STALE_HORIZON);
        let read = || Seen::read(scope, &self.target);
        let is_surprising = |seen: &Seen<'_>| may_be_stale && !seen.missing(&expected).is_empty();
        let seen = look_again(read().await?, is_surprising, |_| read()).await?;
        let missing = |entry: &Entry<Right>| seen.missing(&access([entry])).rights().collect();
        Ok(entries::assess(scope, record, (&recorded, &self.entries), "permissions", missing))
    }

    async fn check(&self, scope: &Scope, record: &Record) -> Result<(), Stop> {
        if scope.board.progress(&record.label.slot, |progress| progress.has_work) {
            checks::may_grant(scope, &self.target, &self.entries).await?;
            checks::exists(scope, &self.target, &self.entries).await?;
        }
        Ok(())
    }

    async fn write(&self, job: &mut Job<'_>) -> Result<(), Stop> {
        let (scope, target, wanted) = (job.scope, &self.target, access(&self.entries));
        let dropped = entries::dropped(&job.record.details::<Details>().entries, &self.entries);
        let held = [self.entries.clone(), dropped].concat();
        let holding = access(&held);
        job.record.edit_details(|details| *details = Details { target: Some(target.clone()), entries: held });
        entries::mark_begun(job);
        (job.record.verified, job.record.written_at) = (false, scope.clock.now());
        job.save().await?;

        let mut desk = Desk::open(job, target).await?;
        desk.finish_withdrawal().await?;
        let seen = desk.look().await?;
        desk.book.holders.insert(scope.id.stack.clone(), holding);
        // Where iamready has granted named columns, a list of every column proves no wildcard. Nor does the book,
        // which holds intents too.
        let only_named =
            target.meaning(wanted.rights()).rights().any(|right| !right.divisible() && desk.book.wrote_names(&right));
        let missing = target.missing(&wanted, &seen.listed, seen.columns.as_ref().filter(|_| !only_named));
        for request in target.requests(with_permissions(&missing)) {
            grant(&mut desk, &seen, &request).await?;
        }
        desk.save().await?;
        if !missing.is_empty() {
            job.roles_accepted(Consumer::Lakeformation);
        }
        Ok(())
    }

    async fn verify(&self, job: &mut Job<'_>) -> Result<(), Stop> {
        let (target, wanted) = (&self.target, access(&self.entries));
        let seen = Seen::read(job.scope, target).await?;
        if seen.missing(&wanted).is_empty() {
            return Ok(());
        }
        let nearest = target.nearest(&seen.listing);
        Err(Stop::waiting_for(format!(
            "Lake Formation to list {wanted} for {target}; the nearest that it lists is {nearest}"
        )))
    }

    async fn trim(&self, job: &mut Job<'_>) -> Result<(), Stop> {
        release(job, &self.target, &self.entries).await
    }
}

async fn grant(desk: &mut Desk<'_>, seen: &Seen<'_>, request: &LakePermissions) -> Result<(), Stop> {
    let (job, target, before) = (desk.job, desk.target, desk.book.clone());
    let granting = Access::from(Target::of(request, &target.account).1);
    desk.book.intend(target, &granting, &seen.listed, seen.columns.as_ref());
    // Even with nothing new in it, so that a rival whose own grant was refused cannot take the intent back.
    desk.put().await?;
    let error = match job.send(|| job.scope.cloud.lake.grant(request)).await? {
        Ok(()) => return Ok(()),
        Err(error) if error.class() == Class::UnknownOutcome => return Err(error.into()),
        Err(error) => error,
    };
    desk.book = before;
    desk.save().await?;
    if !is_unrecordable(&error) {
        return Err(refusal(target, &granting, error));
    }
    let obstacles = desk.book.obstacles(target, &granting, &seen.listed);
    if !obstacles.is_empty() {
        desk.withdraw(obstacles, seen).await?;
        return Err(Stop::waiting_on("Lake Formation to take one grant in place of several", error));
    }
    if target.meaning(granting.rights()).minus(&desk.book.written(target)).is_empty() {
        // It was granted before, and the listing is behind.
        return Ok(());
    }
    let message = format!(
        "Lake Formation cannot add {granting} for {target}, which has {}. It does not narrow a wider or implicit \
         grant, or combine a column filter with ALTER, DELETE, DROP or INSERT; revoke what is in the way first",
        seen.listed
    );
    Err(Failure::new(Kind::CloudRefused, message).because(error).into())
}

fn refusal(target: &Target, granting: &Access, error: CloudError) -> Stop {
    if error.class() == Class::Lag {
        Stop::waiting_on(format!("Lake Formation to accept {}", target.principal), error)
    } else if error.is_access_denied() {
        let message = format!(
            "granting {granting} on {} was denied; check that it exists or is registered, and that the caller has \
             lakeformation:GrantPermissions: {}",
            target.place(),
            error.message
        );
        Failure::new(Kind::AccessDenied, message).because(error).into()
    } else {
        error.into()
    }
}

pub async fn remove(job: &mut Job<'_>) -> Result<Retired, Stop> {
    if let Some(target) = job.record.details::<Details>().target {
        release(job, &target, &[]).await?;
    }
    Ok(Retired::Deleted)
}

/// Holds only `wanted` from now on, and revokes what iamready granted and nobody holds.
async fn release(job: &mut Job<'_>, target: &Target, wanted: &[Entry<Right>]) -> Result<(), Stop> {
    let dropped = entries::dropped(&job.record.details::<Details>().entries, wanted);
    let (stack, mut desk) = (&job.scope.id.stack, Desk::open(job, target).await?);
    desk.finish_withdrawal().await?;
    let held = match wanted {
        [] => desk.book.holders.remove(stack),
        _ => desk.book.holders.insert(stack.clone(), access(wanted)),
    };
    desk.book.retained = desk.book.retained.union(&access(dropped.iter().filter(|entry| entry.retain)));
    let seen = Seen::read(job.scope, target).await?;
    if held.is_some_and(|held| held != access(wanted)) {
        note_what_stays(&desk, &seen, &dropped);
    }
    let surplus = desk.book.surplus(target, &seen.listed);
    if !surplus.is_empty() {
        desk.withdraw(surplus, &seen).await?;
    }
    desk.close().await?;
    job.record.edit_details(|details: &mut Details| details.entries = wanted.into());
    Ok(())
}

fn note_what_stays(desk: &Desk<'_>, seen: &Seen<'_>, dropped: &[Entry<Right>]) {
    let (job, target) = (desk.job, desk.target);
    let (retained, dropped): (Vec<_>, Vec<_>) = dropped.iter().partition(|entry| entry.retain);
    if !retained.is_empty() {
        job.note(format!("{} stays, and is no longer managed", access(retained)));
    }
    let dropped = target.meaning(access(dropped).rights());
    for (stack, held) in desk.book.holders.iter().filter(|(stack, _)| **stack != job.scope.id.stack) {
        let shared = dropped.intersection(&target.meaning(held.rights()));
        if !shared.is_empty() {
            job.note(format!("{shared} stays: stack {stack} needs it too"));
        }
    }
    let foreign = dropped.intersection(&target.meaning(desk.book.others(target, &seen.listed).rights()));
    if !foreign.is_empty() {
        job.note(format!("{foreign} stays: iamready did not grant it"));
    }
}
