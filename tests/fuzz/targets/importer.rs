//! Input: a Swagger or OpenAPI description.
#![no_main]

use keyhatch_fuzz::config::Document;
use keyhatch_fuzz::connector::openapi::{ImportOptions, import, to_yaml};
use keyhatch_fuzz::mutate;
use keyhatch_fuzz::oracle::{assert_safe_to_print, check};
use serde_json::Value;

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate::document(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some(description) = mutate::read(data) else { return };
    let import = match import(&description, &ImportOptions { id: "api".into(), ..ImportOptions::default() }) {
        Ok(import) => import,
        Err(message) => return assert_safe_to_print(&message),
    };
    import.notes.iter().for_each(|note| assert_safe_to_print(&note.to_string()));
    let Some(declaration) = import.declaration else { return };
    let Ok(yaml) = to_yaml(&declaration) else { return };
    assert_safe_to_print(&yaml);

    let connector = check(&yaml).unwrap_or_else(|faults| panic!("{yaml}\n{faults:?}"));
    assert_eq!(connector.tools.len(), import.imported);
    assert_eq!(Document::parse("output", &yaml).unwrap().into_typed::<Value>().unwrap(), declaration, "{yaml}");
    for tool in connector.tools.values() {
        tool.validate_args(&mut tool.example_args().into()).ok();
    }
});
