//! An adopted group goes on using keys that its spec does not name.

use crate::prelude::*;

const NEW_ROLE: &str = "roles: { new: { service_linked: autoscaling.amazonaws.com, suffix: new } }\n";
const ITS_KEY: &str = "keys: { disk: { alias: alias/disk, adopt: true } }\n";

#[test]
fn a_new_role_gets_the_stacks_key_and_keeps_it_when_the_spec_drops_either() {
    for later in [adopting("") + ITS_KEY, adopting("service_linked_role: new") + NEW_ROLE] {
        calm(async |world| {
            furnished(&world).create(&world);
            converge(&world, &(adopting("service_linked_role: new") + NEW_ROLE + ITS_KEY)).await;
            assert_eq!(world.launch_problem("api"), None);
            converge(&world, &later).await;
            assert_eq!(world.launch_problem("api"), None, "{later}");
        });
    }
}

#[test]
fn a_group_on_latest_does_not_get_a_new_key_and_a_new_role_at_once() {
    calm(async |world| {
        ExistingGroup { launched_by: LaunchedBy::Latest, ..ExistingGroup::named("api") }.create(&world);
        let volume = "volumes: [{ device: /dev/sdh, size_gb: 10, key: data }]";
        let both = adopting(&format!("{volume}, service_linked_role: new")) + "keys: { data: {} }\n" + NEW_ROLE;
        is_refused(&world, &both, Kind::ImmutableField, "change one in each apply").await;
        converge(&world, &(adopting(volume) + "keys: { data: {} }\n")).await;
        converge(&world, &both).await;
        assert_eq!(world.launch_problem("api"), None);
    });
}

#[test]
fn a_group_on_latest_is_refreshed_although_the_reply_to_its_new_version_was_lost() {
    calm(async |world| {
        ExistingGroup { launched_by: LaunchedBy::Latest, ..ExistingGroup::named("api") }.create(&world);
        world.fail("ec2:CreateLaunchTemplateVersion", 1, Fault::LostReply);
        let (_, writes) = converge(&world, &adopting("user_data: hi, instance_refresh: true")).await;
        assert_eq!(writes.iter().filter(|it| **it == "autoscaling:StartInstanceRefresh").count(), 1);
    });
}

#[test]
fn naming_the_rotation_that_a_key_has_sends_nothing_and_so_keeps_its_period() {
    calm(async |world| {
        ExistingKey::named("alias/disk").create(&world);
        let adopting = format!("name: web\n{ITS_KEY}");
        assert_eq!(world.plan(&adopting).await.resources["keys.disk"].notes, ["alias/disk exists, and is adopted"]);
        world.ok(apply(&adopting)).await;
        let named = format!("name: web\n{}", ITS_KEY.replace("adopt", "rotation: true, adopt"));
        assert_eq!(converge(&world, &named).await.1, [""; 0]);
    });
}

#[test]
fn a_plan_shows_the_statements_that_a_key_loses_when_it_is_handed_back() {
    calm(async |world| {
        ExistingKey::named("alias/disk").create(&world);
        let role = "name: web\nroles: { app: { trust: [ecs.amazonaws.com] } }\n";
        converge(&world, &format!("{role}{}", ITS_KEY.replace("adopt", "users: [app], adopt"))).await;
        let (shown, writes) = converge(&world, role).await;
        assert_eq!(shown, ["managed", "policy"]);
        assert_eq!(writes, ["kms:PutKeyPolicy", "kms:UntagResource"]);
    });
}

#[test]
fn rotation_is_turned_off_on_a_key_that_comes_back_from_pending_deletion() {
    calm(async |world| {
        let spec = |rotation: bool| apply(&format!("name: web\nkeys: {{ disk: {{ rotation: {rotation} }} }}"));
        let arn = world.ok(spec(true)).await.resources["keys.disk"].arn.clone().unwrap();
        let key = arn.rsplit('/').next().unwrap().into();
        world.kms(iamready_core::cloud::KmsWrite::ScheduleKeyDeletion { key, days: 30 });
        tokio::time::sleep(minutes(40)).await;
        let (_, calls) = world.record(world.ok(spec(false))).await;
        assert_eq!(cloud_writes(&calls), ["kms:CancelKeyDeletion", "kms:EnableKey", "kms:DisableKeyRotation"]);
    });
}

const KEY_ALONE: &str = "name: web\ntimeout: 1h\nkeys: { disk: {} }\n";

fn retained_as(role: &str) -> RunRequest {
    apply(&format!(
        "{KEY_ALONE}roles: {{ {role}: {{ service_linked: autoscaling.amazonaws.com, suffix: {role} }} }}\n\
         groups: {{ api: {{ image: {EXISTING_IMAGE}, instance_type: {EXISTING_TYPE}, retain: true, \
         service_linked_role: {role}, volumes: [{{ device: /dev/xvda, key: disk }}] }} }}"
    ))
}

#[test]
fn a_stale_read_of_a_retained_group_does_not_put_its_deleted_role_back_into_the_key() {
    for seed in 0..12 {
        simulate(seed, Lags { groups: Lag::between(seconds(0), minutes(10)), ..Lags::default() }, async |world| {
            world.ok(retained_as("green")).await;
            world.settle().await;
            world.ok(retained_as("blue")).await;
            world.ok(apply(KEY_ALONE)).await;
            assert_eq!(world.launch_problem("web-api"), None);
        });
    }
}

#[test]
fn a_role_that_was_deleted_and_made_again_keeps_the_key_of_its_retained_group() {
    calm(async |world| {
        for request in ["blue", "green", "blue"].map(retained_as).into_iter().chain([KEY_ALONE; 2].map(apply)) {
            world.ok(request).await;
            assert_eq!(world.launch_problem("web-api"), None);
        }
    });
}
