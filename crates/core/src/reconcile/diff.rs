//! The pure comparison of spec, ledger and cloud that plan, apply and drift share.

use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::ownership::STACK_TAG;
use crate::cloud::Tags;
use crate::ledger::EXISTS;
use crate::ledger::record::Record;
use crate::policy::Document;
use crate::report::FieldChange;

/// One setting, and the action that sets it. Fields with equal actions share one call.
#[derive(Debug, Clone)]
pub struct Field<A> {
    pub name: String,
    /// What a plan calls it, if it shows it at all.
    pub shown_as: Option<String>,
    pub from: Value,
    pub to: Value,
    /// What a plan shows in place of `from` and `to`, where those are respelled for comparing.
    as_written: Option<[Value; 2]>,
    pub agrees: bool,
    /// The cloud holds a value other than its default.
    pub was_set: bool,
    /// Writing it takes the cloud's value away, or a part of that.
    pub unsets: bool,
    /// When it differs from the ledger's, the field is written whatever the read shows, as that may be stale.
    pub fingerprint: String,
    pub action: Option<A>,
}

#[derive(Debug, Clone)]
pub struct Diff<A> {
    pub exists: bool,
    pub wanted: Vec<Field<A>>,
    /// What this stack once set and the spec has dropped.
    pub surplus: Vec<Field<A>>,
    /// While the resource is missing, what sets every field that names no later action.
    create: Option<A>,
}

pub fn fingerprint(value: &impl Serialize) -> String {
    hex::encode(&Sha256::digest(json!(value).to_string())[..12])
}

pub fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_array().is_some_and(Vec::is_empty)
}

impl<A> Field<A> {
    fn new(name: &str, from: Value, to: Value, action: Option<A>) -> Self {
        let shown_as = Some(name.into());
        Self {
            name: name.into(),
            shown_as,
            agrees: from == to,
            was_set: !is_blank(&from),
            unsets: is_blank(&to),
            fingerprint: fingerprint(&to),
            from,
            to,
            as_written: None,
            action,
        }
    }

    /// Has the field written again whenever `salt` changes.
    pub fn salted(&mut self, salt: &impl Serialize) {
        self.fingerprint = fingerprint(&(&self.to, salt));
    }

    /// Whether the ledger says that this very value was written.
    pub fn is_recorded(&self, record: &Record) -> bool {
        record.fields.get(&self.name).is_some_and(|written| written.fingerprint.as_ref() == Some(&self.fingerprint))
    }

    /// Whether the cloud's policy shows a unique id, as it does for a role or user that was deleted.
    pub fn names_dead_principal(&self) -> bool {
        let ids = |policy: &Value| ["\"AROA", "\"AIDA"].map(|prefix| policy.to_string().matches(prefix).count());
        !self.agrees && self.from.is_object() && ids(&self.from) > ids(&self.to)
    }
}

impl<A: Clone> Diff<A> {
    /// Starts the diff of a resource that `create` makes if it does not exist.
    pub fn new(exists: bool, create: A) -> Self {
        let create = (!exists).then_some(create);
        let existence = Field::new(EXISTS, exists.into(), true.into(), create.clone());
        Self { exists, wanted: vec![existence], surplus: Vec::new(), create }
    }

    /// A setting that the create call sets too.
    pub fn want(&mut self, name: &str, from: impl Serialize, to: impl Serialize, update: A) -> &mut Field<A> {
        let action = self.create.clone().unwrap_or(update);
        self.then(name, from, to, Some(action))
    }

    /// A policy that the create call sets too: compared by meaning, and shown as it was written.
    pub fn want_policy(&mut self, name: &str, from: Option<&Document>, to: &Document, update: A) -> &mut Field<A> {
        let field = self.want(name, from.map(Document::canonical), to.canonical(), update);
        field.as_written =
            (!field.agrees).then(|| [json!(from.map(|from| from.spelled_like(to))), to.spelled_like(to)]);
        field
    }

    /// A setting that always takes a call of its own.
    pub fn then(&mut self, name: &str, from: impl Serialize, to: impl Serialize, action: Option<A>) -> &mut Field<A> {
        self.wanted.push_mut(Field::new(name, json!(from), json!(to), action))
    }

    pub fn unwant(&mut self, name: &str, from: impl Serialize, unset: A) -> &mut Field<A> {
        self.surplus.push_mut(Field::new(name, json!(from), Value::Null, Some(unset)))
    }

    /// A setting that is left alone unless the spec names it, or once did. `from` is `None` for the cloud's default.
    pub fn optional<T: Serialize>(&mut self, record: &Record, name: &str, from: Option<T>, to: Option<T>, act: [A; 2]) {
        let [set, unset] = act;
        match to {
            Some(to) => _ = self.want(name, from, to, set),
            None if record.fields.contains_key(name) => _ = self.unwant(name, from, unset),
            None => {}
        }
    }

    /// The wanted tags, and those that the stack set and has dropped. Anyone else's are not looked at.
    pub fn tags(&mut self, record: &Record, seen: &Tags, wanted: &Tags, tag: A, untag: impl Fn(Vec<String>) -> A) {
        for (key, value) in wanted {
            self.want(&tag_field(key), seen.get(key), value, tag.clone());
        }
        let dropped: Vec<String> =
            recorded(record, "tags.").filter(|key| !wanted.contains_key(*key)).map(String::from).collect();
        for key in &dropped {
            self.unwant(&tag_field(key), seen.get(key), untag(dropped.clone()));
        }
    }

    /// A field as a plan shows it, if it tells the reader anything. `part` names a unit that shares its address.
    pub fn shown(&self, field: &Field<A>, record: &Record, part: Option<&str>) -> Option<FieldChange> {
        // A part with no tags is one setting of its whole, such as one inline policy.
        let is_one_setting = !self.wanted.iter().any(|field| field.name.starts_with("tags."));
        let name = match (part, field.shown_as.as_deref()?) {
            (Some(part), EXISTS) if !is_one_setting => {
                return Some(FieldChange { field: part.into(), from: Value::Null, to: json!(record.label.name) });
            }
            (_, EXISTS) => return None,
            (Some(part), _) if is_one_setting => part.into(),
            (Some(_), _) if !self.exists => return None,
            (Some(part), name) => format!("{part}.{name}"),
            (None, name) => name.into(),
        };
        let [from, to] = field.as_written.clone().unwrap_or_else(|| [field.from.clone(), field.to.clone()]);
        Some(FieldChange { field: name, from, to })
    }

    /// Whether the resource is missing, and the call that creates it sets this field.
    pub fn is_set_by_create(&self, field: &Field<A>) -> bool
    where
        A: PartialEq,
    {
        self.create.is_some() && field.action == self.create
    }

    /// Whether the stack's tag is to go on a resource that is there without it.
    pub fn tags_what_exists(&self) -> bool {
        self.exists && self.wanted.iter().any(|field| field.name == tag_field(STACK_TAG) && !field.agrees)
    }

    /// Whether the ledger calls for a write that the cloud does not seem to need.
    pub fn repeats_a_write(&self, record: &Record) -> bool {
        self.wanted.iter().any(|field| field.agrees && field.action.is_some() && !field.is_recorded(record))
            || self.surplus.iter().any(|field| field.agrees && record.fields.contains_key(&field.name))
    }

    /// The fields that the ledger says are in place and the cloud does not show.
    pub fn drifted(&self, record: &Record) -> usize {
        self.wanted.iter().filter(|field| !field.agrees && field.is_recorded(record)).count()
    }
}

/// The rest of the names of the record's fields that start with `prefix`.
pub fn recorded<'a>(record: &'a Record, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    record.fields.keys().filter_map(move |name| name.strip_prefix(prefix))
}

pub fn tag_field(key: &str) -> String {
    format!("tags.{key}")
}
