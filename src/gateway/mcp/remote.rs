//! One credential's session with one server, and the two things that are asked in it.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, StatusCode};
use rmcp::model::{ClientConfig, ClientRequest, CustomRequest, Implementation, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, RoleClient, RunningService, serve_client_with_lifecycle};
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransport, StreamableHttpClientTransportConfig};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::hearing::Heard;
use super::link::{Client, Errand, Link};
use super::{failed, late};
use crate::audit::{Author, Change};
use crate::catalog::{Registry, Snapshot, Viewpoint};
use crate::connector::Connector;
use crate::connector::mcp::{Offer, Offers};
use crate::egress::{Answer, Body, Failure};
use crate::gateway::Visitor;
use crate::model::footprint::{footprint, max_footprint};
use crate::model::record::Outcome;
use crate::model::refusal::Refusal;
use crate::policy::{Account, Grant, Permit};

/// For a handshake, and for all the pages of a listing.
const PATIENCE: Duration = Duration::from_secs(30);
const MOST_PAGES: usize = 200;
const MOST_TOOLS: usize = 1000;
const LONGEST_LISTING: usize = 4 << 20;
const MOST_CALLS_AT_ONCE: usize = 256;

type Session = RunningService<RoleClient, ClientConfig>;

pub struct Remote {
    pub(super) link: Arc<Link>,
    session: Mutex<Option<Arc<Session>>>,
}

impl Remote {
    /// `None` for a connector that is no MCP server. Nothing is sent yet.
    pub fn new(registry: &Arc<Registry>, connector: &Connector, account: Option<&Arc<Account>>) -> Option<Self> {
        let link = Link {
            registry: registry.clone(),
            viewpoint: Viewpoint::of(connector, account)?,
            server: connector.mcp.clone()?,
            account: account.cloned(),
            has_news: false.into(),
        };
        Some(Self { link: link.into(), session: None.into() })
    }

    /// Lists the tools, and puts what that changes in force.
    pub async fn discover(&self) -> Result<(), Refusal> {
        let listed = tokio::time::timeout(PATIENCE, self.list()).await.unwrap_or_else(|_| Err(late()));
        self.link.has_news.store(false, Ordering::Relaxed);
        if listed.is_err() {
            // It may have come back as another kind of server.
            self.session.try_lock().map(|mut session| session.take()).ok();
        }
        let (offered, Link { registry, viewpoint, .. }) = (listed?, &*self.link);
        if registry.current().snapshot.discovered.get(viewpoint).is_some_and(|known| known.pins.offered == offered) {
            return Ok(());
        }
        let author = Author { via: "discovery", by: viewpoint.credential().unwrap_or(viewpoint.connector()).into() };
        let (change, own) = (Change::new(&author, "tools.discover", viewpoint.connector()), viewpoint.clone());
        let pin = move |_: &_, snapshot: &Snapshot, _: &mut _| {
            let pins = snapshot.pin(&own, offered);
            Ok::<_, anyhow::Error>((vec![own.define(&pins)?], pins.withheld().count()))
        };
        let withheld = registry.change(change, pin).await.map_err(|_| Refusal::store_down())?;
        if withheld > 0 {
            let (connector, credential) = (viewpoint.connector(), viewpoint.credential());
            tracing::warn!(
                connector,
                credential,
                withheld,
                "new or changed tools wait for `keyhatch connector accept`"
            );
        }
        Ok(())
    }

    /// Sends the `tools/call` that `permit` holds.
    pub(super) async fn call(&self, permit: &Permit, grant: &Arc<Grant>) -> Result<(Answer, Outcome), Failure> {
        let request = permit.request();
        let copies = Visitor::reserve(max_footprint(&request.body))?;
        let mut message: Value = serde_json::from_slice(&request.body).map_err(|error| failed(error.to_string()))?;
        // One for a second try, one that `rmcp` holds, and its text.
        copies.resize(2 * footprint(&message) + request.body.len())?;
        let (headers, mutating) = (request.headers.clone(), permit.is_mutating());
        let (tenant, memory) = (permit.tenant().cloned(), Visitor::reservation().into());
        let errand =
            Arc::new(Errand { grant: Some(grant.clone()), tenant, headers, mutating, memory, ..Errand::default() });
        let heard = self.ask("tools/call", message["params"].take(), &errand).await;
        let counted = |(answer, outcome): (Answer, Outcome)| {
            Visitor::buffer(answer.body.length().unwrap_or_default() as usize).map(|()| (answer, outcome))
        };
        heard
            .and_then(answer)
            .and_then(counted)
            .map_err(|refusal| Failure { refusal, sent: errand.sent.load(Ordering::Relaxed) })
    }

    /// Tells the server that the session is over. Dropping does so too, but does not wait.
    pub async fn close(self) {
        if let Some(session) = self.session.into_inner().and_then(Arc::into_inner) {
            session.cancel().await.ok();
        }
    }

    async fn list(&self) -> Result<Offers, Refusal> {
        let (mut offers, mut cursors, mut params, mut bytes) = (Offers::new(), HashSet::new(), json!({}), 0);
        for _ in 0..MOST_PAGES {
            let heard = self.ask("tools/list", params, &Arc::default()).await?;
            let page = heard.result()?;
            let tools = page["tools"].as_array().ok_or_else(|| failed("the MCP server's listing has no `tools`"))?;
            bytes += page.to_string().len();
            if bytes > LONGEST_LISTING {
                return Err(failed(format!("the MCP server's listing is longer than {} MiB", LONGEST_LISTING >> 20)));
            }
            for (name, offer) in tools.iter().filter_map(Offer::read) {
                offers.entry(name).or_insert(offer);
            }
            if offers.len() > MOST_TOOLS {
                return Err(failed(format!("the MCP server lists more than {MOST_TOOLS} tools")));
            }
            match page["nextCursor"].as_str() {
                Some(cursor) if cursors.insert(cursor.to_string()) => params = json!({"cursor": cursor}),
                _ => return Ok(offers),
            }
        }
        Err(failed(format!("the MCP server's listing has more than {MOST_PAGES} pages")))
    }

    async fn ask(&self, method: &str, params: Value, errand: &Arc<Errand>) -> Result<Heard, Refusal> {
        let mut is_second_try = false;
        loop {
            let session = self.session().await?;
            let mut request = CustomRequest::new(method, Some(params.clone()));
            request.extensions.insert(errand.clone());
            session.send_request(ClientRequest::CustomRequest(request)).await.ok();
            let heard = errand.take().unwrap_or_else(|| Err(failed("the session with the MCP server has ended")))?;
            // The protocol says 404 for a lost session, and many servers say 400.
            if !heard.was_in_session || !matches!(heard.status.as_u16(), 400 | 404) {
                return Ok(heard);
            }
            self.session.lock().await.take_if(|current| Arc::ptr_eq(current, &session));
            self.link.has_news.store(true, Ordering::Relaxed);
            let was_not_run = heard.status == StatusCode::NOT_FOUND && !heard.is_reply;
            if is_second_try || errand.mutating && !was_not_run {
                return Ok(heard);
            }
            is_second_try = true;
        }
    }

    async fn session(&self) -> Result<Arc<Session>, Refusal> {
        let current_or_new = async {
            let mut current = self.session.lock().await;
            match current.as_ref().filter(|session| !session.is_transport_closed()) {
                Some(session) => Ok(session.clone()),
                None => Ok(current.insert(self.shake_hands().await?.into()).clone()),
            }
        };
        tokio::time::timeout(PATIENCE, current_or_new).await.unwrap_or_else(|_| Err(late()))
    }

    async fn shake_hands(&self) -> Result<Session, Refusal> {
        let mut config = StreamableHttpClientTransportConfig::with_uri(self.link.server.url.as_str());
        // Only `ask` knows whether a request may be sent again.
        config.reinit_on_expired_session = false;
        (config.allow_stateless, config.max_concurrent_requests) = (true, MOST_CALLS_AT_ONCE);
        let client = Client { link: self.link.clone(), handshake: Arc::default() };
        let transport = StreamableHttpClientTransport::with_client(client.clone(), config);
        let info = ClientConfig::new(Default::default(), Implementation::new("keyhatch", env!("CARGO_PKG_VERSION")));
        let either_era = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        serve_client_with_lifecycle(info, transport, either_era).await.map_err(|_| {
            let cause = client.handshake.take().and_then(Result::err);
            cause.unwrap_or_else(|| failed("the server speaks no version of MCP that the gateway knows"))
        })
    }
}

/// What the guest gets: the tool's result, the protocol's error, or the server's refusal as it came.
fn answer(mut heard: Heard) -> Result<(Answer, Outcome), Refusal> {
    let status = heard.status;
    if !status.is_success() {
        let kept = [CONTENT_TYPE, RETRY_AFTER]
            .into_iter()
            .filter_map(|name| Some((name.clone(), heard.headers.remove(name)?)));
        return Ok((Answer { status, headers: kept.collect(), body: Body::whole(heard.body) }, Outcome::UpstreamError));
    }
    let (body, is_error) = match heard.message.get("error").filter(|error| error.is_object()) {
        Some(error) => (json!({"isError": true, "error": error}).to_string(), true),
        None => match heard.result()? {
            result if result.get("resultType").is_some_and(|kind| kind != "complete") => {
                let text = "The tool asked for input from the user or the model, which the gateway does not give.";
                (json!({"isError": true, "content": [{"type": "text", "text": text}]}).to_string(), true)
            }
            result => (result.to_string(), result["isError"] == true),
        },
    };
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
    let outcome = if is_error { Outcome::UpstreamError } else { Outcome::Ok };
    Ok((Answer { status: StatusCode::OK, headers, body: Body::whole(body.into()) }, outcome))
}
