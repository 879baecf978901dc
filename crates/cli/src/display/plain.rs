//! A run in progress, for a log.

use std::collections::HashSet;
use std::time::Duration;

use iamready_core::clock::millis;
use iamready_core::report::{Change, Report, Status};

use super::{answer, in_order, standing};
use crate::text::{self, Line};

/// Says each thing once, however often it is polled, or flickers back.
#[derive(Default)]
pub struct Plain {
    said: HashSet<String>,
}

impl Plain {
    pub fn news(&mut self, report: &Report, now: Duration) -> Vec<Line> {
        let stack = &report.stack;
        let mut states: Vec<_> = report.run.iter().map(|run| (format!("{stack}: run {run}"), None)).collect();
        states.extend(report.waiting_for.iter().map(|what| (format!("{stack}: waiting for {what}"), None)));
        for (address, resource) in in_order(report) {
            states.push(match (resource.status, &resource.waiting_for) {
                (Status::Running, Some(what)) => {
                    (format!("{address}: waiting for {what}"), resource.last_answer.as_deref())
                }
                (Status::Planned, _) => continue,
                (Status::Running | Status::Ready, _) if resource.change == Change::None => continue,
                _ => (format!("{address}: {}", standing(resource).1), None),
            });
        }
        let at = text::duration(millis(now));
        // The code tells one answer from another; a message may hold a request id or a time.
        states.retain(|(state, cause)| self.said.insert(format!("{state} {:?}", cause.map(|cause| &cause.code))));
        let lines = states.into_iter().map(|(state, cause)| match cause {
            Some(cause) => format!("[{at:>6}] {state} ({})", answer(cause)),
            None => format!("[{at:>6}] {state}"),
        });
        lines.map(Line::from).collect()
    }
}
