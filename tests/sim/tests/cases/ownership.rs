//! A stack removes only what it added, and only when no other stack needs it.

use crate::prelude::*;

/// A stack that attaches one policy to its own role and to an outsider's.
fn sharing(name: &str) -> String {
    format!(
        "name: {name}\nroles: {{ app: {{ trust: [lambda.amazonaws.com], managed_policies: ['{BASIC}'] }} }}\n\
         attachments: {{ logs: {{ role: '{}', policy: '{BASIC}' }} }}\n",
        role_arn("shared")
    )
}

async fn with_shared_role(world: &World) -> Facts {
    world.iam(plain_role("shared"));
    world.settle().await;
    facts(world)
}

#[test]
fn a_shared_pair_goes_with_its_last_claim_in_either_order() {
    for (drive, [first, last]) in DRIVES.into_iter().zip([["a", "b"], ["b", "a"]]) {
        calm(async |world| {
            let start = with_shared_role(&world).await;
            world.ok(apply(&sharing("a")).by(drive)).await;
            world.ok(apply(&sharing("b")).by(drive)).await;

            world.ok(destroy(first).by(drive)).await;
            assert!(is_attached(&world, "shared", BASIC) && is_attached(&world, &format!("{last}-app"), BASIC));
            world.ok(destroy(last).by(drive)).await;
            assert_eq!(facts(&world), start);
        });
    }
}

#[test]
fn a_pair_that_was_there_before_stays() {
    calm(async |world| {
        with_shared_role(&world).await;
        world.iam(attach("shared", BASIC));
        world.ok(apply(&sharing("a"))).await;
        world.ok(destroy("a")).await;
        assert!(is_attached(&world, "shared", BASIC));
    });
}

#[test]
fn a_destroy_that_races_another_stacks_apply_never_takes_its_pair() {
    for seed in 0..120 {
        let lags = Lags::default().with_stale_reads(Lag::between(seconds(0), seconds(seed % 3)));
        simulate(seed, lags, async |world| {
            let start = with_shared_role(&world).await;
            world.ok(apply(&sharing("a"))).await;
            world.settle().await;
            let after = async |delay: u64, request| {
                sleep(seconds(delay) / 1000).await;
                world.ok(request).await
            };
            tokio::join!(after(300, destroy("a")), after(seed * 6, apply(&sharing("b"))));
            assert!(is_attached(&world, "shared", BASIC), "seed {seed}\n{}", world.trace());
            world.ok(destroy("b")).await;
            assert_eq!(facts(&world), start, "seed {seed}\n{}", world.trace());
        });
    }
}

#[test]
fn a_detach_that_a_killed_run_left_half_done_does_not_block_another_stack() {
    for fault in [Fault::Crash, Fault::CrashAfter] {
        calm(async |world| {
            with_shared_role(&world).await;
            world.ok(apply(&sharing("a"))).await;
            let mut fault = Some(fault);
            world.inject(move |call| fault.take_if(|_| call.is_write && call.target.starts_with("shared ")));
            assert!(world.attempt(destroy("a")).await.report.is_none());

            world.ok(apply(&sharing("b"))).await;
            world.ok(destroy("a")).await;
            assert!(is_attached(&world, "shared", BASIC));
        });
    }
}

#[test]
fn renaming_an_attachment_or_moving_it_to_another_stack_detaches_nothing() {
    calm(async |world| {
        with_shared_role(&world).await;
        world.ok(apply(&sharing("a"))).await;
        world.ok(apply(&sharing("a").replace("logs:", "renamed:"))).await;
        world.ok(apply(&sharing("b"))).await;
        world.ok(apply(sharing("a").split("attachments").next().unwrap())).await;
        assert_eq!(count(&world, "iam:DetachRolePolicy"), 0);
    });
}

#[test]
fn an_attachment_that_shows_only_after_it_was_detached_is_not_taken_for_an_outsiders() {
    simulate(1, Lags { iam: Lag::of(seconds(50)), ..Lags::default() }, async |world| {
        with_shared_role(&world).await;
        sleep(minutes(1)).await;
        world.fails(apply(&format!("timeout: 40s\n{}", sharing("a"))), Kind::TimedOut).await;
        world.ok(destroy("a")).await;
        sleep(seconds(15)).await;
        world.ok(apply(&sharing("b"))).await;
        world.ok(destroy("b")).await;
        assert!(!is_attached(&world, "shared", BASIC));
    });
}

#[test]
fn what_an_outsider_attaches_just_after_a_destroy_outlasts_the_next_stack() {
    calm(async |world| {
        with_shared_role(&world).await;
        world.ok(apply(&sharing("a"))).await;
        world.ok(destroy("a")).await;
        world.iam(attach("shared", BASIC));
        world.ok(apply(&sharing("b"))).await;
        world.ok(destroy("b")).await;
        assert!(is_attached(&world, "shared", BASIC));
    });
}

#[test]
fn a_service_linked_role_that_two_stacks_name_goes_with_the_last() {
    calm(async |world| {
        for name in ["a", "b"] {
            world.ok(apply(&WEB.replace("name: web", &format!("name: {name}")))).await;
        }
        world.ok(destroy("a")).await;
        assert!(world.state().role(FLEET).is_some());
        world.ok(destroy("b")).await;
        assert!(world.state().role(FLEET).is_none());
    });
}

/// Leaves the cloud with everything in [`FULL`], and the ledger with nothing.
async fn made_by_someone_else(world: &World) {
    let theirs = FULL
        .replace("name: web\n", "name: theirs\n")
        .replace("  logs:\n", "  logs:\n    name: web-logs\n")
        .replace("  app:\n", "  app:\n    name: web-app\n")
        .replace("job: {", "job: { name: web-job,")
        .replace("disk: {", &format!("disk: {{ alias: {DISK},"))
        .replace("  web:\n", "  web:\n    name: web-web\n");
    world.ok(apply(&theirs)).await;
    world.state().ledger.clear();
    world.settle().await;
}

/// One resource each, under a name that [`made_by_someone_else`] has taken.
fn clashing(fields: &str) -> [String; 4] {
    [
        app_with(fields),
        format!("name: web\npolicies: {{ logs: {{ document: {}, {fields} }} }}", allowing("logs:PutLogEvents")),
        format!("name: web\nkeys: {{ disk: {{ {fields} }} }}"),
        format!("name: web\ngroups: {{ web: {{ image: ami-0123456789abcdef0, instance_type: t3.micro, {fields} }} }}"),
    ]
}

#[test]
fn a_name_that_someone_else_holds_is_refused_and_survives_a_destroy() {
    for yaml in clashing("") {
        calm(async |world| {
            made_by_someone_else(&world).await;
            let (failure, mut calls) = world.record(world.fails(apply(&yaml), Kind::NameTaken)).await;
            assert_mentions(&failure.message, "choose another name");
            calls.extend(world.record(world.run(destroy("web"))).await.1);
            assert_eq!(cloud_writes(&calls), [""; 0]);
        });
    }
}

#[test]
fn a_name_taken_a_moment_ago_is_refused_although_reads_miss_it() {
    simulate(1, Lags::default().with_stale_reads(Lag::of(seconds(30))), async |world| {
        world.iam(plain_role("web-app"));
        let before = world.state().role("web-app").cloned();
        world.fails(apply(&app_with(&format!("managed_policies: ['{BASIC}']"))), Kind::NameTaken).await;
        world.ok(destroy("web")).await;
        assert_eq!(world.state().role("web-app").cloned(), before);
    });
}

#[test]
fn two_stacks_that_want_one_name_at_once_do_not_share_it() {
    for seed in 0..20 {
        simulate(seed, Lags::default().with_stale_reads(Lag::of(seconds(seed % 3))), async |world| {
            let [a, b] = ["a", "b"].map(|name| apply(&app_with("name: one").replace("web", name)));
            let (a, b) = tokio::join!(world.run(a), world.run(b));
            let (winner, loser) = if a.error.is_none() { (a, b) } else { (b, a) };
            assert_eq!((winner.status, loser.error.unwrap().kind), (Status::Ready, Kind::NameTaken));
            world.run(destroy(&loser.stack)).await;
            assert!(world.state().role("one").is_some());
        });
    }
}

#[test]
fn what_was_adopted_is_kept_at_destroy() {
    calm(async |world| {
        world.iam(plain_role("web-app"));
        let theirs = outside_key(&world, DISK);
        let yaml = app_with("adopt: true, tags: { team: ours }") + "keys: { disk: { adopt: true, users: [app] } }";
        let report = world.ok(apply(&yaml)).await;
        assert_eq!(report.resources["keys.disk"].arn, Some(theirs));
        assert!(facts(&world).has("role web-app is tagged team=ours"));

        world.ok(destroy("web")).await;
        assert!(world.state().role("web-app").is_some());
        assert_eq!(key(&world, DISK).view.state, KeyState::Enabled);
    });
}

#[test]
fn what_was_adopted_goes_at_destroy_if_it_is_not_retained() {
    calm(async |world| {
        let start = facts(&world);
        world.iam(plain_role("web-app"));
        outside_key(&world, DISK);
        let fields = "adopt: true, retain: false";
        world.ok(apply(&(app_with(fields) + &format!("keys: {{ disk: {{ {fields} }} }}")))).await;
        world.ok(destroy("web")).await;
        assert_eq!(facts(&world), start);
    });
}

#[test]
fn what_is_retained_stays_whole_and_can_be_adopted_by_another_stack() {
    for (retained, adopting) in clashing("retain: true").into_iter().zip(clashing("adopt: true")) {
        calm(async |world| {
            world.ok(apply(&retained)).await;
            let applied = facts(&world);
            world.ok(destroy("web")).await;
            assert_eq!(facts(&world), applied);

            let name = ["app", "logs", "web"].into_iter().find(|id| retained.contains(&format!(" {id}: {{")));
            let name = name.map_or(format!("alias: {DISK}"), |id| format!("name: web-{id}"));
            world
                .ok(apply(&adopting.replace("name: web", "name: heir").replace("adopt:", &format!("{name}, adopt:"))))
                .await;
            assert_eq!(facts(&world), applied);
        });
    }
}

#[test]
fn a_retained_role_keeps_its_policies() {
    calm(async |world| {
        world
            .ok(apply(&app_with(&format!("retain: true, instance_profile: true, managed_policies: ['{BASIC}']"))))
            .await;
        let applied = facts(&world);
        world.ok(destroy("web")).await;
        assert_eq!(facts(&world), applied);
    });
}

#[test]
fn what_another_stack_owns_cannot_be_adopted() {
    calm(async |world| {
        world.ok(apply(&app_with(""))).await;
        let rival = app_with("name: web-app, adopt: true").replacen("web", "rival", 1);
        assert_mentions(&world.fails(apply(&rival), Kind::NameTaken).await.message, "web");
    });
}
