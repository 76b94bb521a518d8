"""A client of the HTTP API of a test's own manager."""

import http.client
import json
import socket
import ssl
from contextlib import closing
from urllib.parse import urlencode

from harness.pool import PATIENCE
from kuntur.security.claims import MANAGER_NAME


class Http:
    """`machine` is a Machine or a Pool. With no token, it calls anonymously."""

    def __init__(self, machine, token=None):
        self._port = machine.port
        self._tls = ssl.create_default_context(cafile=machine.root / "local/run/authority.pem")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def send(self, method, path, body=None, headers=()):
        """The status and the decoded answer."""
        with closing(http.client.HTTPConnection("127.0.0.1", self._port)) as connection:
            plain = socket.create_connection(("127.0.0.1", self._port), PATIENCE)
            connection.sock = self._tls.wrap_socket(plain, server_hostname=MANAGER_NAME)
            connection.request(method, f"/api/v1{path}", body, self._headers | dict(headers))
            response = connection.getresponse()
            return response.status, json.loads(response.read())

    def get(self, path, status=200, **query):
        return _expect(status, *self.send("GET", f"{path}?{urlencode(query)}"))

    def post(self, path, status=200, **body):
        return _expect(status, *self.send("POST", path, json.dumps(body)))


def _expect(wanted, status, answer):
    assert status == wanted, (status, answer)
    return answer
