//! Lake Formation grants and GCP bindings. Their ids, `timeout` and `moved_from` are checked with all others.

use super::Check;
use super::references::Section;
use crate::arn::is_account_id;
use crate::spec::{GcpBinding, LakeGrant};

impl Check<'_> {
    pub(super) fn lake_grant(&mut self, at: &str, grant: &LakeGrant) {
        let principal = &grant.principal;
        if !(principal.starts_with("arn:") || is_account_id(principal) || principal == "IAM_ALLOWED_PRINCIPALS") {
            self.exists(&format!("{at}.principal"), Section::Roles, principal);
        }
    }

    pub(super) fn gcp_binding(&mut self, _at: &str, _binding: &GcpBinding) {}
}
