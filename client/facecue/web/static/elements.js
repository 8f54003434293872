export const byId = id => document.getElementById(id);

// Children that are strings stay text.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const counted = (count, one, many = `${one}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

export const percent = chance =>
  chance > 0.99 ? ">99%" : chance < 0.01 ? "<1%" : `${Math.round(100 * chance)}%`;

export const kindOf = track => track.hidden ? "hidden" : track.decided ? "kept" : "miss";
