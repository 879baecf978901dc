//! Replies that are lost, and processes that are stopped.

use iamready_core::failure::Kind;
use iamready_core::report::Status;
use iamready_e2e::{Mode, Stack, UNTIL_LIFTED, world};
use iamready_sandbox::{Effect, Faults, Lag, Rule};
use nix::sys::signal::Signal;

use crate::{count, refused};

const SPEC: &str = "roles: { app: { trust: [ec2.amazonaws.com] } }\nkeys: { disk: { users: [app] } }";

fn first_create_key(effect: Effect) -> Faults {
    Faults { rules: vec![Rule::nth(1, "kms", "CreateKey", effect)], ..Faults::default() }
}

fn apply_leaves_exactly_one_key(stack: &Stack) {
    let key = stack.apply(SPEC).succeeds().resources["keys.disk"].arn.clone().unwrap();
    assert_eq!(world().keys_of(&stack.name), [key]);
    assert_eq!(count(&stack.writes(), "CreateKey"), 1);
}

#[test]
fn a_lost_reply_leaves_one_key() {
    let stack = world().stack("lost-reply", Mode::Deployed);
    stack.set_faults(first_create_key(Effect::LoseReply));
    apply_leaves_exactly_one_key(&stack);
    assert!(stack.writes().iter().any(|call| call.fault == Some(Effect::LoseReply)));
}

#[test]
fn a_process_killed_in_the_middle_of_the_call_leaves_one_key() {
    let stack = world().stack("killed", Mode::Direct);
    stack.set_faults(first_create_key(Effect::Hold(UNTIL_LIFTED)));
    let mut apply = stack.on_spec("apply", SPEC).spawn();
    stack.await_call(&mut apply, |call| call.action == "CreateKey");
    assert_eq!(apply.signal(Signal::SIGKILL).code, None);
    assert_eq!(count(&stack.writes(), "CreateAlias"), 0);
    apply_leaves_exactly_one_key(&stack);
}

#[test]
fn ctrl_c_stops_a_direct_run_and_frees_the_stack() {
    let stack = world().stack("stopped", Mode::Direct);
    stack.set_faults(Faults { lag: Lag::all(UNTIL_LIFTED), ..Faults::default() });
    let mut apply = stack.on_spec("apply", SPEC).spawn();
    apply.wait_for("roles.app: waiting for IAM");
    apply.signal(Signal::SIGINT).says("the next apply goes on").fails(1, Kind::Aborted);
    stack.status().says("interrupted").fails(1, Kind::Aborted);

    stack.clear_faults();
    let next = stack.apply(SPEC);
    assert!(!next.exits(0).stderr.contains("to finish with the stack"), "{next}");
    assert_eq!(count(&stack.writes(), "CreateRole"), 1);
}

#[test]
fn ctrl_c_leaves_a_deployed_run_going_and_says_how_to_follow_it() {
    let stack = world().stack("detached", Mode::Deployed);
    stack.set_faults(Faults { lag: Lag { kms: UNTIL_LIFTED, ..Lag::default() }, ..Faults::default() });
    let mut apply = stack.on_spec("apply", SPEC).spawn();
    stack.await_call(&mut apply, refused("CreateKey"));
    let left = apply.signal(Signal::SIGINT);
    assert_eq!(left.exits(1).report().status, Status::Running);

    let advice: Vec<_> = left.stderr.split_once("iamready ").unwrap().1.split_whitespace().collect();
    let mut follow = world().iamready(&advice).args(&["--json"]).spawn();
    follow.wait_for("invalid principals");
    stack.clear_faults();
    let report = follow.wait().succeeds();
    assert_eq!((report.status, &report.run), (Status::Ready, &left.report().run));
    assert_eq!(stack.on_name("status").args(&["--follow"]).run().succeeds(), report);
    stack.on_name("status").args(&["--run", "nonesuch"]).run().fails(1, Kind::UnknownRun);
}
