// The list of recent events, newest first.

const KEPT = 30;
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

function words({ event, track, cause, duration, zones }) {
  const where = zones?.length ? ` in ${zones.join(", ")}` : "";
  if (event === "down") return `down: ${cause}`;
  if (event === "up") return "up again";
  if (track) return `#${track} ${event === "start" ? "came" : "left"}`;
  return event === "start" ? `someone came${where}` : `the visit ended after ${Math.round(duration)} s`;
}

export function showEvents(events) {
  const list = document.querySelector("#events ol");
  for (const event of events) {
    const item = make("li", { className: event.event });
    const link = (field, content) => {
      const anchor = make("a", { href: `file?event=${event.number}&field=${field}`, target: "_blank" });
      anchor.append(content(anchor.href));
      return anchor;
    };
    const picture = event.crop ? "crop" : "snapshot";
    if (event[picture]) item.append(link(picture, (src) => make("img", { src, alt: `The ${picture}` })));
    const when = event.utc ? new Date(event.utc).toLocaleTimeString() : `${event.time?.toFixed(1)} s`;
    item.append(
      make("time", { textContent: when }),
      make("b", { textContent: event.camera }),
      make("span", { textContent: words(event) }),
    );
    if (event.clip) item.append(link("clip", () => "clip"));
    list.prepend(item);
  }
  while (list.children.length > KEPT) list.lastChild.remove();
}
