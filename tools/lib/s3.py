"""A throw-away S3 server on loopback: conda-forge's SeaweedFS."""

from __future__ import annotations

import atexit
import itertools
import json
import shutil
import subprocess
import tempfile
import urllib.request
from pathlib import Path
from urllib.parse import quote, urlencode

from .cluster import free_port
from .installs import clean_environment, conda_program
from .waiting import wait_until

KEY_ID = "walcap-test"
SECRET = "not+a/real+secret"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class S3Server:
    """A running server that checks signatures. Leaving `with`, or Python, removes it.

    The methods go to SeaweedFS's own file interface, so they share no code or protocol with walcap.
    """

    def __init__(self) -> None:
        weed = conda_program("seaweedfs", "seaweedfs") / "weed"
        self.directory = Path(tempfile.mkdtemp(prefix="walcap-s3-"))
        self.log = self.directory / "log"
        ports = {part: free_port() for part in ("master", "volume", "filer", "s3")}
        self.endpoint = f"http://127.0.0.1:{ports['s3']}"
        self._files = f"http://127.0.0.1:{ports['filer']}/buckets"
        self._numbers = itertools.count(1)
        credentials = [{"accessKey": KEY_ID, "secretKey": SECRET}]
        identity = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
        (self.directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
        options = {
            "dir": self.directory,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 1000,
            "volume.minFreeSpace": 0,
            "filer.localSocket": self.directory / "filer.sock",
            "s3.localSocket": self.directory / "s3.sock",
            "s3.config": self.directory / "s3.json",
            "s3.port.iceberg": 0,
        }
        self._rpc_ports = {part: free_port() for part in ports}
        for part, port in ports.items():
            options |= {f"{part}.port": port, f"{part}.port.grpc": self._rpc_ports[part]}
        flags = [f"-{name}={value}" for name, value in options.items()]
        with self.log.open("wb") as log:
            self._server = subprocess.Popen(
                [weed, "-logtostderr", "server", "-s3", *flags],
                cwd=self.directory,
                env=clean_environment() | {"HOME": str(self.directory)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        atexit.register(self.remove)
        wait_until(self._answers, "the S3 server to start", 120)

    def __enter__(self) -> S3Server:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def remove(self) -> None:
        self._server.kill()
        self._server.wait()
        shutil.rmtree(self.directory, ignore_errors=True)
        for part, port in self._rpc_ports.items():  # no option moves these
            Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)
        atexit.unregister(self.remove)

    def _answers(self) -> bool:
        if self._server.poll() is not None:
            raise RuntimeError(f"the S3 server did not start:\n{self.log.read_text()[-2000:]}")
        try:
            DIRECT.open(f"{self.endpoint}/status", timeout=30).close()
            self.put("ready", "ready", b"ready")
        except OSError:
            return False
        return True

    def _call(self, method: str, path: str, body: bytes | None = None, query: str = "") -> bytes:
        headers = {"Accept": "application/json", "Content-Type": "application/octet-stream"}
        url = f"{self._files}/{quote(path)}?{query}"
        request = urllib.request.Request(url, body, headers, method=method)
        with DIRECT.open(request, timeout=60) as reply:
            return bytes(reply.read())

    def create_bucket(self) -> str:
        """The first takes 15 s, for which a new master waits for its volume servers."""
        bucket = f"bucket-{next(self._numbers)}"
        self.put(bucket, "first", b"first")
        self._call("DELETE", f"{bucket}/first")
        return bucket

    @property
    def environment(self) -> dict[str, str]:
        return {
            "AWS_ENDPOINT": self.endpoint,
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }

    def url(self, bucket: str, prefix: str = "", **overrides: str) -> str:
        """What walcap takes, with the endpoint and the keys in the query."""
        return f"s3://{bucket}/{quote(prefix)}?{urlencode(self.environment | overrides)}"

    def put(self, bucket: str, name: str, content: bytes) -> None:
        self._call("PUT", f"{bucket}/{name}", content)

    def get(self, bucket: str, name: str) -> bytes:
        return self._call("GET", f"{bucket}/{name}")

    def names(self, bucket: str, folder: str = "") -> list[str]:
        """All objects below folder, which is empty or ends in a slash."""
        listing = json.loads(self._call("GET", f"{bucket}/{folder}", query="limit=100000"))
        found: list[str] = []
        for entry in listing["Entries"] or []:
            name = folder + entry["FullPath"].rpartition("/")[2]
            is_folder = entry["Mode"] >> 31
            found += self.names(bucket, f"{name}/") if is_folder else [name]
        return sorted(found)
