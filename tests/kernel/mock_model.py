"""A model that makes a fixed list of tool calls, over Anthropic's Messages API or OpenAI's Responses API."""

import http.server
import json
import threading

LAST_WORDS = "The mock has finished."


def anthropic_events(number, call):
    if call:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": LAST_WORDS}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "mock", "content": []}
    return [
        {"type": "message_start", "message": {**message, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if call else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def openai_events(number, call):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": LAST_WORDS}]}
    if call:
        item = {"type": "function_call", "call_id": f"call_{number}", "name": call[0]}
        item["arguments"] = json.dumps(call[1])
    return [
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}"}},
    ]


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        number, call = self.server.take_turn(request)
        events = (openai_events if self.path.endswith("/responses") else anthropic_events)(number, call)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def log_message(self, *words):
        pass


class MockModel(http.server.ThreadingHTTPServer):
    """`calls` has a (tool, arguments) for each turn. `heard[n]` is the request that came after n of them."""

    def __init__(self, calls):
        super().__init__(("127.0.0.1", 0), Handler)
        self.calls, self.heard, self.url = calls, {}, f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def take_turn(self, request):
        # An agent also asks for such things as a title, with no tools.
        if not request.get("tools"):
            return "aside", None
        text = json.dumps(request)
        number = text.count('"type": "tool_result"') + text.count('"type": "function_call_output"')
        self.heard[number] = request
        return number, self.calls[number] if number < len(self.calls) else None

    def answer_to(self, number):
        """All that the agent added to the conversation between that call and the model's next turn."""
        request = self.heard[number + 1]
        items = [json.dumps(item) for item in request.get("messages") or request["input"]]
        ids = (f'"toolu_{number}"', f'"call_{number}"')
        after = next(index for index, item in enumerate(items, 1) if any(each in item for each in ids))
        return "\n".join(items[after:])

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
