//! Which configuration file is read, and whether it is trusted. One that was only found in the working folder may have
//! come with a cloned repository, or from a guest.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::links::real_path;
use super::pins::Pins;
use super::user_folders::{CONFIG_FILE_NAME, user_file};
use super::{Config, Diagnostic, Diagnostics, Document, user_folders};
use crate::model::credential::SecretRef;
use crate::model::problem::{KeyPath, Problems};
use crate::model::text::{hex, shell_quote};

const UNTRUSTED: &str = "untrusted";

/// The only way to name a configuration to load, so that no command can miss the check.
#[derive(Clone, PartialEq)]
pub struct ConfigFile {
    /// With none, every default applies.
    path: Option<PathBuf>,
    rule: TrustRule,
}

#[derive(Clone, Copy, PartialEq)]
enum TrustRule {
    /// The user named the file, or it is in their own folder.
    Implied,
    Required,
    /// Required only if the file has a `command` source.
    RequiredForCommands,
    /// The caller only reports on the file.
    Inspect,
}

impl ConfigFile {
    /// The file that the user `named`, or else the one in the working folder, or else their own.
    pub fn locate(named: Option<PathBuf>) -> Self {
        // A folder of that name is the placeholder of a `run`.
        if named.is_none() && Path::new(CONFIG_FILE_NAME).metadata().is_ok_and(|found| !found.is_dir()) {
            return Self::found(CONFIG_FILE_NAME.into());
        }
        named.map_or_else(Self::own, |path| Self { path: Some(path), rule: TrustRule::Implied })
    }

    /// The file in the user's own folder, if there is one.
    pub fn own() -> Self {
        Self { path: user_file().filter(|path| path.exists()), rule: TrustRule::Implied }
    }

    pub fn found(path: PathBuf) -> Self {
        let is_own = user_file().is_some_and(|own| identity(&own) == identity(&path));
        Self { path: Some(path), rule: if is_own { TrustRule::Implied } else { TrustRule::Required } }
    }

    /// To serve a file is to ask for what it says, short of running programs.
    pub fn for_serve(self) -> Self {
        self.relaxed(TrustRule::RequiredForCommands)
    }

    /// Loads whether or not it is trusted. Do not act on the result unless [`Self::check_trust`] passes.
    pub fn for_inspection(self) -> Self {
        self.relaxed(TrustRule::Inspect)
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The paths in the file are relative to this.
    pub fn folder(&self) -> &Path {
        self.path().and_then(Path::parent).unwrap_or(Path::new(""))
    }

    /// The whole path by which trust knows the file.
    pub fn full_name(&self) -> String {
        self.path().map(identity).unwrap_or_default().display().to_string()
    }

    pub fn needs_trust(&self) -> bool {
        self.rule != TrustRule::Implied
    }

    /// The file that records the trust, if this needs any. It is never where the configuration says.
    pub fn trust_record(&self) -> Option<PathBuf> {
        let path = identity(self.path().filter(|_| self.needs_trust())?);
        Some(user_folders::state()?.join("trusted").join(hex(&Sha256::digest(path.as_os_str().as_encoded_bytes()))))
    }

    /// Checks that the user has trusted exactly what `config` was loaded from.
    pub fn check_trust(&self, config: &Config) -> Result<(), Diagnostic> {
        let Some(path) = self.path().filter(|_| self.needs_trust()) else { return Ok(()) };
        let message = match self.trust_record().and_then(|record| std::fs::read_to_string(record).ok()) {
            Some(record) if record.lines().next() == Some(config.pins.digest().as_str()) => return Ok(()),
            Some(_) => "this file, or one that it loads, has changed since you trusted it",
            None => "you have not trusted this file, and it decides where your keys go",
        };
        let name = path.display().to_string();
        let argument = if name == CONFIG_FILE_NAME { String::new() } else { format!(" {}", shell_quote(&name)) };
        let hint = format!("Read it, then run `keyhatch trust{argument}`. To use no file, pass `--config /dev/null`.");
        Err(Diagnostic { code: UNTRUSTED, ..Diagnostic::new(&name, 1, &KeyPath::default(), message.into(), hint) })
    }

    /// Trusts what `config` was loaded from, in place of any earlier content.
    pub fn trust(&self, config: &Config) -> Result<()> {
        let record = self.trust_record().context("cannot find a home folder in which to keep the trust")?;
        let write = || -> std::io::Result<()> {
            let folder = record.parent().unwrap_or(&record);
            user_folders::create_private(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            writeln!(file, "{}\n{}", config.pins.digest(), self.full_name())?;
            file.persist(&record)?;
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", record.display()))
    }

    /// Returns whether there was any trust to revoke.
    pub fn revoke_trust(&self) -> Result<bool> {
        let Some(record) = self.trust_record() else { return Ok(false) };
        match std::fs::remove_file(&record) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true).with_context(|| format!("cannot remove {}", record.display())),
        }
    }

    /// Returns why loading is refused, if that is for lack of trust.
    pub fn untrusted_error(&self) -> Option<Diagnostic> {
        let Diagnostics(errors) = self.needs_trust().then(|| Config::read(self).err())??;
        errors.into_iter().find(|error| error.code == UNTRUSTED)
    }

    /// The pins through which to read the file itself.
    fn pin(&self) -> Pins {
        let mut pins = Pins::default();
        if let Some(path) = self.path().filter(|_| self.needs_trust()) {
            pins.add_content(path);
        }
        pins
    }

    /// Pins the files that `config` names, and refuses it if it lacks the trust that it needs.
    fn admit(&self, config: &mut Config, mut pins: Pins) -> Result<(), Diagnostic> {
        let runs_programs = config.secret_references().any(|source| source.command().is_some());
        if self.rule == TrustRule::Implied || self.rule == TrustRule::RequiredForCommands && !runs_programs {
            return Ok(());
        }
        config.connectors.iter().for_each(|path| pins.add_connectors(path));
        // The database's URL is a secret, but it also says whose workspaces apply.
        let database = config.database.iter().filter_map(SecretRef::path);
        for path in config.egress.extra_roots.iter().chain(&config.egress.hosts_file).chain(database) {
            pins.add_content(path);
        }
        config.key_paths().for_each(|path| pins.add_location(path));
        config.pins = pins;
        if self.rule == TrustRule::Inspect { Ok(()) } else { self.check_trust(config) }
    }

    fn relaxed(self, rule: TrustRule) -> Self {
        if self.needs_trust() { Self { rule, ..self } } else { self }
    }
}

impl Config {
    /// Loads the settings without the connectors.
    pub fn load(file: &ConfigFile) -> Result<Self, Diagnostics> {
        let (config, document, problems) = Self::read(file)?;
        let diagnostics = document.diagnose(problems);
        if diagnostics.is_empty() { Ok(config) } else { Err(Diagnostics(diagnostics)) }
    }

    /// Reads the parts that match the schema, for a caller that adds its own checks before reporting errors.
    /// Every configuration is read here, so this is where its trust is checked.
    pub fn read(file: &ConfigFile) -> Result<(Self, Document, Problems), Diagnostics> {
        let (path, pins) = (file.path(), file.pin());
        let read = |path: &Path| Document::read_from(path, pins.open(path));
        let document = path.map_or_else(|| Document::parse("(defaults)", ""), read);
        let mut document = document.map_err(|error| Diagnostics(vec![error]))?;
        let mut problems = Problems::default();
        let Some(mut config) = document.deserialize_valid_parts::<Self>() else {
            return Err(Diagnostics(document.diagnose(problems)));
        };
        config.resolve_paths(file.folder());
        file.admit(&mut config, pins).map_err(|error| Diagnostics(vec![error]))?;
        config.check(&mut problems);
        Ok((config, document, problems))
    }
}

/// A link to a trusted file is another file, since its paths are relative to the link's folder.
fn identity(path: &Path) -> PathBuf {
    real_path(path.parent().unwrap_or(path)).join(path.file_name().unwrap_or_default())
}
