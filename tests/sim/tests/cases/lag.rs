//! Lag, in its many clothes.

use crate::prelude::*;

#[test]
fn plain_calls_fail_under_the_lag_that_one_apply_gets_through() {
    for drive in DRIVES {
        simulate(1, lag_of(8), async |world| {
            let linked = IamWrite::CreateServiceLinkedRole { service: AUTOSCALING.into(), suffix: Some("x".into()) };
            let policy = key_policy_for(&world.iam(linked).arn.unwrap());
            let create = KmsWrite::CreateKey { policy, description: String::new(), tags: Default::default() };
            let refused = world.process().cloud().kms.write(&create).await.unwrap_err();
            assert_mentions(&refused.message, "invalid principals");

            let report = world.ok(apply(WEB).by(drive)).await;
            assert_eq!(report.status, Status::Ready);
            assert_eq!(group(&world, "web-web").view.in_service, 1);
        });
    }
}

#[test]
fn a_consumer_is_called_within_a_tenth_of_the_lag_after_it_catches_up() {
    for lag in [0, 2, 5, 10, 20, 45] {
        let lags = Lags { launches: Lag::default(), ..lag_of(lag) };
        simulate(lag, Conditions { latency: Lag::of(seconds(1) / 100), ..lags.into() }, async |world| {
            let (_, calls) = world.record(world.ok(apply(WEB))).await;
            let done =
                |operation| calls.iter().find(|call| call.operation == operation && call.succeeded()).unwrap().at;
            let took = done("autoscaling:CreateAutoScalingGroup") - done("iam:CreateServiceLinkedRole");
            assert!(took <= lag * 1100 + 500, "{took} ms at a lag of {lag} s\n{}", world.trace());
        });
    }
}

#[test]
fn nothing_depends_on_a_role_until_iam_shows_it() {
    simulate(1, Lags { iam: Lag::of(seconds(8)), ..Lags::default() }, async |world| {
        let (_, calls) = world.record(world.ok(apply(WEB))).await;
        let first = |operation| calls.iter().find(|call| call.operation == operation).unwrap().at;
        assert!(first("kms:CreateKey") >= first("iam:CreateServiceLinkedRole") + 8000);
    });
}

#[test]
fn a_role_is_ready_only_when_all_its_parts_read_back() {
    let yaml = app_with(&format!(
        "managed_policies: [logs, '{BASIC}'], inline_policies: {{ read: {} }}, instance_profile: true",
        allowing("s3:GetObject")
    )) + &format!("policies: {{ logs: {{ document: {} }} }}", allowing("logs:PutLogEvents"));
    simulate(1, Lags { iam: Lag::of(seconds(30)), ..Lags::default() }, async |world| {
        world.ok(apply(&yaml)).await;
        let state = world.state();
        assert_eq!(state.iam_facts(state.now - 30_000), state.iam_facts(state.now));
        assert_eq!(state.role("web-app").unwrap().attached.len(), 2);
    });
}

#[test]
fn replicas_that_flicker_are_waited_out() {
    for seed in 0..20 {
        let flicker = Lag::between(seconds(0), seconds(20));
        simulate(seed, Lags::consumers(flicker).with_stale_reads(flicker), async |world| {
            world.ok(apply(FULL).by(DRIVES[seed as usize % 2])).await;
            assert_eq!(group(&world, "web-web").view.in_service, 1);
        });
    }
}

#[test]
fn a_malformed_policy_error_without_a_message_is_lag() {
    calm(async |world| {
        world.fail("kms:CreateKey", 3, Fault::Refuse("MalformedPolicyDocumentException", String::new()));
        world.ok(apply(WEB)).await;
        assert_eq!(count(&world, "kms:CreateKey"), 4);
    });
}

#[test]
fn a_profile_that_is_refused_and_then_seen_without_its_role_is_waited_for() {
    simulate(1, Lags { ec2: Lag::of(seconds(60)), ..Lags::default() }, async |world| {
        world.fail("iam:AddRoleToInstanceProfile", 12, Fault::Throttle);
        world.ok(apply(FULL)).await;
        let state = world.state();
        let accepted = state.compute.groups.past("web-web")[0].0;
        assert_eq!(state.sees_profile("web-app", accepted - 60_000), Ok(()));
    });
}

#[test]
fn a_first_launch_may_fail_for_a_minute_and_heal() {
    simulate(1, Lags { launches: Lag::of(seconds(66)), ..Lags::default() }, async |world| {
        world.ok(apply(FULL)).await;
        assert_mentions(&world.state().compute.activities["web-web"][0].status_message, "Authentication Failure");
        assert_eq!(group(&world, "web-web").view.in_service, 1);
    });
}

#[test]
fn a_launch_that_keeps_failing_ends_with_the_reason() {
    let launch_failure = Some("We currently do not have sufficient t3.micro capacity.".into());
    simulate(1, Conditions { launch_failure, ..Conditions::default() }, async |world| {
        let failure = world.fails(apply(WEB), Kind::LaunchFailed).await;
        assert_mentions(&failure.cause.unwrap().message, "sufficient t3.micro capacity");

        // The failed launches of the earlier run do not count against the next.
        world.state().conditions.launch_failure = None;
        world.ok(apply(WEB)).await;
    });
}

#[test]
fn a_lag_of_over_five_minutes_is_waited_out() {
    simulate(1, lag_of(7 * 60), async |world| assert_eq!(world.ok(apply(WEB)).await.status, Status::Ready));
}

#[test]
fn a_timeout_shows_the_last_error_and_the_next_apply_goes_on() {
    for drive in DRIVES {
        simulate(1, lag_of(300), async |world| {
            let started = world.clock.now();
            let failure = world.fails(apply(&format!("{WEB}timeout: 90s")).by(drive), Kind::TimedOut).await;
            assert!((90..100).contains(&world.since(started).as_secs()), "{:?}", world.since(started));
            assert_eq!(failure.resource.as_deref(), Some("keys.disk"));
            assert_mentions(&failure.cause.unwrap().message, "invalid principals");

            world.ok(apply(WEB).by(drive)).await;
            assert_eq!(count(&world, "iam:CreateServiceLinkedRole"), 1);
        });
    }
}

#[test]
fn a_timeout_at_the_gate_shows_why_the_reads_failed() {
    calm(async |world| {
        let mut attached = false;
        world.inject(move |call| {
            attached |= call.operation == "iam:AttachRolePolicy";
            (attached && call.operation == "iam:ListAttachedRolePolicies").then_some(Fault::Throttle)
        });
        let yaml = app_with(&format!("managed_policies: ['{BASIC}'], timeout: 30s"));
        assert_eq!(world.fails(apply(&yaml), Kind::TimedOut).await.cause.unwrap().code, "Throttling");
    });
}

#[test]
fn the_partition_is_the_callers() {
    simulate_in("aws-cn", "cn-north-1", 1, lag_of(3), async |world| {
        let report = world.ok(apply(&FULL.replace("arn:aws:", "arn:aws-cn:"))).await;
        assert!(report.resources.values().flat_map(|it| &it.arn).all(|arn| arn.starts_with("arn:aws-cn:")));
        assert!(facts(&world).has(&format!("key {DISK} is administered by arn:aws-cn:iam::{ACCOUNT}:root")));
        world.ok(destroy("web")).await;
    });
}

#[test]
fn a_group_that_flickers_out_of_sight_while_half_set_up_is_asked_for_whole() {
    let yaml = format!("{WEB}    target_groups: ['arn:aws:elasticloadbalancing:{REGION}:{ACCOUNT}:targetgroup/a/1']");
    for seed in 0..12 {
        simulate(seed, Lags { groups: Lag::between(seconds(0), seconds(5)), ..Lags::default() }, async |world| {
            world.fail("autoscaling:CreateAutoScalingGroup", 1, Fault::LostReply);
            world.fail("autoscaling:AttachLoadBalancerTargetGroups", 3, Fault::ServerError);
            world.ok(apply(&yaml)).await;
            assert_eq!(group(&world, "web-web").view.target_groups.len(), 1);
        });
    }
}
