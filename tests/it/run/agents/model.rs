//! A scripted model, which streams as Anthropic's Messages API and OpenAI's Responses API do.

use super::*;

pub const LAST_WORDS: &str = "Finished_at_last";

/// A tool's name, and its arguments. A string is the input of a custom tool.
pub type Step = (&'static str, Value);

/// Calls the next of `steps` that the conversation has no result for. A request with no tools gets only text.
pub fn answer(seen: &ReceivedRequest, steps: &[Step]) -> Reply {
    answer_ending_with(seen, steps, LAST_WORDS)
}

pub fn answer_ending_with(seen: &ReceivedRequest, steps: &[Step], words: &str) -> Reply {
    let request: Value = serde_json::from_slice(&seen.body).unwrap();
    let is_anthropic = seen.host == "api.anthropic.com";
    let done = seen.text().matches(if is_anthropic { r#""tool_use_id":"# } else { r#"_call_output""# }).count();
    let step = steps.get(done).filter(|_| seen.text().contains(r#""tools":[{"#));
    let id = format!("call_{done}");
    let events = if is_anthropic { message(&request, &id, step, words) } else { response(&request, &id, step, words) };
    let event = |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
    Reply::new(200, events.iter().map(event).collect::<String>()).header("content-type", "text/event-stream")
}

fn message(request: &Value, id: &str, step: Option<&Step>, words: &str) -> Vec<Value> {
    let (block, delta, stop_reason) = match step {
        Some((name, input)) => (
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        None => (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": words}), "end_turn"),
    };
    let message = json!({
        "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": request["model"], "content": [],
        "stop_reason": null, "usage": {"input_tokens": 1, "output_tokens": 1},
    });
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 1}}),
        json!({"type": "message_stop"}),
    ]
}

fn response(request: &Value, id: &str, step: Option<&Step>, words: &str) -> Vec<Value> {
    let mut item = match step {
        Some((name, Value::String(input))) => {
            json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": input})
        }
        Some((name, input)) => {
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": input.to_string()})
        }
        None => {
            let text = json!({"type": "output_text", "text": words, "annotations": []});
            json!({"type": "message", "role": "assistant", "content": [text]})
        }
    };
    (item["id"], item["status"]) = (format!("item_{id}").into(), "completed".into());
    let usage = json!({"input_tokens": 1, "output_tokens": 1, "total_tokens": 2});
    let response = json!({"id": format!("resp_{id}"), "created_at": 1, "model": request["model"], "usage": usage});
    let delta = json!({
        "type": "response.output_text.delta", "item_id": item["id"], "output_index": 0, "content_index": 0,
        "delta": words,
    });
    let mut events = vec![
        json!({"type": "response.created", "response": response}),
        json!({"type": "response.output_item.added", "output_index": 0, "item": item}),
    ];
    events.extend(step.is_none().then_some(delta));
    events.push(json!({"type": "response.output_item.done", "output_index": 0, "item": item}));
    events.push(json!({"type": "response.completed", "response": response}));
    events
}
