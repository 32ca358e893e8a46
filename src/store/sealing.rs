//! Encryption at rest.

use anyhow::{Context, Result, anyhow};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, XNonce};
use rusqlite::OptionalExtension;
use secrecy::zeroize::Zeroizing;

use super::Store;
use crate::secret::Secret;

const NONCE_BYTES: usize = 24;

#[derive(Clone)]
pub struct MasterKey(XChaCha20Poly1305);

impl MasterKey {
    pub fn parse(text: &Secret) -> Result<Self> {
        let bytes = Zeroizing::new(BASE64.decode(text.expose()).unwrap_or_default());
        let cipher = XChaCha20Poly1305::new_from_slice(&bytes);
        cipher.map(Self).map_err(|_| anyhow!("a master key is base64 of 32 bytes; `openssl rand -base64 32` makes one"))
    }

    /// `context` binds the result to its place, so that it cannot be moved to another row.
    pub fn seal(&self, context: &str, plain: &[u8]) -> Result<Vec<u8>> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let sealed = self.0.encrypt(&XNonce::from(nonce), Payload { msg: plain, aad: context.as_bytes() });
        Ok([&nonce[..], &sealed.map_err(|_| anyhow!("cannot encrypt"))?].concat())
    }

    pub fn open(&self, context: &str, sealed: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
        let opened = sealed.split_first_chunk::<NONCE_BYTES>().and_then(|(nonce, sealed)| {
            self.0.decrypt(&XNonce::from(*nonce), Payload { msg: sealed, aad: context.as_bytes() }).ok()
        });
        opened.map(Zeroizing::new).context(
            "the master key (KEYHATCH_MASTER_KEY, or `master-key` in the state folder) is not the one that sealed this data",
        )
    }
}

impl Store {
    /// Inside a transaction: seals everything anew under `new`, and gives how many values that was.
    pub fn reseal(&self, old: &MasterKey, new: &MasterKey) -> Result<usize> {
        let tables = [
            ("keys", "'key/' || name"),
            ("definitions", "kind || '/' || id || '/' || spec"),
            ("held", "'held/' || id"),
        ];
        let mut count = 0;
        for (table, context) in tables {
            let mut select = self.0.prepare(&format!("SELECT rowid, {context} FROM {table} WHERE sealed NOTNULL"))?;
            let rows: Vec<(i64, String)> = select.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
            for (row, context) in rows {
                let sealed: Vec<u8> =
                    self.0
                        .query_row(&format!("SELECT sealed FROM {table} WHERE rowid = ?"), [row], |row| row.get(0))?;
                let resealed = new.seal(&context, &old.open(&context, &sealed)?)?;
                count += self.0.execute(&format!("UPDATE {table} SET sealed = ? WHERE rowid = ?"), (resealed, row))?;
            }
        }
        Ok(count)
    }

    /// Leaves no older copy of a page in the write-ahead log.
    pub fn forget_old_pages(&self) -> Result<()> {
        Ok(self.0.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }

    /// A secret that the gateway came by itself, such as a rotated refresh token.
    pub fn kept_secret(&self, name: &str, master: &MasterKey) -> Result<Option<Secret>> {
        let sealed = self.0.query_row("SELECT sealed FROM keys WHERE name = ?", [name], |row| row.get::<_, Vec<u8>>(0));
        let open =
            |sealed: Vec<u8>| Ok(Secret::new(std::str::from_utf8(&master.open(&format!("key/{name}"), &sealed)?)?));
        sealed.optional()?.map(open).transpose()
    }

    /// A name that starts with `credential/REFERENCE/` is erased with that credential.
    pub fn keep_secret(&self, name: &str, secret: &Secret, master: &MasterKey) -> Result<()> {
        let sealed = master.seal(&format!("key/{name}"), secret.expose().as_bytes())?;
        self.0.execute("INSERT OR REPLACE INTO keys (name, sealed) VALUES (?, ?)", (name, sealed))?;
        Ok(())
    }

    /// The key called `name`, made at first use. Keeping it under the master key lets that be replaced.
    pub fn key(&self, name: &str, master: &MasterKey) -> Result<Zeroizing<Vec<u8>>> {
        let context = format!("key/{name}");
        let read =
            || self.0.query_row("SELECT sealed FROM keys WHERE name = ?", [name], |row| row.get::<_, Vec<u8>>(0));
        if read().optional()?.is_none() {
            let sealed = master.seal(&context, &rand::random::<[u8; 32]>())?;
            self.0.execute("INSERT OR IGNORE INTO keys (name, sealed) VALUES (?, ?)", (name, sealed))?;
        }
        master.open(&context, &read()?)
    }
}
