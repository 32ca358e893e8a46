//! Auth schemes: which fields a credential has, and the slots that they go into.

use http::HeaderName;

use super::declaration::{AuthDecl, AuthType, Field, FieldType, VerifyDecl};
use super::url::UrlTemplate;
use super::{Request, Template, build};
use crate::model::host::HostPattern;
use crate::model::problem::{Key, Problems};
use crate::model::text::{is_name, quote, suggest};

#[derive(Debug)]
pub struct Auth {
    /// As declared, with its default fields filled in.
    pub declared: AuthDecl,
    pub scheme: Scheme,
    pub headers: Vec<(HeaderName, Template)>,
    pub query: Vec<(String, Template)>,
    pub verify: Option<Verify>,
}

/// What a scheme does beyond filling the header and query templates.
#[derive(Debug)]
pub enum Scheme {
    Templates,
    Basic { username: Template, password: Template },
}

#[derive(Debug)]
pub struct Verify {
    pub request: Request,
    pub refused: Vec<u16>,
}

impl Auth {
    /// `hosts` are those that the credential may go to.
    pub fn build(declared: &AuthDecl, hosts: &[HostPattern], at: &Key, problems: &mut Problems) -> Self {
        let mut declared = declared.clone();
        if declared.fields.is_empty() {
            declared.fields = default_fields(&declared);
        }
        check_fields(&declared, at, problems);

        let template =
            |text: &str, at: Key, problems: &mut Problems| field_template(text, &declared.fields, at, problems);
        let mut headers = Vec::new();
        for (name, text) in &declared.headers {
            let at = at.name("headers").name(name);
            let header = build::constant_header(name, &text.0, &at, problems);
            headers.extend(header.map(|(name, _)| (name, template(&text.0, at, problems))));
        }
        let query: Vec<_> = declared
            .query
            .iter()
            .map(|(name, text)| (name.clone(), template(&text.0, at.name("query").name(name), problems)))
            .collect();
        let fills_header = headers.iter().any(|(_, template)| template.slots().next().is_some());
        let fills_query = query.iter().any(|(_, template)| template.slots().next().is_some());

        let mut scheme = Scheme::Templates;
        match declared.kind {
            AuthType::Bearer
                if !fills_header && !headers.iter().any(|(name, _)| name == http::header::AUTHORIZATION) =>
            {
                let secret = declared.fields.iter().find(|field| field.kind == FieldType::Secret);
                let text = format!("Bearer {{{}}}", secret.map_or("token", |field| &field.key));
                headers.push((http::header::AUTHORIZATION, template(&text, at.name("fields"), problems)));
            }
            AuthType::Bearer | AuthType::Header if !fills_header => problems.add(
                at.name("headers"),
                "no header template names a field, so the credential would never be sent",
                "Put a field in a header, such as `headers: {X-Api-Key: \"{token}\"}`.",
            ),
            AuthType::Query if !fills_query => problems.add(
                at.name("query"),
                "no query template names a field, so the credential would never be sent",
                "Put a field in the query, such as `query: {api_key: \"{token}\"}`.",
            ),
            AuthType::Basic => {
                scheme = Scheme::Basic {
                    username: template(
                        declared.username.as_deref().unwrap_or("{username}"),
                        at.name("username"),
                        problems,
                    ),
                    password: template(
                        declared.password.as_deref().unwrap_or("{password}"),
                        at.name("password"),
                        problems,
                    ),
                }
            }
            _ => {}
        }
        let verify =
            declared.verify.as_ref().and_then(|verify| Verify::build(verify, hosts, &at.name("verify"), problems));
        Self { declared, scheme, headers, query, verify }
    }

    pub fn fields(&self) -> &[Field] {
        &self.declared.fields
    }

    pub fn needs_credential(&self) -> bool {
        self.fields().iter().any(|field| field.required)
    }

    /// Whether the credential goes into the header called `name`.
    pub fn fills_header(&self, name: &HeaderName) -> bool {
        name == http::header::AUTHORIZATION && !matches!(self.scheme, Scheme::Templates)
            || self.headers.iter().any(|(own, template)| own == name && template.slots().next().is_some())
    }

    pub fn fills_query(&self, name: &str) -> bool {
        self.query.iter().any(|(own, _)| own.eq_ignore_ascii_case(name))
    }
}

impl Verify {
    fn build(declared: &VerifyDecl, hosts: &[HostPattern], at: &Key, problems: &mut Problems) -> Option<Self> {
        let UrlTemplate { origin, path, query } = build::url_within(&declared.url, hosts, at.name("url"), problems)?;
        let Some(path) = path.fill(|_| None::<&str>) else {
            problems.add(
                at.name("url"),
                "a `verify` URL has no arguments to fill a placeholder",
                "Write a constant URL.",
            );
            return None;
        };
        let method = declared.method.0.clone();
        let request = Request { method, origin, path, query, headers: Default::default(), body: Default::default() };
        Some(Self { request, refused: declared.refused.clone().unwrap_or(vec![401, 403]) })
    }
}

fn default_fields(declared: &AuthDecl) -> Vec<Field> {
    let field = |key: &str, kind| Field { key: key.into(), label: None, kind, required: true, env: None };
    match declared.kind {
        AuthType::None => vec![],
        AuthType::Basic if declared.username.is_none() && declared.password.is_none() => {
            vec![field("username", FieldType::Text), field("password", FieldType::Secret)]
        }
        _ => vec![field("token", FieldType::Secret)],
    }
}

fn check_fields(declared: &AuthDecl, at: &Key, problems: &mut Problems) {
    if declared.kind == AuthType::None && !declared.fields.is_empty() {
        problems.add(at.name("fields"), "`type: none` takes no fields", "Remove them, or choose another `type`.");
    }
    if declared.kind != AuthType::Basic && (declared.username.is_some() || declared.password.is_some()) {
        problems.add(at.name("type"), "only `basic` takes `username` and `password`", "Write `type: basic`.");
    }
    for (index, field) in declared.fields.iter().enumerate() {
        let at = at.name("fields").index(index).name("key");
        if !is_name(&field.key, "") {
            problems.add(at, format!("{} is not a valid field key", quote(&field.key)), build::NAME_HINT);
        } else if declared.fields[..index].iter().any(|earlier| earlier.key == field.key) {
            problems.add(at, format!("the field {} is declared twice", quote(&field.key)), "Remove or rename one.");
        }
    }
}

fn field_template(text: &str, fields: &[Field], at: Key, problems: &mut Problems) -> Template {
    let template = Template::parse(text).unwrap_or_else(|message| {
        problems.add(at.clone(), message, "Write a field as `{key}`.");
        Template(vec![])
    });
    for slot in template.slots().filter(|slot| fields.iter().all(|field| field.key != *slot)) {
        let hint = suggest(slot, fields.iter().map(|field| field.key.as_str()));
        problems.add(at.clone(), format!("{} names no field in `auth.fields`", quote(&format!("{{{slot}}}"))), hint);
    }
    template
}
