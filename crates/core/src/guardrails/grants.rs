//! Who outside a stack may be given data, or a role in a Google Cloud project.

use super::{Check, Verdict};
use crate::arn::{Arn, is_account_id};
use crate::spec::{GcpBinding, LakeGrant};

impl Check<'_> {
    pub(super) fn lake_grant(&self, LakeGrant { principal, .. }: &LakeGrant) -> Verdict {
        let Some(lists) = self.lists().filter(|_| !self.spec.roles.contains_key(principal)) else { return Ok(()) };
        self.not_its_own(principal)?;
        // An organization's ARN names only its management account, and reaches far more.
        let account =
            Arn::parse(principal).filter(|arn| arn.service == "iam").map_or(principal.as_str(), |arn| arn.account);
        let is_foreign = is_account_id(account) && account != self.identity.account;
        if is_foreign && lists.accounts.has(account) {
            return Ok(());
        }
        let parameter = if is_foreign { "LakeGrantees, or for its account TrustedAccounts," } else { "LakeGrantees" };
        lists.lake_grantees.require(principal, "grant Lake Formation permissions to", parameter)
    }

    pub(super) fn gcp_binding(&self, binding: &GcpBinding) -> Verdict {
        let Some(lists) = self.lists() else { return Ok(()) };
        binding.members.iter().try_for_each(|member| lists.gcp_members.require(member, "give a role to", "GcpMembers"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::cloud::Identity;
    use crate::guardrails::{AllowList, AllowLists, Guardrails};

    /// The parameter that a refusal names.
    fn refusal(lists: AllowLists, section: &str, entry: Value) -> Option<String> {
        let spec = json!({ "name": "web", "roles": { "app": {} }, section: { "x": entry } });
        let (account, region) = ("123456789012".into(), "eu-west-1".into());
        let identity = Identity { partition: "aws".into(), account, region, caller_arn: String::new() };
        let guardrails = Guardrails { allowed: Some(lists), ..Guardrails::default() };
        let failure = guardrails.check(&serde_json::from_value(spec).unwrap(), &identity).err()?;
        assert_eq!(failure.resource, Some(format!("{section}.x")));
        Some(failure.message)
    }

    #[test]
    fn a_grant_leaves_the_stack_only_by_an_allow_list() {
        let refused = |principal: &str, grantees: &str, accounts: &str| {
            let (lake_grantees, accounts) = (AllowList::parse(grantees), AllowList::parse(accounts));
            let grant = json!({ "principal": principal, "permissions": ["ALL"], "database": { "name": "shop" } });
            refusal(AllowLists { lake_grantees, accounts, ..AllowLists::default() }, "lake_formation", grant)
        };
        assert_eq!(refused("app", "", ""), None);
        let only_by_name = [
            "arn:aws:iam::123456789012:role/ci",
            "123456789012:IAMPrincipals",
            "IAM_ALLOWED_PRINCIPALS",
            "arn:aws:organizations::210987654321:organization/o-abcdefghij",
        ];
        for principal in only_by_name {
            assert!(refused(principal, "other", "*").unwrap().contains("LakeGrantees"), "{principal}");
            assert_eq!(refused(principal, principal, ""), None);
        }
        for principal in ["210987654321", "arn:aws:iam::210987654321:role/ci"] {
            assert!(refused(principal, "", "111111111111").is_some(), "{principal}");
            assert_eq!(refused(principal, "", "210987654321"), None);
        }
        assert!(refused("arn:aws:iam::123456789012:role/iamready-service/begin", "*", "*").is_some());
    }

    #[test]
    fn every_member_of_a_binding_must_be_listed() {
        let refused = |members: &[&str]| {
            let lists = AllowLists { gcp_members: AllowList::parse("user:*@example.com"), ..AllowLists::default() };
            refusal(lists, "gcp_iam", json!({ "project": "p", "role": "roles/viewer", "members": members }))
        };
        assert_eq!(refused(&["user:a@example.com"]), None);
        for outsider in ["user:a@example.com.example.org", "group:a@example.com", "domain:example.com"] {
            assert!(refused(&["user:a@example.com", outsider]).unwrap().contains("GcpMembers"), "{outsider}");
        }
    }
}
