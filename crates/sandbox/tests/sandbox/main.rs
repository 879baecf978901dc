//! The sandbox, as its clients see it. The tests share one, and keep apart by name.
//!
//! A lag here is an hour long and ends when the test clears it, so that no result depends on the machine's speed.

mod deploy;

use std::sync::LazyLock;

use iamready_sandbox::{ApiError, Options, Sandbox};
use serde_json::Value;

static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| Sandbox::start(Options::default()).unwrap());

/// `action` is `service:Action`.
fn call(action: &str, params: Value) -> Result<Value, ApiError> {
    let (service, action) = action.split_once(':').unwrap();
    SANDBOX.call(service, action, params)
}

#[track_caller]
fn ok(action: &str, params: Value) -> Value {
    match call(action, params) {
        Ok(result) => result,
        Err(error) => panic!("{action}: {error}"),
    }
}
