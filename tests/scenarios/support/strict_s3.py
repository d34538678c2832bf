"""A stand-in for S3 on loopback that fails when it is told to, and is strict where Amazon's is.

It checks each signature and payload digest, lists in pages with opaque tokens, and takes a bare
plus sign in a URL for a space.
"""

import base64
import hashlib
import hmac
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote_plus, urlencode
from xml.sax.saxutils import escape

KEY_ID, SECRET, TOKEN, REGION = "test", "not+a/secret", "a+token", "eu-west-1"
AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=([^/]+)/([^,]+), ?SignedHeaders=([^,]+), ?Signature=(\w+)"
)
TOKEN_START = b"\xfb\xef\xbe"  # ++++ in base64


def error(code):
    return f'<?xml version="1.0"?>\n<Error><Code>{code}</Code></Error>'.encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def is_signed(self, path, query, body):
        key_id, scope, names, signature = AUTHORIZATION.match(
            self.headers["Authorization"]
        ).groups()
        needed = {name.lower() for name in self.headers if name.lower().startswith("x-amz-")}
        moment = self.headers["x-amz-date"]
        canonical = [
            self.command,
            quote(path),
            urlencode(sorted(query.items()), quote_via=quote),
            "".join(f"{name}:{self.headers[name]}\n" for name in names.split(";")),
            names,
            hashlib.sha256(body).hexdigest(),
        ]
        digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
        key = f"AWS4{SECRET}".encode()
        for text in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{moment}\n{scope}\n{digest}"]:
            key = hmac.digest(key, text.encode(), "sha256")
        return (
            (key_id, scope) == (KEY_ID, f"{moment[:8]}/{REGION}/s3/aws4_request")
            and needed | {"host"} <= set(names.split(";"))
            and self.headers["x-amz-security-token"] == TOKEN
            and self.headers["x-amz-content-sha256"] == canonical[-1]
            and key.hex() == signature
        )

    def listing(self, query, empty):
        after = query.get("start-after", "")
        if "continuation-token" in query:
            self.server.tokens += 1
            after = base64.b64decode(query["continuation-token"])[len(TOKEN_START) :].decode()
        names = sorted(
            name
            for name in list(self.server.objects)
            if name.startswith(query.get("prefix", "")) and name > after
        )
        page = names[: 0 if empty else min(int(query.get("max-keys", 1000)), 1000)]
        parts = [f"<Contents><Key>{escape(name)}</Key></Contents>" for name in page]
        parts.append(f"<IsTruncated>{str(len(page) < len(names)).lower()}</IsTruncated>")
        if len(page) < len(names):
            token = base64.b64encode(TOKEN_START + [after, *page][-1].encode()).decode()
            parts.append(f"<NextContinuationToken>{token}</NextContinuationToken>")
        return f"<ListBucketResult>{''.join(parts)}</ListBucketResult>".encode()

    def act(self, name, query, body, fault):
        objects = self.server.objects
        if isinstance(fault, tuple):
            return fault[0], error(fault[1])
        if query:
            return 200, self.listing(query, fault == "empty page")
        if self.command == "PUT":
            objects[name] = body
            return 200, b""
        if self.command == "DELETE":
            objects.pop(name, None)
            return 204, b""
        return (200, objects[name]) if name in objects else (404, error("NoSuchKey"))

    def serve(self):
        path, _, query = self.path.partition("?")
        path, query = unquote_plus(path), dict(parse_qsl(query, keep_blank_values=True))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        _, bucket, name = path.split("/", 2)
        fault = None
        if not self.is_signed(path, query, body):
            code, content = 403, error("SignatureDoesNotMatch")
        elif bucket != "bucket":
            code, content = 404, error("NoSuchBucket")
        else:
            with self.server.lock:
                fault = self.server.fault("LIST" if query else self.command, name)
                code, content = self.act(name, query, body, fault)
        self.close_connection = fault in ("hang up", "cut")
        if fault == "hang up" or (fault == "cut" and not content):
            return
        self.send_response(code)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if fault == "cut" else content)

    do_GET = do_PUT = do_DELETE = serve


class StrictS3(ThreadingHTTPServer):
    """Has one bucket. fault(verb, name) says how a request fails, where the verb may be LIST:

    None, (status, code), "hang up" and "cut" (both after acting), or "empty page".
    """

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.objects = {}
        self.tokens = 0
        self.fault = lambda _verb, _name: None
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def url(self, prefix, bucket="bucket", **overrides):
        settings = {
            "AWS_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_SESSION_TOKEN": TOKEN,
            "AWS_REGION": REGION,
        }
        return f"s3://{bucket}/{quote(prefix)}?{urlencode(settings | overrides)}"
