//! Pagination for `--all`. Each page calls the same tool with one argument changed: no upstream's URL is ever fetched.

use std::collections::HashSet;
use std::mem::take;
use std::time::Duration;

use jaq_json::{Rc, Val};
use keyhatch::wire::{NextPage, ShimRequest, ToolPaging, Verb};
use serde_json::value::RawValue;
use ureq::http::HeaderMap;

use crate::client::{GatewayClient, read_json};
use crate::command::GatewayRequest;
use crate::exit::{ExitError, ExitStatus};
use crate::json::{self, MAX_RESPONSE_BYTES, excerpt};
use crate::output::{self, note};
use crate::select::Select;
use crate::{link_header, response};

/// The pages fetched so far. They are printed as the latest page, with its list replaced by the items of all pages.
#[derive(Default)]
struct Pages {
    count: usize,
    bytes: usize,
    latest: Val,
    /// `None` until a page has a list. Some APIs leave an empty one out.
    items: Option<Vec<Val>>,
    /// The argument's value for the next page.
    next: Option<Val>,
}

pub fn print_all(
    gateway: &GatewayClient,
    request: GatewayRequest,
    max_pages: usize,
    select: Option<&Select>,
) -> Result<ExitStatus, ExitError> {
    let (paging, mut pages) = (fetch_paging(gateway, &request)?, Pages::default());
    let ended = pages.fetch(gateway, request, &paging, max_pages);
    let Pages { count, mut latest, items, next, .. } = pages;
    if count == 0 {
        return ended.map(|()| ExitStatus::Ok);
    }
    if let Some(items) = items {
        let list = json::pointer_mut(&mut latest, &paging.items, true).ok_or_else(|| no_list_error(&paging))?;
        *list = Val::Arr(items.into());
    } else if count > 1 {
        return Err(no_list_error(&paging));
    }
    let printed = match select {
        Some(select) => select.print(&latest).map(|()| ExitStatus::Ok),
        None => output::print(format!("{latest}\n").as_bytes()),
    };
    let Err(ExitError(exit, why)) = ended else { return printed };
    note(&why);
    printed?;
    let resume = next.map(|next| format!(" To go on, add \"{}\": {next} to the arguments.", paging.argument));
    let plural = if count == 1 { "" } else { "s" };
    Err(ExitError(exit, format!("the list is incomplete: it has {count} page{plural}.{}", resume.unwrap_or_default())))
}

impl Pages {
    fn fetch(
        &mut self,
        gateway: &GatewayClient,
        mut request: GatewayRequest,
        paging: &ToolPaging,
        max_pages: usize,
    ) -> Result<(), ExitError> {
        let (mut seen, argument) = (HashSet::new(), Val::from(paging.argument.clone()));
        let given = json::parse(request.args.as_ref().map_or("{}", |args| args.get()).as_bytes());
        let mut args = if let Ok(Val::Obj(args)) = given { Rc::unwrap_or_clone(args) } else { Default::default() };
        seen.extend(args.get(&argument).map(Val::to_string));
        loop {
            let mut response = gateway.send(&request, Duration::ZERO)?;
            if response::is_error(&response) && self.count == 0 {
                response::print(response, None)?;
                return Err(ExitError(ExitStatus::UpstreamError, "the first page failed".into()));
            }
            let body = json::read(response.body_mut().as_reader())?;
            if response::is_error(&response) {
                let said = [response::notes(&response).join("; "), excerpt(&String::from_utf8_lossy(&body), 500)];
                return Err(ExitError(ExitStatus::UpstreamError, said.join(": ")));
            }
            // The mock of a tool with no example is `{}`, even where the whole response should be the list.
            let lacks_example = response::is_mock(&response) && body == b"{}" && paging.items.is_empty();
            self.add(if lacks_example { b"[]" } else { &body }, response.headers(), paging)?;
            if response::is_mock(&response) {
                response::notes(&response).iter().for_each(|text| note(text));
                return Ok(());
            }
            let Some(next) = self.next.clone() else { return Ok(()) };
            if !seen.insert(next.to_string()) {
                self.next = None;
                return Err(incomplete_error(format!("the service gave the same `{}` twice", paging.argument)));
            }
            if self.count == max_pages {
                return Err(incomplete_error("there are more pages than --max-pages allows".into()));
            }
            args.insert(argument.clone(), next);
            let link = next_link(response.headers()).unwrap_or_default();
            for name in &paging.also {
                args.extend(link_header::query_value(&link, name).map(|value| (name.clone().into(), value.into())));
            }
            let text = Val::obj(args.clone()).to_string();
            request.args = Some(RawValue::from_string(text).map_err(|error| incomplete_error(error.to_string()))?);
        }
    }

    fn add(&mut self, body: &[u8], headers: &HeaderMap, paging: &ToolPaging) -> Result<(), ExitError> {
        self.bytes += body.len();
        if self.bytes > MAX_RESPONSE_BYTES {
            return Err(incomplete_error(format!("the pages are longer than {} MiB", MAX_RESPONSE_BYTES >> 20)));
        }
        let mut page = if body.is_empty() { Val::Null } else { json::parse(body).map_err(incomplete_error)? };
        let next = next_value(&mut page, headers, paging);
        match json::pointer_mut(&mut page, &paging.items, false) {
            Some(Val::Arr(items)) => self.items.get_or_insert_default().extend(Rc::unwrap_or_clone(take(items))),
            None | Some(Val::Null) => {}
            Some(_) => return Err(no_list_error(paging)),
        }
        (self.count, self.latest, self.next) = (self.count + 1, page, None);
        next.map(|next| self.next = next)
    }
}

/// Returns the paging argument's value for the next page, in the type that the argument takes.
fn next_value(page: &mut Val, headers: &HeaderMap, paging: &ToolPaging) -> Result<Option<Val>, ExitError> {
    let text = match &paging.next {
        NextPage::Link(parameter) => {
            let Some(url) = &next_link(headers) else { return Ok(None) };
            let lacking =
                || incomplete_error(format!("the link to the next page has no `{parameter}`: {}", excerpt(url, 500)));
            link_header::query_value(url, parameter).filter(|value| !value.is_empty()).ok_or_else(lacking)?
        }
        NextPage::Cursor(pointer) => match json::pointer_mut(page, pointer, false) {
            None | Some(Val::Null | Val::Bool(false)) => return Ok(None),
            Some(Val::TStr(text)) => String::from_utf8_lossy(text).into_owned(),
            Some(Val::Num(number)) => number.to_string(),
            Some(_) => {
                return Err(incomplete_error(format!("the cursor at `{pointer}` is neither a string nor a number")));
            }
        },
    };
    let number = paging.is_number.then(|| json::parse(text.as_bytes()).ok()).flatten();
    Ok((!text.is_empty()).then(|| number.filter(|value| matches!(value, Val::Num(_))).unwrap_or(text.into())))
}

fn next_link(headers: &HeaderMap) -> Option<String> {
    let mut links = headers.get_all("link").iter().map(|link| String::from_utf8_lossy(link.as_bytes()));
    links.find_map(|link| link_header::next_url(&link).map(String::from))
}

fn fetch_paging(gateway: &GatewayClient, call: &GatewayRequest) -> Result<ToolPaging, ExitError> {
    #[derive(serde::Deserialize)]
    struct Docs {
        paging: Option<ToolPaging>,
    }
    let (connector, tool) = (call.connector.clone(), call.tool.clone());
    let request = ShimRequest { verb: Verb::Docs, connector, tool, args: None, search: None };
    let Docs { paging } = read_json(&mut gateway.send(&request, Duration::ZERO)?)?;
    let hint = "Call it without --all. `nh docs` shows any arguments that pick a page.";
    paging.ok_or_else(|| {
        ExitError(ExitStatus::Usage, format!("this tool declares no paging, so nothing was sent\nhint: {hint}"))
    })
}

fn no_list_error(paging: &ToolPaging) -> ExitError {
    let place = if paging.items.is_empty() { "at its top".into() } else { format!("`{}`", paging.items) };
    incomplete_error(format!("the response has no list where the tool's `paging` says ({place})"))
}

fn incomplete_error(why: String) -> ExitError {
    ExitError(ExitStatus::Incomplete, why)
}
