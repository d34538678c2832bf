"""Two PostgreSQL servers on loopback under a real Patroni, with a real etcd."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import urllib.request
import weakref
from contextlib import suppress
from pathlib import Path

from lib import Database, wait_until
from lib.cluster import HBA, SERVER_USER, free_port
from lib.installs import bindir_of, clean_environment

SCOPE = "shop"
PATIENCE = 120


def request(port, path, method="GET", body=None):
    """The answer of a server on loopback, or None if it gives none or an error."""
    data = json.dumps(body).encode() if body else None
    asking = urllib.request.Request(f"http://127.0.0.1:{port}{path}", data, method=method)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), direct.open(asking, timeout=PATIENCE) as answer:
        return answer.read().decode()
    return None


def launch(command, log):
    with log.open("ab") as file:
        options = {"user": SERVER_USER, "cwd": log.parent, "env": clean_environment()}
        return subprocess.Popen(command, stdout=file, stderr=file, **options)


class Member:
    """A Patroni process and its server. It has what a Database needs of a Cluster."""

    def __init__(self, name, directory, version, etcd_port, shared_settings):
        self.name = name
        self.directory = directory
        self.port, self.api_port = free_port(), free_port()
        self.sessions = weakref.WeakSet()
        self.data = directory / name
        self.log = directory / f"{name}.log"
        self._config = directory / f"{name}.yml"
        api, address = f"127.0.0.1:{self.api_port}", f"127.0.0.1:{self.port}"
        config = {
            "scope": SCOPE,
            "name": name,
            "restapi": {"listen": api, "connect_address": api},
            "etcd": {"host": f"127.0.0.1:{etcd_port}"},
            "watchdog": {"mode": "off"},
            "bootstrap": {
                "dcs": shared_settings,
                "initdb": ["no-sync", {"wal-segsize": "1"}, {"encoding": "UTF8"}, {"locale": "C"}],
                "pg_hba": HBA.splitlines(),
            },
            "postgresql": {
                "listen": address,
                "connect_address": address,
                "data_dir": str(self.data),
                "bin_dir": str(bindir_of(version)),
                "pgpass": str(directory / f"{name}.pgpass"),
                "authentication": {
                    "superuser": {"username": "postgres"},
                    "replication": {"username": "replicator", "password": "unused"},
                },
                "parameters": {"unix_socket_directories": str(directory)},
                "basebackup": {"checkpoint": "fast"},
            },
        }
        self._config.write_text(json.dumps(config))
        self.start()

    def start(self):
        self._patroni = launch(["/usr/bin/patroni", self._config], self.log)

    def lose_power(self):
        """Patroni and all of the server's processes end at one moment."""
        self._patroni.kill()
        self._patroni.wait()
        with suppress(FileNotFoundError, ProcessLookupError):
            postmaster = int((self.data / "postmaster.pid").read_text().split()[0])
            os.kill(postmaster, signal.SIGSTOP)
            children = Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split()
            for process in [*map(int, children), postmaster]:
                with suppress(ProcessLookupError):
                    os.kill(process, signal.SIGKILL)
            (self.data / "postmaster.pid").unlink()

    def database(self, name="postgres"):
        return Database(self, name)

    @property
    def is_leader(self):
        return request(self.api_port, "/primary") is not None

    @property
    def status(self):
        return json.loads(request(self.api_port, "/patroni") or "{}")

    @property
    def restartpoint_events(self):
        return re.findall(r"restartpoint (?:starting|complete)|redo done", self.log.read_text())


class PatroniCluster:
    """`settings` are those that the members share through etcd. Use it in `with`."""

    def __init__(self, version, settings):
        self.version = version
        self.settings = settings
        self.members = []

    def __enter__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="walcap-patroni-"))
        if SERVER_USER:
            shutil.chown(self.directory, SERVER_USER)
        self._start_etcd()
        try:
            wait_until(lambda: request(self._etcd_port, "/health"), "etcd", PATIENCE)
            for name in ("one", "two"):
                place = (name, self.directory, self.version, self._etcd_port)
                self.members.append(Member(*place, self.settings))
                wait_until(lambda: self.members[0].is_leader, "a leader", PATIENCE)
            self.wait_until_whole()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for member in self.members:
            member.lose_power()
            print(member.log.read_text()[-1500:])
        self._etcd.kill()
        self._etcd.wait()
        shutil.rmtree(self.directory, ignore_errors=True)

    def _start_etcd(self):
        self._etcd_port = free_port()
        clients, peers = (f"http://127.0.0.1:{port}" for port in (self._etcd_port, free_port()))
        flags = {
            "enable-v2": "true",
            "data-dir": self.directory / "etcd",
            "listen-client-urls": clients,
            "advertise-client-urls": clients,
            "listen-peer-urls": peers,
            "initial-advertise-peer-urls": peers,
            "initial-cluster": f"default={peers}",
        }
        command = ["/usr/bin/etcd", *(f"--{name}={value}" for name, value in flags.items())]
        self._etcd = launch(command, self.directory / "etcd.log")

    @property
    def dsn(self):
        """Leads to whichever member is the primary."""
        ports = ",".join(str(member.port) for member in self.members)
        return (
            f"host=127.0.0.1,127.0.0.1 port={ports} user=postgres dbname=postgres"
            " target_session_attrs=read-write"
        )

    def wait_until_whole(self):
        """Sets `leader` and `standby`, once the one streams to the other."""

        def whole():
            for leader, standby in (self.members, self.members[::-1]):
                streams = leader.status.get("replication", [])
                ready = {s["application_name"] for s in streams if s["state"] == "streaming"}
                serves = standby.name in ready and request(standby.api_port, "/replica")
                if serves and leader.is_leader:
                    return leader, standby
            return None

        self.leader, self.standby = wait_until(whole, "a leader with a standby", PATIENCE)

    def switch_over(self):
        plan = {"leader": self.leader.name, "candidate": self.standby.name}
        # Refused until the standby's health has reached etcd. A slow one is answered with 503.
        wait_until(
            lambda: (
                request(self.leader.api_port, "/switchover", "POST", plan) or self.standby.is_leader
            ),
            "the switchover",
            PATIENCE,
        )
        wait_until(lambda: self.standby.is_leader, "the promotion", PATIENCE)
        self.wait_until_whole()

    def stall_replication(self):
        """Until the failover, which then loses what is committed meanwhile."""
        query = "SELECT pid FROM pg_stat_replication WHERE application_name = %s"
        with self.leader.database().connect() as session:
            os.kill(session.value(query, self.standby.name), signal.SIGSTOP)

    def fail_over(self):
        """The leader's machine dies, and later comes back as the standby."""
        self.leader.lose_power()
        # As when its lease runs out. A short lease would also run out on a busy machine.
        assert request(self._etcd_port, f"/v2/keys/service/{SCOPE}/leader", "DELETE")
        wait_until(lambda: self.standby.is_leader, "the promotion", PATIENCE)
        self.leader.start()
        self.wait_until_whole()
