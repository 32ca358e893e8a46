//! The admin API over HTTP. The route table in `routes` produces both the router and its OpenAPI description.

mod builder;
mod openapi;
mod request;
mod route_spec;
mod routes;
mod streaming;

use std::sync::Arc;

use axum::Router;

use self::builder::ApiBuilder;
use super::Admin;
use super::keys::AdminKeys;

pub fn router(admin: Admin, keys: Arc<AdminKeys>) -> anyhow::Result<Router> {
    let mut api = ApiBuilder::new(admin, keys);
    routes::add_all(&mut api)?;
    Ok(api.finish())
}
