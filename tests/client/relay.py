"""A bad network between a client and the test server, on loopback."""

import socket
import socketserver
import threading
from collections import deque
from contextlib import suppress
from select import select

BUSY = "HTTP/1.1 503 Service Unavailable\r\nRetry-After: {}\r\nConnection: close\r\nContent-Length: 4\r\n\r\nbusy"


class Relay(socketserver.ThreadingTCPServer):
    """Each entry of `faults` spoils one exchange, and None lets one pass.

    "busy" answers 503, "lose" drops the reply, and "doubt" answers 503 to a request that was carried out.
    """

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), Connection)
        self.target = ("127.0.0.1", port)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.faults = deque()
        self.retry_after = 0
        self.closing = False
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def __exit__(self, *_):
        self.closing = True
        self.shutdown()
        self.server_close()


class Connection(socketserver.BaseRequestHandler):
    def handle(self):
        relay, client, asked = self.server, self.request, False
        with suppress(ConnectionError), socket.create_connection(relay.target) as service:
            for end in (client, service):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not relay.closing:
                for source in select([client, service], [], [], 0.05)[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    if source is client:
                        if relay.faults and relay.faults[0] == "busy":
                            relay.faults.popleft()
                            while select([client], [], [], 0.05)[0] and client.recv(1 << 16):
                                pass
                            client.sendall(BUSY.format(relay.retry_after).encode())
                            return
                        asked = True
                        service.sendall(data)
                    elif asked and relay.faults and (fault := relay.faults.popleft()):
                        if fault == "doubt":
                            client.sendall(BUSY.format(relay.retry_after).encode())
                        return
                    else:
                        asked = False
                        client.sendall(data)
