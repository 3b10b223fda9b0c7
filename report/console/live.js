// The console's source for an Atlas: a stored table, which the server scores again on demand.

const SCENARIO = ["model", "shift", "set", "where", "remove_barrier"];

class Live {
  constructor() {
    this.drawing = new Tiles();
    this.drawing.onBarrier = (barrier, popup) => popup.setDOMContent(this.barrierParts(barrier, popup));
  }

  addOverlays() {
    this.barrierEntry = addOverlay("Barriers", swatch(INK, "barrier"), (checked) => this.drawing.showLayer("barriers", checked));
    const key = [swatch(SITE_COLOURS.found, "site"), "found", swatch(SITE_COLOURS.missed, "site"), "not found"];
    this.siteEntry = addOverlay(key, "Survey sites:", (checked) => go({ sites: checked ? "shown" : null }), false);
  }

  // A part of the map `ref`, under the choices that `query` has.
  ask(ref, part, query, more = {}) {
    const kept = [...query].filter(([key]) => [...SCENARIO, "species", "layer"].includes(key));
    return get(`console/maps/${inPath(ref)}/${part}?${new URLSearchParams([...kept, ...Object.entries(more)])}`);
  }

  // `ref` names the table, and `defaults` has any choices that the address leaves unsaid.
  async view(asked) {
    const [query, here] = [new URLSearchParams({ ...this.defaults }), changed({ at: null, segment: null })];
    for (const key of new Set(asked.keys())) query.delete(key);
    for (const pair of asked) query.append(...pair);
    const stored = await getVersion(TABLE + this.ref);
    if (!stored.summary.geometry) throw new Error(`${this.ref} has no lines or points, so it has no map.`);
    const view = await this.ask(bare(stored.ref), "view", query);
    Object.assign(view.layer, view.group.layers.find(({ name }) => name === view.layer.name));
    const columns = [...view.layer.columns, ...view.layer.flags, ...(view.order ? [view.order] : [])];
    const ofTiles = new URLSearchParams([["columns", columns], ...[...query].filter(([key]) => SCENARIO.includes(key))]);
    const tiles = `${new URL("tiles/", location.href)}${inPath(view.name)}/{z}/{x}/{y}.mvt?${ofTiles}`;
    // It can be scored again if its models are this registry's, and no file gave its scenario.
    const { models, surveys = {} } = stored.summary;
    const canScore = view.idName && !view.record.future && (query.has("model") || models?.every((ref) => ref in surveys));
    const canShowSites = canScore && view.group.model && may("train");
    return { ...view, query, tiles, stored, canScore, canShowSites, address: here, hasHalos: view.layer.flags.length > 0 };
  }

  // Shows what only the console has. The slower parts wait for the tiles.
  describe(view) {
    showSlider(view).catch(complain);
    showLineage(view);
    this.siteEntry.hidden = !view.canShowSites;
    this.siteEntry.querySelector("input").checked = view.query.has("sites");
    this.drawing.setMarks("sites", []);
    if (view.name !== this.shown?.name) this.setBarriers([]);
    this.shown = view;
  }

  async top(view) {
    if (!view.idName) return { lists: {} };
    const [top, barriers, sites] = await Promise.all([
      this.ask(view.name, "top", view.query),
      this.ask(view.name, "barriers", view.query),
      view.canShowSites && view.query.has("sites") ? this.ask(view.name, "sites", view.query) : null,
    ]);
    if (view !== this.shown) return top;
    if (barriers.length) this.setBarriers(barriers);
    if (sites) this.drawing.setMarks("sites", sites);
    if (sites?.length === 0) complain({ message: "This model's surveys are not placed on this river's segments." });
    return top;
  }

  setBarriers(barriers) {
    this.barrierEntry.hidden = !barriers.length;
    this.drawing.setMarks("barriers", barriers);
  }

  barrierParts({ id, isRemoved }, popup) {
    const asked = address().query.getAll("remove_barrier");
    const toggle = () => {
      popup.remove();
      go({ remove_barrier: isRemoved ? asked.filter((other) => other !== id) : [...asked, id] });
    };
    const canToggle = this.shown.canScore && (!isRemoved || asked.includes(id));
    return element("div", {}, element("h2", {}, `Barrier ${id}`), canToggle && button(isRemoved ? "Put it back" : "What if it were removed?", toggle));
  }

  // In a table with no ids, a key is a longitude and a latitude.
  async segment(key, view) {
    const [lon, lat] = key.split("_");
    const why = view.canScore && view.group.model ? { why: 1 } : {};
    const feature = await (view.idName
      ? this.ask(view.name, "segment", view.query, { id: key, ...why })
      : get(`at/${inPath(view.name)}?${new URLSearchParams({ lon, lat, within: 5000 })}`));
    const { geometry, properties: values, group = view.group } = feature;
    return { key, id: key, name: values[view.nameColumn], values, group, geometry, shape: geometry && verticesOf(geometry) };
  }

  search(text) {
    return this.ask(this.shown.name, "search", [], { text });
  }
}

function showLineage(view) {
  const { ref, created, summary } = view.stored;
  const models = modelsOf(view.group.model ? [view.group] : view.groups);
  const surveys = new Set(Object.values(summary.surveys ?? {}).map(({ data }) => data));
  const rows = [
    ["Stored as", [versionsLink(ref), " ", freshness(summary)]],
    ["Made", `${when(created)}${summary.by ? `, by ${summary.by}` : ""}`],
    ["Network", summary.network && versionsLink(TABLE + summary.network)],
    ["Models", models.length > 0 && models.map((model) => element("div", {}, versionsLink(model.ref, versionName(model))))],
    ["Surveys", [...surveys].filter(Boolean).join(", ")],
  ];
  fill(byId("about"), element("h2", {}, "Where this map comes from"), table(rows.filter(([, value]) => value)));
  if (summary.stale && !view.query.has("model")) byId("notices").append(notice("Stale: its models or its network have changed since it was scored."));
}
