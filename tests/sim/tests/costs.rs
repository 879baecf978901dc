//! What a run costs in calls and in virtual time, at the benchmark's 40 ms a call.

use iamready_core::cloud::IamWrite;
use iamready_core::engine::RunRef;
use iamready_core::failure::Kind;
use iamready_core::report::Status;
use iamready_sim::*;

const CALL: u64 = 40;
const CREATE_GROUP: &str = "autoscaling:CreateAutoScalingGroup";
const OUTSIDE_PROFILE: &str = "arn:aws:iam::123456789012:instance-profile/outside";

fn conditions(lag_ms: u64) -> Conditions {
    let lag = Lag { least: lag_ms, most: lag_ms };
    let lags = Lags { iam: lag, ..Lags::consumers(lag) };
    Conditions { latency: Lag { least: CALL, most: CALL }, rate_limits: vec![("kms:CreateKey", 5)], ..lags.into() }
}

/// The benchmark's spec.
fn chains(count: usize) -> String {
    chain_spec(count, "size: { min: 0, max: 1, desired: 0 }")
}

fn times_of(calls: &[Call], operation: &str) -> Vec<u64> {
    calls.iter().filter(|call| call.operation == operation && call.succeeded()).map(|call| call.at).collect()
}

/// From the first role's creation to the last group's, less the lag.
fn past_the_lag(seed: u64, lag_ms: u64, count: usize) -> u64 {
    simulate(seed, conditions(lag_ms), async |world| {
        let (_, calls) = world.record(world.ok(apply(&chains(count)))).await;
        times_of(&calls, CREATE_GROUP)[count - 1] - times_of(&calls, "iam:CreateServiceLinkedRole")[0] - lag_ms
    })
}

/// The run that has the stack.
async fn running(world: &World) -> RunRef {
    loop {
        let hold = world.state().ledger.get(&iamready_core::ledger::ItemKey::lease("web")).cloned();
        let hold = hold.map(|item| item.body.parse::<serde_json::Value>().unwrap()).unwrap_or_default();
        match hold["run"].as_str() {
            Some(run) => return RunRef { stack: "web".into(), run: run.into() },
            None => tokio::time::sleep(seconds(1) / 100).await,
        }
    }
}

#[test]
fn one_chain_takes_few_calls_and_round_trips() {
    let cost = |drive| {
        simulate(1, conditions(0), async |world| {
            let mut costs = Vec::new();
            for request in [apply(&chains(1)), apply(&chains(1))] {
                let started = world.clock.now();
                let (_, calls) = world.record(world.ok(request.by(drive))).await;
                costs.push((calls.len(), (world.clock.now() - started) / CALL));
            }
            costs
        })
    };
    // The calls and round trips of an apply, and of the same apply again.
    assert_eq!(cost(Drive::Direct), [(42, 27), (23, 9)]);
    assert_eq!(cost(Drive::Workflow), [(71, 50), (31, 16)]);
}

#[test]
fn a_watched_workflow_takes_at_most_twice_the_calls_at_every_lag() {
    // What the simulation leaves out. Both find the ledger and ask where the instance type is offered; the workflow
    // also finds the deployment, invokes it, checks the guardrails, starts an execution, and reads its run twice.
    let (beside_direct, beside_workflow) = (4, 9);
    for lag in [0, 2, 5, 10, 20, 45, 180, 800] {
        let direct = simulate(lag, conditions(1000 * lag), async |world| {
            beside_direct + world.record(world.ok(apply(&chains(1)))).await.1.len()
        });
        let workflow = simulate(lag, conditions(1000 * lag), async |world| {
            let watch = async {
                let (id, process, started) = (running(&world).await, world.process(), world.clock.now());
                let mut invocations = 1;
                loop {
                    match process
                        .engine()
                        .watch(&id, (seconds(2) + world.since(started)).min(seconds(20)), &process)
                        .await
                        .unwrap()
                        .status
                    {
                        Status::Running => invocations += 1,
                        // Each but the last also describes the execution.
                        _ => return 2 * invocations - 1,
                    }
                    tokio::time::sleep(iamready_core::lag::poll_delay(world.since(started) / 4)).await;
                }
            };
            let (_, polls) = tokio::join!(world.ok(apply(&chains(1)).by(Drive::Workflow)), watch);
            beside_workflow + polls + world.state().calls.len()
        });
        println!("a lag of {lag} s: {direct} calls, and {workflow} in the workflow");
        assert!(workflow <= 2 * direct);
    }
}

#[test]
fn a_watcher_learns_that_an_execution_was_stopped() {
    simulate(1, conditions(60_000), async |world| {
        let watch = async {
            let (id, process) = (running(&world).await, world.process());
            let watch = async || process.engine().watch(&id, seconds(2), &process).await.unwrap();
            assert_eq!(watch().await.status, Status::Running);
            let stopped = iamready_core::engine::Liveness::Ended("ABORTED".into());
            world.state().executions.values_mut().for_each(|execution| *execution = stopped.clone());
            watch().await
        };
        let (_, report) = tokio::join!(world.run(apply(&chains(1)).by(Drive::Workflow)), watch);
        assert_eq!(report.error.unwrap().kind, Kind::Aborted);
    });
}

#[test]
fn on_average_a_chain_ends_no_later_than_one_that_retries_each_call() {
    // It waits 250 ms and doubles that up to 2 s. Four more calls lie between the key and the group.
    let retrying = |lag_ms: u64| {
        let (mut sent_at, mut wait) = (CALL, 250);
        while sent_at < lag_ms {
            (sent_at, wait) = (sent_at + CALL + wait, (2 * wait).min(2000));
        }
        sent_at + 4 * CALL - lag_ms
    };
    let lags = Vec::from_iter((5_000..=45_000).step_by(1_130));
    let ours: u64 = lags.iter().map(|&lag| past_the_lag(lag, lag, 1)).sum();
    let theirs: u64 = lags.iter().map(|&lag| retrying(lag)).sum();
    println!("{} ms against {} ms", ours / lags.len() as u64, theirs / lags.len() as u64);
    assert!(ours <= theirs);
}

#[test]
fn a_hundred_chains_end_within_four_seconds_of_what_the_quota_on_keys_forces() {
    let past = past_the_lag(1, 5_000, 100);
    assert!((19_000..=23_000).contains(&past), "{past} ms");
}

#[test]
fn a_group_goes_ahead_only_of_keys_that_are_plainly_another_groups() {
    let with_key = |key: &str| chains(2).replace("  k1: { users: [r1] }\n", key);
    let cases = [
        (chains(2), true),
        // Its role is among that key's users.
        (with_key("  k1: { users: [r0, r1] }\n"), false),
        // That key is no group's, so anything may be meant to use it.
        (chains(2).replace("key: k1", "key: k0"), false),
        (chains(2).replace("g0: {", &format!("g0: {{ instance_profile: '{OUTSIDE_PROFILE}',")), false),
    ];
    for (spec, goes_ahead) in cases {
        simulate(1, conditions(0), async |world| {
            world.iam(IamWrite::CreateInstanceProfile { name: "outside".into(), path: "/".into(), tags: [].into() });
            world.iam(IamWrite::AddRoleToInstanceProfile { profile: "outside".into(), role: CALLER.into() });
            let mut throttles = std::iter::repeat_n(Fault::Throttle, 12);
            world.inject(move |call| {
                (call.operation == "kms:CreateAlias" && call.target == "alias/web-k1").then(|| throttles.next())?
            });
            let (_, calls) = world.record(world.ok(apply(&spec))).await;
            let is_ahead = times_of(&calls, CREATE_GROUP)[0] < times_of(&calls, "kms:CreateAlias")[1];
            assert_eq!(is_ahead, goes_ahead, "{spec}");
        });
    }
}

#[test]
fn the_ledger_has_each_intent_before_its_create_call_is_sent() {
    let creates = [
        ("iam:CreateServiceLinkedRole", "linked-role/"),
        ("kms:CreateKey", "key/"),
        ("ec2:CreateLaunchTemplate", "template/"),
        (CREATE_GROUP, "group/"),
    ];
    for (drive, (operation, slot)) in DRIVES.into_iter().flat_map(|drive| creates.map(|it| (drive, it))) {
        simulate(1, conditions(0), async |world| {
            world.inject(move |call| (call.operation == operation).then_some(Fault::Crash));
            world.attempt(RunRequest { killed_after: Some(seconds(3)), ..apply(&chains(1)).by(drive) }).await;
            let state = world.state();
            let record = state.ledger.values().find(|item| item.key.sort.starts_with(&format!("resource#{slot}")));
            let record: serde_json::Value = record.expect(slot).body.parse().unwrap();
            assert_eq!(record["fields"]["exists"].get("fingerprint"), Some(&serde_json::Value::Null), "{record}");
        });
    }
}

#[test]
fn more_deferred_records_than_a_transaction_takes_are_all_saved() {
    let roles = String::from_iter((0..130).map(|n| format!("  r{n}: {{ trust: [glue.amazonaws.com] }}\n")));
    for drive in DRIVES {
        simulate(1, Conditions { latency: Lag { least: 1, most: 1 }, ..conditions(0) }, async |world| {
            world.ok(apply(&format!("name: web\nroles:\n{roles}")).by(drive)).await;
            let state = world.state();
            assert!(state.calls.iter().any(|call| call.target.matches(", ").count() == 99));
            assert_eq!(state.ledger.values().filter(|item| item.body.contains(r#""verified":true"#)).count(), 130);
        });
    }
}
