//! Input: a connector file.
#![no_main]

use keyhatch_fuzz::connector::identify_call;
use keyhatch_fuzz::model::host::any_admits;
use keyhatch_fuzz::mutate;
use keyhatch_fuzz::oracle::{assert_one_reading, assert_well_reported, check};

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate::document(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let connector = match check(text) {
        Ok(connector) => connector,
        Err(faults) => return assert_well_reported(&faults, text),
    };
    connector.to_json();
    for tool in connector.tools.values() {
        assert!(
            tool.origin().map_or(connector.takes_hosts_from_grant(), |origin| any_admits(&connector.hosts, origin))
        );
        let mut args = tool.example_args().into();
        // A declaration's expressions are trusted, and need not end.
        if tool.validate_args(&mut args).is_err() || tool.is_shaped() {
            continue;
        }
        let Ok(request) = tool.compile(&args, &connector.auth, &Default::default()) else { continue };
        assert_one_reading(&request);
        assert!(tool.origin().is_none_or(|origin| *origin == request.origin));
        assert!(!request.headers.keys().any(|name| connector.auth.fills_header(name) || name == "host"));
        connector.lenient_match(&request);
        identify_call(connector.match_url(&request), &request).ok();
    }
});
