//! An approved push delivers only what its commits lead to. Git makes the packs.

use super::*;

const URL: &str = "https://api.test/web.git/git-receive-pack";

struct Repository {
    world: World,
    /// The id of its second and last commit.
    head: String,
}

impl Repository {
    /// Its last commit adds `size` random bytes and changes a file of the first. The blob `stray` is in no commit.
    fn new(format: &str, size: usize) -> Self {
        let mut setup = Setup::new();
        setup.grant()["autonomous"] = json!(false);
        setup.add_tool(json!({"name": "push", "method": "POST", "url": "https://api.test/web.git", "git": "push"}));
        let mut repository = Self { world: setup.start(), head: String::new() };
        repository.head = repository.shell(&format!(
            "git init -q --object-format={format} .; git config user.name A; git config user.email a@api.test
            seq 9000 >text; git add text; git commit -qm One
            echo more >>text; head -c {size} /dev/urandom >data; git add text data; git commit -qm Two
            echo private | git hash-object -w --stdin >stray; git rev-parse HEAD"
        ));
        repository
    }

    fn shell(&self, script: &str) -> String {
        Output::of(&mut self.world.dir.command("bash", &["-ec", script]), "").ok().stdout.trim().into()
    }

    /// `pack` is a script that prints what follows the commands.
    fn push(&self, pack: &str) -> TestResponse {
        let command = format!("{} {} refs/heads/work\0 report-status", "0".repeat(self.head.len()), self.head);
        self.world.dir.write("body", format!("{:04x}{command}0000", command.len() + 4));
        self.shell(&format!("({pack}) >>body"));
        curl(&self.world, &["--data-binary", "@body", URL])
    }

    /// What the upstream got, but for the gateway's lookups.
    fn delivered(&self) -> Vec<ReceivedRequest> {
        self.world.upstream.requests().into_iter().filter(|seen| !seen.target.contains("upload-pack")).collect()
    }

    fn approve(&self, held: TestResponse, run: bool) -> Value {
        held.refused(403, "approval_pending");
        let id = held.json()["error"]["approval_id"].as_str().unwrap().to_string();
        self.world.gateway.api(&format!("POST /api/approvals/{id}/approve"), json!({"run": run})).ok().json()
    }
}

const WHOLE: &str = "echo HEAD | git pack-objects -q --revs --stdout";
const WITH_STRAY: &str = "(git rev-list --objects HEAD; cat stray) | git pack-objects -q --stdout";

#[test]
fn an_approved_push_delivers_nothing_that_its_commits_do_not_lead_to() {
    // In memory, and streamed through a file.
    for (format, size) in [("sha1", 100), ("sha256", 100), ("sha1", 5 << 20)] {
        let repository = Repository::new(format, size);
        repository.approve(repository.push(WHOLE), false);
        let other_commit = "(echo HEAD; git commit-tree -m Other HEAD^{tree}) | git pack-objects -q --revs --stdout";
        for (pack, said) in [
            (WITH_STRAY, &*repository.shell("cat stray")),
            (other_commit, "no pushed commit leads to"),
            (&*format!("{WHOLE}; echo private"), "belong to no object"),
            (&*format!("{WHOLE}; {WITH_STRAY}"), "belong to no object"),
            ("printf 'HEAD\\n^HEAD~\\n' | git pack-objects -q --revs --thin --stdout", "--no-thin"),
        ] {
            assert_contains(&repository.push(pack).refused(400, "bad_request"), said);
        }
        assert!(repository.delivered().is_empty());

        repository.push(&format!("{WHOLE} --delta-base-offset")).ok();
        let seen = repository.delivered();
        assert!(seen.len() == 1 && seen[0].body == std::fs::read(repository.world.dir.path("body")).unwrap());
    }
}

#[test]
fn a_stray_object_is_refused_before_anyone_is_asked() {
    for size in [100, 2 << 20] {
        let repository = Repository::new("sha1", size);
        assert_contains(&repository.push(WITH_STRAY).refused(400, "bad_request"), &repository.shell("cat stray"));
        assert_eq!(repository.world.dir.keyhatch(&["approval", "list", "--all", "--json"]).ok().json(), json!([]));
        repository.world.upstream.assert_untouched();
    }
}

#[test]
fn only_a_push_that_needs_approval_is_asked_not_to_be_thin() {
    let mut world = Repository::new("sha1", 0).world;
    const START: &str = "001f# service=git-receive-pack\n0000";
    world.upstream.respond(|_| {
        let (reply, rest) = Reply::stream();
        [START, "000ca b", "\0cap\n0008c d\n0000"].into_iter().for_each(|piece| rest.send(piece));
        reply
    });
    let refs = |world: &World| curl(world, &["https://api.test/web.git/info/refs?service=git-receive-pack"]).ok().body;
    assert_eq!(refs(&world), format!("{START}0014a b\0cap no-thin\n0008c d\n0000"));
    world.grant()["autonomous"] = json!(true);
    world.reload();
    assert_eq!(refs(&world), format!("{START}000ca b\0cap\n0008c d\n0000"));
}

fn packet(text: &str) -> String {
    format!("{:04x}{text}", text.len() + 4)
}

/// Answers to a push, each with the outcome that it stands for.
fn reports() -> Vec<(String, &'static str)> {
    let plain = |lines: &[&str]| lines.iter().map(|line| packet(line)).collect::<String>() + "0000";
    let banded = |report: &str| {
        let (start, end) = report.split_at(19);
        plain(&["\x02ng is only a word here\n", "\x01", &format!("\x01{start}"), &format!("\x01{end}")])
    };
    let accepted = plain(&["unpack ok\n", "ok refs/heads/work\n"]);
    let rejected = plain(&["unpack ok\n", "ok refs/heads/a\n", "ng refs/heads/work protected\n"]);
    vec![
        (banded(&accepted), "ok"),
        (banded(&rejected), "upstream_error"),
        (accepted, "ok"),
        (rejected, "upstream_error"),
        (banded(&plain(&["unpack index-pack failed\n"])), "upstream_error"),
        (packet("\x03out of memory\n"), "upstream_error"),
    ]
}

fn respond_with(world: &World, report: &str, is_streamed: bool) {
    let report = report.to_string();
    world.upstream.respond(move |_| {
        if !is_streamed {
            return Reply::new(200, report.clone());
        }
        let (reply, rest) = Reply::stream();
        report.as_bytes().chunks(7).for_each(|piece| rest.send(piece.to_vec()));
        reply
    });
}

fn autonomous() -> Repository {
    let mut repository = Repository::new("sha1", 0);
    repository.world.grant()["autonomous"] = json!(true);
    repository.world.reload();
    repository
}

#[test]
fn a_push_is_recorded_by_its_report_which_git_gets_unchanged() {
    let (repository, mut count) = (autonomous(), 0);
    for (report, outcome) in reports() {
        for is_streamed in [false, true] {
            respond_with(&repository.world, &report, is_streamed);
            assert_eq!(repository.push(WHOLE).ok().body, report);
            count += 1;
            assert_eq!(repository.world.records(count)[count - 1]["outcome"], outcome, "{report:?} {is_streamed}");
        }
    }
}

#[test]
fn an_approval_s_result_is_the_report_s_whoever_sends_the_push() {
    for (report, outcome) in &reports()[..2] {
        for run in [false, true] {
            let repository = Repository::new("sha1", 0);
            respond_with(&repository.world, report, true);
            let approval = repository.approve(repository.push(WHOLE), run);
            if !run {
                repository.push(WHOLE).ok();
            }
            let path = format!("GET /api/approvals/{}", approval["id"].as_str().unwrap());
            let result = eventually("the result", || {
                repository.world.gateway.api(&path, Value::Null).ok().json()["result"]["outcome"]
                    .as_str()
                    .map(String::from)
            });
            assert_eq!(result, *outcome, "{run}");
            // Each push of the guest's has one lookup, which this upstream cannot answer.
            let records = repository.world.records(if run { 3 } else { 4 });
            assert_eq!(records.iter().rfind(|call| call["mutating"] == true).unwrap()["outcome"], *outcome, "{run}");
        }
    }
}

#[test]
fn the_cause_of_a_rejected_push_holds_no_secret() {
    let repository = Repository::new("sha1", 0);
    respond_with(&repository.world, &(packet(&format!("ng refs/heads/work bad key {SECRET}\n")) + "0000"), true);
    let approval = repository.approve(repository.push(WHOLE), true);
    assert_eq!(approval["result"]["message"], format!("refs/heads/work bad key {}", "*".repeat(SECRET.len())));
}

#[test]
fn progress_and_keep_alive_packets_reach_git_before_the_report() {
    let repository = autonomous();
    let world = &repository.world;
    repository.push(WHOLE).ok();
    let rest = world.upstream.respond_stream(&[]);
    let mut git = guest(world, "curl", &["--silent", "--no-buffer", "--data-binary", "@body", URL]);
    let (mut git, mut sent) = (world.dir.spawn(&mut git, "git.log"), String::new());
    for piece in [packet("\x01"), packet("\x02Checking\r"), packet("\x01")] {
        sent += &piece;
        rest.send(piece);
        eventually("the packet", || (world.dir.read("git.log") == sent).then_some(()));
    }
    rest.send(reports()[1].0.clone());
    drop(rest);
    assert!(git.0.wait().unwrap().success());
    assert_eq!(world.records(2)[1]["outcome"], "upstream_error");
}
