"""Run a tool loop in each dialect with the official SDKs, whole and streamed, and print the final answers as JSON.

The model's turn goes back into the history just as the SDK returned it, as applications do it.

Usage: python tool_loops.py URL MODEL...
"""

import json
import sys
from typing import cast

import anthropic
import openai
from anthropic.types import Message, MessageParam, ToolParam, ToolResultBlockParam
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionMessage, ChatCompletionMessageParam
from openai.types.responses import FunctionToolParam, Response, ResponseInputParam

TOOLS, QUESTION = ("weather", "time"), "What are the weather and the time in Oslo?"


def chat_loop(client: openai.OpenAI, model: str, streamed: bool) -> str:
    tools: list[ChatCompletionFunctionToolParam] = [{"type": "function", "function": {"name": name}} for name in TOOLS]
    turns: list[ChatCompletionMessageParam] = [{"role": "user", "content": QUESTION}]

    def ask() -> ChatCompletionMessage:
        if not streamed:
            return client.chat.completions.create(model=model, messages=turns, tools=tools).choices[0].message
        with client.chat.completions.stream(model=model, messages=turns, tools=tools) as stream:
            return stream.get_final_completion().choices[0].message

    turn = ask()
    turns.append(cast(ChatCompletionMessageParam, turn))
    for call in turn.tool_calls or []:
        assert call.type == "function"
        turns.append({"role": "tool", "tool_call_id": call.id, "content": f"{call.function.name} is fine"})
    return ask().content or ""


def responses_loop(client: openai.OpenAI, model: str, streamed: bool) -> str:
    tools: list[FunctionToolParam] = [{"type": "function", "name": name, "parameters": None, "strict": False} for name in TOOLS]
    items: ResponseInputParam = [{"role": "user", "content": QUESTION}]

    def ask() -> Response:
        if not streamed:
            return client.responses.create(model=model, input=items, tools=tools)
        with client.responses.stream(model=model, input=items, tools=tools) as stream:
            return stream.get_final_response()

    output = ask().output
    items += cast(ResponseInputParam, output)
    for call in output:
        if call.type == "function_call":
            items.append({"type": "function_call_output", "call_id": call.call_id, "output": f"{call.name} is fine"})
    return ask().output_text


def messages_loop(client: anthropic.Anthropic, model: str, streamed: bool) -> str:
    tools: list[ToolParam] = [{"name": name, "input_schema": {"type": "object"}} for name in TOOLS]
    turns: list[MessageParam] = [{"role": "user", "content": QUESTION}]

    def ask() -> Message:
        if not streamed:
            return client.messages.create(model=model, max_tokens=100, messages=turns, tools=tools)
        with client.messages.stream(model=model, max_tokens=100, messages=turns, tools=tools) as stream:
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
    gpt = openai.OpenAI(base_url=f"{sys.argv[1]}/v1", api_key="unused", max_retries=0)
    claude = anthropic.Anthropic(base_url=sys.argv[1], api_key="unused", max_retries=0)
    answers: dict[str, str] = {}
    for model in sys.argv[2:]:
        for streamed in (False, True):
            answers[f"chat SDK on {model}, streamed {streamed}"] = chat_loop(gpt, model, streamed)
            answers[f"responses SDK on {model}, streamed {streamed}"] = responses_loop(gpt, model, streamed)
            answers[f"messages SDK on {model}, streamed {streamed}"] = messages_loop(claude, model, streamed)
    json.dump(answers, sys.stdout)
