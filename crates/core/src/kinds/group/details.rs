//! What the ledger remembers of a group between runs: the versions it launched, a refresh, and its failed launches.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::clock::Millis;
use crate::cloud::InstanceMix;
use crate::ledger::STALE_HORIZON;
use crate::ledger::record::Record;
use crate::reconcile::Context;

/// More edits than this within the time that a read can be stale are not expected.
const REMEMBERED_LAUNCHES: usize = 8;

/// A template's id, the number of a version, and the mix around it.
pub type Launched = (String, u64, Option<InstanceMix>);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GroupDetails {
    /// It has been ready once, so it may have instances worth refreshing.
    pub has_run: bool,
    /// It was deleted so soon after a write that a replica may not have heard of it at all.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub deleted_fresh: bool,
    /// The stack made it again after an adopted one had gone, so the defaults still do not apply.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_adopted: bool,
    pub refresh: Option<RefreshState>,
    /// It follows `$Latest`, so it may have moved to a new version with no call of its own that would say so.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub owes_refresh: bool,
    /// Likewise it may have moved to a new type, which its mixed instances policy has yet to be given.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub owes_type: bool,
    /// What it has launched, oldest first. A read that shows any but the last may be stale.
    pub launches: Vec<Launched>,
    /// The service-linked role that the stack last gave it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launcher: Option<String>,
    /// By Auto Scaling's clock: activities up to this one are from before the last write or the last success.
    pub activities_after: Millis,
    /// The run that has seen only failed launches, and how long it had waited when it saw the first.
    pub failing: Option<(String, Millis)>,
    /// For each hook that was there before the stack named it, the fields that no spec has named.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub their_hook_fields: BTreeMap<String, BTreeSet<String>>,
    /// The paths of `launch_template` that went into a version before the group was made.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub early_paths: BTreeSet<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RefreshState {
    /// The call has no token: any refresh later than `latest` is the one that this run asked for.
    Asked {
        run: String,
        latest: Option<String>,
    },
    Started {
        id: String,
    },
}

impl GroupDetails {
    pub fn now_launches(&mut self, launched: Launched) {
        self.launches.retain(|earlier| *earlier != launched);
        self.launches.push(launched);
        self.launches.drain(..self.launches.len().saturating_sub(REMEMBERED_LAUNCHES));
    }
}

pub fn is_adopted(record: &Record) -> bool {
    record.adopted || record.details::<GroupDetails>().was_adopted
}

/// The role that the stack gave the group so lately that a read may not show it.
pub fn fresh_launcher(cx: &Context, record: &Record) -> Option<String> {
    record.details::<GroupDetails>().launcher.filter(|_| cx.is_within(record.written_at, STALE_HORIZON))
}
