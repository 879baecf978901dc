//! The ledger's conditions, listings and large bodies, in the sandbox.

use std::sync::Arc;

use iamready_aws::{Aws, LedgerAccess};
use iamready_core::ledger::{Commit, Expect, Item, ItemKey, MAX_WRITES, Store, Write};
use iamready_sandbox::{Effect, Faults, REGION, Rule};
use serde_json::json;

use crate::{SANDBOX, item, key};

async fn ledger(table: &str) -> Arc<dyn Store> {
    Aws::at_endpoint(SANDBOX.endpoint(), REGION).with_ledger(table).ledger(LedgerAccess::Create).await.unwrap()
}

#[tokio::test]
async fn a_commit_is_all_or_nothing_and_names_its_first_failed_condition() {
    let store = ledger("conditions").await;
    let first = Item { format: 7, expires_at: Some(4_000_000_000_000), ..item("a", 1, "{\"é\": \"\\\"\"}") };
    assert_eq!(store.commit(&[Write::Put(first.clone(), Expect::Absent)]).await, Ok(Commit::Done));

    let refused = [
        Write::Put(item("a", 2, "{}"), Expect::Absent),
        Write::Put(item("a", 2, "{}"), Expect::Version(5)),
        Write::Put(item("missing", 2, "{}"), Expect::Version(1)),
    ];
    for write in refused {
        let writes = [
            Write::Put(item("b", 1, "{}"), Expect::Anything),
            write,
            Write::Put(item("z", 2, "{}"), Expect::Version(1)),
        ];
        assert_eq!(store.commit(&writes).await, Ok(Commit::Refused(1)), "{writes:?}");
    }
    assert_eq!(store.list("stack", "", None, None).await.unwrap(), [first]);

    let writes = [Write::Put(item("b", 1, "{}"), Expect::Anything)];
    assert_eq!(store.commit(&writes).await, Ok(Commit::Done));
    let writes = [Write::Put(item("a", 2, "[]"), Expect::Version(1)), Write::Delete(key("b")), Write::Delete(key("z"))];
    assert_eq!(store.commit(&writes).await, Ok(Commit::Done));
    assert_eq!(store.get(&key("a")).await, Ok(Some(item("a", 2, "[]"))));
    assert_eq!(store.get(&key("b")).await, Ok(None));
    assert_eq!(store.commit(&[]).await, Ok(Commit::Done));
}

#[tokio::test]
async fn a_commit_whose_reply_is_lost_is_done_once() {
    let store = ledger("lost-commit").await;
    let rules = vec![Rule::nth(1, "dynamodb", "TransactWriteItems", Effect::LoseReply)];
    SANDBOX.set_faults(Faults { rules, ..Faults::scoped("lost-commit") });
    assert_eq!(store.commit(&[Write::Put(item("a", 1, "{}"), Expect::Absent)]).await, Ok(Commit::Done));
    assert!(SANDBOX.calls().iter().any(|call| call.mentions("lost-commit") && call.fault.is_some()));
}

#[tokio::test]
async fn every_range_lists_what_a_filter_would() {
    let store = ledger("ranges").await;
    let sorts = ["a", "b", "b#1", "b#2", "b#é", "c"];
    let mut writes = sorts.map(|sort| Write::Put(item(sort, 1, "{}"), Expect::Absent)).to_vec();
    let elsewhere = ItemKey { partition: "other".into(), sort: "b#0".into() };
    writes.push(Write::Put(Item { key: elsewhere, ..item("", 1, "{}") }, Expect::Absent));
    store.commit(&writes).await.unwrap();
    for prefix in ["", "b#", "x"] {
        for after in [None, Some(""), Some("a"), Some("b#"), Some("b#1"), Some("b#15"), Some("c")] {
            for limit in [None, Some(0), Some(2)] {
                let wanted = sorts.into_iter().filter(|sort| sort.starts_with(prefix) && Some(*sort) > after);
                let wanted: Vec<_> = wanted.take(limit.unwrap_or(usize::MAX)).map(|sort| item(sort, 1, "{}")).collect();
                assert_eq!(store.list("stack", prefix, after, limit).await, Ok(wanted), "{prefix} {after:?} {limit:?}");
            }
        }
    }
}

#[tokio::test]
async fn the_largest_commit_and_a_body_past_the_item_limit_come_back_whole() {
    let store = ledger("large").await;
    let body = json!(vec!["é statement"; 2000]).to_string();
    let mut items: Vec<_> = (0..MAX_WRITES).map(|n| item(&format!("{n:03}"), 1, &body)).collect();
    items[0].body = json!(vec!["é statement"; 40_000]).to_string();
    let writes: Vec<_> = items.iter().map(|item| Write::Put(item.clone(), Expect::Absent)).collect();
    assert_eq!(store.commit(&writes).await, Ok(Commit::Done));
    assert!(store.list("stack", "", None, None).await.unwrap() == items);

    let request = json!({ "TableName": "large", "Key": { "pk": { "S": "stack" }, "sk": { "S": "000" } } });
    let stored = &SANDBOX.call_direct("dynamodb", "GetItem", request).unwrap()["Item"];
    assert!(stored["body_gz"]["B"].is_string() && stored["body"].is_null());
}
