//! Whether a permissions boundary really guards: the usual ways in which a role inside one becomes an administrator.

use iamready_core::cloud::Identity;
use iamready_core::policy::Document;

/// Each gives its caller another identity's permissions, or more of its own.
const ESCALATIONS: [&str; 21] = [
    "iam:AttachRolePolicy",
    "iam:AttachUserPolicy",
    "iam:AttachGroupPolicy",
    "iam:PutRolePolicy",
    "iam:PutUserPolicy",
    "iam:PutGroupPolicy",
    "iam:CreatePolicyVersion",
    "iam:SetDefaultPolicyVersion",
    "iam:PutRolePermissionsBoundary",
    "iam:PutUserPermissionsBoundary",
    "iam:DeleteRolePermissionsBoundary",
    "iam:DeleteUserPermissionsBoundary",
    "iam:UpdateAssumeRolePolicy",
    "iam:UpdateSAMLProvider",
    "iam:AddUserToGroup",
    "iam:AddRoleToInstanceProfile",
    "iam:CreateAccessKey",
    "iam:CreateLoginProfile",
    "iam:UpdateLoginProfile",
    "iam:CreateRole",
    "iam:PassRole",
];

/// How a role inside this boundary could get out of it, in words that follow the boundary's name.
pub fn escape_from(boundary: &Document, identity: &Identity, deployment: &str, table: &str) -> Option<String> {
    let takeovers = [
        ("dynamodb:PutItem", format!("table/{table}")),
        ("dynamodb:UpdateItem", format!("table/{table}")),
        ("lambda:UpdateFunctionCode", format!("function:{deployment}-CreateRoleFunction-ID")),
        ("lambda:UpdateFunctionConfiguration", format!("function:{deployment}-ApiFunction-ID")),
        ("cloudformation:UpdateStack", format!("stack/{deployment}/ID")),
        ("cloudformation:ExecuteChangeSet", format!("stack/{deployment}/ID")),
        ("states:UpdateStateMachine", format!("stateMachine:{deployment}-apply")),
    ];
    let takeovers = takeovers.into_iter().filter(|(action, resource)| {
        let (service, Identity { partition, region, account, .. }) =
            (action.split(':').next().unwrap_or_default(), identity);
        boundary.may_grant(action, Some(&format!("arn:{partition}:{service}:{region}:{account}:{resource}")))
    });
    let escalations = ESCALATIONS.into_iter().filter(|action| boundary.may_grant(action, None)).map(String::from);
    let mut allowed = escalations.chain(takeovers.map(|(action, _)| format!("{action} on the deployment")));
    let (first, more) = (allowed.next()?, allowed.next().map_or("", |_| " and more"));
    Some(format!("allows {first}{more}, so a role inside it may be able to make an administrator"))
}

#[test]
fn a_boundary_that_allows_a_write_to_iam_or_to_the_deployment_can_be_escaped() {
    let identity = Identity {
        partition: "aws".into(),
        account: "123456789012".into(),
        region: "eu-west-1".into(),
        caller_arn: String::new(),
    };
    let found =
        |boundary: &Document| escape_from(boundary, &identity, "iamready", "iamready-ledger").unwrap_or_default();
    let statement =
        |&(effect, action): &(&str, &str)| serde_json::json!({ "Effect": effect, "Action": action, "Resource": "*" });
    for (statements, beside_ours, alone) in [
        (&[("Allow", "iam:Get*")][..], "", ""),
        (&[("Allow", "IAM:passrole")], "allows iam:PassRole, so", "allows iam:PassRole, so"),
        (&[("Allow", "*"), ("Deny", "iam:Attach*")], "allows iam:PutRolePolicy and more", "allows iam:PutRolePolicy"),
        (&[("Allow", "*"), ("Deny", "iam:*")], "", "allows dynamodb:PutItem on the deployment and more"),
        (&[("Allow", "states:*")], "", "allows states:UpdateStateMachine on the deployment, so"),
    ] {
        let statements = Vec::from_iter(statements.iter().map(statement));
        let mut ours = super::boundary::document("iamready", "iamready-ledger");
        ours.0["Statement"].as_array_mut().unwrap().extend(statements.clone());
        for (boundary, start) in
            [(ours, beside_ours), (Document(serde_json::json!({ "Statement": statements })), alone)]
        {
            let found = found(&boundary);
            assert!(found.starts_with(start) && found.is_empty() == start.is_empty(), "{found:?} for {boundary:?}");
        }
    }
}
