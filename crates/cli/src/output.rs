//! The two streams and the exit status. A reader that has gone away is no reason to stop a run, so writes never panic.

use std::io::{self, Write};
use std::process::ExitCode;

use iamready_core::failure::{Failure, Kind};
use iamready_core::report::Report;

use crate::display;
use crate::text::{self, Line};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Failed = 1,
    Usage = 2,
    TimedOut = 3,
    Changes = 4,
}

impl Exit {
    pub fn of(report: &Report) -> Self {
        match report.error.as_ref().map(|failure| failure.kind) {
            None => Self::Success,
            Some(Kind::InvalidSpec | Kind::Usage) => Self::Usage,
            Some(Kind::TimedOut) => Self::TimedOut,
            Some(_) => Self::Failed,
        }
    }

    /// For `--check`. A failure matters more than changes do.
    pub fn or_changes(self, found: bool) -> Self {
        if self == Self::Success && found { Self::Changes } else { self }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// How a command gives its result.
#[derive(Debug, Clone, Copy, clap::Args)]
pub struct Output {
    /// Print one JSON report on stdout, on failure too
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
}

impl Output {
    /// Ends a command: the report or `lines` on stdout, and the report's error on stderr.
    pub fn conclude(self, report: &Report, lines: Vec<Line>) -> Exit {
        let written = self.result(report, lines);
        if let Some(failure) = &report.error {
            display::failure(failure).into_iter().for_each(say);
        }
        if written == Exit::Success { Exit::of(report) } else { written }
    }

    /// Ends a command that failed before it had a report. `stack` is empty if it is not known.
    pub fn fail(self, stack: &str, failure: Failure) -> Exit {
        self.conclude(&Report::failed(stack, failure), Vec::new())
    }

    /// Prints `value` with `--json`, and `lines` without.
    pub fn result(self, value: &impl serde::Serialize, lines: Vec<Line>) -> Exit {
        let colour = console::colors_enabled();
        let text = match self.json {
            true => text::json(value) + "\n",
            false => lines.iter().map(|line| line.render(colour) + "\n").collect(),
        };
        write_stdout(text.as_bytes())
    }
}

/// A result that could not be written is a failure, unless its reader closed the pipe.
pub fn write_stdout(bytes: &[u8]) -> Exit {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            say(format!("error: cannot write to stdout: {error}"));
            Exit::Failed
        }
        _ => Exit::Success,
    }
}

/// One line on stderr.
pub fn say(line: impl Into<Line>) {
    say_rendered(&line.into().render(console::colors_enabled_stderr()));
}

/// Text on stderr that its maker has escaped.
pub fn say_rendered(text: &str) {
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}
