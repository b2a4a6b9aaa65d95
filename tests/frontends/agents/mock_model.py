"""A scripted stand-in for the Anthropic Messages, OpenAI Responses and Gemini APIs.

Each request that offers tools takes the next steps of the script:

    {"until": "command"}   hold the reply until the command succeeds, then take the next step
    {"run": "command"}     call the client's shell tool
    {"say": "text"}        answer in text, which ends the agent's turn

Requests without tools, such as for a title, get a stock answer.
"""

import json
import subprocess
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


def newest(body: Json) -> list[Json]:
    """What the client has added to the conversation since the model last spoke."""
    items: list[Json] = []
    for item in body.get("messages") or body.get("input") or body.get("contents") or []:
        from_model = item.get("role") in ("assistant", "model")
        items = [] if from_model or item.get("type") == "function_call" else [*items, item]
    return items


def _anthropic(step: Json, body: Json) -> Iterator[Json]:
    key = uuid.uuid4().hex[:12]
    usage = {"input_tokens": 10, "output_tokens": 1}
    message = {"id": f"msg_{key}", "type": "message", "role": "assistant", "content": []}
    block: Json
    if "say" in step:
        block, stop = {"type": "text", "text": ""}, "end_turn"
        delta = {"type": "text_delta", "text": step["say"]}
    else:
        name, args = "Bash", {"command": step["run"]}
        block = {"type": "tool_use", "id": f"toolu_{key}", "name": name, "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(args)}, "tool_use"
    yield {"type": "message_start", "message": {**message, "model": body["model"], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}
    yield {"type": "message_stop"}


def _openai(step: Json, body: Json) -> Iterator[Json]:
    key = uuid.uuid4().hex[:12]
    item: Json
    if "say" in step:
        content = [{"type": "output_text", "text": step["say"]}]
        item = {"type": "message", "id": f"msg_{key}", "role": "assistant", "content": content}
    else:
        name, args = "exec_command", {"cmd": step["run"]}
        item = {"type": "function_call", "call_id": f"call_{key}", "name": name}
        item |= {"arguments": json.dumps(args)}
    usage = {"input_tokens": 10, "output_tokens": 1, "total_tokens": 11}
    yield {"type": "response.created", "response": {"id": f"resp_{key}"}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": f"resp_{key}", "usage": usage}}


def _gemini(step: Json, body: Json) -> Iterator[Json]:
    part: Json
    if "say" in step:
        part = {"text": step["say"]}
    else:
        name, args = "run_shell_command", {"command": step["run"]}
        part = {"functionCall": {"name": name, "args": args}}
    yield {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 10, "totalTokenCount": 11},
    }


_ROUTES = {
    "/messages": _anthropic,
    "/responses": _openai,
    ":streamGenerateContent": _gemini,
    ":generateContent": _gemini,
}


class MockModel(ThreadingHTTPServer):
    """Plays `steps` on a free loopback port."""

    def __init__(self, steps: Iterable[Json]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.steps = list(steps)
        self.heard: list[str] = []
        """What was new in each scripted request."""
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, body: Json) -> Json:
        if not body.get("tools"):
            return {"say": "Stock answer."}
        self.heard.append(json.dumps(newest(body), ensure_ascii=False))
        while self.steps:
            if "until" not in (step := self.steps.pop(0)):
                return step
            while subprocess.run(step["until"], shell=True).returncode:
                time.sleep(0.2)
        return {"say": "The script is over."}


class _Handler(BaseHTTPRequestHandler):
    server: MockModel

    def do_GET(self) -> None:
        self._send(404, "{}")

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        if path.endswith(("/count_tokens", ":countTokens")):
            return self._send(200, '{"input_tokens": 10, "totalTokens": 10}')
        render = next((fn for end, fn in _ROUTES.items() if path.endswith(end)), None)
        if render is None:
            return self._send(404, "{}")
        body = json.loads(raw)
        step = self.server.answer(body)
        events = list(render(step, body))
        if path.endswith(":generateContent"):
            return self._send(200, json.dumps(events[0]))
        frames = (
            (f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n"
            for e in events
        )
        return self._send(200, "".join(frames), "text/event-stream")

    def _send(self, status: int, text: str, kind: str = "application/json") -> None:
        data = text.encode()
        with suppress(ConnectionError):  # an interrupted client hangs up first
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep the access log off the terminal."""
