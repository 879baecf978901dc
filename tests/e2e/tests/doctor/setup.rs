//! The checks that only read.

use iamready_e2e::{Mode, World, iamready, policy_file};
use iamready_functions::TEMPLATE;
use iamready_sandbox::{ACCOUNT, Options, REGION};
use serde_json::json;

use crate::Diagnosis;

#[test]
fn no_region_and_no_way_to_aws_are_named() {
    let doctor = || iamready(&["doctor", "--json"]);
    Diagnosis::of(&doctor().without_env("AWS_REGION").run(), 1).says("region", "failed", "none is set");
    Diagnosis::of(&doctor().run(), 1).says("region", "ok", REGION).says("credentials", "failed", "no answer");
    let nobody = doctor().without_env("AWS_ACCESS_KEY_ID").without_env("AWS_SECRET_ACCESS_KEY");
    Diagnosis::of(&nobody.run(), 1).says("credentials", "failed", "could not be loaded");
}

#[test]
fn an_account_is_followed_from_empty_to_guarded_and_nothing_is_written() {
    let world = World::start(Options::default());
    let doctor = |key: &str, flags: &[&str], code| {
        let before = world.last_sequence();
        let outcome = world.iamready(&["doctor", "--json"]).args(flags).env("AWS_ACCESS_KEY_ID", key).run();
        let writes =
            Vec::from_iter(world.calls_after(before).into_iter().filter(|it| it.write && it.action != "Invoke"));
        assert_eq!(writes, []);
        Diagnosis::of(&outcome, code)
    };
    doctor("admin", &[], 0)
        .says("clock", "ok", "within a minute")
        .says("deployment", "skipped", "there is no CloudFormation stack iamready")
        .says("ledger", "ok", "there is none yet")
        .says("use: --direct", "ok", "")
        .says("use: wait", "ok", "");
    doctor("admin", &["--deployment", "typo"], 1).says("deployment", "failed", "typo");

    let mut no_keys = policy_file("direct", &[]);
    no_keys["Statement"].as_array_mut().unwrap().retain(|statement| statement["Sid"] != "Keys");
    doctor(&world.make_user("no-keys", no_keys), &[], 0)
        .says("credentials", "ok", "user/no-keys")
        .says("use: --direct", "warning", "kms:CreateKey")
        .says("use: wait", "warning", "kms:CreateKey, kms:TagResource (kms)");
    let cli = world.make_user("cli", policy_file("cli-caller", &[("REGION", REGION), ("ACCOUNT", ACCOUNT)]));
    doctor(&cli, &[], 1).says("ledger", "failed", "was denied");

    let keys = [json!({ "AttributeName": "id", "KeyType": "HASH" })];
    let types = [json!({ "AttributeName": "id", "AttributeType": "S" })];
    let table = json!({ "TableName": "orders", "KeySchema": keys, "AttributeDefinitions": types, "BillingMode": "PAY_PER_REQUEST" });
    world.outsider("dynamodb:CreateTable", table);
    let elsewhere = world.iamready(&["doctor", "--json"]).env("IAMREADY_LEDGER", "orders").run();
    Diagnosis::of(&elsewhere, 1).says("ledger", "failed", "has other keys");

    world.stack("web", Mode::Direct).apply("roles: { app: { trust: [ec2.amazonaws.com] } }").succeeds();
    let from_ireland = world.iamready(&["doctor", "--json"]).env("AWS_REGION", "eu-west-1").run();
    Diagnosis::of(&from_ireland, 0).says("ledger", "ok", "iamready-ledger in us-east-1 has 1 stack");

    let released = TEMPLATE.replace("  Version:\n", "  Unread:\n");
    world.deploy_template(&released, &[("CreateLedger", "false")]);
    doctor("admin", &[], 0).says("deployment", "warning", "version 0.1.0").says("guardrails", "warning", "unguarded");
    let boundary = ("PermissionsBoundaryArn", "arn:aws:iam::123456789012:policy/boundary");
    world.deploy_with(&[("CreateLedger", "false"), ("RolePath", "/apps/"), boundary]);
    doctor(&cli, &[], 1).says("use: deployed", "failed", "policy/boundary");
    let document = policy_file("direct", &[]).to_string();
    world.outsider("iam:CreatePolicy", json!({ "PolicyName": "boundary", "PolicyDocument": document }));
    doctor(&cli, &[], 0)
        .says("deployment", "ok", env!("CARGO_PKG_VERSION"))
        .says("guardrails", "ok", "/apps/, inside arn:aws:iam::123456789012:policy/boundary, which could not be read")
        .says("ledger", "skipped", "may not read it")
        .says("use: deployed", "ok", "")
        .says("permissions", "skipped", "iam:SimulatePrincipalPolicy");
    doctor("admin", &[], 0).says("guardrails", "warning", "policy/boundary allows iam:AttachRolePolicy");
    let mut looks_only = policy_file("cli-caller", &[("REGION", REGION), ("ACCOUNT", ACCOUNT)]);
    looks_only["Statement"].as_array_mut().unwrap().pop();
    doctor(&world.make_user("looks", looks_only), &[], 1).says("use: deployed", "failed", "lambda:InvokeFunction");
}

#[test]
fn a_deployment_in_another_region_is_noticed_before_a_ledger_is_made_away_from_it_and_after() {
    let world = World::start(Options::default());
    world.deploy_with(&[]);
    // The sandbox's IAM does not list the roles that its CloudFormation makes.
    let trust =
        json!({ "Effect": "Allow", "Principal": { "Service": "lambda.amazonaws.com" }, "Action": "sts:AssumeRole" });
    let trust = json!({ "Version": "2012-10-17", "Statement": [trust] }).to_string();
    let role =
        json!({ "RoleName": "iamready-ApiRole", "Path": "/iamready-service/", "AssumeRolePolicyDocument": trust });
    world.outsider("iam:CreateRole", role);
    let from_ireland = world.iamready(&["doctor", "--json"]).env("AWS_REGION", "eu-west-1").run();
    Diagnosis::of(&from_ireland, 0).says("deployment", "warning", "this account has a deployment");

    let spec = "roles: { app: { trust: [ec2.amazonaws.com], ready_for: [] } }";
    world.stack("web", Mode::Direct).on_spec("apply", spec).env("AWS_REGION", "eu-west-1").run().succeeds();
    let cli = world.make_user("cli", policy_file("cli-caller", &[("REGION", REGION), ("ACCOUNT", ACCOUNT)]));
    let at_home = world.iamready(&["doctor", "--json"]).env("AWS_ACCESS_KEY_ID", cli).run();
    Diagnosis::of(&at_home, 1).says("use: deployed", "failed", "policy/iamready-home-iamready-ledger");
}
