"""Call every route with the official SDKs, and print the results as JSON: one object for each URL.

Usage: python tour.py URL...
"""

import json
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass

import anthropic
import openai
from anthropic.types import Message, MessageParam
from openai.types.chat import ChatCompletionMessageParam

VIA_OPENAI, VIA_ANTHROPIC = "via-openai", "via-anthropic"
SYSTEM, QUESTION, MAX_TOKENS = "Be brief.", "Why is the sky blue?", 12
TOO_LONG = "a b c " * 400


@dataclass
class Result:
    text: str
    input: int = 0
    output: int = 0
    status: int = 200


Results = Iterator[tuple[str, Result]]


def chat(client: openai.OpenAI, model: str) -> Results:
    def turns(prompt: str) -> list[ChatCompletionMessageParam]:
        return [{"role": "system", "content": SYSTEM}, {"role": "user", "content": prompt}]

    whole = client.chat.completions.create(model=model, messages=turns(QUESTION), max_tokens=MAX_TOKENS)
    assert whole.usage
    counts = whole.usage.prompt_tokens, whole.usage.completion_tokens
    yield f"chat {model}", Result(f"{whole.choices[0].message.content}|{whole.choices[0].finish_reason}", *counts)

    # The caller does not ask for the stream's counts, so every chunk has a choice. The ledger must have them.
    stream = client.chat.completions.create(model=model, messages=turns(QUESTION), max_tokens=MAX_TOKENS, stream=True)
    choices = [chunk.choices[0] for chunk in stream]
    text = "".join(choice.delta.content or "" for choice in choices)
    yield f"streamed chat {model}", Result(f"{text}|{choices[-1].finish_reason}", *counts)

    try:
        client.chat.completions.create(model=model, messages=turns(TOO_LONG), max_tokens=MAX_TOKENS, stream=True)
    except openai.BadRequestError as refusal:
        assert isinstance(refusal.body, dict)
        yield f"refused chat {model}", Result(refusal.body["message"], status=refusal.status_code)


def messages(client: anthropic.Anthropic, model: str) -> Results:
    def turns(prompt: str) -> list[MessageParam]:
        return [{"role": "user", "content": prompt}]

    def result(message: Message) -> Result:
        text = "".join(block.text for block in message.content if block.type == "text")
        return Result(f"{text}|{message.stop_reason}", message.usage.input_tokens, message.usage.output_tokens)

    whole = client.messages.create(model=model, system=SYSTEM, messages=turns(QUESTION), max_tokens=MAX_TOKENS)
    yield f"messages {model}", result(whole)

    with client.messages.stream(model=model, system=SYSTEM, messages=turns(QUESTION), max_tokens=MAX_TOKENS) as stream:
        yield f"streamed messages {model}", result(stream.get_final_message())

    try:
        client.messages.create(model=model, messages=turns(TOO_LONG), max_tokens=MAX_TOKENS)
    except anthropic.BadRequestError as refusal:
        assert isinstance(refusal.body, dict)
        yield f"refused messages {model}", Result(refusal.body["error"]["message"], status=refusal.status_code)


def completions(client: openai.OpenAI) -> Results:
    whole = client.completions.create(model=VIA_OPENAI, prompt=QUESTION, max_tokens=MAX_TOKENS)
    assert whole.usage
    counts = whole.usage.prompt_tokens, whole.usage.completion_tokens
    yield "completions", Result(whole.choices[0].text, *counts)

    stream = client.completions.create(model=VIA_OPENAI, prompt=QUESTION, max_tokens=MAX_TOKENS, stream=True)
    yield "streamed completions", Result("".join(chunk.choices[0].text for chunk in stream), *counts)


def responses(client: openai.OpenAI) -> Results:
    whole = client.responses.create(model=VIA_OPENAI, input=QUESTION, max_output_tokens=MAX_TOKENS)
    assert whole.usage
    yield "responses", Result(whole.output_text, whole.usage.input_tokens, whole.usage.output_tokens)

    events = list(client.responses.create(model=VIA_OPENAI, input=QUESTION, max_output_tokens=MAX_TOKENS, stream=True))
    text, last = "".join(event.delta for event in events if event.type == "response.output_text.delta"), events[-1]
    assert (last.type == "response.completed" or last.type == "response.incomplete") and last.response.usage
    yield "streamed responses", Result(text, last.response.usage.input_tokens, last.response.usage.output_tokens)


def embeddings(client: openai.OpenAI) -> Results:
    inputs: list[str | list[str] | list[int] | list[list[int]]] = [QUESTION, [SYSTEM, QUESTION], [260, 261], [[260], [261]]]
    for given in inputs:
        answer = client.embeddings.create(model=VIA_OPENAI, input=given)
        yield f"embeddings of {given}", Result(str([item.embedding for item in answer.data]), answer.usage.prompt_tokens)


def tour(url: str) -> Results:
    gpt = openai.OpenAI(base_url=f"{url}/v1", api_key="unused")
    claude = anthropic.Anthropic(base_url=url, api_key="unused")
    for model in VIA_OPENAI, VIA_ANTHROPIC:
        yield from chat(gpt, model)
        yield from messages(claude, model)
    yield from completions(gpt)
    yield from responses(gpt)
    yield from embeddings(gpt)

    counted = claude.messages.count_tokens(model=VIA_ANTHROPIC, messages=[{"role": "user", "content": QUESTION}])
    yield "count tokens", Result(str(counted.input_tokens))
    for listed in gpt.models.list(), claude.models.list():
        assert {model.id for model in listed} & {"tiny", VIA_OPENAI}
    yield "models", Result("listed")


if __name__ == "__main__":
    json.dump([{name: asdict(result) for name, result in tour(url)} for url in sys.argv[1:]], sys.stdout)
