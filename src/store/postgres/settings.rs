//! PostgreSQL connection settings: the URL, TLS and session parameters.

use std::error::Error;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::config::{SslMode, TargetSessionAttrs};
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::secret::Secret;

/// Applies to each host in the URL.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const DEAD_PEER_TIMEOUT: Duration = Duration::from_secs(10);

/// A replica that hangs inside a transaction loses the write lock before the others time out waiting for it. Commits
/// are synchronous whatever the server's default, since a write's record must be on disk.
const SESSION_SETTINGS: &str = "SET idle_in_transaction_session_timeout = '3s'; SET lock_timeout = '4s'; SET jit = off;
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub struct PostgresSettings {
    config: Config,
    tls: MakeRustlsConnect,
}

impl PostgresSettings {
    /// No error quotes the URL, which may hold a password.
    pub fn parse(url: &Secret) -> Result<Self> {
        let (address, query) = url.expose().split_once('?').unwrap_or((url.expose(), ""));
        ensure!(
            address.starts_with("postgres://") || address.starts_with("postgresql://"),
            "it must be a URL such as postgres://USER:PASSWORD@HOST/DATABASE"
        );
        let setting = |name| query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        let is_about_tls = |pair: &&str| pair.starts_with("sslmode=") || pair.starts_with("sslrootcert=");
        let others: Vec<_> = query.split('&').filter(|pair| !is_about_tls(pair)).collect();
        let mut config: Config =
            format!("{address}?{}", others.join("&")).parse().map_err(|error| anyhow!(describe_error(&error)))?;

        let roots = match (setting("sslmode"), setting("sslrootcert")) {
            (None, None) | (Some("disable"), _) => None,
            (None | Some("require" | "verify-ca" | "verify-full"), file) => Some(load_roots(file)?),
            _ => bail!(
                "`sslmode` must be `verify-full`, `verify-ca`, `require` or `disable`: a mode that may fall back protects nothing"
            ),
        };
        config.ssl_mode(if roots.is_some() { SslMode::Require } else { SslMode::Disable });
        config.application_name("keyhatch").target_session_attrs(TargetSessionAttrs::ReadWrite);
        config.connect_timeout(CONNECT_TIMEOUT).tcp_user_timeout(DEAD_PEER_TIMEOUT).keepalives_idle(DEAD_PEER_TIMEOUT);
        Ok(Self { config, tls: tls_connector(roots.unwrap_or_else(RootCertStore::empty)) })
    }

    /// The current runtime drives the connection until the client is dropped or the handle aborts it.
    pub(super) async fn connect(&self) -> Result<(Client, tokio::task::AbortHandle), tokio_postgres::Error> {
        let (client, connection) = self.config.connect(self.tls.clone()).await?;
        let stop = tokio::spawn(connection).abort_handle();
        client.batch_execute(SESSION_SETTINGS).await?;
        Ok((client, stop))
    }
}

fn load_roots(file: Option<&str>) -> Result<RootCertStore> {
    let certificates = match file.filter(|file| *file != "system") {
        Some(file) => CertificateDer::pem_file_iter(&*percent_decode_str(file).decode_utf8()?)
            .and_then(Iterator::collect)
            .context("cannot read the file that `sslrootcert` names")?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    ensure!(roots.add_parsable_certificates(certificates).0 > 0, "there is no root certificate; see `sslrootcert`");
    Ok(roots)
}

#[expect(deprecated, reason = "ring is the one provider in the build")]
fn tls_connector(roots: RootCertStore) -> MakeRustlsConnect {
    MakeRustlsConnect::new(ClientConfig::builder().with_root_certificates(roots).with_no_client_auth())
}

/// Omits the server's `DETAIL`, which may quote a row.
pub(super) fn describe_error(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(reported), _) => format!("PostgreSQL says: {}", reported.message()),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}
