//! A stand-in for Google Sheets. Routes, parameters, bodies and scopes are taken from Google's discovery document.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::support::{ReceivedRequest, Reply, Setup, Upstream, tool};

const HOST: &str = "sheets.googleapis.com";
pub const SHEET_ID: &str = "1Bxi-MVs0_XRA5";
pub const READ_SCOPE: &str = "https://www.googleapis.com/auth/spreadsheets.readonly";
pub const WRITE_SCOPE: &str = "https://www.googleapis.com/auth/spreadsheets";

/// It comes with Google's Python client, and is read at the first request, so a test that sends none needs no tool.
pub(super) static DISCOVERY: LazyLock<Value> = LazyLock::new(|| {
    let python = std::fs::read_dir(tool("venv/lib")).unwrap().next().unwrap().unwrap().path();
    let path = python.join("site-packages/googleapiclient/discovery_cache/documents/sheets.v4.json");
    let document: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert_eq!(document["baseUrl"], format!("https://{HOST}/"));
    document
});

/// Holds one spreadsheet, [`SHEET_ID`]. A tab's grid ends with its last row.
pub struct FakeSheets {
    pub upstream: Upstream,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// Each access token's scope.
    tokens: HashMap<String, String>,
    tabs: HashMap<String, Vec<Vec<Value>>>,
}

/// A status, and a message.
type Outcome<T> = Result<T, (u16, String)>;

/// Rows and columns count from 0, and the ends are included.
struct Range {
    tab: String,
    rows: [usize; 2],
    columns: [usize; 2],
}

impl Drop for FakeSheets {
    fn drop(&mut self) {
        assert!(std::thread::panicking() || !self.state.is_poisoned(), "the stand-in for Sheets panicked");
    }
}

impl FakeSheets {
    /// The gateway of `setup` reaches it as `sheets.googleapis.com`.
    pub fn start(setup: &mut Setup) -> Self {
        let sheets = Self { upstream: super::stand_in_for(HOST, setup), state: Arc::default() };
        let state = sheets.state.clone();
        sheets.upstream.respond(move |seen| match state.lock().unwrap().respond(seen) {
            Ok(body) => Reply::json(200, body),
            Err((code, message)) => Reply::json(code, json!({"error": {"code": code, "message": message}})),
        });
        sheets
    }

    pub fn accept(&self, access_token: &str, scope: &str) {
        self.state.lock().unwrap().tokens.insert(access_token.into(), scope.into());
    }

    /// `rows` is a list of lists.
    pub fn set_tab(&self, name: &str, rows: Value) {
        self.state.lock().unwrap().tabs.insert(name.into(), serde_json::from_value(rows).unwrap());
    }

    pub fn rows(&self, name: &str) -> Value {
        json!(self.state.lock().unwrap().tabs[name])
    }
}

impl State {
    fn respond(&mut self, seen: &ReceivedRequest) -> Outcome<Value> {
        let (path, query) = seen.target.split_once('?').unwrap_or((&seen.target, ""));
        let methods = DISCOVERY["resources"]["spreadsheets"]["resources"]["values"]["methods"].as_object().unwrap();
        let (name, method, slots) = (methods.iter().filter(|(_, method)| method["httpMethod"] == seen.method))
            .find_map(|(name, method)| Some((name, method, slots(method["path"].as_str()?, &path[1..])?)))
            .ok_or((404, "no such method".into()))?;
        let token = seen.header("authorization").and_then(|value| value.strip_prefix("Bearer "));
        let scope = token.and_then(|token| self.tokens.get(token)).ok_or((401, "invalid credentials".into()))?;
        require(method["scopes"].as_array().unwrap().contains(&json!(scope)), 403, "insufficient scopes")?;
        let query: Vec<(String, String)> = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let given = |name: &str| query.iter().filter(|pair| pair.0 == name).map(|pair| &*pair.1).collect::<Vec<_>>();
        for (name, value) in &query {
            let declared = &method["parameters"][name];
            let fits = declared["location"] == "query"
                && declared["enum"].as_array().is_none_or(|options| options.contains(&json!(value)))
                && (declared["repeated"] == true || given(name).len() == 1);
            require(fits, 400, &format!("invalid parameter {name}"))?;
        }
        require(slots[0] == SHEET_ID, 404, "no such spreadsheet")?;
        match name.as_str() {
            "get" => self.read(&slots[1]),
            "batchGet" => {
                let ranges: Outcome<Vec<_>> = given("ranges").into_iter().map(|range| self.read(range)).collect();
                Ok(json!({"spreadsheetId": SHEET_ID, "valueRanges": ranges?}))
            }
            "append" | "update" => {
                require(given("valueInputOption").len() == 1, 400, "valueInputOption is required")?;
                let updates = self.write(&slots[1], body(method, seen)?, name == "append")?;
                Ok(if name == "append" { json!({"spreadsheetId": SHEET_ID, "updates": updates}) } else { updates })
            }
            _ => Err((501, "the stand-in lacks this method".into())),
        }
    }

    fn range(&self, text: &str) -> Outcome<Range> {
        let range = Range::parse(text).filter(|range| self.tabs.contains_key(&range.tab));
        let range = range.ok_or((400, format!("Unable to parse range: {text}")))?;
        require(range.rows[0] < self.tabs[&range.tab].len().max(1), 400, "the range exceeds grid limits")?;
        Ok(range)
    }

    fn read(&self, text: &str) -> Outcome<Value> {
        let Range { tab, rows, columns } = self.range(text)?;
        let shown = |cell: &Value| match cell {
            Value::String(text) => text.clone(),
            Value::Null => String::new(),
            other => other.to_string().to_uppercase(),
        };
        let cells = |row: &Vec<Value>| trimmed(row.iter().take(columns[1] + 1).skip(columns[0]).map(shown).collect());
        let values = trimmed(self.tabs[&tab].iter().take(rows[1] + 1).skip(rows[0]).map(cells).collect());
        let mut response = json!({"range": text, "majorDimension": "ROWS"});
        if !values.is_empty() {
            response["values"] = json!(values);
        }
        Ok(response)
    }

    fn write(&mut self, text: &str, values: Vec<Vec<Value>>, append: bool) -> Outcome<Value> {
        let Range { tab, rows, columns } = self.range(text)?;
        let (grid, count) = (self.tabs.get_mut(&tab).unwrap(), values.concat().len());
        if append {
            grid.extend(values);
        } else {
            require(rows[0] == rows[1] && columns[0] == columns[1] && count == 1, 501, "only one cell is supported")?;
            grid.resize(grid.len().max(1), vec![]);
            let row = &mut grid[rows[0]];
            row.resize(row.len().max(columns[0] + 1), "".into());
            row[columns[0]] = values[0][0].clone();
        }
        Ok(json!({"spreadsheetId": SHEET_ID, "updatedRange": text, "updatedCells": count}))
    }
}

impl Range {
    fn parse(text: &str) -> Option<Self> {
        let (tab, cells) = match text.strip_prefix('\'') {
            Some(quoted) => {
                let (name, rest) =
                    quoted.rsplit_once('\'').filter(|(name, _)| !name.replace("''", "").contains('\''))?;
                (name.replace("''", "'"), if rest.is_empty() { rest } else { rest.strip_prefix('!')? })
            }
            None => text.split_once('!').map_or((text.into(), ""), |(name, cells)| (name.into(), cells)),
        };
        let (first, last) = cells.split_once(':').unwrap_or((cells, cells));
        let corner = |cell: &str, open: usize| {
            let (letters, digits) = cell.split_at(cell.find(|c: char| !c.is_ascii_uppercase()).unwrap_or(cell.len()));
            let column = letters.bytes().fold(0, |sum, letter| sum * 26 + usize::from(letter - b'@'));
            let row = if digits.is_empty() { open } else { digits.parse::<usize>().ok()?.checked_sub(1)? };
            Some((row, column.checked_sub(1).unwrap_or(open)))
        };
        let (first, last) = (corner(first, 0)?, corner(last, 1 << 30)?);
        Some(Self { tab, rows: [first.0, last.0], columns: [first.1, last.1] })
    }
}

/// The decoded values of a template's placeholders. A literal `:` starts a method's own verb.
fn slots(template: &str, path: &str) -> Option<Vec<String>> {
    let (template, path): (Vec<_>, Vec<_>) =
        (template.split_inclusive(['/', ':']).collect(), path.split_inclusive(['/', ':']).collect());
    let mut found = Vec::new();
    for (wanted, given) in template.iter().zip(&path) {
        match wanted.split_once('}') {
            Some((_, end)) => found.push(percent_decode_str(given.strip_suffix(end)?).decode_utf8().ok()?.into()),
            None if wanted == given => {}
            None => return None,
        }
    }
    (template.len() == path.len()).then_some(found)
}

fn body(method: &Value, seen: &ReceivedRequest) -> Outcome<Vec<Vec<Value>>> {
    let properties = &DISCOVERY["schemas"][method["request"]["$ref"].as_str().unwrap()]["properties"];
    let body: Value = serde_json::from_slice(&seen.body).unwrap_or_default();
    let known = body.as_object().is_some_and(|body| body.keys().all(|key| properties.get(key).is_some()));
    require(known && seen.header("content-type") == Some("application/json"), 400, "invalid JSON payload")?;
    serde_json::from_value(body["values"].clone()).map_err(|_| (400, "invalid values".into()))
}

/// Google leaves out what is empty at the end.
fn trimmed<T: Default + PartialEq>(mut items: Vec<T>) -> Vec<T> {
    while items.pop_if(|last| *last == T::default()).is_some() {}
    items
}

fn require(holds: bool, status: u16, message: &str) -> Outcome<()> {
    if holds { Ok(()) } else { Err((status, message.into())) }
}
