//! Whose a resource with our name is.

use std::time::Duration;

use super::removal::{is_unsent, still_there};
use super::{Job, Scope};
use crate::failure::{Kind, Stop};
use crate::ledger::{EXISTS, Record, Retired, STALE_HORIZON};
use crate::spec::Tags;

/// On everything that a stack owns; its value is the stack's name.
pub const STACK_TAG: &str = "iamready:stack";
/// On a key, from the call that creates it, so that it can be found if the reply is lost.
pub const TOKEN_TAG: &str = "iamready:token";

/// How long to look for what a call with no reply may have made, before going on without it.
pub const SEARCH_GRACE: Duration = Duration::from_secs(30);

/// A resource that the stack owns or is about to adopt.
#[derive(Debug, Clone)]
pub struct Owned<V> {
    pub view: V,
    pub id: String,
    pub adopting: bool,
}

/// What can be told from a namesake by a unique id and tags.
pub trait Identified {
    const NOUN: &'static str;

    fn id(&self) -> &str;
    fn tags(&self) -> &Tags;
}

macro_rules! identified {
    ($($view:ident $noun:literal $id:ident),*) => {$(
        impl Identified for crate::cloud::$view {
            const NOUN: &'static str = $noun;

            fn id(&self) -> &str {
                &self.$id
            }

            fn tags(&self) -> &Tags {
                &self.tags
            }
        }
    )*};
}

identified!(RoleView "role" id, PolicyView "policy" id, ProfileView "instance profile" id,
    TemplateView "launch template" id, GroupView "group" arn);

pub enum Standing {
    Ours,
    /// An earlier namesake, from a replica that has not caught up.
    Stale,
    Foreign {
        stack: Option<String>,
    },
}

pub fn standing(scope: &Scope, record: &Record, seen: &impl Identified) -> Standing {
    let owner = seen.tags().get(STACK_TAG);
    let tagged_ours = owner == Some(&scope.id.stack);
    let asked_for = record.fields.contains_key(EXISTS) && record.retired != Some(Retired::Kept);
    let just_made = record.id.is_some()
        && !record.adopted
        && record.fields.get(EXISTS).is_some_and(|written| written.run == scope.id.run);
    if record.former_ids.iter().any(|id| id == seen.id()) {
        Standing::Stale
    } else if record.id.as_deref() == Some(seen.id()) && (owner.is_none() || tagged_ours) || tagged_ours && asked_for {
        Standing::Ours
    } else if just_made && !record.in_doubt(EXISTS) {
        Standing::Stale
    } else {
        Standing::Foreign { stack: owner.filter(|_| !tagged_ours).cloned() }
    }
}

/// Lets through what is ours or may be adopted, and refuses the rest.
pub fn admit<V: Identified>(
    scope: &Scope,
    record: &Record,
    seen: Option<V>,
    adopt: bool,
) -> Result<Option<Owned<V>>, Stop> {
    let Some(view) = seen else { return Ok(None) };
    let adopting = match standing(scope, record, &view) {
        Standing::Stale => return Ok(None),
        Standing::Ours => false,
        Standing::Foreign { stack: None } if adopt => true,
        Standing::Foreign { stack } => return Err(name_taken(V::NOUN, &record.label.name, stack.as_deref())),
    };
    Ok(Some(Owned { id: view.id().into(), view, adopting }))
}

pub fn name_taken(noun: &str, name: &str, stack: Option<&str>) -> Stop {
    let message = match stack {
        Some(stack) => format!(
            "the {noun} {name} belongs to stack {stack}; choose another name, or have that stack drop it with retain: true"
        ),
        None => format!(
            "the {noun} {name} exists and this stack did not make it; choose another name, or take it over with adopt: true"
        ),
    };
    Stop::fail(Kind::NameTaken, message)
}

/// Tells the record which resource it stands for.
pub fn recognise<V>(job: &mut Job<'_>, seen: &Option<Owned<V>>) {
    if let Some(owned) = seen {
        job.record.identify(Some(owned.id.clone()));
        if owned.adopting {
            job.record.adopted = true;
            job.record.fields.clear();
        }
    }
}

/// What a removal finds under the record's name.
pub enum Found<V> {
    Ours(V),
    /// It was made moments ago and no read shows it yet; a write would reach it.
    Hidden,
    Nothing(Retired),
}

pub fn find<V: Identified>(job: &mut Job<'_>, seen: Option<V>) -> Result<Found<V>, Stop> {
    let (scope, record) = (job.scope, &job.record);
    let fresh = scope.is_within(record.written_at, STALE_HORIZON);
    Ok(match seen.map(|view| (standing(scope, record, &view), view)) {
        // A delete is not repeated, lest it reach a namesake that a stale read hides.
        Some((Standing::Ours, _)) if !is_unsent(job) => return Err(still_there(job)),
        _ if !is_unsent(job) => Found::Nothing(Retired::Deleted),
        Some((Standing::Ours, view)) => {
            job.record.identify(Some(view.id().into()));
            Found::Ours(view)
        }
        Some((Standing::Foreign { .. }, _)) => {
            job.note(format!("the {} now named {} is someone else's, and was left alone", V::NOUN, record.label.name));
            Found::Nothing(Retired::Deleted)
        }
        _ if record.in_doubt(EXISTS)
            && scope.is_within(record.written_at, SEARCH_GRACE.min(record.label.timeout() / 2)) =>
        {
            return Err(Stop::waiting_for(format!("the {} that an unanswered call may have made", V::NOUN)));
        }
        _ if record.in_doubt(EXISTS) && fresh => Found::Nothing(Retired::InDoubt),
        _ if record.id.is_some() && fresh => Found::Hidden,
        _ => Found::Nothing(Retired::Deleted),
    })
}
