//! The database's schema. A released step is never edited: add another.

use anyhow::{Result, ensure};
use rusqlite::{Connection, TransactionBehavior};

const STEPS: &[&str] = &[
    include_str!("migrations/001_records.sql"),
    include_str!("migrations/002_authority.sql"),
    include_str!("migrations/003_activity.sql"),
];

pub(super) fn apply(connection: &mut Connection) -> Result<()> {
    if pending(connection)?.is_empty() {
        return Ok(());
    }
    // Asked again under the write lock, since another process may be starting too.
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for step in pending(&transaction)? {
        transaction.execute_batch(step)?;
    }
    transaction.pragma_update(None, "user_version", STEPS.len() as i64)?;
    Ok(transaction.commit()?)
}

fn pending(connection: &Connection) -> Result<&'static [&'static str]> {
    let version = connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
    ensure!(version <= STEPS.len(), "a newer Keyhatch wrote it (format {version}; this one knows {})", STEPS.len());
    Ok(&STEPS[version..])
}
