"""Things to put between a client and its server, or an engine and its database."""

import socket
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Queue
from socketserver import BaseRequestHandler, ThreadingTCPServer

from support import PATIENCE


def _run(site, server):
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    site.cleanup.callback(server.server_close)
    site.cleanup.callback(server.shutdown)
    return server.server_address[1]


class Relay:
    """Passes HTTP requests on. `on_answer` gets each path, and may stall the answer or return False to lose it."""

    def __init__(self, site, server):
        self.paths, self.on_answer = [], lambda path: True
        relay = self

        class Handler(BaseHTTPRequestHandler):
            def pass_on(self):
                relay.paths.append(self.path)
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                with suppress(OSError), closing(HTTPConnection(server.address)) as connection:
                    connection.request(self.command, self.path, body or None, dict(self.headers))
                    answer = connection.getresponse()
                    content = answer.read()
                    if relay.on_answer(self.path) is not False:
                        self.send_response_only(answer.status)
                        self.send_header("Content-Length", str(len(content)))
                        self.end_headers()
                        self.wfile.write(content)

            do_GET = do_POST = do_DELETE = pass_on

        self.url = f"http://127.0.0.1:{_run(site, ThreadingHTTPServer(('127.0.0.1', 0), Handler))}"

    def hold(self, ending):
        """Gives a queue with an event for each answer that is held. Setting the event lets it go."""
        held = Queue()

        def stall(path):
            if path.endswith(ending):
                held.put(release := threading.Event())
                release.wait(PATIENCE)

        self.on_answer = stall
        return held


class Link:
    """Passes TCP on, until it is cut."""

    def __init__(self, site, address):
        self.is_cut, self._sockets = False, []
        link, (host, port) = self, address.rsplit(":", 1)

        class Handler(BaseRequestHandler):
            def handle(self):
                with socket.create_connection((host, int(port))) as far:
                    link._sockets += [self.request, far]
                    if not link.is_cut:
                        back = threading.Thread(target=_pump, args=[far, self.request], daemon=True)
                        back.start()
                        _pump(self.request, far)
                        back.join()

        self.address = f"127.0.0.1:{_run(site, ThreadingTCPServer(('127.0.0.1', 0), Handler))}"
        site.cleanup.callback(self.cut)

    def cut(self):
        self.is_cut = True
        while self._sockets:
            with suppress(OSError):
                self._sockets.pop().shutdown(socket.SHUT_RDWR)

    def mend(self):
        self.is_cut = False


def _pump(source, target):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)
