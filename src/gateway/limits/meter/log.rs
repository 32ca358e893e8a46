//! A file through which the processes of one state folder agree on their counts.
//!
//! A process appends its event, learns from the offset where it landed, and applies the events before it first. The kernel
//! orders appends, so nobody takes a lock, and a process that is killed or stopped holds no other up. The file is never
//! synced. Each line is JSON between two line feeds, so that one which was cut short spoils no other.
//!
//! To shorten the file, a process writes a snapshot beside it and appends a line that names the snapshot. Whoever reads
//! that line renames the snapshot into place. Events that landed after the line are void, and are appended again.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::counts::{CountEvent, CountResult, Counts};

const FILE_NAME: &str = "counts";
const SNAPSHOT_PREFIX: &str = "counts-next-";
const MIN_LINES_TO_COMPACT: usize = 8192;
/// An attempt fails only when another process gets ahead: by replacing the file, or by counting a call while a snapshot
/// is being written. A process that is short of CPU can lose many times in a row.
const MAX_ATTEMPTS: usize = 1000;

pub(super) struct CountsLog {
    folder: PathBuf,
    file: File,
    /// The counts after every line before `offset`.
    counts: Counts,
    offset: u64,
    lines: usize,
    compact_at: usize,
    is_failing: bool,
}

#[derive(Serialize, Deserialize)]
enum Line<E> {
    Event(E),
    /// Void unless it lies at `offset`, which is as far as the snapshot goes.
    ReplacedBy {
        snapshot: String,
        length: u64,
        offset: u64,
    },
    EndOfSnapshot(String),
}

impl CountsLog {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let (file, counts, compact_at) = (open(folder)?, Counts::default(), MIN_LINES_TO_COMPACT);
        let mut log = Self { folder: folder.into(), file, counts, offset: 0, lines: 0, compact_at, is_failing: false };
        log.catch_up()?;
        Ok(log)
    }

    /// Applies every event so far, and returns the counts.
    pub fn catch_up(&mut self) -> io::Result<&Counts> {
        for _ in 0..MAX_ATTEMPTS {
            let end = self.file.seek(SeekFrom::End(0))?;
            if self.read_to(end)? {
                return Ok(&self.counts);
            }
        }
        Err(replaced_too_often())
    }

    pub fn submit(&mut self, event: &CountEvent) -> io::Result<CountResult> {
        // A guest that keeps trying at its limit adds nothing to the file.
        if self.counts.refusal(event).is_some()
            && let Some(refusal) = self.catch_up()?.refusal(event)
        {
            return Ok(refusal);
        }
        let line = encode(&Line::Event(event))?;
        for _ in 0..MAX_ATTEMPTS {
            let start = self.append(&line)?;
            // The line's first byte may end one that was cut short.
            if start == self.offset || self.read_to(start + 1)? {
                (self.offset, self.lines) = (start + line.len() as u64, self.lines + 1);
                let result = self.counts.apply(event);
                if self.lines >= self.compact_at {
                    self.compact_if_long();
                }
                return Ok(result);
            }
        }
        Err(replaced_too_often())
    }

    /// Replaces the file with one that holds only the present counts.
    pub fn replace_file(&mut self) -> io::Result<()> {
        // Holding the old file open keeps its inode number from being used again.
        let old = self.file.try_clone()?;
        for _ in 0..MAX_ATTEMPTS {
            self.catch_up()?;
            if self.file.metadata()?.ino() != old.metadata()?.ino() {
                return Ok(());
            }
            self.compact()?;
        }
        Err(io::Error::other("the file of counts keeps changing"))
    }

    /// After a failure this tries the file again, since no call may come to do that.
    pub fn is_writable(&mut self) -> bool {
        !self.is_failing || self.append(b"\n").is_ok()
    }

    /// Returns the offset at which the line begins.
    fn append(&mut self, line: &[u8]) -> io::Result<u64> {
        // Use one `write`, or another process's line could land in the middle.
        let written = self.file.write(line).and_then(|written| match written == line.len() {
            true => Ok(self.file.stream_position()?.saturating_sub(written as u64)),
            false => Err(ErrorKind::StorageFull.into()),
        });
        if let (false, Err(error)) = (std::mem::replace(&mut self.is_failing, written.is_err()), &written) {
            tracing::error!(%error, "calls cannot be counted, so they are refused");
        }
        written
    }

    /// Applies the whole lines up to `end`. False if the file was replaced before that.
    fn read_to(&mut self, end: u64) -> io::Result<bool> {
        let mut bytes = vec![0; end.saturating_sub(self.offset) as usize];
        self.file.read_exact_at(&mut bytes, self.offset)?;
        for line in bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n")) {
            match (line.len() > 1).then(|| serde_json::from_slice(line)) {
                Some(Ok(Line::Event(event))) => {
                    self.counts.apply(&event);
                    self.lines += 1;
                }
                Some(Ok(Line::ReplacedBy { snapshot, length, offset }))
                    if offset + 1 == self.offset && self.move_to(&snapshot, length)? =>
                {
                    return Ok(false);
                }
                _ => {}
            }
            self.offset += line.len() as u64;
        }
        Ok(true)
    }

    /// False if the snapshot was removed before anyone renamed it, in which case every process stays with this file.
    fn move_to(&mut self, snapshot: &str, length: u64) -> io::Result<bool> {
        match std::fs::rename(self.folder.join(snapshot), self.folder.join(FILE_NAME)) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let file = open(&self.folder)?;
        if file.metadata()?.ino() == self.file.metadata()?.ino() {
            return Ok(false);
        }
        // The snapshot need not be read, unless it has been replaced in its turn.
        let last_line = encode(&Line::EndOfSnapshot(snapshot.into()))?;
        let mut found = vec![0; last_line.len()];
        file.read_exact_at(&mut found, length.saturating_sub(last_line.len() as u64)).ok();
        if found == last_line {
            (self.offset, self.lines) = (length, self.counts.size());
        } else {
            (self.offset, self.lines, self.counts) = Default::default();
        }
        (self.file, self.compact_at) = (file, self.lines + MIN_LINES_TO_COMPACT);
        Ok(true)
    }

    fn compact_if_long(&mut self) {
        let size = self.counts.size();
        self.compact_at = self.lines + size.max(MIN_LINES_TO_COMPACT);
        if self.lines >= 2 * size
            && let Err(error) = self.compact()
        {
            tracing::warn!(%error, "cannot shorten the file of counts");
        }
    }

    fn compact(&mut self) -> io::Result<()> {
        // A process that was killed here has left its snapshot behind.
        for entry in std::fs::read_dir(&self.folder)?.flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(SNAPSHOT_PREFIX.as_bytes()) {
                std::fs::remove_file(entry.path()).ok();
            }
        }
        let snapshot = format!("{SNAPSHOT_PREFIX}{:016x}", rand::random::<u64>());
        let file = tempfile::Builder::new().prefix(&snapshot).rand_bytes(0).tempfile_in(&self.folder)?;
        let mut writer = BufWriter::new(file.as_file());
        for event in self.counts.snapshot() {
            writer.write_all(&encode(&Line::Event(&event))?)?;
        }
        writer.write_all(&encode(&Line::EndOfSnapshot(snapshot.clone()))?)?;
        let length = writer.stream_position()?;
        self.append(&encode(&Line::ReplacedBy { snapshot, length, offset: self.offset })?)?;
        self.catch_up().map(drop)
    }
}

fn open(folder: &Path) -> io::Result<File> {
    File::options().read(true).append(true).create(true).mode(0o600).open(folder.join(FILE_NAME))
}

fn encode(line: &Line<&CountEvent>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(256);
    bytes.push(b'\n');
    serde_json::to_writer(&mut bytes, line)?;
    bytes.push(b'\n');
    Ok(bytes)
}

fn replaced_too_often() -> io::Error {
    io::Error::other("the file of counts keeps being replaced")
}

#[cfg(test)]
mod tests {
    use super::super::counts::tests::{call, key, rated};
    use super::*;

    fn admits(log: &mut CountsLog, event: &CountEvent) -> bool {
        log.submit(event).unwrap() == CountResult::Admitted
    }

    #[test]
    fn racers_get_exactly_the_ceiling_and_the_rate_while_the_file_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let mut idle = CountsLog::open(folder.path()).unwrap();
        let race = || {
            let (mut log, mut admitted) = (CountsLog::open(folder.path()).unwrap(), [0, 0]);
            for step in 0..2000 {
                admitted[0] += u64::from(admits(&mut log, &call("cmd", 7000, 0)));
                admitted[1] += u64::from(admits(&mut log, &rated(50, 0)));
                if step % 50 == 0 {
                    log.compact().unwrap();
                }
            }
            admitted
        };
        let admitted =
            std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(race)).map(|racer| racer.join().unwrap()));
        assert_eq!([0, 1].map(|limit| admitted.iter().map(|each| each[limit]).sum::<u64>()), [7000, 50]);
        assert!(!admits(&mut idle, &call("cmd", 7000, 0)) && !admits(&mut idle, &rated(50, 0)));
        assert!(admits(&mut idle, &call("cmd", 7001, 0)));
    }

    #[test]
    fn the_file_stays_short_and_refusals_add_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let (mut log, max) = (CountsLog::open(folder.path()).unwrap(), MIN_LINES_TO_COMPACT as u64 + 3);
        assert_eq!((0..max + 1000).filter(|_| admits(&mut log, &call("cmd", max, 0))).count() as u64, max);
        assert!(folder.path().join(FILE_NAME).metadata().unwrap().len() < 1000);
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
        assert_eq!(CountsLog::open(folder.path()).unwrap().counts.used(&key("cmd")), max);
    }

    #[test]
    fn a_cut_line_and_a_missing_snapshot_are_passed_over() {
        let folder = tempfile::tempdir().unwrap();
        let [mut first, mut second] = [(); 2].map(|()| CountsLog::open(folder.path()).unwrap());
        assert!(admits(&mut first, &call("cmd", 3, 0)));
        let gone = Line::ReplacedBy { snapshot: "gone".into(), length: 0, offset: first.offset };
        first.append(&encode(&gone).unwrap()).unwrap();
        first.append(b"\n{\"Event\":{\"Ca").unwrap();
        assert!(admits(&mut second, &call("cmd", 3, 0)) && admits(&mut first, &call("cmd", 3, 0)));
        assert!(!admits(&mut second, &call("cmd", 3, 0)));
    }
}
