//! Claims on what several stacks, and outsiders, may want at once.
//!
//! A stack joins before it relies on the subject and leaves when it is done. The subject is removed only by the
//! last to leave, and only if a stack made it.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::items::{Ledger, Versioned, decode};
use super::lease::Lease;
use super::record::STALE_HORIZON;
use super::steps::RunRef;
use super::store::{Expect, ItemKey, Write};
use crate::clock::{Clock, Millis};
use crate::lag::{Stop, backoff};

const TRIES: u32 = 8;
const UNCLAIMED_LIFETIME: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Claim {
    pub holders: BTreeSet<String>,
    /// The stacks that found it missing and asked for it. While there is none, it was there before.
    pub makers: BTreeSet<String>,
    /// The unique id of what was made, where it has one.
    pub made_id: Option<String>,
    /// The run that is removing it. Nobody joins until that run is done or dead.
    pub detaching: Option<RunRef>,
    pub detached_at: Option<Millis>,
}

impl Claim {
    /// Whether a read that shows the subject may be a stale one.
    pub fn recently_detached(&self, clock: Clock) -> bool {
        self.detaching.is_some() || self.detached_at.is_some_and(|at| clock.since(at) < STALE_HORIZON)
    }

    /// Whether iamready has just removed the subject, and no stack has asked for it since.
    pub(crate) fn just_removed(&self, clock: Clock) -> bool {
        self.recently_detached(clock) && self.holders.is_empty()
    }

    /// Whether the subject would be removed if `stack` left now.
    pub fn ends_with(&self, stack: &str) -> bool {
        !self.makers.is_empty() && self.holders.iter().all(|holder| holder == stack)
    }

    /// Why the subject outlasts `stack`'s leaving.
    pub fn why_kept(&self, stack: &str) -> String {
        match self.holders.iter().find(|holder| *holder != stack) {
            Some(other) => format!("stack {other} needs it too"),
            None => "it was there before".into(),
        }
    }
}

pub async fn read(ledger: &Ledger, subject: &str) -> Result<Claim, Stop> {
    Ok(ledger.value(&ItemKey::claim(subject)).await?.unwrap_or_default())
}

/// Claims the subject, and with `making` records the intent to make it. Gives the claim as it was before.
pub async fn join(lease: &Lease, subject: &str, making: bool) -> Result<Claim, Stop> {
    let (stack, now) = (&lease.id.stack, lease.ledger.clock.now());
    let before = edit(lease, subject, |claim| {
        // The remover died, perhaps with its work done.
        if claim.detaching.take().is_some() {
            claim.detached_at = Some(now);
        }
        claim.holders.insert(stack.clone());
        if making {
            claim.makers.insert(stack.clone());
        }
    })
    .await?;
    // The intent may be that of a later delivery of this step, which takes it back if its own write is refused.
    if making && before.makers.contains(stack) {
        lease.confirm().await?;
    }
    Ok(before)
}

/// Spares the next edit its read, for a subject that nobody is likely to have claimed. If somebody has, that edit reads after all.
pub(crate) fn expect_unclaimed(lease: &Lease, subject: &str) {
    lease.claims.lock().expect("no panic under the lock").entry(ItemKey::claim(subject)).or_default();
}

/// Takes back the intent to make the subject, after the cloud has plainly refused.
pub async fn withdraw(lease: &Lease, subject: &str) -> Result<(), Stop> {
    edit(lease, subject, |claim| claim.makers.retain(|maker| *maker != lease.id.stack)).await.map(drop)
}

pub async fn made(lease: &Lease, subject: &str, id: Option<String>) -> Result<(), Stop> {
    edit(lease, subject, |claim| claim.made_id.clone_from(&id)).await.map(drop)
}

/// Gives the claim as it was before. If that [`Claim::ends_with`] this stack, the caller must remove the subject
/// and then call [`detached`].
pub async fn leave(lease: &Lease, subject: &str) -> Result<Claim, Stop> {
    edit(lease, subject, |claim| {
        claim.detaching = claim.ends_with(&lease.id.stack).then(|| lease.id.clone());
        claim.holders.remove(&lease.id.stack);
    })
    .await
}

/// Leaves the subject in place for good: from now on it counts as having been there before.
pub async fn abandon(lease: &Lease, subject: &str) -> Result<(), Stop> {
    edit(lease, subject, |claim| {
        claim.holders.remove(&lease.id.stack);
        claim.makers.clear();
        claim.detaching = None;
    })
    .await
    .map(drop)
}

pub async fn detached(lease: &Lease, subject: &str) -> Result<(), Stop> {
    let now = lease.ledger.clock.now();
    edit(lease, subject, |claim| {
        if claim.detaching.as_ref() == Some(&lease.id) {
            *claim = Claim { detached_at: Some(now), ..Claim::default() };
        }
    })
    .await
    .map(drop)
}

/// Records that the subject is being removed before reads show it at all. They may yet show it, after it has gone.
pub(crate) async fn removing_unseen(lease: &Lease, subject: &str) -> Result<(), Stop> {
    let now = lease.ledger.clock.now();
    edit(lease, &unseen(subject), |claim| claim.detached_at = Some(now)).await.map(drop)
}

pub(crate) async fn was_removed_unseen(ledger: &Ledger, subject: &str) -> Result<bool, Stop> {
    Ok(read(ledger, &unseen(subject)).await?.recently_detached(ledger.clock))
}

/// An item of its own, since an earlier release drops a field that it does not know when it edits a claim.
fn unseen(subject: &str) -> String {
    format!("unseen/{subject}")
}

/// `change` may be applied to its own result, after a lost reply.
async fn edit(lease: &Lease, subject: &str, change: impl Fn(&mut Claim)) -> Result<Claim, Stop> {
    let (ledger, key) = (&lease.ledger, ItemKey::claim(subject));
    let written = || lease.claims.lock().expect("no panic under the lock");
    // What is only remembered may be old, so it serves only for a write, whose condition checks it.
    let is_changed = |known: &Versioned<Claim>| {
        let mut claim = known.value.clone();
        change(&mut claim);
        claim != known.value
    };
    for failures in 0..TRIES {
        let remembered = written().remove(&key);
        let is_guess = remembered == Some(None);
        let known = remembered.flatten().map(|item| decode(&item)).transpose()?.filter(is_changed);
        let found = if known.is_some() || is_guess { known } else { ledger.get::<Claim>(&key).await? };
        let expect = found.as_ref().map_or(Expect::Absent, |found| Expect::Version(found.version));
        let before = found.map(|found| found.value).unwrap_or_default();
        if let Some(remover) = before.detaching.as_ref().filter(|remover| remover.stack != lease.id.stack)
            && ledger.holder(&remover.stack).await?.is_some_and(|holder| holder.run == remover.run && !holder.lapsed)
        {
            return Err(Stop::waiting_for(format!("stack {} to finish removing it", remover.stack)));
        }
        let mut claim = before.clone();
        change(&mut claim);
        let lifetime = (claim.holders.is_empty() && claim.makers.is_empty()).then_some(UNCLAIMED_LIFETIME);
        if claim == before {
            return Ok(before);
        }
        let item = ledger.item(key.clone(), &claim, lifetime);
        if lease.write(Write::Put(item.clone(), expect)).await? {
            written().insert(key, Some(item));
            return Ok(before);
        }
        tokio::time::sleep(backoff(failures)).await;
    }
    Err(Stop::waiting_for("other stacks to finish claiming it"))
}
