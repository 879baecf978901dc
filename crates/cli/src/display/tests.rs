use std::time::Duration;

use iamready_core::report::Report;
use serde_json::{Value, json};

use super::live::Live;
use super::plain::Plain;
use crate::text::Line;

fn report(status: &str, resources: Value) -> Report {
    let mut report = json!({ "stack": "web", "status": status, "elapsed_ms": 6400, "resources": resources });
    for resource in report["resources"].as_object_mut().unwrap().values_mut() {
        resource.as_object_mut().unwrap().entry("waited_ms").or_insert(json!(0));
    }
    serde_json::from_value(report).unwrap()
}

fn shown(lines: Vec<Line>) -> String {
    lines.iter().map(|line| line.render(false) + "\n").collect()
}

fn waiting(waited_ms: u64, message: &str) -> Value {
    json!({
        "status": "running", "change": "create", "waited_ms": waited_ms, "waiting_for": "KMS to accept the role",
        "last_answer": { "operation": "kms:CreateKey", "code": "Malformed", "message": message },
    })
}

#[test]
fn a_frame_shows_what_is_awaited_and_its_timer_runs_on_between_snapshots() {
    let report = report(
        "running",
        json!({
            "groups.web": { "status": "planned", "change": "create" },
            "keys.disk": waiting(1200, "invalid principals"),
            "roles.fleet": { "status": "ready", "change": "create", "waited_ms": 5100 },
        }),
    );
    let mut live = Live::default();
    live.frame(&report, Duration::ZERO, 24);
    let expected = "\
web  7.4s  1 of 3 done
✓ roles.fleet  created     5.1s
⠋ keys.disk    creating    2.2s  waiting for KMS to accept the role
  ╰ invalid principals (Malformed)
· groups.web   queued
";
    assert_eq!(shown(live.frame(&report, Duration::from_secs(1), 24)), expected);
}

#[test]
fn a_frame_of_500_resources_fits_any_terminal_and_shows_the_waiting_ones_first() {
    let mut resources: serde_json::Map<_, _> =
        (0..499).map(|n| (format!("roles.r{n}"), json!({ "status": "ready", "change": "create" }))).collect();
    resources.insert("keys.disk".into(), waiting(0, "no"));
    let report = report("running", resources.into());
    for rows in [3, 4, 6, 24, 503, 504] {
        let frame = Live::default().frame(&report, Duration::ZERO, rows);
        assert!(frame.len() < rows, "{} lines in {rows} rows", frame.len());
    }
    let frame = shown(Live::default().frame(&report, Duration::ZERO, 24));
    assert!(frame.lines().nth(1).unwrap().contains("keys.disk") && frame.ends_with("  and 481 more\n"), "{frame}");
}

#[test]
fn a_log_gets_one_line_for_each_change_and_none_for_a_poll() {
    let ready = json!({ "status": "ready", "change": "create" });
    let creating = json!({ "status": "running", "change": "create" });
    let states = [creating.clone(), waiting(200, "try 1"), creating, waiting(400, "try 2"), ready.clone(), ready];
    let mut plain = Plain::default();
    let lines = states.into_iter().zip(0..).flat_map(|(state, second)| {
        plain.news(&report("running", json!({ "keys.disk": state })), Duration::from_secs(second))
    });
    let expected = "\
[  0.0s] keys.disk: creating
[  1.0s] keys.disk: waiting for KMS to accept the role (kms:CreateKey: Malformed: try 1)
[  4.0s] keys.disk: created
";
    assert_eq!(shown(lines.collect()), expected);
}

#[test]
fn a_summary_times_each_acceptance_from_the_creation_of_the_role() {
    let accepted = json!({
        "kms": { "after_ms": 4400, "evidence": "probed" },
        "iam": { "after_ms": 2400, "evidence": "read_back" },
    });
    let role = json!({ "status": "ready", "change": "create", "created_after_ms": 400, "accepted": accepted });
    let report = report("ready", json!({ "roles.fleet": role }));
    let expected = "\
✓ roles.fleet  created     4.0s

roles.fleet was accepted, counting from its creation, by
  iam             2.0s  ━━━━●      read back
  kms             4.0s  ━━━━━━━━●  took it

web is ready after 6.4s: 1 created.
";
    assert_eq!(shown(super::summary(&report, Some(46))), expected);
    assert!(shown(super::summary(&report, None)).contains("  kms             4.0s  took it\n"));
}

#[test]
fn a_plan_shows_the_statements_that_differ_and_marks_what_is_destructive() {
    let policy = |action: &str| {
        let kept = json!({ "Effect": "Allow", "Action": ["logs:*"], "Resource": ["*"] });
        json!({ "Statement": [kept, { "Effect": "Allow", "Action": [action, "s3:List*"], "Resource": ["*"] }] })
    };
    let fields = json!([
        { "field": "inline_policies.read", "from": policy("s3:*"), "to": policy("s3:Get*") },
        { "field": "trust", "from": null, "to": { "Statement": { "Action": ["sts:AssumeRole"], "Effect": "Allow" } } },
        { "field": "tags", "from": { "team": "a", "env": "x" }, "to": { "team": "b\u{1b}[2J", "env": "x" } },
        { "field": "description", "from": "old", "to": null },
    ]);
    let report = report(
        "planned",
        json!({
            "keys.disk": { "status": "planned", "change": "delete", "destructive": true },
            "roles.app": { "status": "planned", "change": "update", "fields": fields },
            "roles.same": { "status": "planned", "change": "none" },
        }),
    );
    let expected = r"~ update roles.app
    inline_policies.read:
      ~ Effect: Allow
        Action:
          - s3:*
          + s3:Get*
            (1 unchanged)
        Resource: *
        (1 unchanged)
    trust:
      + Effect: Allow
        Action: sts:AssumeRole
    tags:
      - team: a
      + team: b\u{1b}[2J
        (1 unchanged)
    description: old → (none)

- delete keys.disk  (destructive)

web: 1 to update, 1 to delete, 1 unchanged.
With 1 destructive change, apply needs --allow-destroy.
";
    assert_eq!(shown(super::plan(&report)), expected);
}

#[test]
fn a_principal_added_to_a_statement_is_shown_alone() {
    let policy = |principals: Value| json!({ "Statement": [{ "Sid": "Use", "Principal": { "AWS": principals } }] });
    let change = json!({ "field": "policy", "from": policy(json!(["a", "b"])), "to": policy(json!(["a", "b", "c"])) });
    let expected = "    policy:
      ~ Sid: Use
        Principal:
          + AWS: c
            (2 unchanged)
";
    assert_eq!(shown(super::fields::lines(&serde_json::from_value(change).unwrap())), expected);
}

#[test]
fn a_failure_quotes_the_cloud_once() {
    let cause = json!({ "operation": "iam:CreateRole", "code": "LimitExceeded", "message": "too many roles" });
    let said = |message| {
        let failure = json!({ "kind": "CloudRefused", "message": message, "cause": cause });
        shown(super::failure(&serde_json::from_value(failure).unwrap()))
    };
    assert!(said("it failed: too many roles").ends_with("last answer: iam:CreateRole: LimitExceeded\n"));
    assert!(said("it timed out").ends_with("last answer: iam:CreateRole: LimitExceeded: too many roles\n"));
}
