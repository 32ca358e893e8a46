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

pub(super) use self::body::{GuestBody, PartTypes};
use self::validate_args::argument_error;
use super::declaration::{Place, Style};
use super::param::{Param, ParamFormat, default_place};
use super::query_style::{flatten, refuse_delimiter};
use super::reserved::{base_name, guest_header_error, guest_query_error, is_method_field, is_range};
use super::template::TemplatePart;
use super::tool::fold_case;
use super::url::{has_dot_segment, parse_guest_url};
use super::{Auth, Tool, ToolArgs};
use crate::model::request::{QueryString, Request};
use crate::model::text::quote;

const MAX_URL_BYTES: usize = 32 * 1024;
const MAX_HEADER_BYTES: usize = 32 * 1024;
const MAX_HEADERS: usize = 100;

impl Tool {
    /// `auth` is the scheme that the call will use: no argument may set its headers or parameters. Each error names its
    /// argument. For a shaped tool, `args` are the values that its [`Self::shape_job`] computed.
    /// `guest` is the [`Self::guest_body`] of a guest's own request.
    pub fn compile(&self, args: &ToolArgs, auth: &Auth, guest: &GuestBody) -> Result<Request, Vec<String>> {
        let mut errors = Vec::new();
        let Some(mut request) = self.base_request(args, auth, &mut errors) else { return Err(errors) };
        let mut fields = Vec::new();
        for (argument, value) in args.as_object().into_iter().flatten() {
            let param = self.request_params().get(argument);
            let placed = match (param.map_or_else(|| default_place(&self.method), |param| param.place), param) {
                (Place::Query, _) if is_too_long_for_a_url(&request, value) => Err(url_too_long()),
                (Place::Query, Some(param)) => self.place_in_query(&mut request, param, value, auth),
                (Place::Query, None) => self
                    .check_query_name(argument, auth)
                    .and_then(|()| flatten(value).map(drop))
                    .and_then(|()| request.query.push_styled(argument, value, Style::Form, !value.is_object())),
                (Place::Header, Some(param)) => self.place_in_headers(&mut request, &param.format, value, auth),
                (Place::Body, None) if is_method_field(argument) => Err("this field would change the method".into()),
                (Place::Body, None) => {
                    self.check_not_declared(argument).map(|()| fields.push(body::BodyField { argument, param, value }))
                }
                (Place::Body, Some(_)) => {
                    fields.push(body::BodyField { argument, param, value });
                    Ok(())
                }
                _ => Ok(()),
            };
            errors.extend(placed.err().map(|error| argument_error(argument, &error)));
        }
        // With no fields a DELETE has no body, but a POST still has its `{}`.
        if let Some(declared) = self.body.as_ref().filter(|declared| {
            !fields.is_empty()
                || declared.from.is_none()
                    && !declared.optional
                    && (!declared.fields.is_empty() || self.method != http::Method::DELETE)
        }) {
            match body::encode(declared, &fields, args, guest, request.headers.get(CONTENT_TYPE)) {
                Ok((content_type, bytes)) => {
                    request.headers.insert(CONTENT_TYPE, content_type);
                    request.body = bytes.into();
                }
                Err(error) => errors.push(error),
            }
        }
        if request.path.len() + request.query.as_str().len() > MAX_URL_BYTES {
            errors.push(format!("arguments: {}", url_too_long()));
        }
        errors.truncate(20);
        match &self.mcp {
            _ if !errors.is_empty() => Err(errors),
            Some(call) => call.build_request(&self.name, args, request),
            None => Ok(request),
        }
    }

    /// Builds the request with only its URL and constants.
    fn base_request(&self, args: &ToolArgs, auth: &Auth, errors: &mut Vec<String>) -> Option<Request> {
        let Some(target) = &self.url_template else {
            let argument = self.url_argument()?;
            return self
                .base_request_from_url(&args[argument], auth)
                .map_err(|error| errors.push(argument_error(argument, &error)))
                .ok();
        };
        let mut path = String::with_capacity(96);
        for piece in &target.path.0 {
            match piece {
                TemplatePart::Text(text) => path.push_str(text),
                TemplatePart::Placeholder(slot) => {
                    let (argument, param) = self
                        .request_params()
                        .iter()
                        .find(|(_, param)| param.place == Place::Path && param.name == *slot)?;
                    let pushed = match &args[argument] {
                        value if count_values(value) > MAX_URL_BYTES => Err(url_too_long()),
                        Value::Null => Err("missing; it is part of the URL".into()),
                        value => param.push_to_path(&mut path, value),
                    };
                    errors.extend(pushed.err().map(|error| argument_error(argument, &error)));
                }
            }
        }
        // A value can also complete a dot segment that the template's literal text begins.
        if errors.is_empty() && has_dot_segment(&path) {
            errors.push("arguments: expected values that make no `.` or `..` segment".into());
        }
        Some(Request {
            method: self.method.clone(),
            origin: self.origin()?.clone(),
            path,
            query: self.query.clone(),
            headers: self.headers.clone(),
            body: Default::default(),
            body_stream: None,
        })
    }

    fn base_request_from_url(&self, url: &Value, auth: &Auth) -> Result<Request, String> {
        let mut request = parse_guest_url(self.method.clone(), url.as_str().unwrap_or_default())?;
        // Some servers also split a query at `;`.
        let parts = QueryString::encoded(&request.query.as_str().replace(';', "&"));
        parts.names().try_for_each(|name| check_guest_query_name(&name, auth))?;
        for (name, value) in url::form_urlencoded::parse(self.query.as_str().as_bytes()) {
            request.query.remove(&name);
            request.query.push(&name, &value);
        }
        request.headers = self.headers.clone();
        Ok(request)
    }

    fn place_in_query(&self, request: &mut Request, param: &Param, value: &Value, auth: &Auth) -> Result<(), String> {
        let ParamFormat { style, is_joined, spread, .. } = param.format;
        match value {
            // The object's keys become parameters, so the guest chooses their names.
            Value::Object(fields) if spread || !is_joined && style != Style::DeepObject => {
                let present: HashSet<String> = request.query.names().map(|name| fold_case(&name)).collect();
                for name in fields.keys() {
                    if self.url_template.is_some() {
                        self.check_query_name(name, auth)?
                    } else {
                        check_guest_query_name(name, auth)?
                    }
                    if present.contains(&fold_case(name)) {
                        return Err(format!("{} is in the query already", quote(name)));
                    }
                }
                request.query.push_styled(&param.name, value, Style::Form, true)
            }
            _ => request.query.push_styled(&param.name, value, style, !is_joined),
        }
    }

    fn place_in_headers(
        &self,
        request: &mut Request,
        shape: &ParamFormat,
        value: &Value,
        auth: &Auth,
    ) -> Result<(), String> {
        match (&shape.header, value) {
            (_, Value::Null) => {}
            (Some(name), _) => drop(request.headers.insert(name, header_value(&*shape.joined(value)?)?)),
            (None, Value::Object(fields)) if fields.len() <= MAX_HEADERS => {
                for (key, field) in fields {
                    let name = HeaderName::try_from(key).map_err(|_| format!("{} is not a header name", quote(key)))?;
                    if is_range(name.as_str()) {
                        continue;
                    }
                    let declared =
                        self.request_params().values().any(|param| param.format.header.as_ref() == Some(&name));
                    let error = guest_header_error(&name)
                        .or(auth.fills_header(&name).then_some("the credential goes in this header"))
                        .or((declared || request.headers.contains_key(&name)).then_some("this header is set already"));
                    if let Some(error) = error {
                        return Err(format!("{}: {error}", quote(key)));
                    }
                    request.headers.insert(name, header_value(field)?);
                }
            }
            (None, _) => return Err(format!("expected an object of at most {MAX_HEADERS} headers")),
        }
        Ok(())
    }

    fn check_query_name(&self, name: &str, auth: &Auth) -> Result<(), String> {
        check_guest_query_name(name, auth)?;
        self.check_not_declared(name)
    }

    /// A name that the guest chose must not shadow a declared one, because a limit may depend on that.
    fn check_not_declared(&self, name: &str) -> Result<(), String> {
        if self.declared_names.contains(&fold_case(base_name(name))) {
            return Err(format!("{} would shadow a declared name", quote(name)));
        }
        Ok(())
    }
}

/// Checked before encoding, which repeats the name for each value and so could use a lot of memory.
fn is_too_long_for_a_url(request: &Request, value: &Value) -> bool {
    request.query.as_str().len() + count_values(value) > MAX_URL_BYTES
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
    format!("expected a URL of at most {MAX_URL_BYTES} bytes")
}

fn check_guest_query_name(name: &str, auth: &Auth) -> Result<(), String> {
    match guest_query_error(name)
        .or(auth.fills_query(base_name(name)).then_some("the credential goes in this parameter"))
    {
        Some(error) => Err(format!("{}: {error}", quote(name))),
        None => Ok(()),
    }
}

fn header_value(value: &Value) -> Result<HeaderValue, String> {
    let items = flatten(value)?;
    if value.is_array() {
        refuse_delimiter(&items, ',')?;
    }
    let value = HeaderValue::try_from(items.join(",")).ok().filter(|value| value.len() <= MAX_HEADER_BYTES);
    value.ok_or_else(|| format!("expected a header value: one line of at most {MAX_HEADER_BYTES} bytes"))
}
