//! Ctrl-C and its relatives.

use tokio::signal::unix::{Signal, SignalKind, signal};

/// From its creation on, SIGINT and SIGTERM no longer end the process by themselves.
pub struct Interrupts([Signal; 2]);

impl Interrupts {
    pub fn listen() -> Self {
        Self([SignalKind::interrupt(), SignalKind::terminate()].map(|kind| signal(kind).expect("both can be caught")))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }

    /// The result of `work`, or `None` if an interrupt came first.
    pub async fn guard<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.next() => None,
            result = work => Some(result),
        }
    }
}
