//! What the catalogue costs a `run`.

use super::*;

#[test]
fn a_run_compiles_only_the_built_ins_that_it_uses_and_still_withholds_the_keys_of_the_others() {
    let mut setup = service("stripe");
    setup.dir.env.insert("KEYHATCH_LOG".into(), "debug".into());
    setup.dir.env.insert("LINEAR_API_KEY".into(), "an-unused-key".into());
    setup.dir.env.insert("COPY".into(), "an-unused-key".into());
    let script = r#"nh call stripe get_balance >/dev/null && nh call stripe create_refund '{"charge": "ch_1"}'; env"#;
    let output = setup.save().keyhatch(&["run", "--with", "stripe", "--", "bash", "-c", script]).ok();
    let log = output.stderr + &setup.dir.read_all("state");
    let compiled = Vec::from_iter(log.lines().filter(|line| line.contains("compiling a built-in connector")));
    assert!(compiled.len() == 1 && compiled[0].contains("stripe"), "{compiled:?}");
    assert_eq!(received(&setup)[0].target, "/v1/balance");
    assert!(!output.stdout.contains("an-unused-key"), "{}", output.stdout);
}
