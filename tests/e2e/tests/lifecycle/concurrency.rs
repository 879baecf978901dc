//! Many runs at once.

use iamready_core::report::Change;
use iamready_e2e::{Mode, UNTIL_LIFTED, actions, world};
use iamready_sandbox::{Effect, Faults, Lag, Throttle};

use crate::{ROLE, SSM, changes};

#[test]
fn two_applies_of_one_stack_take_turns() {
    let stack = world().stack("turns", Mode::Deployed);
    stack.set_faults(Faults { lag: Lag::all(UNTIL_LIFTED), ..Faults::default() });
    let mut first = stack.on_spec("apply", ROLE).spawn();
    stack.await_call(&mut first, |call| call.action == "CreateRole");

    let edited = ROLE.replace("trust:", &format!("managed_policies: ['{SSM}'], trust:"));
    let mut second = world().stack("turns", Mode::Direct).on_spec("apply", &edited).spawn();
    second.wait_for("to finish with the stack");
    assert_eq!(actions(&stack.writes()), ["iam:CreateRole"]);

    stack.clear_faults();
    assert_eq!(changes(&first.wait().succeeds()), [("roles.app", Change::Create)]);
    assert_eq!(changes(&second.wait().succeeds()), [("roles.app", Change::Update)]);
    assert_eq!(actions(&stack.writes()), ["iam:CreateRole", "iam:AttachRolePolicy"]);
}

#[test]
fn twenty_stacks_at_once_all_finish_under_throttling() {
    let throttles =
        ["iam", "kms"].map(|service| Throttle { service: service.into(), chance: 0.3, ..Throttle::default() });
    world().set_faults(Faults { throttles: throttles.into(), seed: 1, ..Faults::scoped("crowd") });
    let spec = format!("{ROLE}\nkeys: {{ disk: {{ users: [app] }} }}");
    let stacks: Vec<_> = (10..30).map(|number| world().stack(&format!("crowd{number}"), Mode::Direct)).collect();
    let applies: Vec<_> = stacks.iter().map(|stack| stack.on_spec("apply", &spec).spawn()).collect();
    for (stack, apply) in stacks.iter().zip(applies) {
        let key = apply.wait().succeeds().resources["keys.disk"].arn.clone().unwrap();
        assert_eq!(world().key(&format!("alias/{}-disk", stack.name))["Arn"], key);
    }
    let writes: Vec<_> = world().writes_after(0).into_iter().filter(|call| call.mentions("crowd")).collect();
    assert!(writes.iter().any(|call| call.fault == Some(Effect::Throttle)));
    assert_eq!(writes.iter().filter(|call| call.action == "CreateKey" && call.changed()).count(), 20);
}
