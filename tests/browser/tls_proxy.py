"""A proxy with TLS that serves a viewer under a path, and rewrites Host, as nginx does unless told otherwise."""

import http.client
import ssl
import subprocess
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PATH = "/lab/dgsim/"
_OF_ONE_HOP = {"host", "connection", "transfer-encoding"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if not self.path.startswith(PATH):
            self.server.strays.append(self.path)
            return self.send_error(404)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name: value for name, value in self.headers.items() if name.lower() not in _OF_ONE_HOP}
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.viewer_port)) as viewer:
            try:
                viewer.request(self.command, self.path[len(PATH) - 1 :], body, headers)
                answer = viewer.getresponse()
            except OSError:
                return self.send_error(502)
            with answer, suppress(OSError, http.client.HTTPException):
                self.send_response_only(answer.status)
                for name, value in answer.getheaders():
                    if name.lower() not in _OF_ONE_HOP:
                        self.send_header(name, value)
                self.end_headers()
                while data := answer.read1():
                    self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def tls_proxy(folder):
    """Set its `viewer_port`. `strays` are the paths outside its own that it was asked for."""
    key, certificate = folder / "proxy.key", folder / "proxy.pem"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    subprocess.run([*request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        server.handle_error = lambda *_: None  # Chromium hangs up on an unknown authority, and then tries again
        server.url, server.strays = f"https://localhost:{server.server_port}{PATH}", []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
