//! Compiles a tool and its validated arguments into a request.

mod body;
mod example_args;
mod glob_overlap;
mod glob_satisfiability;
mod param_style;
mod validate_args;

use std::collections::HashSet;

use http::header::CONTENT_TYPE;
use http::{HeaderName, HeaderValue};
use serde_json::Value;

use self::validate_args::name_fault;
use super::declaration::{Place, Style};
use super::param::{Param, Shape, usual_place};
use super::query::{flatten, refuse_delimiter};
use super::reserved::{base_name, guest_header_fault, guest_query_fault, is_method_field, is_range};
use super::template::Piece;
use super::tool::fold_case;
use super::url::{guest_url, has_dot_segment};
use super::{Args, Auth, Query, Request, Tool};
use crate::model::text::quote;

const LONGEST_URL: usize = 32 * 1024;
const LONGEST_HEADER: usize = 32 * 1024;
const MOST_HEADERS: usize = 100;

impl Tool {
    /// `auth` is the scheme that the call will use: no argument may set its headers or parameters. Each error names its
    /// argument. For a shaped tool, `args` are the values that its [`Self::shape_job`] computed.
    pub fn compile(&self, args: &Args, auth: &Auth) -> Result<Request, Vec<String>> {
        let mut faults = Vec::new();
        let Some(mut request) = self.address(args, auth, &mut faults) else { return Err(faults) };
        let mut fields = Vec::new();
        for (argument, value) in args.as_object().into_iter().flatten() {
            let param = self.places().get(argument);
            let placed = match (param.map_or_else(|| usual_place(&self.method), |param| param.place), param) {
                (Place::Query, _) if is_too_long_for_a_url(&request, value) => Err(url_too_long()),
                (Place::Query, Some(param)) => self.place_in_query(&mut request, param, value, auth),
                (Place::Query, None) => self
                    .vet_query_name(argument, auth)
                    .and_then(|()| flatten(value).map(drop))
                    .and_then(|()| request.query.push_styled(argument, value, Style::Form, !value.is_object())),
                (Place::Header, Some(param)) => self.place_in_headers(&mut request, &param.shape, value, auth),
                (Place::Body, None) if is_method_field(argument) => Err("this field would change the method".into()),
                (Place::Body, None) => {
                    self.vet_own_name(argument).map(|()| fields.push(body::Field { argument, param, value }))
                }
                (Place::Body, Some(_)) => {
                    fields.push(body::Field { argument, param, value });
                    Ok(())
                }
                _ => Ok(()),
            };
            faults.extend(placed.err().map(|fault| name_fault(argument, &fault)));
        }
        // With no fields a DELETE has no body, but a POST still has its `{}`.
        if let Some(declared) = self.body.as_ref().filter(|declared| {
            !fields.is_empty()
                || declared.from.is_none()
                    && !declared.optional
                    && (!declared.fields.is_empty() || self.method != http::Method::DELETE)
        }) {
            match body::encode(declared, &fields, args, request.headers.get(CONTENT_TYPE)) {
                Ok((content_type, bytes)) => {
                    request.headers.insert(CONTENT_TYPE, content_type);
                    request.body = bytes.into();
                }
                Err(fault) => faults.push(fault),
            }
        }
        if request.path.len() + request.query.as_str().len() > LONGEST_URL {
            faults.push(format!("arguments: {}", url_too_long()));
        }
        faults.truncate(20);
        match &self.mcp {
            _ if !faults.is_empty() => Err(faults),
            Some(call) => call.enclose(&self.name, args, request),
            None => Ok(request),
        }
    }

    /// Builds the request with only its URL and constants.
    fn address(&self, args: &Args, auth: &Auth, faults: &mut Vec<String>) -> Option<Request> {
        let Some(target) = &self.target else {
            let argument = self.url_argument()?;
            return self
                .guest_address(&args[argument], auth)
                .map_err(|fault| faults.push(name_fault(argument, &fault)))
                .ok();
        };
        let mut path = String::with_capacity(96);
        for piece in &target.path.0 {
            match piece {
                Piece::Text(text) => path.push_str(text),
                Piece::Slot(slot) => {
                    let (argument, param) =
                        self.places().iter().find(|(_, param)| param.place == Place::Path && param.name == *slot)?;
                    let pushed = match &args[argument] {
                        value if count_values(value) > LONGEST_URL => Err(url_too_long()),
                        Value::Null => Err("missing; it is part of the URL".into()),
                        value => param.push_to_path(&mut path, value),
                    };
                    faults.extend(pushed.err().map(|fault| name_fault(argument, &fault)));
                }
            }
        }
        // A value can also complete a dot segment that the template's literal text begins.
        if faults.is_empty() && has_dot_segment(&path) {
            faults.push("arguments: expected values that make no `.` or `..` segment".into());
        }
        Some(Request {
            method: self.method.clone(),
            origin: target.origin.clone(),
            path,
            query: self.query.clone(),
            headers: self.headers.clone(),
            body: Default::default(),
            rest: None,
        })
    }

    fn guest_address(&self, url: &Value, auth: &Auth) -> Result<Request, String> {
        let mut request = guest_url(self.method.clone(), url.as_str().unwrap_or_default())?;
        // Some servers also split a query at `;`.
        let parts = Query::encoded(&request.query.as_str().replace(';', "&"));
        parts.names().try_for_each(|name| vet_guest_query_name(&name, auth))?;
        for (name, value) in url::form_urlencoded::parse(self.query.as_str().as_bytes()) {
            request.query.remove(&name);
            request.query.push(&name, &value);
        }
        request.headers = self.headers.clone();
        Ok(request)
    }

    fn place_in_query(&self, request: &mut Request, param: &Param, value: &Value, auth: &Auth) -> Result<(), String> {
        let Shape { style, compact, spread, .. } = param.shape;
        match value {
            // The object's keys become parameters, so the guest chooses their names.
            Value::Object(fields) if spread || !compact && style != Style::DeepObject => {
                let present: HashSet<String> = request.query.names().map(|name| fold_case(&name)).collect();
                for name in fields.keys() {
                    if self.target.is_some() {
                        self.vet_query_name(name, auth)?
                    } else {
                        vet_guest_query_name(name, auth)?
                    }
                    if present.contains(&fold_case(name)) {
                        return Err(format!("{} is in the query already", quote(name)));
                    }
                }
                request.query.push_styled(&param.name, value, Style::Form, true)
            }
            _ => request.query.push_styled(&param.name, value, style, !compact),
        }
    }

    fn place_in_headers(&self, request: &mut Request, shape: &Shape, value: &Value, auth: &Auth) -> Result<(), String> {
        match (&shape.header, value) {
            (_, Value::Null) => {}
            (Some(name), _) => drop(request.headers.insert(name, header_value(&*shape.joined(value)?)?)),
            (None, Value::Object(fields)) if fields.len() <= MOST_HEADERS => {
                for (key, field) in fields {
                    let name = HeaderName::try_from(key).map_err(|_| format!("{} is not a header name", quote(key)))?;
                    if is_range(name.as_str()) {
                        continue;
                    }
                    let declared = self.places().values().any(|param| param.shape.header.as_ref() == Some(&name));
                    let fault = guest_header_fault(&name)
                        .or(auth.fills_header(&name).then_some("the credential goes in this header"))
                        .or((declared || request.headers.contains_key(&name)).then_some("this header is set already"));
                    if let Some(fault) = fault {
                        return Err(format!("{}: {fault}", quote(key)));
                    }
                    request.headers.insert(name, header_value(field)?);
                }
            }
            (None, _) => return Err(format!("expected an object of at most {MOST_HEADERS} headers")),
        }
        Ok(())
    }

    fn vet_query_name(&self, name: &str, auth: &Auth) -> Result<(), String> {
        vet_guest_query_name(name, auth)?;
        self.vet_own_name(name)
    }

    /// A name that the guest chose must not shadow a declared one, because a limit may depend on that.
    fn vet_own_name(&self, name: &str) -> Result<(), String> {
        if self.taken.contains(&fold_case(base_name(name))) {
            return Err(format!("{} would shadow a declared name", quote(name)));
        }
        Ok(())
    }
}

/// Checked before encoding, which repeats the name for each value and so could use a lot of memory.
fn is_too_long_for_a_url(request: &Request, value: &Value) -> bool {
    request.query.as_str().len() + count_values(value) > LONGEST_URL
}

/// Counts the non-null scalars, each of which takes at least one byte of a URL.
fn count_values(value: &Value) -> usize {
    match value {
        Value::Null => 0,
        Value::Array(items) => items.iter().map(count_values).sum(),
        Value::Object(fields) => fields.values().map(count_values).sum(),
        _ => 1,
    }
}

fn url_too_long() -> String {
    format!("expected a URL of at most {LONGEST_URL} bytes")
}

fn vet_guest_query_name(name: &str, auth: &Auth) -> Result<(), String> {
    match guest_query_fault(name)
        .or(auth.fills_query(base_name(name)).then_some("the credential goes in this parameter"))
    {
        Some(fault) => Err(format!("{}: {fault}", quote(name))),
        None => Ok(()),
    }
}

fn header_value(value: &Value) -> Result<HeaderValue, String> {
    let items = flatten(value)?;
    if value.is_array() {
        refuse_delimiter(&items, ',')?;
    }
    let value = HeaderValue::try_from(items.join(",")).ok().filter(|value| value.len() <= LONGEST_HEADER);
    value.ok_or_else(|| format!("expected a header value: one line of at most {LONGEST_HEADER} bytes"))
}
