"""A webhook receiver on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "s3cret-t0ken"


class Receiver(ThreadingHTTPServer):
    """`status_for` is called with each message, and only those that get 200 are kept."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.messages, self.status_for = [], lambda message: 200
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def url(self, channel="main"):
        return f"json://127.0.0.1:{self.server_port}/{TOKEN}/{channel}"

    def titles(self, channel="main"):
        return [m["title"].removeprefix("gpufleet: ") for m in self.messages if m["channel"] == channel]

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message["channel"] = self.path.rpartition("/")[2]
        if (status := self.server.status_for(message)) == 200:
            self.server.messages.append(message)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass
