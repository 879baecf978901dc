//! A spec's `ready_for` uses the same probes.

use std::time::Duration;

use iamready_core::cloud::Consumer::*;
use iamready_core::engine::{Outcome, RunGoal, RunKind, RunRef, Submission};
use iamready_core::kinds;
use iamready_core::report::Evidence;
use iamready_sim::{Conditions, Fault, Lag, Lags, seconds, simulate};

use super::*;

pub fn request(world: &World, roles: Value) -> Submission {
    let spec = kinds::parse("spec", json!({ "name": "web", "roles": roles }).to_string().as_bytes()).unwrap();
    let id = RunRef { stack: "web".into(), run: format!("run-{}", world.clock.now()) };
    Submission::new(id, RunGoal::Apply(Box::new(spec)))
}

pub async fn apply(world: &World, roles: Value) -> Report {
    Box::pin(world.process().engine().carry_out(&request(world, roles), &world.process())).await
}

#[test]
fn the_gate_waits_for_each_consumer_across_cold_starts_and_asks_only_once() {
    simulate(1, Lags::consumers(Lag::of(seconds(100))), async |world| {
        let trust = json!(["ec2.amazonaws.com", "lambda.amazonaws.com", world.state().identity.iam_arn("root")]);
        let roles = json!({ "app": { "trust": trust, "instance_profile": true, "ready_for": Consumer::ALL } });
        let mut request = request(&world, roles.clone());
        request.execution = Some("execution".into());
        let engine = || world.process().engine();
        engine().accept(&request).await.unwrap();
        for step in RunKind::Apply.steps() {
            while let Outcome::Pending { after } = engine().step(&request.id, *step, seconds(20)).await.unwrap() {
                tokio::time::sleep(after).await;
            }
        }
        let report = engine().finish(&request.id, None).await.unwrap();
        let accepted = &report.resources["roles.app"].accepted;
        for consumer in [Kms, Autoscaling, Ec2, Lambda, Sts] {
            let Acceptance { after_ms, evidence, .. } = accepted[&consumer];
            assert!(evidence == Evidence::Probed && after_ms >= 100_000, "{report:#?}");
        }
        assert_eq!(accepted[&Lakeformation].evidence, Evidence::Settled);

        let (again, calls) = world.record(apply(&world, roles)).await;
        assert_eq!(again.status, Status::Ready);
        assert_eq!(calls.iter().find(|call| call.is_write && !call.is_to_ledger()), None);
    });
}

#[test]
fn a_hundred_roles_stay_within_the_rate_of_create_key() {
    let lags = Lags::consumers(Lag::of(seconds(5)));
    simulate(1, Conditions { rate_limits: vec![("kms:CreateKey", 5)], ..lags.into() }, async |world| {
        let role = json!({ "trust": ["ec2.amazonaws.com"], "ready_for": ["kms"] });
        let roles = (0..100).map(|number| (format!("app{number}"), role.clone())).collect();
        let (report, calls) = world.record(apply(&world, Value::Object(roles))).await;
        assert_eq!((report.resources.len(), report.error), (100, None));
        assert!(report.resources.values().all(|role| role.accepted[&Kms].evidence == Evidence::Probed));
        assert!(calls.iter().all(|call| call.fault != Some(Fault::Throttle)));
        // The lag, then four answers for each role at five a second.
        let elapsed = Duration::from_millis(report.elapsed_ms.unwrap());
        assert!(elapsed < seconds(5 + 80 + 5), "{elapsed:?}");
    });
}

#[test]
fn a_stale_read_of_the_trust_policy_does_not_fail_the_gate_but_a_wrong_one_does() {
    for seed in 0..20 {
        let flicker = Lag::between(seconds(0), seconds(30));
        simulate(seed, Lags { iam: flicker, ..Lags::consumers(Lag::of(seconds(25))) }, async |world| {
            let trusting = |service: &str| json!({ "app": { "trust": [service], "ready_for": ["lambda"] } });
            let report = apply(&world, trusting("ec2.amazonaws.com")).await;
            assert_fails(&report, Kind::ProbeFailed, "does not name lambda.amazonaws.com");
            assert!(world.state().calls.iter().all(|call| !call.is_write || call.is_to_ledger()));
            assert_eq!(apply(&world, json!({ "app": { "trust": ["ec2.amazonaws.com"] } })).await.error, None);
            world.settle().await;
            assert_eq!(apply(&world, trusting("lambda.amazonaws.com")).await.error, None, "seed {seed}");
        });
    }
}
