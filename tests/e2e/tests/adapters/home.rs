//! One ledger for an account, whatever region a caller is in. Each test has a table name of its own.

use std::time::Duration;

use futures::future::join_all;
use iamready_aws::{Aws, LedgerAccess};
use iamready_core::failure::Kind;
use iamready_core::ledger::{Expect, Write};
use iamready_sandbox::{ACCOUNT, Call, Effect, Faults, Lag, REGION, Rule};
use serde_json::{Value, json};

use crate::{SANDBOX, item, key};

const ELSEWHERE: &str = "eu-west-1";

fn aws(table: &str, region: &str) -> Aws {
    Aws::at_endpoint(SANDBOX.endpoint(), region).with_ledger(table)
}

fn pointer(table: &str) -> Value {
    json!({ "PolicyArn": format!("arn:aws:iam::{ACCOUNT}:policy/iamready-home-{table}") })
}

fn calls(table: &str, since: u64, wanted: fn(&Call) -> bool) -> Vec<String> {
    let calls = SANDBOX.calls_after(since).into_iter().filter(|call| call.mentions(table) && wanted(call));
    let mut actions: Vec<_> = calls.map(|call| call.action).collect();
    actions.sort();
    actions
}

fn hide_pointer(table: &str) {
    SANDBOX.set_faults(Faults { lag: Lag::all(Duration::from_secs(3600)), ..Faults::scoped(table) });
}

/// Whether expiry and point-in-time recovery are on.
fn settings(table: &str) -> [bool; 2] {
    let describe = |action| SANDBOX.call_direct("dynamodb", action, json!({ "TableName": table })).unwrap();
    let expiry = &describe("DescribeTimeToLive")["TimeToLiveDescription"];
    let recovery = &describe("DescribeContinuousBackups")["ContinuousBackupsDescription"];
    [
        expiry["TimeToLiveStatus"] == "ENABLED" && expiry["AttributeName"] == "expires_at",
        recovery["PointInTimeRecoveryDescription"]["PointInTimeRecoveryStatus"] == "ENABLED",
    ]
}

fn create_table_by_hand(table: &str) {
    let request = json!({
        "TableName": table, "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": [{ "AttributeName": "pk", "KeyType": "HASH" }, { "AttributeName": "sk", "KeyType": "RANGE" }],
        "AttributeDefinitions": [{ "AttributeName": "pk", "AttributeType": "S" }, { "AttributeName": "sk", "AttributeType": "S" }],
    });
    SANDBOX.call_direct("dynamodb", "CreateTable", request).unwrap();
}

#[tokio::test]
async fn a_reader_takes_a_missing_ledger_as_empty_and_a_function_does_not() {
    let table = "home-missing";
    let store = aws(table, REGION).ledger(LedgerAccess::Read).await.unwrap();
    assert_eq!(store.get(&key("a")).await, Ok(None));
    assert_eq!(store.list("stack", "", None, None).await, Ok(vec![]));
    assert_eq!(calls(table, 0, |_| true), ["GetItem", "GetPolicy", "Query"]);

    let error = aws(table, REGION).ledger(LedgerAccess::Deployed).await.unwrap().get(&key("a")).await.unwrap_err();
    assert!(error.is_not_found() && error.message.contains(table), "{error}");
}

#[tokio::test]
async fn neither_a_first_nor_a_second_apply_waits_for_iam_to_show_the_pointer() {
    let table = "home-lagging";
    hide_pointer(table);
    aws(table, REGION).ledger(LedgerAccess::Create).await.unwrap();
    assert_eq!(settings(table), [true, true]);
    assert_eq!(SANDBOX.call("iam", "GetPolicy", pointer(table)).unwrap_err().code, "NoSuchEntity");

    let since = SANDBOX.last_sequence();
    aws(table, REGION).ledger(LedgerAccess::Create).await.unwrap();
    aws(table, REGION).claim_ledger_home().await.unwrap();
    assert_eq!(calls(table, since, |_| true), ["GetItem", "GetItem", "GetPolicy", "GetPolicy"]);
}

#[tokio::test]
async fn racing_creators_in_one_region_all_get_the_table_while_the_pointer_is_hidden() {
    let table = "home-crowd";
    hide_pointer(table);
    let opened = join_all((0..5).map(|_| async { aws(table, REGION).ledger(LedgerAccess::Create).await })).await;
    for (n, store) in opened.into_iter().enumerate() {
        store.unwrap().commit(&[Write::Put(item(&n.to_string(), 1, "{}"), Expect::Absent)]).await.unwrap();
    }
    assert_eq!(
        calls(table, 0, |call| call.changed() && call.action.starts_with("Create")),
        ["CreatePolicy", "CreateTable"]
    );
}

#[tokio::test]
async fn another_region_follows_the_winner_though_its_reads_of_the_pointer_are_stale() {
    let table = "home-rivals";
    hide_pointer(table);
    let winner = aws(table, ELSEWHERE).ledger(LedgerAccess::Create).await.unwrap();
    winner.commit(&[Write::Put(item("a", 1, "{}"), Expect::Absent)]).await.unwrap();

    let lag_ends = tokio::task::spawn_blocking(move || {
        let lost = |call: &Call| call.mentions(table) && call.error.as_deref() == Some("EntityAlreadyExists");
        let seen = SANDBOX.wait_for_call(Duration::from_secs(120), lost);
        SANDBOX.clear_faults(table);
        seen
    });
    let here = aws(table, REGION);
    for access in [LedgerAccess::Create, LedgerAccess::Read] {
        assert_eq!(here.ledger(access).await.unwrap().get(&key("a")).await, Ok(Some(item("a", 1, "{}"))));
    }
    assert!(lag_ends.await.unwrap().is_some());
    assert_eq!(calls(table, 0, |call| call.action == "CreateTable").len(), 1);
    assert!(here.ledger(LedgerAccess::Deployed).await.unwrap().get(&key("a")).await.unwrap_err().is_not_found());

    let failure = here.claim_ledger_home().await.unwrap_err();
    assert!(failure.kind == Kind::WrongRegion && failure.message.contains(ELSEWHERE), "{failure}");
}

#[tokio::test]
async fn a_deployment_claims_its_region_once_with_a_policy_that_only_denies() {
    let table = "home-deployed";
    create_table_by_hand(table);
    for _ in 0..2 {
        aws(table, REGION).claim_ledger_home().await.unwrap();
    }
    assert_eq!(calls(table, 0, |call| call.write), ["CreatePolicy", "TransactWriteItems"]);
    let iam = crate::cloud(&aws(table, REGION)).await.iam;
    let arn = pointer(table)["PolicyArn"].as_str().unwrap().to_owned();
    let document = iam.policy_document(&arn, "v1").await.unwrap().unwrap();
    assert!(document.statements().iter().map(|statement| &statement["Effect"]).eq(["Deny"]));
    assert_eq!(iam.policy_users(&arn).await, Ok(Some(vec![])));
}

#[tokio::test]
async fn a_half_made_table_is_finished_and_somebody_elses_keeps_its_settings() {
    let table = "home-interrupted";
    let rules = vec![
        Rule::nth(1, "iam", "CreatePolicy", Effect::LoseReply),
        Rule::nth(1, "dynamodb", "CreateTable", Effect::LoseReply),
        Rule::nth(1, "dynamodb", "UpdateContinuousBackups", Effect::AccessDenied),
    ];
    SANDBOX.set_faults(Faults { rules, ..Faults::scoped(table) });
    assert_eq!(aws(table, REGION).ledger(LedgerAccess::Create).await.err().unwrap().kind, Kind::AccessDenied);
    aws(table, REGION).ledger(LedgerAccess::Create).await.unwrap();
    assert_eq!(settings(table), [true, true]);

    create_table_by_hand("home-foreign");
    aws("home-foreign", REGION).ledger(LedgerAccess::Create).await.unwrap();
    assert_eq!(settings("home-foreign"), [false, false]);
}

#[tokio::test]
async fn a_deleted_pointer_is_put_back_once_lag_cannot_explain_it() {
    let table = "home-deleted";
    let store = aws(table, REGION).ledger(LedgerAccess::Create).await.unwrap();
    SANDBOX.call_direct("iam", "DeletePolicy", pointer(table)).unwrap();
    let mut note = store.list("#ledger", "home", None, None).await.unwrap().remove(0);
    note.body = json!({ "region": REGION, "written_at": 0 }).to_string();
    store.commit(&[Write::Put(note, Expect::Anything)]).await.unwrap();

    aws(table, REGION).ledger(LedgerAccess::Create).await.unwrap();
    SANDBOX.call_direct("iam", "GetPolicy", pointer(table)).unwrap();
}

#[tokio::test]
async fn the_longest_table_name_has_a_pointer() {
    let table = "home-long".repeat(30)[..255].to_owned();
    aws(&table, REGION).ledger(LedgerAccess::Create).await.unwrap();
    SANDBOX.call_direct("iam", "GetPolicy", pointer(&table[..128 - "iamready-home-".len()])).unwrap();
}
