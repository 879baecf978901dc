//! Every write, read back through the sandbox.

use iamready_aws::Aws;
use iamready_core::clock::Clock;
use iamready_core::cloud::*;
use iamready_core::policy::Document;
use iamready_sandbox::{ACCOUNT, CALLER_ARN, REGION};
use serde_json::json;

use crate::{SANDBOX, tags};

async fn cloud() -> Cloud {
    crate::cloud(&Aws::at_endpoint(SANDBOX.endpoint(), REGION)).await
}

fn trusting(service: &str) -> Document {
    let statement = json!({ "Effect": "Allow", "Principal": { "Service": service }, "Action": "sts:AssumeRole" });
    Document(json!({ "Version": "2012-10-17", "Statement": [statement] }))
}

fn reading(path: &str) -> Document {
    let statement = json!({ "Effect": "Allow", "Action": "s3:GetObject", "Resource": format!("arn:aws:s3:::{path}") });
    Document(json!({ "Version": "2012-10-17", "Statement": [statement] }))
}

/// IAM respells a document, so only the text in it is compared.
fn says(document: Option<Document>, text: &str) -> bool {
    document.is_some_and(|document| document.to_json().contains(text))
}

fn security_group(name: &str) -> String {
    let made =
        SANDBOX.call_direct("ec2", "CreateSecurityGroup", json!({ "GroupName": name, "GroupDescription": name }));
    made.unwrap()["groupId"].as_str().unwrap().into()
}

fn is_recent(time: u64) -> bool {
    Clock::System.now().abs_diff(time) < 3_600_000
}

#[tokio::test]
async fn roles_policies_and_profiles() {
    use IamWrite::*;
    let iam = cloud().await.iam;
    let write = async |write: IamWrite| iam.write(&write).await.unwrap_or_else(|error| panic!("{error}"));
    let (name, path, awkward) = (|| "trip".to_owned(), || "/trip/".to_owned(), "a+b c%41&d");
    let first = || tags(&[("a", "1 + 1"), ("b", "")]);

    let made_policy =
        write(CreatePolicy { name: name(), path: path(), document: reading(awkward), tags: first() }).await;
    let policy = || made_policy.arn.clone().unwrap();
    let made_role = write(CreateRole {
        name: name(),
        path: path(),
        trust: trusting("ec2.amazonaws.com"),
        description: Some("first".into()),
        max_session_seconds: Some(7200),
        boundary: Some(policy()),
        tags: first(),
    })
    .await;
    let role = iam.role("trip").await.unwrap().unwrap();
    assert_eq!((Some(&role.id), Some(&role.arn)), (made_role.id.as_ref(), made_role.arn.as_ref()));
    assert_eq!((role.path, role.boundary, role.tags), (path(), Some(policy()), first()));
    assert_eq!((role.description.as_deref(), role.max_session_seconds), (Some("first"), Some(7200)));
    assert!(says(Some(role.trust), "ec2.amazonaws.com") && is_recent(role.created_at));
    assert!(iam.roles_under("/trip/").await.unwrap().iter().map(|role| &role.name).eq(["trip"]));

    write(UpdateAssumeRolePolicy { role: name(), trust: trusting("lambda.amazonaws.com") }).await;
    write(UpdateRole { role: name(), description: "second".into(), max_session_seconds: 3600 }).await;
    write(DeleteRolePermissionsBoundary { role: name() }).await;
    let role = iam.role("trip").await.unwrap().unwrap();
    assert_eq!(
        (role.description.as_deref(), role.max_session_seconds, role.boundary),
        (Some("second"), Some(3600), None)
    );
    assert!(says(Some(role.trust), "lambda.amazonaws.com"));
    write(PutRolePermissionsBoundary { role: name(), boundary: policy() }).await;
    assert_eq!(iam.role("trip").await.unwrap().unwrap().boundary, Some(policy()));

    write(PutRolePolicy { role: name(), name: "read".into(), document: reading(awkward) }).await;
    assert_eq!(iam.inline_policy_names("trip").await.unwrap().unwrap(), ["read"]);
    assert!(says(iam.inline_policy("trip", "read").await.unwrap(), awkward));
    write(AttachRolePolicy { role: name(), policy: policy() }).await;
    assert_eq!(iam.attached_policies("trip").await.unwrap().unwrap(), [policy()]);
    assert!(iam.policy_users(&policy()).await.unwrap().unwrap().contains(&"role/trip".into()));

    assert!(says(iam.policy_document(&policy(), "v1").await.unwrap(), awkward));
    write(CreatePolicyVersion { policy: policy(), document: reading("second") }).await;
    write(DeletePolicyVersion { policy: policy(), version: "v1".into() }).await;
    let versions = iam.policy_versions(&policy()).await.unwrap().unwrap();
    assert!(versions.iter().map(|it| (&*it.id, it.is_default, is_recent(it.created_at))).eq([("v2", true, true)]));
    assert_eq!(iam.policy_document(&policy(), "v1").await, Ok(None));

    let made_profile = write(CreateInstanceProfile { name: name(), path: path(), tags: first() }).await;
    write(AddRoleToInstanceProfile { profile: name(), role: name() }).await;
    assert_eq!(iam.profiles_of("trip").await.unwrap().unwrap(), ["trip"]);
    for entity in [IamEntity::Role(name()), IamEntity::Profile(name()), IamEntity::Policy(policy())] {
        write(Tag { entity: entity.clone(), tags: tags(&[("c", "3")]) }).await;
        write(Untag { entity, keys: vec!["a".into()] }).await;
    }
    let second = || tags(&[("b", ""), ("c", "3")]);
    assert_eq!(iam.role("trip").await.unwrap().unwrap().tags, second());
    let profile = iam.profile("trip").await.unwrap().unwrap();
    assert_eq!((Some(profile.id), Some(profile.arn)), (made_profile.id, made_profile.arn));
    assert_eq!((profile.role, profile.tags), (made_role.arn, second()));
    let view = PolicyView { id: made_policy.id.clone().unwrap(), default_version: "v2".into(), tags: second() };
    assert_eq!(iam.policy(&policy()).await, Ok(Some(view)));

    write(RemoveRoleFromInstanceProfile { profile: name(), role: name() }).await;
    write(DeleteInstanceProfile { profile: name() }).await;
    write(DetachRolePolicy { role: name(), policy: policy() }).await;
    write(DeleteRolePolicy { role: name(), name: "read".into() }).await;
    write(DeleteRole { role: name() }).await;
    write(DeletePolicy { policy: policy() }).await;
    assert_eq!(iam.role("trip").await, Ok(None));
    assert_eq!(iam.profile("trip").await, Ok(None));
    assert_eq!(iam.profiles_of("trip").await, Ok(None));
    assert_eq!(iam.attached_policies("trip").await, Ok(None));
    assert_eq!(iam.inline_policy_names("trip").await, Ok(None));
    assert_eq!(iam.inline_policy("trip", "read").await, Ok(None));
    assert_eq!(iam.policy(&policy()).await, Ok(None));
    assert_eq!(iam.policy_versions(&policy()).await, Ok(None));
    assert_eq!(iam.policy_users(&policy()).await, Ok(None));
    assert!(iam.write(&DeleteRole { role: name() }).await.unwrap_err().is_not_found());
}

#[tokio::test]
async fn users_and_service_linked_roles() {
    let Cloud { iam, identity, .. } = cloud().await;
    assert_eq!((identity.account.as_str(), identity.caller_arn.as_str()), (ACCOUNT, CALLER_ARN));
    assert_eq!(iam.user("trip").await, Ok(None));
    SANDBOX.call_direct("iam", "CreateUser", json!({ "UserName": "trip" })).unwrap();
    assert_eq!(iam.user("trip").await, Ok(Some(identity.iam_arn("user/trip"))));

    let name = "AWSServiceRoleForAutoScaling_linked";
    let create = IamWrite::CreateServiceLinkedRole {
        service: "autoscaling.amazonaws.com".into(),
        suffix: Some("linked".into()),
    };
    let made = iam.write(&create).await.unwrap();
    assert_eq!(iam.role(name).await.unwrap().map(|role| role.arn), made.arn);
    assert!(iam.write(&create).await.unwrap_err().is_already_exists());
    let task = iam.write(&IamWrite::DeleteServiceLinkedRole { role: name.into() }).await.unwrap().id.unwrap();
    assert_eq!(iam.linked_role_deletion(&task).await, Ok(Some(LinkedRoleDeletion::Succeeded)));
    assert_eq!(iam.linked_role_deletion("task/aws-service-role/none/none/0").await, Ok(None));
}

#[tokio::test]
async fn keys() {
    use KmsWrite::*;
    let Cloud { kms, identity, .. } = cloud().await;
    let write = async |write: KmsWrite| kms.write(&write).await.unwrap_or_else(|error| panic!("{error}"));
    let policy = |id: &str| {
        let root = json!({ "AWS": identity.iam_arn("root") });
        let statement = json!({ "Effect": "Allow", "Principal": root, "Action": "kms:*", "Resource": "*" });
        Document(json!({ "Version": "2012-10-17", "Id": id, "Statement": [statement] }))
    };
    let create = |tags| CreateKey { policy: policy("a+b%41"), description: "first".into(), tags };
    let (made, other) = (write(create(tags(&[("a", "1")]))).await, write(create(tags(&[]))).await.id.unwrap());
    let (key, alias) = (|| made.arn.clone().unwrap(), || "alias/trip".to_owned());
    let view = async || kms.key(&key()).await.unwrap().unwrap();

    let found = view().await;
    assert_eq!((Some(&found.id), &found.state, &*found.description), (made.id.as_ref(), &KeyState::Enabled, "first"));
    assert!(found.symmetric && !found.aws_managed && is_recent(found.created_at));
    assert!(kms.key_ids().await.unwrap().contains(&found.id));
    assert!(says(kms.key_policy(&key()).await.unwrap(), "a+b%41"));
    write(PutKeyPolicy { key: key(), policy: policy("second") }).await;
    assert!(says(kms.key_policy(&key()).await.unwrap(), "second"));
    write(UpdateKeyDescription { key: key(), description: "second".into() }).await;
    assert_eq!(view().await.description, "second");
    for (change, rotates) in [(EnableKeyRotation { key: key() }, true), (DisableKeyRotation { key: key() }, false)] {
        write(change).await;
        assert_eq!(kms.key_rotation(&key()).await, Ok(Some(rotates)));
    }
    write(TagResource { key: key(), tags: tags(&[("b", "2")]) }).await;
    write(UntagResource { key: key(), keys: vec!["a".into()] }).await;
    assert_eq!(kms.key_tags(&key()).await, Ok(Some(tags(&[("b", "2")]))));
    let grant = json!({ "KeyId": key(), "GranteePrincipal": CALLER_ARN, "Operations": ["Decrypt"] });
    SANDBOX.call_direct("kms", "CreateGrant", grant).unwrap();
    assert_eq!(kms.grantees(&key()).await.unwrap().unwrap(), [CALLER_ARN]);

    let changes = [
        (CreateAlias { alias: alias(), key: key() }, made.id.clone()),
        (UpdateAlias { alias: alias(), key: other.clone() }, Some(other)),
        (DeleteAlias { alias: alias() }, None),
    ];
    for (change, target) in changes {
        write(change).await;
        assert_eq!(kms.key(&alias()).await.unwrap().map(|key| key.id), target);
    }
    let changes = [
        (ScheduleKeyDeletion { key: key(), days: 7 }, KeyState::PendingDeletion),
        (CancelKeyDeletion { key: key() }, KeyState::Disabled),
        (EnableKey { key: key() }, KeyState::Enabled),
    ];
    for (change, state) in changes {
        write(change).await;
        assert_eq!(view().await.state, state);
    }
    let missing = "00000000-0000-4000-8000-000000000000";
    assert_eq!(kms.key_policy(missing).await, Ok(None));
    assert_eq!(kms.key_tags(missing).await, Ok(None));
    assert_eq!(kms.key_rotation(missing).await, Ok(None));
}

#[tokio::test]
async fn templates_and_groups() {
    use ComputeWrite::*;
    let Cloud { compute, iam, .. } = cloud().await;
    let write = async |write: ComputeWrite| compute.write(&write).await.unwrap_or_else(|error| panic!("{error}"));
    let name = || "trip".to_owned();
    let linked =
        IamWrite::CreateServiceLinkedRole { service: "autoscaling.amazonaws.com".into(), suffix: Some(name()) };
    let role = iam.write(&linked).await.unwrap().arn;
    let image = compute.parameter("/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64").await;
    assert_eq!(compute.parameter("/missing").await, Ok(None));

    let first = TemplateData {
        image: image.unwrap().unwrap(),
        instance_type: "t3.micro".into(),
        instance_profile: Some(format!("arn:aws:iam::{ACCOUNT}:instance-profile/app")),
        security_groups: vec![security_group("trip-a"), security_group("trip-b")],
        volumes: vec![TemplateVolume {
            device: "/dev/xvda".into(),
            size_gb: Some(8),
            key: Some("alias/disk".into()),
            volume_type: Some("gp3".into()),
            iops: Some(3000),
            throughput: Some(125),
            ..Default::default()
        }],
        user_data: Some("IyE+Pw==".into()),
        require_imdsv2: true,
        has_interfaces: false,
    };
    let second = TemplateData { image: first.image.clone(), instance_type: "t3.small".into(), ..Default::default() };
    let (old_tags, new_tags) = (|| tags(&[("a", "1")]), || tags(&[("b", "x & y")]));
    let made =
        write(CreateLaunchTemplate { name: name(), data: first.clone(), tags: old_tags(), client_token: "1".into() })
            .await;
    let id = || made.id.clone().unwrap();
    let version =
        CreateLaunchTemplateVersion { id: id(), data: second.clone(), source_version: None, client_token: "2".into() };
    assert_eq!((made.version, write(version).await.version), (Some(1), Some(2)));
    assert_eq!(compute.template("trip").await.unwrap().unwrap().tags, old_tags());
    write(TagTemplate { id: id(), tags: new_tags() }).await;
    write(UntagTemplate { id: id(), keys: vec!["a".into()] }).await;
    let view = TemplateView { id: id(), latest_version: 2, default_version: 1, tags: new_tags() };
    assert_eq!(compute.template("trip").await, Ok(Some(view)));
    for (version, data) in [(1, Some(first)), (2, Some(second)), (3, None)] {
        assert_eq!(compute.template_data(&id(), version).await, Ok(data));
    }

    let mut settings = GroupSettings {
        launch: Some(Launch { template_id: id(), version: "2".into(), mix: None }),
        min: Some(0),
        max: Some(2),
        desired: Some(1),
        subnets: Some(compute.default_subnets(&["t3.small".into()]).await.unwrap()[..2].to_vec()),
        service_linked_role: role,
        health_check_type: Some("EC2".into()),
        grace_period_seconds: Some(30),
    };
    let group = async || compute.group("trip").await.unwrap().unwrap();
    write(CreateAutoScalingGroup { name: name(), settings: settings.clone(), target_groups: vec![], tags: old_tags() })
        .await;
    let found = group().await;
    assert_eq!((&found.settings, found.tags, found.instances, found.in_service), (&settings, old_tags(), 1, 1));
    assert_eq!(compute.recent_activities("trip").await.unwrap()[0].status, "Successful");

    let mix = InstanceMix {
        instance_types: vec!["t3.small".into(), "t3.large".into()],
        on_demand_base: 1,
        on_demand_percent: 25,
        spot_strategy: Some("price-capacity-optimized".into()),
    };
    (settings.launch.as_mut().unwrap().mix, settings.max) = (Some(mix), Some(3));
    let change = GroupSettings { launch: settings.launch.clone(), max: settings.max, ..Default::default() };
    write(UpdateAutoScalingGroup { name: name(), settings: change }).await;
    write(TagGroup { name: name(), tags: new_tags() }).await;
    write(UntagGroup { name: name(), keys: vec!["a".into()] }).await;
    let targets = || vec![format!("arn:aws:elasticloadbalancing:{REGION}:{ACCOUNT}:targetgroup/web/0123456789abcdef")];
    write(AttachLoadBalancerTargetGroups { name: name(), target_groups: targets() }).await;
    let found = group().await;
    assert_eq!((found.settings, found.tags, found.target_groups), (settings, new_tags(), targets()));
    assert_eq!(found.unpropagated_tags, [""; 0]);
    write(DetachLoadBalancerTargetGroups { name: name(), target_groups: targets() }).await;
    assert_eq!(group().await.target_groups, [""; 0]);

    assert_eq!(compute.latest_refresh("trip").await, Ok(None));
    let refresh = write(StartInstanceRefresh { name: name() }).await.id.unwrap();
    assert_eq!(compute.latest_refresh("trip").await.unwrap().unwrap().id, refresh);

    write(DeleteAutoScalingGroup { name: name(), force: true }).await;
    write(DeleteLaunchTemplate { id: id() }).await;
    assert_eq!(compute.group("trip").await, Ok(None));
    assert_eq!(compute.template("trip").await, Ok(None));
    assert_eq!(compute.template_data(&id(), 1).await, Ok(None));
}
