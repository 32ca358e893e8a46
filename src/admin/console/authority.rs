//! The page that lists all granted permissions in one table, and its CSV export.

use askama::Template;
use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};

use super::page::{Frame, render};
use super::text;
use super::visit::{Fields, Visit};
use crate::admin::{AdminError, AuthorityQuery, Paging, Result};
use crate::model::notation::{Moment, Notation};
use crate::policy::{Power, PowerType};

const FILTERS: [&str; 5] = ["workspace", "actor", "connector", "access", "at"];
const ROWS_A_PAGE: usize = 200;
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
struct Table<'a> {
    frame: &'a Frame,
    fields: &'a Fields,
    filters: String,
    connectors: Vec<String>,
    rows: Vec<Power>,
    next: Option<String>,
}

pub(super) async fn table(context: Visit) -> Result<Response> {
    let (mut rows, mut next) = (Vec::new(), Some(context.fields.text("after").to_string()));
    while let Some(after) = next.take_if(|_| rows.len() < ROWS_A_PAGE) {
        next = more_rows(&context, Paging { limit: ROWS_A_PAGE, after }, &mut rows).await?;
    }
    let connectors = context.admin.registry.current().snapshot.authority.connectors.keys().cloned().collect();
    render(Table {
        frame: &context.frame,
        fields: &context.fields,
        filters: context.fields.query(&FILTERS),
        connectors,
        rows,
        next,
    })
}

pub(super) async fn export(context: Visit) -> Result<Response> {
    let mut rows = Vec::new();
    more_rows(&context, Paging::all(), &mut rows).await?;
    let write = move || {
        // Without the byte order mark, Excel does not read the file as UTF-8.
        let mut file =
            csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::from("\u{feff}"));
        file.write_record(COLUMNS)?;
        rows.iter().try_for_each(|row| file.write_record(cells(row).map(kept_as_text)))?;
        anyhow::Ok(file.into_inner()?)
    };
    let headers =
        [(CONTENT_TYPE, "text/csv; charset=utf-8"), (CONTENT_DISPOSITION, "attachment; filename=\"authority.csv\"")];
    Ok((headers, tokio::task::spawn_blocking(write).await.map_err(anyhow::Error::from)??).into_response())
}

/// Appends one page of filtered rows, and returns the cursor of the next page.
async fn more_rows(
    Visit { admin, fields, .. }: &Visit,
    paging: Paging,
    rows: &mut Vec<Power>,
) -> Result<Option<String>> {
    let at = fields.filled("at").map(|text| Moment::parse(&text)).transpose();
    let at = at.map_err(|fault| AdminError::new(400, "bad_request", fault, Moment::HINT))?;
    let [workspace, actor, connector] = ["workspace", "actor", "connector"].map(|name| fields.filled(name));
    let page = admin.authority(AuthorityQuery { workspace, actor, connector, at }, paging).await?;
    rows.extend(page.items.into_iter().filter(|row| match fields.text("access") {
        "reads" => row.kind.is_some() && !row.mutating,
        "mutating" => row.mutating,
        "autonomous" => row.mutating && row.autonomous,
        _ => true,
    }));
    Ok(page.next)
}

fn cells(row: &Power) -> [String; 12] {
    let text = |value: &Option<String>| value.clone().unwrap_or_default();
    [
        row.workspace.clone(),
        text(&row.actor),
        text(&row.grant),
        text(&row.connector),
        row.operation(),
        row.kind_name().into(),
        row.mutating.to_string(),
        (row.mutating && row.autonomous).to_string(),
        row.limits.iter().map(|(argument, values)| format!("{argument}: {values}")).collect::<Vec<_>>().join("; "),
        text(&row.credential),
        row.active.to_string(),
        row.allow.as_ref().map_or_else(|| row.hosts.join(" "), ToString::to_string),
    ]
}

/// A spreadsheet runs what looks like a formula, and turns `007`, `1e5` or a long id into another number.
fn kept_as_text(cell: String) -> String {
    let is_formula = cell.starts_with(['\t', '\r', '\n'])
        || cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let is_numeric = cell.starts_with(|c: char| c.is_ascii_digit())
        && cell.chars().all(|c| c.is_ascii_digit() || ".,:/-+%eE".contains(c));
    let survives = cell.len() < 12 && cell.parse::<u64>().is_ok_and(|number| number.to_string() == cell);
    if is_formula || is_numeric && !survives { format!("'{cell}") } else { cell }
}
