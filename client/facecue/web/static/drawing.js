// A frame on a canvas, with its faces, targets and saliency.

import { placeLabels } from "./labels.js";

const style = getComputedStyle(document.documentElement);
const colour = (name) => style.getPropertyValue(`--${name}`);
const colourOf = (face) => colour(face.view ?? "frontal");

// Where on the canvas the frame goes.
export function fitting({ clientWidth, clientHeight }, frame) {
  const zoom = Math.min(clientWidth / frame.width, clientHeight / frame.height);
  const [width, height] = [frame.width * zoom, frame.height * zoom];
  return { zoom, width, height, left: (clientWidth - width) / 2, top: (clientHeight - height) / 2 };
}

// `frame` is what the server sent, with `picture` and `saliency` decoded. `isOn` reads a switch.
// `corners` are those of the area that the user is drawing, if any.
export function draw(canvas, frame, isOn, corners) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const { zoom, left, top } = fitting(canvas, frame);
  const zoomed = (numbers) => numbers.map((n) => n * zoom);
  const size = zoomed([frame.width, frame.height]);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.translate(left, top);
  pen.drawImage(frame.picture, 0, 0, ...size);
  if (frame.saliency && isOn("saliency")) {
    pen.globalAlpha = 0.6;
    pen.drawImage(frame.saliency, 0, 0, ...size);
    pen.globalAlpha = 1;
  }
  for (const polygon of frame.ignore ?? []) drawArea(pen, polygon, size, "ignored");
  for (const [name, polygon] of Object.entries(frame.zones ?? {})) drawArea(pen, polygon, size, "zone", name);
  if (corners?.length) drawArea(pen, corners, size, "drawn");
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

function drawArea(pen, polygon, [width, height], kind, name = "") {
  const points = polygon.map(([x, y]) => [x * width, y * height]);
  pen.strokeStyle = pen.fillStyle = colour(kind);
  pen.lineWidth = 2;
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  pen.closePath();
  pen.stroke();
  pen.globalAlpha = kind === "zone" ? 0.08 : 0.3;
  pen.fill("evenodd");
  pen.globalAlpha = 1;
  if (kind === "drawn") for (const [x, y] of points) pen.fillRect(x - 4, y - 4, 8, 8);
  const [x, y] = points.reduce((best, point) => (point[0] + point[1] < best[0] + best[1] ? point : best));
  pen.font = "600 13px system-ui, sans-serif";
  pen.fillText(name, x + 6, y + 17);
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
