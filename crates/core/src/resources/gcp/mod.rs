//! A stack's members in one Google Cloud project. All additions and removals are one read-modify-write.

mod edit;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use super::entries::{self, Entry};
use super::units::{Builder, Draft};
use super::{Assessment, Job, Managed, Scope};
use crate::cloud::ProjectPolicy;
use crate::engine::RunKind;
use crate::errors::{Class, CloudError};
use crate::failure::{Failure, Kind, Stop};
use crate::ledger::{Record, RecordKind, Retired, STALE_HORIZON, claims};
use crate::polling::{backoff, look_again, patiently};
use edit::{Membership, edited, memberships};

/// Google says that a new service account may take a minute or more to be usable.
const NEW_ACCOUNT_GRACE: Duration = Duration::from_secs(3 * 60);
/// For a fresh read to show someone else's service account as deleted.
const DELETED_ACCOUNT_GRACE: Duration = Duration::from_secs(10);
const CLAIMS_AT_ONCE: usize = 32;

struct Project(Vec<Entry<Membership>>);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Details {
    /// Every membership that the stack may have a claim on.
    entries: Vec<Entry<Membership>>,
    /// The last run that had every member in place.
    proved_in: String,
}

impl Builder<'_> {
    pub(super) fn add_gcp_projects(&mut self) -> Result<(), Failure> {
        let mut projects = BTreeMap::<&String, (Draft, Project)>::new();
        for (id, binding) in &self.spec.gcp_iam {
            let (address, project) = (format!("gcp_iam.{id}"), &binding.project);
            let mut draft =
                self.draft(&address, RecordKind::GcpProject, format!("gcp/{project}"), project, binding.timeout);
            draft.label.retain = binding.retain;
            let member = |member: &String| Membership::new(&binding.role, binding.condition.clone(), member);
            let items = binding.members.iter().map(member).collect();
            let entry = Entry { address, items, retain: binding.retain == Some(true) };
            match projects.get_mut(project) {
                Some((first, Project(entries))) => {
                    entries::merge(first, draft);
                    entries.push(entry);
                }
                None => _ = projects.insert(project, (draft, Project(vec![entry]))),
            }
        }
        projects.into_values().try_for_each(|(draft, project)| self.add(draft, project))
    }
}

#[async_trait]
impl Managed for Project {
    async fn assess(&self, scope: &Scope, record: &Record) -> Result<Assessment, Stop> {
        let recorded = record.details::<Details>().entries;
        let expected = &entries::items(&recorded) & &entries::items(&self.0);
        let may_be_stale = scope.is_within(record.written_at, STALE_HORIZON);
        let read = async || read(scope, record).await.map(|policy| memberships(&policy));
        let is_surprising = |present: &_| may_be_stale && !expected.is_subset(present);
        let together = |present| async move { Ok::<_, Stop>(&present | &read().await?) };
        let present = look_again(read().await?, is_surprising, together).await?;
        let missing = |entry: &Entry<Membership>| &entry.items - &present;
        // Removals are part of the one write, so there is nothing to trim later.
        Ok(Assessment {
            has_surplus: false,
            ..entries::assess(scope, record, (&recorded, &self.0), "members", missing)
        })
    }

    async fn write(&self, job: &mut Job<'_>) -> Result<(), Stop> {
        converge(job, &self.0).await
    }

    /// A stale read costs a refused write, and a member that another writer has dropped meanwhile is put back.
    async fn verify(&self, job: &mut Job<'_>) -> Result<(), Stop> {
        converge(job, &self.0).await?;
        if job.record.verified { Ok(()) } else { Err(Stop::waiting_for("Google to show the new members")) }
    }
}

pub async fn remove(job: &mut Job<'_>) -> Result<Retired, Stop> {
    match converge(job, &[]).await {
        Err(Stop::Failed(failure)) if failure.kind == Kind::AccessDenied && job.scope.force => {
            job.note(format!("its members were left as they are: {failure}"));
            Ok(Retired::Deleted)
        }
        Err(Stop::Failed(mut failure)) if failure.kind == Kind::AccessDenied => {
            failure.message += "; if the project is gone, --force gives up its members";
            Err(failure.into())
        }
        result => result.map(|()| Retired::Deleted),
    }
}

async fn read(scope: &Scope, record: &Record) -> Result<ProjectPolicy, Stop> {
    let project = &record.label.name;
    patiently(|| scope.cloud.gcp.policy(project)).await.map_err(|error| denied(project, "getIamPolicy", error))
}

fn denied(project: &str, permission: &str, error: CloudError) -> Stop {
    if !error.is_access_denied() {
        return error.into();
    }
    let message = format!(
        "project {project} does not exist, or the caller lacks resourcemanager.projects.{permission} on it: {}",
        error.message
    );
    Failure::new(Kind::AccessDenied, message).because(error).into()
}

/// Does `act` on the claim of each membership, and gives those for which it says `true`.
async fn on_claims<F: Future<Output = Result<bool, Stop>>>(
    project: &str,
    members: &BTreeSet<Membership>,
    act: impl Fn(Membership, String) -> F,
) -> Result<BTreeSet<Membership>, Stop> {
    let subject =
        |member: &Membership| format!("gcp/{project}/{}", entries::digest(&serde_json::json!(member).to_string()));
    let acts = Vec::from_iter(members.iter().map(|member| act(member.clone(), subject(member))));
    let answers: Vec<_> = stream::iter(acts).buffered(CLAIMS_AT_ONCE).collect().await;
    let answers = answers.into_iter().collect::<Result<Vec<_>, _>>()?;
    Ok(members.iter().zip(answers).filter(|(_, chosen)| *chosen).map(|(member, _)| member.clone()).collect())
}

/// One attempt, from the read. It leaves `record.verified` true if the read showed that no write was needed.
async fn converge(job: &mut Job<'_>, wanted: &[Entry<Membership>]) -> Result<(), Stop> {
    let (scope, hold, project) = (job.scope, job.hold, &job.record.label.name.clone());
    let stack = &scope.id.stack;
    let dropped = entries::dropped(&job.record.details::<Details>().entries, wanted);
    job.record.edit_details(|details: &mut Details| details.entries = [wanted, &dropped].concat());
    if !wanted.is_empty() {
        entries::mark_begun(job);
    }
    job.record.verified = false;
    job.save().await?;

    // Joining comes before leaving, so a stack never waits for a claim while it keeps another waiting.
    let add = entries::items(wanted);
    let mut policy = if add.is_empty() { None } else { Some(read(scope, &job.record).await?) };
    let present = &policy.as_ref().map(memberships).unwrap_or_default();
    // Those that this attempt newly means to make, and those that only a stale read may still show.
    let settled = job.record.details::<Details>().proved_in == scope.id.run;
    let uncertain = on_claims(project, &add, |member, subject| async move {
        let making = !present.contains(&member);
        let before = claims::join(hold, &subject, making).await?;
        let maybe_stale = before.makers.is_empty() && before.recently_detached(scope.clock) && !settled;
        Ok(if making { !before.makers.contains(stack) } else { maybe_stale })
    })
    .await?;
    let remove = if scope.kind == RunKind::Repair { BTreeSet::new() } else { leave(job, &dropped).await? };

    // Only a write proves that a read was current, so one is made even where a removal seems done already.
    if add.is_subset(present) && uncertain.is_empty() && remove.is_empty() {
        job.record.verified = true;
    } else {
        let policy = match policy.take() {
            Some(policy) => policy,
            None => read(scope, &job.record).await?,
        };
        hold.keep().await?;
        job.record.written_at = scope.clock.now();
        let stored = match scope.cloud.gcp.set_policy(project, &edited(&policy, &add, &remove)).await {
            Ok(stored) => memberships(&stored),
            Err(error) => {
                if error.class() != Class::UnknownOutcome {
                    let withdraw =
                        |_, subject: String| async move { claims::withdraw(hold, &subject).await.map(|()| true) };
                    on_claims(project, &(&uncertain - present), withdraw).await?;
                }
                return Err(refused(job, wanted, error));
            }
        };
        let detach = |_, subject: String| async move { claims::detached(hold, &subject).await.map(|()| true) };
        on_claims(project, &remove, detach).await?;
        if let Some(lost) = add.difference(&stored).next() {
            let message = format!(
                "Google took {lost} but does not list it, as happens with an alias; \
                 write the address that the policy of {project} now shows"
            );
            return Err(Stop::fail(Kind::CloudRefused, message));
        }
    }
    job.record.edit_details(|details: &mut Details| {
        details.proved_in.clone_from(&scope.id.run);
        if scope.kind != RunKind::Repair {
            details.entries = wanted.into();
        }
    });
    Ok(())
}

/// Gives up the dropped memberships, and gives those that must now be removed.
async fn leave(job: &Job<'_>, dropped: &[Entry<Membership>]) -> Result<BTreeSet<Membership>, Stop> {
    let (hold, stack) = (job.hold, &job.scope.id.stack);
    let was_applied = !job.record.details::<Details>().proved_in.is_empty();
    let retained = &entries::items(dropped.iter().filter(|entry| entry.retain));
    on_claims(&job.record.label.name, &entries::items(dropped), |member, subject| async move {
        // After an earlier attempt has left it, its removal is another stack's business, and not to be waited for.
        let claim = claims::read(&hold.ledger, &subject).await?;
        if !claim.holders.contains(stack) && claim.detaching.is_none_or(|remover| remover.stack != *stack) {
            return Ok(false);
        }
        if retained.contains(&member) {
            job.note(format!("{member} stays, and is no longer managed"));
            return claims::abandon(hold, &subject).await.map(|()| false);
        }
        let claim = claims::leave(hold, &subject).await?;
        if !claim.ends_with(stack) && (was_applied || !claim.makers.is_empty()) {
            job.note(format!("{member} stays: {}", claim.why_kept(stack)));
        }
        Ok(claim.ends_with(stack))
    })
    .await
}

fn refused(job: &Job<'_>, wanted: &[Entry<Membership>], error: CloudError) -> Stop {
    let (scope, label, message) = (job.scope, &job.record.label, error.message.to_lowercase());
    let words =
        BTreeSet::from_iter(message.split([' ', '(', ')', '"', '\'']).map(|word| word.trim_end_matches(['.', ','])));
    let is_named = |member: &&Membership| {
        let name = member.member.split_once(':').unwrap_or_default().1;
        [name, &member.member.to_lowercase(), &member.role.to_lowercase()].iter().any(|text| words.contains(text))
    };
    let named = wanted.iter().find(|entry| entry.items.iter().any(|member| is_named(&member)));

    if error.status == Some(400) && message.contains("service account") && message.contains("does not exist") {
        let grace = if named.is_some() { NEW_ACCOUNT_GRACE } else { DELETED_ACCOUNT_GRACE };
        if scope.board.waiting(&label.slot) < grace.min(label.timeout() / 2) {
            return Stop::waiting_on("Google to see the service account", error);
        }
        if let Some(entry) = named {
            let message = format!("{} Check its spelling, or create it first", error.message);
            return Failure::new(Kind::UnknownPrincipal, message).because(error).at(&entry.address).into();
        }
    }
    match (denied(&label.name, "setIamPolicy", error), named) {
        (Stop::NotYet(mut not_yet), _) => {
            not_yet.after = Some(backoff(scope.board.progress(&label.slot, |progress| progress.retries)));
            Stop::NotYet(not_yet)
        }
        (Stop::Failed(failure), Some(entry)) => failure.at(&entry.address).into(),
        (stop, None) => stop,
    }
}
