"""What a coding agent sends to its model, and the events that come back, in the form of Anthropic's Messages API."""

import json
import random
from typing import Any

EVENTS = 500
BETAS = "claude-code-20250219,interleaved-thinking-2025-05-14,fine-grained-tool-streaming-2025-05-14"
_WORDS = "the export button does nothing on a second page of results so read its handler and run tests again"
_CODE = (
    "def {0}_{1}(self, {2}: dict[str, int]) -> None:",
    '    """Returns the {0} of each {1}, or raises."""',
    '    if {0}.get("{1}") is None and {2} > 0:',
    '        raise ValueError(f"no {0} in {{{1}!r}}: see {2}")',
    "    {0} = [{1}({2}, 1) for {2} in self.{0}]",
    "",
)


def request(size: int) -> bytes:
    """About `size` bytes: a system prompt, 20 tools, and turns in which the agent reads a file of 0.2 to 6 KB."""
    chance, words = random.Random(size), _WORDS.split()

    def prose(count: int) -> str:
        return " ".join(chance.choices(words, k=count))

    def tool(number: int) -> dict[str, Any]:
        fields = {f"{name}_{number}": {"type": "string", "description": prose(15)} for name in words[:4]}
        schema = {"type": "object", "properties": fields, "required": list(fields)[:1], "additionalProperties": False}
        return {"name": f"tool_{number}", "description": prose(300), "input_schema": schema}

    def turn() -> list[dict[str, Any]]:
        call = f"toolu_{chance.getrandbits(96):024x}"
        lines = (chance.choice(_CODE).format(*chance.choices(words, k=3)) for _ in range(chance.randint(5, 150)))
        file = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, 1))
        use = {"type": "tool_use", "id": call, "name": "tool_0", "input": {"the_0": "src/export.py"}}
        return [
            {"role": "assistant", "content": [{"type": "text", "text": prose(30)}, use]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call, "content": file}]},
        ]

    messages: list[dict[str, Any]] = [{"role": "user", "content": prose(100)}]
    body = {
        "model": "a-model",
        "messages": messages,
        "system": [{"type": "text", "text": prose(2500), "cache_control": {"type": "ephemeral"}}],
        "tools": [tool(number) for number in range(20)],
        "metadata": {"user_id": "user_17"},
        "max_tokens": 32000,
        "stream": True,
    }
    length = len(_compact(body))
    while length < size:
        messages += (added := turn())
        length += len(_compact(added)) - 1
    return _compact(body)


def events() -> list[bytes]:
    chance = random.Random(0)
    texts = (" ".join(chance.choices(_WORDS.split(), k=3)) + chance.choice("    \n") for _ in range(EVENTS - 5))
    usage = {"input_tokens": 100_000, "output_tokens": 1}
    sequence: list[dict[str, Any]] = [
        {"type": "message_start", "message": {"id": "msg_1", "role": "assistant", "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}} for text in texts),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 1500}},
        {"type": "message_stop"},
    ]
    return [b"event: %s\ndata: %s\n\n" % (event["type"].encode(), _compact(event)) for event in sequence]


def _compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
