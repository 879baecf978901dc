//! One screenful of a run in progress.

use std::collections::HashMap;
use std::time::Duration;

use iamready_core::clock::{Millis, millis};
use iamready_core::report::{Report, ResourceReport, Status};

use super::{address_width, in_order, row, standing, waited};
use crate::text::{self, Line, Tone};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

/// Keeps the timers running between snapshots, which may be seconds apart.
#[derive(Default)]
pub struct Live {
    /// By address: the last reading, and when it was first seen.
    timers: HashMap<String, (Millis, Duration)>,
}

impl Live {
    /// Fewer lines than the terminal has `rows`, since what scrolls away cannot be redrawn.
    pub fn frame(&mut self, report: &Report, now: Duration, rows: usize) -> Vec<Line> {
        let spinner = SPINNER[(millis(now) / 100) as usize % SPINNER.len()];
        let mut lines = vec![self.heading(report, now)];
        let room = rows.saturating_sub(2).max(2);

        let mut resources = in_order(report);
        let crowded = lines.len() + resources.iter().map(|(_, resource)| height(resource)).sum::<usize>() > room;
        if crowded {
            resources.sort_by_key(|(_, resource)| urgency(resource.status));
        }
        let width = address_width(report);
        for (shown, (address, resource)) in resources.iter().enumerate() {
            if crowded && lines.len() + height(resource) >= room {
                lines.push(Line::new(Tone::Faint, format!("  and {} more", resources.len() - shown)));
                break;
            }
            let (mark, word, tone) = standing(resource);
            let running = resource.status == Status::Running;
            let standing = (if running { spinner } else { mark }, word, tone);
            let Some(what) = resource.waiting_for.as_ref().filter(|_| running) else {
                lines.push(row(address, width, standing, waited(resource)));
                continue;
            };
            let timer = self.timer(address, waited(resource), now);
            lines.push(row(address, width, standing, timer).and(Tone::Plain, format!("waiting for {what}")));
            if let Some(cause) = &resource.last_answer {
                // The message comes first, since a narrow terminal cuts the line short.
                lines.push(Line::new(Tone::Faint, format!("  ╰ {} ({})", cause.message, cause.code)));
            }
        }
        lines
    }

    fn heading(&mut self, report: &Report, now: Duration) -> Line {
        let elapsed = text::duration(self.timer("", report.elapsed_ms.unwrap_or(0), now));
        let done =
            report.resources.values().filter(|resource| matches!(resource.status, Status::Ready | Status::Destroyed));
        let state = match (&report.waiting_for, report.resources.len()) {
            (Some(what), _) => format!("waiting for {what}"),
            (None, 0) => "looking at what is there".into(),
            (None, all) => format!("{} of {all} done", done.count()),
        };
        Line::new(Tone::Strong, &report.stack).and(Tone::Faint, format!("  {elapsed}  ")).and(Tone::Plain, state)
    }

    /// Never runs backwards, though a reading may be older than the one that was run on from.
    fn timer(&mut self, address: &str, reading: Millis, now: Duration) -> Millis {
        let (base, since) = self.timers.entry(address.into()).or_insert((reading, now));
        if reading > *base + millis(now - *since) {
            (*base, *since) = (reading, now);
        }
        *base + millis(now - *since)
    }
}

fn height(resource: &ResourceReport) -> usize {
    1 + usize::from(
        resource.status == Status::Running && resource.waiting_for.is_some() && resource.last_answer.is_some(),
    )
}

fn urgency(status: Status) -> u8 {
    match status {
        Status::Failed | Status::TimedOut => 0,
        Status::Running => 1,
        Status::Planned => 2,
        Status::Ready | Status::Destroyed => 3,
    }
}
