//! Going back to the spec of an earlier apply.

use crate::prelude::*;

fn version(number: usize) -> RunRequest {
    apply(&app_with("web", &format!("description: v{number}")))
}

fn held(world: &World) -> String {
    world.state().role("web-app").unwrap().description.clone().unwrap()
}

#[test]
fn by_default_it_is_the_successful_apply_before_the_last_and_a_repair_does_not_count() {
    for drive in DRIVES {
        calm(async |world| {
            is_refused(&world, rollback("web", None).by(drive), Kind::UnknownStack, "web").await;
            world.ok(version(1)).await;
            is_refused(&world, rollback("web", None).by(drive), Kind::UnknownRun, "no successful apply before").await;
            for request in [version(2), version(3), repair("web")] {
                world.ok(request.by(drive)).await;
            }
            for wanted in ["v2", "v3"] {
                world.ok(rollback("web", None).by(drive)).await;
                assert_eq!((held(&world).as_str(), world.status("web").await.drifted), (wanted, Some(false)));
            }
        });
    }
}

#[test]
fn after_an_apply_that_failed_or_was_killed_it_is_the_last_successful_one() {
    for (fault, is_repaired) in
        [(Fault::denied(), false), (Fault::denied(), true), (Fault::CrashAfter, false), (Fault::CrashAfter, true)]
    {
        calm(async |world| {
            world.ok(version(1)).await;
            world.ok(version(2)).await;
            let before = facts(&world);
            world.fail("kms:CreateAlias", 1, fault);
            world.attempt(apply(&format!("{}keys: {{ new: {{}} }}", app_with("web", "description: v3")))).await;
            assert_eq!(held(&world), "v3");
            if is_repaired {
                world.ok(repair("web")).await;
            }
            is_refused(&world, rollback("web", None), Kind::DestroyNotAllowed, "keys.new").await;
            world.ok(rollback("web", None).allowing_destroy()).await;
            assert_eq!(facts(&world).differences(&before), "");
        });
    }
}

#[test]
fn one_that_would_delete_a_group_needs_allow_destroy_and_then_means_the_same_spec() {
    calm(async |world| {
        world.ok(version(1)).await;
        let before = facts(&world);
        world.ok(apply(&api_with(&world, false, ""))).await;
        is_refused(&world, rollback("web", None), Kind::DestroyNotAllowed, "groups.api").await;
        world.ok(rollback("web", None).allowing_destroy()).await;
        assert_eq!(facts(&world).differences(&before), "");
    });
}

#[test]
fn to_names_any_of_the_last_25_successful_applies_and_no_other_run() {
    calm(async |world| {
        let mut runs = Vec::new();
        for number in 0..26 {
            runs.push(world.ok(version(number)).await.run);
        }
        let repaired = world.ok(repair("web")).await.run;
        let failed =
            world.run(apply(&app_with("web", "permissions_boundary: 'arn:aws:iam::aws:policy/Typo'"))).await.run;
        for run in [&runs[0], &repaired, &failed] {
            is_refused(&world, rollback("web", run.as_deref()), Kind::UnknownRun, "last 25 successful").await;
        }
        world.ok(rollback("web", runs[1].as_deref())).await;
        assert_eq!(held(&world), "v1");
        let kept = || world.state().ledger.keys().filter(|key| key.sort.starts_with("spec#")).count();
        assert_eq!(kept(), 25);
        world.ok(destroy("web")).await;
        assert_eq!(kept(), 0);
        is_refused(&world, rollback("web", None), Kind::UnknownRun, "no successful apply").await;
    });
}

#[test]
fn it_launches_the_image_that_the_parameter_stood_for_then() {
    calm(async |world| {
        let spec = api_with(&world, false, "").replace(EXISTING_IMAGE, &format!("'resolve:ssm:{IMAGE_PARAMETER}'"));
        world.ok(apply(&spec)).await;
        let first = world.launch_data("api");
        world.state().compute.parameters.insert(IMAGE_PARAMETER.into(), "ami-0bad0bad0bad0bad0".into());
        world.ok(apply(&spec)).await;
        assert_ne!(world.launch_data("api"), first);
        world.ok(rollback("web", None)).await;
        assert_eq!(world.launch_data("api"), first);
    });
}

#[test]
fn it_follows_a_renamed_id_back_and_replaces_nothing() {
    calm(async |world| {
        let spec = |id: &str, moved: &str| {
            apply(&format!(
                "name: web\nroles: {{ {id}: {{ trust: [ec2.amazonaws.com], {moved} }} }}\nkeys: {{ {id}: {{ {moved} }} }}"
            ))
        };
        for request in [spec("a", ""), spec("b", "moved_from: a"), spec("b", ""), spec("c", "moved_from: b")] {
            world.ok(request).await;
        }
        for request in [rollback("web", None), spec("b", "")] {
            assert_eq!(cloud_writes(&world.record(world.ok(request)).await.1), NO_WRITES);
        }
    });
}

#[test]
fn what_an_adopted_group_had_before_the_stack_named_it_goes_only_with_allow_destroy() {
    let action = |name: &str| format!("scheduled_actions: {{ {name}: {{ Recurrence: '0 20 * * *', MinSize: 1 }} }}");
    for drive in DRIVES {
        calm(async |world| {
            converge(&world, &api_with(&world, true, "")).await;
            let before = facts(&world);
            world.ok(apply(&api_with(&world, true, &action("ours")))).await;
            world.ok(rollback("web", None).by(drive)).await;
            assert_eq!(facts(&world).differences(&before), "");

            world.ok(apply(&api_with(&world, true, &format!("user_data: new, {}", action("theirs"))))).await;
            let lost = "launch.user_data, scheduled_actions.theirs";
            is_refused(&world, rollback("web", None).by(drive), Kind::DestroyNotAllowed, lost).await;
            world.ok(rollback("web", None).by(drive).allowing_destroy()).await;
            assert_eq!(api(&world).part(GroupPart::ScheduledAction, "theirs"), None);
        });
    }
}

#[test]
fn a_policy_that_an_adopted_role_had_is_not_taken_off_unasked() {
    let document = "{ Statement: [{ Effect: Allow, Action: 's3:*', Resource: '*' }] }";
    let cases = [
        (format!("inline_policies: {{ theirs: {document} }}"), Some("inline policy theirs")),
        (format!("managed_policies: ['{READ_ONLY}']"), Some(READ_ONLY)),
        (format!("inline_policies: {{ ours: {document} }}, managed_policies: ['{SSM}']"), None),
    ];
    for (fields, lost) in cases {
        calm(async |world| {
            let role = |fields: &str| format!("name: web\nroles: {{ app: {{ name: old, adopt: true, {fields} }} }}");
            ExistingRole::named("old").create(&world);
            converge(&world, &role("")).await;
            world.ok(apply(&role(&fields))).await;
            match lost {
                Some(lost) => drop(is_refused(&world, rollback("web", None), Kind::DestroyNotAllowed, lost).await),
                None => drop(world.ok(rollback("web", None)).await),
            }
        });
    }
}

/// An account with a role, a key and a group that uses both. Gives the spec that names all that they have.
async fn imported(world: &World) -> Value {
    let role = ExistingRole { profile: Some("app".into()), ..ExistingRole::named("app") }.create(world);
    let linked = world.existing_linked_role(Some("api"));
    let key = ExistingKey { users: vec![linked.clone()], ..ExistingKey::named("alias/disk") }.create(world);
    let group = ExistingGroup::named("api").with_profile("app").with_key(&key).with_linked_role(&linked);
    group.with_mix(false).create(world);
    world.existing_parts("api");
    let (cloud, arns) = (world.process().cloud(), [api(world).view.arn, role, key]);
    json!(Box::pin(iamready_core::engine::import(&cloud, "web", &arns)).await.unwrap().spec)
}

/// The spec with only the fields that it cannot do without, and the one at `kept`.
fn shortened(spec: &Value, kept: &str) -> String {
    let mut spec = spec.clone();
    for section in ["roles", "keys", "groups"] {
        for entry in spec[section].as_object_mut().unwrap().values_mut() {
            let is_needed = |field: &str| ["name", "alias", "adopt", "image", "instance_type"].contains(&field);
            let builds_on = [("groups.launch_template", "volumes"), ("groups.settings", "spot")];
            let is_kept = |field: &str| format!("{section}.{field}") == kept || builds_on.contains(&(kept, field));
            entry.as_object_mut().unwrap().retain(|field, _| is_needed(field) || is_kept(field));
        }
    }
    if kept == "groups.instance_profile" {
        spec["roles"]["app"]["instance_profile"] = true.into();
    }
    spec.to_string()
}

#[test]
fn whichever_field_a_spec_came_to_name_a_rollback_keeps_its_value_or_is_refused() {
    let spec = calm(async |world| imported(&world).await);
    let mut refused = Vec::new();
    for section in ["roles", "keys", "groups"] {
        for field in spec[section].as_object().unwrap().values().flat_map(|it| it.as_object().unwrap().keys()) {
            let named = format!("{section}.{field}");
            calm(async |world| {
                let (spec, before) = (imported(&world).await, facts(&world));
                for kept in ["", &named] {
                    world.ok(apply(&shortened(&spec, kept))).await;
                }
                let warned = notes(&world.plan(&shortened(&spec, "")).await).contains("had before the stack named it");
                let error = world.run(rollback("web", None)).await.error.map(|failure| failure.kind);
                assert_eq!(error, warned.then_some(Kind::DestroyNotAllowed), "{named}");
                assert_eq!(facts(&world).differences(&before), "", "{named}");
                refused.extend(error.map(|_| named.clone()));
            });
        }
    }
    for named in ["groups.volumes", "groups.instance_types", "groups.spot", "roles.inline_policies"] {
        assert!(refused.iter().any(|it| it == named), "{refused:?}");
    }
}

#[test]
fn one_refusal_names_all_that_allow_destroy_would_remove() {
    for drive in DRIVES {
        calm(async |world| {
            let mut spec = imported(&world).await;
            world.ok(apply(&shortened(&spec, ""))).await;
            spec["keys"]["new"] = json!({});
            world.ok(apply(&spec.to_string())).await;
            let refusal =
                is_refused(&world, rollback("web", None).by(drive), Kind::DestroyNotAllowed, "keys.new").await;
            for lost in ["inline policy theirs", "launch.volumes./dev/xvda.key", "launch.user_data", "lifecycle_hooks"]
            {
                assert_mentions(&refusal.message, lost);
            }
        });
    }
}

#[test]
fn a_volume_that_the_stack_added_goes_unasked_and_a_hooks_own_timeout_does_not() {
    calm(async |world| {
        let hook = |fields: &str| {
            let transition = "LifecycleTransition: 'autoscaling:EC2_INSTANCE_TERMINATING'";
            format!("lifecycle_hooks: {{ theirs: {{ {transition}, {fields} }} }}")
        };
        converge(&world, &api_with(&world, true, &hook(""))).await;
        let before = facts(&world);
        let volume = "volumes: [{ device: /dev/sdh, size_gb: 9 }]";
        world.ok(apply(&api_with(&world, true, &format!("{volume}, {}", hook(""))))).await;
        world.ok(rollback("web", None)).await;
        assert_eq!(facts(&world).differences(&before), "");

        world.ok(apply(&api_with(&world, true, &hook("HeartbeatTimeout: 77")))).await;
        is_refused(&world, rollback("web", None), Kind::DestroyNotAllowed, "lifecycle_hooks.theirs").await;
    });
}
