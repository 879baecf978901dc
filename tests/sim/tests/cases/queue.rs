//! Runs take a stack in the order in which they were accepted, and a dead one is passed over.

use std::time::Duration;

use futures::future::join_all;
use iamready_core::engine::{Liveness, RunRef, Step, StepOutput};
use iamready_core::ledger::ItemKey;
use iamready_core::report::Report;
use tokio::time::timeout;

use crate::prelude::*;

fn sized(max: usize) -> RunRequest {
    apply(&WEB.replace("max: 2", &format!("max: {max}")))
}

fn max_size(world: &World) -> usize {
    group(world, "web-web").view.settings.max.unwrap() as usize
}

async fn after(world: &World, delay: Duration, request: RunRequest) -> Report {
    sleep(delay).await;
    world.run(request).await
}

/// Kills the CLI, or stops the execution, after `lifetime`.
async fn cut_short(world: &World, request: RunRequest, lifetime: Duration) {
    assert!(timeout(lifetime, world.attempt(request)).await.is_err());
}

async fn kinds_of_failure(world: &World) -> Vec<Kind> {
    let keys: Vec<_> = world.state().ledger.keys().cloned().collect();
    let mut kinds = Vec::new();
    for run in keys.iter().filter_map(|key| key.sort.strip_prefix("run#")) {
        let report = world.process().engine().report(&RunRef { stack: "web".into(), run: run.into() }).await.unwrap();
        assert_ne!(report.status, Status::Running);
        kinds.extend(report.error.map(|failure| failure.kind));
    }
    kinds
}

#[test]
fn four_applies_and_a_destroy_run_in_the_order_of_their_acceptance_whatever_their_clocks_say() {
    // Each bit of the seed says how one of the runs is driven.
    for seed in [0b00000, 0b11111, 0b01010, 0b10101, 0b00110, 0b11001] {
        simulate(seed, lag_of(60), async |world| {
            let start = facts(&world);
            let requests = [sized(3), sized(4), sized(5), sized(6), destroy("web")].into_iter().zip(0..);
            let runs = requests.map(async |(request, nth)| {
                // Each clock is behind the one before.
                let request = request.by(DRIVES[(seed as usize >> nth) & 1]).skewed_by(300_000 - 150_000 * nth as i64);
                let report = after(&world, seconds(2 * nth), request).await;
                assert_eq!(report.error, None, "seed {seed}");
                format!("stack#web target#{}", report.run.unwrap())
            });
            let targets = join_all(runs).await;
            let calls = world.state().calls.clone();
            let ended = |target: &String| calls.iter().rposition(|call| call.is_write && call.target.contains(target));
            assert!(targets.iter().map(ended).is_sorted(), "seed {seed}");
            assert_eq!(facts(&world).differences(&start), "", "seed {seed}");
        });
    }
}

#[test]
fn runs_that_are_submitted_at_once_all_get_a_turn() {
    calm(async |world| {
        join_all((0..12).map(|nth| world.ok(apply(&app_with("")).by(DRIVES[nth % 2])))).await;
        assert_eq!(world.process().engine().stack("web").await.unwrap().unwrap().generation, 12);
    });
}

#[test]
fn a_waiter_that_was_killed_or_stopped_holds_up_the_next_for_seconds() {
    for (dead, next) in DRIVES.into_iter().flat_map(|dead| DRIVES.map(|next| (dead, next))) {
        simulate(1, lag_of(60), async |world| {
            let first = async { (world.ok(sized(3)).await, world.clock.now()).1 };
            let doomed = async {
                sleep(seconds(2)).await;
                cut_short(&world, sized(4).by(dead), seconds(5)).await;
            };
            let (freed_at, (), last) = tokio::join!(first, doomed, after(&world, seconds(4), sized(5).by(next)));
            assert_eq!((last.status, max_size(&world)), (Status::Ready, 5));
            assert!(world.since(freed_at) < seconds(40), "{:?}", world.since(freed_at));
            assert_eq!(kinds_of_failure(&world).await, [Kind::Aborted]);
        });
    }
}

#[test]
fn an_execution_that_starts_after_it_was_passed_over_writes_nothing() {
    // Step Functions has not heard of it, or may not be asked.
    for (liveness, wait) in [(Liveness::Missing, minutes(1)), (Liveness::Unknown, minutes(5))] {
        for drive in DRIVES {
            calm(async |world| {
                world.ok(sized(3)).await;
                let process = world.process();
                let engine = process.engine();
                let late = sized(4).by(Drive::Workflow).for_engine(&engine);
                engine.accept(&late).await.unwrap();
                world.state().executions.insert(late.execution.clone().unwrap(), liveness.clone());

                let started = world.clock.now();
                let impatient = WEB.replace("max: 2", "max: 5").replace("name: web", "name: web\ntimeout: 30s");
                world.ok(apply(&impatient).by(drive)).await;
                assert!((wait..wait + seconds(20)).contains(&world.since(started)), "{:?}", world.since(started));

                let (output, calls) = world.record(engine.invoke(&late.id, Step::Begin, &process)).await;
                assert!(matches!(output, Ok(StepOutput::Failure(failure)) if failure.kind == Kind::Aborted));
                assert_eq!((calls.iter().find(|call| call.is_write), max_size(&world)), (None, 5));
            });
        }
    }
}

#[test]
fn a_cli_that_wakes_after_it_was_passed_over_fails_and_leaves_the_newer_spec() {
    simulate(1, lag_of(60), async |world| {
        // The second process to start sleeps through its turn.
        let mut pause = Some(Fault::Pause(minutes(10)));
        let asleep_at = world.clock.now() + 10_000;
        world.inject(move |call| pause.take_if(|_| call.process == 1 && call.at > asleep_at));
        let (_, woken, last) =
            tokio::join!(world.ok(sized(3)), after(&world, seconds(2), sized(4)), after(&world, seconds(4), sized(5)));
        assert_eq!((woken.error.unwrap().kind, last.error, max_size(&world)), (Kind::Aborted, None, 5));
    });
}

#[test]
fn a_destroy_is_accepted_behind_a_first_apply_at_any_moment() {
    for (delay, drive) in (1..40).flat_map(|delay| DRIVES.map(|drive| (delay, drive))) {
        let conditions = Conditions { latency: Lag::of(Duration::from_millis(10)), ..Lags::default().into() };
        simulate(1, conditions, async |world| {
            let (start, engine) = (facts(&world), world.process().engine());
            let first = apply(&app_with("")).for_engine(&engine);
            engine.accept(&first).await.unwrap();
            let applying = async {
                sleep(Duration::from_millis(100)).await;
                engine.carry_out(&first, &world.process()).await
            };
            let destroying = after(&world, Duration::from_millis(5 * delay), destroy("web").by(drive));
            let (applied, destroyed) = tokio::join!(applying, destroying);
            assert_eq!((applied.status, destroyed.status), (Status::Ready, Status::Destroyed), "after {delay}");
            assert_eq!(facts(&world), start);
        });
    }
    calm(async |world| world.fails(destroy("web"), Kind::UnknownStack).await);
}

#[test]
fn a_run_that_was_submitted_before_there_were_queues_goes_first_and_finishes() {
    simulate(1, lag_of(60), async |world| {
        let older = async {
            sleep(seconds(2)).await;
            let engine = world.process().engine();
            let request = sized(4).for_engine(&engine);
            engine.accept(&request).await.unwrap();
            let queue = ItemKey { partition: "stack#web".into(), sort: "queue".into() };
            assert!(world.state().ledger.remove(&queue).is_some());
            engine.carry_out(&request, &world.process()).await
        };
        let (_, older, newer) = tokio::join!(world.ok(sized(3)), older, after(&world, seconds(4), sized(5)));
        assert_eq!((older.error, newer.error, max_size(&world)), (None, None, 5));
    });
}

#[test]
fn a_waiter_that_timed_out_is_no_longer_in_anyones_way() {
    for drive in DRIVES {
        simulate(1, lag_of(120), async |world| {
            let impatient = after(&world, seconds(2), destroy("web").timing_out_after(seconds(20)).by(drive));
            let first = async { (world.ok(sized(3)).await, world.clock.now()).1 };
            let (freed_at, impatient, _) = tokio::join!(first, impatient, after(&world, seconds(4), sized(5)));
            assert_eq!((impatient.status, max_size(&world)), (Status::TimedOut, 5));
            assert!((20_000..30_000).contains(&impatient.elapsed_ms.unwrap()));
            assert!(world.since(freed_at) < seconds(10));
        });
    }
}

#[test]
fn a_destroys_timeout_replaces_the_one_that_was_applied() {
    for drive in DRIVES {
        calm(async |world| {
            world.ok(apply(&(app_with("") + "timeout: 1m"))).await;
            let until = world.clock.now() + 300_000;
            world
                .inject(move |call| (call.operation == "iam:DeleteRole" && call.at < until).then_some(Fault::Throttle));
            let short = world.run(destroy("web").by(drive).timing_out_after(seconds(10))).await;
            assert!(short.status == Status::TimedOut && short.elapsed_ms < Some(20_000), "{short:#?}");
            world.fails(destroy("web").by(drive), Kind::TimedOut).await;
            world.ok(destroy("web").by(drive).timing_out_after(minutes(10))).await;
        });
    }
}

#[test]
fn a_run_that_stood_still_between_two_lost_races_for_the_queue_tries_again() {
    calm(async |world| {
        // Each of its first two reads of the queue is out of date by the time that it writes.
        let mut pauses = vec![seconds(70), seconds(5)];
        world.inject(move |call| {
            let is_first_read = call.process == 0 && !call.is_write && call.target.ends_with(" queue");
            is_first_read.then(|| pauses.pop().map(Fault::Pause)).flatten()
        });
        let late = |delay, max| after(&world, seconds(delay), sized(max).by(Drive::Workflow));
        let reports = join_all([late(0, 5), late(1, 3), late(30, 4)]).await;
        assert_eq!(Vec::from_iter(reports.into_iter().filter_map(|report| report.error)), []);
        assert_eq!(max_size(&world), 5);
    });
}
