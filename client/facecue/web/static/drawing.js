// A frame on a canvas, with its faces, targets and saliency.

import { placeLabels } from "./labels.js";

const style = getComputedStyle(document.documentElement);
const colour = (name) => style.getPropertyValue(`--${name}`);
const colourOf = (face) => colour(face.view ?? "frontal");

// `frame` is what the server sent, with `picture` and `saliency` decoded. `isOn` reads a switch.
export function draw(canvas, frame, isOn) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const zoom = Math.min(width / frame.width, height / frame.height);
  const zoomed = (numbers) => numbers.map((n) => n * zoom);
  const size = zoomed([frame.width, frame.height]);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.translate((width - size[0]) / 2, (height - size[1]) / 2);
  pen.drawImage(frame.picture, 0, 0, ...size);
  if (frame.saliency && isOn("saliency")) {
    pen.globalAlpha = 0.6;
    pen.drawImage(frame.saliency, 0, 0, ...size);
    pen.globalAlpha = 1;
  }
  if (isOn("targets")) for (const row of frame.targets) drawTarget(pen, ...zoomed(row));
  if (isOn("boxes")) {
    const faces = frame.faces
      .map((face) => ({ ...face, box: zoomed(face.box), landmarks: face.landmarks?.map(zoomed) }))
      // In an order that lasts from frame to frame, so that labels don't trade places.
      .sort((one, other) => one.track - other.track);
    for (const face of faces) drawFace(pen, face);
    drawLabels(pen, faces, size);
  }
}

function drawTarget(pen, x, y, size) {
  pen.strokeStyle = pen.fillStyle = colour("target");
  pen.lineWidth = 1.5;
  pen.beginPath();
  pen.arc(x, y, Math.max(size / 2, 6), 0, 2 * Math.PI);
  pen.stroke();
  pen.fillRect(x - 2, y - 2, 4, 4);
}

function drawFace(pen, face) {
  const [x, y, width, height] = face.box;
  pen.strokeStyle = colourOf(face);
  pen.lineWidth = 2;
  pen.beginPath();
  pen.roundRect(x, y, width, height, 6);
  if (face.yaw !== null) {
    // A needle under the box points the way that the face is turned.
    const [middle, foot] = [x + width / 2, y + height + 9];
    pen.moveTo(middle, foot);
    pen.lineTo(middle + (Math.sin((face.yaw * Math.PI) / 180) * width) / 2, foot);
    pen.roundRect(middle - 2, foot - 2, 4, 4, 2);
  }
  pen.stroke();
  pen.fillStyle = colour("landmark");
  for (const point of face.landmarks ?? []) {
    pen.beginPath();
    pen.arc(...point, Math.min(Math.max(width / 35, 1), 3.5), 0, 2 * Math.PI);
    pen.fill();
  }
}

function wordings(face) {
  const yaw = face.yaw === null ? null : `${Math.round(face.yaw) + 0}°`;
  const track = `#${face.track}`;
  const choices = [[track, face.box[2] >= 48 && face.view, yaw], [track, yaw], [track]];
  return choices.map((words) => words.filter(Boolean).join("  "));
}

function drawLabels(pen, faces, size) {
  pen.font = "600 13px system-ui, sans-serif";
  const texts = faces.map(wordings);
  const measured = faces.map(({ box }, index) => ({
    box,
    widths: texts[index].map((text) => pen.measureText(text).width + 12),
  }));
  placeLabels(measured, ...size).forEach((place, index) => {
    if (!place) return;
    pen.fillStyle = colourOf(faces[index]);
    pen.beginPath();
    pen.roundRect(...place.box, 5);
    pen.fill();
    pen.fillStyle = "#0e1116";
    pen.fillText(texts[index][place.wording], place.box[0] + 6, place.box[1] + 15);
  });
}
