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
        Output::of(&mut self.world.site.command("bash", &["-ec", script]), "").ok().stdout.trim().into()
    }

    /// `pack` is a script that prints what follows the commands.
    fn push(&self, pack: &str) -> Answer {
        let command = format!("{} {} refs/heads/work\0 report-status", "0".repeat(self.head.len()), self.head);
        self.world.site.write("body", format!("{:04x}{command}0000", command.len() + 4));
        self.shell(&format!("({pack}) >>body"));
        curl(&self.world, &["--data-binary", "@body", URL])
    }

    fn approve(&self, held: Answer, run: bool) -> Value {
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
            (other_commit, "no approved commit leads to"),
            (&*format!("{WHOLE}; echo private"), "belong to no object"),
            (&*format!("{WHOLE}; {WITH_STRAY}"), "belong to no object"),
            ("printf 'HEAD\\n^HEAD~\\n' | git pack-objects -q --revs --thin --stdout", "--no-thin"),
        ] {
            assert_holds(&repository.push(pack).refused(400, "bad_request"), said);
        }
        repository.world.upstream.assert_untouched();

        repository.push(&format!("{WHOLE} --delta-base-offset")).ok();
        let seen = repository.world.upstream.seen();
        assert!(seen.len() == 1 && seen[0].body == std::fs::read(repository.world.site.path("body")).unwrap());
    }
}

#[test]
fn the_gateway_checks_a_pack_that_it_sends_in_the_guests_place() {
    let repository = Repository::new("sha1", 100);
    let approval = repository.approve(repository.push(WITH_STRAY), true);
    assert_eq!(json!([approval["state"], approval["result"]["outcome"]]), json!(["approved", "bad_request"]));
    repository.world.upstream.assert_untouched();
    repository.push(WHOLE).ok();
}

#[test]
fn only_a_push_that_needs_approval_is_asked_not_to_be_thin() {
    let mut world = Repository::new("sha1", 0).world;
    const START: &str = "001f# service=git-receive-pack\n0000";
    world.upstream.answer(|_| {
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
