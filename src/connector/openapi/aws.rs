//! Recognises AWS's signature, which descriptions declare as an API key, and works out what it is scoped to.

use serde_json::Value;

use super::description::ApiDescription;
use super::servers::Servers;

/// `None` if `scheme` is no signature of AWS's. Otherwise its service and region.
pub(super) fn signature(
    scheme: &Value,
    description: &ApiDescription<'_>,
    servers: &Servers,
) -> Option<Result<(String, String), String>> {
    match scheme["x-amazon-apigateway-authtype"].as_str()?.to_lowercase().as_str() {
        "awssigv4" | "awss3" => {}
        "awssigv2" => return Some(Err("AWS's Signature Version 2 is not supported".into())),
        _ => return None,
    }
    // `--server` may name another region, or an emulator.
    let hosts = [servers.default_host(), servers.declared_host()];
    let scopes: Vec<_> = hosts.into_iter().flatten().filter_map(scope_of_host).collect();
    let service = scopes.first().map(|(service, _)| *service);
    let service = service.or(description.root["info"]["x-serviceName"].as_str()).unwrap_or("execute-api");
    let region = scopes.first().and_then(|(_, region)| *region).unwrap_or("us-east-1");
    Some(Ok((service.chars().take(100).collect(), region.into())))
}

/// Reads `[….]SERVICE[.REGION].amazonaws.com`.
fn scope_of_host(host: &str) -> Option<(&str, Option<&str>)> {
    let mut labels = host.trim_end_matches(".cn").strip_suffix(".amazonaws.com")?.rsplit('.').peekable();
    let region =
        labels.next_if(|label| label.matches('-').count() >= 2 && label.ends_with(|c: char| c.is_ascii_digit()));
    Some((labels.find(|label| *label != "dualstack")?.trim_end_matches("-fips"), region))
}
