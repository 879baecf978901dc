//! Every failure gives one report, the contract's exit status, and a message that says what to do.

use std::fs::File;

use iamready_core::failure::Kind;
use iamready_e2e::{Mode, iamready, world};
use iamready_sandbox::{ApiError, Effect, Faults, Rule};

use crate::ROLE;

#[test]
fn a_bad_spec_is_refused_with_its_place_and_a_suggestion_before_any_call() {
    let too_many: String = (0..501).map(|n| format!("  k{n}: {{}}\n")).collect();
    let cases = [
        ("name: web\nroles:\n  app:\n    trsut: [ec2.amazonaws.com]\n", "web.yaml:4", "trust"),
        (
            "name: web\nroles:\n  fleet: { trust: [ec2.amazonaws.com] }\nkeys:\n  k: { users: [flete] }\n",
            "web.yaml:5",
            "fleet",
        ),
        ("name: web\nkeys:\n  disk: {}\n  disk: {}\n", "web.yaml:4", "disk"),
        ("name: web\nroles:\n  app: { name: a b, trust: [ec2.amazonaws.com] }\n", "web.yaml:3", "name"),
        ("", "web.yaml", "empty"),
        (&format!("name: web\nkeys:\n{too_many}"), "web.yaml", "500"),
    ];
    for (spec, place, hint) in cases {
        for command in [&["validate"][..], &["plan"], &["apply"], &["apply", "--direct"]] {
            // No cloud answers this command, so one that called it would fail in another way.
            let outcome = iamready(command).args(&["web.yaml", "--json"]).file("web.yaml", spec).run();
            let error = outcome.says(place).says(hint).fails(2, Kind::InvalidSpec);
            assert!(error.message.contains(place) && error.message.contains(hint), "{error}");
        }
    }
}

#[test]
fn input_without_end_is_refused_and_so_is_what_cannot_be_read() {
    let endless =
        iamready(&["validate", "-", "--json"]).with(|command| command.stdin(File::open("/dev/zero").unwrap()));
    endless.run().says("<stdin>").says("256 KiB").fails(2, Kind::InvalidSpec);
    for path in ["missing.yaml", "."] {
        iamready(&["validate", path, "--json"]).run().says(&format!("cannot read {path}")).fails(2, Kind::InvalidSpec);
    }
    assert_eq!(
        iamready(&["validate", "-", "--json"]).stdin(ROLE.replace("STACK", "web")).run().succeeds().stack,
        "web"
    );
}

#[test]
fn wrong_usage_gives_a_report_too() {
    iamready(&["apply", "--json", "--dirct", "web.yaml"]).run().says("--direct").fails(2, Kind::Usage);
    iamready(&["destroy", "web", "--json"]).stdin("web\n").run().says("--yes").fails(2, Kind::Usage);
    iamready(&["demo", "--json", "--functions", "."]).run().says("cargo build").fails(2, Kind::Usage);
    assert_eq!(iamready(&["apply"]).run().exits(2).stdout, "");
}

#[test]
fn missing_settings_are_named() {
    for mode in [&["--direct"][..], &[]] {
        for (variable, word) in [("AWS_ACCESS_KEY_ID", "credentials"), ("AWS_REGION", "region")] {
            let outcome = iamready(&["status", "web", "--json"]).args(mode).without_env(variable).run();
            let error = outcome.says(word).exits(1).report().error.unwrap();
            assert_eq!(error.cause.unwrap().code, "NotSent");
        }
    }
}

#[test]
fn a_missing_deployment_or_stack_is_named() {
    let outcome = world().iamready(&["apply", "-", "--json", "--deployment", "elsewhere"]).stdin(ROLE).run();
    outcome.says("elsewhere").says("sam deploy").says("--direct").fails(1, Kind::NotDeployed);
    let stack = world().stack("nonesuch", Mode::Direct);
    stack.status().says("nonesuch").fails(1, Kind::UnknownStack);
    stack.destroy().fails(1, Kind::UnknownStack);
}

#[test]
fn text_from_a_user_or_a_cloud_cannot_drive_the_terminal_or_forge_a_line() {
    let hostile = "x\u{9b}2J\u{202e}\nerror: forged";
    let stack = world().stack("hostile", Mode::Direct);
    let refusal = Effect::Error(ApiError::new(400, "Refused", format!("\u{1b}[2J{hostile}")));
    stack.set_faults(Faults { rules: vec![Rule::every("kms", "CreateKey", refusal)], ..Faults::default() });
    let from_cloud = stack.apply("keys: { k: {} }");
    assert!(from_cloud.fails(1, Kind::CloudRefused).message.contains(hostile));

    let outcomes = [
        from_cloud,
        iamready(&["validate", hostile]).run(),
        iamready(&["validate", "-", hostile]).run(),
        iamready(&["validate", "-"]).stdin(format!("{{ \"name\": \"web\", {}: 1 }}", serde_json::json!(hostile))).run(),
        world().iamready(&["status", hostile, "--direct"]).run(),
    ];
    for outcome in outcomes {
        let said = format!("{}{}", outcome.stdout, outcome.stderr);
        assert!(said.contains("forged") && !said.contains("\nerror: forged"), "{said:?}");
        assert!(!said.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{said:?}");
    }
}

#[test]
fn a_reader_that_has_gone_away_does_not_stop_a_run() {
    let closed = || std::io::pipe().unwrap().1;
    iamready(&["completions", "bash"]).with(|command| command.stdout(closed())).run().exits(0);
    iamready(&["--help"]).with(|command| command.stdout(closed())).run().exits(0);
    let apply = world().iamready(&["apply", "-", "--direct"]).stdin(ROLE.replace("STACK", "unread"));
    apply.with(|command| command.stdout(closed()).stderr(closed())).run().exits(0);
    assert!(world().role("unread-app").is_some());
}
