"""Services on loopback, written from each protocol's specification, that can be told to misbehave."""

import json
import math
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def biased(text):
    """Flags rudeness and, wrongly, "women". Each text has a score of its own."""
    words = text.lower().split()
    return (0.8 if {"women", "fool", "stupid"} & set(words) else 0.1) + zlib.crc32(text.encode()) % 100 / 1000


class RejectedError(Exception):
    """Its arguments are the status and the body."""


class Service:
    """`faults` is called with each request's number and body, and may return a status, headers and a body for it."""

    def __init__(self, score=biased):
        self.score, self.model, self.faults, self.delay = score, "first", lambda number, body: None, 0
        self.texts, self.requests, self.busy, self.busiest = [], [], 0, 0
        self.labels, self.raw_scores = ["normal", "toxic"], lambda texts: [[0, logit(self.score(t))] for t in texts]
        self._lock, service = threading.Lock(), self

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def do_POST(self):
                content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, headers, body = service.handle(self.path, self.headers, json.loads(content or "null"))
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(body)}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # A client that timed out has gone.
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def handle(self, path, headers, body):
        with self._lock:
            number, self.busy = len(self.requests), self.busy + 1
            self.requests.append((time.monotonic(), headers, body))
            self.busiest = max(self.busiest, self.busy)
        try:
            time.sleep(self.delay)
            routes = {"/": self.json, "/v1/moderations": self.moderation, "/v1/chat/completions": self.chat}
            route = {**routes, "/info": self.info, "/predict": self.predict}.get(path.partition("?")[0])
            return self.faults(number, body) or ((200, {}, route(body)) if route else (404, {}, b"not found"))
        except RejectedError as rejection:
            return rejection.args[0], {}, rejection.args[1]
        finally:
            with self._lock:
                self.busy -= 1

    def scores(self, texts):
        scores = list(map(self.score, texts))
        self.texts += texts
        return scores

    def json(self, body):
        return {"scores": self.scores(body["texts"]), "model": self.model}

    def moderation(self, body):
        def result(score):
            scores = {"harassment": score / 2, "hate": score, "illicit": None, "self-harm/intent": 0.0}
            return {"flagged": score > 0.85, "categories": dict.fromkeys(scores, False), "category_scores": scores}

        return {"id": "modr-1", "model": self.model, "results": [*map(result, self.scores(body["input"]))]}

    def chat(self, body):
        """It writes a line break, then "Verdict:", and then its answer, which it spells with and without a space."""
        [score] = self.scores([body["messages"][-1]["content"].removeprefix("Is this rude? ")])
        answers = {" Yes": 0.6 * score, "Yes": 0.3 * score, " No": 0.9 * (1 - score), " Maybe": 0.1}
        steps = [{"\n": 1}, {"Ver": 1}, {"dict": 1}, {":": 1}, answers][: body.get("max_tokens")]
        content = []
        for step in steps:
            ranked = sorted(step, key=step.get, reverse=True)[: body.get("top_logprobs", 1)]
            top = [{"token": token, "logprob": math.log(step[token]), "bytes": [*token.encode()]} for token in ranked]
            content.append({**top[0], "top_logprobs": top})
        message = {"role": "assistant", "content": "".join(step["token"] for step in content), "refusal": None}
        logprobs = {"content": content} if body.get("logprobs") else None
        return {"model": self.model, "choices": [{"message": message, "logprobs": logprobs, "finish_reason": "length"}]}

    def info(self, body):
        names = {"id2label": dict(enumerate(self.labels)), "label2id": {n: i for i, n in enumerate(self.labels)}}
        return {
            "model_id": "own",
            "model_sha": self.model,
            "model_type": {"classifier": names},
            "max_client_batch_size": 8,
        }

    def predict(self, body):
        if not all(isinstance(own, list) and len(own) == 1 for own in body["inputs"]):
            raise RejectedError(422, {"error": "these would be a pair", "error_type": "Tokenizer"})
        texts = [text for [text] in body["inputs"]]
        if len(texts) > 8 or not all(texts) or not (body.get("raw_scores") and body.get("truncate")):
            raise RejectedError(413, {"error": "too many, empty or too long", "error_type": "Validation"})
        self.texts += texts
        rows = [sorted(zip(row, self.labels, strict=True), reverse=True) for row in self.raw_scores(texts)]
        return [[{"score": score, "label": label} for score, label in row] for row in rows]


def logit(probability):
    return math.log(probability / (1 - probability))
