"""A node that serves its metrics."""

import http.client
import re

from lib.cluster import free_port


class Served:
    """A running node with its HTTP side."""

    def __init__(self, walcap, *flags, **options):
        self.port = free_port()
        walcap.init()
        self.run = walcap.start("--metricsAddr", f"127.0.0.1:{self.port}", *flags, **options)
        self.run.wait_for_log("serving /metrics")
        self.await_health(200)

    def get(self, path, method="GET"):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        connection.request(method, path)
        with connection.getresponse() as response:
            answer = response.status, response.read().decode()
        connection.close()
        return answer

    def figures(self):
        samples = re.findall(r"^(\w.*) (\S+)$", self.get("/metrics")[1], re.M)
        return {name: float(value) for name, value in samples}

    def await_figure(self, name, value):
        self.run.wait_until(lambda: self.figures()[name] == value, f"{name} = {value}")

    def await_health(self, status):
        self.run.wait_until(lambda: self.get("/healthz")[0] == status, f"status {status}")
