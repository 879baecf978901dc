//! What `deploy` shows before it asks, and reports at the end.

use std::collections::BTreeMap;

use iamready_core::failure::{Failure, Kind};
use iamready_core::report::{Report, Status};
use serde::Serialize;

use super::boundary::Boundary;
use super::stack::Proposal;
use super::{Plan, VERSION, template};
use crate::display;
use crate::output::{Exit, Output, say};
use crate::text::{self, Line, Tone};

#[derive(Default, Serialize)]
pub struct Outcome {
    deployment: String,
    status: Status,
    version: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    guarded: Option<bool>,
    parameters: BTreeMap<String, String>,
    /// From the deployed values, or for a new deployment from the template's defaults.
    changed_parameters: BTreeMap<String, Edit>,
    changes: Vec<Change>,
    pub outputs: BTreeMap<String, String>,
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Failure>,
    /// A change set may change no resource, and only parameters or outputs.
    #[serde(skip)]
    has_change_set: bool,
}

#[derive(Serialize)]
struct Edit {
    from: String,
    to: String,
}

#[derive(Serialize)]
struct Change {
    resource: String,
    r#type: String,
    change: &'static str,
}

impl Outcome {
    pub fn new(deployment: &str) -> Self {
        Self { deployment: deployment.into(), version: VERSION, ..Self::default() }
    }

    pub fn describe(&mut self, Plan { settings, .. }: &Plan) {
        let edits = template::defaults().into_iter().map(|(key, default)| {
            let from = settings.before(&key).map_or(default, Into::into);
            let to = settings.get(&key).into();
            (key, Edit { from, to })
        });
        self.changed_parameters = edits.filter(|(_, edit)| edit.from != edit.to).collect();
        self.parameters = settings.values.clone();
        self.guarded = Some(settings.gap().is_none() && !settings.has_open_boundary);
        self.notes = settings.notes.clone();
    }

    pub fn list(&mut self, proposal: Option<&Proposal>, boundary: Option<&Boundary>) {
        let boundary = boundary.map(|it| (it.arn.clone(), "AWS::IAM::ManagedPolicy".into(), "create"));
        let resources = proposal.into_iter().flat_map(|it| &it.changes).map(|it| {
            let change = match (it.action.as_str(), it.replacement.as_str()) {
                ("Add", _) => "create",
                ("Remove", _) => "delete",
                (_, "True") => "replace",
                (_, "Conditional") => "update_or_replace",
                _ => "update",
            };
            (it.logical_id.clone(), it.resource_type.clone(), change)
        });
        let changes = resources.chain(boundary).map(|(resource, r#type, change)| Change { resource, r#type, change });
        self.changes = changes.collect();
        self.has_change_set = proposal.is_some();
    }

    pub fn preview(&self) -> Vec<Line> {
        let changes =
            self.changes.iter().map(|it| [it.change.replace('_', " "), it.r#type.clone(), it.resource.clone()]);
        let shown = |value: &str| if value.is_empty() { "none".into() } else { value.to_owned() };
        let edits = self.changed_parameters.iter();
        let edits = edits.map(|(key, edit)| [key.clone(), format!("{} -> {}", shown(&edit.from), shown(&edit.to))]);
        let notes = self.notes.iter().map(|note| Line::new(Tone::Warning, note)).collect();
        let parts = [text::table(changes), text::table(edits), notes].into_iter().filter(|part| !part.is_empty());
        parts.flat_map(|part| part.into_iter().chain([Line::default()])).collect()
    }

    pub fn conclude(mut self, ended: Result<Status, Failure>, output: Output) -> Exit {
        let (exit, lines) = match ended {
            Ok(status) => {
                self.status = status;
                (Exit::Success.or_changes(status == Status::Planned), self.summary())
            }
            Err(failure) => {
                display::failure(&failure).into_iter().for_each(say);
                self.status = if failure.kind == Kind::TimedOut { Status::TimedOut } else { Status::Failed };
                self.error = Some(failure.clone());
                (Exit::of(&Report::failed("", failure)), Vec::new())
            }
        };
        let written = output.result(&self, lines);
        if written == Exit::Success { exit } else { written }
    }

    fn summary(&self) -> Vec<Line> {
        let name = &self.deployment;
        if self.status == Status::Planned {
            return vec![format!("A deploy would change {name}. Nothing was deployed.").into()];
        }
        let state = if self.has_change_set || !self.changes.is_empty() { "deployed" } else { "up to date" };
        let guards = if self.guarded == Some(true) { "guarded" } else { "unguarded" };
        let mut lines = text::table(self.outputs.iter().map(|(key, value)| [key.clone(), value.clone()]));
        lines.push(Line::new(Tone::Good, format!("{name} is {state}, at {VERSION}, {guards}.")));
        lines
    }
}
