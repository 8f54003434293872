"""Links that can be watched, spoilt and cut: a relay on loopback, and two network namespaces."""

import contextlib
import heapq
import os
import random
import select
import shutil
import socket
import subprocess
import sys
import threading
import time

from facecue_common.connection import Endpoint


class Relay:
    """Passes connections on to a server on loopback, and keeps what clients send."""

    def __init__(self, address):
        self._target = Endpoint.parse(address)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.sent = bytearray()
        #: How fast that is passed on.
        self.bytes_a_second = float("inf")
        self._sockets = []
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """Close the open connections; new ones are still taken."""
        sockets, self._sockets = self._sockets, []
        _shut(*sockets)

    def close(self):
        _shut(self._listener)
        self.cut()

    def _note(self, data):
        self.sent += data
        time.sleep(len(data) / self.bytes_a_second)

    def _accept(self):
        with self._listener, contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(self._target)
                self._sockets += [client, server]
                for way in (client, server, self._note), (server, client, len):
                    way[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=_pump, args=way, daemon=True).start()


def _pump(source, sink, note):
    with source, contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            note(data)
            sink.sendall(data)
    _shut(sink)


def _shut(*sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)


# Runs in new namespaces, hands over their only interface, and keeps them until its parent lets go.
_KEEPER = """
import fcntl, os, socket, struct, subprocess, sys
name, address, hosts, parent = *sys.argv[1:], socket.socket(fileno=0)
socket.sethostname(name)
wire = os.open("/dev/net/tun", os.O_RDWR)
fcntl.ioctl(wire, 0x400454CA, struct.pack("16sH22x", b"wire", 0x1001))
subprocess.run(["mount", "--bind", hosts, "/etc/hosts"], check=True)
for command in "link set lo up", f"address add {address}/24 dev wire", "link set wire up":
    subprocess.run(["ip", *command.split()], check=True)
socket.send_fds(parent, [b"."], [wire])
parent.recv(1)
"""
_NAMESPACES = ["--net", "--uts", "--mount"]


def can_make_namespaces():
    return (
        all(map(shutil.which, ("unshare", "nsenter", "ip")))
        and os.access("/dev/net/tun", os.W_OK)
        and not subprocess.run(["unshare", *_NAMESPACES, "true"], capture_output=True).returncode
    )


class Host:
    """A machine of its own, as far as the network can tell."""

    def __init__(self, name, address, hosts_file):
        self.name, self.address = name, address
        self._hold, theirs = socket.socketpair()
        with theirs:
            keeper = [sys.executable, "-c", _KEEPER, name, address, hosts_file]
            self._keeper = subprocess.Popen(["unshare", *_NAMESPACES, *keeper], stdin=theirs)
        [self.wire] = socket.recv_fds(self._hold, 1, 1)[1]
        #: Put this before a command to run it there.
        self.prefix = ["nsenter", f"--target={self._keeper.pid}", *_NAMESPACES]

    def move(self, address):
        for verb, which in ("delete", self.address), ("add", address):
            command = ["ip", "address", verb, f"{which}/24", "dev", "wire"]
            subprocess.run([*self.prefix, *command], check=True)
        self.address = address

    def close(self):
        os.close(self.wire)
        self._hold.close()
        self._keeper.wait()


class Network:
    """Two hosts, whose every packet passes through this process, since not all kernels have netem.

    Delay, jitter and loss apply each way, and jitter reorders packets.
    """

    def __init__(self, folder):
        self._hosts_file = folder / "hosts"
        self._hosts_file.touch()
        self.server = Host("attic", "10.7.0.1", self._hosts_file)
        self.client = Host("porch", "10.7.0.2", self._hosts_file)
        self._name_server()
        self.delay = self.jitter = self.loss = 0
        self.bits_a_second = float("inf")
        self.captured, self.lost = [], 0
        self._open = True
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self._thread.start()

    def move_server(self, address):
        """As when DHCP gives it another address, to which its name then leads."""
        self.server.move(address)
        self._name_server()

    def close(self):
        self._open = False
        self._thread.join()
        self.server.close()
        self.client.close()

    def _name_server(self):
        self._hosts_file.write_text(f"127.0.0.1 localhost\n{self.server.address} attic\n")

    def _carry(self):
        other = {self.server.wire: self.client.wire, self.client.wire: self.server.wire}
        rng, under_way, free_at = random.Random(0), [], dict.fromkeys(other, 0)
        while self._open:
            wait = max(under_way[0][0] - time.monotonic(), 0) if under_way else 0.1
            for wire in select.select(other, [], [], min(wait, 0.1))[0]:
                packet, now = os.read(wire, 1 << 16), time.monotonic()
                self.captured.append(packet)
                # A slow link queues a second's worth, as a home router does.
                if rng.random() < self.loss or free_at[wire] > now + 1:
                    self.lost += 1
                    continue
                free_at[wire] = max(free_at[wire], now) + 8 * len(packet) / self.bits_a_second
                due = free_at[wire] + self.delay + rng.uniform(-self.jitter, self.jitter)
                heapq.heappush(under_way, (due, other[wire], packet))
            while under_way and under_way[0][0] <= time.monotonic():
                os.write(*heapq.heappop(under_way)[1:])
