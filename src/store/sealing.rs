//! Encryption at rest.

use anyhow::{Context, Result, anyhow};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, XNonce};
use secrecy::zeroize::Zeroizing;

use super::Store;
use super::value::{SqlRow, params};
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

    /// `context` is authenticated data, so the ciphertext cannot be moved to another row.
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
    /// Re-encrypts every sealed value under `new`, and returns how many there were. Call it inside a transaction.
    pub fn reseal(&self, old: &MasterKey, new: &MasterKey) -> Result<usize> {
        let tables = [
            ("keys", "name", "'key/' || name"),
            ("definitions", "id", "kind || '/' || id || '/' || spec"),
            ("held", "id", "'held/' || id"),
            ("approvals", "id", "'receipt/' || id"),
        ];
        let mut count = 0;
        for (table, key, context) in tables {
            let sealed_rows = format!("SELECT {key}, {context} FROM {table} WHERE sealed NOTNULL");
            let this_row = format!("{key} = ?1 AND {context} = ?2");
            for (id, context) in
                self.query_all(&sealed_rows, &[], |row| Ok((row.get::<String>(0)?, row.get::<String>(1)?)))?
            {
                let reseal = |row: SqlRow| new.seal(&context, &old.open(&context, row.get(0)?)?);
                let select = format!("SELECT sealed FROM {table} WHERE {this_row}");
                let resealed = match self.query_one(&select, params![&id, &context], |row| Ok(reseal(row)))? {
                    // `keys` has already proved `old` correct. A corrupt request or receipt is lost under either key.
                    Err(_) if ["held", "approvals"].contains(&table) => continue,
                    resealed => resealed?,
                };
                count += self.0.execute(
                    &format!("UPDATE {table} SET sealed = ?3 WHERE {this_row}"),
                    params![id, context, &resealed],
                )?;
            }
        }
        Ok(count)
    }

    /// Checks for a key, since every writer creates one first.
    pub fn has_been_used(&self) -> Result<bool> {
        Ok(self.query_optional("SELECT name FROM keys LIMIT 1", &[], |_| Ok(()))?.is_some())
    }

    pub fn purge_old_pages(&self) -> Result<()> {
        self.0.purge_old_pages()
    }

    pub fn vacuum(&self) -> Result<()> {
        self.0.vacuum()
    }

    /// Loads a secret that the gateway obtained itself, such as a rotated refresh token.
    pub fn load_secret(&self, name: &str, master: &MasterKey) -> Result<Option<Secret>> {
        self.unseal(name, master)?.map(|bytes| Ok(Secret::new(str::from_utf8(&bytes)?))).transpose()
    }

    /// A secret whose name starts with `credential/REFERENCE/` is deleted with that credential.
    pub fn save_secret(&self, name: &str, secret: &Secret, master: &MasterKey) -> Result<()> {
        let sealed = master.seal(&format!("key/{name}"), secret.expose().as_bytes())?;
        self.0.insert("keys", "ON CONFLICT (name) DO UPDATE SET sealed = excluded.sealed", 2, params![name, &sealed])
    }

    /// As [`Self::save_secret`], unless the credential of this version was erased while the secret was being fetched.
    pub fn save_credential_secret(
        &self,
        version: &[u8],
        name: &str,
        secret: &Secret,
        master: &MasterKey,
    ) -> Result<()> {
        self.transact(|store| {
            if store.is_erased_credential(version)? { Ok(()) } else { store.save_secret(name, secret, master) }
        })
    }

    /// Returns the key `name`, creating it at first use. It is sealed under the master key, so that can be rotated.
    pub fn get_or_create_key(&self, name: &str, master: &MasterKey) -> Result<Zeroizing<Vec<u8>>> {
        if let Some(key) = self.unseal(name, master)? {
            return Ok(key);
        }
        let sealed = master.seal(&format!("key/{name}"), &rand::random::<[u8; 32]>())?;
        self.0.insert("keys", "ON CONFLICT DO NOTHING", 2, params![name, &sealed])?;
        self.unseal(name, master)?.context("a key of the store is missing")
    }

    fn unseal(&self, name: &str, master: &MasterKey) -> Result<Option<Zeroizing<Vec<u8>>>> {
        let sealed: Option<Vec<u8>> =
            self.query_optional("SELECT sealed FROM keys WHERE name = ?1", params![name], |row| row.get(0))?;
        sealed.map(|sealed| master.open(&format!("key/{name}"), &sealed)).transpose()
    }
}
