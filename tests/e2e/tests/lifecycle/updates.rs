//! Edits of the spec, and edits by hand.

use iamready_core::failure::Kind;
use iamready_core::report::{Change, Status};
use iamready_e2e::{CHAIN, Mode, actions, strings, world};
use iamready_sandbox::Faults;
use serde_json::json;

use crate::{BASIC, READ_ONLY, SSM, allowing, changes};

const BEFORE: &str = r#"
tags: { team: payments, stage: old }
policies:
  logs: { document: { Version: "2012-10-17", Statement: [{ Effect: Allow, Action: "logs:PutLogEvents", Resource: "*" }] } }
roles:
  fleet: { service_linked: autoscaling.amazonaws.com, suffix: STACK }
  app:
    trust: [ec2.amazonaws.com]
    description: first
    instance_profile: true
    managed_policies: [logs, "arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore"]
    inline_policies:
      read: { Version: "2012-10-17", Statement: [{ Effect: Allow, Action: "kms:Decrypt", Resource: "${keys.disk.arn}" }] }
      old: { Version: "2012-10-17", Statement: [{ Effect: Allow, Action: "sqs:*", Resource: "*" }] }
  spare: { trust: [app] }
keys:
  disk: { users: [fleet] }
groups:
  web:
    service_linked_role: fleet
    instance_profile: app
    image: resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64
    instance_type: t3.micro
    size: { min: 0, max: 2, desired: 1 }
    volumes: [{ device: /dev/xvda, size_gb: 8, key: disk }]
"#;

fn after() -> String {
    let edits = [
        ("team: payments, stage: old", "team: search"),
        ("logs:PutLogEvents", "logs:CreateLogStream"),
        ("[ec2.amazonaws.com]", "[ec2.amazonaws.com, lambda.amazonaws.com]"),
        ("description: first", "description: second\n    max_session_duration: 2h\n    permissions_boundary: logs"),
        (SSM, READ_ONLY),
        ("kms:Decrypt", "kms:Encrypt"),
        ("      old:", "      new:"),
        ("  spare: { trust: [app] }\n", ""),
        ("users: [fleet]", "users: [fleet, app], rotation: false, description: disks"),
        ("t3.micro", "t3.small\n    health_check: { grace_period: 90s }\n    instance_refresh: true"),
        ("max: 2, desired: 1", "max: 3, desired: 2"),
        ("size_gb: 8", "size_gb: 16, type: gp3, iops: 4000"),
    ];
    edits.into_iter().fold(BEFORE.into(), |spec, (from, to)| {
        assert!(spec.contains(from), "{from}");
        spec.replace(from, to)
    })
}

#[test]
fn every_kind_of_field_is_planned_updated_and_at_last_destroyed() {
    let (world, stack) = (world(), world().stack("edited", Mode::Direct));
    let key = stack.apply(BEFORE).succeeds().resources["keys.disk"].arn.clone().unwrap();

    let start = world.last_sequence();
    let plan = stack.on_spec("plan", &after()).args(&["--check"]).run().exits(4).report();
    let updated = ["groups.web", "keys.disk", "policies.logs", "roles.app"].map(|at| (at, Change::Update));
    assert_eq!(changes(&plan), [&updated[..], &[("roles.spare", Change::Delete)]].concat());
    let description = plan.resources["roles.app"].fields.iter().find(|change| change.field == "description").unwrap();
    assert_eq!((&description.from, &description.to), (&json!("first"), &json!("second")));
    assert_eq!(actions(&stack.writes_after(start)), [""; 0]);

    assert_eq!(changes(&stack.apply(&after()).succeeds()), changes(&plan));
    let writes = actions(&stack.writes_after(start));
    let last_addition = writes.iter().rposition(|call| call == "iam:AttachRolePolicy" || call == "iam:PutRolePolicy");
    let first_removal =
        writes.iter().position(|call| call.starts_with("iam:Detach") || call.starts_with("iam:DeleteRole"));
    assert!(last_addition.unwrap() < first_removal.unwrap(), "permissions dipped: {writes:?}");
    assert!(writes.contains(&"autoscaling:StartInstanceRefresh".into()), "{writes:?}");

    let (role, logs) = (world.role("edited-app").unwrap(), "arn:aws:iam::123456789012:policy/edited-logs");
    assert!(role["AssumeRolePolicyDocument"].to_string().contains("lambda.amazonaws.com"));
    assert_eq!((&role["Description"], &role["MaxSessionDuration"]), (&json!("second"), &json!("7200")));
    assert_eq!(role["PermissionsBoundary"]["PermissionsBoundaryArn"], logs);
    assert_eq!(strings(&role["Tags"], "Value"), ["edited", "search"]);
    assert_eq!(world.attached("edited-app"), [logs, READ_ONLY]);
    let inline =
        |name| world.try_outsider("iam:GetRolePolicy", json!({ "RoleName": "edited-app", "PolicyName": name }));
    let read = inline("read").unwrap().to_string();
    assert!(read.contains("Encrypt") && read.contains(key.rsplit('/').next().unwrap()), "{read}");
    assert!(inline("new").is_ok() && inline("old").is_err());
    assert_eq!(world.outsider("iam:GetPolicy", json!({ "PolicyArn": logs }))["Policy"]["DefaultVersionId"], "v2");
    assert!(world.role("edited-spare").is_none());
    let key_policy = world.outsider("kms:GetKeyPolicy", json!({ "KeyId": key, "PolicyName": "default" }));
    assert!(key_policy.to_string().contains("role/edited-app"));
    assert_eq!(world.outsider("kms:GetKeyRotationStatus", json!({ "KeyId": key }))["KeyRotationEnabled"], false);
    assert_eq!(world.key(&key)["Description"], "disks");
    let group = world.group("edited-web").unwrap();
    let settings = ["MaxSize", "DesiredCapacity", "HealthCheckGracePeriod"].map(|name| group[name].as_str().unwrap());
    assert_eq!((settings, &group["LaunchTemplate"]["Version"]), (["3", "2", "90"], &json!("2")));

    // As a scaling policy would.
    world.outsider(
        "autoscaling:UpdateAutoScalingGroup",
        json!({ "AutoScalingGroupName": "edited-web", "DesiredCapacity": 3 }),
    );
    let settled = world.last_sequence();
    stack.on_spec("plan", &after()).args(&["--check"]).run().succeeds();
    stack.apply(&after()).succeeds();
    assert_eq!(actions(&stack.writes_after(settled)), [""; 0]);

    assert_eq!(stack.destroy().succeeds().status, Status::Destroyed);
    assert!(world.group("edited-web").is_none());
    assert!(["edited-app", "AWSServiceRoleForAutoScaling_edited"].iter().all(|role| world.role(role).is_none()));
    assert!(world.try_outsider("iam:GetPolicy", json!({ "PolicyArn": logs })).is_err());
    assert!(world.try_outsider("iam:GetInstanceProfile", json!({ "InstanceProfileName": "edited-app" })).is_err());
    assert!(!world.outsider("ec2:DescribeLaunchTemplates", json!({})).to_string().contains("edited-web"));
    assert_eq!(world.key(&key)["KeyState"], "PendingDeletion");
}

#[test]
fn a_group_takes_on_spot_and_further_instance_types() {
    let stack = world().stack("mixed", Mode::Direct);
    stack.apply(CHAIN).succeeds();
    let spec = format!("{CHAIN}    instance_types: [t3a.micro]\n    spot: {{ percent: 70 }}");
    assert_eq!(changes(&stack.apply(&spec).succeeds()), [("groups.web", Change::Update)]);
    let mix = world().group("mixed-web").unwrap()["MixedInstancesPolicy"].take();
    assert_eq!(strings(&mix["LaunchTemplate"]["Overrides"], "InstanceType"), ["t3.micro", "t3a.micro"]);
    assert_eq!(mix["InstancesDistribution"]["OnDemandPercentageAboveBaseCapacity"], "30");
    assert_eq!(changes(&stack.plan(&spec).succeeds()), []);
}

#[test]
fn a_policy_that_has_five_versions_can_still_be_updated() {
    let (stack, arn) = (world().stack("versions", Mode::Direct), "arn:aws:iam::123456789012:policy/versions-p");
    let spec = |action| format!("policies: {{ p: {{ document: {} }} }}", allowing(action));
    stack.apply(&spec("s3:GetObject")).succeeds();
    for _ in 0..4 {
        world().outsider("iam:CreatePolicyVersion", json!({ "PolicyArn": arn, "PolicyDocument": allowing("sqs:*") }));
    }
    stack.apply(&spec("s3:PutObject")).succeeds();
    assert_eq!(world().outsider("iam:GetPolicy", json!({ "PolicyArn": arn }))["Policy"]["DefaultVersionId"], "v6");
}

#[test]
fn status_names_what_was_changed_by_hand_and_apply_repairs_it() {
    let (world, stack) = (world(), world().stack("drifting", Mode::Deployed));
    let spec = format!(
        "roles:
  app: {{ trust: [ec2.amazonaws.com], managed_policies: ['{SSM}'] }}
  user: {{ trust: [ec2.amazonaws.com] }}
keys:
  disk: {{ users: [user] }}"
    );
    let key = stack.apply(&spec).succeeds().resources["keys.disk"].arn.clone().unwrap();
    let check = || stack.on_name("status").args(&["--check"]).run();
    assert_eq!(check().succeeds().drifted, Some(false));

    world.detach("drifting-app", SSM);
    // The key's policy is left with the dead id of this role.
    world.outsider("iam:DeleteRole", json!({ "RoleName": "drifting-user" }));
    let drift = check().exits(4).report();
    let expected = [("keys.disk", Change::Update), ("roles.app", Change::Update), ("roles.user", Change::Create)];
    assert_eq!(changes(&drift), expected);
    let shown = world.iamready(&["status", "drifting"]).run();
    assert!(shown.exits(0).stdout.contains("~ update roles.app") && shown.stdout.contains(SSM), "{shown}");

    stack.apply(&spec).succeeds();
    assert_eq!(world.attached("drifting-app"), [SSM]);
    let policy = world.outsider("kms:GetKeyPolicy", json!({ "KeyId": key, "PolicyName": "default" })).to_string();
    assert!(policy.contains("role/drifting-user") && !policy.contains("AROA"), "{policy}");
    check().succeeds();
}

#[test]
fn a_key_is_dropped_only_with_allow_destroy_and_comes_back_within_its_window() {
    let stack = world().stack("precious", Mode::Direct);
    let (both, one) = ("keys: { disk: {}, spare: {} }", "keys: { spare: {} }");
    let key = stack.apply(both).succeeds().resources["keys.disk"].arn.clone().unwrap();

    let start = world().last_sequence();
    assert!(stack.plan(one).succeeds().resources["keys.disk"].destructive);
    stack.apply(one).says("--allow-destroy").fails(1, Kind::DestroyNotAllowed);
    assert_eq!(actions(&stack.writes_after(start)), [""; 0]);

    stack.on_spec("apply", one).args(&["--allow-destroy"]).run().succeeds();
    let scheduled = stack.writes().into_iter().find(|call| call.action == "ScheduleKeyDeletion").unwrap();
    assert_eq!(scheduled.params["PendingWindowInDays"], 30);

    assert_eq!(stack.apply(both).succeeds().resources["keys.disk"].arn.as_ref(), Some(&key));
    assert_eq!(world().key("alias/precious-disk")["KeyState"], "Enabled");
}

#[test]
fn every_page_of_a_listing_is_read() {
    let stack = world().stack("paged", Mode::Direct);
    stack.set_faults(Faults { page_size: Some(1), ..Faults::default() });
    let policy = allowing("s3:GetObject");
    let spec = format!(
        "roles:
  app:
    trust: [ec2.amazonaws.com]
    managed_policies: ['{SSM}', '{BASIC}', '{READ_ONLY}']
    inline_policies: {{ a: {policy}, b: {policy}, c: {policy} }}"
    );
    stack.apply(&spec).succeeds();
    assert_eq!(changes(&stack.plan(&spec).succeeds()), []);
    assert!(world().calls().iter().any(|call| call.params.get("Marker").is_some() && call.mentions("paged-app")));
    stack.destroy().succeeds();
    assert!(world().role("paged-app").is_none());
}
