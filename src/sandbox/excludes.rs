//! Has the user's own git ignore a run's placeholders, through a marked block in the repository's `info/exclude`.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use super::paths::{OpenFolder, read_regular};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Lines that match these paths under `root`, and no others.
pub(super) fn patterns<'a>(root: &Path, paths: impl Iterator<Item = &'a Path>) -> String {
    paths.filter_map(|path| pattern(path.strip_prefix(root).ok()?)).collect()
}

/// The line that matches one name in a work tree.
pub(super) fn pattern(name: &Path) -> Option<String> {
    name.to_str().filter(|name| !name.contains('\n')).map(|name| ["/", &escape(name), "\n"].concat())
}

pub(super) fn escape(name: &str) -> String {
    "\\*?[ ".chars().fold(name.to_string(), |name, c| name.replace(c, &format!("\\{c}")))
}

/// Each run has a block of its own. Empty `patterns` remove it. The rest of the file stays as it is.
pub(super) fn set_block(git_dir: &Path, run: &str, patterns: &str) -> io::Result<()> {
    if !patterns.is_empty() {
        fs::create_dir(OpenFolder::new(git_dir)?.join("info")).ok();
    }
    let folder = OpenFolder::new(&git_dir.join("info"))?;
    let file = folder.join("exclude");
    let about = file.symlink_metadata().ok();
    let old = if about.is_some() { read_regular(&file).ok_or(ErrorKind::InvalidData)? } else { Vec::new() };
    let (mark, rest) = old.split_at(if old.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 });

    let [begin, end] = ["begin", "end"].map(|edge| format!("# {edge} keyhatch {run}"));
    let mut lines: Vec<&[u8]> = rest.split_inclusive(|byte| *byte == b'\n').collect();
    let find = |edge: &str| lines.iter().position(|line| line.trim_ascii_end() == edge.as_bytes());
    if let Some((first, last)) = find(&begin).zip(find(&end)).filter(|(first, last)| first < last) {
        lines.drain(first..=last);
    }
    // The block goes first, since the last line may have no end.
    let block = if patterns.is_empty() { String::new() } else { format!("{begin}\n{patterns}{end}\n") };
    let new = [vec![mark, block.as_bytes()], lines].concat().concat();
    if new == old {
        return Ok(());
    }
    let mut next = tempfile::NamedTempFile::new_in(folder.join(""))?;
    next.write_all(&new)?;
    about.map_or(Ok(()), |about| next.as_file().set_permissions(about.permissions()))?;
    next.persist(file).map(drop).map_err(|error| error.error)
}
