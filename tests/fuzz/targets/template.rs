//! Input, a line each: the path of a tool's URL, and then a value for each placeholder. One called `wide` may fill
//! several segments.
#![no_main]

use keyhatch_fuzz::connector::{Connector, Template, identify_call};
use keyhatch_fuzz::model::problem::Problems;
use keyhatch_fuzz::oracle::assert_one_reading;
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut lines = text.split('\n');
    let path = lines.next().unwrap_or_default();
    let Ok(template) = Template::parse(path) else { return };
    assert_eq!(template.fill(|slot| Some(format!("{{{slot}}}"))).as_deref(), Some(path));

    let properties: Value = template.placeholders().map(|slot| (slot, json!({"type": "string"}))).collect();
    let params: Value = template.placeholders().map(|slot| (slot, json!({"segments": slot == "wide"}))).collect();
    let url = format!("https://api.example{path}");
    let tool = json!({"name": "t", "method": "GET", "url": url, "input": {"properties": properties}, "params": params});
    let declared = json!({"schema": 1, "id": "api", "hosts": ["api.example"], "tools": [tool]});
    let mut problems = Problems::default();
    let connector = Connector::build(serde_json::from_value(declared).unwrap(), &mut problems);
    if !problems.0.is_empty() {
        return;
    }

    let args: Value = template.placeholders().zip(lines).collect();
    let Ok(request) = connector.tools[0].compile(&args, &connector.auth, &Default::default()) else { return };
    assert_one_reading(&request);
    assert_eq!(&*request.origin.host, "api.example");
    let declared_path = url.trim().split('?').next().unwrap_or_default();
    if args.get("wide").is_none() {
        let bare = Template::parse(declared_path).unwrap().fill(|_| Some("x")).unwrap();
        assert_eq!(request.path.matches('/').count(), (bare.matches('/').count() - 2).max(1));
    }
    // A path that can be read in two ways may be refused, but never read in the other way.
    if let Ok((_, read)) = identify_call(connector.match_url(&request), &request) {
        assert_eq!(read, args, "{}", request.path);
    }
});
