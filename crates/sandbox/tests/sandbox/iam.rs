use iamready_sandbox::{CALLER_ARN, Faults};
use serde_json::json;

use crate::*;

#[test]
fn a_role_keeps_its_settings_and_is_found_in_any_case() {
    let params = json!({
        "RoleName": "Settings", "Path": "/team/", "Description": "a <b> & \"c\"", "PermissionsBoundary": BASIC_EXECUTION,
        "AssumeRolePolicyDocument": trusting(json!({ "AWS": ["123456789012"] })),
        "Tags": [{ "Key": "team", "Value": "" }],
    });
    ok("iam:CreateRole", params.clone());
    refused("iam:CreateRole", with(params.clone(), "RoleName", "SETTINGS"), "EntityAlreadyExists", "");
    let unbounded = with(with(params, "RoleName", "x"), "PermissionsBoundary", "arn:aws:iam::123456789012:policy/no");
    refused("iam:CreateRole", unbounded, "NoSuchEntity", "policy/no");

    let name = json!({ "RoleName": "settings" });
    let role = &ok("iam:GetRole", name.clone())["Role"];
    assert_eq!(role["Arn"], "arn:aws:iam::123456789012:role/team/Settings");
    assert_eq!(role["Description"], "a <b> & \"c\"");
    assert_eq!(role["Tags"], json!([{ "Key": "team", "Value": "" }]));
    assert_eq!(role["PermissionsBoundary"]["PermissionsBoundaryType"], "Policy");
    assert_eq!(decoded(&role["AssumeRolePolicyDocument"]), trusting(json!({ "AWS": ROOT })));

    let listed = &ok("iam:ListRoles", json!({ "PathPrefix": "/team/" }))["Roles"];
    assert_eq!(each(listed, "RoleName"), ["Settings"]);
    assert!(listed[0]["Tags"].is_null() && listed[0]["PermissionsBoundary"].is_null());
    ok("iam:DeleteRolePermissionsBoundary", name.clone());
    assert!(ok("iam:GetRole", name)["Role"]["PermissionsBoundary"].is_null());
}

#[test]
fn a_role_in_use_cannot_be_deleted() {
    role("in-use");
    profile("in-use");
    let all = json!({ "RoleName": "in-use", "InstanceProfileName": "in-use", "PolicyArn": BASIC_EXECUTION, "PolicyName": "p" });
    ok("iam:AttachRolePolicy", all.clone());
    ok("iam:PutRolePolicy", with(all.clone(), "PolicyDocument", allowing("s3:GetObject")));
    assert_eq!(
        decoded(&ok("iam:GetRolePolicy", all.clone())["PolicyDocument"])["Statement"][0]["Action"],
        "s3:GetObject"
    );
    ok("iam:TagInstanceProfile", json!({ "InstanceProfileName": "in-use", "Tags": [{ "Key": "k", "Value": "v" }] }));
    assert_eq!(
        each(&ok("iam:ListInstanceProfileTags", json!({ "InstanceProfileName": "in-use" }))["Tags"], "Key"),
        ["k"]
    );

    for undo in ["iam:RemoveRoleFromInstanceProfile", "iam:DetachRolePolicy", "iam:DeleteRolePolicy"] {
        refused("iam:DeleteRole", json!({ "RoleName": "in-use" }), "DeleteConflict", "");
        ok(undo, all.clone());
        refused(undo, all.clone(), "NoSuchEntity", "");
    }
    ok("iam:DeleteRole", json!({ "RoleName": "in-use" }));
}

#[test]
fn a_managed_policy_has_five_versions_and_goes_only_when_unused() {
    let made = ok("iam:CreatePolicy", json!({ "PolicyName": "versions", "PolicyDocument": allowing("s3:GetObject") }));
    let arn = json!({ "PolicyArn": made["Policy"]["Arn"] });
    let next = with(with(arn.clone(), "PolicyDocument", allowing("s3:PutObject")), "SetAsDefault", true);
    (2..=5).for_each(|_| drop(ok("iam:CreatePolicyVersion", next.clone())));
    refused("iam:CreatePolicyVersion", next, "LimitExceeded", "5 versions");
    assert_eq!(ok("iam:GetPolicy", arn.clone())["Policy"]["DefaultVersionId"], "v5");
    let latest = ok("iam:GetPolicyVersion", with(arn.clone(), "VersionId", "v5"));
    assert_eq!(decoded(&latest["PolicyVersion"]["Document"])["Statement"][0]["Action"], "s3:PutObject");

    role("versions");
    let pair = with(arn.clone(), "RoleName", "versions");
    ok("iam:AttachRolePolicy", pair.clone());
    ok("iam:AttachRolePolicy", pair.clone());
    assert_eq!(each(&ok("iam:ListEntitiesForPolicy", arn.clone())["PolicyRoles"], "RoleName"), ["versions"]);
    refused("iam:DeletePolicy", arn.clone(), "DeleteConflict", "attached");
    ok("iam:DetachRolePolicy", pair);
    refused("iam:DeletePolicy", arn.clone(), "DeleteConflict", "more than one version");
    (1..=4).for_each(|n| drop(ok("iam:DeletePolicyVersion", with(arn.clone(), "VersionId", format!("v{n}")))));
    ok("iam:DeletePolicy", arn.clone());
    refused("iam:ListEntitiesForPolicy", arn, "NoSuchEntity", "");
}

#[test]
fn a_service_linked_role_is_deleted_by_a_task_that_fails_while_a_group_uses_it() {
    let arn = linked_role("linked");
    assert!(arn.ends_with(":role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling_linked"));
    let again = json!({ "AWSServiceName": "autoscaling.amazonaws.com", "CustomSuffix": "linked" });
    refused("iam:CreateServiceLinkedRole", again, "InvalidInput", "AWSServiceRoleForAutoScaling_linked has been taken");
    let name = json!({ "RoleName": "AWSServiceRoleForAutoScaling_linked" });
    refused("iam:DeleteRole", name.clone(), "UnmodifiableEntity", "");
    ok("autoscaling:CreateAutoScalingGroup", with(group("linked", json!({})), "ServiceLinkedRoleARN", arn));

    SANDBOX.set_faults(Faults { deletion_takes: HOUR, ..Faults::scoped("linked") });
    let task = ok("iam:DeleteServiceLinkedRole", name.clone());
    assert_eq!(ok("iam:DeleteServiceLinkedRole", name.clone()), task);
    assert_eq!(ok("iam:GetServiceLinkedRoleDeletionStatus", task.clone())["Status"], "IN_PROGRESS");
    SANDBOX.clear_faults("linked");
    let status = ok("iam:GetServiceLinkedRoleDeletionStatus", task);
    assert_eq!(status["Status"], "FAILED");
    assert!(text(&status["Reason"]["RoleUsageList"][0]["Resources"][0]).ends_with("autoScalingGroupName/linked"));

    ok("autoscaling:DeleteAutoScalingGroup", json!({ "AutoScalingGroupName": "linked", "ForceDelete": true }));
    let task = ok("iam:DeleteServiceLinkedRole", name.clone());
    assert_eq!(ok("iam:GetServiceLinkedRoleDeletionStatus", task)["Status"], "SUCCEEDED");
    refused("iam:GetRole", name, "NoSuchEntity", "");
}

#[test]
fn simulation_weighs_allows_denies_and_the_boundary() {
    let arn = role("simulated");
    let name = json!({ "RoleName": "simulated" });
    let inline = policy(json!([
        { "Effect": "Allow", "Action": "s3:*", "Resource": "*" },
        { "Effect": "Deny", "Action": "s3:Delete*", "Resource": "*" },
    ]));
    ok("iam:PutRolePolicy", with(with(name.clone(), "PolicyName", "p"), "PolicyDocument", inline));
    ok("iam:AttachRolePolicy", with(name.clone(), "PolicyArn", BASIC_EXECUTION));
    let actions = ["s3:GetObject", "s3:DeleteObject", "logs:PutLogEvents", "ec2:RunInstances"];
    let decisions = || {
        let results = ok("iam:SimulatePrincipalPolicy", json!({ "PolicySourceArn": arn, "ActionNames": actions }));
        each(&results["EvaluationResults"], "EvalDecision")
    };
    assert_eq!(decisions(), ["allowed", "explicitDeny", "allowed", "implicitDeny"]);
    ok("iam:PutRolePermissionsBoundary", with(name, "PermissionsBoundary", BASIC_EXECUTION));
    assert_eq!(decisions(), ["implicitDeny", "explicitDeny", "allowed", "implicitDeny"]);
}

#[test]
fn a_listing_comes_in_the_forced_pages() {
    role("paged");
    for name in ["a", "b", "c"] {
        ok("iam:PutRolePolicy", json!({ "RoleName": "paged", "PolicyName": name, "PolicyDocument": allowing("s3:*") }));
    }
    SANDBOX.set_faults(Faults { page_size: Some(2), ..Faults::scoped("paged") });
    let first = ok("iam:ListRolePolicies", json!({ "RoleName": "paged" }));
    assert_eq!((&first["PolicyNames"], &first["IsTruncated"]), (&json!(["a", "b"]), &json!("true")));
    let last = ok("iam:ListRolePolicies", json!({ "RoleName": "paged", "Marker": first["Marker"] }));
    assert_eq!(last, json!({ "PolicyNames": ["c"], "IsTruncated": "false" }));
}

#[test]
fn only_those_whom_a_role_trusts_can_use_it() {
    assert_eq!(ok("sts:GetCallerIdentity", json!({}))["Arn"], CALLER_ARN);
    let trust = trusting(json!({ "Service": "ec2.amazonaws.com" }));
    let made = ok("iam:CreateRole", json!({ "RoleName": "ec2-only", "AssumeRolePolicyDocument": trust }));
    let arn = &made["Role"]["Arn"];
    refused("sts:AssumeRole", json!({ "RoleArn": arn, "RoleSessionName": "s1" }), "AccessDenied", "sts:AssumeRole");
    refused("lambda:CreateFunction", json!({ "Role": arn }), "InvalidParameterValueException", "cannot be assumed");
    let foreign = json!({ "Role": "arn:aws:iam::999999999999:role/x" });
    refused("lambda:CreateFunction", foreign, "AccessDeniedException", "Cross-account");
}
