"""A FolderIndex over HTTP on loopback, which can be made to misbehave."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


class IndexServer(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, index, prefix="/simple"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.index = index
        self.prefix = prefix
        self.url = f"http://127.0.0.1:{self.server_port}{prefix}"
        self.json = True
        self.ranges = True
        self.advertise_metadata = False
        self.missing_status = 404
        self.fault = lambda handler: False
        """Called first; returns True if it has dealt with the request."""
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients may hang up at any time."""

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for key, value in ({"Content_Length": len(body)} | headers).items():
            self.send_header(key.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)
        return True

    def do_GET(self):
        server = self.server
        server.requests.append((self.path, dict(self.headers)))
        if server.fault(self):
            return
        path = server.index.folder / unquote(self.path.removeprefix(f"{server.prefix}/"))
        if not self.path.startswith(server.prefix) or not path.exists():
            self.answer(server.missing_status)
        elif path.is_file():
            self.send_file(path.read_bytes())
        elif server.json and "json" in self.headers.get("Accept", ""):
            files = [self._entry(path, entry) for entry in server.index.entries[path.name]]
            page = {"meta": {"api-version": "1.1"}, "name": path.name, "files": files}
            kind = "application/vnd.pypi.simple.v1+json"
            self.answer(200, json.dumps(page).encode(), Content_Type=kind)
        else:
            self.answer(200, (path / "index.html").read_bytes(), Content_Type="text/html")

    def send_file(self, data):
        wanted = re.fullmatch(r"bytes=(\d*)-(\d+)", self.headers.get("Range", ""))
        if not (wanted and self.server.ranges):
            return self.answer(200, data)
        start = int(wanted[1]) if wanted[1] else max(len(data) - int(wanted[2]), 0)
        part = data[start : int(wanted[2]) + 1] if wanted[1] else data[start:]
        span = f"bytes {start}-{start + len(part) - 1}/{len(data)}"
        return self.answer(206, part, Content_Range=span)

    def _entry(self, folder, entry):
        metadata = folder / f"{entry['filename']}.metadata"
        if not (self.server.advertise_metadata and metadata.exists()):
            return entry
        digest = hashlib.sha256(metadata.read_bytes()).hexdigest()
        return entry | {"core-metadata": {"sha256": digest}}
