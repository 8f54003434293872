// The picture under review: its zoom, its marks, and the boxes that are drawn on it.

const SVG = "http://www.w3.org/2000/svg";
// A press that moves fewer screen pixels than this is a click.
const LEAST_DRAG = 5;
const LARGEST_ZOOM = 12;

function shape(kind, attributes) {
  const element = document.createElementNS(SVG, kind);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

export class Stage {
  // `onDraw` gets left, top, right and bottom in fractions of the picture, and `onPick` a name.
  constructor(viewport, { onDraw, onPick, onZoom, touchDraws }) {
    Object.assign(this, { viewport, onDraw, onPick, onZoom, touchDraws });
    this.stage = viewport.firstElementChild;
    this.svg = viewport.querySelector("svg");
    this.size = [1, 1];
    // Screen pixels for each of the picture's, or null to fit the window.
    this.zoom = null;
    new ResizeObserver(() => this.layOut()).observe(viewport);
    this.svg.addEventListener("pointerdown", event => this.press(event));
    viewport.addEventListener("wheel", event => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const step = Math.max(-40, Math.min(40, event.deltaY));
      this.zoomBy(Math.exp(-step / 120), event.clientX, event.clientY);
    }, { passive: false });
  }

  show(image, size, marks) {
    image.draggable = false;
    image.alt = "";
    this.stage.firstElementChild.replaceWith(image);
    this.size = size;
    this.svg.setAttribute("viewBox", `0 0 ${size[0]} ${size[1]}`);
    // Small marks go on top, or a large one would take their clicks.
    const area = ({ oval }) => oval[2] * oval[3];
    this.svg.replaceChildren(...marks.sort((a, b) => area(b) - area(a)).map(mark => {
      const [x, y, across, down, roll, square] = mark.oval;
      const element = square
        ? shape("rect", { x: x - across, y: y - down, width: 2 * across, height: 2 * down })
        : shape("ellipse", { cx: x, cy: y, rx: across, ry: down, transform: `rotate(${roll} ${x} ${y})` });
      element.classList.add(mark.kind);
      element.dataset.name = mark.name;
      element.appendChild(shape("title", {})).textContent = mark.title;
      return element;
    }));
    this.layOut();
  }

  light(name) {
    for (const mark of this.svg.children) mark.classList.toggle("lit", mark.dataset.name === name);
  }

  get fitting() {
    const { offsetWidth, offsetHeight } = this.viewport;
    return Math.min((offsetWidth - 1) / this.size[0], (offsetHeight - 1) / this.size[1], 4);
  }

  layOut() {
    const scale = this.zoom ?? this.fitting;
    this.stage.style.width = `${this.size[0] * scale}px`;
    this.stage.style.height = `${this.size[1] * scale}px`;
    this.onZoom(scale);
  }

  // What is at (x, y) on the screen stays there.
  zoomBy(factor, x, y) {
    const frame = this.viewport.getBoundingClientRect();
    const at = { clientX: x ?? frame.x + frame.width / 2, clientY: y ?? frame.y + frame.height / 2 };
    const [across, down] = this.place(at), wanted = (this.zoom ?? this.fitting) * factor;
    this.zoom = Math.max(Math.min(wanted, LARGEST_ZOOM), Math.min(this.fitting, 1));
    this.layOut();
    const now = this.stage.getBoundingClientRect();
    this.viewport.scrollBy(now.x + across * now.width - at.clientX, now.y + down * now.height - at.clientY);
  }

  switchFit() {
    if (this.zoom === null) return this.zoomBy(1 / this.fitting);
    this.zoom = null;
    this.layOut();
  }

  place({ clientX, clientY }) {
    const { x, y, width, height } = this.stage.getBoundingClientRect();
    return [(clientX - x) / width, (clientY - y) / height].map(share => Math.max(0, Math.min(1, share)));
  }

  press(start) {
    if (start.button) return;
    const from = this.place(start), name = start.target.dataset.name;
    const draws = start.pointerType !== "touch" || this.touchDraws();
    const draft = shape("rect", { class: "draft" }), listening = new AbortController();
    const on = (kind, handle) => addEventListener(kind, handle, { signal: listening.signal });
    const end = () => { listening.abort(); draft.remove(); };
    let box = null;
    on("pointermove", event => {
      const moved = Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY);
      if (!draws || (!box && moved < LEAST_DRAG)) return;
      const to = this.place(event), [width, height] = this.size;
      box = [Math.min, Math.max].flatMap(pick => [pick(from[0], to[0]), pick(from[1], to[1])]);
      const sides = { x: box[0] * width, y: box[1] * height };
      Object.assign(sides, { width: box[2] * width - sides.x, height: box[3] * height - sides.y });
      for (const [side, value] of Object.entries(sides)) draft.setAttribute(side, value);
      this.svg.append(draft);
    });
    on("pointercancel", end);
    on("keydown", event => event.key === "Escape" && end());
    on("pointerup", () => {
      end();
      if (box && box[0] < box[2] && box[1] < box[3]) this.onDraw(box);
      else if (!box && name) this.onPick(name);
    });
  }
}
