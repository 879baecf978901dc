//! From a pinned spec to its units. This is pure, so every step of a run arrives at the same ones.

use std::collections::{BTreeMap, BTreeSet};

use super::linked_role::{AUTO_SCALING, LinkedRole};
use super::{Lookup, Managed, STACK_TAG, Target, Unit};
use crate::clock::millis;
use crate::cloud::Identity;
use crate::engine::Step;
use crate::failure::{Failure, Kind};
use crate::ledger::{Generation, Label, Owner, RecordKind};
use crate::policy::{Document, Placeholder};
use crate::spec::{DEFAULT_TIMEOUT, Spec, Tags, Timeout};

pub struct Units {
    pub units: Vec<Unit>,
    /// The slots of the addresses whose ARNs are known only once they exist.
    pub later: BTreeMap<String, String>,
}

pub fn units(generation: &Generation, identity: &Identity) -> Result<Units, Failure> {
    let mut builder = Builder {
        generation,
        spec: &generation.spec,
        identity,
        addresses: BTreeMap::new(),
        slots_by_arn: BTreeMap::new(),
        units: BTreeMap::new(),
    };
    builder.name_iam();
    builder.name_keys();
    builder.add_iam()?;
    builder.add_keys()?;
    builder.add_groups()?;
    builder.add_lake_grants()?;
    builder.add_gcp_projects()?;
    let later = builder.addresses.into_values().filter_map(|(_, target)| match target {
        Target::Later { address, slot } => Some((address, slot)),
        Target::Known(_) => None,
    });
    Ok(Units { units: builder.units.into_values().collect(), later: later.collect() })
}

pub(super) struct Builder<'a> {
    pub generation: &'a Generation,
    pub spec: &'a Spec,
    pub identity: &'a Identity,
    /// The slot and ARN of everything that can be referred to.
    addresses: BTreeMap<String, (String, Target)>,
    /// A spec may also name its own resources by their ARNs.
    slots_by_arn: BTreeMap<String, String>,
    units: BTreeMap<String, Unit>,
}

/// A unit being put together.
pub(super) struct Draft {
    pub label: Label,
    pub step: Step,
    pub arn: Option<String>,
    pub lookups: Vec<Lookup>,
}

impl Draft {
    /// It reports under its address without being that resource.
    pub fn into_part(mut self) -> Self {
        self.label.owners.iter_mut().for_each(|owner| owner.main = false);
        self.label.keeps_name = false;
        self
    }

    pub fn need(&mut self, slot: &str) {
        if slot != self.label.slot && !self.label.needs.iter().any(|need| need == slot) {
            self.label.needs.push(slot.into());
        }
    }

    fn address(&self) -> &str {
        &self.label.owners[0].address
    }
}

impl Builder<'_> {
    /// Makes an address known to references, before any unit is added.
    pub fn name(&mut self, address: String, slot: String, arn: Option<String>) {
        self.slots_by_arn.extend(arn.clone().map(|arn| (arn, slot.clone())));
        let target = arn.map_or_else(|| Target::Later { address: address.clone(), slot: slot.clone() }, Target::Known);
        self.addresses.insert(address, (slot, target));
    }

    pub fn lookup(&self, address: &str) -> Result<&(String, Target), Failure> {
        self.addresses
            .get(address)
            .ok_or_else(|| Failure::new(Kind::InvalidSpec, format!("{address} is not in the spec")))
    }

    pub fn draft(&self, address: &str, kind: RecordKind, slot: String, name: &str, timeout: Option<Timeout>) -> Draft {
        let label = Label {
            slot,
            kind,
            name: name.into(),
            owners: vec![Owner { address: address.into(), main: true }],
            timeout_ms: millis(timeout.or(self.spec.timeout).map_or(DEFAULT_TIMEOUT, |timeout| timeout.0)),
            keeps_name: self.generation.kept_names.contains(address),
            ..Label::default()
        };
        let step = match kind {
            RecordKind::Key => Step::CreateKmsKey,
            RecordKind::Template | RecordKind::Group => Step::CreateAsg,
            RecordKind::LakeGrant => Step::GrantLakeFormation,
            RecordKind::GcpProject => Step::GrantGcp,
            _ => Step::CreateRole,
        };
        Draft { label, step, arn: None, lookups: Vec::new() }
    }

    /// What is claimed may be asked for from several addresses; anything else from one only.
    pub fn add(&mut self, draft: Draft, resource: impl Managed + 'static) -> Result<(), Failure> {
        let Draft { label, step, arn, lookups } = draft;
        let Some(first) = self.units.get_mut(&label.slot).map(|unit| &mut unit.label) else {
            self.units.insert(label.slot.clone(), Unit { label, step, arn, lookups, resource: Box::new(resource) });
            return Ok(());
        };
        let owner = &label.owners[0];
        if !matches!(label.kind, RecordKind::Attachment | RecordKind::LinkedRole | RecordKind::Acceptance) {
            let message =
                format!("{} has the name {} already; give one of them another", first.owners[0].address, label.name);
            return Err(Failure::new(Kind::InvalidSpec, message).at(&owner.address));
        }
        if first.owners.iter().all(|known| known.address != owner.address) {
            first.owners.push(owner.clone());
        }
        first.retain = first.retain.max(label.retain);
        first.timeout_ms = first.timeout_ms.max(label.timeout_ms);
        Ok(())
    }

    pub fn step_of(&self, slot: &str) -> Option<Step> {
        self.units.get(slot).map(|unit| unit.step)
    }

    /// The stack's tags, the resource's own over them, and the mark of ownership.
    pub fn tags(&self, own: &Tags) -> Tags {
        let mut tags = self.spec.tags.clone();
        tags.extend(own.clone());
        tags.insert(STACK_TAG.into(), self.spec.name.clone());
        tags
    }

    /// Resolves an id of `section` or an ARN. The draft then needs what is the stack's, and looks up what is not.
    pub fn refer(
        &mut self,
        draft: &mut Draft,
        section: &str,
        reference: &str,
        outside: impl FnOnce(String) -> Lookup,
    ) -> Result<Target, Failure> {
        if !reference.starts_with("arn:") {
            let (slot, target) = self.lookup(&format!("{section}.{reference}"))?;
            draft.need(slot);
            return Ok(target.clone());
        }
        match self.slots_by_arn.get(reference) {
            Some(slot) => draft.need(slot),
            None if reference == self.default_launcher() => self.need_default_launcher(draft)?,
            None => draft.lookups.push(outside(reference.into())),
        }
        Ok(Target::Known(reference.into()))
    }

    /// A reference as it stands in a document that [`Self::document`] will fill in.
    pub fn in_document(reference: &str) -> String {
        let is_account = reference.len() == 12 && reference.bytes().all(|byte| byte.is_ascii_digit());
        if is_account || reference.starts_with("arn:") {
            reference.into()
        } else {
            format!("${{roles.{reference}.arn}}")
        }
    }

    /// Fills in what is known already, and notes what the document needs.
    pub fn document(&mut self, draft: &mut Draft, document: &Document) -> Result<Document, Failure> {
        let Identity { account, region, partition, .. } = self.identity;
        let filled = document.fill(&|placeholder| match placeholder {
            Placeholder::Account => Some(account.clone()),
            Placeholder::Region => Some(region.clone()),
            Placeholder::Partition => Some(partition.clone()),
            Placeholder::Arn(address) => match self.addresses.get(address)? {
                (_, Target::Known(arn)) => Some(arn.clone()),
                (_, Target::Later { .. }) => None,
            },
        });
        for placeholder in filled.placeholders() {
            if let Placeholder::Arn(address) = placeholder {
                draft.need(&self.lookup(&address)?.0);
                if address.starts_with("keys.") {
                    draft.step = Step::CreateLatePolicies;
                }
            }
        }
        let principals: BTreeSet<String> = filled.aws_principals();
        for principal in principals.iter().filter(|principal| principal.starts_with("arn:")) {
            self.refer(draft, "roles", principal, Lookup::Principal)?;
        }
        Ok(filled)
    }

    /// The ARN of the account's default Auto Scaling role.
    pub fn default_launcher(&self) -> String {
        default_launcher().arn(self.identity).unwrap_or_default()
    }

    /// A fresh account lacks that role, so whatever names it brings it along.
    fn need_default_launcher(&mut self, user: &mut Draft) -> Result<(), Failure> {
        let role = default_launcher();
        let mut draft = self.draft(user.address(), RecordKind::LinkedRole, role.slot(), &role.name(), None).into_part();
        (draft.label.timeout_ms, draft.arn) = (user.label.timeout_ms, role.arn(self.identity));
        user.need(&draft.label.slot);
        self.add(draft, role)
    }
}

fn default_launcher() -> LinkedRole {
    LinkedRole { service: AUTO_SCALING.into(), suffix: None }
}
