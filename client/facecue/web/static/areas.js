// Draw a polygon on a panel's picture, and give the lines that put it in a config file.

import { fitting } from "./drawing.js";

const listed = (value) => JSON.stringify(value).replaceAll(",", ", ");

export class AreaEditor {
  // In fractions of the frame; null while nothing is being drawn.
  corners = null;

  constructor(panel) {
    this.panel = panel;
    this.form = panel.element.querySelector(".editor");
    this.toggle = panel.element.querySelector(".draw");
    this.toggle.addEventListener("click", () => this.set(this.corners ? null : []));
    this.form.querySelector(".undo").addEventListener("click", () => this.set(this.corners.slice(0, -1)));
    panel.canvas.addEventListener("click", (click) => this.add(click));
    for (const line of this.form.querySelectorAll(".line")) {
      const [field, button] = [line.querySelector("input"), line.querySelector("button")];
      button.addEventListener("click", async () => {
        field.select();
        const copied = navigator.clipboard.writeText(field.value);
        button.textContent = await copied.then(() => "Copied", () => "Press Ctrl-C");
      });
    }
  }

  add({ offsetX, offsetY }) {
    const { canvas, frame } = this.panel;
    if (!this.corners || !frame) return;
    const { left, top, width, height } = fitting(canvas, frame);
    // A click beside the picture lands on its edge.
    const fraction = (value) => Math.round(Math.min(Math.max(value, 0), 1) * 1000) / 1000;
    this.set([...this.corners, [(offsetX - left) / width, (offsetY - top) / height].map(fraction)]);
  }

  set(corners) {
    this.corners = corners;
    this.form.hidden = !corners;
    this.toggle.textContent = corners ? "Done" : "Draw an area";
    this.panel.element.classList.toggle("drawing", Boolean(corners));
    const whole = corners?.length >= 3;
    const { ignore = [], zones = {} } = this.panel.frame ?? {};
    let number = 1;
    while (`zone${number}` in zones) number++;
    const lines = {
      ignore: `ignore = ${listed([...ignore, corners])}`,
      zone: `zones.zone${number} = ${listed(corners)}`,
    };
    for (const [name, text] of Object.entries(lines)) {
      const line = this.form.querySelector(`.${name}`);
      line.querySelector("input").value = whole ? text : "";
      Object.assign(line.querySelector("button"), { disabled: !whole, textContent: "Copy" });
    }
    this.panel.draw();
  }
}
