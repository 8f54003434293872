"""A real MQTT broker and a real webhook on loopback, and what they receive."""

import contextlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from cameras import PATIENCE, free_port, serving, started, until


class Message(NamedTuple):
    topic: str
    payload: bytes
    #: By `time.time`.
    came: float


class Mosquitto(contextlib.ExitStack):
    """A broker, and a subscriber to everything whose session outlasts a restart."""

    def __init__(self, folder):
        super().__init__()
        self.port, self.messages = free_port(), []
        self._settings, self._saved = folder / "mosquitto.conf", folder / "mosquitto.db"
        self._settings.write_text(
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\nlog_dest none\nuser root\n"
            f"persistence true\npersistence_location {folder}/\nset_tcp_nodelay true\n"
            "max_queued_messages 10000\n"
        )
        self.start()
        client = Client(CallbackAPIVersion.VERSION2, "subscriber", clean_session=False)
        subscribed = threading.Event()
        client.on_connect = lambda *_: client.subscribe("#", 1)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _, __, got: self.messages.append(
            Message(got.topic, got.payload, time.time())
        )
        client.reconnect_delay_set(1, 1)
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        self.callback(client.disconnect)
        assert subscribed.wait(PATIENCE)

    def start(self):
        self.process = started(self, ["mosquitto", "-c", self._settings], self.port)

    def stop(self):
        self.process.terminate()
        self.process.wait(PATIENCE)

    def on(self, topic):
        return [message.payload for message in self.messages if message.topic == topic]

    def wait_for(self, topic, payload):
        until(lambda: self.on(topic)[-1:] == [payload])

    def events(self):
        """Without those that came twice, as MQTT allows when a connection breaks."""
        return [json.loads(payload) for payload in dict.fromkeys(self.on("facecue/events"))]


class HookServer(contextlib.ExitStack):
    """Answers with `status`, but not before `awake` is set. `taken` has what got a 200."""

    def __init__(self, status=200):
        super().__init__()
        self.status, self.taken, self.requests, self.awake = status, [], [], threading.Event()
        self.awake.set()
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body, status = (
                    self.rfile.read(int(self.headers["Content-Length"] or 0)),
                    hook.status,
                )
                hook.requests.append((self.path, self.headers))
                hook.awake.wait()
                hook.taken += [json.loads(body)] if status == 200 else []
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

            do_GET = do_POST  # noqa: N815

            def log_message(self, *_):
                pass

        self.url = f"http://127.0.0.1:{self.enter_context(serving(Handler)).server_port}/hook"
        self.callback(self.awake.set)
