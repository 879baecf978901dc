//! Respellings are equal, and a real change never is.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use iamready_core::policy::Document;
use proptest::collection::{btree_map, btree_set};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Map, Value, json};

use crate::{document, seeded};

type Words = BTreeSet<&'static str>;

const ACTIONS: &[&str] = &["s3:getobject", "s3:get*", "kms:decrypt", "*"];
const RESOURCES: &[&str] = &["*", "arn:aws:s3:::a", "arn:aws:s3:::A", "arn:aws:iam::123456789012:root", "123456789012"];
const PRINCIPALS: &[&str] = &["*", "123456789012", "012345678901", "arn:aws:iam::123456789012:role/root"];
const OPERATORS: &[&str] = &["StringEquals", "StringNotEquals", "StringEqualsIfExists", "ForAnyValue:StringEquals"];
const KEYS: &[&str] = &["aws:sourcearn", "kms:viaservice"];
const VALUES: &[&str] = &["true", "True", "10", "010", "arn:aws:iam::123456789012:root", "123456789012"];

/// What a statement means, with no spelling to it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Meaning {
    allows: bool,
    /// Whether actions, resources and principals are each given as `Not...`.
    negated: [bool; 3],
    actions: Words,
    resources: Words,
    principals: Words,
    conditions: BTreeMap<(&'static str, &'static str), Words>,
}

fn meanings() -> impl Strategy<Value = BTreeSet<Meaning>> {
    let words = |pool: &'static [&'static str]| btree_set(select(pool), 1..3);
    let conditions = btree_map((select(OPERATORS), select(KEYS)), words(VALUES), 0..3);
    let parts = (any::<(bool, [bool; 3])>(), words(ACTIONS), words(RESOURCES), words(PRINCIPALS), conditions);
    let meaning = parts.prop_map(|((allows, negated), actions, resources, principals, conditions)| Meaning {
        allows,
        negated,
        actions,
        resources,
        principals,
        conditions,
    });
    btree_set(meaning, 1..4)
}

fn any_case(word: &str, rng: &mut Rng) -> String {
    word.chars().map(|c| if rng.bool() { c.to_ascii_uppercase() } else { c }).collect()
}

/// In any order, with repeats, and bare if there is one.
fn any_list<T>(items: &BTreeSet<T>, rng: &mut Rng, spell: impl Fn(&T, &mut Rng) -> Value) -> Value {
    let mut list = Vec::new();
    for item in items {
        list.extend((0..1 + rng.u8(..4) / 3).map(|_| spell(item, rng)));
    }
    rng.shuffle(&mut list);
    if list.len() == 1 && rng.bool() { list.remove(0) } else { list.into() }
}

fn spell_statement(meaning: &Meaning, rng: &mut Rng) -> Value {
    let element = |index: usize, name: &str| format!("{}{name}", if meaning.negated[index] { "Not" } else { "" });
    let principals = any_list(&meaning.principals, rng, |id, rng| match id.len() == 12 && rng.bool() {
        true => json!(format!("arn:aws:iam::{id}:root")),
        false => json!(id),
    });
    let is_anyone = principals == "*" && !meaning.negated[2] && rng.bool();
    let mut statement = json!({
        "Effect": if meaning.allows { "Allow" } else { "Deny" },
        element(0, "Action"): any_list(&meaning.actions, rng, |action, rng| any_case(action, rng).into()),
        element(1, "Resource"): any_list(&meaning.resources, rng, |resource, _| json!(resource)),
        element(2, "Principal"): if is_anyone { json!("*") } else { json!({ "AWS": principals }) },
    });
    if rng.bool() {
        statement["Sid"] = "".into();
        statement["Condition"] = Map::new().into();
    }
    for ((operator, key), values) in &meaning.conditions {
        let unquoted = |text: &&str, rng: &mut Rng| text.parse().ok().filter(|_| rng.bool()).unwrap_or(json!(text));
        let key = any_case(key, rng);
        statement["Condition"][operator][key] = any_list(values, rng, unquoted);
    }
    statement
}

fn canonical(meanings: &BTreeSet<Meaning>, rng: &mut Rng) -> Value {
    document(any_list(meanings, rng, spell_statement)).canonical()
}

/// Changes one thing.
fn edit(meaning: &mut Meaning, rng: &mut Rng) {
    fn toggle(words: &mut Words, pool: &[&'static str], rng: &mut Rng) {
        let word = pool[rng.usize(..pool.len())];
        if !words.insert(word) {
            words.remove(word);
        }
    }
    match rng.u8(..6) {
        0 => meaning.allows ^= true,
        1 => meaning.negated[rng.usize(..3)] ^= true,
        2 => toggle(&mut meaning.actions, ACTIONS, rng),
        3 => toggle(&mut meaning.resources, RESOURCES, rng),
        4 => toggle(&mut meaning.principals, PRINCIPALS, rng),
        _ => {
            let test = (OPERATORS[rng.usize(..OPERATORS.len())], KEYS[rng.usize(..KEYS.len())]);
            toggle(meaning.conditions.entry(test).or_default(), VALUES, rng);
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn respellings_are_equal(meanings in meanings(), seed: u64) {
        let rng = &mut Rng::with_seed(seed);
        let first = canonical(&meanings, rng);
        prop_assert_eq!(&first, &canonical(&meanings, rng));
        prop_assert_eq!(Document(first.clone()).canonical(), first);
    }

    #[test]
    fn a_real_change_is_never_equal(before in meanings(), seed: u64) {
        let rng = &mut Rng::with_seed(seed);
        let mut after: Vec<_> = before.iter().cloned().collect();
        edit(&mut after[rng.usize(..before.len())], rng);
        prop_assert_ne!(canonical(&before, rng), canonical(&after.into_iter().collect(), rng));
    }
}

#[test]
fn the_edges_of_equality() {
    let same = |a: Value, b: Value| document(a).canonical() == document(b).canonical();
    let anyone = |action: &str, principal: Value| json!({ "Action": action, "Principal": principal });
    assert!(same(anyone("kms:*", json!("*")), anyone("kms:*", json!({ "AWS": "*" }))));
    assert!(!same(anyone("sts:AssumeRole", json!("*")), anyone("sts:AssumeRole", json!({ "AWS": "*" }))));
    assert!(!same(json!({ "Sid": "A" }), json!({ "Sid": "B" })));

    let when = |operator: &str, tests: Value| json!({ "Condition": { operator: tests } });
    assert!(same(when("Bool", json!({ "k": "True" })), when("Bool", json!({ "k": true }))));
    let both = when("StringEquals", json!({ "k": "a", "K": "b" }));
    for other in [json!({ "k": ["a", "b"] }), json!({ "k": "a" }), json!({ "k": "b" })] {
        assert!(!same(both.clone(), when("StringEquals", other)));
    }

    let unversioned = Document(json!({ "Statement": [] })).canonical();
    assert_eq!(unversioned, Document(json!({ "Version": "2008-10-17", "Statement": [] })).canonical());
    assert_ne!(unversioned, document(json!([])).canonical());
}
