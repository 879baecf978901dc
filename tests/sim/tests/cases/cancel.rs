//! Cancelling runs that are alive.

use std::time::Duration;

use iamready_core::engine::Cancellation;
use iamready_core::failure::Failure;

use crate::prelude::*;

async fn cancel(world: &World, stack: &str) -> Result<Cancellation, Failure> {
    let process = world.process();
    Box::pin(process.engine().cancel(stack, None, &process)).await
}

#[test]
fn the_holder_and_those_that_wait_are_stopped_and_the_next_apply_goes_on() {
    for (first, second) in DRIVES.into_iter().flat_map(|first| DRIVES.map(|second| (first, second))) {
        simulate(1, lag_of(120), async |world| {
            let later = async {
                sleep(seconds(5)).await;
                world.run(destroy("web").by(second)).await
            };
            let cancelling = async {
                sleep(seconds(60)).await;
                let cancellation = cancel(&world, "web").await.unwrap();
                assert_eq!(world.process().engine().holder("web").await.unwrap(), None);
                cancellation.cancelled
            };
            let (holding, waiting, cancelled) = tokio::join!(world.run(apply(WEB).by(first)), later, cancelling);
            assert_eq!(cancelled, [&holding, &waiting].map(|report| report.run.clone().unwrap()));
            for report in [holding, waiting, world.status("web").await] {
                let failure = report.error.unwrap();
                assert_eq!(failure.kind, Kind::Aborted);
                assert_mentions(&failure.message, "cancelled");
            }
            assert!(world.state().role(FLEET).is_some());
            world.ok(apply(WEB)).await;
            assert_eq!(count(&world, "iam:CreateServiceLinkedRole"), 1);
        });
    }
}

#[test]
fn whenever_it_comes_nothing_is_written_once_it_has_returned_and_a_destroy_leaves_nothing() {
    for (drive, tenths) in DRIVES.into_iter().flat_map(|drive| (1..200).step_by(4).map(move |tenths| (drive, tenths))) {
        simulate(tenths, lag_of(5), async |world| {
            let before = facts(&world);
            world.inject(|call| {
                (call.is_write && !call.is_to_ledger()).then_some(Fault::Pause(Duration::from_millis(700)))
            });
            let cancelling = async {
                sleep(Duration::from_millis(100 * tenths)).await;
                let cancelled = cancel(&world, "web").await.unwrap().cancelled;
                (cancelled, world.record(sleep(minutes(5))).await.1)
            };
            let (report, (cancelled, calls)) = tokio::join!(world.run(apply(FULL).by(drive)), cancelling);
            assert_eq!(cloud_writes(&calls), [""; 0], "{drive:?} at {tenths}");
            assert_eq!(report.error.map(|failure| failure.kind), cancelled.first().map(|_| Kind::Aborted));
            world.heal();
            let error = world.run(destroy("web")).await.error;
            assert!(error.as_ref().is_none_or(|failure| failure.kind == Kind::UnknownStack), "{error:?}");
            assert_eq!(facts(&world), before, "{drive:?} at {tenths}");
        });
    }
}

#[test]
fn the_function_of_a_stopped_execution_writes_nothing_once_the_stack_is_free() {
    // While reads lag, a destroy sends its drain again and again, with no write to the ledger between.
    for tenths in (1..60).step_by(3) {
        simulate(tenths, Lags { groups: Lag::of(seconds(5)), ..Lags::default() }, async |world| {
            world.ok(apply(WEB)).await;
            let stopped = RunRequest { killed_after: Some(Duration::from_millis(100 * tenths)), ..destroy("web") };
            world.attempt(stopped.by(Drive::Workflow)).await;
            assert_eq!(world.process().engine().holder("web").await.unwrap(), None);
            assert_eq!(cloud_writes(&world.record(sleep(minutes(1))).await.1), [""; 0], "at {tenths}");
        });
    }
}

#[test]
fn a_killed_run_is_ended_and_one_that_has_ended_is_left_as_it_was() {
    simulate(1, lag_of(120), async |world| {
        assert_eq!(cancel(&world, "web").await.unwrap_err().kind, Kind::UnknownStack);
        world.attempt(RunRequest { killed_after: Some(seconds(10)), ..apply(WEB) }).await;
        assert_eq!(cancel(&world, "web").await.unwrap().cancelled.len(), 1);
        assert_eq!(world.process().engine().holder("web").await.unwrap(), None);

        world.ok(apply(WEB)).await;
        let (cancellation, calls) = world.record(cancel(&world, "web")).await;
        assert!(cancellation.unwrap().cancelled.is_empty() && !calls.iter().any(|call| call.is_write));
    });
}

#[test]
fn a_cancelled_destroy_reports_the_deletion_that_it_began_and_nothing_that_it_did_not() {
    for drive in DRIVES {
        calm(async |world| {
            world.ok(apply(&FULL.replace("job: { trust: [app] }", "job: { trust: [app], retain: true }"))).await;
            let cancelling = async {
                while count(&world, "autoscaling:DeleteAutoScalingGroup") == 0 {
                    sleep(Duration::from_millis(1)).await;
                }
                world.fail("autoscaling:DescribeAutoScalingGroups", usize::MAX, Fault::LostRequest);
                sleep(seconds(3)).await;
                cancel(&world, "web").await.unwrap()
            };
            let (report, _) = tokio::join!(world.run(destroy("web").by(drive)), cancelling);
            let (group, kept) = (&report.resources["groups.web"], &report.resources["roles.job"]);
            assert_eq!((group.status, group.change), (Status::Planned, Change::Delete));
            assert_eq!((kept.change, &kept.notes[..]), (Change::None, &[][..]));
        });
    }
}
