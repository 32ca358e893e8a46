//! Steps and invariants that several targets share.

use http::{HeaderMap, HeaderName, HeaderValue, Method};
use url::Url;

use crate::config::{Diagnostic, Document};
use crate::connector::{Connector, Declaration, has_dot_segment};
use crate::model::host::Origin;
use crate::model::problem::Problems;
use crate::model::request::Request;
use crate::model::text::is_hidden;

/// As `keyhatch check` does it.
pub fn check(text: &str) -> Result<Connector, Vec<Diagnostic>> {
    let (mut document, mut problems) = (Document::parse("input", text).map_err(|fault| [fault])?, Problems::default());
    let connector =
        document.deserialize_valid_parts::<Declaration>().map(|declared| Connector::build(declared, &mut problems));
    let is_sound = problems.0.is_empty();
    let faults = document.diagnose(problems);
    assert!(!faults.is_empty() || is_sound && connector.is_some(), "a fault went unreported");
    connector.filter(|_| faults.is_empty()).ok_or(faults)
}

/// Each fault must point into `text`, and be safe on a terminal.
pub fn assert_well_reported(faults: &[Diagnostic], text: &str) {
    assert!(!faults.is_empty());
    for fault in faults {
        assert!(fault.line as usize <= text.split(['\n', '\r']).count() + 1, "{fault}");
        assert_safe_to_print(&fault.to_string());
    }
}

/// A guest's request, from `METHOD TARGET`, header lines, an empty line and the body. Lines end in `\n`.
pub fn guest_request(host: &str, bytes: &[u8]) -> Option<Request> {
    let end = memchr::memmem::find(bytes, b"\n\n")?;
    let mut lines = str::from_utf8(&bytes[..end]).ok()?.split('\n');
    let (method, target) = lines.next()?.split_once(' ')?;
    let mut headers = HeaderMap::new();
    for line in lines {
        let (name, value) = line.split_once(':')?;
        headers.append(HeaderName::try_from(name).ok()?, HeaderValue::try_from(value.trim()).ok()?);
    }
    let (method, origin) = (Method::try_from(method).ok()?, Origin::of_authority(true, host)?);
    let head = Request::from_guest(&method, origin, target.as_bytes(), &headers).ok()?;
    Some(Request { body: bytes[end + 2..].to_vec().into(), ..head })
}

/// A server that reads URLs as browsers do must find the host and the segments that were checked.
pub fn assert_one_reading(request: &Request) {
    let url = request.url();
    assert!(url.bytes().all(|byte| byte.is_ascii_graphic()), "{url:?}");
    assert!(request.path.starts_with('/') && !has_dot_segment(&request.path), "{url}");
    let parsed = Url::parse(&url).unwrap_or_else(|error| panic!("{url}: {error}"));
    assert_eq!((Origin::of(&parsed).as_ref(), parsed.fragment()), (Ok(&request.origin), None), "{url}");
    assert_eq!(decoded_segments(parsed.path()), decoded_segments(&request.path), "{url}");
}

pub fn decoded_segments(path: &str) -> Vec<Vec<u8>> {
    path.split('/').skip(1).map(|segment| percent_encoding::percent_decode_str(segment).collect()).collect()
}

pub fn assert_safe_to_print(text: &str) {
    assert!(!text.contains(|c| c != '\n' && is_hidden(c)), "{text:?}");
}
