"""Video files made of copied packets."""

from dataclasses import replace

import pytest

from coding import coded
from facecue.video.copying import PacketFile, stored_packets
from footage import number_in, read_clip, scene


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_headers_that_came_without_their_picture_leave_the_file_whole(tmp_path, codec):
    coded(tmp_path / "a.ts", [scene(number=n) for n in range(6)], codec, "keyint=3:bframes=0")
    packets = list(stored_packets(str(tmp_path / "a.ts"), None))
    assert packets[3].key
    # The last unit of a key frame is its slice.
    headers = replace(packets[3], data=packets[3].data.rpartition(b"\0\0\1")[0], key=False)
    file = PacketFile(tmp_path / "b.mp4", packets[0].coding, (0, 0))
    for packet in (*packets[:3], headers, *packets[3:], headers):
        file.write(packet)
    file.close()
    assert [number_in(image) for image in read_clip(tmp_path / "b.mp4")[1]] == list(range(6))
