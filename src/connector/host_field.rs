//! A credential's field that stands in a connector's hosts, and the connector as one value of that field makes it.
//!
//! Each account gets a connector of its own, whose hosts and URLs are constant. So nothing on the path of a call fills
//! a host, and no argument can.

use std::sync::Arc;

use indexmap::IndexMap;

use super::auth::Field;
use super::declaration::Declaration;
use super::{Auth, AuthDecl, Connector, FieldType};
use crate::model::host::{HostPattern, is_loopback, literal_address};
use crate::model::host_template::{HostTemplate, HostValue};
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{quote, suggest};

#[derive(Clone, Debug)]
pub struct HostField {
    templates: Arc<Templates>,
    /// `None` until an account or a default gives one.
    pub value: Option<HostValue>,
    /// The value may be a customer's, so nothing that is sent for this account may go to a private address.
    pub is_untrusted: bool,
}

#[derive(Debug)]
struct Templates {
    field: Field,
    /// The first of `hosts` that holds the field.
    first: HostPattern,
    hosts: Vec<HostPattern>,
    download_hosts: Vec<HostPattern>,
    auth: AuthDecl,
}

impl HostField {
    /// Returns `None` if no host holds a field.
    pub(super) fn build(declared: &Declaration, problems: &mut Problems) -> Option<Self> {
        let (root, fields) = (KeyPath::default(), &declared.auth.fields);
        let (hosts, download_hosts) =
            (HostTemplate::patterns(&declared.hosts), HostTemplate::patterns(&declared.download_hosts));
        let first = hosts.iter().find(|host| host.field().is_some()).cloned();
        let form_of = |host: &HostPattern| Some((host.field()?.to_string(), host.ends_with_field()));
        let form = first.as_ref().and_then(form_of);
        for (name, list) in [("hosts", &hosts), ("download_hosts", &download_hosts)] {
            for (index, _) in
                list.iter().enumerate().filter(|(_, host)| host.field().is_some() && form_of(host) != form)
            {
                let hint = "Use one field in `hosts`, either always as a label or always as the whole name.";
                problems.add(root.name(name).index(index), "this is not the field that `hosts` holds", hint);
            }
        }
        let at = |index| root.name("auth").name("fields").index(index);
        let key = form.map(|(key, _)| key);
        for (index, field) in fields.iter().enumerate() {
            if field.default.is_some() && Some(&field.key) != key.as_ref() {
                problems.add(at(index).name("default"), "only a field that stands in `hosts` has one", "Remove it.");
            }
        }
        let (first, key) = first.zip(key)?;
        let Some(index) = fields.iter().position(|field| field.key == key) else {
            let message = format!("{} names no field in `auth.fields`", quote(&format!("{{{key}}}")));
            problems.add(root.name("hosts"), message, suggest(&key, fields.iter().map(|field| field.key.as_str())));
            return None;
        };
        let field = fields[index].clone();
        if field.kind != FieldType::Text {
            problems.add(at(index), "a field that stands in `hosts` is no secret", "Write `type: text`.");
        }
        if !field.required && field.default.is_none() {
            problems.add(at(index).name("required"), "a host needs a value", "Remove this, or add a `default`.");
        }
        if let Some(consent) = &declared.auth.consent
            && (consent.is_discovered() || field.default.is_none() && !consent.fields.contains_key(&key))
        {
            let hint = format!("Give its URLs, and the value of `{key}` in its `fields`.");
            problems.add(root.name("auth").name("consent"), "signing in needs a constant host", hint);
        }
        let templates = Templates { field, first, hosts, download_hosts, auth: declared.auth.clone() };
        let built = Self { templates: templates.into(), value: None, is_untrusted: false };
        if built.templates.field.default.is_some() && built.default_value().is_none() {
            problems.add(at(index).name("default"), "this is not valid in `hosts`", built.hint());
        }
        Some(built)
    }

    pub fn key(&self) -> &str {
        &self.templates.field.key
    }

    pub fn default_value(&self) -> Option<HostValue> {
        self.parse(self.templates.field.default.as_deref()?)
    }

    pub fn parse(&self, text: &str) -> Option<HostValue> {
        HostValue::parse(text, &self.templates.first)
    }

    /// Says what a value looks like.
    pub fn hint(&self) -> String {
        match self.templates.first.ends_with_field() {
            true => "Give a host name with no path, such as `code.example.com`.".into(),
            false => {
                let example = self.templates.first.fill(&HostValue { name: "acme".into(), port: None });
                format!("Give the site's address, such as `{example}`, or only its name, `acme`.")
            }
        }
    }

    /// False for an address, or a name that only this machine or its network could know.
    pub fn could_be_public(&self, value: &HostValue) -> bool {
        !self.templates.first.ends_with_field()
            || value.name.contains('.') && !is_loopback(&value.name) && literal_address(&value.name).is_none()
    }

    /// The connector's `hosts`, as they are declared.
    pub(super) fn declared_hosts(&self) -> &[HostPattern] {
        &self.templates.hosts
    }
}

impl Connector {
    /// The connector with `value` in its hosts. Its tools share their definitions with this one's.
    pub fn with_host(&self, value: HostValue, is_untrusted: bool) -> Self {
        let Some(HostField { templates, .. }) = &self.host_field else { return self.clone() };
        let fill = |hosts: &[HostPattern]| Vec::from_iter(hosts.iter().map(|host| host.fill(&value)));
        let tools = self.tools.iter().map(|(name, tool)| (name.clone(), Arc::new(tool.with_host(&value))));
        let mut filled = Self {
            hosts: fill(&templates.hosts),
            download_hosts: fill(&templates.download_hosts),
            tools: IndexMap::from_iter(tools).into(),
            mcp: self.mcp.as_ref().map(|server| server.with_host(&value).into()),
            host_field: Some(HostField { templates: templates.clone(), value: Some(value.clone()), is_untrusted }),
            ..self.clone()
        };
        // Its problems were reported when the connector was built.
        let mut auth = filled.build_auth(&templates.auth, &filled.hosts, &KeyPath::default(), &mut Problems::default());
        if let Some(verify) = &mut auth.verify {
            verify.request.headers = self.headers.clone();
        }
        filled.auth = auth.into();
        filled
    }

    /// Builds an auth scheme for an account of this connector. It has the host's field, whether or not it declares it.
    pub fn build_auth(
        &self,
        declared: &AuthDecl,
        hosts: &[HostPattern],
        at: &KeyPath,
        problems: &mut Problems,
    ) -> Auth {
        let Some(host_field) = &self.host_field else { return Auth::build(declared, hosts, at, problems) };
        let mut declared = declared.clone();
        if let Some(value) = &host_field.value {
            let verify = declared.verify.iter_mut().map(|verify| &mut verify.url);
            let urls = verify.chain(&mut declared.token_url).chain(&mut declared.api_url).chain(&mut declared.audience);
            urls.for_each(|url| *url = value.fill_url(url));
        }
        let mut auth = Auth::build(&declared, hosts, at, problems);
        let (fields, own) = (&mut auth.declared.fields, &host_field.templates.field);
        let own = Field { required: own.default.is_none(), ..own.clone() };
        match fields.iter_mut().find(|field| field.key == own.key) {
            Some(field) => *field = own,
            None => fields.insert(0, own),
        }
        if host_field.is_untrusted {
            auth.restrict_to_public_addresses();
        }
        auth
    }

    /// The value of its host field, if `key` is that field's.
    pub fn host_value(&self, key: &str) -> Option<&HostValue> {
        self.host_field.as_ref().filter(|field| field.key() == key)?.value.as_ref()
    }

    /// Whether a customer may have chosen its host.
    pub fn is_untrusted(&self) -> bool {
        self.host_field.as_ref().is_some_and(|field| field.is_untrusted)
    }

    /// Whether only a credential can say where its calls go.
    pub fn lacks_host(&self) -> bool {
        self.host_field.as_ref().is_some_and(|field| field.value.is_none())
    }
}
