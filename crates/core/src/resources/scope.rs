//! What every resource of a run can see.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use super::Unit;
use super::key_search::KeyIndex;
use crate::clock::{Clock, Millis};
use crate::cloud::Cloud;
use crate::engine::board::Board;
use crate::engine::{RunKind, RunRef};
use crate::failure::{Failure, Stop};
use crate::ledger::{Ledger, Record, STALE_HORIZON};
use crate::policy::{Document, Placeholder};

/// An ARN, or the slot whose record will hold it once the resource exists.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Target {
    Known(String),
    Later { address: String, slot: String },
}

pub struct Scope {
    pub cloud: Cloud,
    pub ledger: Ledger,
    pub clock: Clock,
    pub id: RunRef,
    pub kind: RunKind,
    pub force: bool,
    pub board: Board,
    /// The slots of the addresses whose ARNs are not known beforehand.
    pub later: Mutex<BTreeMap<String, String>>,
    pub(super) keys: KeyIndex,
    records: Mutex<BTreeMap<String, Record>>,
}

impl Scope {
    pub fn new(cloud: Cloud, ledger: Ledger, id: RunRef, board: Board, records: Vec<Record>) -> Self {
        let (kind, force) = {
            let run = board.read();
            (run.kind, run.force)
        };
        let records = Mutex::new(records.into_iter().map(|record| (record.label.slot.clone(), record)).collect());
        let (clock, later, keys) = (ledger.clock, Mutex::default(), KeyIndex::default());
        Self { cloud, ledger, clock, id, kind, force, board, later, keys, records }
    }

    /// It asks what a repair would do, outside any run.
    pub fn is_drift_check(&self) -> bool {
        self.kind == RunKind::Repair && self.id == RunRef::none(&self.id.stack)
    }

    /// By slot, as last saved.
    pub fn records(&self) -> MutexGuard<'_, BTreeMap<String, Record>> {
        self.records.lock().expect("no panic under the lock")
    }

    pub fn record(&self, slot: &str) -> Option<Record> {
        self.records().get(slot).cloned()
    }

    /// The unit's record, or a blank one, under the unit's label.
    pub fn record_for(&self, unit: &Unit) -> Record {
        Record { label: unit.label.clone(), ..self.record(&unit.label.slot).unwrap_or_default() }
    }

    /// The unique ids of what a record needs. A policy binds to those, so it must be written again if they change.
    pub fn needed_ids(&self, record: &Record) -> Vec<Option<String>> {
        let records = self.records();
        record.label.needs.iter().map(|slot| records.get(slot)?.id.clone()).collect()
    }

    /// Whether something that a record needs has just taken the place of a namesake.
    pub fn needs_remade(&self, record: &Record) -> bool {
        let records = self.records();
        let mut needed = record.label.needs.iter().filter_map(|slot| records.get(slot));
        needed.any(|need| !need.former_ids.is_empty() && self.is_within(need.written_at, STALE_HORIZON))
    }

    /// In a plan, what does not exist yet shows as its placeholder.
    pub fn arn(&self, target: &Target) -> String {
        match target {
            Target::Known(arn) => arn.clone(),
            Target::Later { address, slot } => self.recorded_arn(slot).unwrap_or_else(|| format!("${{{address}.arn}}")),
        }
    }

    pub fn fill(&self, document: &Document) -> Document {
        let later = self.later.lock().expect("no panic under the lock");
        document.fill(&|placeholder| match placeholder {
            Placeholder::Arn(address) => self.recorded_arn(later.get(address)?),
            _ => None,
        })
    }

    fn recorded_arn(&self, slot: &str) -> Option<String> {
        self.records().get(slot)?.arn.clone()
    }

    pub fn is_within(&self, then: Millis, period: Duration) -> bool {
        self.clock.since(then) < period
    }

    /// Waits on a finding that a stale read could explain, and fails on it once it has lasted for `grace`.
    pub fn fail_after(&self, record: &Record, grace: Duration, waiting_for: String, failure: Failure) -> Stop {
        let grace = grace.min(record.label.timeout() / 2);
        if self.board.waiting(&record.label.slot) < grace { Stop::waiting_for(waiting_for) } else { failure.into() }
    }
}
