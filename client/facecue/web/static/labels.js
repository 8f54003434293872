// Where each face's label goes, so that none covers another.

const HEIGHT = 20;
const clamp = (value, most) => Math.max(Math.min(value, most), 0);
const meet = ([x, y, width, height], [left, top, across, down]) =>
  x < left + across && left < x + width && y < top + down && top < y + height;

// `faces` have a `box` and the `widths` of their label's wordings, the fullest first. Gives for each
// `{ wording, box }`, or null where a crowd leaves no room. The first faces choose first.
export function placeLabels(faces, areaWidth, areaHeight) {
  const labels = faces.map(() => null);

  // Above the face, or below it and its needle, wherever no other label is.
  function freePlaces(index, wording) {
    const [x, y, width, height] = faces[index].box;
    const span = faces[index].widths[wording];
    return [y - HEIGHT - 3, y + height + 14]
      .flatMap((top) => [x - 1, x + width + 1 - span].map((left) => [left, top]))
      .map(([left, top]) => [clamp(left, areaWidth - span), clamp(top, areaHeight - HEIGHT), span, HEIGHT])
      .filter((box) => !labels.some((other, at) => other && at !== index && meet(box, other.box)))
      .map((box) => ({ wording, box }));
  }
  const offFaces = ({ box }) => !faces.some((face) => meet(box, face.box));

  // Every face gets its shortest label before any gets a longer one.
  faces.forEach(({ widths }, index) => {
    const places = freePlaces(index, widths.length - 1);
    labels[index] = places.find(offFaces) ?? places[0] ?? null;
  });
  faces.forEach(({ widths }, index) => {
    const places = widths.flatMap((_, wording) => freePlaces(index, wording));
    labels[index] = places.find(offFaces) ?? labels[index];
  });
  return labels;
}
