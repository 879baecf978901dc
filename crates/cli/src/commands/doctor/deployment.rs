//! The checks of a deployment: that it is there, is guarded, and would run a stack.

use iamready_aws::{Aws, Hosting, StackDescription};
use iamready_core::cloud::Cloud;
use iamready_core::failure::Kind;
use iamready_core::guardrails::SERVICE_PATH;
use iamready_core::lag::patiently;
use iamready_functions::client::{DEFAULT_DEPLOYMENT, Deployment};
use serde_json::json;

use super::diagnosis::{Check, Diagnosis, Level};
use crate::backend::Target;
use crate::commands::deploy::{allows_everything, boundary, escape_from};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const ALLOW_LISTS: [&str; 8] = [
    "AttachableRoleArns",
    "AdoptableArns",
    "PassableArns",
    "TrustedAccounts",
    "TrustedIdentityProviders",
    "ImageParameterArns",
    "LakeGrantees",
    "GcpMembers",
];

pub async fn find(aws: &Aws, cloud: &Cloud, target: &Target, diagnosis: &mut Diagnosis) -> Option<StackDescription> {
    const NAME: &str = "deployment";
    let (name, hosting) = (target.deployment(), Hosting::new(aws));
    // Nothing but stacks needs a deployment, so one is missed only if it was asked for by name.
    let if_absent = if name == DEFAULT_DEPLOYMENT || target.is_direct() { Level::Skipped } else { Level::Failed };
    let if_broken = if target.is_direct() { Level::Warning } else { Level::Failed };
    let (check, stack) = match patiently(|| hosting.describe(name)).await {
        Err(error) if error.is_access_denied() => {
            let advice = "give the other commands --direct. To use a deployment, check AWS_REGION and --deployment \
                          against the caller's policy cli-caller.json, which names both";
            (Check::new(if_absent, NAME, error, advice), None)
        }
        Err(error) => (Check::new(if_broken, NAME, error, "run this again; if that lasts, use --direct"), None),
        // A deployment's roles show in every region.
        Ok(None) if patiently(|| cloud.iam.roles_under(SERVICE_PATH)).await.is_ok_and(|roles| !roles.is_empty()) => {
            let finding = format!("this account has a deployment, but it is not the stack {name} in this region");
            let advice = "set AWS_REGION to its region, or name it with --deployment. If there is no ledger yet, an apply \
                          with --direct in another region than its own would make it refuse every run";
            let level = if if_absent == Level::Failed { if_absent } else { Level::Warning };
            (Check::new(level, NAME, finding, advice), None)
        }
        Ok(None) => {
            let advice = "give the other commands --direct, run `iamready deploy`, or name yours with --deployment";
            (
                Check::new(if_absent, NAME, format!("there is no CloudFormation stack {name} in this region"), advice),
                None,
            )
        }
        Ok(Some(stack)) if !stack.outputs.contains_key("ApiFunctionArn") => {
            let finding = format!("the stack {name} is {}, and is not a finished deployment of iamready", stack.status);
            (Check::new(if_broken, NAME, finding, "read its events in CloudFormation, and deploy again"), None)
        }
        Ok(Some(stack)) => {
            let version = stack.outputs.get("Version").map_or("0.1.0", String::as_str);
            let finding = format!("{name} is {}, at version {version}", stack.status);
            let check = if !["CREATE_COMPLETE", "UPDATE_COMPLETE"].contains(&stack.status.as_str()) {
                Check::new(
                    Level::Warning,
                    NAME,
                    finding,
                    "its last update has not succeeded; read its events in CloudFormation",
                )
            } else if version != VERSION {
                let advice = format!(
                    "this command is {VERSION}: upgrade the older of the two, a deployment with `iamready deploy`"
                );
                Check::new(Level::Warning, NAME, finding, advice)
            } else {
                Check::ok(NAME, finding)
            };
            (check, Some(stack))
        }
    };
    diagnosis.add(check);
    stack
}

pub async fn guardrails(cloud: &Cloud, name: &str, stack: &StackDescription) -> Check {
    const NAME: &str = "guardrails";
    let parameter = |name: &str| stack.parameters.get(name).map_or("", String::as_str);
    let (path, boundary) = (parameter("RolePath"), parameter("PermissionsBoundaryArn"));
    let open = Vec::from_iter(ALLOW_LISTS.into_iter().filter(|list| allows_everything(parameter(list))));
    let document = match boundary {
        "" => None,
        arn => boundary::read(&*cloud.iam, arn).await.ok().flatten(),
    };
    let escape_of = |it| escape_from(it, &cloud.identity, name, parameter("LedgerTableName"));
    let redeploy = |what: &str| format!("run `iamready deploy {what}`; docs/threat-model.md says why");
    if boundary.is_empty() {
        let finding = "unguarded: with no permissions boundary, whoever may apply a spec can make an administrator";
        Check::new(Level::Warning, NAME, finding, redeploy("--guarded"))
    } else if open.contains(&"AttachableRoleArns") || open.contains(&"PassableArns") {
        let finding =
            format!("unguarded: {} allow everything, so a spec can reach roles outside the boundary", open.join(", "));
        Check::new(
            Level::Warning,
            NAME,
            finding,
            redeploy("--parameter AttachableRoleArns=ARNS --parameter PassableArns=ARNS"),
        )
    } else if let Some(escape) = document.as_ref().and_then(escape_of) {
        let advice = "have it allow no write to IAM, and deny the deployment as infra/policies/boundary.json does";
        Check::new(Level::Warning, NAME, format!("unguarded: {boundary} {escape}"), advice)
    } else if ["", "/"].contains(&path) {
        let finding = "there is a boundary, but RolePath is /, so a faulty function could reach any role";
        Check::new(Level::Warning, NAME, finding, redeploy("--guarded"))
    } else if !open.is_empty() {
        Check::new(Level::Warning, NAME, format!("{} allow everything", open.join(", ")), "list only what specs need")
    } else {
        let unread = if document.is_none() { ", which could not be read" } else { "" };
        Check::ok(NAME, format!("roles are under {path}, inside {boundary}{unread}"))
    }
}

/// By the plan of one role, which shows that the API's function runs, has its ledger, and finds its boundary.
pub async fn try_out(aws: &Aws, name: &str, if_refused: Level) -> (Check, Option<Deployment>) {
    const NAME: &str = "use: deployed";
    const STACK: &str = "doctor-iamready-plan";
    let spec = json!({ "name": STACK, "roles": { "app": { "trust": ["ec2.amazonaws.com"] } } }).to_string();
    let answer = async {
        let deployment = Deployment::find(aws, name).await?;
        deployment.plan(STACK, spec.as_bytes()).await?.error.map_or(Ok(deployment), Err)
    };
    match answer.await {
        Ok(deployment) => (Check::ok(NAME, "the deployment plans a role for the caller"), Some(deployment)),
        Err(failure) => {
            let advice = match failure.kind {
                _ if failure.cause.as_ref().is_some_and(|cause| cause.operation == "lambda:Invoke") => {
                    "give the caller the policy cli-caller.json"
                }
                Kind::WrongRegion => "do one of those; until then the deployment refuses every run",
                Kind::UnknownResource => "make that policy, or deploy with another PermissionsBoundaryArn",
                _ => "read the deployment's log",
            };
            (Check::new(if_refused, NAME, failure, advice), None)
        }
    }
}
