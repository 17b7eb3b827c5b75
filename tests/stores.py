"""A small object store on loopback, which pyarrow's real clients talk to, and which can fail."""

import json
import re
import subprocess
import sys
from collections.abc import MutableMapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlsplit


class Store(MutableMapping):
    """The objects of one bucket, which the test and the server share as files."""

    def __init__(self, folder, port=None):
        self.folder, self.port, self.fault = folder / "objects", port, folder / "fault.json"
        self.folder.mkdir(exist_ok=True)
        self.options = f"?endpoint_override=127.0.0.1:{port}&scheme=http"

    def gcs(self, path):
        return f"gs://anonymous@bucket/{path}{self.options}&retry_limit_seconds=0.5"

    def fail(self, pattern, status, body="{}"):
        """From now on, give this answer to each request whose path holds the pattern."""
        self.fault.write_text(json.dumps([pattern, status, body]))

    def recover(self):
        self.fault.unlink(missing_ok=True)

    def __getitem__(self, name):
        if name not in list(self):
            raise KeyError(name)
        return (self.folder / quote(name, "")).read_bytes()

    def __setitem__(self, name, content):
        (self.folder / quote(name, "")).write_bytes(content)

    def __delitem__(self, name):
        (self.folder / quote(name, "")).unlink()

    def __iter__(self):
        return iter(sorted(unquote(file.name) for file in self.folder.iterdir()))

    def __len__(self):
        return len(list(iter(self)))


@contextmanager
def serving(folder):
    """In a process of its own, since pyarrow holds the GIL during some requests."""
    with subprocess.Popen(
        [sys.executable, "-I", __file__, folder], stdout=subprocess.PIPE
    ) as server:
        try:
            yield Store(folder, int(server.stdout.readline()))
        finally:
            server.kill()


class Handler(BaseHTTPRequestHandler):
    """Enough of GCS's JSON interface. To S3's client it can only give errors."""

    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        self.query, self.reply_headers = dict(parse_qsl(url.query)), {}
        status, content = self.fault() or self.route(url.path)
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in (self.reply_headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):  # a client that has read enough
            self.wfile.write(b"" if self.command == "HEAD" else content)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

    def fault(self):
        with suppress(FileNotFoundError):
            pattern, status, body = json.loads(self.server.objects.fault.read_text())
            return re.search(pattern, self.path) and (status, body.encode())

    def route(self, path):
        objects = self.server.objects
        if path.startswith("/upload"):
            return self.upload()
        if path.endswith("/bucket/o"):
            return 200, {"items": [self.metadata(name) for name in self.listed()]}
        name, *copy = (unquote(name) for name in re.findall("/o/([^/]+)", path) or [""])
        if name not in objects:
            return 404, {}
        if copy:
            objects[copy[0]] = objects[name]
            return 200, {"done": True, "resource": self.metadata(copy[0])}
        if self.command == "DELETE":
            del objects[name]
            return 204, b""
        if self.query.get("alt") == "media":
            start = int(re.search(r"\d+", self.headers.get("Range", "0"))[0])
            return 200, objects[name][start:]
        return 200, self.metadata(name)

    def listed(self):
        """Like GCS, it has no item for a folder without a marker."""
        prefix, is_deep = self.query.get("prefix", ""), "delimiter" not in self.query
        names = [name for name in self.server.objects if name.startswith(prefix)]
        return [name for name in names if is_deep or "/" not in name[len(prefix) : -1]]

    def upload(self):
        uploads = self.server.uploads
        if self.command == "POST":
            uploads[name := self.query.get("name") or json.loads(self.body)["name"]] = b""
            self.reply_headers["Location"] = f"http://{self.headers['Host']}/upload?name={name}"
            return 200, {}
        uploads[name := self.query["name"]] += self.body
        if self.headers["Content-Range"].endswith("/*"):
            if uploads[name]:
                self.reply_headers["Range"] = f"bytes=0-{len(uploads[name]) - 1}"
            return 308, b""
        self.server.objects[name] = uploads.pop(name)
        return 200, self.metadata(name)

    def metadata(self, name):
        size = len(self.server.objects.get(name, b""))
        return {"bucket": "bucket", "name": name, "size": size, "generation": 1}

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.objects, server.uploads = Store(Path(sys.argv[1])), {}
    print(server.server_port, flush=True)
    server.serve_forever()
