//! The admin API over HTTP. The route table in `routes` produces both the router and its OpenAPI description.

mod builder;
mod openapi;
mod request;
mod route_spec;
mod routes;

use std::sync::Arc;

use axum::Router;

use self::builder::Api;
use super::Admin;
use super::keys::Keys;

pub fn router(admin: Admin, keys: Arc<Keys>) -> anyhow::Result<Router> {
    let mut api = Api::new(admin, keys);
    routes::add_all(&mut api)?;
    Ok(api.finish())
}
