//! Which pushes are routine, and what an approver is shown of the rest. Real git talks to `git http-backend`.

use super::*;

/// `save PATH TEXT` commits a file. `upstream COMMAND` runs in a colleague's clone, which needs no gateway.
const SHELL: &str = r#"
    export GIT_AUTHOR_NAME=Ada GIT_AUTHOR_EMAIL=ada@api.test GIT_COMMITTER_NAME=Ada GIT_COMMITTER_EMAIL=ada@api.test
    export GIT_SSL_CAINFO=$SSL_CERT_FILE CI=.github/workflows URL=https://api.test/web.git
    save() { mkdir -p "$(dirname "$1")"; echo "$2" >>"$1"; git add -A; git commit -qm "$2"; }
    upstream() { (cd ~/colleague; eval "$1"); }
    [ ! -d work ] || cd work"#;
/// The workflow changes in the first and third of four commits.
const HISTORY: &str = "save $CI/ci.yml First; seq 9 >text; save text Second; save $CI/ci.yml Third; save other Fourth";

struct Remote {
    world: World,
}

impl Remote {
    fn new() -> Self {
        Self::with("", true)
    }

    fn with(init_flags: &str, can_filter: bool) -> Self {
        let remote = Self::empty(init_flags, can_filter);
        remote.shell(&format!("upstream '{HISTORY}; git push -q origin main'; git clone -q $URL work"));
        remote
    }

    fn empty(init_flags: &str, can_filter: bool) -> Self {
        let mut setup = Setup::new();
        setup.dir.env.insert("KEYHATCH_LOG".into(), "info".into());
        setup.connector["targets"] = json!({"repository": {"value": "{repo}"}});
        let tool = |service: &str| {
            let input = json!({"properties": {"repo": {"type": "string"}}});
            json!({"name": service, "method": "POST", "url": "https://api.test/{repo}.git", "git": service, "input": input})
        };
        let mut push = tool("push");
        push["routine"] = json!({"protected_paths": [".github/workflows"]});
        push["input"]["properties"]["push_options"] = json!({"type": "array"});
        setup.connector["tools"] = json!([tool("fetch"), push]);
        setup.grant()["autonomous"] = "targets".into();
        let root = setup.dir.path("server");
        setup.upstream.respond(move |request| git_backend(&root, request));
        let mut remote = Self { world: setup.start() };
        remote.world.token = World::token(json!({"targets": ["api:web"]}));
        // The version is what a guest's variables ask for.
        remote.shell(&format!(
            "git config --global http.version HTTP/1.1
            git init -q --bare -b main {init_flags} server/web.git; git init -q -b main {init_flags} colleague
            git -C colleague remote add origin ~/server/web.git; cd server/web.git
            git config uploadpack.allowFilter {can_filter}; git config receive.advertisePushOptions true"
        ));
        remote
    }

    fn run(&self, script: &str) -> Output {
        Output::of(&mut guest(&self.world, "bash", &["-ec", &format!("{SHELL}\n{script}")]), "")
    }

    #[track_caller]
    fn shell(&self, script: &str) -> String {
        self.run(script).ok().stdout.trim().into()
    }

    /// Every ref and object that the server has.
    fn contents(&self) -> String {
        self.shell("cd ~/server/web.git; git for-each-ref; git cat-file --batch-all-objects --batch-check")
    }

    fn pending(&self) -> Vec<Value> {
        self.world.dir.keyhatch(&["approval", "list", "--json"]).ok().json().as_array().unwrap().clone()
    }

    /// Pushes what `prepare` leaves at HEAD.
    #[track_caller]
    fn assert_routine(&self, prepare: &str, branch: &str) {
        let pushed = self.run(&format!("{prepare}\ngit push -q origin HEAD:refs/heads/{branch}; git rev-parse HEAD"));
        assert!(pushed.code == 0, "{prepare}: {pushed:?} {:#}", json!(self.pending()));
        assert_eq!(self.shell(&format!("git -C ~/server/web.git rev-parse refs/heads/{branch}")), pushed.stdout.trim());
    }

    /// Returns the approval of a push that the server did not get.
    #[track_caller]
    fn held(&self, prepare: &str, push: &str) -> Value {
        self.shell(prepare);
        let (before, seen) = (self.contents(), self.world.upstream.requests().len());
        let said = self.run(&format!("git push {push}")).stderr;
        assert!(said.contains("approval_pending"), "{prepare}; git push {push}: {said}");
        assert_eq!(self.contents(), before);
        // Before a large push, git sends a request that holds only a flush.
        let is_push = |sent: &ReceivedRequest| sent.target.ends_with("/git-receive-pack") && sent.body.len() > 4;
        assert!(!self.world.upstream.requests()[seen..].iter().any(is_push));
        let id = said[said.find("apr_").unwrap()..].split(|c: char| c != '_' && !c.is_alphanumeric()).next().unwrap();
        self.world.gateway.api(&format!("GET /api/approvals/{id}"), Value::Null).ok().json()
    }

    /// Returns the summary.
    #[track_caller]
    fn assert_waits(&self, prepare: &str, push: &str, reason: &str) -> Value {
        let summary = self.held(prepare, push)["push"].take();
        assert!(summary["not_routine"].to_string().contains(reason), "{prepare}; git push {push}: {summary:#}");
        summary
    }
}

const FROM_MAIN: &str = "git checkout -qf --detach origin/main";
const TO_WORK: &str = "origin HEAD:refs/heads/work";

#[test]
fn everyday_pushes_are_routine() {
    for (flags, can_filter) in [("", true), ("", false), ("--object-format=sha256", true)] {
        let remote = Remote::with(flags, can_filter);
        remote.assert_routine("", "empty");
        remote.assert_routine("git checkout -q origin/main~2", "older-and-empty");
        remote.assert_routine("git checkout -q origin/main~3; save src/a One; save .github/CODEOWNERS Two", "work");
        remote.assert_routine("save src/a Three", "work");
        remote.assert_routine("git merge -q --no-edit origin/main", "work");
        remote.assert_routine("git revert --no-edit HEAD~ >&2; git push -q origin HEAD:empty", "work");
        // Each side has changed a workflow of its own.
        let both = "upstream 'save $CI/ci.yml Fifth; git push -q origin main; git fetch -q; git checkout -q work
            save $CI/lint.yml Lint; git push -q origin work; git checkout -q main'";
        remote.assert_routine(&format!("{both}; git fetch -q; git merge -q origin/work"), "copy");
        remote.assert_routine("git merge -q --no-edit origin/main", "work");
        assert_eq!(remote.pending(), [] as [Value; 0]);
    }
}

#[test]
fn a_push_is_routine_from_a_clone_that_is_stale_or_shallow() {
    let remote = Remote::new();
    // Git knows none of the server's tips, and so sends the whole history with its workflow changes.
    let move_on = "upstream 'save $CI/ci.yml More; git push -q origin main'";
    remote.assert_routine(&format!("{move_on}; save a One"), "stale");
    let shallow = "cd; rm -rf work; git clone -q --depth 1 $URL work; cd work";
    remote.assert_routine(&format!("{shallow}; save a Two"), "shallow");
    remote.assert_routine(&format!("{shallow}; {move_on}; save a Three"), "both");
    let tag = "upstream 'git checkout -q --detach; save $CI/ci.yml Release; git tag -am Tag v1; git push -q origin v1'";
    remote.assert_routine(&format!("{tag}; git fetch -q origin tag v1; git checkout -q v1; save a Four"), "fix");
    remote.assert_routine("head -c 2M /dev/urandom >large; save a Large", "fix");
}

#[test]
fn only_adding_to_an_ordinary_branch_is_routine() {
    let remote = Remote::new();
    remote.assert_routine("save a One", "work");
    remote.shell("upstream 'git tag v0; git push -q origin v0'");
    remote.shell("git -C ~/server/web.git symbolic-ref refs/heads/trunk refs/heads/main; save a Two");
    for (push, reason, change) in [
        ("origin HEAD:main", "`refs/heads/main` is the default branch", "fast_forward"),
        ("origin HEAD:refs/heads/MAIN", "is the default branch", "create"),
        ("origin HEAD:work HEAD:refs/tags/v1", "`refs/tags/v1` is not a branch", "fast_forward"),
        ("origin HEAD:refs/notes/a", "is not a branch", "create"),
        ("origin :work", "it deletes `refs/heads/work`", "delete"),
        ("origin +HEAD~2:work", "it forces `refs/heads/work`", "force"),
        ("-o repo.private=false origin HEAD:work", "push options", "fast_forward"),
        ("origin HEAD:refs/heads/trunk", "another ref", "fast_forward"),
        ("origin HEAD:refs/heads/v0", "another ref", "create"),
        ("origin HEAD:refs/heads/WORK", "another ref", "create"),
        ("origin HEAD:refs/heads/refs/heads/main", "another ref", "create"),
    ] {
        assert_eq!(remote.assert_waits("", push, reason)["refs"][0]["change"], change, "{push}");
    }
    remote.assert_waits(&format!("{FROM_MAIN}; save a Other"), "origin +HEAD:work", "it forces");
    // The upstream says which branch is the default.
    remote.shell("git -C ~/server/web.git symbolic-ref HEAD refs/heads/work");
    remote.assert_waits("git checkout -q origin/work; save a Three", TO_WORK, "is the default branch");
    remote.assert_routine("", "main");
}

#[test]
fn no_commit_of_a_routine_push_changes_a_workflow() {
    let remote = Remote::new();
    let submodule = "git rm -qr .github; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),.github";
    let merge_of = |tree: &str| format!("git checkout -q $(git commit-tree -m Merge -p HEAD -p $side {tree}^{{tree}})");
    for prepare in [
        "save $CI/ci.yml Changed",
        "save $CI/deep/new.yml Added; save a Later",
        "save $CI/new.yml Added; git revert --no-edit HEAD",
        "git rm -qr .github; git commit -qm Removed",
        "chmod +x $CI/ci.yml; git commit -qam Mode",
        "save .GitHub/Workflows/new.yml Case",
        "git mv .github ci; ln -s ci .github; save a Link",
        "git mv $CI ci; mkdir -p .github; ln -s ../ci $CI; save a Link",
        &format!("{submodule}; git commit -qm Submodule"),
        "git checkout -q --orphan fresh; git commit -qm Root",
        // In the merge itself, and on its second side.
        "git checkout -q HEAD~2; save a One; git merge -q --no-commit origin/main; save $CI/ci.yml Merge",
        "save $CI/new.yml Side; side=$(git rev-parse HEAD); git checkout -q HEAD~; git merge -q --no-ff --no-edit $side",
        // A merge that brings an old version back, whichever parent comes first.
        &format!("side=HEAD~2; {}", merge_of("$side")),
        &format!("side=origin/main; git checkout -q HEAD~2; {}", merge_of("HEAD")),
    ] {
        remote.assert_waits(&format!("{FROM_MAIN}; {prepare}"), TO_WORK, "changes the protected path");
    }
    let linked = "upstream 'save ci.yml Real; ln -s ../../ci.yml $CI/link.yml; save a Link; git push -q origin main'";
    remote.assert_waits(&format!("{linked}; git fetch -q; {FROM_MAIN}; save ci.yml Changed"), TO_WORK, "is a symlink");
}

#[test]
fn a_tree_that_git_would_not_write_is_not_routine() {
    let remote = Remote::new();
    // Appends a folder with the name `$1` to the tree `$2`. That folder holds a workflow.
    let append = r#"save $CI/new.yml Added; bytes=$(git rev-parse HEAD:.github | sed 's/../\\x&/g'); git reset -q --hard HEAD~
        append() { (git cat-file tree $2; printf "40000 $1\0$bytes") | git hash-object -t tree -w --literally --stdin; }"#;
    for tree in [
        "append .github HEAD^{tree}",
        "append x/../.github HEAD^{tree}",
        r#"(git ls-tree HEAD; printf '40000 tree %s\tsub\n' $(append .. $(git mktree </dev/null))) | git mktree"#,
    ] {
        let prepare = format!("{append}\ngit update-ref refs/heads/odd $(git commit-tree -m Odd -p HEAD $({tree}))");
        remote.assert_waits(&prepare, "origin odd", "entries that git would not write");
    }
}

#[test]
fn a_commit_that_only_a_pull_request_brought_is_not_routine() {
    let remote = Remote::new();
    remote.assert_routine("", "work");
    remote.shell(
        "upstream 'save $CI/ci.yml Theirs; save a Harmless; git push -q origin HEAD:refs/pull/1/head'
        git fetch -q origin refs/pull/1/head; git checkout -q FETCH_HEAD",
    );
    remote.assert_waits("", "origin HEAD:refs/heads/new", "from a fork");
    remote.assert_waits("", TO_WORK, "from a fork");
    let summary = remote.assert_waits("save a Ours", TO_WORK, "from a fork");
    assert_eq!(summary["refs"][0]["commit_count"], 3);
    assert_contains(summary["refs"][0]["diff"].as_str().unwrap(), "+Theirs");
    // Git follows a parent whose id is in capitals.
    let capitals = r"who='A <a@api.test> 1 +0000'; ids=$(git rev-parse origin/main^{tree} origin/main; git rev-parse HEAD~ | tr a-f A-F)
        printf 'tree %s\nparent %s\nparent %s\nauthor %s\ncommitter %s\n\nMerge\n' $ids ";
    let capitals = format!(r#"{capitals} "$who" "$who" | git hash-object -t commit -w --literally --stdin >../merge"#);
    remote.assert_waits(&capitals, "origin $(cat ../merge):refs/heads/new", "from a fork");
    // Now the pack holds those commits, and the server has them too.
    let hide = "git -C ~/server/web.git config receive.hideRefs refs/pull";
    remote.assert_waits(hide, "origin HEAD:refs/heads/new", "changes the protected path");
}

#[test]
fn the_first_push_to_a_repository_is_to_its_default_branch() {
    let remote = Remote::empty("", true);
    let prepare = "git init -q work; cd work; git remote add origin $URL; save a One";
    let approval = remote.held(prepare, TO_WORK);
    let shown = &approval["push"]["refs"][0];
    assert_eq!(approval["push"]["not_routine"], json!(["`refs/heads/work` is the default branch"]));
    assert_eq!(json!([shown["base"], shown["commit_count"], shown["files"][0]["added"]]), json!([null, 1, 1]));
    let approve = format!("POST /api/approvals/{}/approve", approval["id"].as_str().unwrap());
    remote.world.gateway.api(&approve, json!({})).ok();
    remote.assert_routine("", "work");
}

#[test]
fn a_push_that_cannot_be_read_says_so_and_waits() {
    let remote = Remote::new();
    remote.shell("save a One");
    type Fault = fn(&ReceivedRequest) -> Option<Reply>;
    let faults: [(Fault, &str); 5] = [
        (|_| Some(Reply::new(503, "")), "503"),
        (|_| Some(Reply::hang_up()), "could not be read in full"),
        (|_| Some(Reply::new(200, "001e# service=git-upload-pack\n00000000")), "version 2"),
        (|sent| sent.text().contains("done").then(|| Reply::new(200, "0000")), "does not follow git's protocol"),
        (|sent| sent.text().contains("done").then(|| Reply::new(200, "000cERR busy")), "busy"),
    ];
    for (number, (fault, reason)) in faults.into_iter().enumerate() {
        let root = remote.world.dir.path("server");
        remote.world.upstream.respond(move |sent| {
            let failed = sent.target.contains("git-upload-pack").then(|| fault(sent)).flatten();
            failed.unwrap_or_else(|| git_backend(&root, sent))
        });
        let summary = remote.assert_waits("", &format!("origin HEAD:refs/heads/try-{number}"), reason);
        assert_eq!(summary["refs"][0]["commits"][0]["subject"], "One");
    }

    let remote = Remote::new();
    let many = r#"for n in $(seq 2001); do
            printf 'commit refs/heads/many\ncommitter A <a@api.test> %s +0000\ndata 0\n' $n
            [ $n != 1 ] || echo from origin/main
        done | git fast-import --quiet"#;
    remote.assert_waits(many, "origin many", "more than 2,000 commits");
}

#[test]
fn an_approver_sees_commits_files_and_diff_and_the_guest_sees_nothing_that_was_fetched() {
    let remote = Remote::new();
    let prepare = r"save key Leak; git rm -q key other; sed -i s/5/five/ text; printf '\0' >image; seq 40000 >long
        ln -s text link; git add -A; git commit -qm 'Tidy up' -m Details";
    let summary = remote.assert_waits(prepare, "origin main", "default branch");
    let (shown, base) = (&summary["refs"][0], remote.shell("git rev-parse origin/main"));
    let head = json!({"id": remote.shell("git rev-parse HEAD"), "author": "Ada <ada@api.test>", "committer": null,
        "subject": "Tidy up", "body": "Details"});
    assert_eq!(json!([shown["commits"][0], shown["commit_count"], shown["base"]]), json!([head, 2, base]));
    let row = |file: &Value| json!([file["path"], file["change"], file["content"], file["added"], file["removed"]]);
    let files = json!([
        ["image", "added", "binary", 0, 0],
        ["link", "added", "symlink", 1, 0],
        ["long", "added", "text", 40000, 0],
        ["other", "deleted", "text", 0, 1],
        ["text", "modified", "text", 1, 1],
    ]);
    assert_eq!(shown["files"].as_array().unwrap().iter().map(row).collect::<Value>(), files);
    let diff = shown["diff"].as_str().unwrap();
    assert_contains(diff, "--- a/text\n+++ b/text\n@@ -2,7 +2,7 @@\n 2\n 3\n 4\n-5\n+five\n 6\n");
    assert!(diff.len() < 70_000 && diff.contains("-Fourth"));
    assert_contains(&summary["left_out"].to_string(), "lines of the diff of `long`");
    assert_contains(&summary["left_out"].to_string(), "`image`: it is binary");
    assert_contains(&summary["left_out"].to_string(), "earlier commits also send versions of `key`");

    let said = remote.run("git push origin main").stderr;
    assert!(said.contains("approval_pending") && !said.contains("Fourth"), "{said}");
    let is_lookup = |record: &&Value| record["resource"]["lookup_for"].is_string();
    let is_own = |sent: &&ReceivedRequest| sent.header("user-agent") == Some("git/keyhatch");
    let sent = remote.world.upstream.requests().iter().filter(is_own).count();
    eventually("a record of each lookup", || {
        (sent > 0 && remote.world.records_now().iter().filter(is_lookup).count() == sent).then_some(())
    });
}

#[test]
fn only_a_guest_that_could_fetch_is_told_why_its_push_is_not_routine() {
    let mut remote = Remote::new();
    remote.shell("save $CI/ci.yml Changed");
    let said = |remote: &Remote| remote.run(&format!("git push {TO_WORK}")).stderr;
    assert_contains(&said(&remote), "changes the protected path `.github/workflows/ci.yml`");
    remote.world.grant()["tools"] = json!(["push"]);
    remote.world.reload();
    let said = said(&remote);
    assert!(said.contains("approval_pending") && !said.contains("ci.yml"), "{said}");
}

#[test]
fn a_forced_push_names_the_commits_that_are_lost() {
    let remote = Remote::new();
    remote.assert_routine("save a One", "work");
    let shown = remote.held("git commit -q --amend -m Reworded", "origin +HEAD:work")["description"].take();
    let lost = shown["content"].as_array().unwrap().iter().find(|field| field["name"] == "lost commits").unwrap();
    assert_eq!(
        lost["value"],
        remote.shell("git log -1 --abbrev=12 --format='%h One (Ada <ada@api.test>)' origin/work")
    );
    assert_eq!(json!([shown["left_out"], shown["read_before"][0]["tools"]["list of refs"]]), json!([[], 2]));
}

#[test]
fn an_approver_who_sends_a_push_too_late_is_told_why_it_failed() {
    let remote = Remote::new();
    let approval = remote.held("save a One", "origin HEAD:main");
    let id = approval["id"].as_str().unwrap();
    remote.shell("upstream 'save b Moved; git push -q origin main'");
    let said = remote.world.dir.keyhatch(&["approval", "approve", id, "--run"]).stderr;
    assert!(said.contains("the upstream rejected it") && said.contains("refs/heads/main"), "{said}");
    let shown = remote.world.dir.keyhatch(&["approval", "show", id]).ok().stdout;
    assert!(shown.contains("result: upstream_error (200)\n  │ ") && shown.contains("refs/heads/main"), "{shown}");
}

#[test]
#[ignore = "needs Python"]
fn the_reason_for_a_push_stands_just_above_the_question() {
    let remote = Remote::new();
    remote.held("save $CI/ci.yml Changed", TO_WORK);
    let (_terminal, mut keys) = crate::admin::on_terminal(&remote.world, &["approval", "list", "--follow"]);
    let see = |text: &str| eventually(text, || remote.world.dir.read("screen").contains(text).then_some(()));
    see("`.github/workflows/ci.yml`\r\n  The guest has stopped waiting.\r\nAllow api.push?");
    std::io::Write::write_all(&mut keys, b"c\n").unwrap();
    see("That answer is not offered");
}

#[test]
fn all_that_a_push_sends_is_shown_or_said_to_be_left_out() {
    let remote = Remote::new();
    let shown = |prepare: &str, push: &str| {
        let approval = remote.held(&format!("{FROM_MAIN}; {prepare}"), push);
        let full = remote.world.dir.keyhatch(&["approval", "show", approval["id"].as_str().unwrap()]).ok().stdout;
        assert!(full.contains("exact arguments") && !full.contains("exact body"), "{full}");
        full
    };
    let commit = "git commit -q --allow-empty -m One";
    let rewrite = |edit: &str| {
        format!(
            "{commit}; git checkout -q $(git cat-file commit HEAD | sed '{edit}' | git hash-object -t commit -w --literally --stdin)"
        )
    };
    let empty_folder = r"tree=$( (git ls-tree HEAD; printf '040000 tree %s\tprivate\n' $(git mktree </dev/null)) | git mktree)
        git checkout -q $(git commit-tree -m One -p HEAD $tree)";
    for (prepare, said, is_whole) in [
        (&*format!("{commit} -m private"), "(Ada <ada@api.test>)\n  │       private\n", true),
        (&*format!("GIT_COMMITTER_NAME=private {commit}"), "committed by private <ada@api.test>", true),
        (&*rewrite("s/^author .*/author private/"), "One (private, committed by", true),
        (empty_folder, " private/", true),
        (&*rewrite("/^committer/a note private"), "12 bytes of its commits and tags", false),
        (&*format!("{commit} -m $(printf %09000d 0)"), "808 bytes of its commits and tags", false),
        (r"printf '\377' >latin; save a One", "any bytes of `latin` that are not UTF-8", false),
    ] {
        let full = shown(prepare, "origin HEAD:main");
        assert!(full.contains(said) && full.contains("not shown here") != is_whole, "{prepare}: {full}");
    }
    assert_contains(&shown("git tag -am private v1", "origin v1"), "  │   private\n");
}

#[test]
fn an_answer_for_the_command_covers_only_routine_pushes() {
    let mut remote = Remote::new();
    remote.world.grant()["autonomous"] = false.into();
    remote.world.reload();
    let id = remote.held("save a One", TO_WORK)["id"].take();
    let approve = format!("POST /api/approvals/{}/approve", id.as_str().unwrap());
    remote.world.gateway.api(&approve, json!({"for_command": true})).ok();
    remote.assert_routine("", "work");
    remote.assert_routine("save a Two", "work");
    for (prepare, push) in
        [("", "origin HEAD:main"), ("", "origin +HEAD~:work"), ("", "origin :work"), ("save $CI/ci.yml Three", TO_WORK)]
    {
        assert_eq!(remote.held(prepare, push)["description"]["for_command"], Value::Null, "{push}");
    }
}

#[test]
fn git_can_apply_the_diff_that_is_shown() {
    let remote = Remote::new();
    let prepare = r"seq 60 >lines; printf end >bare; save a One; git push -q origin HEAD:refs/heads/work
        sed -i '1d; 5s/$/a/; 12s/$/b/; 20s/$/c/; 40a more' lines; printf last >>lines; echo >>bare; chmod +x text
        git rm -q other; save new/file Two";
    let summary = remote.assert_waits(prepare, "origin HEAD:refs/tags/v1", "is not a branch");
    remote.world.dir.write("shown.diff", summary["refs"][0]["diff"].as_str().unwrap());
    let hunks =
        |command: &str| remote.shell(&format!("{command} | grep -o '^@@ -[0-9]*,[1-9][0-9]* +[0-9]*,[1-9][0-9]* '"));
    assert_contains(&hunks("cat ../shown.diff"), &hunks("git diff HEAD~ -- lines"));
    let applied = remote.shell("git reset -q --hard HEAD~; git apply --index ../shown.diff; git write-tree");
    assert_eq!(applied, remote.shell("git rev-parse ORIG_HEAD^{tree}"));
}

#[test]
fn under_targets_even_an_autonomous_push_delivers_no_stray_object() {
    let mut remote = Remote::new();
    remote.shell(
        r#"save a One; stray=$(echo private | git hash-object -w --stdin)
        command="$(printf %040d 0) $(git rev-parse HEAD) refs/heads/work"
        printf '%04x%s0000' $((${#command} + 4)) "$command" >../body
        (git rev-list --objects HEAD; echo $stray) | git pack-objects -q --stdout >>../body"#,
    );
    let before = remote.contents();
    for autonomous in [json!(true), json!("targets")] {
        remote.world.grant()["autonomous"] = autonomous;
        remote.world.reload();
        let content_type = "Content-Type: application/x-git-receive-pack-request";
        let args = ["--header", content_type, "--data-binary", "@body", "https://api.test/web.git/git-receive-pack"];
        assert_contains(&curl(&remote.world, &args).refused(400, "bad_request"), "no pushed commit leads to");
        assert_eq!((remote.contents(), remote.pending().len()), (before.clone(), 0));
    }
}

#[test]
fn a_declaration_that_would_protect_nothing_is_an_error() {
    let check = json!([{"tool": "ping", "at": "/a", "is": "b"}]);
    for (git, routine, said) in [
        (json!("push"), json!({"protected_paths": [".github/*"]}), "not the path of a file or a folder"),
        (json!("push"), json!({"protected_paths": ["./ci"]}), "not the path of a file or a folder"),
        (json!("push"), json!({"checks": check}), "takes no checks"),
        (Value::Null, json!({"protected_paths": ["ci"]}), "only a tool with `git: push`"),
    ] {
        let mut setup = Setup::new();
        let url = "https://api.test/web.git";
        setup.add_tool(json!({"name": "push", "method": "POST", "url": url, "git": git, "routine": routine}));
        assert_contains(&setup.save().keyhatch(&["check", "api.json"]).stderr, said);
    }
}
