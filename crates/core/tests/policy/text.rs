//! Reading and filling in keep text as text.

use std::collections::BTreeSet;

use iamready_core::policy::{Document, Placeholder};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::{document, seeded};

#[test]
fn numbers_in_a_json_string_keep_every_digit() {
    let text = r#"{"a": [1.10, -0, 1E+3, 123456789012345678901234567890, true], "b\"1": "2\\", "c": 3}"#;
    let read: Document = serde_json::from_value(text.into()).unwrap();
    let numbers = json!(["1.10", "-0", "1E+3", "123456789012345678901234567890", true]);
    assert_eq!(read.0, json!({ "a": numbers, "b\"1": "2\\", "c": "3" }));
}

#[test]
fn a_duplicate_key_is_refused_in_either_form() {
    let text = r#"{"Statement": {"Effect": "Deny", "Effect": "Allow"}}"#;
    for error in [serde_json::from_str::<Document>(text), serde_json::from_value(text.into())].map(Result::unwrap_err) {
        assert!(error.to_string().contains("duplicate key `Effect` at line 1 column 41"), "{error}");
    }
}

#[test]
fn the_schema_offers_both_forms() {
    let schema = schemars::schema_for!(Document).to_value();
    assert_eq!([&schema["oneOf"][0]["type"], &schema["oneOf"][1]["type"]], ["object", "string"]);
}

#[test]
fn only_our_placeholders_are_found_and_filled() {
    let written =
        document(json!({ "${region}:sub": ["${aws:username}/${account}${$}{account}", "${keys.k.arn}/${x"] }));
    let found = [Placeholder::Account, Placeholder::Region, Placeholder::Arn("keys.k".into())];
    assert_eq!(written.placeholders(), BTreeSet::from(found));
    let filled = written.fill(&|placeholder| match placeholder {
        Placeholder::Account => Some("\"},${region}".into()),
        Placeholder::Region => Some("eu".into()),
        _ => None,
    });
    let expected = json!({ "eu:sub": ["${aws:username}/\"},${region}${$}{account}", "${keys.k.arn}/${x"] });
    assert_eq!(filled, document(expected));
}

#[test]
fn filling_never_merges_two_conditions() {
    let written = document(json!({ "${region}": "a", "eu": "b" }));
    assert_eq!(written.fill(&|_| Some("eu".into())), written);
}

#[test]
fn aws_principals_are_listed_as_written() {
    let written = document(json!([
        { "Principal": { "AWS": ["a", "${roles.b.arn}"], "Service": "s" } },
        { "NotPrincipal": { "AWS": "c" } },
        { "Principal": "*" },
    ]));
    assert_eq!(Vec::from_iter(written.aws_principals()), ["${roles.b.arn}", "a", "c"]);
}

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "Statement", "Effect", "Allow", "Deny", "Principal", "NotPrincipal", "AWS", "Action", "NotAction", "Resource",
    "Condition", "ArnLike", "aws:PrincipalArn", "*", "", "${", "${account}", "é${roles..arn}}", "arn:::::", "\\\"1",
];

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![Just(Value::Null), any::<bool>().prop_map(Value::from), select(WORDS).prop_map(Value::from)];
    leaf.prop_recursive(4, 40, 6, |inner| {
        let entries = prop::collection::vec((select(WORDS), inner.clone()), 0..6);
        prop_oneof![prop::collection::vec(inner, 0..3).prop_map(Value::from), entries.prop_map(Value::from_iter)]
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_json_is_handled(statements in any_json(), word in select(WORDS)) {
        let written = document(statements);
        prop_assert_eq!(&written.to_json().parse::<Document>().unwrap(), &written);
        prop_assert_eq!(&written.fill(&|_| None), &written);
        prop_assert!(written.aws_principals().iter().all(|principal| WORDS.contains(&principal.as_str())));
        prop_assert!(!written.may_allow(word, word) || written.canonical().to_string().contains("Allow"));
        prop_assert!(written.canonical()["Statement"].is_array());
    }
}
