"""A small Hub on the loopback interface, enough for the real client to push and reload models and datasets.

The client reads its endpoint when it is imported, so it runs in a child process: see `Hub.run`.
"""

import base64
import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

TOKEN = "hf_loopback"
USER = "tester"
_REPO = r"(?P<name>[\w.-]+/[\w.-]+)"
_API = rf"/api/(?P<kind>model|dataset)s/{_REPO}"
_SITE = rf"(?:/(?P<kind>dataset)s)?/{_REPO}"


class Hub(ThreadingHTTPServer):
    """Use as `with Hub(tmp_path) as hub`.

    Attributes:
        repos: `{(kind, repo_id): {path: bytes}}`, where kind is "model" or "dataset".
        private: The keys of the private repositories.
        break_uploads: While true, uploads of large files fail.
    """

    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.home = home
        self.repos, self.blobs, self.private = {}, {}, set()
        self.break_uploads = False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def run(self, *arguments, token=TOKEN):
        """Run Python with these arguments and with this server as its Hub. Any other token is refused."""
        inherited = {
            k: v for k, v in os.environ.items() if not re.match(r"HF_|HUGGING|TRANSFORMERS_|.*_PROXY$", k.upper())
        }
        own = {
            "HF_ENDPOINT": self.url,
            "HF_TOKEN": token,
            "HF_HOME": str(self.home / "hf-home"),
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        }
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, env=inherited | own, capture_output=True, text=True, timeout=300, check=False)


def _digest(data):
    return hashlib.sha1(data).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def handle_request(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        self.query = parse_qs(url.query)
        routes = {
            "GET /api/whoami-v2": lambda: self.reply({"name": USER, "type": "user", "orgs": []}),
            "POST /api/validate-yaml": lambda: self.reply({}),
            "POST /api/repos/create": self.create,
            r"PUT /blobs/(?P<oid>\w+)": self.put_blob,
            rf"POST {_API}/preupload/main": self.preupload,
            rf"POST {_API}/commit/main": self.commit,
            rf"POST {_API}/paths-info/\w+": self.paths_info,
            rf"GET {_API}/tree/\w+/?(?P<folder>.*)": self.tree,
            rf"GET {_API}(?:/revision/\w+)?": self.info,
            rf"POST {_SITE}\.git/info/lfs/objects/batch": self.lfs_batch,
            rf"(?:GET|HEAD) {_SITE}/resolve/\w+/(?P<path>.+)": self.download,
        }
        if self.command != "PUT" and self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self.refuse(401, "Invalid credentials in Authorization header")
        for pattern, action in routes.items():
            if match := re.fullmatch(pattern, f"{self.command} {unquote(url.path)}"):
                arguments = match.groupdict()
                if "name" in arguments:
                    self.key = (arguments.pop("kind") or "model", arguments.pop("name"))
                    if self.key not in self.server.repos:
                        return self.refuse(404, "Repository not found", "RepoNotFound")
                    self.files = self.server.repos[self.key]
                return action(**arguments)
        return self.refuse(404, f"No route for {self.command} {url.path}")

    do_GET = do_HEAD = do_POST = do_PUT = handle_request

    def log_message(self, *_):
        pass

    def reply(self, content, status=200, headers=()):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def refuse(self, status, message, code=""):
        self.reply({"error": message}, status, {"X-Error-Message": message, "X-Error-Code": code})

    @property
    def revision(self):
        return _digest(repr({path: _digest(data) for path, data in self.files.items()}).encode())

    def create(self):
        request = json.loads(self.body)
        key = kind, name = request.get("type", "model"), f"{request.get('organization') or USER}/{request['name']}"
        exists = key in self.server.repos
        if not exists and (request.get("private") or request.get("visibility") == "private"):
            self.server.private.add(key)
        self.server.repos.setdefault(key, {})
        self.reply({"url": f"{self.server.url}{'/datasets' * (kind == 'dataset')}/{name}"}, 409 if exists else 200)

    def preupload(self):
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "lfs" if path.endswith((".safetensors", ".parquet", ".bin")) else "regular" for path in paths}
        self.reply({"files": [{"path": path, "uploadMode": modes[path], "shouldIgnore": False} for path in paths]})

    def lfs_batch(self):
        objects = json.loads(self.body)["objects"]
        for blob in objects:
            if blob["oid"] not in self.server.blobs:
                blob["actions"] = {"upload": {"href": f"{self.server.url}/blobs/{blob['oid']}"}}
        self.reply({"objects": objects})

    def put_blob(self, oid):
        # A status of 5xx would make the client retry for half a minute.
        if self.server.break_uploads or hashlib.sha256(self.body).hexdigest() != oid:
            return self.refuse(400, "The upload was cut short")
        self.server.blobs[oid] = self.body
        return self.reply({})

    def commit(self):
        for line in map(json.loads, self.body.splitlines()):
            value = line["value"]
            if line["key"] == "file":
                self.files[value["path"]] = base64.b64decode(value["content"])
            elif line["key"] == "lfsFile":
                self.files[value["path"]] = self.server.blobs[value["oid"]]
            elif line["key"] == "deletedFile":
                del self.files[value["path"]]
        kind, name = self.key
        url = f"{self.server.url}{'/datasets' * (kind == 'dataset')}/{name}/commit/{self.revision}"
        self.reply({"commitUrl": url, "commitOid": self.revision})

    def info(self):
        siblings = [{"rfilename": path} for path in self.files]
        private = self.key in self.server.private
        self.reply({"id": self.key[1], "sha": self.revision, "private": private, "siblings": siblings})

    def entries(self):
        folders = {path[: slash.start()] for path in self.files for slash in re.finditer("/", path)}
        return [{"type": "directory", "path": path, "oid": _digest(b"")} for path in sorted(folders)] + [
            {"type": "file", "path": path, "size": len(data), "oid": _digest(data)} for path, data in self.files.items()
        ]

    def tree(self, folder):
        below = ".+" if self.query.get("recursive", [""])[0].lower() == "true" else "[^/]+"
        pattern = re.escape(f"{folder}/" if folder else "") + below
        entries = [entry for entry in self.entries() if re.fullmatch(pattern, entry["path"])]
        return self.reply(entries) if entries or not folder else self.refuse(404, "Entry not found", "EntryNotFound")

    def paths_info(self):
        paths = parse_qs(self.body.decode()).get("paths", [])
        self.reply([entry for entry in self.entries() if entry["path"] in paths])

    def download(self, path):
        if path not in self.files:
            return self.refuse(404, "Entry not found", "EntryNotFound")
        data = self.files[path]
        headers = {"ETag": f'"{_digest(data)}"', "X-Repo-Commit": self.revision}
        if span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            return self.reply(data[int(span[1]) : int(span[2] or len(data)) + 1], 206, headers)
        return self.reply(data, headers=headers)
