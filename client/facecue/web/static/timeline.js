// The tracks, drawn boxes and doubtful moments of a file that has several frames or pages.

import { byId, counted, element, kindOf, percent } from "./elements.js";

export class Timeline {
  constructor({ onSeek, onEdit, onPoint }) {
    Object.assign(this, { onSeek, onEdit, onPoint });
    // A row outlives an edit, so that its picture is not fetched again.
    this.rows = new Map();
    this.scrubs(byId("ruler").lastElementChild);
  }

  show(file) {
    if (file.id !== this.file?.id) this.rows.clear();
    this.file = file;
    byId("timeline").hidden = file.frames < 2;
    if (file.frames < 2) return;
    byId("play").hidden = !file.times.length;
    byId("later").textContent = `${counted(file.moments.length, "doubtful moment")} ›`;
    byId("later").disabled = byId("earlier").disabled = !file.moments.length;
    byId("ruler").lastElementChild.replaceChildren(...file.moments.map(([frame, why, chance]) => {
      const tick = Object.assign(this.span([frame, frame]), { title: why });
      tick.style.opacity = Math.min(0.35 + 2 * chance, 1);
      return tick;
    }));
    const length = track => track.spans.reduce((sum, [first, last]) => sum + last - first + 1, 0);
    const tracks = file.tracks.toSorted((a, b) =>
      length(b) - length(a) || a.name.localeCompare(b.name, "en", { numeric: true }));
    const misses = tracks.filter(track => kindOf(track) === "miss").sort((a, b) => b.chance - a.chance);
    byId("tracks").replaceChildren(
      ...Object.entries(file.drawn).reverse().map(([name, box]) => this.boxRow(name, box)),
      ...tracks.filter(track => kindOf(track) !== "miss").map(track => this.trackRow(track)),
    );
    byId("misses").hidden = !misses.length;
    byId("misses").firstElementChild.textContent = counted(misses.length, "near miss", "near misses");
    byId("misses").lastElementChild.replaceChildren(...misses.map(track => this.trackRow(track)));
  }

  at(frame) {
    const { frames, times, moments } = this.file, seconds = times[frame];
    this.frame = frame;
    byId("rows").style.setProperty("--now", `${100 * (frame + 0.5) / frames}%`);
    const clock = `${Math.floor(seconds / 60)}:${(seconds % 60).toFixed(2).padStart(5, "0")}`;
    byId("clock").textContent = `${times.length ? `${clock} · frame` : "page"} ${frame + 1} of ${frames}`;
    byId("why").textContent = moments.find(([own]) => own === frame)?.[1] ?? "";
  }

  trackRow(track) {
    const { name } = track;
    if (!this.rows.has(name)) {
      const src = `thumbnail?${new URLSearchParams({ file: this.file.id, track: name })}`;
      const onclick = () => this.onSeek(track.best);
      const title = `Go to its clearest frame (${percent(track.chance)} a face)`;
      const face = element("img", { loading: "lazy", src, alt: "", title, onclick });
      this.rows.set(name, this.row(name, [face, element("button")], track.spans));
    }
    const row = this.rows.get(name);
    row.className = `row ${kindOf(track)}`;
    Object.assign(row.querySelector("button"), {
      textContent: track.hidden ? "Hidden" : "Showing",
      title: track.hidden ? "Leave this whole track showing" : "Hide this whole track",
      onclick: () => this.onEdit({ track: name, hidden: !track.hidden }),
    });
    return row;
  }

  boxRow(name, box) {
    const [first, last] = box.slice(4), end = this.file.frames - 1;
    const button = (text, span) => element("button", {
      onclick: () => this.onEdit({ name, box: span && [...box.slice(0, 4), ...span()] }),
    }, text);
    const row = this.row(name, [button("Remove box", null)], [[first, last]]);
    row.className = "row hidden";
    row.append(element("div", { className: "bar" },
      button("Start here", () => [this.frame, Math.max(last, this.frame)]),
      button("End here", () => [Math.min(first, this.frame), this.frame]),
      button("Throughout", () => [0, end]),
    ));
    return row;
  }

  row(name, head, spans) {
    const lane = element("div", { className: "lane" }, ...spans.map(span => this.span(span)));
    this.scrubs(lane);
    const pointing = { onpointerenter: () => this.onPoint(name), onpointerleave: () => this.onPoint() };
    return element("div", pointing, element("span", {}, ...head), lane);
  }

  span([first, last]) {
    const bar = element("i");
    bar.style.left = `${100 * first / this.file.frames}%`;
    bar.style.width = `${100 * (last - first + 1) / this.file.frames}%`;
    return bar;
  }

  scrubs(lane) {
    const seek = ({ clientX }) => {
      const { x, width } = lane.getBoundingClientRect();
      this.onSeek(Math.floor((clientX - x) / width * this.file.frames));
    };
    lane.onpointerdown = event => { lane.setPointerCapture(event.pointerId); seek(event); };
    lane.onpointermove = event => lane.hasPointerCapture(event.pointerId) && seek(event);
  }
}
