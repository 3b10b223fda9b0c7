// A layer's theme as MapLibre's style. The classes are those of gis/styling/themes.py.

function layersOf({ layer, order, halo: haloColour, stored }) {
  const isPoints = stored.summary.geometry.includes("Point");
  const paint = colourOf(layer);
  const size = order ? ["min", ["+", 0.55, ["*", 0.25, ["to-number", ["get", order]]]], 2.4] : 1.2;
  const width = (more) => ["interpolate", ["linear"], ["zoom"], 4, ["+", more, ["*", 0.6, size]], 9, ["+", more, ["*", 1.7, size]], 14, ["+", 2 * more, ["*", 4, size]]];
  const mark = (id, colour, more) =>
    isPoints
      ? { id, type: "circle", paint: { "circle-color": colour, "circle-radius": 4 + more } }
      : { id, type: "line", paint: { "line-color": colour, "line-width": width(more) }, layout: { "line-cap": ["step", ["zoom"], "square", 10, "round"] } };
  const halo = layer.flags.length && { ...mark("halo", haloColour, 3), filter: isOutside(layer.flags) };
  return [halo, mark("rivers", paint, 0)].filter(Boolean);
}

const isOutside = (flags) => ["any", ...flags.map((name) => ["to-boolean", ["get", name]])];

function colourOf({ kind, columns, breaks, colours }) {
  const [first, second] = columns.map((name) => ["to-number", ["get", name]]);
  if (kind === "Extrapolation") return ["case", isOutside(columns), colours[1], colours[0]];
  const [value, needed] =
    kind === "Change"
      ? [["case", isOutside(columns.slice(2)), 4, [">", second, 0], 2, ["<", second, 0], 3, first], columns.slice(0, 1)]
      : [second ? ["-", first, second] : first, columns];
  const steps = ["step", value, colours[0], ...breaks.flatMap((least, index) => [least, colours[index + 1]])];
  return ["case", ["all", ...needed.map((name) => ["has", name])], steps, NO_VALUE];
}
