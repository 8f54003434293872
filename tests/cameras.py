"""Real streams on loopback, and a running `facecue detect` to point at them."""

import base64
import contextlib
import itertools
import json
import queue
import signal
import socket
import ssl
import subprocess
import threading
import time
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer

import av
import cv2
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from footage import scene, tone
from support import FACECUE

PASSWORD = "s3cr3t-w0rd"
#: Seconds that a test waits for what should come in a fraction of one.
PATIENCE = 30


def standing(number):
    return scene((100, 30), number=number)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def started(stack, command, port):
    """A program that listens on the port, and is killed with the stack."""
    process = stack.enter_context(subprocess.Popen(command))
    stack.callback(process.kill)

    def listening():
        assert process.poll() is None, f"{command[0]} has ended"
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", port))

    until(listening)
    return process


def self_signed(path, name):
    """A certificate for a host's name, with its key beside it as `.key`."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    days = now - timedelta(1), now + timedelta(1)
    draft = x509.CertificateBuilder(subject, subject, key.public_key(), 1, *days)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    path.write_bytes(draft.sign(key, hashes.SHA256()).public_bytes(pem))
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    path.with_suffix(".key").write_bytes(secret)
    return path


@contextlib.contextmanager
def serving(handler, certificate=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextlib.contextmanager
def folder_served(folder, certificate=None):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with serving(partial(Quiet, directory=folder), certificate) as server:
        yield f"{'https://localhost' if certificate else 'http://127.0.0.1'}:{server.server_port}"


class HttpCamera(contextlib.ExitStack):
    """Motion JPEG behind a password. `state` is "on", "off" or "silent"."""

    def __init__(self, picture=standing, state="on"):
        super().__init__()
        self.picture, self.state, self.sent, self.requests = picture, state, 0, 0
        camera = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                camera._answer(self)

            def log_message(self, *_):
                pass

        address = f"127.0.0.1:{self.enter_context(serving(Handler)).server_port}/video"
        self.url, self.name = f"http://admin:{PASSWORD}@{address}", f"http://{address}"
        self.callback(setattr, self, "state", "off")

    def _answer(self, request):
        self.requests += 1
        expected = "Basic " + base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
        known = request.headers["Authorization"] == expected
        request.send_response(401 if not known else 503 if self.state == "off" else 200)
        request.send_header("WWW-Authenticate", 'Basic realm="camera"')
        request.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        request.end_headers()
        hung = False
        while known and self.state != "off":
            # A connection that has once gone silent stays so.
            if not (hung := hung or self.state == "silent"):
                jpeg = cv2.imencode(".jpg", self.picture(self.sent))[1].tobytes()
                head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
                request.wfile.write(head % len(jpeg) + jpeg + b"\r\n")
                self.sent += 1
            time.sleep(0.04)


class RtspServer(contextlib.ExitStack):
    """mediamtx, with nothing on but RTSP over TCP, behind a password."""

    def __init__(self, folder, certificate=None):
        super().__init__()
        self._port = free_port()
        self.name = f"rtsp://127.0.0.1:{self._port}/cam"
        self.url = self.name.replace("//", f"//admin:{PASSWORD}@")
        allowed = [{"action": "publish"}, {"action": "read"}]
        self._settings = folder / "mediamtx.yml"
        settings = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {
            "logLevel": "error",
            "rtspAddress": f"127.0.0.1:{self._port}",
            "rtspTransports": ["tcp"],
            "authInternalUsers": [{"user": "admin", "pass": PASSWORD, "permissions": allowed}],
            "paths": {"all_others": {}},
        }
        if certificate:
            self.secure_url = self.url.replace("rtsp", "rtsps").replace(
                f":{self._port}/", f":{(port := free_port())}/"
            )
            settings |= {
                "rtspEncryption": "optional",
                "rtspsAddress": f"127.0.0.1:{port}",
                "rtspServerCert": str(certificate),
                "rtspServerKey": str(certificate.with_suffix(".key")),
            }
        self._settings.write_text(json.dumps(settings))
        self.start()

    def start(self):
        self.process = started(self, ["mediamtx", self._settings], self._port)


class Publisher(contextlib.ExitStack):
    """Sends H.264 and G.711 sound at 25 frames a second, as a security camera does."""

    KEY_EVERY = 25

    def __init__(self, url, picture=standing):
        super().__init__()
        #: When each frame was taken, by `time.time`.
        self.taken = []
        self._stop = threading.Event()
        thread = threading.Thread(target=self._send, args=(url, picture), daemon=True)
        thread.start()
        self.callback(thread.join)
        self.callback(self._stop.set)
        until(lambda: len(self.taken) > 1)

    def _send(self, url, picture):
        with (
            contextlib.suppress(av.FFmpegError),
            av.open(url, "w", "rtsp", container_options={"rtsp_transport": "tcp"}) as file,
        ):
            options = {"preset": "ultrafast", "tune": "zerolatency", "g": str(self.KEY_EVERY)}
            video = file.add_stream("libx264", 25, options)
            video.cctx.height, video.cctx.width = picture(0).shape[:2]
            video.cctx.thread_count = 1
            audio = file.add_stream("pcm_mulaw", 8000, layout="mono")
            start = time.monotonic()
            for number in itertools.count():
                if self._stop.wait(start + number / 25 - time.monotonic()):
                    return
                frame = av.VideoFrame.from_ndarray(picture(number), "bgr24")
                frame.pts, frame.time_base = number, Fraction(1, 25)
                self.taken.append(time.time())
                file.mux(video.encode(frame) + audio.encode(tone(number, 8000)))


class Running(contextlib.ExitStack):
    """A command, whose lines are read as they come, or only when asked for if `lazy`."""

    def __init__(self, *arguments, lazy=False, command=("detect", "--format", "jsonl")):
        super().__init__()
        command = [*FACECUE, *command, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process = self.enter_context(subprocess.Popen(command, text=True, **pipes))
        self.callback(self.process.kill)
        self.lines, self._read = [], self.process.stdout.readline
        if not lazy:
            waiting = queue.SimpleQueue()

            def gather():
                for line in self.process.stdout:
                    waiting.put(line)
                waiting.put("")

            threading.Thread(target=gather, daemon=True).start()
            self._read = partial(waiting.get, timeout=PATIENCE)

    def next(self, wanted=lambda line: True):
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            line = self._read()
            assert line, self.process.stderr.read()
            self.lines.append(json.loads(line))
            if wanted(self.lines[-1]):
                return self.lines[-1]
        raise AssertionError("waited in vain")

    def interrupt(self, how=signal.SIGINT):
        """Press Ctrl-C and read the rest; gives the messages."""
        self.process.send_signal(how)
        self.lines += map(json.loads, iter(self._read, ""))
        self.process.wait(PATIENCE)
        return self.process.stderr.read()
