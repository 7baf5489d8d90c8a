"""A FolderIndex over HTTP on loopback, which can be made to misbehave."""

import base64
import hashlib
import json
import re
import select
import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


class IndexServer(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, index, prefix="/simple", tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.index = index
        self.prefix = prefix
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server_port}"
        self.origin = f"{'https' if tls else 'http'}://{self.host}"
        self.url = self.origin + prefix
        self.authorization = None
        """The header that a request needs, if any."""
        self.tunnel_to = None
        """The one server that CONNECT leads to."""
        self.closing = threading.Event()
        self.json = True
        self.ranges = True
        self.advertise_metadata = False
        self.missing_status = 404
        self.fault = lambda handler: False
        """Called first; returns True if it has dealt with the request."""
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def url_as(self, userinfo):
        return self.url.replace("://", f"://{userinfo}@")

    def sent(self, header):
        """Every value that a header has had, in any letter case."""
        pairs = (pair for _, headers in self.requests for pair in headers.items())
        return {value for key, value in pairs if key.lower() == header.lower()}

    def handle_error(self, request, client_address):
        """Clients may hang up at any time."""

    def close(self):
        self.closing.set()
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
        if self.command != "HEAD":
            self.wfile.write(body)
        return True

    def hang_up(self, last_words=b""):
        self.wfile.write(last_words)
        self.close_connection = True
        return True

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True
        self.rfile.close()
        self.connection.close()
        return True

    def stall(self, first_words=b""):
        self.wfile.write(first_words)
        self.server.closing.wait()
        return self.hang_up()

    def drip(self, first_words, drop=b"x"):
        self.wfile.write(first_words)
        while not self.server.closing.wait(0.01):
            self.wfile.write(drop)
        return self.hang_up()

    def altered(self, change):
        """Answer as usual, with the body changed after its headers were worked out."""

        def answer(status, body=b"", **headers):
            _Handler.answer(self, status, change(body), Content_Length=len(body), **headers)

        self.answer = answer
        self.send_usual()
        return self.hang_up()

    def do_CONNECT(self):
        self.server.requests.append((self.path, dict(self.headers)))
        if self.server.fault(self):
            return
        with socket.create_connection(self.server.tunnel_to.server_address) as far:
            self.answer(200)
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)
        self.hang_up()

    def do_GET(self):
        server = self.server
        server.requests.append((self.path, dict(self.headers)))
        if server.fault(self):
            return
        if server.authorization not in (None, self.headers.get("Authorization")):
            self.answer(401, WWW_Authenticate="Basic")
        else:
            self.send_usual()

    do_HEAD = do_POST = do_GET

    def send_usual(self):
        # As a proxy, it is sent whole URLs, and answers them from its own index.
        server, wanted = self.server, urlsplit(self.path).path
        path = server.index.folder / unquote(wanted.removeprefix(f"{server.prefix}/"))
        if not wanted.startswith(server.prefix) or not path.exists():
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
        entry = {key: value for key, value in entry.items() if value is not None}
        metadata = folder / f"{entry['filename']}.metadata"
        if not (self.server.advertise_metadata and metadata.exists()):
            return entry
        digest = hashlib.sha256(metadata.read_bytes()).hexdigest()
        return entry | {"core-metadata": {"sha256": digest}}
