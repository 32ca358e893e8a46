//! The names and types of a multipart body's parts.

use super::*;

fn with_upload(filename: &str) -> Setup {
    let mut setup = Setup::new();
    setup.add_tool(json!({
        "name": "upload", "method": "POST", "url": "https://api.test/upload", "body": "multipart",
        "input": {"properties": {
            "files": {"type": "array", "items": {"type": "string"}},
            "name": {"type": "string", "default": "file", "maxLength": 12},
            "note": {"type": "string"},
        }},
        "params": {"files": {"filename": filename, "encoding": "base64"}},
    }));
    setup.dir.write("data", "bytes");
    setup
}

fn upload(world: &World, parts: &[&str]) -> TestResponse {
    let args = parts.iter().flat_map(|part| ["--form", part]).chain(["https://api.test/upload"]);
    curl(world, &args.collect::<Vec<_>>())
}

/// The file names and types of the last upload, in order.
fn received(world: &World) -> Vec<String> {
    let seen = world.upstream.last();
    let found =
        seen.text().lines().filter_map(|line| line.split_once("filename=").or(line.split_once("Content-Type: ")));
    found.map(|(_, value)| value.trim_matches('"').into()).collect()
}

#[test]
fn each_file_keeps_its_name_and_type() {
    let world = with_upload("{name}").start();
    let (png, pdf) = ("files=@data;filename=x.png;type=image/png", "files=@data;filename=y.pdf;type=application/pdf");
    upload(&world, &[png, pdf, "note={};type=application/json;charset=utf-7"]).ok();
    assert_eq!(received(&world), ["x.png", "image/png", "y.pdf", "application/pdf", "application/json"]);
    upload(&world, &["files=@data;type=text/csv;charset=latin1", "files=@data;type=multipart/mixed;boundary=b"]).ok();
    assert_eq!(received(&world), ["data", "text/csv; charset=latin1", "data", "application/octet-stream"]);

    world.call("upload", json!({"files": ["YQ==", "Yg=="], "name": ["a", "b"]})).ok();
    assert_eq!(received(&world), ["a", "application/octet-stream", "b", "application/octet-stream"]);
    world.call("upload", json!({"files": ["YQ==", "Yg=="], "name": ["a"]})).refused(422, "invalid_args");
}

#[test]
fn every_file_s_name_is_checked() {
    let mut setup = with_upload("{name}");
    setup.grant()["where"] = json!({"name": "*.png"});
    let world = setup.start();
    let first = "files=@data;filename=x.png;type=image/png;charset=utf-7";
    upload(&world, &[first, "files=@data;filename=y.sh"]).refused(403, "constraint");
    upload(&world, &[first, "files=@data;filename=much-too-long.png"]).refused(422, "invalid_args");
    world.upstream.assert_untouched();
    upload(&world, &[first, "files=@data;filename=y.png;type=image/apng", "note=a;type=application/json"]).ok();
    assert_eq!(received(&world), ["x.png", "image/png", "y.png", "image/apng"]);
}

#[test]
fn a_declared_suffix_is_not_added_twice() {
    let world = with_upload("{name}.png").start();
    upload(&world, &["files=@data;filename=x.png;type=image/png"]).ok();
    assert_eq!(received(&world), ["x.png", "image/png"]);
}
