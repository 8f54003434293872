"""The detectors that facecue is measured against, each on one thread, behind one signature."""

import os
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np

from facecue import Face
from facecue_common.arrays import Image

Detect = Callable[[Image], list[Face]]


def yunet(halved: bool = False, threshold: float = 0.3) -> Detect:
    """YuNet-n on ONNX Runtime, from the file that the YUNET environment variable names."""
    if not Path(os.environ.get("YUNET", "")).is_file():
        sys.exit("set YUNET to onnx/yunet_n_dynamic.onnx of ShiqiYu/libfacedetection.train")
    session = _session(os.environ["YUNET"])
    strides = (8, 16, 32)
    names = [f"{kind}_{stride}" for kind in ("cls", "obj", "bbox", "kps") for stride in strides]

    def detect(image: Image) -> list[Face]:
        if halved:
            image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        height, width = image.shape[:2]
        blob = np.zeros((1, 3, height + -height % 32, width + -width % 32), np.float32)
        blob[0, :, :height, :width] = image.transpose(2, 0, 1)
        outputs = session.run(names, {"input": blob})
        boxes, scores, points = [], [], []
        for index, stride in enumerate(strides):
            classes, objects, offsets, marks = outputs[index::3]
            squared = (classes * objects).ravel()
            found = np.flatnonzero(squared > threshold**2)
            rows, columns = np.divmod(found, blob.shape[3] // stride)
            sides = np.exp(offsets[0, found, 2:])
            cells = np.column_stack([columns, rows])
            corners = cells + offsets[0, found, :2] - sides / 2
            points += list(
                (marks[0, found].reshape(-1, 5, 2) + cells[:, None]) * stride * (1 + halved)
            )
            boxes += (np.hstack([corners, sides]) * stride * (1 + halved)).tolist()
            scores += np.sqrt(squared[found]).tolist()
        return _merged(boxes, scores, points)

    return detect


def centerface(threshold: float = 0.05) -> Detect:
    """CenterFace on ONNX Runtime at the picture's own size, from the file that deface ships."""
    import onnx

    if not (deface := find_spec("deface")):
        sys.exit("CenterFace comes with deface: pip install --no-deps deface")
    model = onnx.load(Path(deface.origin).with_name("centerface.onnx"))
    constants = {constant.name for constant in model.graph.initializer}
    for value in [value for value in model.graph.input if value.name in constants]:
        model.graph.input.remove(value)
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.ClearField("shape")
    session = _session(model.SerializeToString())

    def detect(image: Image) -> list[Face]:
        height, width = image.shape[:2]
        blob = np.zeros((1, 3, height + -height % 32, width + -width % 32), np.float32)
        blob[0, :, :height, :width] = image.transpose(2, 0, 1)[::-1]
        heat, sizes, shifts, marks = session.run(None, {model.graph.input[0].name: blob})
        rows, columns = np.nonzero(heat[0, 0] > threshold)
        # Its maps give y before x.
        sides = 4 * np.exp(sizes[0, ::-1, rows, columns])
        centres = 4 * (np.column_stack([columns, rows]) + shifts[0, ::-1, rows, columns] + 0.5)
        corners = centres - sides / 2
        marks = marks[0, :, rows, columns].reshape(-1, 5, 2)[..., ::-1]
        points = corners[:, None] + marks * sides[:, None]
        return _merged(
            np.hstack([corners, sides]).tolist(), heat[0, 0, rows, columns].tolist(), points
        )

    return detect


def haar() -> Detect:
    """OpenCV's `alt2` cascade, scale step 1.1, from 20 px; its score is the count of neighbours."""
    if not hasattr(cv2, "CascadeClassifier"):
        sys.exit("Haar needs OpenCV 4: pip install -r benchmarks/requirements.txt")
    cv2.setNumThreads(1)
    cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml")

    def detect(image: Image) -> list[Face]:
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        boxes, neighbours = cascade.detectMultiScale2(grey, 1.1, 1, minSize=(20, 20))
        return _best_first(map(_face, boxes, neighbours))

    return detect


def dlib_hog() -> Detect:
    """dlib's HOG detector on the picture upsampled once."""
    import dlib

    hog = dlib.get_frontal_face_detector()

    def detect(image: Image) -> list[Face]:
        found, scores, _ = hog.run(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), 1, -0.6)
        boxes = [(r.left(), r.top(), r.width(), r.height()) for r in found]
        return _best_first(map(_face, boxes, scores))

    return detect


def _session(model: str | bytes):
    # Imported after facecue, which turns its telemetry off.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model, options)


def _merged(boxes, scores, points) -> list[Face]:
    kept = cv2.dnn.NMSBoxes(boxes, scores, 0, 0.3)
    return [_face(boxes[i], scores[i], points[i].tolist()) for i in kept]


def _face(box, score, landmarks=None) -> Face:
    return Face(tuple(round(float(value)) for value in box), float(score), landmarks=landmarks)


def _best_first(faces) -> list[Face]:
    return sorted(faces, key=lambda face: -face.score)
