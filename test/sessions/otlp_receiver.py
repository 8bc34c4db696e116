"""Takes OTLP over HTTP on loopback. Prints its port, and then the names of the spans in each request."""

import http.server
from collections.abc import Iterator


def members(message: bytes, wanted: int) -> Iterator[bytes]:
    """Yields the length-delimited fields of a protobuf message that have that number."""
    at = 0

    def varint() -> int:
        nonlocal at
        value = shift = 0
        while True:
            byte = message[at]
            at += 1
            value |= (byte & 127) << shift
            shift += 7
            if byte < 128:
                return value

    while at < len(message):
        number, kind = divmod(varint(), 8)
        if kind == 0:
            varint()
            continue
        size = varint() if kind == 2 else {1: 8, 5: 4}[kind]
        if number == wanted and kind == 2:
            yield message[at:at + size]
        at += size


class Receiver(http.server.BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        names = [
            name.decode()
            for resource in members(body, 1)
            for scope in members(resource, 2)
            for span in members(scope, 2)
            for name in members(span, 5)
        ]
        print(self.path, self.headers["Content-Type"], *sorted(names), flush=True)
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()


server = http.server.HTTPServer(("127.0.0.1", 0), Receiver)
print(server.server_port, flush=True)
server.serve_forever()
