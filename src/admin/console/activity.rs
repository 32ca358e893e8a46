//! The activity pages: charts, the list of commands, and one command's calls.

use askama::Template;
use axum::response::Response;
use serde_json::Value;

use super::chart::Charts;
use super::page::{Layout, render};
use super::request_context::{FormFields, RequestContext};
use super::text::{self, display_value};
use crate::admin::activity::Activity;
use crate::admin::command_rules::{AllowedTool, allowed_tools};
use crate::admin::commands::CallRecord;
use crate::admin::{Paging, Result};
use crate::model::activity::{OutcomeClass, Period};
use crate::store::{ActivityFilter, CallFilter, CommandTally};

const FILTERS: [&str; 4] = ["workspace", "connector", "ending", "command"];

#[derive(Template)]
#[template(path = "activity.html")]
struct ActivityPage<'a> {
    layout: &'a Layout,
    fields: &'a FormFields,
    filters: String,
    connectors: Vec<String>,
    period: Period,
    charts: Charts,
    activity: Activity,
}

#[derive(Template)]
#[template(path = "command.html")]
struct CommandPage<'a> {
    layout: &'a Layout,
    tally: CommandTally,
    allowed: Vec<AllowedTool>,
    calls: Vec<CallRow>,
    next: Option<String>,
}

/// A call record, formatted for display.
pub(super) struct CallRow {
    pub time: String,
    /// Grant and tool.
    pub operation: String,
    pub target: String,
    pub resource: Vec<(String, String)>,
    pub mutating: bool,
    pub outcome: String,
    pub ending: OutcomeClass,
    pub duration: String,
    pub approval: String,
    /// The label and value of each other field that is set.
    pub details: Vec<(&'static str, String)>,
}

pub(super) async fn overview(context: RequestContext) -> Result<Response> {
    let fields = &context.fields;
    let [workspace, connector, command] = ["workspace", "connector", "command"].map(|name| fields.non_empty(name));
    let filter = ActivityFilter { workspace, connector, command, ending: OutcomeClass::named(fields.text("ending")) };
    let period = Period::ALL.into_iter().find(|period| period.name == fields.text("period")).unwrap_or(Period::DAY);
    let activity = context.admin.activity(filter, period, fields.text("before").parse().ok()).await?;
    render(ActivityPage {
        layout: &context.layout,
        filters: fields.to_query_string(&FILTERS),
        connectors: context.admin.registry.current().snapshot.authority.connectors.keys().cloned().collect(),
        charts: Charts::new(&activity.calls, period, activity.as_of),
        fields,
        period,
        activity,
    })
}

pub(super) async fn command(context: RequestContext) -> Result<Response> {
    let [workspace, id] = ["workspace", "id"].map(|name| context.fields.text(name).to_string());
    let filter = CallFilter { workspace: Some(workspace.clone()), command: Some(id.clone()), ..CallFilter::default() };
    context.admin.catch_up_tallies().await?;
    let page =
        context.admin.calls(filter, Paging { after: context.fields.text("after").into(), ..Paging::default() }).await?;
    let allowed = allowed_tools(&context.admin.registry.current().snapshot, &workspace, &id);
    let tally = context.admin.registry.reader.run(move |store| store.command_tally(workspace, id)).await?;
    render(CommandPage {
        layout: &context.layout,
        tally,
        allowed,
        calls: page.items.iter().map(CallRow::new).collect(),
        next: page.next,
    })
}

impl CallRow {
    pub fn new(CallRecord(record): &CallRecord) -> Self {
        let joined = |names: &[&str], separator: &str| {
            names
                .iter()
                .map(|name| display_value(&record[name]))
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join(separator)
        };
        let outcome = display_value(&record["outcome"]);
        let facts = [
            ("Record", "id"),
            ("Door", "door"),
            ("Actor", "actor"),
            ("Session", "session"),
            ("Connection", "credential"),
            ("Status", "status"),
            ("Decided by", "decided_by"),
        ];
        let flood = Some(("Stands for", text::pluralize(&record["count"], "refusal"))).filter(|_| record["count"] != 1);
        Self {
            time: display_value(&record["time"]),
            operation: joined(&[if record["grant"].is_null() { "connector" } else { "grant" }, "tool"], "."),
            target: format!("{} {}", display_value(&record["method"]), joined(&["host", "path"], "")).trim().into(),
            resource: record["resource"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, value)| (name.clone(), display_value(value)))
                .collect(),
            mutating: record["mutating"] == Value::Bool(true),
            ending: OutcomeClass::of(&outcome),
            duration: record["duration_ms"].as_f64().map(text::duration).unwrap_or_default(),
            approval: display_value(&record["approval"]),
            details: facts
                .into_iter()
                .map(|(label, name)| (label, display_value(&record[name])))
                .filter(|(_, value)| !value.is_empty())
                .chain(flood)
                .collect(),
            outcome,
        }
    }
}
