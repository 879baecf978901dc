//! A stack touches only what it added.

use iamready_core::failure::Kind;
use iamready_core::report::Change;
use iamready_e2e::{CHAIN, Mode, actions, world};
use serde_json::json;

use crate::{BASIC, READ_ONLY, ROLE, SSM, changes};

/// Two stacks attach one policy to their own roles and to a shared one, which an outsider has put another on.
fn two_stacks_share_a_policy(prefix: &str, destroy_order: [usize; 2]) {
    let world = world();
    let [shared, bystander] = ["shared", "bystander"].map(|role| format!("{prefix}-{role}"));
    let shared_arn = world.make_role(&shared);
    world.attach(&shared, SSM);
    world.make_role(&bystander);
    world.attach(&bystander, BASIC);
    let stacks = ["one", "two"].map(|name| world.stack(&format!("{prefix}-{name}"), Mode::Deployed));
    let spec = |id: &str, own: &str| {
        format!(
            "roles:
  app: {{ trust: [lambda.amazonaws.com], managed_policies: ['{own}'] }}
attachments:
  {id}: {{ role: '{shared_arn}', policy: '{BASIC}' }}
  was-there: {{ role: '{shared_arn}', policy: '{SSM}' }}"
        )
    };
    let cloud_holds = |own: [Option<&str>; 2]| {
        for (stack, policy) in stacks.iter().zip(own) {
            let role = format!("{}-app", stack.name);
            assert_eq!(world.role(&role).map(|_| world.attached(&role)), policy.map(|policy| vec![policy.into()]));
        }
        let claimed = own.iter().any(Option::is_some);
        assert_eq!(world.attached(&shared), [SSM].into_iter().chain(claimed.then_some(BASIC)).collect::<Vec<_>>());
        assert_eq!(world.attached(&bystander), [BASIC]);
    };

    let mut own = [None, None];
    for index in [0, 1] {
        stacks[index].apply(&spec("logs", BASIC)).succeeds();
        own[index] = Some(BASIC);
        cloud_holds(own);
    }
    stacks[0].apply(&spec("renamed", READ_ONLY)).succeeds();
    own[0] = Some(READ_ONLY);
    cloud_holds(own);
    for index in destroy_order {
        stacks[index].destroy().succeeds();
        own[index] = None;
        cloud_holds(own);
    }
    let on_shared: Vec<_> = world.writes_after(0).into_iter().filter(|call| call.mentions(&shared)).collect();
    assert_eq!(actions(&on_shared).iter().filter(|call| *call == "iam:DetachRolePolicy").count(), 1);
}

#[test]
fn a_shared_attachment_outlives_the_stack_that_made_it() {
    two_stacks_share_a_policy("maker-first", [0, 1]);
}

#[test]
fn a_shared_attachment_outlives_the_stack_that_joined_it() {
    two_stacks_share_a_policy("joiner-first", [1, 0]);
}

#[test]
fn a_taken_name_is_refused_unless_adopted_and_what_is_adopted_or_retained_survives() {
    let stack = world().stack("heir", Mode::Direct);
    world().make_role("heir-app");
    world().attach("heir-app", SSM);
    stack.apply(ROLE).says("adopt: true").fails(1, Kind::NameTaken);
    assert_eq!(actions(&stack.writes()), [""; 0]);

    let spec = "roles:
  app: { trust: [lambda.amazonaws.com], adopt: true }
  kept: { trust: [ec2.amazonaws.com], retain: true }
  gone: { trust: [ec2.amazonaws.com] }";
    assert_eq!(stack.apply(spec).succeeds().resources["roles.app"].change, Change::Update);
    assert!(world().role("heir-app").unwrap()["AssumeRolePolicyDocument"].to_string().contains("lambda"));
    stack.destroy().succeeds();
    assert_eq!(["heir-app", "heir-kept", "heir-gone"].map(|role| world().role(role).is_some()), [true, true, false]);
    assert_eq!(world().attached("heir-app"), [SSM]);
}

#[test]
fn moved_from_renames_without_a_write() {
    let stack = world().stack("moving", Mode::Direct);
    let before = stack.apply(CHAIN).succeeds();
    let start = world().last_sequence();
    let spec = CHAIN
        .replace("disk: { ", "data: { moved_from: disk, ")
        .replace("key: disk", "key: data")
        .replace("  web:\n", "  front:\n    moved_from: web\n");
    let after = stack.apply(&spec).succeeds();
    assert_eq!(after.resources["keys.data"].arn, before.resources["keys.disk"].arn);
    assert_eq!(after.resources["groups.front"].arn, before.resources["groups.web"].arn);
    assert_eq!(actions(&stack.writes_after(start)), [""; 0]);
    assert_eq!(changes(&stack.plan(&spec.replace("moved_from: disk, ", "")).succeeds()), []);
}

#[test]
fn a_strangers_attachment_blocks_the_deletion_of_a_role_until_it_is_forced() {
    let stack = world().stack("encumbered", Mode::Direct);
    stack.apply(ROLE).succeeds();
    world().attach("encumbered-app", SSM);
    stack.destroy().says(SSM).says("--force").fails(1, Kind::DeletionBlocked);
    assert_eq!(world().attached("encumbered-app"), [SSM]);
    stack.on_name("destroy").args(&["--yes", "--force"]).run().succeeds();
    assert!(world().role("encumbered-app").is_none());
}

#[test]
fn a_service_linked_role_in_use_says_by_what_and_a_second_destroy_finishes() {
    let (owner, user) = (world().stack("lender", Mode::Direct), world().stack("borrower", Mode::Direct));
    let report =
        owner.apply("roles: { fleet: { service_linked: autoscaling.amazonaws.com, suffix: STACK } }").succeeds();
    let role = report.resources["roles.fleet"].arn.as_ref().unwrap();
    let image = "resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64";
    let group = json!({ "service_linked_role": role, "image": image, "instance_type": "t3.micro" });
    user.apply(&format!("groups: {{ web: {group} }}")).succeeds();

    owner.destroy().says("borrower-web").fails(1, Kind::DeletionBlocked);
    user.destroy().succeeds();
    owner.destroy().succeeds();
    assert!(world().role("AWSServiceRoleForAutoScaling_lender").is_none());
}

#[test]
fn a_run_from_another_region_or_account_is_refused() {
    let stack = world().stack("homebound", Mode::Direct);
    stack.apply(ROLE).succeeds();
    let start = world().last_sequence();
    stack.on_spec("apply", ROLE).env("AWS_REGION", "eu-west-1").run().says("us-east-1").fails(1, Kind::WrongRegion);
    stack.on_name("destroy").args(&["--yes"]).env("AWS_REGION", "eu-west-1").run().fails(1, Kind::WrongRegion);
    stack.apply(&format!("account: '210987654321'\n{ROLE}")).fails(1, Kind::WrongAccount);
    assert_eq!(actions(&stack.writes_after(start)), [""; 0]);
}
