//! The PostgreSQL engine, for replicas. Any error drops the connection, and the next use reconnects.

mod convert;
mod settings;
mod tls;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::TryStreamExt;
use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;
use tokio_postgres::{Client, Statement};

pub use self::settings::PostgresSettings;
use self::settings::describe_error;
use super::engine::{
    DEFAULT_QUERY_TIMEOUT, Engine, EngineError, Migration, Transaction, insert_statement, split_into_batches,
};
use super::value::{SqlRow, SqlValue};

/// After a failed connect, fail fast for this long, so that the work queued behind the timeout drains.
const RECONNECT_DELAY: Duration = Duration::from_millis(200);
/// Rows per `INSERT`. There are few sizes, since each needs its own prepared statement.
const INSERT_SIZES: [usize; 5] = [256, 64, 16, 4, 1];
/// The lock id is "keyhatch" in ASCII.
const BEGIN_WRITE: &str = "BEGIN; SELECT pg_advisory_xact_lock(7738725023924642664)";
const BEGIN_SNAPSHOT: &str =
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0";

/// A version is stored in `keyhatch_format.steps`. It counts migrations, so version 1 is storage format 4.
const MIGRATIONS: &[Migration] = &[
    Migration { version: 1, sql: include_str!("format_4.sql") },
    Migration { version: 2, sql: concat!(include_str!("format_5_lives.sql"), include_str!("format_5_sessions.sql")) },
    Migration {
        version: 3,
        sql: concat!(
            include_str!("format_6_customers.sql"),
            include_str!("format_6_inbox.sql"),
            include_str!("format_6_oauth.sql"),
            include_str!("format_6_checks.sql"),
            include_str!("format_6_readiness.sql"),
            include_str!("format_6_events.sql")
        ),
    },
    Migration { version: 4, sql: concat!(include_str!("format_7_spans.sql"), include_str!("../format_7_indexes.sql")) },
];

/// Drives the sockets on a dedicated thread, since the store's callers block their own runtime.
static IO_RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).thread_name("postgres").enable_all().build());

pub(super) struct Postgres {
    server: Arc<PostgresSettings>,
    /// Applies to each response from the server.
    timeout: Duration,
    connection: RefCell<Option<PostgresConnection>>,
    /// Prevents a reconnect, since a new connection cannot continue the transaction.
    in_transaction: Cell<bool>,
    last_connect_error: RefCell<Option<(Instant, String)>>,
}

struct PostgresConnection {
    client: Client,
    io_task: AbortHandle,
    statements: HashMap<String, Statement>,
}

impl Postgres {
    pub fn new(server: Arc<PostgresSettings>, timeout: Duration) -> Self {
        Self { server, timeout, connection: None.into(), in_transaction: false.into(), last_connect_error: None.into() }
    }

    fn with_connection<T>(&self, work: impl FnOnce(&mut PostgresConnection) -> Result<T>) -> Result<T> {
        let mut link = match self.connection.take().filter(|link| !link.client.is_closed()) {
            Some(link) => link,
            None if self.in_transaction.get() => return Err(EngineError("the connection was lost".into()).into()),
            None => self.connect()?,
        };
        let result = work(&mut link);
        match &result {
            Ok(_) => *self.connection.borrow_mut() = Some(link),
            Err(_) => link.io_task.abort(),
        }
        result
    }

    fn connect(&self) -> Result<PostgresConnection> {
        if let Some((_, why)) =
            self.last_connect_error.borrow().as_ref().filter(|(at, _)| at.elapsed() < RECONNECT_DELAY)
        {
            return Err(EngineError(why.clone()).into());
        }
        let connecting = async { Ok(self.server.connect().await) };
        let connected = block_on_with_timeout(self.timeout.min(DEFAULT_QUERY_TIMEOUT), connecting)
            .and_then(|connected| connected.map_err(|why| EngineError(why).into()));
        *self.last_connect_error.borrow_mut() =
            connected.as_ref().err().map(|error| (Instant::now(), error.to_string()));
        connected.map(|(client, io_task)| PostgresConnection { client, io_task, statements: HashMap::new() })
    }

    fn prepare(&self, link: &mut PostgresConnection, sql: &str) -> Result<Statement> {
        if let Some(statement) = link.statements.get(sql) {
            return Ok(statement.clone());
        }
        let statement = block_on_with_timeout(self.timeout, link.client.prepare(&sql.replace('?', "$")))?;
        link.statements.insert(sql.into(), statement.clone());
        Ok(statement)
    }

    fn execute_batch(&self, sql: &str) -> Result<()> {
        self.with_connection(|link| block_on_with_timeout(self.timeout, link.client.batch_execute(sql)))
    }
}

impl Engine for Postgres {
    fn is_shared(&self) -> bool {
        true
    }

    fn execute(&self, sql: &str, params: &[SqlValue]) -> Result<usize> {
        self.with_connection(|link| {
            let statement = self.prepare(link, sql)?;
            Ok(block_on_with_timeout(self.timeout, link.client.execute_raw(&statement, params))? as usize)
        })
    }

    fn query(&self, sql: &str, params: &[SqlValue], visit: &mut dyn FnMut(SqlRow) -> Result<()>) -> Result<()> {
        self.with_connection(|link| {
            let statement = self.prepare(link, sql)?;
            let mut rows =
                std::pin::pin!(block_on_with_timeout(self.timeout, link.client.query_raw(&statement, params))?);
            while let Some(row) = block_on_with_timeout(self.timeout, rows.try_next())? {
                let values = (0..row.len()).map(|column| row.try_get(column));
                visit(SqlRow(&values.collect::<Result<Vec<_>, _>>()?))?;
            }
            Ok(())
        })
    }

    fn insert(&self, into: &str, on_conflict: &str, width: usize, values: &[SqlValue]) -> Result<()> {
        for (rows, values) in split_into_batches(&INSERT_SIZES, width, values) {
            let insert = insert_statement(into, on_conflict, width, rows);
            values.chunks(rows * width).try_for_each(|chunk| self.execute(&insert, chunk).map(drop))?;
        }
        Ok(())
    }

    fn begin(&self, transaction: Transaction) -> Result<()> {
        self.execute_batch(if transaction == Transaction::Write { BEGIN_WRITE } else { BEGIN_SNAPSHOT })?;
        self.in_transaction.set(true);
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        self.execute_batch("COMMIT").map(|()| self.in_transaction.set(false))
    }

    fn roll_back(&self) {
        if self.in_transaction.get() {
            self.execute_batch("ROLLBACK").ok();
            self.in_transaction.set(false);
        }
    }

    fn purge_old_pages(&self) -> Result<()> {
        self.execute_batch("VACUUM FULL keys, definitions, held")
    }

    fn vacuum(&self) -> Result<()> {
        // The planner's statistics hold samples of rows.
        self.execute_batch("VACUUM (ANALYZE, SKIP_LOCKED)")
    }

    fn migrations(&self) -> &'static [Migration] {
        MIGRATIONS
    }

    fn schema_version(&self) -> Result<usize> {
        let number = |sql| {
            let mut number = 0;
            self.query(sql, &[], &mut |row| row.get(0).map(|found: u32| number = found)).map(|()| number as usize)
        };
        match number(
            "SELECT count(*) FROM pg_tables WHERE schemaname = current_schema AND tablename = 'keyhatch_format'",
        )? {
            0 => Ok(0),
            _ => number("SELECT steps FROM keyhatch_format"),
        }
    }

    fn apply_migration(&self, Migration { version, sql }: &Migration) -> Result<()> {
        self.execute_batch(&format!("{sql}; UPDATE keyhatch_format SET steps = {version}"))
    }
}

fn block_on_with_timeout<T>(
    timeout: Duration,
    response: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    let _timers = IO_RUNTIME.as_ref().map_err(|error| EngineError(error.to_string()))?.enter();
    // Opt out of cooperative yielding: the caller's runtime cannot make progress until this returns.
    let in_time = futures_executor::block_on(tokio::task::unconstrained(tokio::time::timeout(timeout, response)));
    let response = in_time.map_err(|_| EngineError(format!("PostgreSQL did not respond within {timeout:?}")))?;
    Ok(response.map_err(|error| EngineError(describe_error(&error)))?)
}
