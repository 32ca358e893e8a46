//! PostgreSQL connection settings: the URL, TLS and session parameters.

use std::error::Error;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use percent_encoding::percent_decode_str;
use tokio::task::AbortHandle;
use tokio_postgres::config::{SslMode, TargetSessionAttrs};
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, NoTls, Socket};

use super::tls::{Tls, TlsParameters};
use crate::secret::Secret;

/// Applies to each host in the URL.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const DEAD_PEER_TIMEOUT: Duration = Duration::from_secs(10);

/// A replica that hangs inside a transaction loses the write lock before the others time out waiting for it. Commits
/// are synchronous whatever the server's default, since a write's record must be on disk.
const SESSION_SETTINGS: &str = "SET idle_in_transaction_session_timeout = '3s'; SET lock_timeout = '4s'; SET jit = off;
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

/// libpq's parameters that make no difference here.
const IGNORED_PARAMETERS: [&str; 5] =
    ["client_encoding=", "fallback_application_name=", "gssencmode=disable", "gssencmode=prefer", "sslcompression="];

/// A part of an error, and what to do about it. The libraries give these causes only as text.
const HINTS: [(&str, &str); 9] = [
    ("unknown option", "Keyhatch does not support that parameter: take it out of the URL"),
    ("password missing", "Put the password in the URL: PGPASSWORD and ~/.pgpass are not read"),
    ("hostaddr are missing", "Name the host in the URL, or a socket's folder as `?host=/var/run/postgresql`"),
    ("not valid for name", "Connect by a name that the certificate has, or use `sslmode=verify-ca` with `sslrootcert`"),
    ("UnknownIssuer", "Name the server's CA in `sslrootcert`: a certificate is always verified, with `require` too"),
    ("invalid peer certificate", "The server needs a version 3 certificate from a CA that `sslrootcert` names"),
    ("client certificate", "Name the client's certificate and key in `sslcert` and `sslkey`"),
    ("does not support TLS", "Turn `ssl` on at the server, or use `sslmode=disable`"),
    ("no encryption", "If the server takes only TLS, use `sslmode=verify-full`"),
];

pub struct PostgresSettings {
    config: Config,
    tls: Option<Tls>,
}

impl PostgresSettings {
    /// No error quotes the URL, which may hold a password.
    pub fn parse(url: &Secret) -> Result<Self> {
        let (address, query) = url.expose().split_once('?').unwrap_or((url.expose(), ""));
        ensure!(
            address.starts_with("postgres://") || address.starts_with("postgresql://"),
            "it must be a URL such as postgres://USER:PASSWORD@HOST/DATABASE"
        );
        let (mut tls, mut others) = (TlsParameters::default(), Vec::new());
        for pair in query.split('&').filter(|pair| !IGNORED_PARAMETERS.iter().any(|start| pair.starts_with(start))) {
            let (name, value) = pair.split_once('=').unwrap_or_default();
            let value = Some(percent_decode_str(value).decode_utf8_lossy().into_owned());
            match name {
                "sslmode" => tls.mode = value,
                "sslrootcert" => tls.root_file = value,
                "sslcert" => tls.certificate_file = value,
                "sslkey" => tls.key_file = value,
                "ssl" if value.as_deref() == Some("true") => tls.mode = Some("require".into()),
                _ => others.push(pair),
            }
        }
        let config = format!("{address}?{}", others.join("&")).parse::<Config>();
        let mut config = config.map_err(|error| anyhow!(with_hint(describe_error(&error))))?;
        config.application_name("keyhatch").target_session_attrs(TargetSessionAttrs::ReadWrite);
        config.connect_timeout(CONNECT_TIMEOUT).tcp_user_timeout(DEAD_PEER_TIMEOUT).keepalives_idle(DEAD_PEER_TIMEOUT);
        Ok(Self { config, tls: tls.build()? })
    }

    /// The current runtime drives the connection until the client is dropped or the handle aborts it.
    pub(super) async fn connect(&self) -> Result<(Client, AbortHandle), String> {
        let without_tls = || self.connect_with(SslMode::Disable, NoTls);
        let Some(Tls { connector, is_required }) = &self.tls else {
            return without_tls().await.map_err(|error| with_hint(describe_error(&error)));
        };
        let mode = if *is_required { SslMode::Require } else { SslMode::Prefer };
        let error = match self.connect_with(mode, connector.clone()).await {
            Ok(connected) => return Ok(connected),
            Err(error) => error,
        };
        // The server's certificate cannot be verified, or its rules take this client only without TLS.
        let first = describe_error(&error);
        let may_work_without = first.contains("TLS handshake") || first.contains("SSL encryption");
        if *is_required || !may_work_without {
            return Err(with_hint(first));
        }
        without_tls().await.map_err(|error| with_hint(format!("{first}; and without TLS: {}", describe_error(&error))))
    }

    async fn connect_with<T>(&self, mode: SslMode, tls: T) -> Result<(Client, AbortHandle), tokio_postgres::Error>
    where
        T: MakeTlsConnect<Socket>,
        T::Stream: Send + 'static,
    {
        let mut config = self.config.clone();
        let (client, connection) = config.ssl_mode(mode).connect(tls).await?;
        let stop = tokio::spawn(connection).abort_handle();
        client.batch_execute(SESSION_SETTINGS).await?;
        Ok((client, stop))
    }
}

fn with_hint(error: String) -> String {
    match HINTS.iter().find(|(cause, _)| error.contains(cause)) {
        Some((_, hint)) => format!("{error}. {hint}"),
        None => error,
    }
}

/// Omits the server's `DETAIL`, which may quote a row.
pub(super) fn describe_error(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(reported), _) => format!("PostgreSQL says: {}", reported.message()),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}
