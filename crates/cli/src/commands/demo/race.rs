//! The calls that a plain script makes: a role, then a key and a group that name it.

use iamready_core::cloud::{Cloud, ComputeWrite, Created, GroupSettings, IamWrite, KmsWrite, Launch, TemplateData};
use iamready_core::errors::CloudResult;
use iamready_core::policy::Document;
use iamready_core::spec::Tags;
use serde_json::json;

use crate::output::say;
use crate::text::{Line, Tone};

const INSTANCE_TYPE: &str = "t3.micro";

const NAME: &str = "by-hand";
const IMAGE: &str = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64";

/// Shows whatever the cloud answers. Only a fault in the preparation is an error.
pub async fn run(cloud: &Cloud) -> CloudResult<()> {
    let (launch, subnets) = (template(cloud).await?, cloud.compute.default_subnets(&[INSTANCE_TYPE.into()]).await?);

    let role =
        IamWrite::CreateServiceLinkedRole { service: "autoscaling.amazonaws.com".into(), suffix: Some(NAME.into()) };
    let role = cloud.iam.write(&role).await;
    show("iam:CreateServiceLinkedRole", &role);
    let role = role?.arn;

    let allow =
        |who, action| json!({ "Effect": "Allow", "Principal": { "AWS": who }, "Action": action, "Resource": "*" });
    let statements = [allow(Some(cloud.identity.iam_arn("root")), "kms:*"), allow(role.clone(), "kms:Decrypt")];
    let policy = Document(json!({ "Version": "2012-10-17", "Statement": statements }));
    let key = KmsWrite::CreateKey { policy, description: NAME.into(), tags: Tags::new() };
    show("kms:CreateKey", &cloud.kms.write(&key).await);

    let settings = GroupSettings {
        launch: Some(launch),
        min: Some(0),
        max: Some(1),
        subnets: Some(subnets),
        service_linked_role: role,
        ..GroupSettings::default()
    };
    let group = ComputeWrite::CreateAutoScalingGroup {
        name: NAME.into(),
        settings,
        target_groups: Vec::new(),
        tags: Tags::new(),
    };
    show("autoscaling:CreateAutoScalingGroup", &cloud.compute.write(&group).await);
    Ok(())
}

async fn template(cloud: &Cloud) -> CloudResult<Launch> {
    let image = cloud.compute.parameter(IMAGE).await?.unwrap_or_default();
    let data = TemplateData { image, instance_type: INSTANCE_TYPE.into(), ..TemplateData::default() };
    let write =
        ComputeWrite::CreateLaunchTemplate { name: NAME.into(), data, tags: Tags::new(), client_token: NAME.into() };
    let template_id = cloud.compute.write(&write).await?.id.unwrap_or_default();
    Ok(Launch { template_id, version: "1".into(), mix: None })
}

fn show(call: &str, answer: &CloudResult<Created>) {
    match answer {
        Ok(_) => say(Line::new(Tone::Good, "✓ ").and(Tone::Plain, call)),
        Err(error) => {
            say(Line::new(Tone::Bad, "✗ ").and(Tone::Plain, call).and(Tone::Bad, format!("  {}", error.code)));
            say(Line::new(Tone::Faint, format!("  ╰ {}", error.message)));
        }
    }
}
