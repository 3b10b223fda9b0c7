// A network's barriers, as squares over the river. Each tells its id when it is pointed at.

// `kinds` has the standing barriers and any that a scenario removes.
function addBarriers(kinds, map) {
  for (const { label, colour, ids, places } of kinds) {
    const style = { radius: 4, color: INK, weight: 1, fillColor: colour, fillOpacity: 1 };
    const marks = places.map((position, index) =>
      new Square(place(position), style).bindTooltip(() => element("span", {}, ids[index])),
    );
    const layer = L.layerGroup(marks).addTo(map);
    addOverlay(label, swatch(colour, "barrier"), (checked) => (checked ? layer.addTo(map) : layer.remove()));
  }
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
