//! A run as it happens, on stderr.

use std::sync::Arc;
use std::time::Duration;

use console::Term;
use iamready_core::engine::ProgressFn;
use iamready_core::report::Report;
use indicatif::{ProgressBar, ProgressStyle};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;

use super::live::Live;
use super::plain::Plain;
use crate::output::say;

const FRAME: Duration = Duration::from_millis(100);

type Snapshots = watch::Receiver<Report>;

/// Shows the snapshots of a report: redrawn in place on a terminal, and as a line for each change in a pipe.
pub struct Progress {
    latest: watch::Sender<Report>,
    stop: oneshot::Sender<()>,
    painter: JoinHandle<()>,
}

impl Progress {
    pub fn start(first: Report) -> Self {
        let (latest, snapshots) = watch::channel(first);
        let (stop, stopped) = oneshot::channel();
        let painter = match Term::stderr().is_term() && !console::is_dumb() {
            true => tokio::spawn(redraw(snapshots, stopped)),
            false => tokio::spawn(log(snapshots, stopped)),
        };
        Self { latest, stop, painter }
    }

    /// Takes snapshots. It never blocks, so a slow terminal cannot hold up a run.
    pub fn observer(&self) -> ProgressFn {
        let latest = self.latest.clone();
        Arc::new(move |report| drop(latest.send_replace(report.clone())))
    }

    /// Leaves stderr free for other text, and returns the last snapshot.
    pub async fn stop(self) -> Report {
        let _ = self.stop.send(());
        let _ = self.painter.await;
        self.latest.borrow().clone()
    }
}

async fn redraw(snapshots: Snapshots, mut stopped: oneshot::Receiver<()>) {
    let screen = ProgressBar::no_length().with_style(ProgressStyle::with_template("{msg}").expect("a valid template"));
    let mut live = Live::default();
    let started = tokio::time::Instant::now();
    loop {
        let (rows, columns) = Term::stderr().size();
        let lines = live.frame(&snapshots.borrow(), started.elapsed(), rows.into());
        let fitted = lines.iter().map(|line| {
            let line = line.render(console::colors_enabled_stderr());
            console::truncate_str(&line, usize::from(columns).saturating_sub(1), "…").into_owned()
        });
        screen.set_message(fitted.collect::<Vec<_>>().join("\n"));
        if tokio::time::timeout(FRAME, &mut stopped).await.is_ok() {
            return screen.finish_and_clear();
        }
    }
}

async fn log(mut snapshots: Snapshots, mut stopped: oneshot::Receiver<()>) {
    let mut plain = Plain::default();
    let started = tokio::time::Instant::now();
    let mut last = false;
    while !last {
        last = tokio::select! {
            _ = &mut stopped => true,
            changed = snapshots.changed() => changed.is_err(),
        };
        let news = plain.news(&snapshots.borrow_and_update(), started.elapsed());
        news.into_iter().for_each(say);
    }
}
