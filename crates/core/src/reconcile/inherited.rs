//! Settings that an adopted resource had before the stack first named them.
//!
//! No earlier spec says what they were, so a rollback cannot put them back. It would only unset them.

use super::context::Context;
use super::diff::{Diff, Field};
use crate::ledger::EXISTS;
use crate::ledger::record::Record;

/// Notes which of the fields that the stack has never written hold a value of their own.
pub fn note<A>(record: &mut Record, diff: &Diff<A>) {
    for field in diff.wanted.iter().filter(|field| !record.fields.contains_key(&field.name) && field.name != EXISTS) {
        match record.adopted && field.was_set {
            true => record.inherited.insert(field.name.clone()),
            false => record.inherited.remove(&field.name),
        };
    }
}

pub fn note_unsetting<A>(cx: &Context, record: &Record, diff: &Diff<A>) {
    let is_lost = |field: &&Field<A>| !field.agrees && field.unsets && record.inherited.contains(&field.name);
    let lost = Vec::from_iter(diff.wanted.iter().chain(&diff.surplus).filter(is_lost).map(|it| it.name.as_str()));
    if !lost.is_empty() {
        note_loss(cx, &record.label.slot, &lost.join(", "), &record.label.name);
    }
}

/// Whether the run is a rollback that may lose nothing.
pub fn must_keep(cx: &Context) -> bool {
    let run = cx.tracker.read();
    run.restores.is_some() && !run.allow_destroy
}

/// Whether [`note_loss`] has any effect.
pub fn is_loss_noted(cx: &Context) -> bool {
    must_keep(cx) || cx.is_plan()
}

/// A plan says so. A rollback collects them all for one refusal, since the flag that it suggests allows them all.
pub fn note_loss(cx: &Context, slot: &str, what: &str, holder: &str) {
    if must_keep(cx) {
        cx.tracker.edit(|run| run.loses.insert(format!("{what} of {holder}")));
    } else if cx.is_plan() {
        cx.tracker.note(slot, format!("this removes what {holder} had before the stack named it: {what}"));
    }
}
