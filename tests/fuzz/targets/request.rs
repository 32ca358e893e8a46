//! Input: a guest's own request, as `guest_request` takes it, to a connector that has every way of placing a value.
#![no_main]

use std::sync::LazyLock;

use keyhatch_fuzz::connector::{Connector, identify_call};
use keyhatch_fuzz::oracle::{assert_one_reading, check, guest_request};

static API: LazyLock<Connector> =
    LazyLock::new(|| check(include_str!("../../../src/connector/tests/every_place.yaml")).unwrap());

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some(mut request) = guest_request("api.example", data) else { return };
    request.drop_credentials(&API.auth);
    API.lenient_match(&request);
    let Ok((tool, mut args)) = identify_call(API.match_url(&request), &request) else { return };
    let Ok(compiled) = tool.validate_args(&mut args).and_then(|()| tool.compile(&args, &API.auth, &Default::default()))
    else {
        return;
    };
    assert_one_reading(&compiled);

    // What was checked is what is sent.
    let Ok(sent) = tool.forward(request, compiled, true) else { return };
    assert_one_reading(&sent);
    assert!(!sent.headers.contains_key("authorization") && !sent.headers.contains_key("cookie"));
    let (again, read) = identify_call(API.match_url(&sent), &sent).unwrap();
    assert_eq!((&again.name, read), (&tool.name, args));
});
