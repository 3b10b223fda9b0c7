// Draws the one-file page's map with Leaflet, in the file's own coordinates.

const MARGIN = 0.94; // of the window, that the whole map takes
const DEEPEST_SCALE = 2; // pixels to a unit

class Drawing {
  constructor(contents, shapes) {
    Object.assign(this, { contents, shapes, strokes: [], halos: [], marksOutside: true });
    const box = byId("map");
    this.bounds = L.bounds(contents.extent);
    const span = this.bounds.getSize().add(contents.cell ?? [1, 1]);
    // Zoom 0 fits the window, so that tiles are never stretched.
    const fitting = Math.min(box.clientWidth / span.x, box.clientHeight / span.y) * MARGIN;
    this.scale = Math.min(fitting || 1e-3, DEEPEST_SCALE);
    const crs = L.extend({}, L.CRS.Simple, {
      transformation: new L.Transformation(this.scale, 0, this.scale, 0),
      distance: (from, to) => L.CRS.Simple.distance(from, to) * contents.metresInUnit,
    });
    const zooms = { minZoom: -2, maxZoom: Math.ceil(Math.log2(DEEPEST_SCALE / this.scale)) };
    const plain = { attributionControl: false, fadeAnimation: false, trackResize: false };
    this.map = L.map(box, { crs, ...zooms, ...plain, preferCanvas: true });
    this.fitAll();
    if (contents.metresInUnit) L.control.scale({ imperial: false }).addTo(this.map);

    const Tiles = L.GridLayer.extend({ createTile: (tile) => this.drawTile(tile) });
    this.tiles = new Tiles({ ...zooms, updateWhenZooming: false });
    this.tiles.on("loading", () => delete document.body.dataset.drawn);
    this.tiles.on("load", () => (document.body.dataset.drawn = this.layer.name));
    this.chosen = L.featureGroup().addTo(this.map);
    this.map.on("moveend", () => this.onMove());
    this.map.on("click", ({ latlng }) => {
      const row = shapes.nearest(L.point(latlng.lng, latlng.lat), REACH / (this.scale * 2 ** this.map.getZoom()));
      this.onPick(row < 0 ? null : row);
    });
  }

  addOverlays() {
    this.siteLayers = this.contents.siteClasses.map(([number, label, colour]) => {
      const layer = L.layerGroup().addTo(this.map);
      const show = (checked) => (checked ? layer.addTo(this.map) : layer.remove());
      return { number, colour, layer, entry: addOverlay(label, swatch(colour, "site"), show) };
    });
    addBarriers(this.contents.barriers, this.map);
  }

  async draw({ layer, classes, outside, outcomes }) {
    this.layer = layer;
    this.strokes = this.shapes.strokes(classes, [...layer.colours, NO_VALUE], isRamp(layer));
    this.halos = outside ? this.shapes.strokes(outside, [null, this.contents.halo], false) : [];
    this.showSites(outcomes ?? []);
    this.tiles.redraw().addTo(this.map);
  }

  showHalos(checked) {
    this.marksOutside = checked;
    this.tiles.redraw();
  }

  // `outcomes` has the class of each site, for the chosen species.
  showSites(outcomes) {
    for (const { number, colour, layer, entry } of this.siteLayers) {
      const style = { radius: 3, color: INK, weight: 1, fillColor: colour, fillOpacity: 1, interactive: false };
      const places = this.contents.sites.filter((_, site) => outcomes[site] === number);
      layer.clearLayers();
      for (const position of places) L.circleMarker(place(position), style).addTo(layer);
      entry.hidden = !places.length;
    }
  }

  drawTile({ x, y, z }) {
    const pixels = this.tiles.getTileSize().x;
    const canvas = element("canvas", {});
    canvas.width = canvas.height = Math.round(pixels * devicePixelRatio);
    const pen = canvas.getContext("2d");
    pen.scale(canvas.width / pixels, canvas.width / pixels);
    const scale = this.scale * 2 ** z;
    const side = pixels / scale;
    const view = { left: x * side, top: y * side, side, scale };
    // Lines thicken as the room between them grows.
    const span = this.bounds.getSize();
    const spacing = (Math.max(span.x, span.y, 1 / this.scale) * scale) / Math.sqrt(this.shapes.rows.length);
    const thickness = Math.min(Math.max(spacing / 7, 0.7), 3);
    if (this.marksOutside) this.shapes.draw(pen, view, this.halos, thickness, 1 + 2 * thickness);
    this.shapes.draw(pen, view, this.strokes, thickness, 0);
    if (this.marksOutside && this.contents.cell) {
      // Amid other cells a halo is covered, so these are hatched too.
      const colour = hatching(pen, this.contents.halo);
      const hatched = this.halos.map((stroke) => ({ ...stroke, colour }));
      this.shapes.draw(pen, view, hatched, thickness, 0);
    }
    return canvas;
  }

  outline(segment) {
    const style = { color: "#111827", interactive: false };
    this.chosen.clearLayers();
    for (const part of segment?.shape ?? []) {
      if (part.length > 1) L.polyline(part.map(place), { ...style, weight: 14, opacity: 0.28 }).addTo(this.chosen);
      L.circleMarker(place(part[part.length >> 1]), { ...style, radius: 16, weight: 2, fill: false }).addTo(this.chosen);
    }
  }

  position() {
    const { lng, lat } = this.map.getCenter();
    return [this.map.getZoom(), Math.round(lng), Math.round(lat)].join("_");
  }

  moveTo(at) {
    if (at.join("_") !== this.position()) this.map.setView(place(at.slice(1)), at[0], { animate: false });
  }

  resize() {
    this.map.invalidateSize({ animate: false });
  }

  fitAll() {
    const { x, y } = this.bounds.getCenter();
    this.map.setView(place([x, y]), 0, { animate: false });
  }

  // Near enough to see it, and far enough to see its neighbours.
  fit({ shape }) {
    const maxZoom = Math.max(Math.round(Math.log2(this.shapes.rows.length / 60) / 2), 0);
    this.map.fitBounds(L.latLngBounds(shape.flat().map(place)), { maxZoom, padding: [40, 40], animate: false });
  }

  reveal({ shape }) {
    if (shape) this.map.panInside(place(shape[0][shape[0].length >> 1]), { padding: [40, 40], animate: false });
  }
}

function hatching(pen, colour) {
  const side = 8;
  const motif = element("canvas", { width: side, height: side });
  const motifPen = motif.getContext("2d");
  motifPen.fillStyle = colour;
  for (let x = 0; x < side; x++) motifPen.fillRect(x, side - 1 - x, 1, 1);
  return pen.createPattern(motif, "repeat");
}

function place([x, y]) {
  return L.latLng(y, x);
}
