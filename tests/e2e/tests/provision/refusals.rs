//! What looks like lag and is not.

use iamready_core::failure::Kind;
use iamready_e2e::{CHAIN, Mode, actions, eventually, world};
use iamready_sandbox::{Effect, Faults, Rule};
use serde_json::json;

use crate::count;

/// A key policy that lets `principal` do anything, and nobody else anything.
fn only(principal: &str) -> String {
    let statement = json!({ "Effect": "Allow", "Principal": { "AWS": principal }, "Action": "kms:*", "Resource": "*" });
    format!("policy: {}", json!({ "Version": "2012-10-17", "Statement": [statement] }))
}

#[test]
fn a_mistyped_principal_fails_by_name_before_anything_is_made() {
    let stack = world().stack("typo", Mode::Direct);
    let typo = "arn:aws:iam::123456789012:role/typo-flete";
    let error = stack.apply(&CHAIN.replace("[fleet]", &format!("[fleet, '{typo}']"))).fails(1, Kind::UnknownPrincipal);
    assert!(error.message.contains(typo) && error.resource.as_deref() == Some("keys.disk"), "{error:?}");
    assert_eq!(actions(&stack.writes()), [""; 0]);
}

#[test]
fn a_denied_call_is_not_repeated_and_its_execution_fails_under_a_stable_name() {
    let stack = world().stack("denied", Mode::Deployed);
    stack
        .set_faults(Faults { rules: vec![Rule::every("kms", "CreateKey", Effect::AccessDenied)], ..Faults::default() });
    let outcome = stack.apply(CHAIN);
    let error = outcome.says("error[AccessDenied]: keys.disk").fails(1, Kind::AccessDenied);
    assert_eq!(error.cause.unwrap().operation, "kms:CreateKey");
    assert_eq!(count(&stack.writes(), "CreateKey"), 1);

    let machine = &world().deployed().outputs["ApplyStateMachineArn"];
    let arn = format!("{}:denied-{}", machine.replace(":stateMachine:", ":execution:"), outcome.report().run.unwrap());
    let execution = eventually("the execution to end", || {
        let execution = world().outsider("states:DescribeExecution", json!({ "executionArn": arn }));
        (execution["status"] != "RUNNING").then_some(execution)
    });
    assert_eq!((&execution["status"], &execution["error"]), (&json!("FAILED"), &json!("AccessDenied")));

    // What the failed apply made is on record.
    assert!(world().role("AWSServiceRoleForAutoScaling_denied").is_some());
    stack.destroy().succeeds();
    assert!(world().role("AWSServiceRoleForAutoScaling_denied").is_none());
}

#[test]
fn a_key_policy_that_locks_the_caller_out_fails_at_once() {
    let stack = world().stack("lockout", Mode::Direct);
    let spec = format!("keys: {{ k: {{ {} }} }}", only(&world().make_role("lockout-other")));
    stack.apply(&spec).fails(1, Kind::KeyPolicyLockout);
    assert!(count(&stack.writes(), "CreateKey") <= 1);
    assert_eq!(world().keys_of("lockout"), [""; 0]);
}

#[test]
fn a_key_that_would_not_admit_the_group_is_refused_beforehand() {
    let stack = world().stack("shut-key", Mode::Direct);
    let spec = CHAIN.replace("users: [fleet]", &only("arn:aws:iam::123456789012:root"));
    let error = stack.apply(&spec).fails(1, Kind::KeyDeniesGroup);
    assert!(error.message.contains("kms:CreateGrant"), "{error}");
    assert_eq!(actions(&stack.writes()), [""; 0]);
}

#[test]
fn the_default_role_is_made_if_it_is_missing_and_never_deleted() {
    // No other test uses this service, so the account is fresh as far as it goes.
    let (stack, role) = (world().stack("fresh-account", Mode::Direct), "AWSServiceRoleForElasticLoadBalancing");
    assert!(world().role(role).is_none());
    let report = stack.apply("roles: { default: { service_linked: elasticloadbalancing.amazonaws.com } }").succeeds();
    stack.destroy().succeeds();
    assert_eq!(world().role(role).unwrap()["Arn"].as_str(), report.resources["roles.default"].arn.as_deref());
}

#[test]
fn a_service_linked_role_that_is_there_already_is_used_and_not_owned() {
    let stack = world().stack("was-there", Mode::Direct);
    let role = json!({ "AWSServiceName": "autoscaling.amazonaws.com", "CustomSuffix": "was-there" });
    let role = world().outsider("iam:CreateServiceLinkedRole", role)["Role"].take();
    assert_eq!(stack.apply(CHAIN).succeeds().resources["roles.fleet"].arn.as_deref(), role["Arn"].as_str());
    stack.destroy().succeeds();
    assert!(world().group("was-there-web").is_none());
    assert_eq!(world().role("AWSServiceRoleForAutoScaling_was-there").unwrap()["RoleId"], role["RoleId"]);
}
