"""The detectors that facecue is measured against, each on one thread, behind one signature."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from facecue import Face
from facecue_common.arrays import Image

Detect = Callable[[Image], list[Face]]


def yunet(halved: bool = False, threshold: float = 0.3) -> Detect:
    """YuNet-n on ONNX Runtime, from the file that the YUNET environment variable names."""
    if not Path(os.environ.get("YUNET", "")).is_file():
        sys.exit("set YUNET to onnx/yunet_n_dynamic.onnx of ShiqiYu/libfacedetection.train")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(os.environ["YUNET"], options)
    strides = (8, 16, 32)
    names = [f"{kind}_{stride}" for kind in ("cls", "obj", "bbox") for stride in strides]

    def detect(image: Image) -> list[Face]:
        if halved:
            image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        height, width = image.shape[:2]
        blob = np.zeros((1, 3, height + -height % 32, width + -width % 32), np.float32)
        blob[0, :, :height, :width] = image.transpose(2, 0, 1)
        outputs = session.run(names, {"input": blob})
        boxes, scores = [], []
        for index, stride in enumerate(strides):
            classes, objects, offsets = outputs[index::3]
            squared = (classes * objects).ravel()
            found = np.flatnonzero(squared > threshold**2)
            rows, columns = np.divmod(found, blob.shape[3] // stride)
            sides = np.exp(offsets[0, found, 2:])
            corners = np.column_stack([columns, rows]) + offsets[0, found, :2] - sides / 2
            boxes += (np.hstack([corners, sides]) * stride * (1 + halved)).tolist()
            scores += np.sqrt(squared[found]).tolist()
        return [_face(boxes[i], scores[i]) for i in cv2.dnn.NMSBoxes(boxes, scores, 0, 0.3)]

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


def _face(box, score) -> Face:
    return Face(tuple(round(float(value)) for value in box), float(score))


def _best_first(faces) -> list[Face]:
    return sorted(faces, key=lambda face: -face.score)
