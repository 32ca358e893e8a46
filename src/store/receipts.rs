//! Stores approvals' receipts. Call the methods that write inside a transaction.

use anyhow::Result;

use super::value::params;
use super::{MasterKey, Store, now_ms};
use crate::model::receipt::{RECEIPT_LIFETIME, Receipt, ResponseExcerpt};

impl Store {
    /// Empty if it has been erased or cannot be read.
    pub fn receipt(&self, master: &MasterKey, id: &str) -> Result<Receipt> {
        let sql = "SELECT sealed FROM approvals WHERE id = ?1 AND expires > ?2";
        let sealed = self.query_optional(sql, params![id, cutoff()], |row| Ok(row.get::<Vec<u8>>(0).ok()))?;
        let plain = sealed.flatten().and_then(|sealed| master.open(&sealing_context(id), &sealed).ok());
        Ok(plain.and_then(|plain| serde_json::from_slice(&plain).ok()).unwrap_or_default())
    }

    pub fn save_receipt(&self, master: &MasterKey, id: &str, receipt: &Receipt) -> Result<()> {
        let sealed = master.seal(&sealing_context(id), &serde_json::to_vec(receipt)?)?;
        self.execute("UPDATE approvals SET sealed = ?1 WHERE id = ?2", params![&sealed, id])
    }

    pub fn save_response(&self, master: &MasterKey, id: &str, response: ResponseExcerpt) -> Result<()> {
        self.save_receipt(master, id, &Receipt { response: Some(response), ..self.receipt(master, id)? })
    }

    /// Makes its own transaction, and only if there is something to erase.
    pub fn erase_old_receipts(&self) -> Result<()> {
        const OLD: &str = "WHERE sealed NOTNULL AND expires <= ?1";
        let any =
            self.query_optional(&format!("SELECT id FROM approvals {OLD} LIMIT 1"), params![cutoff()], |_| Ok(()));
        if any?.is_none() {
            return Ok(());
        }
        self.transact(|store| store.execute(&format!("UPDATE approvals SET sealed = NULL {OLD}"), params![cutoff()]))
    }
}

fn cutoff() -> i64 {
    now_ms() - RECEIPT_LIFETIME.as_secs() * 1000
}

fn sealing_context(id: &str) -> String {
    format!("receipt/{id}")
}
