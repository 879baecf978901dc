//! The state machines' definitions, read without running them.

use iamready_core::engine::RunKind;
use iamready_e2e::{Invocation, Outcome};
use iamready_functions::{STATE_MACHINES, SWEEP_PAGE, binary_of};
use regex_lite::Regex;
use serde_json::{Value, json};

use crate::site::text;
use crate::{template, validator};

const WAIT_SECONDS: &str = "{% $states.input.wait_seconds %}";

fn definition(name: &str) -> Value {
    let (_, definition) = STATE_MACHINES.iter().find(|(path, _)| path.contains(name)).unwrap();
    serde_json::from_str(definition).unwrap()
}

fn statelint(definition: &str) -> Outcome {
    let definition = definition.replace("${Partition}", "aws");
    let function = "arn:aws:lambda:us-east-1:123456789012:function:$1";
    let definition = Regex::new(r"\$\{(\w+)FunctionArn\}").unwrap().replace_all(&definition, function);
    // The language allows an expression in Seconds, which statelint does not know.
    let definition = definition.replace(&format!("\"{WAIT_SECONDS}\""), "1");
    Invocation::of(&validator("statelint"), &["machine.json"]).file("machine.json", definition).run()
}

#[test]
fn an_independent_validator_passes_each_definition_and_catches_a_dangling_next() {
    for (_, definition) in STATE_MACHINES {
        statelint(definition).exits(0);
    }
    let mut broken = definition("apply");
    broken["States"]["Finish"]["Next"] = "Nowhere".into();
    let outcome = statelint(&broken.to_string());
    assert!(outcome.exits(1).to_string().contains("No state found named \"Nowhere\""), "{outcome}");
}

#[test]
fn each_step_of_a_run_is_a_loop_around_its_own_function() {
    let resources = &template()["Resources"];
    for (kind, name, resource) in
        [(RunKind::Apply, "apply", "ApplyStateMachine"), (RunKind::Destroy, "destroy", "DestroyStateMachine")]
    {
        let states = &definition(name)["States"];
        let mut routes = Vec::new();
        for &step in kind.steps() {
            let name = text(&json!(step)).to_owned();
            let task = &states[&name];
            assert_eq!(task["Arguments"], json!({ "stack": "{% $stack %}", "run": "{% $run %}", "step": step }));
            assert_eq!(task["Retry"], states["Finish"]["Retry"]);
            assert_eq!(task["Catch"], json!([{ "ErrorEquals": ["States.ALL"], "Next": "Finish" }]));

            let substitution = text(&task["Resource"]).trim_matches(['$', '{', '}']);
            let function = text(&resources[resource]["Properties"]["DefinitionSubstitutions"][substitution]);
            let metadata = &resources[function.trim_end_matches(".Arn")]["Metadata"];
            assert_eq!(metadata["BuildProperties"]["Binary"], binary_of(step));

            let choice = &states[text(&task["Next"])];
            assert_eq!(choice["Default"], "Which step has work?");
            let wait = &states[text(&choice["Choices"][0]["Next"])];
            assert_eq!(*wait, json!({ "Type": "Wait", "Seconds": WAIT_SECONDS, "Next": name }));
            routes.push(json!({ "Condition": format!("{{% $states.input.next = '{name}' %}}"), "Next": name }));
        }
        assert_eq!(states["Admitted?"]["Choices"][0]["Next"], routes[0]["Next"]);
        assert_eq!(
            states["Which step has work?"],
            json!({ "Type": "Choice", "Choices": routes[1..], "Default": "Finish" })
        );
    }
}

/// However many stacks there are, one execution has one page of them.
#[test]
fn a_sweep_s_history_holds_a_page_in_which_every_attempt_fails() {
    const HISTORY_LIMIT: usize = 25_000;
    // An iteration starts and succeeds, and its Task and Pass are entered and exited.
    const AROUND_ATTEMPTS: usize = 6;
    // An attempt is scheduled, starts and fails.
    const PER_ATTEMPT: usize = 3;
    let states = &definition("sweep")["States"];
    let events = |map: &str| {
        let processor = &states[map]["ItemProcessor"];
        let retriers = processor["States"][text(&processor["StartAt"])]["Retry"].as_array().unwrap();
        let retries: u64 = retriers.iter().map(|retrier| retrier["MaxAttempts"].as_u64().unwrap()).sum();
        AROUND_ATTEMPTS + PER_ATTEMPT * (1 + retries as usize)
    };
    assert!(SWEEP_PAGE * (events("Check each") + events("Announce each")) + 100 < HISTORY_LIMIT);
}
