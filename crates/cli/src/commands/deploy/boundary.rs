//! The permissions boundary of a guarded deployment.
//!
//! It is no part of the CloudFormation stack: the roles that have it outlive that, and an administrator edits it to
//! suit their workloads. So it is made once, and never changed here.

use std::sync::Arc;

use iamready_aws::Aws;
use iamready_core::cloud::{CloudResult, Iam, IamWrite, Identity};
use iamready_core::failure::{Failure, Kind};
use iamready_core::guardrails::SERVICE_PATH;
use iamready_core::lag::{patiently, poll_delay};
use iamready_core::policy::Document;
use iamready_gcp::Google;
use serde_json::Value;
use tokio::time::{Duration, Instant};

use super::escapes::escape_from;
use super::settings::{BOUNDARY, Settings, TABLE};

const DOCUMENT: &str = include_str!("../../../assets/boundary.json");
/// How long IAM may take to show a policy that it says exists.
const LONGEST_LAG: Duration = Duration::from_secs(60);

pub struct Boundary {
    iam: Arc<dyn Iam>,
    pub arn: String,
    name: String,
    document: Document,
}

/// Under the path that no function and no spec may write to.
pub fn arn(identity: &Identity, deployment: &str) -> String {
    identity.iam_arn(&format!("policy{SERVICE_PATH}{}", name(deployment)))
}

fn name(deployment: &str) -> String {
    format!("{deployment}-boundary")
}

/// The boundary to make, if `settings` name ours and it is not there. One that is there is checked.
pub async fn missing(aws: &Aws, deployment: &str, settings: &mut Settings) -> Result<Option<Boundary>, Failure> {
    let wanted = settings.get(BOUNDARY).to_owned();
    if wanted.is_empty() {
        return Ok(None);
    }
    let cloud = aws.cloud(Arc::new(Google::from_env())).await?;
    let (is_ours, is_kept) = (wanted == arn(&cloud.identity, deployment), settings.before(BOUNDARY) == Some(&wanted));
    let document = document(deployment, settings.get(TABLE));
    let boundary = Boundary { iam: cloud.iam, arn: wanted, name: name(deployment), document };
    match read(&*boundary.iam, &boundary.arn).await? {
        None if is_ours => return Ok(Some(boundary)),
        None => {
            let message = format!("{BOUNDARY} is {}, which does not exist", boundary.arn);
            return Err(Failure::new(Kind::UnknownResource, message));
        }
        Some(found) => {
            if is_ours && !is_kept {
                boundary.check(&found)?;
            }
            if let Some(escape) = escape_from(&found, &cloud.identity, deployment, settings.get(TABLE)) {
                settings.notes.push(format!("Unguarded: {} {escape}.", boundary.arn));
                settings.has_open_boundary = true;
            }
        }
    }
    Ok(None)
}

pub async fn read(iam: &dyn Iam, arn: &str) -> CloudResult<Option<Document>> {
    let Some(policy) = patiently(|| iam.policy(arn)).await? else { return Ok(None) };
    patiently(|| iam.policy_document(arn, &policy.default_version)).await
}

impl Boundary {
    pub async fn create(&self) -> Result<(), Failure> {
        let (name, document) = (self.name.clone(), self.document.clone());
        let write = IamWrite::CreatePolicy { name, path: SERVICE_PATH.into(), document, tags: Default::default() };
        let taken = match patiently(|| self.iam.write(&write)).await {
            Err(error) if error.is_already_exists() => error,
            answer => return Ok(answer.map(drop)?),
        };
        // An earlier try has made it, or another path has a policy of this name.
        let started = Instant::now();
        while started.elapsed() < LONGEST_LAG {
            if let Some(found) = read(&*self.iam, &self.arn).await? {
                return self.check(&found);
            }
            tokio::time::sleep(poll_delay(started.elapsed())).await;
        }
        let message = format!(
            "a policy named {} exists outside {SERVICE_PATH}; delete it, or name a boundary with --parameter {BOUNDARY}=ARN",
            self.name
        );
        Err(Failure::new(Kind::NameTaken, message).because(taken))
    }

    /// One that is left from an earlier deployment may name another ledger.
    fn check(&self, found: &Document) -> Result<(), Failure> {
        let denied_there = denied(found);
        let open = Vec::from_iter(denied(&self.document).into_iter().filter(|it| !denied_there.contains(it)));
        if open.is_empty() {
            return Ok(());
        }
        let message = format!(
            "{} exists, and does not keep roles away from this deployment; delete it, or have it deny * on {}",
            self.arn,
            open.join(", ")
        );
        Err(Failure::new(Kind::NameTaken, message))
    }
}

/// `infra/policies/boundary.json`, for a deployment with these names.
pub(super) fn document(deployment: &str, table: &str) -> Document {
    let named = |text: String, kind| text.replace(&format!("{kind}iamready"), &format!("{kind}{deployment}"));
    let text = [":stack/", ":function:", "/aws/lambda/", ":stateMachine:"].into_iter().fold(DOCUMENT.into(), named);
    let text = text.replace(":table/iamready-ledger", &format!(":table/{table}"));
    Document(serde_json::from_str(&text).expect("the names hold nothing that JSON escapes"))
}

/// The resources on which everything is denied, whatever the circumstances.
fn denied(document: &Document) -> Vec<&str> {
    fn texts(value: &Value) -> Vec<&str> {
        value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str).collect()
    }
    let is_total =
        |it: &&Value| it["Effect"] == "Deny" && texts(&it["Action"]).contains(&"*") && it["Condition"].is_null();
    document.statements().iter().filter(is_total).flat_map(|statement| texts(&statement["Resource"])).collect()
}

#[test]
fn the_boundary_denies_a_deployment_by_its_own_names() {
    let (usual, renamed) = (document("iamready", "iamready-ledger"), document("prod", "books"));
    assert_eq!(usual.0, serde_json::from_str::<Value>(DOCUMENT).unwrap());
    let denied = denied(&renamed);
    assert!(denied.contains(&"arn:*:dynamodb:*:*:table/books") && denied.contains(&"arn:*:lambda:*:*:function:prod-*"));
    // These two are shared by every deployment.
    let is_shared = |arn: &str| arn.contains(SERVICE_PATH) || arn.contains(super::package::BUCKET_PREFIX);
    assert_eq!(denied.iter().find(|arn| arn.contains("iamready") && !is_shared(arn)), None);
    assert!(denied.contains(&format!("arn:*:s3:::{}*", super::package::BUCKET_PREFIX).as_str()));
}
