//! `run --agent`: turns an agent's profile into a program, its arguments, its variables and its files.

mod model;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, ensure};
use indexmap::IndexMap;
use serde_json::Value;

use self::model::Model;
use super::grants::GrantArgs;
use crate::catalog::Snapshot;
use crate::cli::token::TokenArgs;
use crate::config::{AgentProfile, ModelAccess, PLACEHOLDERS, Placeholders, host_paths, is_program, search_folders};
use crate::model::text::{quote, shell_word, visible};
use crate::model::workspace::Mode;
use crate::policy::Workspace;
use crate::sandbox::{GuestFiles, Layout, Project, add_to_read_only_folder, merge_into_home};

/// A sentence for `NH_PROMPT`.
pub const PROMPT: &str = "The user gets only what you write in the project, so put any git work tree inside it.";

pub struct Agent {
    profile: AgentProfile,
    /// As it was found, with its links.
    program: PathBuf,
    model: Model,
}

impl Agent {
    /// Also adds the grant of its model to `grants`, and that grant's credential to `files`.
    pub fn find(
        profile: AgentProfile,
        grants: &mut GrantArgs,
        files: &mut Snapshot,
        token: &mut TokenArgs,
    ) -> Result<Self> {
        let folders = search_folders().into_iter().chain(host_paths(&profile.search));
        let program = folders.map(|folder| folder.join(&profile.program)).find(|path| is_program(path));
        let program = program.with_context(|| {
            let install = profile.install.as_deref().map(|how| format!("\nhint: install it with {}", visible(how)));
            format!("the program {} is not on PATH{}", quote(&profile.program), install.unwrap_or_default())
        })?;
        let model = model::choose(&profile, grants, files, token.mode.unwrap_or_default())?;
        let is_named = |tools: &[String]| tools.iter().any(|tool| tool.split('.').next() == Some(model.grant.as_str()));
        if let Some(tools) = token.tools.as_mut().filter(|tools| !is_named(tools)) {
            tools.push(format!("{}.*", model.grant));
        }
        Ok(Self { profile, program, model })
    }

    /// A workspace's grant may lack a credential, or have another actor's.
    pub fn check_grant(&self, workspace: &Workspace, mode: Mode) -> Result<()> {
        if let Some(problem) = workspace.problems.first().filter(|_| self.model.is_added) {
            eprintln!("keyhatch: {}. {}", visible(&problem.message), visible(&problem.hint));
        }
        let is_active = workspace.grants.get(&self.model.grant).is_some_and(|grant| grant.is_active(mode));
        ensure!(is_active, "the workspace's grant {} has no credential that it can use", quote(&self.model.grant));
        Ok(())
    }

    /// Whether the profile sets or removes this variable.
    pub fn sets(&self, name: &str) -> bool {
        self.profile.env.contains_key(name) || self.access().env.contains_key(name)
    }

    fn access(&self) -> &ModelAccess {
        &self.profile.models[self.model.index]
    }

    /// What the sandbox must show for the program to start.
    pub fn installed_paths(&self) -> Vec<PathBuf> {
        host_paths(&self.profile.expose).into_iter().chain([self.program.clone()]).collect()
    }

    pub fn project_folders(&self) -> Vec<PathBuf> {
        self.profile.project_folders.iter().map(PathBuf::from).collect()
    }

    /// This run's command line, with the agent's arguments for resuming. The agent's own hint leaves out the sandbox,
    /// where its history is.
    pub fn resume_command(&self) -> Option<String> {
        self.profile.resume.first()?;
        let own = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).take_while(|word| word != "--");
        let words = own.chain(["--".to_string()]).chain(self.profile.resume.iter().cloned());
        Some(visible(&Vec::from_iter(words.map(|word| shell_word(&word))).join(" ")))
    }

    /// Call this once the project's files are guarded.
    pub fn add_project_files(&self, project: &Project, layout: &mut Layout, files: &GuestFiles) -> Result<()> {
        let mut added = self.profile.project_files.iter();
        added.try_for_each(|(name, text)| add_to_read_only_folder(project, layout, files, Path::new(name), text))
    }

    /// Writes the agent's files, adds its variables to `env`, which has the guest's own, and returns its command line.
    pub fn prepare(
        &self,
        project: &Project,
        files: &GuestFiles,
        env: &mut IndexMap<OsString, OsString>,
        args: Vec<OsString>,
    ) -> Result<Vec<OsString>> {
        let variable = |name: &str| env.get(&OsString::from(name)).cloned().unwrap_or_default();
        let (prompt, prompt_file) = (variable("NH_PROMPT"), files.folder().join("prompt.md"));
        std::fs::write(&prompt_file, prompt.as_encoded_bytes())?;
        let common: [OsString; 4] = [prompt, prompt_file.into(), variable("NH_MCP_URL"), project.top()?.into()];
        let common = PLACEHOLDERS.iter().zip(common).map(|(name, it)| (name.to_string(), it.to_string_lossy().into()));
        let values = Placeholders(common.chain(self.model.shown.clone()).collect());
        let unknown = |name: String| anyhow!("there is no placeholder {}", quote(&name));

        let (profile, access) = (&self.profile, self.access());
        for (name, content) in profile.files.iter().chain(&access.files) {
            let content = values.fill(&Value::Object(content.clone())).map_err(unknown)?;
            // What a guest has left in the way harms only that guest.
            if let Err(error) = merge_into_home(project, Path::new(name), &content) {
                eprintln!("keyhatch: ~/{} in the private home is left as it is: {error}", visible(name));
            }
        }
        for (name, value) in profile.env.iter().chain(&access.env) {
            match values.fill_word(value).map_err(unknown)? {
                value if value.is_empty() => env.shift_remove(&OsString::from(name)),
                value => env.insert(name.into(), value.into()),
            };
        }
        let mut words = vec![self.program.clone().into_os_string()];
        for value in &profile.args {
            words.push(values.fill_word(value).map_err(unknown)?.into());
        }
        Ok([words, args].concat())
    }
}

/// No guest may read these, whichever program it is.
pub fn login_files(agent: Option<&Agent>) -> Vec<PathBuf> {
    let own = agent.into_iter().flat_map(|agent| agent.profile.login_files());
    own.chain(AgentProfile::built_in_login_files()).collect()
}
