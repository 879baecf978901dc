//! How a group differs from the fields that its spec gives in AWS's own names.

use std::collections::BTreeSet;

use serde_json::Value;

use super::extras::{self, EXTRA};
use super::resource::{Action, Group, Seen, spare};
use super::settings::{self, SETTING};
use super::shapes::{SETTINGS, Shape, covers};
use super::{parts, paths};
use crate::cloud::GroupPart;
use crate::reconcile::{Context, Diff, fingerprint, recorded};

const METADATA: &str = "NotificationMetadata";

impl Group {
    pub fn compare_extras(&self, cx: &Context, seen: &Seen, diff: &mut Diff<Action>) {
        let (now, named) = (&seen.now, &self.template.blueprint.extras);
        let known = BTreeSet::from_iter(named.keys().map(String::as_str).chain(recorded(&now.record, EXTRA)));
        if known.is_empty() {
            return;
        }
        let [shown, base] =
            [&now.shown, &now.base].map(|version| version.as_ref().map(extras::held).unwrap_or_default());
        for path in known {
            // One that was dropped earlier is anyone's, and differs only while a read shows an older version.
            let (from, to) =
                (paths::get(&shown, path), seen.wanted.extras.get(path).unwrap_or(paths::get(&base, path)));
            let field = diff.want(&format!("{EXTRA}{path}"), from, to, Action::Update);
            (field.agrees, field.fingerprint) = (covers(from, to), fingerprint(&named.get(path)));
            spare(cx, seen, field);
        }
    }

    pub fn compare_settings(&self, cx: &Context, seen: &Seen, diff: &mut Diff<Action>) {
        if !seen.settings.is_empty() {
            let held = Shape::of(SETTINGS).normalised(&seen.now.description.parameters);
            for (path, to) in &seen.settings {
                let (from, named) = (paths::get(&held, path), self.settings.get(path));
                let field = diff.want(&format!("{SETTING}{path}"), from, named, Action::Update);
                (field.agrees, field.fingerprint) = (settings::agrees(path, from, to), fingerprint(&named));
                field.was_set &= settings::cleared(path).as_ref() != Some(from);
                spare(cx, seen, field);
            }
        }
    }

    pub fn compare_parts(&self, cx: &Context, seen: &Seen, diff: &mut Diff<Action>, is_meant: fn(GroupPart) -> bool) {
        let record = &seen.now.record;
        for (id, entry) in self.parts.iter().filter(|((part, _), _)| is_meant(*part)) {
            let theirs = parts::left_as_found(record, id, seen.parts.get(id), entry);
            let mut held = seen.parts.get(id).cloned();
            held.iter_mut()
                .filter_map(Value::as_object_mut)
                .for_each(|it| it.retain(|field, _| !theirs.contains(field)));
            let (name, held) = (parts::field_of(id), held.as_ref());
            let is_known = record.fields.contains_key(&name);
            let put = Action::Put(id.clone(), held.is_some() || is_known && diff.exists);
            let from = held.map(parts::lasting);
            let field = match id.0 {
                GroupPart::LifecycleHook => diff.want(&name, from, entry, put),
                _ => diff.then(&name, from, entry, Some(put)),
            };
            // What AWS fills in cannot be told from what an edit of the entry has dropped, so an edit always differs.
            let is_edited = is_known && !field.is_recorded(record);
            field.agrees = !is_edited && covers(held.unwrap_or(&Value::Null), &parts::lasting(entry));
            field.unsets = id.0 == GroupPart::LifecycleHook && held.is_some_and(|held| parts::resets(held, entry));
            if is_edited && held.is_some_and(|held| held.get(METADATA).is_some() && entry.get(METADATA).is_none()) {
                let note = format!("the hook {} keeps its {METADATA}, which cannot be cleared; rename the hook", id.1);
                cx.tracker.note(&record.label.slot, note);
            }
            if parts::still_to_come(cx, entry).is_none() {
                // An earlier form of it must not run in its place.
                let is_left = is_edited && held.is_some();
                (field.agrees, field.action) = (!is_left, is_left.then(|| Action::Delete(id.clone())));
            } else {
                spare(cx, seen, field);
            }
        }
        for id in parts::in_record(record).into_iter().filter(|id| is_meant(id.0) && !self.parts.contains_key(id)) {
            diff.unwant(&parts::field_of(&id), seen.parts.get(&id), Action::Delete(id));
        }
    }
}
