//! Finds the programs that `PATH` leads to, and the files that they need.

use std::env;
use std::path::{Path, PathBuf};

use super::paths::{Resolved, resolve};
use super::project::{Project, is_shared};
use crate::config::is_program;

/// A program, the variable that may move its folder, and that folder's place in the home. None of them holds a login.
const MANAGERS: [(&str, &str, &str); 15] = [
    ("asdf", "ASDF_DATA_DIR", ".asdf"),
    ("brew", "HOMEBREW_PREFIX", ".linuxbrew"),
    ("cargo", "RUSTUP_HOME", ".rustup"),
    ("fnm", "FNM_DIR", ".local/share/fnm"),
    ("mise", "MISE_DATA_DIR", ".local/share/mise"),
    ("nvm", "NVM_DIR", ".nvm"),
    ("pipx", "PIPX_HOME", ".local/pipx"),
    ("pipx", "PIPX_HOME", ".local/share/pipx"),
    ("pyenv", "PYENV_ROOT", ".pyenv"),
    ("rbenv", "RBENV_ROOT", ".rbenv"),
    ("rustup", "RUSTUP_HOME", ".rustup"),
    ("sdk", "SDKMAN_DIR", ".sdkman"),
    ("uv", "UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"),
    ("uv", "UV_TOOL_DIR", ".local/share/uv/tools"),
    ("volta", "VOLTA_HOME", ".volta"),
];
/// What the programs in a `bin` folder look for beside it.
const BESIDE_BIN: &str = "conf include lib lib64 libexec pyvenv.cfg share";
/// These hold thousands of links, none of them into a home.
const SYSTEM_FOLDERS: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

/// Nothing that a guest could have written is followed.
pub(super) fn find(project: &Project) -> Vec<Resolved> {
    let trusted = |path: &Path| {
        let found = resolve(path).ok().filter(|found| found.path.exists() && !is_shared(&found.path, &project.home))?;
        (!project.untrusted.has_link_to(&found)).then_some(found)
    };
    let search_path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&search_path).filter(|folder| folder.is_absolute());
    let folders: Vec<Resolved> = folders.filter_map(|folder| trusted(&folder)).collect();

    let own = folders.iter().filter(|folder| !SYSTEM_FOLDERS.iter().any(|system| folder.path == Path::new(system)));
    let entries = own.filter_map(|folder| folder.path.read_dir().ok()).flatten().flatten();
    let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    let programs: Vec<Resolved> =
        links.filter_map(|link| trusted(&link.path())).filter(|found| is_program(&found.path)).collect();

    let mut needed = project.named.installed.clone();
    for found in project.named.installed.iter().filter_map(|path| trusted(path)) {
        // An npm package's native code is in a package beside it.
        let packages = found.path.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
        needed.extend(packages.map(Path::to_path_buf));
    }
    let reached = || folders.iter().chain(&programs).map(|found| found.path.as_path());
    for (program, variable, usual) in MANAGERS {
        let own = env::var_os(variable).map_or_else(|| project.home.join(usual), PathBuf::from);
        let is_on_path = folders.iter().any(|folder| folder.path.join(program).exists());
        let entered = reached().flat_map(Path::ancestors).filter(|folder| folder.ends_with(usual) || *folder == own);
        needed.extend(entered.map(Path::to_path_buf).chain(is_on_path.then(|| own.clone())));
    }
    let holders = programs.iter().filter_map(|program| program.path.parent());
    let bins = folders.iter().map(|folder| folder.path.as_path()).chain(holders).filter(|path| path.ends_with("bin"));
    for prefix in bins.filter_map(Path::parent).filter(|prefix| !is_shared(prefix, &project.home)) {
        // `~/.local/share` holds the data of every program, logins included.
        let beside = if prefix.ends_with(".local") { "lib" } else { BESIDE_BIN };
        needed.extend(beside.split_whitespace().chain(["bin"]).map(|name| prefix.join(name)));
        // Go's own `pkg` holds its compiler. The one beside `~/go/bin` holds downloads, private ones included.
        needed.extend(prefix.join("pkg/tool").is_dir().then(|| prefix.join("pkg")));
    }
    needed.sort();
    needed.dedup();
    needed.iter().filter_map(|path| trusted(path)).chain(folders).chain(programs).collect()
}
