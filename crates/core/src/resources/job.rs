//! One attempt on one resource: its record, and the right to write.

use super::{Scope, tag_lag};
use crate::cloud::{ComputeWrite, Created, IamWrite, KmsWrite};
use crate::errors::CloudResult;
use crate::failure::Stop;
use crate::ledger::{Hold, ItemKey, Record, RecordKind};
use crate::polling::at_most_once;
use crate::probe::{Consumer, Evidence};
use crate::report::Acceptance;

pub struct Job<'a> {
    pub scope: &'a Scope,
    pub hold: &'a Hold,
    /// Saved after the attempt, however it ends. Call [`Job::save`] for what must be there before a call.
    pub record: Record,
    saved: Record,
}

impl<'a> Job<'a> {
    pub fn new(scope: &'a Scope, hold: &'a Hold, record: Record) -> Self {
        Self { scope, hold, saved: record.clone(), record }
    }

    pub async fn save(&mut self) -> Result<(), Stop> {
        if self.record != self.saved {
            let slot = &self.record.label.slot;
            self.hold.put(ItemKey::record(&self.scope.id.stack, slot), &self.record, self.record.lifetime()).await?;
            self.scope.records().insert(slot.clone(), self.record.clone());
            self.saved = self.record.clone();
        }
        Ok(())
    }

    /// Sends a write, provided that the run still holds the stack. The inner result is the cloud's answer.
    pub async fn send<T, F>(&self, call: impl Fn() -> F) -> Result<CloudResult<T>, Stop>
    where
        F: Future<Output = CloudResult<T>>,
    {
        // Each try checks the hold. If that fails nothing was sent, so it must not read as this write's lost reply.
        let held_call = || async {
            match self.hold.keep().await {
                Ok(()) => call().await.map(Ok),
                Err(stop) => Ok(Err(stop.before_sending())),
            }
        };
        at_most_once(held_call).await.map_or_else(|refusal| Ok(Err(refusal)), |sent| sent.map(Ok))
    }

    pub async fn iam(&self, write: IamWrite) -> Result<CloudResult<Created>, Stop> {
        let answer = self.send(|| self.scope.cloud.iam.write(&write)).await?;
        tag_lag::doubt(self, tag_lag::iam_subject(&write), answer).await
    }

    pub async fn kms(&self, write: KmsWrite) -> Result<CloudResult<Created>, Stop> {
        self.send(|| self.scope.cloud.kms.write(&write)).await
    }

    pub async fn compute(&self, write: ComputeWrite) -> Result<CloudResult<Created>, Stop> {
        let answer = self.send(|| self.scope.cloud.compute.write(&write)).await?;
        tag_lag::doubt(self, tag_lag::compute_subject(&write), answer).await
    }

    pub fn note(&self, note: impl Into<String>) {
        self.scope.board.note(&self.record.label.slot, note.into());
    }

    /// Takes what a create call returned as the resource's identity.
    pub fn created(&mut self, created: Created) {
        self.record.identify(created.id);
        self.record.arn = created.arn;
        self.record.adopted = false;
        let after_ms = self.scope.board.elapsed_ms();
        if matches!(self.record.label.kind, RecordKind::Role | RecordKind::LinkedRole) {
            self.scope.board.update(&self.record.label.slot, |progress| progress.created_after_ms = Some(after_ms));
        }
    }

    /// Notes that `consumer` has taken the roles that this resource needs.
    pub fn roles_accepted(&self, consumer: Consumer) {
        for slot in &self.record.label.needs {
            let kind = self.scope.records().get(slot).map(|record| record.label.kind);
            if matches!(kind, Some(RecordKind::Role | RecordKind::LinkedRole)) {
                self.role_accepted(slot, consumer, Evidence::Probed, None);
            }
        }
    }

    pub fn role_accepted(&self, slot: &str, consumer: Consumer, evidence: Evidence, note: Option<String>) {
        let acceptance = Acceptance { after_ms: self.scope.board.elapsed_ms(), evidence, note };
        self.scope.board.update(slot, |progress| {
            progress.accepted.entry(consumer).or_insert(acceptance);
        });
    }
}

/// For a create call. If it is there already, the read before was stale: look again to see whose it is.
pub fn made(answer: CloudResult<Created>) -> Result<Created, Stop> {
    answer.map_err(|error| match error.is_already_exists() {
        true => Stop::waiting_on("what holds this name to show", error),
        false => error.into(),
    })
}

/// For a removal from what no read shows. A permission that hangs on the stack's tag is denied once that is gone.
pub fn removed_if(visible: bool, answer: CloudResult<Created>) -> Result<(), Stop> {
    if !visible && answer.as_ref().is_err_and(|error| error.is_access_denied()) { Ok(()) } else { removed(answer) }
}

/// For a call that removes something: gone already is as good as done.
pub fn removed(answer: CloudResult<Created>) -> Result<(), Stop> {
    match answer {
        Err(error) if !error.is_not_found() => Err(error.into()),
        _ => Ok(()),
    }
}
