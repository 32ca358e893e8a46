//! Input, a line each: an authority, a request's target, a host pattern, a route, and a glob.
#![no_main]

use http::{HeaderMap, Method};
use keyhatch_fuzz::model::host::{HostPattern, Origin, literal_address};
use keyhatch_fuzz::model::notation::Notation;
use keyhatch_fuzz::model::path::{glob_matches, normalize_escapes};
use keyhatch_fuzz::model::request::Request;
use keyhatch_fuzz::model::route::Route;
use keyhatch_fuzz::oracle::{assert_one_reading, decoded_segments};
use url::{Host, Url};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let [authority, target, pattern, route, glob] = text.splitn(5, '\n').collect::<Vec<_>>()[..] else { return };
    assert_eq!(glob_matches(glob, target), plainly_matches(glob.as_bytes(), target.as_bytes()));

    let Some(origin) = Origin::of_authority(text.len().is_multiple_of(2), authority) else { return };
    assert_eq!(Origin::of_authority(origin.tls, &origin.authority()).as_ref(), Some(&origin));
    assert!(origin.pattern().admits(&origin));
    // An address in disguise would be resolved as a name.
    let is_name = matches!(Url::parse(&origin.to_string()).unwrap().host(), Some(Host::Domain(_)));
    assert_eq!(is_name, literal_address(&origin.host).is_none());

    if let Ok(pattern) = HostPattern::parse(pattern) {
        let spelled = pattern.to_string();
        assert_eq!(HostPattern::parse(&spelled).as_ref(), Ok(&pattern));
        let whole = if pattern.port().is_some() { spelled } else { format!("{spelled}:443") };
        let asked = format!("{}:{}", origin.host, origin.port);
        assert_eq!(pattern.admits(&origin), plainly_matches(whole.as_bytes(), asked.as_bytes()));
    }

    let from_guest =
        |target: &str| Request::from_guest(&Method::GET, origin.clone(), target.as_bytes(), &HeaderMap::new());
    let Ok(request) = from_guest(target) else { return };
    assert_one_reading(&request);
    assert_eq!(from_guest(&request.target()).unwrap(), request);
    let path = normalize_escapes(&request.path);
    assert_eq!((normalize_escapes(&path), decoded_segments(&path)), (path.clone(), decoded_segments(&request.path)));

    if let Ok(route) = Route::parse(route) {
        assert_eq!(Route::parse(&route.to_string()).as_ref(), Ok(&route));
        assert_eq!(route.admits(&Method::GET, &request.path), route.admits(&Method::GET, &path));
    }
});

/// The textbook's way: which starts of `text` the pattern so far can match.
fn plainly_matches(pattern: &[u8], text: &[u8]) -> bool {
    let mut matched = vec![false; text.len() + 1];
    matched[0] = true;
    for wanted in pattern {
        if *wanted == b'*' {
            let first = matched.iter().position(|found| *found).unwrap_or(matched.len());
            matched[first..].fill(true);
        } else {
            matched = [false]
                .into_iter()
                .chain(text.iter().zip(matched).map(|(byte, so_far)| so_far && byte == wanted))
                .collect();
        }
    }
    matched[text.len()]
}
