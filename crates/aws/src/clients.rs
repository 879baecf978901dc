//! A service's two clients: one that retries, for reads, and one that does not.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use aws_config::SdkConfig;
use aws_smithy_types::retry::RetryConfig;

use crate::Aws;

const READ_ATTEMPTS: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_millis(500);

/// Each client is built when it is first used, so a process pays only for the services that it calls.
pub struct Clients<C> {
    config: Arc<SdkConfig>,
    build: fn(&SdkConfig) -> C,
    reader: OnceLock<C>,
    writer: OnceLock<C>,
}

impl<C> Clients<C> {
    /// `build` is the service's `Client::new`.
    pub fn new(aws: &Aws, build: fn(&SdkConfig) -> C) -> Self {
        Self { config: aws.config.clone(), build, reader: OnceLock::new(), writer: OnceLock::new() }
    }

    /// Retries briefly, so that one throttled page does not restart a listing.
    pub fn reader(&self) -> &C {
        self.reader.get_or_init(|| {
            let retries = RetryConfig::standard()
                .with_max_attempts(READ_ATTEMPTS)
                .with_initial_backoff(FIRST_BACKOFF)
                .with_max_backoff(LONGEST_BACKOFF);
            (self.build)(&self.config.to_builder().retry_config(retries).build())
        })
    }

    /// Sends each call exactly once.
    pub fn writer(&self) -> &C {
        self.writer.get_or_init(|| (self.build)(&self.config))
    }
}
