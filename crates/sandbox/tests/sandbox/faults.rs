use iamready_sandbox::{Call, Effect, Faults, Rule, Throttle};
use serde_json::{Value, json};

use crate::*;

fn new_user(name: &str) -> Result<Value, ApiError> {
    call("iam:CreateUser", json!({ "UserName": name }))
}

fn user_exists(name: &str) -> bool {
    SANDBOX.call_direct("iam", "GetUser", json!({ "UserName": name })).is_ok()
}

fn rules(scope: &str, rules: Vec<Rule>) {
    SANDBOX.set_faults(Faults { rules, ..Faults::scoped(scope) });
}

fn client() -> reqwest::Client {
    LazyLock::force(&SANDBOX);
    reqwest::Client::builder().no_proxy().build().unwrap()
}

/// A `CreateUser` over HTTP, under credentials that look like a user's own.
fn post_user(name: &str) -> reqwest::RequestBuilder {
    let signed = "AWS4-HMAC-SHA256 Credential=AKIADUMMYDUMMYDUMMY0/20000101/us-east-1/iam/aws4_request, Signature=0";
    let request = client().post(SANDBOX.endpoint()).header("authorization", signed);
    let request = request.header("x-amz-security-token", "DUMMYTOKEN");
    request
        .header("content-type", "application/x-www-form-urlencoded")
        .body(format!("Action=CreateUser&UserName={name}"))
}

#[tokio::test]
async fn a_lost_reply_is_performed_and_a_dropped_call_is_not() {
    // Without the hyphen, the scope would take in other tests' calls that name AWSLambdaBasicExecutionRole.
    rules("cut-", vec![Rule::nth(2, "iam", "Create*", Effect::LoseReply), Rule::nth(3, "iam", "", Effect::Drop)]);
    let mut answered = Vec::new();
    for name in ["cut-1", "cut-2", "cut-3", "cut-4"] {
        answered.push((post_user(name).send().await.is_ok(), user_exists(name)));
    }
    assert_eq!(answered, [(true, true), (false, true), (false, false), (true, true)]);

    let calls: Vec<_> = SANDBOX.calls().into_iter().filter(|call| call.mentions("cut-")).collect();
    let logged: Vec<_> = calls.iter().map(|call| (call.status, call.changed(), call.fault.clone())).collect();
    assert_eq!(
        logged,
        [(200, true, None), (200, true, Some(Effect::LoseReply)), (0, false, Some(Effect::Drop)), (200, true, None)]
    );
    assert!(!serde_json::to_string(&calls).unwrap().contains("DUMMY"));
}

#[tokio::test]
async fn a_held_call_is_performed_and_logged_before_its_reply() {
    rules("held", vec![Rule::every("iam", "CreateUser", Effect::Hold(HOUR))]);
    let reply = tokio::spawn(post_user("held").send());
    let logged =
        tokio::task::spawn_blocking(|| SANDBOX.wait_for_call(HOUR / 30, |call| call.params["UserName"] == "held"));
    assert!(logged.await.unwrap().unwrap().changed());
    assert!(user_exists("held") && !reply.is_finished());
}

#[test]
fn refusals_come_in_each_protocols_form() {
    let actions = ["iam:GetRole", "ec2:DescribeSubnets", "kms:DescribeKey", "dynamodb:GetItem", "lambda:GetFunction"];
    for (effect, expected) in [
        (
            Effect::Throttle,
            "400 Throttling,503 RequestLimitExceeded,400 ThrottlingException,400 ThrottlingException,429 TooManyRequestsException",
        ),
        (
            Effect::AccessDenied,
            "403 AccessDenied,403 UnauthorizedOperation,400 AccessDeniedException,400 AccessDeniedException,403 AccessDeniedException",
        ),
        (
            Effect::ServerError,
            "500 ServiceFailure,500 InternalError,500 KMSInternalException,500 InternalServerError,500 ServiceException",
        ),
    ] {
        rules("forms", vec![Rule::every("", "", effect)]);
        let errors = actions.map(|action| call(action, json!({ "FunctionName": "forms" })).unwrap_err());
        assert_eq!(errors.map(|error| format!("{} {}", error.status, error.code)).join(","), expected);
    }

    let given = ApiError::new(409, "ConcurrentModification", "<try> & \"again\"");
    rules("forms", vec![Rule::every("iam", "CreateUser", Effect::Error(given.clone())).containing("UserName=forms-a")]);
    assert_eq!(new_user("forms-a"), Err(given));
    assert!(!user_exists("forms-a") && new_user("forms-b").is_ok());
}

#[test]
fn throttles_refuse_by_chance_and_by_rate() {
    let passes = |throttle: Throttle| {
        let throttles = vec![Throttle { service: "sts".into(), ..throttle }];
        SANDBOX.set_faults(Faults { throttles, seed: 3, ..Faults::scoped("throttled") });
        [(); 20].map(|()| call("sts:GetCallerIdentity", json!({ "Mark": "throttled" })).is_ok())
    };
    let by_chance = passes(Throttle { chance: 0.5, ..Default::default() });
    assert!(by_chance.contains(&true) && by_chance.contains(&false));
    assert_eq!(passes(Throttle { chance: 0.5, ..Default::default() }), by_chance);
    let by_rate = passes(Throttle { per_second: Some(0.001), ..Default::default() });
    assert_eq!((by_rate[0], &by_rate[1..]), (true, &[false; 19][..]));
}

#[tokio::test]
async fn faults_and_calls_are_controlled_over_http() {
    let (client, url) = (client(), |path: &str| format!("{}/_sandbox/{path}", SANDBOX.endpoint()));
    let put = async |body: Value| client.put(url("faults")).body(body.to_string()).send().await.unwrap();
    let typo = put(json!({ "lag": { "kmz": "1s" } })).await;
    assert_eq!(typo.status(), 400);
    assert!(typo.text().await.unwrap().contains("unknown field `kmz`"));

    let rules =
        json!([{ "action": "CreateUser", "effect": "access_denied" }, { "nth": 9, "effect": { "hold": "2s" } }]);
    assert_eq!(put(json!({ "scope": "remote", "lag": { "kms": "1m 30s" }, "rules": rules })).await.status(), 204);
    let sets: Vec<Faults> = client.get(url("faults")).send().await.unwrap().json().await.unwrap();
    assert_eq!(sets.iter().find(|set| set.scope == "remote").unwrap().lag.kms, Duration::from_secs(90));

    let before = SANDBOX.last_sequence();
    new_user("remote").unwrap_err();
    client.delete(url("faults?scope=remote")).send().await.unwrap();
    new_user("remote").unwrap();
    ok("iam:GetUser", json!({ "UserName": "remote" }));
    let calls: Vec<Call> =
        client.get(url(&format!("calls?after={before}"))).send().await.unwrap().json().await.unwrap();
    assert!(calls.iter().zip(before + 1..).all(|(call, sequence)| call.sequence == sequence));
    let ours: Vec<_> = calls.iter().filter(|call| call.params["UserName"] == "remote").collect();
    let seen: Vec<_> = ours.iter().map(|call| (call.action.as_str(), call.write, call.error.as_deref())).collect();
    assert_eq!(
        seen,
        [("CreateUser", true, Some("AccessDenied")), ("CreateUser", true, None), ("GetUser", false, None)]
    );
}
