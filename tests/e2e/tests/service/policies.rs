//! The template's policies, as a third party's CloudFormation and IAM engines read them.

use std::collections::{BTreeMap, BTreeSet};

use iamready_e2e::Invocation;
use iamready_sandbox::{ACCOUNT, REGION};
use serde_json::{Value, json};

use crate::site::text;
use crate::{read, tool};

pub struct Evaluation {
    /// The statements of each role, by its logical id.
    pub roles: BTreeMap<String, Value>,
    /// `Allow`, `Deny` or `ImplicitDeny` for each request.
    pub decisions: Vec<String>,
}

/// A request has a `role`, an `action`, a `resource` and a `context`.
pub fn evaluate(parameters: &[(&str, &str)], requests: &[Value]) -> Evaluation {
    let python = tool("emulators", include_str!("../../../../crates/sandbox/python/requirements.txt"), "python");
    let parameters: BTreeMap<_, _> = parameters.iter().copied().collect();
    let outcome = Invocation::of(&python, &["-I", "-c", include_str!("python/policies.py")])
        .env("MINISTACK_ACCOUNT_ID", ACCOUNT)
        .env("MINISTACK_REGION", REGION)
        .stdin(json!({ "template": read("template.yaml"), "parameters": parameters, "requests": requests }).to_string())
        .run();
    let mut answer: Value = serde_json::from_str(&outcome.exits(0).stdout).unwrap();
    Evaluation {
        roles: serde_json::from_value(answer["roles"].take()).unwrap(),
        decisions: serde_json::from_value(answer["decisions"].take()).unwrap(),
    }
}

pub fn allowed_actions(statements: &Value) -> BTreeSet<String> {
    let allows = statements.as_array().unwrap().iter().filter(|statement| statement["Effect"] == "Allow");
    let actions = allows.flat_map(|statement| match &statement["Action"] {
        Value::Array(actions) => actions.as_slice(),
        one => std::slice::from_ref(one),
    });
    actions.map(|action| text(action).into()).collect()
}
