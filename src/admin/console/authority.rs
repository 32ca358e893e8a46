//! The page that lists all granted permissions in one table, and its CSV export.

use askama::Template;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use url::form_urlencoded;

use super::page::{Layout, render};
use super::request_context::{FormFields, RequestContext};
use super::text;
use crate::admin::{AdminError, AuthorityQuery, Paging, Result};
use crate::model::notation::Moment;
use crate::model::text::quote;
use crate::policy::{Power, PowerType};

const FILTERS: [&str; 4] = ["workspace", "actor", "connector", "access"];
const AS_OF_HINT: &str =
    "Write a date such as `2026-12-25`, a time such as `2026-12-25 09:00`, or an age such as `7d`.";
const ROWS_PER_PAGE: usize = 200;
const COLUMNS: [&str; 12] = [
    "workspace",
    "actor",
    "grant",
    "connector",
    "operation",
    "kind",
    "mutating",
    "autonomous",
    "limits",
    "connection",
    "active",
    "hosts",
];

#[derive(Template)]
#[template(path = "authority.html")]
struct AuthorityPage<'a> {
    layout: &'a Layout,
    fields: &'a FormFields,
    /// As a query string. It has the instant in place of what was typed, so that the CSV and later pages use the same.
    filters: String,
    at: Option<Timestamp>,
    /// Why "As of" cannot be used.
    error: Option<AdminError>,
    connectors: Vec<String>,
    rows: Vec<Power>,
    next: Option<String>,
}

pub(super) async fn table(context: RequestContext) -> Result<Response> {
    let (at, error) = as_of(&context.fields).map_or_else(|error| (None, Some(error)), |at| (at, None));
    let (mut rows, mut next) = (Vec::new(), error.is_none().then(|| context.fields.text("after").to_string()));
    while let Some(after) = next.take_if(|_| rows.len() < ROWS_PER_PAGE) {
        next = append_rows(&context, at, Paging { limit: ROWS_PER_PAGE, after }, &mut rows).await?;
    }
    let connectors = context.admin.registry.current().snapshot.authority.connectors.keys().cloned().collect();
    let filters = form_urlencoded::Serializer::for_suffix(context.fields.to_query_string(&FILTERS), 0)
        .extend_pairs(at.map(|at| ("at", at.to_string())))
        .finish();
    let status = if error.is_some() { StatusCode::BAD_REQUEST } else { StatusCode::OK };
    let page = render(AuthorityPage {
        layout: &context.layout,
        fields: &context.fields,
        filters,
        at,
        error,
        connectors,
        rows,
        next,
    });
    Ok((status, page?).into_response())
}

/// The instant that `at` names. A time with no offset is in the browser's `zone`, or else in UTC.
fn as_of(fields: &FormFields) -> Result<Option<Timestamp>> {
    let Some(text) = fields.non_empty("at") else { return Ok(None) };
    let invalid = |message: String| AdminError::new(400, "bad_request", message, AS_OF_HINT);
    let zone = TimeZone::get(fields.text("zone")).unwrap_or(TimeZone::UTC);
    let Moment(at) = Moment::parse_in(&text, zone).map_err(invalid)?;
    if at > Timestamp::now() { Err(invalid(format!("{} is in the future", quote(&text)))) } else { Ok(Some(at)) }
}

pub(super) async fn export(context: RequestContext) -> Result<Response> {
    let (mut rows, at) = (Vec::new(), as_of(&context.fields)?);
    append_rows(&context, at, Paging::all(), &mut rows).await?;
    let write = move || {
        // Without the byte order mark, Excel does not read the file as UTF-8.
        let mut file =
            csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::from("\u{feff}"));
        file.write_record(COLUMNS)?;
        rows.iter().try_for_each(|row| file.write_record(csv_cells(row).map(escape_for_spreadsheet)))?;
        anyhow::Ok(file.into_inner()?)
    };
    let when = at.map(|at| at.strftime("-%Y%m%dT%H%M%SZ").to_string()).unwrap_or_default();
    let disposition = format!("attachment; filename=\"authority{when}.csv\"");
    let headers = [(CONTENT_TYPE, "text/csv; charset=utf-8".to_string()), (CONTENT_DISPOSITION, disposition)];
    Ok((headers, tokio::task::spawn_blocking(write).await.map_err(anyhow::Error::from)??).into_response())
}

/// Appends one page of filtered rows, and returns the cursor of the next page.
async fn append_rows(
    RequestContext { admin, fields, .. }: &RequestContext,
    at: Option<Timestamp>,
    paging: Paging,
    rows: &mut Vec<Power>,
) -> Result<Option<String>> {
    let [workspace, actor, connector] = ["workspace", "actor", "connector"].map(|name| fields.non_empty(name));
    let page = admin.authority(AuthorityQuery { workspace, actor, connector, at: at.map(Moment) }, paging).await?;
    rows.extend(page.items.into_iter().filter(|row| match fields.text("access") {
        "reads" => row.kind.is_some() && !row.mutating,
        "mutating" => row.mutating,
        "autonomous" => row.writes_unseen(),
        _ => true,
    }));
    Ok(page.next)
}

/// These hold for the row's whole grant.
fn call_limits(row: &Power) -> Vec<String> {
    let ceiling = row.max_calls.map(|calls| format!("{} a command", text::pluralize(&calls, "call")));
    let limits = row.rate.map(|rate| rate.to_string()).into_iter().chain(ceiling);
    limits.map(|limit| format!("at most {limit} for the grant")).collect()
}

fn csv_cells(row: &Power) -> [String; 12] {
    let text = |value: &Option<String>| value.clone().unwrap_or_default();
    let limits = row.limits.iter().map(|(argument, values)| format!("{argument}: {values}"));
    let limits = limits.chain(row.targets.iter().map(|target| format!("target: {target}"))).chain(call_limits(row));
    [
        row.workspace.clone(),
        text(&row.actor),
        text(&row.grant),
        text(&row.connector),
        row.operation(),
        row.kind_name().into(),
        row.mutating.to_string(),
        if row.mutating { row.autonomous.as_str() } else { "false" }.into(),
        Vec::from_iter(limits.chain(row.command.iter().map(|command| format!("command: {command}")))).join("; "),
        text(&row.credential),
        row.active.to_string(),
        row.allow.as_ref().map_or_else(|| row.hosts.join(" "), ToString::to_string),
    ]
}

/// A spreadsheet runs what looks like a formula, and turns `007`, `1e5` or a long id into another number.
fn escape_for_spreadsheet(cell: String) -> String {
    let is_formula = cell.starts_with(['\t', '\r', '\n'])
        || cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let is_numeric = cell.starts_with(|c: char| c.is_ascii_digit())
        && cell.chars().all(|c| c.is_ascii_digit() || ".,:/-+%eE".contains(c));
    let survives = cell.len() < 12 && cell.parse::<u64>().is_ok_and(|number| number.to_string() == cell);
    if is_formula || is_numeric && !survives { format!("'{cell}") } else { cell }
}
