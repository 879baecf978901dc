//! An edit changes what it names, and dropping a field undoes no more than that.

use crate::prelude::*;

const MADE: &str =
    "name: web\ngroups:\n  api: { name: api, image: ami-0aaaaaaaaaaaaaaaa, instance_type: m5.large, FIELDS }";
const ROOT: &str = "/LaunchTemplate/BlockDeviceMappings/0/Ebs";

fn set(settings: &mut Value, pointer: &str, value: Value) {
    let (parent, name) = pointer.rsplit_once('/').unwrap();
    settings.pointer_mut(parent).unwrap()[name] = value;
    *settings = without_blanks(settings.take());
}

#[test]
fn each_edit_of_an_adopted_group_changes_one_setting_and_the_plan_shows_that_one() {
    let edits = [
        ("user_data: hi", "launch.user_data", "/LaunchTemplate/UserData".into(), json!("aGk=")),
        ("user_data: ''", "launch.user_data", "/LaunchTemplate/UserData".into(), Value::Null),
        (
            "require_imdsv2: true",
            "launch.require_imdsv2",
            "/LaunchTemplate/MetadataOptions/HttpTokens".into(),
            json!("required"),
        ),
        (
            "security_groups: [sg-1]",
            "launch.security_groups",
            "/LaunchTemplate/SecurityGroupIds".into(),
            json!(["sg-1"]),
        ),
        ("volumes: [{ device: /dev/xvda, size_gb: 50 }]", "launch.volumes", format!("{ROOT}/VolumeSize"), json!(50)),
        ("volumes: [{ device: /dev/xvda, type: gp2 }]", "launch.volumes", format!("{ROOT}/VolumeType"), json!("gp2")),
        ("size: { max: 12 }", "size.max", "/MaxSize".into(), json!(12)),
        ("size: { min: 2 }", "size.min", "/MinSize".into(), json!(2)),
        ("size: { desired: 6 }", "size.desired", "/DesiredCapacity".into(), json!(6)),
        ("subnets: [subnet-1]", "subnets", "/VPCZoneIdentifier".into(), json!("subnet-1")),
    ];
    for (launched_by, is_mixed) in VERSIONED.into_iter().zip([false, true, false]) {
        for (at_once, (fields, planned, pointer, value)) in [true, false].into_iter().cycle().zip(edits.clone()) {
            calm(async |world| {
                let api = ExistingGroup { launched_by, ..furnished(&world) };
                if is_mixed { api.with_mix(true) } else { api }.create(&world);
                let (mut expected, before) = (settings(&world, "api"), launch(&world, "api"));
                let mut spec = adopting(fields);
                if !at_once {
                    converge(&world, &adopting("")).await;
                    spec = spec.replace("adopt: true, ", "");
                }
                let (shown, _) = converge(&world, &spec).await;
                set(&mut expected, &pointer, value);
                assert_eq!((settings(&world, "api"), world.instances_ended("api")), (expected, 0), "{fields}");

                // Only a number can name the new version of a template whose default stays.
                let is_pinned = launched_by == LaunchedBy::Default && planned.starts_with("launch");
                let mut planned = [planned, "launch.version"][..=usize::from(is_pinned)].to_vec();
                planned.sort();
                assert_eq!(shown, planned);
                let after = launch(&world, "api");
                assert_eq!(after.template_id, before.template_id);
                assert_eq!(after.version.starts_with('$'), before.version.starts_with('$') && !is_pinned);
            });
        }
    }
}

#[test]
fn dropping_a_field_unsets_that_alone_even_when_reads_are_stale() {
    let volumes = "volumes: [{ device: /dev/xvda, type: gp3, iops: 4000 }, { device: /dev/sdh, size_gb: 9 }]";
    for (seed, launched_by) in (0..12).zip(VERSIONED.into_iter().cycle()) {
        simulate(seed, Lags::default().with_stale_reads(Lag::between(seconds(0), seconds(20))), async |world| {
            ExistingGroup { launched_by, ..furnished(&world) }.create(&world);
            world.settle().await;
            let mut expected = settings(&world, "api");
            let named = format!("user_data: hi, size: {{ max: 12 }}, spot: {{ percent: 50 }}, {volumes}");
            for spec in [adopting(&named), adopting("volumes: [{ device: /dev/xvda, type: gp3 }]")] {
                world.ok(apply(&spec)).await;
            }
            world.ok(apply(&with_new_image(&adopting("volumes: [{ device: /dev/xvda, type: gp3 }]")))).await;
            set(&mut expected, "/LaunchTemplate/UserData", Value::Null);
            set(&mut expected, "/LaunchTemplate/ImageId", NEW_IMAGE.into());
            set(&mut expected, "/MaxSize", 12.into());
            assert_eq!(settings(&world, "api"), expected, "seed {seed}");
        });
    }
}

#[test]
fn a_field_that_was_never_written_is_not_unset_when_it_is_dropped() {
    calm(async |world| {
        furnished(&world).create(&world);
        let before = settings(&world, "api");
        world.fail("autoscaling:UpdateAutoScalingGroup", 100, Fault::denied());
        let named = adopting("user_data: hi, volumes: [{ device: /dev/xvda, size_gb: 50 }]");
        world.fails(apply(&named), Kind::AccessDenied).await;
        world.heal();
        converge(&world, &adopting("")).await;
        assert_eq!(settings(&world, "api"), before);
    });
}

#[test]
fn a_mix_keeps_its_strategies_and_whichever_of_its_types_and_shares_the_spec_leaves_out() {
    const MIX: &str = "/MixedInstancesPolicy";
    for weighted in [false, true] {
        calm(async |world| {
            ExistingGroup::named("api").with_mix(weighted).create(&world);
            let mut expected = settings(&world, "api");
            let spec = adopting("spot: { percent: 80, on_demand_base: 1 }");
            converge(&world, &spec).await;
            set(&mut expected, &format!("{MIX}/InstancesDistribution/OnDemandPercentageAboveBaseCapacity"), 20.into());
            assert_eq!(settings(&world, "api"), expected);
            if !weighted {
                converge(&world, &spec.replace(EXISTING_TYPE, "c5.large")).await;
                set(&mut expected, &format!("{MIX}/LaunchTemplate/Overrides/0/InstanceType"), "c5.large".into());
                set(&mut expected, "/LaunchTemplate/InstanceType", "c5.large".into());
                assert_eq!(settings(&world, "api"), expected);
            }
        });
    }
}

#[test]
fn a_group_that_the_stack_made_keeps_what_someone_has_set_by_hand() {
    calm(async |world| {
        ExistingRole::named("app").create(&world);
        let profile = format!("instance_profile: 'arn:aws:iam::{ACCOUNT}:instance-profile/app-profile'");
        converge(&world, &MADE.replace("FIELDS", &format!("user_data: hi, {profile}"))).await;
        let id = launch(&world, "api").template_id;
        let theirs = json!({ "KeyName": "ops", "SecurityGroupIds": ["sg-1"], "BlockDeviceMappings": ExistingGroup::named("").data["BlockDeviceMappings"] });
        world.by_hand(|state| state.create_template_version(&id, theirs, Some(1)));
        let template = json!({ "LaunchTemplateId": id, "Version": "2" });
        let moved = json!({ "LaunchTemplate": template, "MaxSize": 9, "VPCZoneIdentifier": "subnet-1" });
        world.by_hand(|state| state.update_group("api", &moved));
        assert_eq!(world.status("web").await.drifted, Some(false));

        let mut expected = settings(&world, "api");
        converge(&world, &MADE.replace("FIELDS", "size: { min: 0 }")).await;
        for pointer in ["/LaunchTemplate/UserData", "/LaunchTemplate/IamInstanceProfile"] {
            set(&mut expected, pointer, Value::Null);
        }
        set(&mut expected, "/MinSize", 0.into());
        assert_eq!(settings(&world, "api"), expected);
    });
}

#[test]
fn a_default_size_makes_way_for_a_named_one_and_the_plan_says_so() {
    calm(async |world| {
        converge(&world, &MADE.replace("FIELDS", "")).await;
        let (shown, _) = converge(&world, &MADE.replace("FIELDS", "size: { min: 3 }")).await;
        assert_eq!((shown.join(" "), sizes(&world, "api")), ("size.desired size.max size.min".into(), [3, 3, 3]));
        converge(&world, &MADE.replace("FIELDS", "size: { min: 2 }")).await;
        assert_eq!((sizes(&world, "api"), world.instances_ended("api")), ([2, 3, 3], 0));
    });
}

#[test]
fn an_adopted_group_that_is_deleted_by_hand_comes_back_with_its_template_subnets_and_role() {
    calm(async |world| {
        furnished(&world).create(&world);
        let before = settings(&world, "api");
        converge(&world, &adopting("")).await;
        world.compute(iamready_core::cloud::ComputeWrite::DeleteAutoScalingGroup { name: "api".into(), force: true });
        world.settle().await;
        world.ok(repair("web")).await;
        assert_eq!(converge(&world, &adopting("")).await.1, [""; 0]);
        for field in ["LaunchTemplate", "VPCZoneIdentifier", "ServiceLinkedRoleARN"] {
            assert_eq!(settings(&world, "api")[field], before[field]);
        }
    });
}

#[test]
fn an_edit_ends_the_same_whichever_call_loses_its_reply_or_its_process() {
    let spec = with_new_image(&adopting("volumes: [{ device: /dev/xvda, size_gb: 50 }]"));
    let writes = [
        "ec2:CreateTags",
        "ec2:CreateLaunchTemplate",
        "ec2:CreateLaunchTemplateVersion",
        "autoscaling:CreateOrUpdateTags",
        "autoscaling:UpdateAutoScalingGroup",
    ];
    for (is_shared, operation) in [false, true].into_iter().flat_map(|is_shared| writes.map(|it| (is_shared, it))) {
        for fault in [Fault::CrashAfter, Fault::LostReply] {
            calm(async |world| {
                furnished(&world).create(&world);
                if is_shared {
                    ExistingGroup { name: "other".into(), ..ExistingGroup::named("api") }.create(&world);
                }
                let mut expected = settings(&world, "api");
                world.fail(operation, 1, fault);
                world.attempt(apply(&spec)).await;
                converge(&world, &spec).await;
                set(&mut expected, "/LaunchTemplate/ImageId", NEW_IMAGE.into());
                set(&mut expected, &format!("{ROOT}/VolumeSize"), 50.into());
                assert_eq!(settings(&world, "api"), expected, "{operation}");
                assert_eq!(world.state().compute.templates.all_at(u64::MAX).count(), 1 + usize::from(is_shared));
            });
        }
    }
}

#[test]
fn a_mix_on_latest_gets_its_new_type_although_the_edit_stopped_after_the_new_version() {
    let stops = [
        ("ec2:CreateLaunchTemplateVersion", Fault::LostReply),
        ("autoscaling:UpdateAutoScalingGroup", Fault::denied()),
    ];
    for (operation, fault) in stops {
        calm(async |world| {
            let group = ExistingGroup { launched_by: LaunchedBy::Latest, ..ExistingGroup::named("api") };
            group.with_mix(false).create(&world);
            let spec = adopting("").replace(EXISTING_TYPE, "c5.large");
            world.fail(operation, 1, fault);
            world.run(apply(&spec)).await;
            converge(&world, &spec).await;
            assert_eq!(launch(&world, "api").mix.unwrap().instance_types, ["c5.large", "m5.xlarge"], "{operation}");
        });
    }
}
