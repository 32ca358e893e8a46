//! The activity pages: charts, the list of commands, and the calls behind them.

use askama::Template;
use axum::response::Response;
use serde_json::Value;

use super::activity_query::{ActivityQuery, NO_CONNECTOR};
use super::chart::Charts;
use super::page::{Layout, render};
use super::request_context::{FormFields, RequestContext};
use super::text::{self, display_value};
use crate::admin::activity::Activity;
use crate::admin::command_rules::{AllowedTool, allowed_tools};
use crate::admin::commands::CallRecord;
use crate::admin::{Paging, Result};
use crate::model::activity::{OutcomeClass, Period};
use crate::store::{CallFilter, CommandTally, Order};

#[derive(Template)]
#[template(path = "activity.html")]
struct ActivityPage<'a> {
    layout: &'a Layout,
    fields: &'a FormFields,
    query: ActivityQuery,
    connectors: Vec<String>,
    period: Period,
    charts: Charts,
    activity: Activity,
}

#[derive(Template)]
#[template(path = "calls.html")]
struct CallsPage<'a> {
    layout: &'a Layout,
    fields: &'a FormFields,
    query: ActivityQuery,
    connectors: Vec<String>,
    /// Set on the page of one command.
    command: Option<CommandTally>,
    allowed: Vec<AllowedTool>,
    calls: Vec<CallRow>,
    next: Option<String>,
}

/// A call record, formatted for display.
pub(super) struct CallRow {
    pub time: String,
    pub workspace: String,
    pub command: String,
    /// Grant and tool.
    pub operation: String,
    pub target: String,
    pub resource: Vec<(String, String)>,
    pub mutating: bool,
    pub outcome: String,
    pub reason: String,
    pub ending: OutcomeClass,
    pub duration: String,
    pub approval: String,
    /// The label and value of each other field that is set.
    pub details: Vec<(&'static str, String)>,
}

pub(super) async fn overview(context: RequestContext) -> Result<Response> {
    let (fields, query) = (&context.fields, ActivityQuery::read(&context.fields));
    let period = query.period.unwrap_or(Period::DAY);
    let query = query.in_period(&period);
    let activity = context.admin.activity(query.filter.clone(), period, fields.text("before").parse().ok()).await?;
    render(ActivityPage {
        layout: &context.layout,
        connectors: connector_choices(&context),
        charts: Charts::new(&activity.calls, &query, period, activity.as_of),
        fields,
        query,
        period,
        activity,
    })
}

/// The calls behind a bar or a figure, newest first.
pub(super) async fn calls(context: RequestContext) -> Result<Response> {
    let query = ActivityQuery::read(&context.fields);
    let filter = CallFilter { order: Some(Order::Newest), ..query.call_filter() };
    render(CallsPage::load(&context, query, filter).await?)
}

pub(super) async fn command(context: RequestContext) -> Result<Response> {
    let [workspace, id] = ["workspace", "id"].map(|name| context.fields.text(name).to_string());
    let mut query = ActivityQuery::read(&context.fields);
    (query.filter.workspace, query.filter.command) = (None, None);
    let filter = match id.is_empty() {
        true => CallFilter { without_token: true, order: Some(Order::Newest), ..query.call_filter() },
        false => CallFilter { workspace: Some(workspace.clone()), command: Some(id.clone()), ..query.call_filter() },
    };
    context.admin.catch_up_tallies().await?;
    let page = CallsPage::load(&context, query, filter).await?;
    let allowed = allowed_tools(&context.admin.registry.current().snapshot, &workspace, &id);
    let tally = context.admin.registry.reader.run(move |store| store.command_tally(workspace, id)).await?;
    render(CallsPage { command: Some(tally), allowed, ..page })
}

/// Includes the chosen connector even if it has been removed, or the form would drop that filter.
fn connector_choices(context: &RequestContext) -> Vec<String> {
    let mut ids: Vec<String> = context.admin.registry.current().snapshot.authority.connectors.keys().cloned().collect();
    let removed = context.fields.non_empty("connector").filter(|id| id != NO_CONNECTOR && !ids.contains(id));
    ids.extend(removed);
    ids
}

impl<'a> CallsPage<'a> {
    async fn load(context: &'a RequestContext, query: ActivityQuery, filter: CallFilter) -> Result<Self> {
        let paging = Paging { after: context.fields.text("after").into(), ..Paging::default() };
        let page = context.admin.calls(filter, paging).await?;
        Ok(Self {
            layout: &context.layout,
            fields: &context.fields,
            query,
            connectors: connector_choices(context),
            command: None,
            allowed: Vec::new(),
            calls: page.items.iter().map(CallRow::new).collect(),
            next: page.next,
        })
    }

    /// The address of this page under other filters.
    fn url(&self, query: &ActivityQuery) -> String {
        match &self.command {
            Some(tally) => query.command_url(&tally.workspace, &tally.command),
            None => query.calls_url(),
        }
    }

    fn url_in(&self, period: &Period) -> String {
        self.url(&self.query.in_period(period))
    }

    fn url_at_any_time(&self) -> String {
        self.url(&self.query.at_any_time())
    }

    fn unfiltered_url(&self) -> String {
        self.url(&ActivityQuery::default())
    }

    fn heading(&self) -> &str {
        match &self.command {
            Some(tally) if tally.command.is_empty() => "Calls with no valid token",
            Some(tally) => &tally.command,
            None => "Calls",
        }
    }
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
        let count = record["count"].as_u64().filter(|count| *count > 1);
        let flood = count
            .map(|count| ("Stands for", format!("{}, too many to record singly", text::pluralize(&count, "call"))));
        Self {
            time: display_value(&record["time"]),
            workspace: display_value(&record["workspace"]),
            command: display_value(&record["command"]),
            reason: match (&record["reason"], record["status"].as_u64()) {
                (Value::Null, Some(status @ 400..)) if outcome == "upstream_error" => {
                    format!("the upstream answered {status}")
                }
                (reason, _) => display_value(reason),
            },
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
            outcome: [outcome]
                .into_iter()
                .chain((record["poll"] == true).then(|| "(poll)".into()))
                .chain(count.map(|count| format!("×{}", text::with_commas(&count))))
                .collect::<Vec<String>>()
                .join(" "),
        }
    }
}
