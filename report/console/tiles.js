// Draws a stored table's vector tiles with MapLibre, with its barriers and any survey sites.

const NOTHING = { type: "FeatureCollection", features: [] };
const SITE_COLOURS = { found: INK, missed: "#ffffff" };

class Tiles {
  constructor() {
    const background = { id: "paper", type: "background", paint: { "background-color": "#ffffff" } };
    const flat = { dragRotate: false, touchPitch: false, maxPitch: 0, trackResize: false, attributionControl: false };
    this.map = new maplibregl.Map({
      container: "map",
      style: { version: 8, sources: {}, layers: [background], transition: { duration: 0 } },
      transformRequest: (url) => ({ url, headers: authorization() }),
      ...{ ...flat, fadeDuration: 0, maxZoom: 18 },
    });
    Object.assign(this, { sources: [], drawings: 0, hasHalos: true });
    const { map } = this;
    map.touchZoomRotate.disableRotation();
    map.keyboard.disableRotation();
    map.addControl(new maplibregl.NavigationControl({ showCompass: false }), "top-left");
    map.addControl(new maplibregl.ScaleControl(), "bottom-left");
    map.on("movestart", ({ originalEvent }) => originalEvent && map.once("moveend", () => this.onMove()));
    map.on("click", (event) => this.click(event));
    map.on("error", ({ error }) => complain({ message: `Part of the map could not be drawn: ${error.message}` }));
    map.on("dataloading", () => delete document.body.dataset.drawn);
    map.on("idle", () => this.onIdle?.());
    this.ready = map.once("style.load").then(() => this.addMarks());
  }

  addMarks() {
    const { map } = this;
    for (const name of ["chosen", "sites", "barriers"]) map.addSource(name, { type: "geojson", data: NOTHING });
    const ring = (colour, radius, width) => ({ "circle-color": colour, "circle-radius": radius, "circle-stroke-color": INK, "circle-stroke-width": width });
    const wide = { "line-color": "#111827", "line-opacity": 0.28, "line-width": 14 };
    map.addLayer({ id: "chosen", type: "line", source: "chosen", paint: wide, layout: { "line-cap": "round" } });
    map.addLayer({ id: "ring", type: "circle", source: "chosen", filter: ["has", "isMiddle"], paint: ring("transparent", 16, 2) });
    const outcome = ["case", ["get", "isFound"], SITE_COLOURS.found, SITE_COLOURS.missed];
    map.addLayer({ id: "sites", type: "circle", source: "sites", paint: ring(outcome, 3, 1), layout: { "circle-sort-key": ["to-number", ["get", "isFound"]] } });
    map.addImage("standing", square(INK));
    map.addImage("removed", square("#ffffff"));
    const icons = { "icon-image": ["case", ["get", "isRemoved"], "removed", "standing"], "icon-padding": 0 };
    map.addLayer({ id: "barriers", type: "symbol", source: "barriers", layout: icons });
  }

  // The last drawing stays until this one is whole, so that a scenario can be seen to change it.
  async draw(view) {
    await this.ready;
    const { map } = this;
    const source = `drawing-${++this.drawings}`;
    this.keepOnly(view.name === this.view?.name ? this.whole : null);
    this.view = view;
    this.sources.push(source);
    map.addSource(source, { type: "vector", tiles: [view.tiles], maxzoom: view.maxzoom, bounds: view.bounds });
    for (const layer of layersOf(view)) {
      map.addLayer({ ...layer, id: `${source}-${layer.id}`, source, "source-layer": "rivers" }, "chosen");
    }
    this.showHalos(this.hasHalos);
    await new Promise((done) => {
      this.onIdle = () => {
        if (this.sources.length > 1) return this.keepOnly(source);
        this.whole = source;
        if (view.address === changed({ at: null, segment: null })) document.body.dataset.drawn = view.layer.name;
        done();
      };
    });
  }

  keepOnly(kept) {
    for (const source of this.sources.filter((name) => name !== kept)) {
      for (const id of this.layersOf(source)) this.map.removeLayer(id);
      this.map.removeSource(source);
    }
    this.sources = this.sources.filter((name) => name === kept);
  }

  layersOf(source) {
    return this.map.getLayersOrder().filter((id) => id.startsWith(`${source}-`));
  }

  showHalos(checked) {
    this.hasHalos = checked;
    for (const id of this.map.getLayersOrder()) if (id.endsWith("-halo")) this.showLayer(id, checked);
  }

  showLayer(id, checked) {
    this.map.setLayoutProperty(id, "visibility", checked ? "visible" : "none");
  }

  // Each mark has its place as `at`.
  async setMarks(source, marks) {
    await this.ready;
    this.map.getSource(source).setData({ ...NOTHING, features: marks.map(({ at, ...properties }) => point(at, properties)) });
  }

  async outline(segment) {
    await this.ready;
    const features = segment?.shape ? [{ type: "Feature", geometry: segment.geometry }, point(middle(segment), { isMiddle: true })] : [];
    if (features.length || this.hasOutline) this.map.getSource("chosen").setData({ ...NOTHING, features });
    this.hasOutline = features.length > 0;
  }

  // The nearest feature is found by looking ever further out.
  click({ point: { x, y }, lngLat }) {
    const near = (layers, reach) => this.map.queryRenderedFeatures([[x - reach, y - reach], [x + reach, y + reach]], { layers })[0];
    if (!this.whole) return;
    const barrier = near(["barriers"], 2);
    if (barrier) return this.onBarrier(barrier.properties, new maplibregl.Popup().setLngLat(lngLat).addTo(this.map));
    const found = [1, REACH / 4, REACH / 2, REACH].reduce((best, reach) => best ?? near(this.layersOf(this.whole), reach), null);
    if (!found) return this.onPick(null);
    this.onPick(found.properties[this.view.idName] ?? middle({ shape: verticesOf(found.geometry) }).join("_"));
  }

  position() {
    const { lng, lat } = this.map.getCenter();
    return [+this.map.getZoom().toFixed(2), +lng.toFixed(5), +lat.toFixed(5)].join("_");
  }

  moveTo(at) {
    const [zoom, lon, lat] = at;
    if (at.join("_") !== this.position() && Math.abs(lat) < 90) this.map.jumpTo({ zoom, center: [lon, lat] });
  }

  resize() {
    const size = `${byId("map").clientWidth} ${byId("map").clientHeight}`;
    if (size !== this.size) this.map.resize();
    this.size = size;
  }

  fitAll({ extent }) {
    if (byId("map").clientWidth) this.map.fitBounds(extent, { padding: 20, maxZoom: 14, animate: false });
  }

  fit({ shape }) {
    const bounds = shape.reduce((all, vertex) => all.extend(vertex), new maplibregl.LngLatBounds());
    if (byId("map").clientWidth) this.map.fitBounds(bounds, { padding: 40, maxZoom: 12, animate: false });
  }

  reveal(segment) {
    if (!segment.shape) return;
    const { x, y } = this.map.project(middle(segment));
    const { clientWidth, clientHeight } = byId("map");
    if (Math.min(x, y, clientWidth - x, clientHeight - y) >= 30) return;
    this.map.jumpTo({ center: middle(segment) });
    this.onMove();
  }
}

const point = (coordinates, properties) => ({ type: "Feature", geometry: { type: "Point", coordinates }, properties });
const middle = ({ shape }) => shape[shape.length >> 1];

function verticesOf({ coordinates }) {
  const numbers = coordinates.flat(3);
  return numbers.filter((_, index) => index % 2 === 0).map((lon, index) => [lon, numbers[2 * index + 1]]);
}

function square(colour) {
  const pen = element("canvas", { width: 9, height: 9 }).getContext("2d");
  Object.assign(pen, { fillStyle: colour, strokeStyle: INK, lineWidth: 2 });
  pen.fillRect(0, 0, 9, 9);
  pen.strokeRect(0, 0, 9, 9);
  return pen.getImageData(0, 0, 9, 9);
}
