use std::time::Duration;

use iamready_sandbox::{Bootstrap, CALLER_ARN, Deployment, tools};
use serde_json::{Value, json};

use crate::{SANDBOX, ok};

const AWKWARD: &str = "it's \"$HOME\" `id`; \\ *";

fn deployment() -> Deployment {
    let machine =
        json!({ "StartAt": "Echo", "States": { "Echo": { "Type": "Task", "Resource": "${Echo}", "End": true } } });
    let echo = Bootstrap {
        program: tools::python_env("bare", &[]).unwrap().join("python"),
        args: vec!["-c".into(), include_str!("fixtures/function.py").into(), AWKWARD.into()],
    };
    Deployment {
        template: include_str!("fixtures/template.yaml").into(),
        files: [("statemachine/echo.asl.json".into(), machine.to_string())].into(),
        binaries: [("echo".into(), echo)].into(),
        parameters: [("Greeting".into(), "hi".into())].into(),
    }
}

fn parse(text: &Value) -> Value {
    serde_json::from_str(text.as_str().unwrap()).unwrap()
}

#[tokio::test]
async fn a_stack_fails_with_its_reason_then_deploys_runs_and_updates() {
    let mut broken = deployment();
    let odd = "{ Type: Custom::Odd, Properties: { ServiceToken: absent } }";
    broken.template = broken.template.replace("Resources:\n", &format!("Resources:\n  Odd: {odd}\n"));
    let error = format!("{:#}", SANDBOX.deploy(broken).unwrap_err());
    assert!(error.contains("absent"), "{error}");

    let stack = SANDBOX.deploy(deployment()).unwrap();
    assert_eq!(stack.outputs["Message"], "hi from 123456789012");

    let started = ok("states:StartExecution", json!({ "stateMachineArn": stack.outputs["Machine"], "input": "{}" }));
    let execution = loop {
        let execution = ok("states:DescribeExecution", json!({ "executionArn": started["executionArn"] }));
        if execution["status"] != "RUNNING" {
            break execution;
        }
        std::thread::sleep(Duration::from_millis(50));
    };
    assert_eq!(execution["status"], "SUCCEEDED", "{execution}\n{}", SANDBOX.emulator_logs());
    let answer = parse(&parse(&execution["output"])["body"]);
    assert_eq!(answer["args"], json!([AWKWARD]));
    assert_eq!(answer["env"]["GREETING"], "hi");
    assert_eq!(answer["env"]["CARGO_MANIFEST_DIR"], Value::Null, "the parent's environment must not reach a function");
    assert!(answer["identity"].as_str().unwrap().contains(CALLER_ARN));
    let by_function: Vec<_> =
        SANDBOX.calls().into_iter().filter_map(|call| Some((call.caller?, call.action))).collect();
    assert_eq!(by_function, [("Echo".to_owned(), "GetCallerIdentity".to_owned())]);

    let url = format!("{}/_aws/execute-api/{}/v1/echo", SANDBOX.endpoint(), stack.resources["Api"]);
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    assert_eq!(client.get(&url).send().await.unwrap().status(), 403);
    let signed = "AWS4-HMAC-SHA256 Credential=sandbox/20000101/us-east-1/execute-api/aws4_request, SignedHeaders=host, Signature=0";
    assert_eq!(client.get(&url).header("authorization", signed).send().await.unwrap().status(), 200);

    let updated = SANDBOX.deploy(Deployment { parameters: [("Greeting".into(), "bye".into())].into(), ..deployment() });
    assert_eq!(updated.unwrap().outputs["Message"], "bye from 123456789012");
    let invoked = ok("lambda:Invoke", json!({ "FunctionName": stack.resources["Echo"], "Payload": {} }));
    assert_eq!(parse(&invoked["body"])["env"]["GREETING"], "bye");
}

#[test]
fn what_a_deployment_lacks_is_named() {
    let error = |deployment| format!("{:#}", SANDBOX.deploy(deployment).unwrap_err());
    assert_eq!(
        error(Deployment { binaries: Default::default(), ..deployment() }),
        "cannot package Echo: no command is given for echo"
    );
    assert_eq!(
        error(Deployment { files: Default::default(), ..deployment() }),
        "cannot package Machine: the file statemachine/echo.asl.json is not given"
    );
    assert!(error(Deployment { template: "a: b\nc: [".into(), ..deployment() }).contains("line 2"));
}
