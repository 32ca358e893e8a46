//! What an export holds.

use super::*;

on_both_engines!(an_export_has_all_of_one_actor_and_no_secret_and_nothing_of_another);

fn an_export_has_all_of_one_actor_and_no_secret_and_nothing_of_another(database: Option<Postgres>) {
    let product = Product::start(database);
    let token = product.use_everything(ALICE, "alicemark-desk");
    product.use_everything(BOB, "bobmark-desk");

    let export = product.export(ALICE);

    assert_eq!(column(&export["workspaces"], "goal"), json!(["Help alicemark."]));
    assert_eq!(column(&export["credentials"], "ref"), json!(["alicemark-key"]));
    assert_eq!(column(&export["approvals"], "state"), json!(["executed", "denied", "pending"]));
    assert_eq!(export["approvals"][2]["request"]["args"]["title"], "alicemark-waiting");
    assert_eq!(column(&export["suggestions"], "reason"), json!([ALICE]));
    assert_eq!(column(&export["commands"], "id"), json!(["alicemark-command", "alicemark-revoked"]));
    assert_eq!(column(&export["authority"], "workspace"), json!(["alicemark-desk"]));
    assert_eq!(export["calls"], json!(product.items(&format!("calls?limit=1000&actor={}", actor(ALICE)))));
    let (actions, kinds) = (column(&export["changes"], "action").to_string(), column(&export["other"], "kind"));
    for action in ["credential.put", "credential.delete", "workspace.put", "approval.deny", "command.revoke"] {
        assert_contains(&actions, action);
    }
    ["command_rule", "host_question", "webhook"].iter().for_each(|kind| assert_contains(&kinds.to_string(), kind));
    for absent in [BOB, SECRET, "alicemark-refresh", "rotated-", "old-secret", token.rsplit('.').next().unwrap()] {
        assert!(!export.to_string().contains(absent), "{absent} is in {export:#}");
    }

    let mut printed = product.world.dir.keyhatch(&["actor", "export", &actor(ALICE)]).ok().json();
    let description = product.get("openapi.json");
    let schema = json!({"$ref": "#/components/schemas/ActorExport", "components": description["components"]});
    jsonschema::validate(&schema, &printed).unwrap();
    printed["exported_at"].take();
    assert_eq!(printed, export);
}
