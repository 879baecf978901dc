//! A run that has ended.

use iamready_core::report::{Change, Report, Status};

use super::{address_width, in_order, notes, row, standing, timeline};
use crate::text::{self, Line, Tone};

/// In a larger stack, resources that were left alone are only counted.
const MOST_UNCHANGED_ROWS: usize = 20;

/// Each resource, when its roles were accepted, and the verdict. `columns` is the width of a terminal, if there is one.
pub fn summary(report: &Report, columns: Option<usize>) -> Vec<Line> {
    let width = address_width(report);
    let mut lines = Vec::new();
    for (address, resource) in in_order(report) {
        let untouched = resource.change == Change::None && matches!(resource.status, Status::Ready | Status::Planned);
        if untouched && resource.notes.is_empty() && report.resources.len() > MOST_UNCHANGED_ROWS {
            continue;
        }
        let standing = match resource.status {
            Status::Planned => ('·', "not begun", Tone::Faint),
            Status::Running if report.status != Status::Running => ('·', "stopped", Tone::Warning),
            _ => standing(resource),
        };
        let line = row(address, width, standing, resource.waited_ms);
        let with_arn = line.clone().and(Tone::Faint, resource.arn.as_deref().unwrap_or_default());
        lines.push(if columns.is_none_or(|columns| with_arn.width() <= columns) { with_arn } else { line });
        lines.extend(notes(resource));
    }
    for part in [timeline::lines(report, columns), vec![verdict(report)]] {
        if !lines.is_empty() && !part.is_empty() {
            lines.push(Line::default());
        }
        lines.extend(part);
    }
    lines
}

fn verdict(report: &Report) -> Line {
    let (tone, state) = match report.status {
        Status::Ready => (Tone::Good, "is ready"),
        Status::Destroyed => (Tone::Good, "is destroyed"),
        Status::Planned | Status::Running => (Tone::Busy, "is still running"),
        Status::Failed => (Tone::Bad, "failed"),
        Status::TimedOut => (Tone::Bad, "timed out"),
    };
    let after = report.elapsed_ms.map(|elapsed| format!(" after {}", text::duration(elapsed))).unwrap_or_default();
    let done: Vec<_> = report.resources.values().map(standing).filter(|(.., tone)| *tone == Tone::Good).collect();
    let tally = ["created", "updated", "replaced", "removed", "released", "unchanged"]
        .map(|word| (done.iter().filter(|(_, said, _)| *said == word).count(), word))
        .into_iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, word)| format!("{number} {word}"))
        .collect::<Vec<_>>();
    let tally = if tally.is_empty() { String::new() } else { format!(": {}", tally.join(", ")) };
    Line::new(Tone::Strong, &report.stack).and(tone, format!(" {state}")).and(Tone::Plain, format!("{after}{tally}."))
}
