//! The time of day, real or virtual.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Milliseconds since the Unix epoch.
pub type Millis = u64;

/// Sleeping is always `tokio::time::sleep`; this says what time it is.
#[derive(Debug, Clone, Copy)]
pub enum Clock {
    System,
    /// Follows tokio's clock, which a simulation pauses and advances.
    Virtual {
        origin: tokio::time::Instant,
        origin_ms: Millis,
    },
}

impl Clock {
    pub fn virtual_from(origin_ms: Millis) -> Self {
        Self::Virtual { origin: tokio::time::Instant::now(), origin_ms }
    }

    pub fn now(&self) -> Millis {
        match self {
            Self::System => millis(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()),
            Self::Virtual { origin, origin_ms } => origin_ms + millis(origin.elapsed()),
        }
    }

    pub fn since(&self, then: Millis) -> Duration {
        Duration::from_millis(self.now().saturating_sub(then))
    }
}

pub fn millis(duration: Duration) -> Millis {
    duration.as_millis().try_into().unwrap_or(Millis::MAX)
}
