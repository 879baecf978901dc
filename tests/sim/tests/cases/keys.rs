//! CreateKey cannot be repeated safely, and a key's deletion can only be scheduled.

use crate::prelude::*;

fn keys_made(world: &World) -> usize {
    world.state().calls.iter().filter(|call| call.operation == "kms:CreateKey" && call.succeeded()).count()
}

fn live_keys(world: &World) -> usize {
    let state = world.state();
    let ours = state.kms.keys.all().filter(|(_, key)| key.tags.contains_key("iamready:stack"));
    ours.filter(|(_, key)| key.view.state != KeyState::PendingDeletion).count()
}

#[test]
fn an_interrupted_create_key_leaves_exactly_one_key() {
    let crashes = [Fault::Crash, Fault::CrashAfter, Fault::Pause(minutes(10))];
    for (fault, drive) in Fault::PASSING.into_iter().chain(crashes).flat_map(|f| DRIVES.map(|drive| (f.clone(), drive)))
    {
        simulate(1, lag_of(0).with_stale_reads(Lag::between(seconds(2), seconds(8))), async |world| {
            world.fail("kms:CreateKey", 1, fault.clone());
            world.attempt(apply(WEB).by(drive)).await;
            world.ok(apply(WEB).by(drive)).await;
            assert_eq!(keys_made(&world), 1, "{fault:?} {drive:?}\n{}", world.trace());
        });
    }
}

#[test]
fn a_twin_that_surfaces_after_the_search_is_scheduled_for_deletion_by_a_later_run() {
    for later in [apply(WEB), destroy("web")] {
        simulate(1, Lags { key_listing: Lag::of(minutes(15)), ..Lags::default() }, async |world| {
            world.fail("kms:CreateKey", 1, Fault::LostReply);
            world.ok(apply(WEB)).await;
            assert_eq!(live_keys(&world), 2);

            world.settle().await;
            let kept = usize::from(world.ok(later).await.status == Status::Ready);
            assert_eq!(live_keys(&world), kept);
        });
    }
}

#[test]
fn destroy_finds_a_key_whose_maker_was_killed() {
    simulate(1, lag_of(0).with_stale_reads(Lag::of(seconds(8))), async |world| {
        world.fail("kms:CreateKey", 1, Fault::CrashAfter);
        assert!(world.attempt(apply(WEB)).await.report.is_none());
        world.ok(destroy("web")).await;
        assert_eq!((keys_made(&world), live_keys(&world)), (1, 0));
    });
}

#[test]
fn a_fresh_key_that_kms_cannot_find_yet_is_not_made_again() {
    simulate(1, Lags { keys: Lag::of(minutes(3)), ..Lags::default() }, async |world| {
        world.ok(apply(WEB)).await;
        assert_eq!(keys_made(&world), 1);
        assert!(key(&world, DISK).rotation);
    });
}

#[test]
fn a_generated_policy_leaves_administration_but_not_use_to_the_account() {
    calm(async |world| {
        world.ok(apply(WEB)).await;
        let (policy, root) = (key(&world, DISK).policy, format!("arn:aws:iam::{ACCOUNT}:root"));
        let admitted = ["kms:PutKeyPolicy", "kms:ScheduleKeyDeletion", "kms:Decrypt", "kms:Encrypt"]
            .map(|action| world.state().admits(&policy, &root, action));
        assert_eq!(admitted, [true, true, false, false]);
    });
}

#[test]
fn destroy_schedules_the_deletion_thirty_days_ahead_unless_told_otherwise() {
    for (setting, days) in [("", 30), ("\n    deletion_window_days: 7", 7)] {
        calm(async |world| {
            world.ok(apply(&WEB.replace("[fleet]", &format!("[fleet]{setting}")))).await;
            let id = key(&world, DISK).view.id;
            world.ok(destroy("web")).await;
            sleep(minutes(days * 24 * 60 - 5)).await;
            assert_eq!(key(&world, &id).view.state, KeyState::PendingDeletion);
            sleep(minutes(10)).await;
            assert!(world.state().key(&id).is_none());
        });
    }
}

#[test]
fn applying_again_within_the_window_restores_the_same_key() {
    for seed in 0..10 {
        let flicker = Lag::between(seconds(0), seconds(seed));
        simulate(seed, Lags::consumers(flicker).with_stale_reads(flicker), async |world| {
            world.ok(apply(WEB)).await;
            let (before, id) = (facts(&world), key(&world, DISK).view.id);
            world.ok(destroy("web")).await;
            world.ok(apply(WEB)).await;
            assert_eq!((facts(&world), key(&world, DISK).view.id), (before, id));
        });
    }
}

#[test]
fn applying_again_after_the_window_makes_a_new_key() {
    calm(async |world| {
        world.ok(apply(WEB)).await;
        let before = facts(&world);
        world.ok(destroy("web")).await;
        sleep(minutes(31 * 24 * 60)).await;
        world.ok(apply(WEB)).await;
        assert_eq!((facts(&world), keys_made(&world)), (before, 2));
    });
}

#[test]
fn a_crash_after_the_alias_does_not_make_the_key_look_like_someone_elses() {
    simulate(1, Lags { key_listing: Lag::of(minutes(5)), ..Lags::default() }, async |world| {
        world.fail("kms:CreateAlias", 1, Fault::CrashAfter);
        world.ok(apply(WEB).by(Drive::Workflow)).await;
        assert_eq!(keys_made(&world), 1);
    });
}

#[test]
fn a_restored_key_loses_what_the_spec_has_dropped_meanwhile() {
    calm(async |world| {
        world.ok(apply("name: web\nkeys: { disk: { description: old, tags: { tier: gold } } }")).await;
        world.ok(destroy("web")).await;
        world.ok(apply("name: web\nkeys: { disk: {} }")).await;
        let key = key(&world, DISK);
        assert_eq!((key.view.description.as_str(), key.tags.get("tier"), keys_made(&world)), ("", None, 1));
    });
}
