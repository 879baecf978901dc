//! What IAM itself lets the functions do, whatever their code asks for.

use std::collections::BTreeMap;

use iamready_functions::OPEN_PARAMETERS;
use serde_json::{Value, json};

use crate::policies::{allowed_actions, evaluate};
use crate::template;

const BOUNDARY: &str = "arn:aws:iam::123456789012:policy/teams/boundary";
const OWNED: (&str, &str) = ("aws:ResourceTag/iamready:stack", "web");
const TAGGING: (&str, &str) = ("aws:RequestTag/iamready:stack", "web");
const BOUNDED: (&str, &str) = ("iam:PermissionsBoundary", BOUNDARY);
const TO_EC2: (&str, &str) = ("iam:PassedToService", "ec2.amazonaws.com");

/// A function, an action, an IAM resource, the request's context, and whether IAM allows it.
type Case<'a> = (&'a str, &'a str, &'a str, &'a [(&'a str, &'a str)], bool);

fn request(role: &str, action: &str, resource: &str, context: &[(&str, &str)]) -> Value {
    let context: BTreeMap<_, _> = context.iter().copied().collect();
    let resource = format!("arn:aws:iam::123456789012:{resource}");
    json!({ "role": role, "action": action, "resource": resource, "context": context })
}

#[track_caller]
fn assert_decisions(parameters: &[(&str, &str)], cases: &[Case]) {
    let ask = |(function, action, resource, context, _): &Case| {
        request(&format!("{function}Role"), action, resource, context)
    };
    let decisions = evaluate(parameters, &cases.iter().map(ask).collect::<Vec<_>>()).decisions;
    for (case, decision) in cases.iter().zip(decisions) {
        assert_eq!(decision == "Allow", case.4, "{case:?}");
    }
}

#[test]
fn no_function_can_alter_or_pass_the_service_s_own_roles_even_with_open_lists() {
    let resources = &template()["Resources"];
    for (name, resource) in resources.as_object().unwrap() {
        if resource["Type"] == "AWS::IAM::Role" || resource["Type"] == "AWS::IAM::ManagedPolicy" {
            assert_eq!(resource["Properties"]["Path"], iamready_core::guardrails::SERVICE_PATH, "{name}");
        }
    }
    let mut requests = Vec::new();
    for (role, statements) in evaluate(OPEN_PARAMETERS, &[]).roles {
        let is_read =
            |action: &str| ["iam:Get", "iam:List", "iam:Simulate"].iter().any(|read| action.starts_with(read));
        for action in allowed_actions(&statements).iter().filter(|it| it.starts_with("iam:") && !is_read(it)) {
            for own in ["role/iamready-service/begin", "policy/iamready-service/plan"] {
                requests.push(request(&role, action, own, &[OWNED, TAGGING, TO_EC2]));
            }
        }
    }
    assert!(requests.len() > 50);
    for (request, decision) in requests.iter().zip(evaluate(OPEN_PARAMETERS, &requests).decisions) {
        assert_eq!(decision, "Deny", "{request}");
    }
}

#[test]
fn by_default_a_function_changes_only_what_carries_a_stack_s_tag() {
    assert_decisions(
        &[],
        &[
            ("CreateRole", "iam:CreateRole", "role/web-app", &[TAGGING], true),
            ("CreateRole", "iam:CreateRole", "role/web-app", &[], false),
            ("CreateRole", "iam:AttachRolePolicy", "role/web-app", &[OWNED], true),
            ("CreateRole", "iam:AttachRolePolicy", "role/admin", &[], false),
            ("CreateRole", "iam:UpdateAssumeRolePolicy", "role/admin", &[], false),
            ("Prune", "iam:DeleteRole", "role/web-app", &[OWNED], true),
            ("Prune", "iam:DeleteRole", "role/admin", &[], false),
            ("Begin", "iam:CreatePolicy", "policy/iamready-home-iamready-ledger", &[], true),
            ("Begin", "iam:CreatePolicy", "policy/other", &[TAGGING], false),
            ("Prune", "iam:DeletePolicy", "policy/iamready-home-iamready-ledger", &[OWNED], false),
        ],
    );
}

#[test]
fn the_path_the_boundary_and_the_lists_bind_the_functions() {
    let parameters = [
        ("RolePath", "/teams/"),
        ("PermissionsBoundaryArn", BOUNDARY),
        ("AttachableRoleArns", "arn:aws:iam::123456789012:role/ci,arn:aws:iam::123456789012:role/cd"),
        ("PassableArns", "arn:aws:iam::123456789012:role/node"),
    ];
    let other = ("iam:PermissionsBoundary", "arn:aws:iam::aws:policy/AdministratorAccess");
    assert_decisions(
        &parameters,
        &[
            ("CreateRole", "iam:CreateRole", "role/teams/app", &[TAGGING, BOUNDED], true),
            ("CreateRole", "iam:CreateRole", "role/teams/app", &[TAGGING], false),
            ("CreateRole", "iam:CreateRole", "role/app", &[TAGGING, BOUNDED], false),
            ("CreateRole", "iam:TagRole", "role/admin", &[TAGGING], false),
            ("CreateRole", "iam:PutRolePermissionsBoundary", "role/teams/app", &[OWNED, BOUNDED], true),
            ("CreateRole", "iam:PutRolePermissionsBoundary", "role/teams/app", &[OWNED, other], false),
            ("CreateRole", "iam:PutRolePolicy", "role/teams/app", &[OWNED, BOUNDED], true),
            ("CreateRole", "iam:PutRolePolicy", "role/teams/unbounded", &[OWNED], false),
            ("CreateRole", "iam:UpdateAssumeRolePolicy", "role/teams/unbounded", &[OWNED], false),
            ("CreateRole", "iam:AttachRolePolicy", "role/teams/unbounded", &[OWNED], false),
            ("CreateRole", "iam:AttachRolePolicy", "role/cd", &[], true),
            ("CreateRole", "iam:PutRolePolicy", "role/cd", &[BOUNDED], false),
            ("CreateRole", "iam:CreatePolicyVersion", "policy/teams/logs", &[OWNED], true),
            ("CreateRole", "iam:CreatePolicyVersion", "policy/teams/boundary", &[OWNED], false),
            ("Prune", "iam:DeleteRolePermissionsBoundary", "role/teams/app", &[OWNED, BOUNDED], false),
            ("CreateAsg", "iam:PassRole", "role/teams/app", &[TO_EC2], true),
            ("CreateAsg", "iam:PassRole", "role/node", &[TO_EC2], true),
            ("CreateAsg", "iam:PassRole", "role/admin", &[TO_EC2], false),
        ],
    );
}
