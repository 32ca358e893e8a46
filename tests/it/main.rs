//! The real programs, over real sockets and TLS, on loopback.

#![allow(clippy::unwrap_used)]

mod accounts;
mod admin;
mod catalogue;
mod cli;
mod compiler;
mod connections;
mod console;
mod credentials;
mod customers;
mod declarations;
mod deploy;
mod doctor;
mod echoed_secrets;
mod egress;
mod faults;
mod gitea;
mod github;
mod grants;
mod host_fields;
mod http_connector;
mod mcp_connector;
mod mcp_door;
mod minted;
mod nh;
mod nh_select;
mod openapi;
mod paging;
mod proxy;
mod records;
mod redirects;
mod released;
mod replicas;
mod responses;
mod retention;
mod run;
mod serve;
mod sign_in;
mod signals;
mod support;
mod tls;
mod tokens;
mod trust;
mod where_patterns;
