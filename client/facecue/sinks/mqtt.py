"""Publish events and each camera's state to an MQTT broker."""

import json
import os
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from facecue.sinks.home_assistant import discovery
from facecue.sinks.outlets import Alert, CameraState, QueuedOutlet, Trouble, UndeliveredError

_KEEPALIVE_SECONDS = 15


@dataclass(frozen=True)
class Broker:
    host: str
    port: int = 1883
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: bool = False
    #: The authority to trust in place of the system's.
    certificate: Path | None = None
    topic_prefix: str = "facecue"
    #: Home Assistant's prefix; without one, nothing is announced.
    discovery_prefix: str | None = "homeassistant"


class Mqtt(QueuedOutlet):
    """Each event waits until the broker has confirmed it.

    All else is retained state, of which only the latest matters: it is sent without confirmation,
    and again on each new connection.
    """

    def __init__(self, broker: Broker, cameras: Mapping[str, Sequence[str]]) -> None:
        """`cameras` gives the names of each camera's zones."""
        self._root, self._link = broker.topic_prefix, Trouble(f"MQTT broker {broker.host}")
        self._retained: dict[str, str | bytes] = {}
        self._retaining, self._news = threading.Lock(), threading.Condition()
        self._connected, self._tls = False, broker.tls
        #: The numbers of the messages that have gone out since the latest event was published.
        self._gone: set[int] | None = None
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, f"facecue-{os.urandom(6).hex()}"
        )
        for camera, zones in cameras.items():
            if broker.discovery_prefix:
                self._retained.update(discovery(broker.discovery_prefix, self._root, camera, zones))
            self.state(camera, CameraState(zones=dict.fromkeys(zones, 0)))
        self._retain("availability", "online")
        client.will_set(f"{self._root}/availability", "offline", 1, retain=True)
        client.reconnect_delay_set(1, 2)
        if broker.user:
            client.username_pw_set(broker.user, broker.password)
        if broker.tls:
            client.tls_set(str(broker.certificate) if broker.certificate else None)
        client.on_connect, client.on_publish = self._on_connect, self._on_publish
        client.on_connect_fail = client.on_disconnect = self._on_lost
        client.connect_async(broker.host, broker.port, _KEEPALIVE_SECONDS)
        client.loop_start()

        super().__init__("MQTT", self._publish)

    def snapshot(self, camera: str, jpeg: bytes) -> None:
        self._retain(f"{camera}/snapshot", jpeg)

    def state(self, camera: str, state: CameraState) -> None:
        self._retain(f"{camera}/count", str(state.count))
        self._retain(f"{camera}/presence", "ON" if state.visited else "OFF")
        for zone, count in state.zones.items():
            self._retain(f"{camera}/zones/{zone}", "ON" if count else "OFF")
        self._retain(f"{camera}/availability", "online" if state.up else "offline")

    def close(self, deadline: float) -> None:
        super().close(deadline)
        self._retain("availability", "offline")
        self._client.disconnect()
        with self._news:
            self._news.wait_for(lambda: not self._connected, deadline - time.monotonic())

    def _retain(self, path: str, payload: str | bytes) -> None:
        with self._retaining:
            if self._retained.get(topic := f"{self._root}/{path}") != payload:
                self._retained[topic] = payload
                if self._connected:
                    self._client.publish(topic, payload, retain=True)

    def _publish(self, alert: Alert) -> None:
        """paho sends an unconfirmed message again by itself, once it has a new connection."""
        with self._news:
            self._news.wait_for(
                lambda: self._connected or (self._closing.is_set() and self._link.cause)
            )
            if not self._connected:
                raise UndeliveredError("the broker has not been reached", True)
            self._gone = gone = set[int]()
        number = self._client.publish(f"{self._root}/events", json.dumps(alert), 1).mid
        with self._news:
            self._news.wait_for(lambda: number in gone)
            self._gone = None

    def _on_connect(self, client: Client, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            self._link.note(f"it refuses the connection ({reason}); trying again")
            return
        self._link.clear()
        with self._retaining:
            for topic, payload in self._retained.items():
                client.publish(topic, payload, retain=True)
            with self._news:
                self._connected = True
                self._news.notify_all()

    def _on_publish(self, client: Client, _: Any, number: int, *rest: Any) -> None:
        with self._news:
            if self._gone is not None:
                self._gone.add(number)
            self._news.notify_all()

    def _on_lost(self, *_: Any) -> None:
        if not (self._link.cause or (self._connected and self._closing.is_set())):
            secure = ", or its certificate is not trusted" if self._tls else ""
            self._link.note(f"it can't be reached{secure}; trying again")
        with self._news:
            self._connected = False
            self._news.notify_all()
