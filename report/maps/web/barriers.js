// A network's barriers, as squares over the river. Each tells its id when it is pointed at.

// `kinds` has the standing barriers and any that a scenario removes. Gives a layer for each kind.
function barrierLayers(kinds, mapOf) {
  return kinds.map(({ label, colour, ids, places }) => {
    const style = { radius: 4, color: "#1f2937", weight: 1, fillColor: colour, fillOpacity: 1 };
    const marks = places.map((position, index) =>
      new Square(place(position), style).bindTooltip(() => element("span", {}, ids[index])),
    );
    const layer = L.layerGroup(marks);
    addOverlay(label, swatch(colour, "barrier"), (checked) => (checked ? layer.addTo(mapOf()) : layer.remove()));
    return layer;
  });
}

// Drawn on the map's canvas, since an element for each of many barriers would be slow.
const Square = L.CircleMarker.extend({
  _updatePath() {
    const { _renderer: canvas, _point: centre, _radius: half } = this;
    if (!canvas._drawing || this._empty()) return;
    canvas._ctx.beginPath();
    canvas._ctx.rect(centre.x - half, centre.y - half, 2 * half, 2 * half);
    canvas._fillStroke(canvas._ctx, this);
  },
});
