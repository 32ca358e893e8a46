//! A sandbox's DNS server. A host resolves to the gateway if the guest may reach it, or if a person could be asked
//! about it when the guest connects. Any other gets NXDOMAIN. No query is forwarded.

use std::collections::HashSet;
use std::net::Ipv4Addr;
use std::sync::Arc;

use hickory_resolver::proto::op::{Message, ResponseCode};
use hickory_resolver::proto::rr::{RData, Record, RecordType};
use tokio::net::UdpSocket;

use crate::gateway::Gateway;
use crate::model::host::{Origin, canonical_host};
use crate::model::record::Door;
use crate::policy::{self, Caller};

const TTL_SECONDS: u32 = 5;
const MAX_RECORDED_NAMES: usize = 1000;

pub async fn serve_dns(gateway: Arc<Gateway>, socket: UdpSocket, caller: Arc<Caller>) {
    let (mut packet, mut recorded) = ([0; 1500], HashSet::new());
    while let Ok((length, from)) = socket.recv_from(&mut packet).await {
        let Ok(request) = Message::from_vec(&packet[..length]) else { continue };
        let Some(query) = request.queries.first() else { continue };
        let mut response = Message::response(request.metadata.id, request.metadata.op_code);
        (response.metadata.recursion_desired, response.metadata.recursion_available) = (true, true);
        response.add_query(query.clone());

        let host = canonical_host(&query.name.to_ascii()).unwrap_or_default();
        let origin = Origin { tls: true, host: host.as_str().into(), port: 443 };
        if !has_address(&gateway, &caller, &origin).await {
            response.metadata.response_code = ResponseCode::NXDomain;
            // A name with no dot is a local host name and not an attempt to get out, so it is not recorded.
            let should_record =
                host.contains('.') && query.query_type == RecordType::A && recorded.len() < MAX_RECORDED_NAMES;
            if should_record && recorded.insert(host.clone()) {
                gateway.refuse_connect(&caller, &origin, policy::host_not_allowed(&origin)).await;
            }
        } else if query.query_type == RecordType::A {
            response.add_answer(Record::from_rdata(
                query.name.clone(),
                TTL_SECONDS,
                RData::A(Ipv4Addr::LOCALHOST.into()),
            ));
        }
        socket.send_to(&response.to_vec().unwrap_or_default(), from).await.ok();
    }
}

async fn has_address(gateway: &Gateway, caller: &Arc<Caller>, origin: &Origin) -> bool {
    let context = gateway.context_for(Door::Proxy, caller.clone());
    let Some(workspace) = context.generation.snapshot.workspace_of(&caller.claims) else { return false };
    let is_named = workspace.hosts().any(|pattern| pattern.admits_name(&origin.host));
    is_named || gateway.may_allow_host(&context, origin).await
}
