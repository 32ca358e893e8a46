//! The store in PostgreSQL, for replicas. After any failure the connection is dropped, and the next use makes another.

mod convert;
mod server;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::error::Error;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::TryStreamExt;
use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;
use tokio_postgres::{Client, Statement};

pub use self::server::Server;
use super::engine::{Engine, EngineError, Transaction, in_sizes, insert_rows};
use super::value::{Row, Value};

/// Failing at once for a while lets everything that queued behind a timeout go.
const REST_AFTER_FAILURE: Duration = Duration::from_millis(200);
/// The rows in one `INSERT`. Few sizes, since each is a statement to prepare.
const INSERT_SIZES: [usize; 5] = [256, 64, 16, 4, 1];
/// The number spells "keyhatch".
const BEGIN_WRITE: &str = "BEGIN; SELECT pg_advisory_xact_lock(7738725023924642664)";
const BEGIN_SNAPSHOT: &str =
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0";

/// A thread of its own serves the sockets, since the store's callers block, whichever runtime they are on.
static SOCKETS: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).thread_name("postgres").enable_all().build());

pub(super) struct Postgres {
    server: Arc<Server>,
    /// For each answer.
    patience: Duration,
    link: RefCell<Option<Link>>,
    /// No other connection may go on with a transaction that this one began.
    in_transaction: Cell<bool>,
    unreachable: RefCell<Option<(Instant, String)>>,
}

struct Link {
    client: Client,
    socket: AbortHandle,
    statements: HashMap<String, Statement>,
}

impl Postgres {
    pub fn new(server: Arc<Server>, patience: Duration) -> Self {
        Self { server, patience, link: None.into(), in_transaction: false.into(), unreachable: None.into() }
    }

    fn with_link<T>(&self, work: impl FnOnce(&mut Link) -> Result<T>) -> Result<T> {
        let mut link = match self.link.take().filter(|link| !link.client.is_closed()) {
            Some(link) => link,
            None if self.in_transaction.get() => return Err(EngineError("the connection was lost".into()).into()),
            None => self.connect()?,
        };
        let result = work(&mut link);
        match &result {
            Ok(_) => *self.link.borrow_mut() = Some(link),
            Err(_) => link.socket.abort(),
        }
        result
    }

    fn connect(&self) -> Result<Link> {
        if let Some((_, why)) = self.unreachable.borrow().as_ref().filter(|(at, _)| at.elapsed() < REST_AFTER_FAILURE) {
            return Err(EngineError(why.clone()).into());
        }
        let connected = wait(self.patience.min(super::USUAL_PATIENCE), self.server.connect());
        *self.unreachable.borrow_mut() = connected.as_ref().err().map(|error| (Instant::now(), error.to_string()));
        connected.map(|(client, socket)| Link { client, socket, statements: HashMap::new() })
    }

    fn prepare(&self, link: &mut Link, sql: &str) -> Result<Statement> {
        if let Some(statement) = link.statements.get(sql) {
            return Ok(statement.clone());
        }
        let statement = wait(self.patience, link.client.prepare(&sql.replace('?', "$")))?;
        link.statements.insert(sql.into(), statement.clone());
        Ok(statement)
    }

    fn script(&self, sql: &str) -> Result<()> {
        self.with_link(|link| wait(self.patience, link.client.batch_execute(sql)))
    }
}

impl Engine for Postgres {
    fn is_shared(&self) -> bool {
        true
    }

    fn execute(&self, sql: &str, params: &[Value]) -> Result<usize> {
        self.with_link(|link| {
            let statement = self.prepare(link, sql)?;
            Ok(wait(self.patience, link.client.execute_raw(&statement, params))? as usize)
        })
    }

    fn query(&self, sql: &str, params: &[Value], visit: &mut dyn FnMut(Row) -> Result<()>) -> Result<()> {
        self.with_link(|link| {
            let statement = self.prepare(link, sql)?;
            let mut rows = std::pin::pin!(wait(self.patience, link.client.query_raw(&statement, params))?);
            while let Some(row) = wait(self.patience, rows.try_next())? {
                let values = (0..row.len()).map(|column| row.try_get(column));
                visit(Row(&values.collect::<Result<Vec<_>, _>>()?))?;
            }
            Ok(())
        })
    }

    fn insert(&self, into: &str, on_conflict: &str, width: usize, values: &[Value]) -> Result<()> {
        for (rows, values) in in_sizes(&INSERT_SIZES, width, values) {
            let insert = insert_rows(into, on_conflict, width, rows);
            values.chunks(rows * width).try_for_each(|chunk| self.execute(&insert, chunk).map(drop))?;
        }
        Ok(())
    }

    fn begin(&self, transaction: Transaction) -> Result<()> {
        self.script(if transaction == Transaction::Write { BEGIN_WRITE } else { BEGIN_SNAPSHOT })?;
        self.in_transaction.set(true);
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        self.script("COMMIT").map(|()| self.in_transaction.set(false))
    }

    fn roll_back(&self) {
        if self.in_transaction.get() {
            self.script("ROLLBACK").ok();
            self.in_transaction.set(false);
        }
    }

    fn forget_old_pages(&self) -> Result<()> {
        self.script("VACUUM FULL keys, definitions, held")
    }

    fn steps(&self) -> &'static [&'static str] {
        &[include_str!("001_all.sql"), concat!(include_str!("002_lives.sql"), include_str!("002_sessions.sql"))]
    }

    fn steps_taken(&self) -> Result<usize> {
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

    fn take_step(&self, step: &str, taken: usize) -> Result<()> {
        self.script(&format!("{step}; UPDATE keyhatch_format SET steps = {taken}"))
    }
}

fn wait<T>(patience: Duration, answer: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
    let _timers = SOCKETS.as_ref().map_err(|error| EngineError(error.to_string()))?.enter();
    // A caller's own runtime must not make this yield, since it cannot get on until this returns.
    let in_time = futures_executor::block_on(tokio::task::unconstrained(tokio::time::timeout(patience, answer)));
    let answer = in_time.map_err(|_| EngineError(format!("PostgreSQL did not answer within {patience:?}")))?;
    Ok(answer.map_err(|error| EngineError(describe(&error)))?)
}

/// Without the server's details, which may quote a row.
fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(said), _) => format!("PostgreSQL says: {}", said.message()),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}
