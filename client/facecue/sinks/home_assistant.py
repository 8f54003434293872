"""The messages by which Home Assistant discovers each camera's entities.

They follow the pages on MQTT discovery, binary sensors, sensors and images at home-assistant.io.
"""

import json
import re
from collections.abc import Iterable, Iterator


def discovery(
    prefix: str, root: str, camera: str, zones: Iterable[str]
) -> Iterator[tuple[str, str]]:
    """Topics under Home Assistant's `prefix`, with their payloads. `root` is facecue's prefix."""
    base, node = f"{root}/{camera}", re.sub(r"[^a-zA-Z0-9_-]", "_", f"{root}_{camera}")
    shared = {
        "availability": [{"topic": f"{root}/availability"}, {"topic": f"{base}/availability"}],
        "availability_mode": "all",
        "device": {"identifiers": [base], "name": camera, "manufacturer": "facecue"},
    }
    occupancy = {"device_class": "occupancy"}
    entities = [
        ("binary_sensor", "presence", "Presence", occupancy),
        ("sensor", "count", "Faces", {"state_class": "measurement", "icon": "mdi:account"}),
        ("image", "snapshot", "Last snapshot", {"content_type": "image/jpeg"}),
        *(("binary_sensor", f"zones/{zone}", f"Presence in {zone}", occupancy) for zone in zones),
    ]
    for component, path, name, own in entities:
        topic = {"image_topic" if component == "image" else "state_topic": f"{base}/{path}"}
        payload = {"name": name, "unique_id": f"{base}/{path}"} | topic | own | shared
        yield f"{prefix}/{component}/{node}/{path.replace('/', '_')}/config", json.dumps(payload)
