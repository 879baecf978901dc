use iamready_sandbox::{Faults, Flicker, Lag};
use serde_json::{Value, json};

use crate::*;

fn lag(scope: &str, lag: Lag) {
    SANDBOX.set_faults(Faults { lag, ..Faults::scoped(scope) });
}

#[test]
fn each_service_refuses_a_role_until_its_own_lag_ends() {
    let mut lags = Lag::all(HOUR);
    lag("young", lags);
    let (arn, linked) = (role("young"), linked_role("young"));
    profile("young");
    let profiled = group("young-profile", json!({ "IamInstanceProfile": { "Name": "young" } }));
    let linked = with(group("young-role", json!({})), "ServiceLinkedRoleARN", linked);
    let dry_run = json!({ "DryRun": true, "LaunchTemplate": { "LaunchTemplateName": "young-profile" } });
    let sibling = json!({ "RoleName": "young-2", "AssumeRolePolicyDocument": trusting(json!({ "AWS": arn })) });
    let function = json!({ "FunctionName": "young", "Role": arn, "Code": { "ZipFile": "AAAA" } });
    let grant = json!({ "Principal": { "DataLakePrincipalIdentifier": arn }, "Resource": { "Catalog": {} }, "Permissions": ["CREATE_DATABASE"] });
    let mut end = |which: fn(&mut Lag) -> &mut Duration| {
        *which(&mut lags) = Duration::ZERO;
        lag("young", lags);
    };

    refused("iam:CreateRole", sibling.clone(), "MalformedPolicyDocument", "Invalid principal in policy");
    end(|lag| &mut lag.iam);
    ok("iam:CreateRole", sibling);

    let policy = json!({ "Policy": admitting(&[ROOT, &arn]) });
    refused("kms:CreateKey", policy.clone(), "MalformedPolicyDocumentException", "invalid principals");
    end(|lag| &mut lag.kms);
    ok("kms:CreateKey", policy);

    refused(
        "autoscaling:CreateAutoScalingGroup",
        profiled.clone(),
        "ValidationError",
        "Invalid IAM Instance Profile name",
    );
    refused(
        "autoscaling:CreateAutoScalingGroup",
        linked.clone(),
        "ValidationError",
        "Service-Linked Role does not exist",
    );
    end(|lag| &mut lag.autoscaling);
    ok("autoscaling:CreateAutoScalingGroup", profiled);
    ok("autoscaling:CreateAutoScalingGroup", linked);

    refused("ec2:RunInstances", dry_run.clone(), "InvalidParameterValue", "Invalid IAM Instance Profile name");
    end(|lag| &mut lag.ec2);
    refused("ec2:RunInstances", dry_run, "DryRunOperation", "");

    refused("lambda:CreateFunction", function.clone(), "InvalidParameterValueException", "cannot be assumed by Lambda");
    end(|lag| &mut lag.lambda);
    refused("lambda:CreateFunction", function, "InvalidParameterValueException", "Could not unzip");

    let session = json!({ "RoleArn": arn, "RoleSessionName": "s1" });
    refused("sts:AssumeRole", session.clone(), "AccessDenied", "not authorized to perform: sts:AssumeRole");
    end(|lag| &mut lag.sts);
    ok("sts:AssumeRole", session);

    refused("lakeformation:GrantPermissions", grant.clone(), "InvalidInputException", "Invalid principal, arn");
    end(|lag| &mut lag.lakeformation);
    ok("lakeformation:GrantPermissions", grant);
}

#[test]
fn a_lag_ends_by_itself_and_never_early() {
    let short = Duration::from_millis(300);
    lag("brief", Lag::all(short));
    let started = Instant::now();
    role("brief");
    eventually(|| call("iam:GetRole", json!({ "RoleName": "brief" })).is_ok());
    assert!(started.elapsed() >= short);
}

#[test]
fn what_is_new_in_iam_can_be_written_to_but_not_read() {
    lag("unborn", Lag::all(HOUR));
    let arn = role("unborn");
    profile("unborn");
    let policy = ok("iam:CreatePolicy", json!({ "PolicyName": "unborn", "PolicyDocument": allowing("s3:*") }));
    let (role, policy) = (json!({ "RoleName": "unborn" }), json!({ "PolicyArn": policy["Policy"]["Arn"] }));
    ok("iam:AttachRolePolicy", with(policy.clone(), "RoleName", "unborn"));
    for (action, params) in [
        ("GetRole", &role),
        ("ListAttachedRolePolicies", &role),
        ("GetPolicy", &policy),
        ("GetInstanceProfile", &json!({ "InstanceProfileName": "unborn" })),
        ("SimulatePrincipalPolicy", &json!({ "PolicySourceArn": arn, "ActionNames": ["s3:GetObject"] })),
    ] {
        refused(&format!("iam:{action}"), params.clone(), "NoSuchEntity", "unborn");
        SANDBOX.call_direct("iam", action, params.clone()).unwrap();
    }
    assert!(!each(&ok("iam:ListRoles", json!({}))["Roles"], "Arn").contains(&arn));

    let outsiders =
        json!({ "RoleName": "unborn-direct", "AssumeRolePolicyDocument": trusting(json!({ "AWS": ROOT })) });
    SANDBOX.call_direct("iam", "CreateRole", outsiders).unwrap();
    ok("iam:GetRole", json!({ "RoleName": "unborn-direct" }));
    assert!(!SANDBOX.calls().iter().any(|call| call.write && call.mentions("unborn-direct")));
}

#[test]
fn every_change_in_iam_reads_as_before_until_the_lag_ends() {
    role("stale");
    ok("iam:CreateInstanceProfile", json!({ "InstanceProfileName": "stale" }));
    let made = ok("iam:CreatePolicy", json!({ "PolicyName": "stale", "PolicyDocument": allowing("s3:GetObject") }));
    let (role, profile) = (json!({ "RoleName": "stale" }), json!({ "InstanceProfileName": "stale" }));
    let policy = json!({ "PolicyArn": made["Policy"]["Arn"] });
    let (inline, pair) = (with(role.clone(), "PolicyName", "p"), with(policy.clone(), "RoleName", "stale"));
    let held = with(profile.clone(), "RoleName", "stale");
    let version = |id: &str| with(policy.clone(), "VersionId", id);
    let document = |params: &Value, action| with(params.clone(), "PolicyDocument", allowing(action));

    for (write, params, read, subject) in [
        ("TagRole", with(role.clone(), "Tags", json!([{ "Key": "k", "Value": "v" }])), "ListRoleTags", &role),
        (
            "UpdateAssumeRolePolicy",
            with(role.clone(), "PolicyDocument", trusting(json!({ "AWS": ROOT }))),
            "GetRole",
            &role,
        ),
        ("PutRolePolicy", document(&inline, "s3:GetObject"), "ListRolePolicies", &role),
        ("PutRolePolicy", document(&inline, "s3:PutObject"), "GetRolePolicy", &inline),
        ("DeleteRolePolicy", inline.clone(), "GetRolePolicy", &inline),
        ("AttachRolePolicy", pair.clone(), "ListAttachedRolePolicies", &role),
        ("DetachRolePolicy", pair, "ListEntitiesForPolicy", &policy),
        ("AddRoleToInstanceProfile", held.clone(), "GetInstanceProfile", &profile),
        ("RemoveRoleFromInstanceProfile", held, "ListInstanceProfilesForRole", &role),
        ("CreatePolicyVersion", document(&policy, "s3:PutObject"), "GetPolicyVersion", &version("v2")),
        ("SetDefaultPolicyVersion", version("v2"), "GetPolicy", &policy),
        ("DeletePolicyVersion", version("v1"), "ListPolicyVersions", &policy),
        ("DeletePolicy", policy.clone(), "GetPolicyVersion", &version("v2")),
        ("DeleteInstanceProfile", profile.clone(), "GetInstanceProfile", &profile),
        ("DeleteRole", role.clone(), "GetRole", &role),
    ] {
        let answer = || call(&format!("iam:{read}"), subject.clone()).map_err(|error| error.code);
        let before = answer();
        lag("stale", Lag::all(HOUR));
        ok(&format!("iam:{write}"), params);
        assert_eq!(answer(), before, "{read} during the lag of {write}");
        SANDBOX.clear_faults("stale");
        assert_ne!(answer(), before, "{read} after the lag of {write}");
    }
}

#[test]
fn ec2_sees_a_profile_before_its_role() {
    role("hollow");
    ok("iam:CreateInstanceProfile", json!({ "InstanceProfileName": "hollow" }));
    lag("hollow", Lag::all(HOUR));
    ok("iam:AddRoleToInstanceProfile", json!({ "InstanceProfileName": "hollow", "RoleName": "hollow" }));
    let dry_run = json!({ "DryRun": true, "IamInstanceProfile": { "Name": "hollow" } });
    refused("ec2:RunInstances", dry_run.clone(), "InvalidParameterValue", "has no associated IAM Roles");
    SANDBOX.clear_faults("hollow");
    refused("ec2:RunInstances", with(dry_run, "SubnetId", "subnet-0"), "InvalidSubnetID.NotFound", "");
}

#[test]
fn flicker_follows_its_seed() {
    let flicker = Flicker { window: HOUR, chance: 0.5 };
    let reseed = |seed| SANDBOX.set_faults(Faults { seed, flicker, ..Faults::scoped("flicker") });
    reseed(0);
    // A user, since other tests list roles, and each look at one would use up a throw of the dice.
    let user = ok("iam:CreateUser", json!({ "UserName": "flicker" }));
    let probe = json!({ "Policy": admitting(&[&text(&user["User"]["Arn"])]) });
    let sightings = |seed| {
        reseed(seed);
        [(); 32].map(|()| call("kms:CreateKey", probe.clone()).unwrap_err().message.contains("will not allow"))
    };
    let first = sightings(7);
    assert!(first.contains(&true) && first.contains(&false));
    assert_eq!(sightings(7), first);
    assert_ne!(sightings(8), first);
}

#[test]
fn sts_can_change_its_error() {
    SANDBOX.set_faults(Faults { sts_changes_error: true, ..Faults::scoped("fickle") });
    let session = json!({ "RoleArn": "arn:aws:iam::123456789012:role/fickle", "RoleSessionName": "s1" });
    let codes = [(); 3].map(|()| call("sts:AssumeRole", session.clone()).unwrap_err().code);
    assert_eq!(codes, ["AccessDenied", "InvalidClientTokenId", "AccessDenied"]);
}
