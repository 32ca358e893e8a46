//! Finds and loads the profile of an agent. A name is never looked for in the project.

mod check;
mod format;
mod placeholders;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

pub use self::format::{AgentLogin, AgentProfile, ModelAccess};
pub use self::placeholders::{PLACEHOLDERS, Placeholders};
use super::guest_folders::project;
use super::{Diagnostics, Document, GuestFolders, real_path, resolve_path, user_folders};
use crate::connector::Catalogue;
use crate::model::problem::Problems;
use crate::model::text::{quote, visible};

const BUILT_IN: [(&str, &str); 3] = [
    ("claude", include_str!("../../../config/agents/claude.yaml")),
    ("codex", include_str!("../../../config/agents/codex.yaml")),
    ("opencode", include_str!("../../../config/agents/opencode.yaml")),
];
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

impl AgentProfile {
    /// `name` is a file's path, or else the name of one of the user's profiles or of a built-in one.
    pub fn load(name: &str, connectors: &Catalogue) -> Result<Self> {
        let own_folder = user_folders::config().map(|folder| folder.join("agents"));
        let own = |extension: &&str| Some(own_folder.as_ref()?.join(format!("{name}.{extension}")));
        let has_extension = Path::new(name).extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it == *known));
        let is_path = name.contains('/') || has_extension;
        let path = if is_path {
            Some(PathBuf::from(name))
        } else {
            EXTENSIONS.iter().filter_map(own).find(|path| path.exists())
        };
        if let Some(path) = path {
            // No guest can write Keyhatch's own folder, even under `--write ~`.
            let is_own = user_folders::config().is_some_and(|own| real_path(&path).starts_with(real_path(&own)));
            // Any other folder may be a clone, even one in which no guest has run.
            let is_untrusted = !is_own && (is_path || GuestFolders::load(project()).behind(&path).is_some());
            return Ok(Self::build(Document::read(&path)?, connectors, is_untrusted)?);
        }
        let Some((_, text)) = BUILT_IN.iter().find(|(known, _)| *known == name) else {
            bail!(
                "there is no agent {}. Name one of {}, a profile's file, or a profile in {}",
                quote(name),
                BUILT_IN.map(|(name, _)| name).join(", "),
                visible(&own_folder.unwrap_or_default().to_string_lossy())
            );
        };
        Ok(Self::build(Document::parse(&format!("(built-in {name})"), text)?, connectors, false)?)
    }

    /// Checks it as one of the user's own, wherever the file is.
    pub fn check(document: Document, connectors: &Catalogue) -> Result<Self, Diagnostics> {
        Self::build(document, connectors, false)
    }

    /// Every place where this agent may keep a login.
    pub fn login_files(&self) -> Vec<PathBuf> {
        let logins = self.models.iter().filter_map(|model| model.login.as_ref());
        logins.flat_map(|login| host_paths(&login.file)).collect()
    }

    /// Every place where a built-in agent may keep a login.
    pub fn built_in_login_files() -> Vec<PathBuf> {
        let profiles = BUILT_IN.iter().filter_map(|(_, text)| serde_saphyr::from_str::<Self>(text).ok());
        profiles.flat_map(|profile| profile.login_files()).collect()
    }

    fn build(mut document: Document, connectors: &Catalogue, is_untrusted: bool) -> Result<Self, Diagnostics> {
        let (profile, mut problems) = (document.deserialize_valid_parts::<Self>(), Problems::default());
        if let Some(profile) = &profile {
            check::check(profile, connectors, &mut problems);
            if is_untrusted {
                check::refuse_widening(profile, &mut problems);
            }
        }
        let errors = document.diagnose(problems);
        profile.filter(|_| errors.is_empty()).ok_or(Diagnostics(errors))
    }
}

/// Expands `~` and a leading `$VARIABLE`. A path whose variable is not set is left out.
pub fn host_paths(written: &[String]) -> Vec<PathBuf> {
    let expand = |path: &String| {
        let Some(path) = path.strip_prefix('$') else { return Some(resolve_path(Path::new("/"), Path::new(path))) };
        let (variable, rest) = path.split_once('/').unwrap_or((path, ""));
        let folder = std::env::var_os(variable).filter(|folder| !folder.is_empty())?;
        std::path::absolute(Path::new(&folder).join(rest)).ok()
    };
    written.iter().filter_map(expand).collect()
}
