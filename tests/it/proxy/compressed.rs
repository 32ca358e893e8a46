//! A compressed body is checked, and sent, as what it decompresses to.

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};

use super::*;

fn compress(encoding: &str, plain: &[u8]) -> Vec<u8> {
    match encoding {
        "gzip" => {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(plain).and_then(|()| encoder.finish()).unwrap()
        }
        "deflate" => {
            let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(plain).and_then(|()| encoder.finish()).unwrap()
        }
        "br" => {
            let mut packed = Vec::new();
            brotli::CompressorReader::new(plain, 4096, 5, 22).read_to_end(&mut packed).unwrap();
            packed
        }
        _ => zstd::encode_all(plain, 1).unwrap(),
    }
}

fn send(world: &World, url: &str, encoding: &str, body: &[u8]) -> TestResponse {
    let file = format!("@{}", world.dir.write("body", body).display());
    curl(world, &["-H", &format!("Content-Encoding: {encoding}"), "--json", &file, url])
}

#[test]
fn a_compressed_body_is_sent_as_it_was_checked() {
    let mut setup = Setup::new();
    setup.grant()["tools"] = json!([{"name": "create_ticket", "where": {"title": "Good*"}}]);
    let world = setup.start();
    let (good, bad) = (br#"{"title": "Good"}"#, br#"{"title": "Bad"}"#);
    for encoding in ["gzip", "deflate", "br", "zstd"] {
        send(&world, TICKETS, encoding, &compress(encoding, bad)).refused(403, "constraint");
        let whole = compress(encoding, good);
        send(&world, TICKETS, encoding, &whole[..whole.len() - 3]).refused(400, "bad_request");
    }
    send(&world, TICKETS, "gzip", &[compress("gzip", good), compress("gzip", bad)].concat())
        .refused(422, "invalid_args");
    send(&world, TICKETS, "gzip, gzip", &compress("gzip", &compress("gzip", good))).refused(400, "bad_request");
    send(&world, TICKETS, "compress", good).refused(400, "bad_request");
    world.upstream.assert_untouched();

    for encoding in ["gzip", "deflate", "br", "zstd"] {
        send(&world, TICKETS, &encoding.to_uppercase(), &compress(encoding, good)).ok();
        let seen = world.upstream.last();
        assert_eq!((&seen.body[..], seen.header("content-encoding")), (&good[..], None));
    }
}

#[test]
fn a_compressed_body_is_held_to_the_limits_of_size_and_memory() {
    let title = |bytes: usize| json!({"title": "a".repeat(bytes)}).to_string().into_bytes();
    let mut setup = Setup::new();
    setup.config["limits"] = json!({"max_args_bytes": "1MiB", "max_buffered_bytes": "8MiB"});
    let world = setup.start();
    send(&world, TICKETS, "gzip", &compress("gzip", &title(2 << 20))).refused(413, "too_large");
    // The decoder's window alone is more than the workspace may use.
    let response = send(&world, TICKETS, "zstd", &compress("zstd", &title(9)));
    assert_contains(&response.body, "memory");
    world.upstream.assert_untouched();
    send(&world, TICKETS, "gzip", &compress("gzip", &title(200_000))).ok();
}

#[test]
fn a_body_that_no_tool_parses_stays_compressed() {
    let mut setup = Setup::new();
    setup.grant()["routes"] = json!(["POST /files/*"]);
    let (world, packed) = (setup.start(), compress("gzip", b"A file."));
    send(&world, "https://api.test/files/a", "gzip", &packed).ok();
    let seen = world.upstream.last();
    assert_eq!((&seen.body[..], seen.header("content-encoding")), (&packed[..], Some("gzip")));
}
