//! Whom a key policy admits.

use serde_json::{Value, json};

use crate::document;

const ROLE: &str = "arn:aws:iam::123456789012:role/team/app";
const OTHER: &str = "arn:aws:iam::123456789012:role/other";
const ROOT: &str = "arn:aws:iam::123456789012:root";

/// A statement that lets anyone do anything, with `changes` made to it; null removes an element.
fn statement(effect: &str, changes: &Value) -> Value {
    let mut statement = json!({ "Effect": effect, "Principal": "*", "Action": "kms:*", "Resource": "*" });
    let elements = statement.as_object_mut().unwrap();
    elements.extend(changes.as_object().unwrap().clone());
    elements.retain(|name, value| !value.is_null() && changes.get(format!("Not{name}")).is_none());
    statement
}

fn when(operator: &str, key: &str, values: Value) -> Value {
    json!({ "Condition": { operator: { key: values } } })
}

#[test]
fn what_an_allow_admits() {
    let cases = [
        (json!({}), true),
        (json!({ "Action": ["s3:*", "KMS:de?r*T"] }), true),
        (json!({ "Action": ["kms:Decrypt?", "kms:Decryp", "*Encrypt"] }), false),
        (json!({ "NotAction": "kms:Encrypt" }), true),
        (json!({ "NotAction": "kms:De*" }), false),
        (json!({ "Resource": null }), false),
        (json!({ "Principal": { "AWS": [OTHER, ROLE] } }), true),
        (json!({ "Principal": { "AWS": [OTHER, ROOT, "123456789012"], "Service": "*" } }), false),
        (json!({ "NotPrincipal": { "AWS": OTHER } }), true),
        (json!({ "NotPrincipal": { "AWS": ROLE } }), false),
        (when("StringEquals", "kms:CallerAccount", json!(["0", "123456789012"])), true),
        (when("StringEquals", "kms:calleraccount", json!("999999999999")), false),
        (when("StringNotEqualsIfExists", "aws:PrincipalAccount", json!("123456789012")), false),
        (when("ArnLike", "aws:PrincipalArn", json!("arn:aws:iam::*:role/team/*")), true),
        (when("ArnLike", "aws:PrincipalArn", json!("arn:aws:iam::*:role/other*")), false),
        (when("ArnNotLike", "aws:PrincipalArn", json!("arn:aws:iam::*:role/*")), false),
        (when("ForAnyValue:StringLike", "aws:PrincipalArn", json!("*other")), false),
        (when("StringEquals", "aws:PrincipalAccount", json!("${aws:ResourceAccount}")), true),
        (when("StringEquals", "kms:ViaService", json!("ec2.eu-west-1.amazonaws.com")), true),
    ];
    for (changes, expected) in cases {
        assert_eq!(document(statement("Allow", &changes)).may_allow(ROLE, "kms:Decrypt"), expected, "{changes}");
    }
}

#[test]
fn only_a_certain_deny_counts() {
    let cases = [
        (json!({}), false),
        (json!({ "Principal": { "AWS": ROLE } }), false),
        (json!({ "NotPrincipal": { "AWS": OTHER } }), false),
        (json!({ "NotAction": "kms:Encrypt" }), false),
        (json!({ "NotPrincipal": { "AWS": [ROLE, ROOT] } }), true),
        (json!({ "Principal": { "AWS": OTHER } }), true),
        (json!({ "Action": "kms:Encrypt" }), true),
        (json!({ "Resource": "arn:aws:kms:eu-west-1:123456789012:key/another" }), true),
        (when("Bool", "aws:SecureTransport", json!(false)), true),
    ];
    for (changes, expected) in cases {
        let policy = document(json!([statement("Allow", &json!({})), statement("Deny", &changes)]));
        assert_eq!(policy.may_allow(ROLE, "kms:Decrypt"), expected, "{changes}");
    }
}

#[test]
fn an_account_and_a_session_have_other_spellings() {
    let admits = |entry: &str, principal: &str| {
        document(statement("Allow", &json!({ "Principal": { "AWS": entry } }))).may_allow(principal, "kms:Decrypt")
    };
    assert!(admits("123456789012", ROOT) && admits(ROOT, ROOT));
    assert!(!admits("999999999999", ROOT) && !admits(ROLE, ROOT));
    assert!(admits(ROLE, "arn:aws:sts::123456789012:assumed-role/app/session"));
    assert!(!admits(ROLE, "arn:aws:sts::999999999999:assumed-role/app/session"));
}
