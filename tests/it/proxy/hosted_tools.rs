//! A model's provider can make requests for a guest, so sending it a hosted tool or a URL needs an opt-in.

use super::*;

const URL: &str = "https://a.example/";

fn start(id: &str) -> World {
    let (mut setup, host) = (Setup::new().with_built_ins(), format!("api.{id}.com"));
    setup.stand_in_for(&[&host]);
    setup.config["credentials"]["key"]["connector"] = id.into();
    *setup.grant() = json!({"connector": id, "credential": "key", "tools": "*", "autonomous": true});
    setup.start()
}

fn request(more: &Value) -> Value {
    let mut body = json!({"model": "m", "messages": [], "max_tokens": 9});
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    body
}

fn said(block: Value) -> Value {
    json!({"messages": [{"role": "user", "content": [block]}]})
}

fn added(definition: Value) -> Value {
    json!({"type": "tool_addition", "tool": {"type": "tool_definition", "definition": definition}})
}

/// Each case reaches the upstream by no tool until its opt-in is granted, and then by each, with no other opt-in.
fn assert_needs(id: &str, opt_in: &str, tools: &[&str], cases: &[Value]) {
    let mut world = start(id);
    let send = |world: &World, tool: &str, case: &Value| {
        let args = match tool {
            "create_message_batch" => json!({"requests": [{"custom_id": "a", "params": request(case)}]}),
            _ => request(case),
        };
        world.gateway.call(&world.token, id, tool, args)
    };
    let calls = || tools.iter().flat_map(|tool| cases.iter().map(move |case| (tool, case)));
    for (tool, case) in calls() {
        let response = send(&world, tool, case);
        assert_eq!(response.status, 403, "{tool} {case}");
        assert_contains(&response.refused(403, "not_granted"), opt_in);
    }
    world.upstream.assert_untouched();
    world.grant()["tools"] = json!(["*", opt_in]);
    world.reload();
    calls().for_each(|(tool, case)| drop(send(&world, tool, case).ok()));
}

const ANTHROPIC_TOOLS: [&str; 3] = ["create_message", "count_tokens", "create_message_batch"];
const OPENAI_TOOLS: [&str; 4] = ["create_response", "create_chat_completion", "compact_response", "count_input_tokens"];

#[test]
fn a_hosted_tool_or_an_unknown_carrier_anywhere_in_a_message_needs_the_opt_in() {
    let fetch = json!({"type": "web_fetch_20250910", "name": "web_fetch"});
    let cases = [
        said(added(fetch.clone())),
        said(json!({"type": "compaction", "tool_changes": [added(fetch.clone())]})),
        said(json!({"type": "tool_result", "content": [added(fetch.clone())]})),
        said(json!({"type": "server_tool_use", "name": "web_fetch", "input": {"url": URL}})),
        said(json!({"type": "new_block"})),
        said(json!({"type": "text", "text": "a", "attached": [fetch]})),
        json!({"system": [added(fetch.clone())]}),
        json!({"fallbacks": [{"model": "m", "tools": [fetch]}]}),
        json!({"tools": [{"type": ["custom"]}]}),
        json!({"tools": ["web_fetch"]}),
        json!({"mcp_servers": [{"type": "url", "url": URL}]}),
        json!({"container": "container_1"}),
        json!({"thinking": {"new_field": {"a": 1}}}),
        json!({"thinking": {"new_field": URL}}),
        json!({"thinking": {"new_field": "web_fetch"}}),
        json!({"tools": [{"name": "a", "ownership_metadata": {"owner": {"tools": [fetch]}}}]}),
        json!({"may_browse": true}),
        json!({"agent_id": "agent_1"}),
        json!({"type": "tool_use", "input": {"tools": [fetch]}}),
        json!({"name": "a", "input_schema": {"tools": [fetch]}}),
        json!({"safeguards": {"tools": [fetch]}}),
        said(json!({"type": "text", "text": "a", "input": {"tools": [fetch]}})),
        said(json!({"type": "text", "text": "a", "tabs": [fetch]})),
    ];
    assert_needs("anthropic", "hosted_tools", &ANTHROPIC_TOOLS, &cases);
}

#[test]
fn a_hosted_tool_or_an_unknown_carrier_anywhere_in_a_response_s_input_needs_the_opt_in() {
    let mcp = json!({"type": "mcp", "server_url": URL});
    let cases = [
        json!({"input": [{"type": "new_item"}]}),
        json!({"input": [{"type": "additional_tools", "tools": [{"type": "namespace", "tools": [mcp]}]}]}),
        json!({"input": [{"type": "mcp_approval_response", "approve": true}]}),
        json!({"tool_choice": {"type": "allowed_tools", "tools": [mcp]}}),
        json!({"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}),
        json!({"tools": [{"type": "tool_search"}]}),
        json!({"tools": [{"type": "video_read", "execution": "server"}]}),
        json!({"tools": [{"name": "untyped"}]}),
        json!({"model": "gpt-search"}),
        json!({"prompt": {"id": "pmpt_1"}}),
        json!({"skills": ["pdf"]}),
        json!({"reasoning": {"new_field": URL}}),
        json!({"web_access": true}),
        json!({"reasoning": {"action": {"tools": [mcp]}}}),
        json!({"type": "shell_call", "action": {"tools": [mcp]}}),
        json!({"name": "a", "parameters": {"tools": [mcp]}}),
        json!({"reasoning": {"metadata": {"tools": [mcp]}}}),
        json!({"input": [{"type": "message", "arguments": {"tools": [mcp]}}]}),
    ];
    assert_needs("openai", "hosted_tools", &OPENAI_TOOLS, &cases);
}

#[test]
fn a_url_at_any_depth_needs_its_opt_in() {
    let image = json!({"type": "image", "source": {"type": "url", "url": URL}});
    let cases = [
        said(json!({"type": "text", "text": "a", "url": URL})),
        said(json!({"type": "document", "source": {"type": "content", "content": [image]}})),
    ];
    assert_needs("anthropic", "remote_urls", &ANTHROPIC_TOOLS, &cases);
    let cases = [
        said(json!({"type": "input_audio", "audio_url": URL})),
        said(json!({"type": "image_url", "image_url": {"url": URL}})),
        said(json!({"type": "file", "file": {"file_data": URL}})),
        json!({"input": [{"type": "video_read_call_output", "output": {"frames": [{"image_url": URL}]}}]}),
    ];
    assert_needs("openai", "remote_urls", &OPENAI_TOOLS, &cases);
}

#[test]
fn an_unknown_beta_or_field_is_dropped_unless_the_opt_in_is_granted() {
    for (id, path, tool, known) in [
        ("anthropic", "messages", "create_message", "effort-2025-11-24"),
        ("openai", "responses", "create_response", "responses=v1"),
    ] {
        let (mut world, header, url) = (start(id), format!("{id}-beta"), format!("https://api.{id}.com/v1/{path}"));
        let plain = request(&json!({"new_setting": "high"}));
        let mut more = json!({"new_setting": "high", "region": "a.example", "action": {"tools": [{"type": "mcp"}]}});
        more["multi_agent"] = json!({"enabled": true});
        let send = |world: &World, betas: &str, url: &str| {
            curl(world, &["-H", &format!("{header}: {betas}"), "--json", &request(&more).to_string(), url])
        };
        let received = |world: &World| {
            let seen = world.upstream.last();
            (seen.header(&header).map(String::from), serde_json::from_slice::<Value>(&seen.body).unwrap())
        };
        let mixed = format!("mcp-client-2025-11-20, {known},responses_multi_agent=v1,effort-2025-11-24-and-more");
        assert_ne!(send(&world, known, &format!("{url}?region=a.example")).status, 200);
        world.upstream.assert_untouched();
        send(&world, &mixed, &url).ok();
        assert_eq!(received(&world), (Some(known.into()), plain.clone()));
        send(&world, "new-thing-2027-01-01", &url).ok();
        assert_eq!(received(&world), (None, plain.clone()));
        let mut args = request(&more);
        args["betas"] = mixed.clone().into();
        world.gateway.call(&world.token, id, tool, args).ok();
        assert_eq!(received(&world), (Some(known.into()), plain));

        world.grant()["tools"] = json!(["*", "hosted_tools"]);
        world.reload();
        send(&world, &mixed, &url).ok();
        assert_eq!(received(&world), (Some(mixed), request(&more)));
    }
}

#[test]
fn a_shaped_call_is_refused_where_another_would_have_a_field_dropped() {
    let mut setup = Setup::new();
    let unless = json!({"properties": {"callback": false}});
    setup.connector["opt_in"] = json!({"callbacks": {"description": "It calls.", "unless": unless, "drop_fields": {}}});
    setup.add_tool(json!({
        "name": "find", "method": "POST", "kind": "read", "url": "https://api.test/find",
        "input": {"additionalProperties": true}, "shape": {"notify": ".callback"},
    }));
    let world = setup.start();
    world.call("find", json!({"callback": URL})).refused(403, "not_granted");
    world.upstream.assert_untouched();
}

#[test]
fn no_door_route_or_beta_gets_round_the_opt_ins() {
    let mut world = start("anthropic");
    world.grant()["routes"] = json!(["* /**"]);
    world.reload();
    let (url, plain) = ("https://api.anthropic.com/v1/messages", request(&json!({})).to_string());
    let body = request(&said(added(json!({"type": "web_fetch_20250910", "name": "web_fetch"}))));
    assert_contains(
        &post(&world, url, &body).refused(403, "not_granted"),
        "/messages/0/content/0/tool/definition/type",
    );
    post(&world, &format!("{url}/batches"), json!({"requests": [{"params": body}]})).refused(403, "not_granted");
    let (base, key) = (format!("http://{}/to/anthropic/v1/messages", world.gateway.guest), &world.token);
    curl(&world, &["--noproxy", "*", "-H", &format!("x-api-key: {key}"), "--json", &body.to_string(), &base])
        .refused(403, "not_granted");
    assert_contains(&world.mcp_call("anthropic__create_message", body).to_string(), "hosted_tools");
    let too_many = format!("anthropic-beta: {}mcp-client-2025-11-20", "a,".repeat(100));
    curl(&world, &["-H", &too_many, "--json", &plain, url]).refused(403, "not_granted");
    world.upstream.assert_untouched();

    let mut world = start("openai");
    world.grant()["routes"] = json!(["* /**"]);
    let batch = json!({"input_file_id": "file-1", "endpoint": "/v1/responses", "completion_window": "24h"});
    for (granted, missing) in [("remote_urls", "hosted_tools"), ("hosted_tools", "remote_urls")] {
        world.grant()["tools"] = json!(["*", granted]);
        world.reload();
        assert_contains(
            &post(&world, "https://api.openai.com/v1/batches", &batch).refused(403, "not_granted"),
            missing,
        );
    }
    world.upstream.assert_untouched();
}

#[test]
fn neither_a_socket_nor_compression_gets_round_the_opt_ins() {
    let world = start("openai");
    let hosted = json!({"model": "m", "tools": [{"type": "web_search"}]}).to_string();
    let packed = format!("@{}", world.dir.write("packed", zstd::encode_all(hosted.as_bytes(), 1).unwrap()).display());
    let (url, search) = ("https://api.openai.com/v1/responses", "https://api.openai.com/v1/alpha/search");
    curl(&world, &["--http1.1", "-H", "Connection: Upgrade", "-H", "Upgrade: websocket", url])
        .refused(426, "http_only");
    let compressed = curl(&world, &["-H", "Content-Encoding: zstd", "--json", &packed, url]);
    assert_contains(&compressed.refused(403, "not_granted"), "hosted_tools");
    assert_contains(&post(&world, search, r#"{"commands": {}}"#).refused(403, "not_granted"), "hosted_tools");
    assert_ne!(post(&world, search, r#"{"model": "m", "input": "a"}"#).status, 200);
    world.upstream.assert_untouched();
}

/// The shapes are those that Claude Code, Codex and opencode send.
#[test]
fn what_agents_send_and_the_tools_that_they_run_need_no_opt_in() {
    let schema = json!({"type": "object", "properties": {"url": {"type": "string"}, "tools": {"type": "array"}}});
    let own = json!({"name": "WebFetch", "description": URL, "input_schema": schema, "defer_loading": true});
    let text = json!({"type": "text", "text": URL, "cache_control": {"type": "ephemeral", "scope": "global"}});
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}});
    let message = request(&json!({
        "system": [text],
        "messages": [
            {"role": "system", "content": [text, added(own.clone())], "output_config": {"effort": "medium"}},
            {"role": "assistant", "content": [
                {"type": "thinking", "thinking": "Hm.", "signature": "a/b="},
                {"type": "tool_use", "id": "t", "name": "WebFetch", "input": {"url": URL}, "caller": {"type": "direct"}},
            ]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "is_error": false, "content": [
                image,
                {"type": "tool_reference", "tool_name": "mcp__a__search"},
                {"type": "browser_state", "tabs": [{"url": URL}]},
            ]}]},
        ],
        "tools": [
            own,
            {"type": "computer_toolset_20260801", "configs": {"type": {"enabled": true}}},
            {"type": "browser_toolset_20260801", "configs": {"javascript_exec": {"enabled": false}}},
            {"type": "wait_20261101", "name": "wait"},
            {"name": "mcp__a__search", "ownership_metadata": {"verified": false, "owner": "mcp"}},
        ],
        "metadata": {"user_id": "{\"device_id\":\"1\"}"},
        "thinking": {"type": "adaptive", "display": "omitted", "block_binding": {"prefix_mismatch_behavior": "drop_block"}},
        "context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
        "diagnostics": {"previous_message_id": null},
        "safeguards": [{"type": "dangerous_tool_use", "classifier_context": {"rules": [URL]}}],
        "output_config": {"format": {"type": "json_schema", "schema": schema}},
        "new_setting": "high",
        "temperature": 0.5,
    }));
    let betas = "anthropic-beta: claude-code-20250219,interleaved-thinking-2025-05-14,context-management-2025-06-27,\
        prompt-caching-scope-2026-01-05,per-turn-control-2026-07-01,mid-conversation-tool-changes-2026-07-01,\
        thinking-token-count-2026-05-13,advanced-tool-use-2025-11-20,effort-2025-11-24,cache-diagnosis-2026-04-07,\
        cyber-verification-status-2026-10-26,claude-code-side-query-2026-09-29,\
        thinking-binding-controls-2026-08-01,oauth-2025-04-20, inline-tools-2026-09-15,structured-outputs-2025-11-13";
    let world = start("anthropic");
    curl(&world, &["-H", betas, "--json", &message.to_string(), "https://api.anthropic.com/v1/messages?beta=true"])
        .ok();
    assert_eq!(world.upstream.last().text(), message.to_string());

    let function = json!({"type": "function", "name": "web_search", "strict": false, "parameters": schema});
    let custom = json!({"type": "custom", "name": "exec", "format": {"type": "grammar", "syntax": "lark", "definition": "a: b"}});
    let response = json!({
        "model": "gpt-5.5",
        "input": [
            {"type": "additional_tools", "role": "developer", "tools": [{"type": "namespace", "tools": [function, custom]}]},
            {"type": "message", "role": "user", "internal_chat_message_metadata_passthrough": {"a": [{"type": "harness"}]},
             "content": [{"type": "input_text", "text": URL}, {"type": "input_image", "image_url": "data:image/png;base64,AA=="}]},
            {"type": "configuration_update", "reasoning": {"effort": "low"}},
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}], "encrypted_content": "a/b="},
            {"type": "function_call", "call_id": "c", "name": "web_search", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": URL},
            {"type": "computer_call", "call_id": "c", "action": {"type": "click", "x": 1}},
            {"type": "tool_search_call", "execution": "client", "arguments": {"query": URL}},
            {"role": "assistant", "content": [{"type": "output_text", "annotations": [{"url": URL}], "logprobs": []}]},
            {"type": "tool_search_output", "execution": "client", "status": "completed", "tools": [function]},
        ],
        "tools": [
            {"type": "tool_search", "execution": "client", "parameters": schema},
            {"type": "shell", "environment": {"type": "local", "skills": [{"name": "a", "path": "/a"}]}},
            {"type": "shell"},
            {"type": "computer"},
            {"type": "computer_use_preview", "environment": "browser", "display_width": 800},
        ],
        "include": ["reasoning.encrypted_content"],
        "text": {"verbosity": "low"},
        "client_metadata": {"x-codex-turn-metadata": "{}"},
    });
    let world = start("openai");
    curl(&world, &["https://api.openai.com/v1/models?client_version=0.177.3"]).ok();
    curl(&world, &["https://api.openai.com/v1/responses/resp_1?include[]=reasoning.encrypted_content&stream=true"])
        .ok();
    post(&world, "https://api.openai.com/v1/responses", &response).ok();
    assert_eq!(world.upstream.last().text(), response.to_string());

    let call = json!({"id": "c", "type": "function", "function": {"name": "a", "arguments": "{}", "parsed_arguments": {"url": URL}}});
    let chat = json!({
        "model": "gpt-5.5",
        "messages": vec![json!({"role": "assistant", "annotations": [], "parsed": {"url": URL}, "tool_calls": [call]}); 5000],
        "tools": [{"type": "function", "function": {"name": "a", "parameters": schema}}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}},
        "metadata": {"url": URL},
        "logit_bias": {"17": -100},
        "logprobs": true,
    });
    world.gateway.call(&world.token, "openai", "create_chat_completion", chat).ok();
}
