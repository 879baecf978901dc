use iamready_sandbox::{Faults, KmsFaults};
use serde_json::{Value, json};

use crate::*;

const MALFORMED: &str = "MalformedPolicyDocumentException";
const UNKNOWN: &str = "invalid principals";
const LOCKOUT: &str = "will not allow you to update the key policy";

fn principals(key: &str) -> Value {
    let policy: Value =
        serde_json::from_str(&text(&ok("kms:GetKeyPolicy", json!({ "KeyId": key }))["Policy"])).unwrap();
    policy["Statement"][0]["Principal"]["AWS"].clone()
}

#[test]
fn principals_are_checked_before_lockout_unless_a_fault_says_otherwise() {
    let (real, typo) = (role("checks"), "arn:aws:iam::123456789012:role/checks-typo");
    let naming = |principal: &str| json!({ "Policy": admitting(&[principal]) });
    refused("kms:CreateKey", naming(typo), MALFORMED, UNKNOWN);
    refused("kms:CreateKey", naming("arn:aws:iam::123456789012:role/wrong-path/checks"), MALFORMED, UNKNOWN);
    refused("kms:CreateKey", naming(&real), MALFORMED, LOCKOUT);
    ok("kms:CreateKey", with(naming(&real), "BypassPolicyLockoutSafetyCheck", true));
    refused("kms:PutKeyPolicy", with(naming(typo), "KeyId", key("checks", &[ROOT])), MALFORMED, UNKNOWN);

    let scoped = Faults::scoped("checks");
    SANDBOX.set_faults(Faults { kms: KmsFaults { lockout_first: true, ..Default::default() }, ..scoped.clone() });
    refused("kms:CreateKey", naming(typo), MALFORMED, LOCKOUT);
    SANDBOX.set_faults(Faults { kms: KmsFaults { empty_message: true, ..Default::default() }, ..scoped.clone() });
    assert_eq!(call("kms:CreateKey", naming(typo)), Err(ApiError::new(400, MALFORMED, "")));
    SANDBOX.set_faults(Faults { blind: vec!["kms".into()], ..scoped.clone() });
    key("blind", &[ROOT, typo]);

    let foreign = "arn:aws:iam::999999999999:role/checks";
    SANDBOX.set_faults(Faults { missing_principals: vec![foreign.into()], ..scoped });
    refused("kms:CreateKey", naming(foreign), MALFORMED, UNKNOWN);
    key("foreign", &[ROOT, "arn:aws:iam::999999999999:role/checks-2"]);
}

#[test]
fn a_deleted_role_stays_a_bare_id_until_the_policy_is_written_again() {
    assert_eq!(principals(&key("respelled", &["123456789012"])), ROOT);
    let (arn, name) = (role("reborn"), json!({ "RoleName": "reborn" }));
    let (key, id) = (key("reborn", &[ROOT, &arn]), text(&ok("iam:GetRole", name.clone())["Role"]["RoleId"]));
    ok("iam:DeleteRole", name);
    role("reborn");
    assert!(id.starts_with("AROA"));
    assert_eq!(principals(&key), json!([ROOT, id]));
    refused("kms:PutKeyPolicy", json!({ "KeyId": key, "Policy": admitting(&[ROOT, &id]) }), MALFORMED, UNKNOWN);
    ok("kms:PutKeyPolicy", json!({ "KeyId": key, "Policy": admitting(&[ROOT, &arn]) }));
    assert_eq!(principals(&key), json!([ROOT, arn]));
}

#[test]
fn a_key_is_managed_by_its_arn_through_its_whole_life() {
    let arn = key("life", &[ROOT]);
    let (key, alias) = (json!({ "KeyId": arn }), json!({ "AliasName": "alias/life", "TargetKeyId": arn }));
    ok("kms:CreateAlias", alias.clone());
    refused("kms:CreateAlias", alias.clone(), "AlreadyExistsException", "");
    assert_eq!(each(&ok("kms:ListAliases", key.clone())["Aliases"], "AliasName"), ["alias/life"]);
    ok("kms:EnableKeyRotation", key.clone());
    assert_eq!(ok("kms:GetKeyRotationStatus", key.clone())["KeyRotationEnabled"], true);

    let grant = json!({ "KeyId": arn, "GranteePrincipal": ROOT, "Operations": ["Decrypt"], "DryRun": true });
    refused("kms:CreateGrant", grant, "DryRunOperationException", "");
    assert_eq!(ok("kms:ListGrants", key.clone())["Grants"], json!([]));

    let state = || text(&ok("kms:DescribeKey", json!({ "KeyId": "alias/life" }))["KeyMetadata"]["KeyState"]);
    refused("kms:CancelKeyDeletion", key.clone(), "KMSInvalidStateException", "is not pending deletion");
    refused("kms:ScheduleKeyDeletion", with(key.clone(), "PendingWindowInDays", 6), "ValidationException", "");
    assert_eq!(ok("kms:ScheduleKeyDeletion", key.clone())["KeyId"], arn);
    assert_eq!(state(), "PendingDeletion");
    refused("kms:ScheduleKeyDeletion", key.clone(), "KMSInvalidStateException", "is pending deletion");
    ok("kms:CancelKeyDeletion", key.clone());
    assert_eq!(state(), "Disabled");
    ok("kms:EnableKey", key);
    assert_eq!(state(), "Enabled");

    let other = crate::key("life", &[ROOT]);
    ok("kms:UpdateAlias", with(alias, "TargetKeyId", other.clone()));
    assert_eq!(ok("kms:DescribeKey", json!({ "KeyId": "alias/life" }))["KeyMetadata"]["Arn"], other);
    ok("kms:DeleteAlias", json!({ "AliasName": "alias/life" }));
    refused("kms:DescribeKey", json!({ "KeyId": "alias/life" }), "NotFoundException", "");
}

#[test]
fn a_fresh_key_is_missing_then_unlisted_and_untagged() {
    let set = |kms| SANDBOX.set_faults(Faults { kms, page_size: Some(1), ..Faults::scoped("fresh-key") });
    let late = KmsFaults { listing_lag: HOUR, tag_lag: HOUR, ..Default::default() };
    set(KmsFaults { key_lag: HOUR, ..late });
    let tags = json!([{ "TagKey": "a", "TagValue": "fresh-key" }, { "TagKey": "b", "TagValue": "" }]);
    let arn = text(&ok("kms:CreateKey", json!({ "Tags": tags }))["KeyMetadata"]["Arn"]);
    let key = json!({ "KeyId": arn });
    let listed = || each(&ok("kms:ListKeys", json!({}))["Keys"], "KeyArn").contains(&arn);
    refused("kms:DescribeKey", key.clone(), "NotFoundException", &arn);

    set(late);
    assert_eq!(ok("kms:ListResourceTags", key.clone())["Tags"], json!([]));
    assert!(!listed());

    set(KmsFaults::default());
    assert!(listed());
    let first = ok("kms:ListResourceTags", key.clone());
    let last = ok("kms:ListResourceTags", with(key, "Marker", first["NextMarker"].clone()));
    assert_eq!([&first["Tags"], &last["Tags"]], [&json!([tags[0]]), &json!([tags[1]])]);
    assert_eq!([&first["Truncated"], &last["Truncated"]], [true, false]);
}
