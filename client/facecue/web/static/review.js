// The list of copies and the one in view. Each edit goes to the server at once, which keeps it.

import { byId, counted, element, kindOf, percent } from "./elements.js";
import { Stage } from "./stage.js";
import { Timeline } from "./timeline.js";

const HINTS = {
  hidden: "Hidden. Click to show it",
  miss: "Left showing. Click to hide it",
  kept: "You left this showing. Click to hide it",
};
// A box drawn on video starts by covering this many seconds before and after.
const BOX_SECONDS = 1;

// By id. The order stays as it was when the page was loaded.
const copies = new Map(), links = new Map();
let file = null, frame = 0, playing = null, saving = 0;

const stage = new Stage(byId("viewport"), {
  onDraw: draw,
  onPick: name => edit(name in file.drawn
    ? { name, box: null }
    : { track: name, hidden: !file.tracks.find(track => track.name === name).hidden }),
  onZoom: scale => byId("fit").textContent = `${Math.round(100 * scale)}%`,
  touchDraws: () => byId("drawing").checked,
});
const timeline = new Timeline({ onSeek: seek, onEdit: edit, onPoint: name => stage.light(name) });

async function fetched(path, query, body) {
  const options = body && { method: "POST", body: JSON.stringify(body), keepalive: path === "edit" };
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, options).catch(() => {
    throw new Error("facecue review has ended, so that was not done. Earlier corrections are kept.");
  });
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}
const ask = async (...request) => (await fetched(...request)).json();

function complain(message) {
  Object.assign(byId("error"), { textContent: message, hidden: !message });
}

// Edits and changes of file happen in the order in which they were asked for.
let queue = Promise.resolve(), waiting = 0;
function inTurn(work) {
  document.body.ariaBusy = ++waiting > 0;
  queue = queue.then(work).catch(error => complain(error.message))
    .then(() => document.body.ariaBusy = --waiting > 0);
}

function list(copy) {
  const link = links.get(copy.id);
  copies.set(copy.id, copy);
  link.lastChild.textContent = copy.checked ? "✓" : copy.risk === null ? "?" : percent(copy.risk);
  link.classList.toggle("checked", copy.checked);
  link.classList.toggle("unsaved", copy.unsaved);
  link.classList.toggle("high", (copy.risk ?? 1) >= 0.3);
}

function sumUp() {
  const all = [...copies.values()], unsaved = all.filter(copy => copy.unsaved).length;
  byId("progress").textContent = `${all.filter(copy => copy.checked).length} of ${all.length} checked`;
  byId("save").textContent = saving ? "Saving…" : unsaved ? `Save ${counted(unsaved, "copy", "copies")}` : "All saved";
  byId("save").disabled = saving > 0 || !unsaved;
}

function present(answer) {
  list(file = answer);
  sumUp();
  Object.assign(byId("name"), { textContent: file.name, title: file.plan ? `From ${file.source}\nPlan: ${file.plan}` : "" });
  byId("tick").textContent = file.checked ? "✓ Checked" : "Tick off";
  byId("tick").ariaPressed = file.checked;
  byId("undo").disabled = !file.edits;
  byId("original").disabled = Boolean(file.locked);
  document.querySelector("main").classList.toggle("locked", Boolean(file.locked));
  const notes = [
    file.locked && `This file can't be corrected: ${file.locked}.`,
    file.locked && file.unsaved && "It lacks your latest corrections.",
    !file.frames && "It can't be shown here.",
    !file.whole && "The run was stopped, so this copy ends early.",
  ].filter(Boolean);
  Object.assign(byId("note"), { textContent: notes.join(" "), hidden: !notes.length });
  timeline.show(file);
  return repaint();
}

// Only the newest wish is fetched, so that scrubbing never queues frames up.
let painting = null, outdated = false;
function repaint() {
  outdated = true;
  return painting ??= (async () => {
    while (outdated) {
      outdated = false;
      await paint(file, frame).catch(error => {
        stage.show(new Image(), [1, 1], []);
        complain(error.message);
      });
    }
    painting = null;
  })();
}

async function paint(own, number) {
  if (!own.frames) return stage.show(new Image(), [1, 1], []);
  const query = { file: own.id, frame: number, original: byId("original").checked };
  const [{ size, marks }, response] = await Promise.all([ask("marks", query), fetched("image", query)]);
  const image = Object.assign(new Image(), { src: URL.createObjectURL(await response.blob()) });
  await image.decode().finally(() => URL.revokeObjectURL(image.src));
  if (own.id !== file.id) return;
  const tracks = new Map(own.tracks.map(track => [track.name, track]));
  const described = marks.filter(([name]) => tracks.has(name) || name in own.drawn).map(([name, , oval]) => {
    const track = tracks.get(name), kind = track ? kindOf(track) : "hidden";
    return { name, oval, kind, title: HINTS[kind] + (track ? ` (${percent(track.chance)} a face)` : "") };
  });
  stage.show(image, size ?? [image.naturalWidth, image.naturalHeight], described);
  timeline.at(number);
}

async function open(id, number = 0) {
  pause();
  const answer = await ask("file", { file: id });
  links.get(file?.id)?.removeAttribute("aria-current");
  links.get(id).ariaCurrent = "true";
  // On a phone the list lies under the picture, which must stay in view.
  if (innerWidth > 760) links.get(id).scrollIntoView({ block: "nearest" });
  // Or the next original could be taken for its copy.
  byId("original").checked = false;
  document.querySelector("main").hidden = false;
  stage.zoom = null;
  frame = Math.max(Math.min(number, answer.frames - 1), 0);
  history.replaceState(null, "", `#${id}`);
  await present(answer);
}

function turn(step) {
  const ids = [...copies.keys()], id = ids[ids.indexOf(file.id) + step];
  return id && open(id);
}

function edit(change) {
  const { id } = file;
  inTurn(async () => {
    const answer = await ask("edit", {}, { file: id, ...change });
    complain("");
    await (id === file.id ? present(answer) : list(answer));
  });
}

function draw(box) {
  const { times } = file, shown = timeline.frame;
  const first = times.length ? times.findIndex(time => time >= times[shown] - BOX_SECONDS) : shown;
  const last = times.length ? times.findLastIndex(time => time <= times[shown] + BOX_SECONDS) : shown;
  edit({ name: `box-${crypto.randomUUID()}`, box: [...box, first, last] });
}

async function save(which = {}) {
  saving++;
  sumUp();
  try {
    const failed = (await ask("save", {}, which)).filter(copy => (list(copy), copy.error));
    if (failed.length) complain(failed.map(copy => `${copy.name} was not saved: ${copy.error}`).join("\n"));
  } catch (error) {
    complain(error.message);
  }
  saving--;
  sumUp();
}

async function tick() {
  await present(await ask("edit", {}, { file: file.id, checked: !file.checked }));
  if (!file.checked) return;
  if (file.unsaved) save({ file: file.id });
  await turn(1);
}

function seek(number) {
  pause();
  frame = Math.max(Math.min(number, file.frames - 1), 0);
  repaint();
}

function pause() {
  playing = null;
  byId("play").textContent = "Play";
}

// Frames are left out if they can't be painted in time.
async function play() {
  if (playing) return pause();
  const { times } = file, own = playing = {};
  if (frame >= times.length - 1) frame = 0;
  const start = performance.now() / 1000 - times[frame];
  byId("play").textContent = "Pause";
  while (playing === own && frame < times.length - 1) {
    const due = times.findLastIndex(time => time <= performance.now() / 1000 - start);
    if (due > frame) {
      frame = due;
      await repaint();
    } else await new Promise(requestAnimationFrame);
  }
  if (playing === own) pause();
}

const actions = {
  previous: () => inTurn(() => turn(-1)),
  next: () => inTurn(() => turn(1)),
  tick: () => inTurn(tick),
  undo: () => edit({ undo: true }),
  save: () => inTurn(() => void save()),
  original: repaint,
  smaller: () => stage.zoomBy(1 / 1.5),
  larger: () => stage.zoomBy(1.5),
  fit: () => stage.switchFit(),
  back: () => seek(frame - 1),
  on: () => seek(frame + 1),
  earlier: () => seek((file.moments.findLast(([own]) => own < frame) ?? file.moments.at(-1))[0]),
  later: () => seek((file.moments.find(([own]) => own > frame) ?? file.moments[0])[0]),
  play,
};
for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", () => action());

// A control that was clicked gives the keys back; one reached with Tab keeps Enter and the space bar.
addEventListener("pointerup", () => setTimeout(() => document.activeElement.blur()));
addEventListener("keydown", event => {
  const key = event.key === " " ? "Space" : event.key.length > 1 ? event.key : event.key.toLowerCase();
  if (event.altKey || ((event.ctrlKey || event.metaKey) && !["z", "s"].includes(key))) return;
  if (["Enter", "Space"].includes(key) && event.target !== document.body) return;
  const controls = [...document.querySelectorAll("[data-keys]")];
  const control = controls.find(each => each.dataset.keys.split(" ").includes(key));
  if (!control?.offsetParent) return;
  event.preventDefault();
  // A key that is held down must not tick off files that nobody has seen.
  if (!(event.repeat && key === "Enter")) control.click();
});

inTurn(async () => {
  const { folder, copies: found, missing } = await ask("files");
  document.title = `facecue review: ${folder}`;
  for (const copy of found) {
    const onclick = event => {
      event.preventDefault();
      inTurn(() => open(copy.id).then(() => scrollTo(0, 0)));
    };
    const parts = [element("span", { className: "name" }, copy.name), element("span", { className: "risk" })];
    links.set(copy.id, element("a", { href: `#${copy.id}`, title: copy.name, onclick }, ...parts));
    byId("copies").append(element("li", {}, links.get(copy.id)));
    list(copy);
  }
  sumUp();
  const failed = missing.filter(([, state]) => state === "failed").length;
  Object.assign(byId("missing"), { hidden: !missing.length, open: missing.length <= 3 });
  byId("missing").firstElementChild.textContent = `Not copied: ${failed} failed, ${missing.length - failed} skipped`;
  for (const [name, state, why] of missing) {
    byId("missing").lastElementChild.append(element("li", { className: state }, element("b", {}, name), why));
  }
  if (!found.length) throw new Error(`There are no copies in ${folder}.`);
  const wanted = location.hash.slice(1);
  await open(copies.has(wanted) ? wanted : found[0].id);
});
