"""What the server and the client share: frames, targets, the pyramid, model files, the wire."""

import os

# Without this, importing ONNX Runtime stores a device ID and starts uploading to Microsoft. Every
# package of facecue imports this one first, and child processes inherit the variable.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
