//! Policy documents: reading, comparing, filling in and evaluating.

mod access;
mod meaning;
mod text;

use iamready_core::policy::Document;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

fn document(statements: Value) -> Document {
    Document(json!({ "Version": "2012-10-17", "Statement": statements }))
}

fn seeded() -> Config {
    Config { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
