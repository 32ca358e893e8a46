"""Streams one answer with PROVIDER's own SDK from BASE_URL, with KEY, and prints each piece as it comes."""

import sys

provider, base_url, key = sys.argv[1:]
ask = {"model": "a-model", "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 9, "stream": True}
if provider == "openai":
    import openai

    stream = openai.OpenAI(base_url=f"{base_url}/v1", api_key=key, max_retries=0).chat.completions.create(**ask)
    pieces = (chunk.choices[0].delta.content for chunk in stream)
else:
    import anthropic

    stream = anthropic.Anthropic(base_url=base_url, api_key=key, max_retries=0).beta.messages.create(**ask, betas=["a"])
    pieces = (event.delta.text for event in stream)
for piece in pieces:
    print(piece, flush=True)
