//! Runs and onlookers whose clocks disagree.

use std::time::Duration;

use iamready_core::engine::{Executions, Liveness, Outcome, Step};
use tokio::time::timeout;

use crate::prelude::*;

const MINUTE: i64 = 60_000;
/// The clocks of a run and of the one after it.
const APART: [(i64, i64); 3] = [(0, 0), (-5 * MINUTE, 5 * MINUTE), (5 * MINUTE, -5 * MINUTE)];
const SKEWS: [i64; 7] = [0, 15_000, 30_000, 5 * MINUTE, -5 * MINUTE, 600 * MINUTE, -600 * MINUTE];

async fn killed_at(world: &World, operation: &'static str, request: RunRequest) {
    world.fail(operation, 1, Fault::CrashAfter);
    assert!(world.attempt(request).await.report.is_none());
}

fn successes(world: &World, operation: &str) -> usize {
    world.state().calls.iter().filter(|call| call.operation == operation && call.succeeded()).count()
}

#[test]
fn no_clock_makes_a_live_run_look_dead() {
    for (skew, drive) in SKEWS.into_iter().flat_map(|skew| DRIVES.map(|drive| (skew, drive))) {
        simulate(1, lag_of(120), async |world| {
            let rival = async {
                sleep(seconds(5)).await;
                // An onlooker does not ask Step Functions, and trusts its clock to within what AWS itself allows.
                if drive == Drive::Direct || skew.abs() <= 15 * MINUTE {
                    let seen = world.skewed_process(skew).engine().status("web").await.unwrap();
                    assert_eq!(seen.status, Status::Running, "{skew} ms");
                }
                world.ok(apply(WEB).skewed_by(skew)).await
            };
            tokio::join!(world.ok(apply(WEB).by(drive)), rival);
        });
    }
}

#[test]
fn no_clock_makes_a_killed_run_look_alive() {
    for (skew, drive) in SKEWS.into_iter().flat_map(|skew| DRIVES.map(|drive| (skew, drive))) {
        calm(async |world| {
            killed_at(&world, "kms:CreateAlias", apply(WEB).skewed_by(skew)).await;
            sleep(minutes(1)).await;
            assert_eq!(world.status("web").await.error.map(|failure| failure.kind), Some(Kind::Aborted), "{skew} ms");
            let started = world.clock.now();
            world.ok(apply(WEB).by(drive)).await;
            assert!(world.since(started) < seconds(20), "{skew} ms: {:?}", world.since(started));
        });
    }
}

#[test]
fn invocations_too_short_to_watch_a_lease_watch_it_together() {
    calm(async |world| {
        killed_at(&world, "kms:CreateAlias", apply(WEB).skewed_by(600 * MINUTE)).await;
        let request = apply(WEB).by(Drive::Workflow).for_engine(&world.process().engine());
        world.process().engine().accept(&request).await.unwrap();
        let started = world.clock.now();
        loop {
            let outcome = world.process().engine().step(&request.id, Step::Begin, Duration::from_millis(150)).await;
            let Outcome::Pending { after } = outcome.unwrap() else { break };
            sleep(after).await;
        }
        assert!((seconds(12)..seconds(20)).contains(&world.since(started)), "{:?}", world.since(started));
    });
}

struct Unasked;

#[async_trait::async_trait]
impl Executions for Unasked {
    async fn liveness(&self, _: &str) -> iamready_core::cloud::CloudResult<Liveness> {
        Ok(Liveness::Unknown)
    }
}

#[test]
fn the_stack_of_a_stopped_execution_is_freed_also_for_a_caller_that_cannot_ask_about_it() {
    // Either it watches the lease for its whole length, or no skew can explain the lease's age.
    // Its function runs on for some seconds, and renews the lease.
    for (idle, longest) in [(seconds(25), minutes(16)), (minutes(30), minutes(1))] {
        simulate(1, lag_of(60), async |world| {
            assert!(timeout(seconds(30), world.attempt(apply(WEB).by(Drive::Workflow))).await.is_err());
            sleep(idle).await;
            let (engine, started) = (world.process().engine(), world.clock.now());
            assert_eq!(Box::pin(engine.carry_out(&apply(WEB).for_engine(&engine), &Unasked)).await.error, None);
            assert!((longest - minutes(1)..longest).contains(&world.since(started)), "{:?}", world.since(started));
        });
    }
}

#[test]
fn a_claim_waits_for_a_remover_that_lives_and_not_for_one_that_died() {
    let attaching = |stack: &str| {
        format!(
            "name: {stack}\ntimeout: 3m\nattachments: {{ it: {{ role: '{}', policy: '{READ_ONLY}' }} }}",
            role_arn(CALLER)
        )
    };
    for ((remover, joiner), dies) in APART.into_iter().flat_map(|clocks| [(clocks, false), (clocks, true)]) {
        calm(async |world| {
            world.ok(apply(&attaching("x"))).await;
            let until = world.clock.now() + 60_000;
            let fault = if dies { Fault::Crash } else { Fault::Throttle };
            world.inject(move |call| {
                (call.operation == "iam:DetachRolePolicy" && call.at < until).then(|| fault.clone())
            });
            let joining = async {
                sleep(seconds(5)).await;
                world.ok(apply(&attaching("y")).skewed_by(joiner)).await.elapsed_ms.unwrap()
            };
            let (_, took) = tokio::join!(world.attempt(destroy("x").skewed_by(remover)), joining);
            assert!(is_attached(&world, CALLER, READ_ONLY), "{remover} {joiner} {dies}");
            assert_eq!(took < 30_000, dies, "{remover} {joiner} {dies}: {took} ms");
        });
    }
}

#[test]
fn a_read_that_is_a_quarter_of_an_hour_old_does_not_hide_a_role_from_a_destroy() {
    for (maker, remover) in APART {
        simulate(1, Lags { iam: Lag::of(minutes(15)), ..Lags::default() }, async |world| {
            world.fails(apply(&(app_with("") + "timeout: 10s")).skewed_by(maker), Kind::TimedOut).await;
            sleep(minutes(14)).await;
            world.ok(destroy("web").skewed_by(remover)).await;
            assert!(world.state().role("web-app").is_none(), "{maker} {remover}");
        });
    }
}

#[test]
fn a_destroy_looks_for_what_an_unanswered_call_may_have_made_for_half_a_minute() {
    for (maker, remover) in APART {
        // The role shows after 20 s, or was never made.
        for fault in [Fault::CrashAfter, Fault::Crash] {
            simulate(1, Lags { iam: Lag::of(seconds(20)), ..Lags::default() }, async |world| {
                world.fail("iam:CreateRole", 1, fault.clone());
                world.attempt(apply(&app_with("")).skewed_by(maker)).await;
                let took = world.ok(destroy("web").skewed_by(remover)).await.elapsed_ms.unwrap();
                assert!(world.state().role("web-app").is_none() && took < 75_000, "{maker} {remover}: {took} ms");
            });
        }
    }
}

#[test]
fn the_search_for_a_key_lasts_half_a_minute_whoever_began_it() {
    for (first, second) in APART {
        // The key is listed after 28 s, or was never made.
        for fault in [Fault::LostReply, Fault::LostRequest] {
            simulate(1, Lags { key_listing: Lag::of(seconds(28)), ..Lags::default() }, async |world| {
                world.fail("kms:CreateKey", 1, fault.clone());
                world.fails(apply("name: web\ntimeout: 3s\nkeys: { disk: {} }").skewed_by(first), Kind::TimedOut).await;
                let took = world.ok(apply("name: web\nkeys: { disk: {} }").skewed_by(second)).await.elapsed_ms.unwrap();
                assert_eq!((successes(&world, "kms:CreateKey"), took < 75_000), (1, true), "{first} {second}: {took}");
            });
        }
    }
}

#[test]
fn the_last_search_for_a_twin_comes_after_it_can_be_listed() {
    for (first, second) in APART {
        simulate(1, Lags { key_listing: Lag::of(minutes(15)), ..Lags::default() }, async |world| {
            world.fail("kms:CreateKey", 1, Fault::LostReply);
            world.ok(apply(WEB).skewed_by(first)).await;
            for _ in 0..2 {
                sleep(minutes(12)).await;
                world.ok(apply(WEB).skewed_by(second)).await;
            }
            assert_eq!(successes(&world, "kms:ScheduleKeyDeletion"), 1, "{first} {second}");
        });
    }
}
