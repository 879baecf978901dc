//! Reports, as people read them. Apart from [`Progress`], these are pure functions from a report to lines.

mod changes;
mod fields;
mod history;
mod live;
mod plain;
mod progress;
mod summary;
mod timeline;

pub use changes::{inventory, plan, status, tallied_changes};
pub use history::history;
use iamready_core::clock::Millis;
use iamready_core::failure::{Cause, Failure};
use iamready_core::report::{Change, Report, ResourceReport, Status};
pub use progress::Progress;
pub use summary::summary;

use crate::text::{self, Line, Tone};

/// Longer addresses push their row out of line, not every row.
const WIDEST_ADDRESS: usize = 32;

pub fn failure(failure: &Failure) -> Vec<Line> {
    let place = failure.resource.as_ref().map(|address| format!("{address}: ")).unwrap_or_default();
    let heading = Line::new(Tone::Bad, format!("error[{}]", text::name_of(failure.kind)));
    let mut message = failure.message.lines();
    let mut lines = vec![heading.and(Tone::Strong, format!(": {place}{}", message.next().unwrap_or_default()))];
    lines.extend(message.map(|line| Line::new(Tone::Faint, "  | ").and(Tone::Plain, line)));
    if let Some(cause) = &failure.cause {
        let unsaid = if failure.message.ends_with(&cause.message) { String::new() } else { cause.message.clone() };
        let answer = answer(&Cause { message: unsaid, ..(**cause).clone() });
        lines.push(Line::new(Tone::Faint, "  last answer: ").and(Tone::Plain, answer));
        lines.extend(cause.request_id.iter().map(|id| Line::new(Tone::Faint, format!("  request id:  {id}"))));
    }
    lines
}

fn answer(Cause { operation, code, message, .. }: &Cause) -> String {
    let parts = [operation, code, message].map(String::as_str);
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
}

/// As the stages go: what is depended on comes first.
fn in_order(report: &Report) -> Vec<(&String, &ResourceReport)> {
    const SECTIONS: [&str; 8] =
        ["oidc_providers", "policies", "roles", "attachments", "keys", "lake_formation", "gcp_iam", "groups"];
    let mut resources: Vec<_> = report.resources.iter().collect();
    resources.sort_by_key(|(address, _)| SECTIONS.iter().position(|section| address.starts_with(section)));
    resources
}

fn address_width(report: &Report) -> usize {
    report.resources.keys().map(String::len).max().unwrap_or(0).min(WIDEST_ADDRESS)
}

/// A mark, a word and their tone for where a resource stands.
fn standing(resource: &ResourceReport) -> (char, &'static str, Tone) {
    match (resource.status, resource.change) {
        (Status::Planned, _) => ('·', "queued", Tone::Faint),
        (Status::Running, Change::None) => ('…', "checking", Tone::Busy),
        (Status::Running, Change::Create) => ('…', "creating", Tone::Busy),
        (Status::Running, Change::Update) => ('…', "updating", Tone::Busy),
        (Status::Running, Change::Replace) => ('…', "replacing", Tone::Busy),
        (Status::Running, Change::Delete) => ('…', "deleting", Tone::Busy),
        (Status::Ready, Change::None) => ('✓', "unchanged", Tone::Good),
        (Status::Ready, Change::Create) => ('✓', "created", Tone::Good),
        (Status::Ready, Change::Update) => ('✓', "updated", Tone::Good),
        (Status::Ready, Change::Replace) => ('✓', "replaced", Tone::Good),
        (Status::Destroyed, Change::None) => ('✓', "released", Tone::Good),
        (Status::Destroyed, Change::Update) => ('✓', "kept", Tone::Good),
        (Status::Ready, Change::Delete) | (Status::Destroyed, _) => ('✓', "removed", Tone::Good),
        (Status::Failed, _) => ('✗', "failed", Tone::Bad),
        (Status::TimedOut, _) => ('✗', "timed out", Tone::Bad),
    }
}

/// A new role is also waited for while its consumers refuse it.
fn waited(resource: &ResourceReport) -> Millis {
    resource.waited_ms.max(resource.created_after_ms.map_or(0, |_| timeline::longest_lag(resource)))
}

/// The columns that the live view and the summary share.
fn row(address: &str, width: usize, (mark, word, tone): (char, &str, Tone), waited_ms: Millis) -> Line {
    let waited = if waited_ms < 100 { String::new() } else { text::duration(waited_ms) };
    Line::new(tone, format!("{mark} "))
        .and(Tone::Plain, address)
        .pad(width + 2)
        .and(tone, format!("  {word:<9}"))
        .and(Tone::Plain, format!(" {waited:>6}  "))
}

fn notes(resource: &ResourceReport) -> impl Iterator<Item = Line> {
    resource.notes.iter().map(|note| Line::new(Tone::Warning, "    note: ").and(Tone::Plain, note))
}

#[cfg(test)]
mod tests;
