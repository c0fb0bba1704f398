"""Run a tool loop with each official SDK, whole and streamed, and print the final answers as JSON.

The model's turn goes back into the history just as the SDK returned it, as applications do it.

Usage: python tool_loops.py URL
"""

import json
import sys
from typing import cast

import anthropic
import openai
from anthropic.types import Message, MessageParam, ToolParam, ToolResultBlockParam
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionMessage, ChatCompletionMessageParam

TOOLS, QUESTION = ("weather", "time"), "What are the weather and the time in Oslo?"


def chat_loop(client: openai.OpenAI, streamed: bool) -> str:
    tools: list[ChatCompletionFunctionToolParam] = [{"type": "function", "function": {"name": name}} for name in TOOLS]
    turns: list[ChatCompletionMessageParam] = [{"role": "user", "content": QUESTION}]

    def ask() -> ChatCompletionMessage:
        if not streamed:
            return client.chat.completions.create(model="via-anthropic", messages=turns, tools=tools).choices[0].message
        with client.chat.completions.stream(model="via-anthropic", messages=turns, tools=tools) as stream:
            return stream.get_final_completion().choices[0].message

    turn = ask()
    turns.append(cast(ChatCompletionMessageParam, turn))
    for call in turn.tool_calls or []:
        assert call.type == "function"
        turns.append({"role": "tool", "tool_call_id": call.id, "content": f"{call.function.name} is fine"})
    return ask().content or ""


def messages_loop(client: anthropic.Anthropic, streamed: bool) -> str:
    tools: list[ToolParam] = [{"name": name, "input_schema": {"type": "object"}} for name in TOOLS]
    turns: list[MessageParam] = [{"role": "user", "content": QUESTION}]

    def ask() -> Message:
        if not streamed:
            return client.messages.create(model="via-openai", max_tokens=100, messages=turns, tools=tools)
        with client.messages.stream(model="via-openai", max_tokens=100, messages=turns, tools=tools) as stream:
            return stream.get_final_message()

    turn = ask()
    results: list[ToolResultBlockParam] = [
        {"type": "tool_result", "tool_use_id": block.id, "content": f"{block.name} is fine"}
        for block in turn.content
        if block.type == "tool_use"
    ]
    turns += [{"role": "assistant", "content": turn.content}, {"role": "user", "content": results}]
    return "".join(block.text for block in ask().content if block.type == "text")


if __name__ == "__main__":
    gpt = openai.OpenAI(base_url=f"{sys.argv[1]}/v1", api_key="unused")
    claude = anthropic.Anthropic(base_url=sys.argv[1], api_key="unused")
    json.dump([chat_loop(gpt, False), chat_loop(gpt, True), messages_loop(claude, False), messages_loop(claude, True)], sys.stdout)
