// Puts the page together. The body's data-drawn names the layer, once all of it is drawn.

const MARGIN = 0.94; // of the window, that the whole map takes
const DEEPEST_SCALE = 2; // pixels to a unit
const REACH = matchMedia("(pointer: coarse)").matches ? 22 : 10; // pixels, of a click

class MapPage {
  constructor(contents, shapes) {
    Object.assign(this, { contents, shapes, strokes: [], halos: [], marksOutside: true, selected: -1 });
    this.addControls();
  }

  async start() {
    await this.readChoice(); // first, since the legend's height decides the map's
    this.addMap();
  }

  addControls() {
    const { groups, siteClasses, halo, ids, idName } = this.contents;
    byId("species").append(...groups.map(({ name }) => new Option(name)));
    byId("species").selectedIndex = groups.findIndex(({ layers }) => layers.some((layer) => layer.isFirst));
    byId("species-control").hidden = groups.length < 2;
    this.listLayers((layer) => layer.isFirst);
    byId("species").onchange = () => {
      this.listLayers((layer) => layer.name === this.layer.name);
      this.redraw();
      if (this.selected >= 0) this.select(this.selected);
    };
    byId("layer").onchange = () => this.redraw();
    byId("search").hidden = !ids;
    byId("wanted").placeholder = idName ?? "";
    byId("search").onsubmit = (event) => {
      event.preventDefault();
      this.find(byId("wanted").value.trim());
    };
    byId("close").onclick = () => this.select(-1);
    this.haloEntry = addOverlay("Outside the training range", swatch(halo), (checked) => {
      this.marksOutside = checked;
      this.tiles.redraw();
    });
    this.siteLayers = siteClasses.map(([number, label, colour]) => {
      const layer = L.layerGroup();
      const show = (checked) => (checked ? layer.addTo(this.map) : layer.remove());
      return { number, colour, layer, entry: addOverlay(label, swatch(colour, "site"), show) };
    });
    this.barrierLayers = barrierLayers(this.contents.barriers, () => this.map);
  }

  get group() {
    return this.contents.groups[byId("species").selectedIndex];
  }

  listLayers(isWanted) {
    byId("layer").replaceChildren(...this.group.layers.map(({ name }) => new Option(name)));
    byId("layer").selectedIndex = Math.max(this.group.layers.findIndex(isWanted), 0);
  }

  async readChoice() {
    const { group, shapes } = this;
    const layer = (this.layer = group.layers[byId("layer").selectedIndex]);
    const classes = await unpackIntegers(layer.classes);
    const packed = this.contents.outside[layer.outside];
    const outside = packed && (await unpackIntegers(packed));
    const outcomes = group.sites ? await unpackIntegers(group.sites) : [];
    if (layer !== this.layer) return; // another was chosen meanwhile
    this.strokes = shapes.strokes(classes, [...layer.colours, NO_VALUE], layer.isRamp);
    this.halos = outside ? shapes.strokes(outside, [null, this.contents.halo], false) : [];
    this.haloEntry.hidden = !outside;
    showLegend(layer, classes.includes(layer.colours.length));
    this.showSites(outcomes);
  }

  // `outcomes` has the class of each site, for the chosen species.
  showSites(outcomes) {
    for (const { layer } of this.siteLayers) layer.clearLayers();
    for (const { number, colour, layer, entry } of this.siteLayers) {
      const style = { radius: 3, color: "#1f2937", weight: 1, fillColor: colour, fillOpacity: 1, interactive: false };
      const places = this.contents.sites.filter((_, site) => outcomes[site] === number);
      for (const position of places) L.circleMarker(place(position), style).addTo(layer);
      entry.hidden = !places.length;
    }
  }

  async redraw() {
    await this.readChoice();
    this.tiles.redraw();
  }

  addMap() {
    const { extent, metresInUnit, cell } = this.contents;
    const bounds = L.bounds(extent);
    const span = bounds.getSize().add(cell ?? [1, 1]);
    const box = byId("map");
    // Zoom 0 fits the window, so that tiles are never stretched.
    const fit = Math.min(box.clientWidth / span.x, box.clientHeight / span.y) * MARGIN;
    this.fit = Math.min(fit || 1e-3, DEEPEST_SCALE);
    const crs = L.extend({}, L.CRS.Simple, {
      transformation: new L.Transformation(this.fit, 0, this.fit, 0),
      distance: (from, to) => L.CRS.Simple.distance(from, to) * metresInUnit,
    });
    const zooms = { minZoom: -2, maxZoom: Math.ceil(Math.log2(DEEPEST_SCALE / this.fit)) };
    this.map = L.map(box, { crs, ...zooms, attributionControl: false, preferCanvas: true, fadeAnimation: false });
    this.map.setView(place([bounds.getCenter().x, bounds.getCenter().y]), 0);
    new ResizeObserver(() => this.map.invalidateSize({ pan: false })).observe(box);
    if (metresInUnit) L.control.scale({ imperial: false }).addTo(this.map);

    const Tiles = L.GridLayer.extend({ createTile: (tile) => this.drawTile(tile) });
    this.tiles = new Tiles({ ...zooms, updateWhenZooming: false });
    this.tiles.on("loading", () => delete document.body.dataset.drawn);
    this.tiles.on("load", () => (document.body.dataset.drawn = this.layer.name));
    this.tiles.addTo(this.map);
    for (const { layer } of this.siteLayers) layer.addTo(this.map);
    for (const layer of this.barrierLayers) layer.addTo(this.map);
    this.outline = L.featureGroup().addTo(this.map);
    this.map.on("click", ({ latlng }) => {
      const reach = REACH / (this.fit * 2 ** this.map.getZoom());
      this.select(this.shapes.nearest(L.point(latlng.lng, latlng.lat), reach));
    });
  }

  drawTile({ x, y, z }) {
    const pixels = this.tiles.getTileSize().x;
    const canvas = element("canvas", {});
    canvas.width = canvas.height = Math.round(pixels * devicePixelRatio);
    const pen = canvas.getContext("2d");
    pen.scale(canvas.width / pixels, canvas.width / pixels);
    const scale = this.fit * 2 ** z;
    const side = pixels / scale;
    const view = { left: x * side, top: y * side, side, scale };
    // Lines thicken as the room between them grows.
    const span = L.bounds(this.contents.extent).getSize();
    const spacing = (Math.max(span.x, span.y, 1 / this.fit) * scale) / Math.sqrt(this.shapes.rows.length);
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

  // -1 selects nothing.
  async select(row) {
    this.selected = row;
    this.outline.clearLayers();
    byId("message").textContent = "";
    if (row < 0) {
      byId("details").hidden = true;
      return;
    }
    const style = { color: "#111827", interactive: false };
    for (const part of this.shapes.partsOf(row)) {
      const mark =
        part.length > 1
          ? L.polyline(part.map(place), { ...style, weight: 14, opacity: 0.28 })
          : L.circleMarker(place(part[0]), { ...style, radius: 10, weight: 2, fill: false });
      mark.addTo(this.outline);
    }
    await showDetails(this.contents, this.group, row);
  }

  async find(wanted) {
    if (!wanted) return;
    const { values, codes } = await unpackColumn(this.contents.ids);
    const loosely = (id) => id?.trim().toLowerCase();
    let code = values.indexOf(wanted);
    if (code < 0) code = values.findIndex((id) => loosely(id) === loosely(wanted));
    const row = codes.indexOf(code);
    await this.select(row);
    if (row < 0) {
      const thinned = this.contents.isThinned ? " It may have been thinned out." : "";
      byId("message").textContent = `No ${this.contents.idName} ${wanted} is on this map.${thinned}`;
    } else if (this.outline.getLayers().length) {
      // Near enough to see it, and far enough to see its neighbours.
      const maxZoom = Math.max(Math.round(Math.log2(this.shapes.rows.length / 60) / 2), 0);
      this.map.fitBounds(this.outline.getBounds(), { maxZoom, padding: [40, 40], animate: false });
    }
  }
}

function hatching(pen, colour) {
  const side = 8;
  const motif = element("canvas", { width: side, height: side });
  const own = motif.getContext("2d");
  own.fillStyle = colour;
  for (let x = 0; x < side; x++) own.fillRect(x, side - 1 - x, 1, 1);
  return pen.createPattern(motif, "repeat");
}

function place([x, y]) {
  return L.latLng(y, x);
}

(async () => {
  const contents = JSON.parse(byId("contents").textContent);
  await new MapPage(contents, await Shapes.unpack(contents)).start();
})();
