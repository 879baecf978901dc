//! The limits that a deployment puts on specs. `docs/threat-model.md` says which of them IAM enforces as well.

mod grants;
mod principals;
#[cfg(test)]
mod tests;

use crate::arn::Arn;
use crate::cloud::Identity;
use crate::failure::{Failure, Kind};
use crate::policy::matches;
use crate::spec::{Attachment, Group, Key, Policy, Role, Spec};

/// The path of a deployment's own roles and policies.
pub const SERVICE_PATH: &str = "/iamready-service/";
const DEFAULT_GROUP_ROLE: &str = "role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling";

/// The default, as in `--direct`, limits nothing.
#[derive(Debug, Clone, Default)]
pub struct Guardrails {
    /// The path of roles and policies that name none, and the prefix of those that do.
    pub role_path: Option<String>,
    /// The boundary of every ordinary role.
    pub permissions_boundary: Option<String>,
    /// What a spec may reach outside its stack. With `None`, anything.
    pub allowed: Option<AllowLists>,
}

/// The default allows nothing.
#[derive(Debug, Clone, Default)]
pub struct AllowLists {
    /// Outside roles that may be given a policy.
    pub attachable_roles: AllowList,
    /// Roles, policies, key aliases and groups that may be taken over.
    pub adoptable: AllowList,
    /// Outside instance profiles and service-linked roles that a group may run as.
    pub passable: AllowList,
    /// Other accounts that a role may trust, or a key or a grant admit.
    pub accounts: AllowList,
    /// Federated principals that a role may trust.
    pub identity_providers: AllowList,
    /// Principals outside the stack that may be granted Lake Formation permissions.
    pub lake_grantees: AllowList,
    /// Members that may be given a role in a Google Cloud project.
    pub gcp_members: AllowList,
}

/// Patterns, with IAM's wildcards.
#[derive(Debug, Clone, Default)]
pub struct AllowList(Vec<String>);

impl AllowList {
    /// From a template parameter's comma-separated value.
    pub fn parse(text: &str) -> Self {
        Self(text.split(',').map(str::trim).filter(|pattern| !pattern.is_empty()).map(Into::into).collect())
    }

    fn has(&self, text: &str) -> bool {
        self.0.iter().any(|pattern| matches(pattern, text))
    }

    fn is_open(&self) -> bool {
        self.0.iter().any(|pattern| pattern == "*")
    }

    fn require(&self, text: &str, deed: &str, parameter: &str) -> Verdict {
        ensure(self.has(text), || format!("{deed} {text} unless the deployment's parameter {parameter} lists it"))
    }
}

/// The error completes "this deployment may not ...".
type Verdict = Result<(), String>;

fn ensure(holds: bool, otherwise: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise()) }
}

impl Guardrails {
    /// Refuses a spec that oversteps. The engine has filled in its names, paths and boundaries.
    pub fn check(&self, spec: &Spec, identity: &Identity) -> Result<(), Failure> {
        let check = Check { guardrails: self, spec, identity };
        let policies = spec.policies.iter().map(|(id, policy)| ("policies", id, check.policy(id, policy)));
        let roles = spec.roles.iter().map(|(id, role)| ("roles", id, check.role(id, role)));
        let attachments = spec.attachments.iter().map(|(id, pair)| ("attachments", id, check.attachment(pair)));
        let keys = spec.keys.iter().map(|(id, key)| ("keys", id, check.key(id, key)));
        let groups = spec.groups.iter().map(|(id, group)| ("groups", id, check.group(id, group)));
        let lake = spec.lake_formation.iter().map(|(id, grant)| ("lake_formation", id, check.lake_grant(grant)));
        let gcp = spec.gcp_iam.iter().map(|(id, binding)| ("gcp_iam", id, check.gcp_binding(binding)));
        for (section, id, verdict) in
            policies.chain(roles).chain(attachments).chain(keys).chain(groups).chain(lake).chain(gcp)
        {
            verdict.map_err(|deed| {
                Failure::new(Kind::NotAllowed, format!("this deployment may not {deed}")).at(&format!("{section}.{id}"))
            })?;
        }
        Ok(())
    }
}

struct Check<'a> {
    guardrails: &'a Guardrails,
    spec: &'a Spec,
    identity: &'a Identity,
}

impl Check<'_> {
    fn policy(&self, id: &str, policy: &Policy) -> Verdict {
        let arn = self.place("policy", policy.path.as_deref(), &self.name(id, &policy.name))?;
        // A name is unique in the account whatever its path and case.
        let name = |arn| Arn::parse(arn).map(|arn| arn.name().to_ascii_lowercase());
        let is_boundary = self.guardrails.permissions_boundary.as_deref().is_some_and(|it| name(it) == name(&arn));
        ensure(!is_boundary, || "manage the policy that is its permissions boundary".into())?;
        self.adoption(policy.adopt, &arn)
    }

    fn role(&self, id: &str, role: &Role) -> Verdict {
        if role.service_linked.is_some() {
            // Its service fixes its path, trust and permissions.
            return Ok(());
        }
        let arn = self.place("role", role.path.as_deref(), &self.name(id, &role.name))?;
        if let (Some(forced), Some(asked)) = (&self.guardrails.permissions_boundary, &role.permissions_boundary) {
            ensure(asked == forced, || format!("give a role any permissions boundary but {forced}"))?;
        }
        self.adoption(role.adopt, &arn)?;
        role.managed_policies.iter().try_for_each(|policy| self.not_its_own(policy))?;
        role.trust.iter().try_for_each(|principal| self.trusted(principal))?;
        role.trust_policy.iter().try_for_each(|document| self.admitted_by(document))
    }

    fn attachment(&self, Attachment { role, policy, .. }: &Attachment) -> Verdict {
        self.not_its_own(role)?;
        self.not_its_own(policy)?;
        match self.lists() {
            Some(lists) if !self.spec.roles.contains_key(role) => {
                lists.attachable_roles.require(role, "attach a policy to", "AttachableRoleArns")
            }
            _ => Ok(()),
        }
    }

    fn key(&self, id: &str, key: &Key) -> Verdict {
        let alias = key.alias.clone().unwrap_or_else(|| format!("alias/{}", self.name(id, &None)));
        self.adoption(key.adopt, &self.regional_arn("kms", &alias))?;
        key.users.iter().chain(&key.admins).try_for_each(|principal| self.trusted(principal))?;
        key.policy.iter().try_for_each(|document| self.admitted_by(document))
    }

    fn group(&self, id: &str, group: &Group) -> Verdict {
        let resource = format!("autoScalingGroup:*:autoScalingGroupName/{}", self.name(id, &group.name));
        self.adoption(group.adopt, &self.regional_arn("autoscaling", &resource))?;
        let Some(lists) = self.lists() else { return Ok(()) };
        let default_role = self.identity.iam_arn(DEFAULT_GROUP_ROLE);
        let passed = group.instance_profile.iter().chain(&group.service_linked_role);
        passed.filter(|it| !self.spec.roles.contains_key(*it) && **it != default_role).try_for_each(|outside| {
            self.not_its_own(outside)?;
            lists.passable.require(outside, "run a group as", "PassableArns")
        })
    }

    /// The ARN of a role or policy, if it lies where it may.
    fn place(&self, resource_type: &str, path: Option<&str>, name: &str) -> Result<String, String> {
        let prefix = self.guardrails.role_path.as_deref().unwrap_or("/");
        let path = path.unwrap_or(prefix);
        ensure(path.starts_with(prefix), || format!("use the path {path}, which is outside its RolePath {prefix}"))?;
        let arn = self.identity.iam_arn(&format!("{resource_type}{path}{name}"));
        self.not_its_own(&arn).map(|()| arn)
    }

    fn not_its_own(&self, reference: &str) -> Verdict {
        let is_own = Arn::parse(reference).is_some_and(|arn| arn.path().to_ascii_lowercase().starts_with(SERVICE_PATH));
        ensure(!is_own || self.lists().is_none(), || format!("touch {reference}: the path {SERVICE_PATH} is its own"))
    }

    fn adoption(&self, adopt: bool, arn: &str) -> Verdict {
        self.lists().filter(|_| adopt).map_or(Ok(()), |lists| lists.adoptable.require(arn, "adopt", "AdoptableArns"))
    }

    fn lists(&self) -> Option<&AllowLists> {
        self.guardrails.allowed.as_ref()
    }

    fn name(&self, id: &str, given: &Option<String>) -> String {
        given.clone().unwrap_or_else(|| format!("{}-{id}", self.spec.name))
    }

    fn regional_arn(&self, service: &str, resource: &str) -> String {
        let Identity { partition, region, account, .. } = self.identity;
        format!("arn:{partition}:{service}:{region}:{account}:{resource}")
    }
}
