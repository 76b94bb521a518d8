"""The dashboard's routes without a browser, over TLS that checks the manager's certificate."""

import json
import ssl
import urllib.error
import urllib.request
from urllib.parse import urlencode

from kuntur.security.claims import MANAGER_NAME


class _PoolContext(ssl.SSLContext):
    def wrap_socket(self, sock, server_hostname):
        return super().wrap_socket(sock, server_hostname=MANAGER_NAME)


class Visitor:
    """`pool` is a test's own Pool or Machine."""

    def __init__(self, pool):
        context = _PoolContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(pool.root / "local/run/authority.pem")
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        self._opener = urllib.request.build_opener(*handlers)
        self._base = f"https://127.0.0.1:{pool.port}"
        self.headers = {}

    def fetch(self, path, body=None):
        """The response, whatever its status, with its body as `text`."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        try:
            response = self._opener.open(urllib.request.Request(self._base + path, data, self.headers), timeout=60)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            response.text = response.read().decode()
        return response

    def sign_in(self, link):
        response = self.fetch("/dashboard/sign-in", {"code": link.strip().rpartition("=")[2]})
        assert response.status == 200, response.text
        self.headers["Kuntur-Session"] = json.loads(response.text)["session"]
        return self

    def view(self, view, **query):
        return self.fetch(f"/dashboard/view/{view}?{urlencode(query)}")

    def act(self, action, **selection):
        return self.fetch("/dashboard/act", {"action": action, "selection": {"access_point": "*", **selection}})
