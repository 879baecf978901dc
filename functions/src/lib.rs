//! The Lambda functions of iamready, and the client of a deployment.
//!
//! Every binary is [`serve`] under its own name, so any program that links this crate can stand in for them.

pub mod api;
pub mod client;
mod custom_resource;
mod fault;
mod finish;
mod runs;
mod service;
mod stage;
mod sweep;
mod telemetry;

use std::pin::Pin;

use iamready_core::engine::Step;
use lambda_runtime::{Error, LambdaEvent, service_fn};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;
use tracing::{Instrument, field};

use fault::Fault;
use service::Service;
pub use sweep::SWEEP_PAGE;

/// The functions' binaries, as `template.yaml` names them.
pub const BINARIES: &[&str] = &[
    "iamready-api",
    "iamready-begin",
    "iamready-create-asg",
    "iamready-create-kms-key",
    "iamready-create-role",
    "iamready-custom-resource",
    "iamready-finish",
    "iamready-grant-gcp",
    "iamready-grant-lake-formation",
    "iamready-prune",
    "iamready-sweep",
    "iamready-wait-propagated",
];

/// `template.yaml`.
pub const TEMPLATE: &str = include_str!("../assets/template.yaml");

/// Each `DefinitionUri` of the template, with its definition.
pub const STATE_MACHINES: &[(&str, &str)] = &[
    ("statemachine/apply.asl.json", include_str!("../assets/apply.asl.json")),
    ("statemachine/destroy.asl.json", include_str!("../assets/destroy.asl.json")),
    ("statemachine/sweep.asl.json", include_str!("../assets/sweep.asl.json")),
    ("statemachine/wait.asl.json", include_str!("../assets/wait.asl.json")),
];

/// The parameter overrides that open every allow-list, for a sandbox.
pub const OPEN_PARAMETERS: &[(&str, &str)] = &[
    ("AttachableRoleArns", "*"),
    ("AdoptableArns", "*"),
    ("PassableArns", "*"),
    ("TrustedAccounts", "*"),
    ("TrustedIdentityProviders", "*"),
    ("ImageParameterArns", "*"),
    ("LakeGrantees", "*"),
    ("GcpMembers", "*"),
    ("GcpWorkloadIdentityProvider", "projects/1/locations/global/workloadIdentityPools/sandbox/providers/aws"),
];

/// The binary that runs a step.
pub fn binary_of(step: Step) -> &'static str {
    match step {
        Step::Begin => "iamready-begin",
        Step::CreateRole | Step::CreateLatePolicies => "iamready-create-role",
        Step::WaitPropagated | Step::WaitLatePolicies => "iamready-wait-propagated",
        Step::CreateKmsKey => "iamready-create-kms-key",
        Step::GrantLakeFormation => "iamready-grant-lake-formation",
        Step::GrantGcp => "iamready-grant-gcp",
        Step::CreateAsg => "iamready-create-asg",
        Step::Prune | Step::DeleteAsg | Step::RevokeLakeFormation | Step::DeleteKmsKey | Step::DeleteRole => {
            "iamready-prune"
        }
    }
}

/// Answers Lambda's invocations as the function that has this binary, until the process is ended.
pub fn serve(binary_name: &str) -> Pin<Box<dyn Future<Output = Result<(), Error>> + '_>> {
    // Boxed so that it is compiled once, here, and not again in every binary.
    Box::pin(answer_invocations(binary_name))
}

async fn answer_invocations(binary_name: &str) -> Result<(), Error> {
    let Some(&binary) = BINARIES.iter().find(|binary| **binary == binary_name) else {
        return Err(format!("{binary_name} is not one of iamready's functions").into());
    };
    telemetry::log_as_json();
    // Connected on first use, so that a passing fault is an invocation's error, which the workflow retries.
    let service = &OnceCell::new();
    lambda_runtime::run(service_fn(move |event: LambdaEvent<Value>| {
        let (invocation, stack, run) = (event.context.request_id, field::Empty, field::Empty);
        let span = tracing::info_span!("invocation", function = binary, invocation, stack, run);
        async move {
            let connect = service.get_or_try_init(Service::from_env);
            match binary {
                // These two must answer in their callers' own form, even if they cannot connect.
                "iamready-custom-resource" => custom_resource::handle(connect, read(event.payload)?).await,
                "iamready-api" => answer(api::handle(connect, read(event.payload)?).await),
                _ => dispatch(binary, connect.await?, event.payload).await,
            }
        }
        .instrument(span)
    }))
    .await
}

async fn dispatch(binary: &str, service: &Service, payload: Value) -> Result<Value, Fault> {
    match binary {
        "iamready-finish" => answer(finish::handle(service, read(payload)?).await?),
        "iamready-sweep" => sweep::handle(service, read(payload)?).await,
        "iamready-begin" if payload.get("admit").is_some() => answer(stage::admit(service, read(payload)?).await?),
        _ => answer(stage::advance(service, binary, read(payload)?).await?),
    }
}

fn read<T: DeserializeOwned>(payload: Value) -> Result<T, Fault> {
    // Serde's message can quote the payload, and a fault is logged.
    serde_json::from_value(payload).map_err(|_| Fault::internal("the event is not one that this function takes"))
}

fn answer(output: impl Serialize) -> Result<Value, Fault> {
    serde_json::to_value(output).map_err(|error| Fault::internal(error.to_string()))
}
