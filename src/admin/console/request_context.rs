//! Authorizes a console request, and gives its handler the caller, the path parameters and the form fields.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{ConnectInfo, FromRequestParts, RawPathParams, Request};
use axum::response::{IntoResponse, Redirect, Response};
use http::request::Parts;
use http::{HeaderMap, Method};
use subtle::ConstantTimeEq;
use tokio_util::sync::CancellationToken;
use url::form_urlencoded;

use super::page::{self, Layout};
use super::security::ConsoleOrigin;
use super::state::Console;
use crate::admin::body::{MAX_BODY_BYTES, read_body};
use crate::admin::{Admin, AdminError, Precondition, Result};
use crate::audit::Author;
use crate::policy::Workspace;
use crate::store::LinkPurpose;

/// Who may open a route.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RouteAccess {
    Anyone,
    /// Approvers and admins.
    Approver,
    Admin,
    AdminOrLink,
    /// Only the holder of an approval link. A path parameter is an approval's id.
    ApprovalLink,
}

pub(super) struct RequestContext {
    pub console: Arc<Console>,
    pub admin: Admin,
    pub layout: Layout,
    pub author: Author,
    /// The path parameters, in order.
    pub path_params: [String; 3],
    /// The query parameters, followed by the fields of the form body.
    pub fields: FormFields,
    pub headers: HeaderMap,
    pub origin: String,
    pub peer: IpAddr,
    /// If the request came with a link, the one workspace that the link gives access to.
    pub link_workspace: Option<Arc<Workspace>>,
    /// Set once the browser no longer waits for the response.
    pub abandoned: CancellationToken,
}

#[derive(Default)]
pub(super) struct FormFields(HashMap<String, Vec<String>>);

impl RequestContext {
    pub async fn authorize(
        console: Arc<Console>,
        access: RouteAccess,
        request: Request,
    ) -> Result<Self, Box<Response>> {
        let (mut head, body) = request.into_parts();
        let mut fields = FormFields::default();
        fields.add(head.uri.query().unwrap_or_default().as_bytes());
        let by_link = access == RouteAccess::ApprovalLink || access == RouteAccess::AdminOrLink && fields.has("link");
        let needs_session = access != RouteAccess::Anyone && !by_link;
        let session = if needs_session { console.sessions.find(&head.headers).await } else { Ok(None) };
        let session = session.map_err(|error| page::error_page(Layout::default(), error))?;
        let uri = head.uri.clone();
        if needs_session && session.is_none() && head.method != Method::POST {
            let next: String =
                form_urlencoded::byte_serialize(uri.path_and_query().map_or("/", |all| all.as_str()).as_bytes())
                    .collect();
            return Err(Redirect::to(&format!("/login?next={next}")).into_response().into());
        }
        let path = RawPathParams::from_request_parts(&mut head, &()).await;
        let mut ids = path.iter().flatten().map(|(_, value)| value.to_string());
        let mut context = Self {
            admin: console.admin.clone(),
            author: session
                .as_ref()
                .map_or(Author { via: "link", by: "link".into() }, |session| session.author.clone()),
            layout: Layout::new(session, uri.path(), fields.text("done")),
            path_params: [(); 3].map(|()| ids.next().unwrap_or_default()),
            origin: head.extensions.remove::<ConsoleOrigin>().unwrap_or_default().0,
            peer: head
                .extensions
                .get::<ConnectInfo<SocketAddr>>()
                .map_or(Ipv4Addr::UNSPECIFIED.into(), |peer| peer.ip()),
            headers: std::mem::take(&mut head.headers),
            link_workspace: None,
            abandoned: CancellationToken::new(),
            console,
            fields,
        };
        match context.check_access(access, by_link, head, body).await {
            Ok(()) => Ok(context),
            Err(error) => Err(page::error_page(context.layout, error).into()),
        }
    }

    async fn check_access(&mut self, access: RouteAccess, by_link: bool, head: Parts, body: Body) -> Result<()> {
        if by_link {
            let workspace = match access {
                RouteAccess::ApprovalLink => self.follow_approval_link().await?,
                _ => self.admin.verify_link(self.fields.text("link")).await?,
            };
            self.act_as_link_holder(workspace);
        } else if access != RouteAccess::Anyone {
            if self.layout.session.is_none() {
                return Err(AdminError::new(
                    401,
                    "token_invalid",
                    "your session has ended",
                    "Send the form again to sign in. What you have typed stays.",
                ));
            }
            if access != RouteAccess::Approver && !self.layout.is_admin() {
                let hint = "Sign in with the admin token to see it.";
                return Err(AdminError::new(403, "forbidden", "the approver token is not allowed on this page", hint));
            }
            self.layout.pending = self.admin.registry.db.run(|store| store.count_pending_approvals()).await?;
            self.layout.pending += self.admin.host_questions(None).await?.len() as u32;
        }
        if head.method == Method::POST {
            let is_small = matches!(access, RouteAccess::Anyone | RouteAccess::ApprovalLink);
            let max_bytes = if is_small { 16 << 10 } else { MAX_BODY_BYTES };
            self.fields.add(&read_body(body, max_bytes).await?);
            // Only sessions need a CSRF token: unlike a cookie, a link is never sent automatically by the browser.
            let presented = self.fields.text("csrf").as_bytes();
            if self.layout.session.as_ref().is_some_and(|session| presented.ct_ne(session.csrf.as_bytes()).into()) {
                return Err(AdminError::new(
                    403,
                    "forbidden",
                    "this form is not from your session",
                    "Reload the page.",
                ));
            }
        }
        if let (RouteAccess::ApprovalLink, Some(workspace)) = (access, self.link_workspace.clone())
            && !self.path_params[0].is_empty()
        {
            self.admin.check_approval_is_in(workspace, &self.path_params[0]).await?;
            self.recheck_approval_link().await?;
        }
        Ok(())
    }

    /// `workspace` must come from a link that has been verified.
    pub fn act_as_link_holder(&mut self, workspace: Arc<Workspace>) {
        self.author.by = workspace.spec.actor.clone().unwrap_or_else(|| workspace.id.clone());
        self.link_workspace = Some(workspace);
    }

    async fn follow_approval_link(&mut self) -> Result<Arc<Workspace>> {
        let workspace = self.recheck_approval_link().await?;
        self.console.requests_by_approval_link.count_attempt((workspace.id.clone(), workspace.incarnation.number()))?;
        self.layout.approval_link = Some(self.fields.text("link").into());
        Ok(workspace)
    }

    /// Call it after reading approvals. The link may have been revoked, or its workspace have changed hands, meanwhile.
    pub async fn recheck_approval_link(&self) -> Result<Arc<Workspace>> {
        self.admin.linked_workspace(LinkPurpose::Approve, self.fields.text("link")).await
    }

    /// The precondition that the workspace has not changed since the form was rendered.
    pub fn etag_precondition(&self) -> Precondition {
        Precondition::unchanged(self.fields.text("etag"))
    }
}

impl FormFields {
    fn add(&mut self, encoded: &[u8]) {
        for (name, value) in form_urlencoded::parse(encoded) {
            // Browsers send each line break of a form as CRLF.
            self.0.entry(name.into()).or_default().push(value.replace("\r\n", "\n"));
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn all(&self, name: &str) -> &[String] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    /// The field's first value, or an empty string if it is absent.
    pub fn text(&self, name: &str) -> &str {
        self.all(name).first().map_or("", String::as_str)
    }

    /// The field's trimmed value, or `None` if that is empty.
    pub fn non_empty(&self, name: &str) -> Option<String> {
        Some(self.text(name).trim()).filter(|text| !text.is_empty()).map(String::from)
    }

    /// Encodes the non-empty fields among `names` as a query string, for links that keep the current filters.
    pub fn to_query_string(&self, names: &[&str]) -> String {
        let pairs = names.iter().filter_map(|name| Some((name, self.non_empty(name)?)));
        form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
    }
}
