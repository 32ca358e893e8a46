//! The examples in the manual.

use super::*;

fn examples(page: &str) -> Vec<String> {
    let page = std::fs::read_to_string(repository().join("docs").join(page)).unwrap();
    page.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap().into()).collect()
}

#[test]
fn the_manuals_configurations_and_connectors_pass_check() {
    for page in
        ["hosting/credentials.md", "connectors/built-in.md", "connectors/host-fields.md", "connectors/shaping.md"]
    {
        assert!(!examples(page).is_empty(), "{page}");
        for example in examples(page) {
            let dir = TestDir::new();
            dir.write("example.yaml", &example);
            assert_eq!(dir.keyhatch(&["check", "--json", "example.yaml"]).json()["errors"], json!([]), "{example}");
        }
    }
}
