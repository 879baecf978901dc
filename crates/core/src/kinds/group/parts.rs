//! A group's scaling policies, lifecycle hooks and scheduled actions. An entry is one setting, and is sent whole,
//! except that a hook which was there first keeps the fields that no spec has named.
//!
//! They are fields of the group and not units of their own, since a hook must be there for the first launch and for the
//! last termination.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use super::details::GroupDetails;
use super::shapes::{Shape, section_of};
use crate::cloud::{CloudError, Compute, GroupPart};
use crate::lag::{Class, Stop, patiently};
use crate::ledger::RunKind;
use crate::ledger::record::Record;
use crate::reconcile::{Attempt, Context, recorded};

const TARGET: &str = "NotificationTargetARN";

pub type PartId = (GroupPart, String);
pub type Parts = BTreeMap<PartId, Value>;

pub fn field_of((part, name): &PartId) -> String {
    format!("{}.{name}", section_of(*part))
}

/// Those that the stack has put on the group.
pub fn in_record(record: &Record) -> Vec<PartId> {
    let of = |part| Vec::from_iter(recorded(record, &format!("{}.", section_of(part))).map(|name| (part, name.into())));
    GroupPart::ALL.into_iter().flat_map(of).collect()
}

/// The fields of a hook that stay as the stack found them.
pub fn left_as_found(record: &Record, id: &PartId, held: Option<&Value>, entry: &Value) -> BTreeSet<String> {
    let mut fields = match id {
        (GroupPart::LifecycleHook, name) if record.fields.contains_key(&field_of(id)) => {
            record.details::<GroupDetails>().their_hook_fields.remove(name).unwrap_or_default()
        }
        (GroupPart::LifecycleHook, _) => {
            held.and_then(Value::as_object).into_iter().flat_map(|it| it.keys().cloned()).collect()
        }
        _ => BTreeSet::new(),
    };
    fields.retain(|field| entry[field].is_null());
    fields
}

/// What a hook is sent for a field that its entry omits.
fn hook_defaults() -> [(&'static str, Value); 3] {
    [("HeartbeatTimeout", json!(3600)), ("DefaultResult", json!("ABANDON")), (TARGET, json!(""))]
}

/// Whether sending this entry puts a field of the hook back to its default.
pub fn resets(hook: &Value, entry: &Value) -> bool {
    hook_defaults()
        .iter()
        .any(|(field, default)| entry[field].is_null() && hook.get(field).is_some_and(|it| it != default))
}

pub fn note_their_fields(record: &mut Record, wanted: &Parts, held: &Parts) {
    let each = wanted.iter().map(|(id, entry)| (id.1.clone(), left_as_found(record, id, held.get(id), entry)));
    let theirs = BTreeMap::from_iter(each.filter(|(_, fields)| !fields.is_empty()));
    if theirs != record.details::<GroupDetails>().their_hook_fields {
        record.edit_details(|details: &mut GroupDetails| details.their_hook_fields = theirs);
    }
}

/// It is "not found" in most calls, and "No Lifecycle Hook found" in one.
fn is_missing(error: &CloudError) -> bool {
    error.code == "ValidationError"
        && ["not found", "No Lifecycle Hook found"].iter().any(|it| error.message.contains(it))
}

/// All that the group has of the kinds that `matter`.
pub async fn read(compute: &dyn Compute, group: &str, matter: impl Fn(GroupPart) -> bool) -> Result<Parts, Stop> {
    let mut parts = Parts::new();
    for part in Vec::from_iter(GroupPart::ALL.into_iter().filter(|part| matter(*part))) {
        let listed = match patiently(|| compute.group_parts(group, part)).await {
            Err(error) if is_missing(&error) => Vec::new(),
            listed => listed?,
        };
        for entry in listed {
            let name = entry[part.operations().name_field].as_str().unwrap_or_default().into();
            let entry =
                super::reserved::without_reserved(section_of(part), &Shape::of(section_of(part)).normalised(&entry));
            parts.insert((part, name), entry);
        }
    }
    Ok(parts)
}

/// The entry as it can be sent now. `None` for a scheduled action whose time is over, which Auto Scaling drops.
pub fn still_to_come(cx: &Context, entry: &Value) -> Option<Value> {
    let now = UNIX_EPOCH + Duration::from_millis(cx.clock.now());
    let is_past = |field: &str| {
        entry[field].as_str().and_then(|it| humantime::parse_rfc3339(it).ok()).is_some_and(|it| it <= now)
    };
    if is_past("EndTime") || is_past("StartTime") && entry["Recurrence"].is_null() {
        return None;
    }
    Some(if is_past("StartTime") { lasting(entry) } else { entry.clone() })
}

/// Without the `StartTime` of a recurring action, where Auto Scaling shows the next run.
pub fn lasting(entry: &Value) -> Value {
    let mut entry = entry.clone();
    if !entry["Recurrence"].is_null() {
        super::paths::set(&mut entry, "StartTime", &Value::Null);
    }
    entry
}

/// The hooks among them, as CreateAutoScalingGroup takes those.
pub fn hook_specifications(parts: &Parts) -> Option<Value> {
    let hooks = parts.iter().filter(|((part, _), _)| *part == GroupPart::LifecycleHook).map(|((part, name), entry)| {
        let mut entry = entry.clone();
        entry[part.operations().name_field] = json!(name);
        entry
    });
    Some(Vec::from_iter(hooks)).filter(|hooks| !hooks.is_empty()).map(Value::Array)
}

/// A group has one policy that tracks a metric, and one action that starts at a time.
fn is_taken(error: &CloudError) -> bool {
    error.is_already_exists() || error.message.contains("Only one TargetTrackingScaling policy")
}

/// Sends one of `wanted`. `was_there` is whether one of its name may exist, and `held` what a read shows of it.
pub async fn put(
    attempt: &Attempt<'_>,
    wanted: &Parts,
    id: &PartId,
    held: Option<&Value>,
    was_there: bool,
) -> Result<(), Stop> {
    let (part, name) = id;
    let Some(mut entry) = still_to_come(attempt.cx, &wanted[id]) else { return Ok(()) };
    let type_of = |policy: &Value| policy["PolicyType"].as_str().unwrap_or("SimpleScaling").to_owned();
    let is_replaced = match part {
        // An update keeps what it leaves out. Deleting the hook instead would end the waits that are under way.
        GroupPart::LifecycleHook => {
            let theirs = left_as_found(&attempt.record, id, held, &entry);
            for (field, default) in hook_defaults() {
                if entry[field].is_null() && !theirs.contains(field) && (was_there || field != TARGET) {
                    entry[field] = default;
                }
            }
            false
        }
        // An update would keep the sizes and times that it leaves out.
        GroupPart::ScheduledAction => was_there,
        // Otherwise it keeps its ARN, by which alarms name it.
        GroupPart::ScalingPolicy => held.is_some_and(|held| type_of(held) != type_of(&entry)),
    };
    if is_replaced {
        delete(attempt, id).await?;
    }
    let mut answer = attempt.group_part(*part, name, Some(&entry)).await?;
    // One that was renamed is in its own way, so what the apply would delete last goes now.
    if answer.as_ref().is_err_and(is_taken) && attempt.cx.kind == RunKind::Apply {
        for dropped in in_record(&attempt.record).iter().filter(|it| it.0 == *part && !wanted.contains_key(it)) {
            delete(attempt, dropped).await?;
        }
        answer = attempt.group_part(*part, name, Some(&entry)).await?;
    }
    if is_replaced && answer.as_ref().is_err_and(|error| error.class() == Class::Permanent) {
        put_back(attempt, id, held).await;
    }
    Ok(answer.map(drop)?)
}

/// A typo in an edit must not cost the group what it had.
async fn put_back(attempt: &Attempt<'_>, id: &PartId, held: Option<&Value>) {
    let Some(before) = held.and_then(|held| still_to_come(attempt.cx, held)) else { return };
    if !matches!(attempt.group_part(id.0, &id.1, Some(&before)).await, Ok(Ok(_))) {
        let note = format!("{} was deleted to be replaced, and could not be put back as {before}", field_of(id));
        attempt.cx.tracker.note(&attempt.record.label.slot, note);
    }
}

pub async fn delete(attempt: &Attempt<'_>, (part, name): &PartId) -> Result<(), Stop> {
    match attempt.group_part(*part, name, None).await? {
        Err(error) if is_missing(&error) => Ok(()),
        answer => Ok(answer.map(drop)?),
    }
}
