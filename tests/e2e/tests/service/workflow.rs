//! Executions: their input, their endings, and what they tell operators.

use std::time::Duration;

use iamready_core::failure::Kind;
use iamready_core::report::Status;
use iamready_e2e::eventually;
use iamready_sandbox::{ApiError, Effect, Faults, Lag, Rule};
use serde_json::{Value, json};

use crate::read;
use crate::site::{Site, no_sweep, one_role, parsed, site, text};

#[test]
fn the_web_example_outlasts_the_lag_and_leaves_a_report_an_event_logs_and_metrics() {
    const SECRET: &str = "correct-horse-battery";
    let site = site();
    site.set_faults(Faults { lag: Lag::all(Duration::from_secs(3)), ..Faults::scoped("_web") });
    let example = read("examples/web.yaml");
    let spec = format!("{example}    user_data: {SECRET}\ntags: {{ team: {SECRET} }}\n");
    let execution = site.ended(&site.start("ApplyStateMachineArn", &json!({ "spec": spec })));

    assert_eq!(execution["status"], "SUCCEEDED", "{execution}");
    let output = parsed(&execution["output"]);
    assert_eq!(output, json!(site.report(&output)));
    assert_eq!((&output["status"], site.keys_of("web").len()), (&json!("ready"), 1));
    let event = site.event("Run Finished", "web");
    assert_eq!(
        (&event["run"], &event["status"], &event["changes"]["create"]),
        (&output["run"], &json!("ready"), &json!(3))
    );

    let role = &output["resources"]["roles.fleet"];
    let lags = ["iam", "kms", "autoscaling"].map(|consumer| {
        let lag = role["accepted"][consumer]["after_ms"].as_u64().unwrap() - role["created_after_ms"].as_u64().unwrap();
        (consumer, json!([lag]))
    });
    let lines = eventually("a metric of each consumer's lag", || {
        let lines = site.log_lines();
        let logged: Vec<Value> = lines.iter().filter_map(|line| serde_json::from_str(line).ok()).collect();
        if lags.iter().all(|(consumer, lag)| logged.iter().any(|it| it["Consumer"] == *consumer && it["Lag"] == *lag)) {
            return Some(lines);
        }
        // A busy emulator holds a function's last lines back until its next invocation.
        site.apply(&json!({ "name": "nudge" }));
        None
    });
    assert!(!lines.iter().any(|line| line.contains(SECRET) || line.contains("Credential")));
    let by_lambda = |line: &&String| ["START ", "END ", "REPORT "].iter().any(|start| line.starts_with(start));
    let lines: Vec<Value> = lines.iter().filter(|line| !by_lambda(line)).map(|line| parsed(&json!(line))).collect();
    let created = lines.iter().find(|line| line["operation"] == "kms:CreateKey" && line["spans"][0]["stack"] == "web");
    let created = created.expect("a line for CreateKey");
    assert_eq!((&created["spans"][0]["run"], &created["spans"][1]["resource"]), (&output["run"], &json!("keys.disk")));
    assert!(created["request_id"].is_string(), "{created}");
}

#[test]
fn a_failed_run_is_a_failed_execution_named_for_its_kind() {
    let site = site();
    let denied = Rule::every("iam", "CreateRole", Effect::AccessDenied);
    site.set_faults(Faults { rules: vec![denied], ..Faults::scoped("denied") });
    let started = site.put(&one_role("denied"));
    let execution = site.ended(text(&started["execution"]));
    assert_eq!((&execution["status"], &execution["error"]), (&json!("FAILED"), &json!("AccessDenied")));
    assert_eq!(parsed(&execution["cause"]), json!(site.report(&started)));
    assert_eq!(parsed(&execution["input"]), json!({ "stack": "denied", "run": started["run"] }));
    let event = site.event("Run Finished", "denied");
    assert_eq!(event["error"], json!({ "kind": "AccessDenied", "resource": "roles.app" }));
}

#[test]
fn a_fault_of_the_ledger_is_retried_if_it_may_pass_and_recorded_if_not() {
    let site = site();
    let failing_begin = |stack: &str, effect| {
        // The first listing of the stack's records is the guardrails' check, and the second is `begin`.
        site.set_faults(Faults { rules: vec![Rule::nth(2, "dynamodb", "Query", effect)], ..Faults::scoped(stack) });
        site.ended(text(&site.put(&one_role(stack))["execution"]))
    };
    let passing = failing_begin("passing", Effect::ServerError);
    assert_eq!(passing["status"], "SUCCEEDED");
    assert!(site.calls().iter().any(|call| call.fault == Some(Effect::ServerError) && call.mentions("passing")));
    let failed = failing_begin("lasting", Effect::Error(ApiError::new(400, "ValidationException", "no")));
    assert_eq!(failed["error"], "CloudRefused");
    assert_eq!(site.report(&parsed(&failed["cause"])).error.unwrap().cause.unwrap().operation, "dynamodb:Query");
    site.apply(&one_role("lasting"));
}

#[test]
fn a_function_s_own_error_is_caught_and_recorded() {
    let (site, _turn) = (site(), no_sweep());
    let started = start_stuck(site, "caught");
    // The next run's `begin` asks after the holder's execution, and cannot go on without an answer.
    let refusal = Effect::Error(ApiError::new(400, "InvalidArn", "no"));
    let rule = Rule::every("states", "DescribeExecution", refusal);
    site.set_faults(Faults { rules: vec![rule], ..Faults::scoped(text(&started["run"])) });
    let next = site.put(&one_role("caught"));
    assert_eq!(site.ended(text(&next["execution"]))["error"], "CloudRefused");
    assert_eq!(site.report(&next).error.unwrap().cause.unwrap().operation, "states:DescribeExecution");
    [text(&started["run"]), "caught"].iter().for_each(|scope| site.clear_faults(scope));
}

#[test]
fn an_input_that_cannot_be_run_fails_its_execution_and_says_why() {
    let site = site();
    let finished = site.put(&json!({ "name": "borrowed" }));
    let pointer = json!({ "stack": "borrowed", "run": finished["run"] });
    for (machine, input, error, reason) in [
        ("ApplyStateMachineArn", json!({ "spec": { "name": "typo", "rolez": {} } }), "InvalidSpec", "rolez"),
        ("ApplyStateMachineArn", json!({ "spec": "name: x", "allowDestroy": true }), "Usage", "allowDestroy"),
        ("ApplyStateMachineArn", json!({ "stack": "ghost", "run": "1" }), "UnknownRun", "ghost"),
        ("DestroyStateMachineArn", json!({ "spec": "name: x" }), "Usage", "iamready destroy"),
        ("DestroyStateMachineArn", pointer, "Usage", "another execution"),
    ] {
        let execution = site.ended(&site.start(machine, &input));
        assert_eq!(execution["error"], error, "{execution}");
        assert!(text(&parsed(&execution["cause"])["error"]["message"]).contains(reason), "{execution}");
    }
    assert_eq!(site.outcome(&finished).status, Status::Ready);
}

#[test]
fn the_example_rule_applies_its_spec() {
    let site = site();
    let body = read("infra/examples/scheduled-apply.yaml");
    let machine =
        json!({ "ParameterKey": "ApplyStateMachineArn", "ParameterValue": site.outputs["ApplyStateMachineArn"] });
    let schedule = json!({ "ParameterKey": "Schedule", "ParameterValue": "at(2020-01-01T00:00:00)" });
    let stack = json!({
        "StackName": "scheduled-apply",
        "TemplateBody": body,
        "Parameters": [machine, schedule],
        "Capabilities": ["CAPABILITY_IAM"],
    });
    site.outsider("cloudformation:CreateStack", stack);
    assert_eq!(site.event("Run Finished", "nightly")["status"], "ready");
    assert!(site.role("nightly-reader").is_some());
}

/// Starts an apply that IAM's lag keeps from ending, and returns once it holds the stack.
pub fn start_stuck(site: &Site, stack: &str) -> Value {
    site.set_faults(Faults { lag: Lag::all(Duration::from_secs(3600)), ..Faults::scoped(stack) });
    let started = site.put(&one_role(stack));
    eventually("the role", || site.role(&format!("{stack}-app")));
    started
}

pub fn stop(site: &Site, started: &Value) {
    site.outsider("states:StopExecution", json!({ "executionArn": started["execution"] }));
}

#[test]
fn following_a_run_notices_that_its_execution_was_stopped() {
    let (site, _turn) = (site(), no_sweep());
    let holding = start_stuck(site, "stopped");
    let queued = site.put(&one_role("stopped"));
    for run in [queued, holding] {
        assert_eq!(site.report(&run).status, Status::Running);
        stop(site, &run);
        assert_eq!(site.report(&run).error.unwrap().kind, Kind::Aborted);
    }
    site.clear_faults("stopped");
}

#[test]
fn the_next_run_frees_the_stack_of_a_stopped_execution() {
    let (site, _turn) = (site(), no_sweep());
    let first = start_stuck(site, "freed");
    stop(site, &first);
    site.clear_faults("freed");
    site.apply(&one_role("freed"));
}
