// Each source asks for its next frame only when it has drawn the last, so the page never lags.

import { AreaEditor } from "./areas.js";
import { draw } from "./drawing.js";
import { showEvents } from "./events.js";

// In milliseconds. The server answers within 300, even when it has nothing new.
const STALE = 1500, UNANSWERED = 900, GIVE_UP = 10_000, RETRY = 500, CHECK = 200;
const MESSAGES = { waiting: "Waiting for a picture", ended: "Ended" };
const isOn = (id) => document.getElementById(id).checked;
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const nextPaint = () => new Promise(requestAnimationFrame);

// Gives `{ value }`, or `{ trouble }` in words.
async function ask(path) {
  try {
    const answer = await fetch(path, { signal: AbortSignal.timeout(GIVE_UP) });
    if (answer.status === 403) return { trouble: "facecue was started again: open its new address" };
    const value = await answer.json();
    return answer.ok ? { value } : { trouble: value.error };
  } catch (error) {
    const cause = error.name === "TimeoutError" ? "is not answering" : "has stopped or is out of reach";
    return { trouble: `facecue ${cause}. Trying again…` };
  }
}

function decode(jpeg) {
  const bytes = Uint8Array.from(atob(jpeg), (character) => character.charCodeAt(0));
  return createImageBitmap(new Blob([bytes], { type: "image/jpeg" }));
}

class Panel {
  element = document.querySelector("template").content.firstElementChild.cloneNode(true);
  canvas = this.element.querySelector("canvas");
  // The server's last answer, the last one with a picture, and why the last request failed.
  state = { status: "waiting" };
  frame = null;
  trouble = null;
  // On this page's clock: when the frame arrived, and since when a request has been open.
  arrived = 0;
  asked = Infinity;
  editor = new AreaEditor(this);

  constructor(source) {
    document.querySelector("main").append(this.element);
    // A picture that stands still must follow the switches and the window too.
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    document.querySelector("header").addEventListener("change", () => this.draw());
    setInterval(() => this.showStatus(), CHECK);
    this.follow(source);
  }

  async follow(source) {
    for (let after = -1; ; await nextPaint()) {
      const query = new URLSearchParams({ source, after, saliency: isOn("saliency") });
      this.asked = performance.now();
      const { value: state, trouble } = await ask(`frame?${query}`);
      [this.asked, this.trouble] = [Infinity, trouble];
      if (state) await this.take(state);
      this.showStatus();
      if (!state || state.version === after) await pause(state ? 20 : RETRY);
      after = state?.version ?? after;
    }
  }

  async take(state) {
    const arrived = performance.now() - state.age * 1000;
    if (state.picture) {
      const [picture, saliency] = await Promise.all(
        [state.picture, state.saliency].map((jpeg) => jpeg && decode(jpeg)),
      );
      this.frame?.picture.close();
      this.frame?.saliency?.close();
      this.frame = { ...state, picture, saliency, delay: performance.now() - arrived };
      this.draw();
    }
    [this.state, this.arrived] = [state, arrived];
    this.write("h2", state.name);
    this.write(".broken", (state.broken ?? []).join("\n"));
  }

  draw() {
    if (this.frame) draw(this.canvas, this.frame, isOn, this.editor.corners);
  }

  status() {
    const [{ status, message }, now] = [this.state, performance.now()];
    // Once the last file has ended, facecue is expected to stop.
    if (this.trouble && status !== "ended") return ["gone", this.trouble];
    if (status !== "playing") return [status, message || MESSAGES[status] || ""];
    if (now - this.arrived < STALE) return [status, ""];
    let cause = message || "no newer one has come";
    if (now - this.asked > UNANSWERED) cause = "facecue is not answering";
    return ["stale", `This picture is ${Math.round((now - this.arrived) / 1000)} s old: ${cause}`];
  }

  showStatus() {
    const [status, message] = this.status();
    const frame = status === "playing" ? this.frame : null;
    const figures = {
      faces: frame?.faces.length,
      targets: frame?.targets.length,
      rate: frame?.rate?.toFixed(1),
      delay: frame && `${Math.max(Math.round(frame.delay), 0)} ms`,
      skipped: frame?.skipped,
    };
    for (const [name, value] of Object.entries(figures)) this.write(`.${name}`, value ?? "–");
    this.write(".stage p", message);
    this.element.dataset.status = status;
  }

  // Only what has changed, or a screen reader would say it again and a selection would be lost.
  write(selector, value) {
    const element = this.element.querySelector(selector);
    if (element.textContent !== String(value)) element.textContent = value;
  }
}

let count;
while ((count = (await ask("screens")).value) === undefined) await pause(RETRY);
for (let source = 0; source < count; source++) new Panel(source);
for (let after = 0; ; await pause(RETRY)) {
  const { value: events = [] } = await ask(`events?after=${after}`);
  showEvents(events);
  after = events.at(-1)?.number ?? after;
}
