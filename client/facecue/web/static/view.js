// Each source asks for its next frame only when it has drawn the last, so the page never lags.

const COLOURS = { frontal: "#3cdc78", "half-profile": "#ffc828", profile: "#3caaff" };
const MESSAGES = { waiting: "Waiting for a picture", ended: "Ended", gone: "facecue has stopped" };
const isOn = (id) => document.getElementById(id).checked;
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const nextPaint = () => new Promise(requestAnimationFrame);

function decode(jpeg) {
  const bytes = Uint8Array.from(atob(jpeg), (character) => character.charCodeAt(0));
  return createImageBitmap(new Blob([bytes], { type: "image/jpeg" }));
}

async function draw(canvas, state) {
  const [picture, heat] = await Promise.all(
    [state.picture, state.saliency].map((jpeg) => jpeg && decode(jpeg)),
  );
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const zoom = Math.min(width / state.width, height / state.height);
  const area = [0, 0, state.width * zoom, state.height * zoom];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.translate((width - area[2]) / 2, (height - area[3]) / 2);
  pen.drawImage(picture, ...area);
  picture.close();
  if (heat) {
    pen.globalAlpha = 0.6;
    pen.drawImage(heat, ...area);
    pen.globalAlpha = 1;
    heat.close();
  }
  if (isOn("targets")) for (const row of state.targets) drawTarget(pen, ...row.map((n) => n * zoom));
  if (isOn("boxes")) for (const face of state.faces) drawFace(pen, face, zoom, area[2]);
}

function drawTarget(pen, x, y, size) {
  pen.strokeStyle = pen.fillStyle = "#ff5fd2";
  pen.lineWidth = 1.5;
  pen.beginPath();
  pen.arc(x, y, Math.max(size / 2, 6), 0, 2 * Math.PI);
  pen.stroke();
  pen.fillRect(x - 2, y - 2, 4, 4);
}

function drawFace(pen, face, zoom, limit) {
  const [x, y, width, height] = face.box.map((n) => n * zoom);
  pen.strokeStyle = pen.fillStyle = COLOURS[face.view ?? "frontal"];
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

  const words = [`#${face.track}`];
  if (width >= 48 && face.view) words.push(face.view);
  if (face.yaw !== null) words.push(`${Math.round(face.yaw) + 0}°`);
  const text = words.join("  ");
  pen.font = "600 13px system-ui, sans-serif";
  const span = pen.measureText(text).width + 12;
  const [left, top] = [Math.max(Math.min(x - 1, limit - span), 0), Math.max(y - 24, 0)];
  pen.beginPath();
  pen.roundRect(left, top, span, 20, 5);
  pen.fill();
  pen.fillStyle = "#0e1116";
  pen.fillText(text, left + 6, top + 15);
}

function fillIn(panel, state) {
  const playing = state.status === "playing";
  const figures = {
    faces: state.faces?.length,
    targets: state.targets?.length,
    rate: state.rate?.toFixed(1),
    delay: playing ? `${Math.max(Math.round(Date.now() - state.arrived * 1000), 0)} ms` : null,
    skipped: state.skipped,
  };
  for (const [name, value] of Object.entries(figures)) {
    panel.querySelector(`.${name}`).textContent = value ?? "–";
  }
  panel.dataset.status = state.status;
  panel.querySelector("h2").textContent = state.name ?? panel.querySelector("h2").textContent;
  panel.querySelector("p").textContent = state.message || MESSAGES[state.status] || "";
}

async function follow(source) {
  const panel = document.querySelector("template").content.firstElementChild.cloneNode(true);
  document.querySelector("main").append(panel);
  try {
    for (let after = -1; ; await nextPaint()) {
      const query = new URLSearchParams({ source, after, saliency: isOn("saliency") });
      const state = await (await fetch(`frame?${query}`)).json();
      if (state.picture) await draw(panel.querySelector("canvas"), state);
      if (state.version === after) await pause(20);
      else fillIn(panel, state);
      after = state.version;
    }
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    fillIn(panel, { status: "gone" });
  }
}

const count = await (await fetch("screens")).json();
for (let source = 0; source < count; source++) follow(source);
