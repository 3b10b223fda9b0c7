// The console's source for an Atlas: a stored table, which the server scores again on demand.

const SCENARIO = ["model", "shift", "set", "where", "remove_barrier"];
const SLIDER_STEPS = 20; // on each side of no change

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
    const kept = [...query].filter(([key]) => [...SCENARIO, "species", "layer", "vary"].includes(key));
    return get(`console/maps/${inPath(ref)}/${part}?${new URLSearchParams([...kept, ...Object.entries(more)])}`);
  }

  // `ref` names the table, and `defaults` has any choices that the address leaves unsaid.
  async view(asked) {
    const [query, here] = [new URLSearchParams({ ...this.defaults }), changed({ at: null, segment: null })];
    for (const key of new Set(asked.keys())) query.delete(key);
    for (const pair of asked) query.append(...pair);
    const view = await this.ask(this.ref, "view", query);
    const columns = [...view.layer.columns, ...view.layer.flags, ...(view.order ? [view.order] : [])];
    const ofTiles = new URLSearchParams([["columns", columns], ...[...query].filter(([key]) => SCENARIO.includes(key))]);
    const tiles = `${new URL("tiles/", location.href)}${inPath(view.name)}/{z}/{x}/{y}.mvt?${ofTiles}`;
    return { ...view, query, tiles, address: here, hasHalos: view.layer.flags.length > 0 };
  }

  // Shows what only the console has. The slower parts wait for the tiles.
  describe(view) {
    showSlider(view);
    showLineage(view).catch(complain);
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
      view.hasBarriers ? this.ask(view.name, "barriers", view.query) : [],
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
    const canToggle = this.shown.slider && (!isRemoved || asked.includes(id));
    return element("div", {}, element("h2", {}, `Barrier ${id}`), canToggle && button(isRemoved ? "Put it back" : "What if it were removed?", toggle));
  }

  // In a table with no ids, a key is a longitude and a latitude.
  async segment(key, view) {
    const [lon, lat] = key.split("_");
    const feature = await (view.idName
      ? this.ask(view.name, "segment", view.query, { id: key })
      : get(`at/${inPath(view.name)}?${new URLSearchParams({ lon, lat, within: 5000 })}`));
    const { geometry, properties: values, group = view.group, name } = feature;
    return { key, id: key, name, values, group, geometry, shape: geometry && verticesOf(geometry) };
  }

  search(text) {
    return this.ask(this.shown.name, "search", [], { text });
  }
}

function showSlider({ slider, query }) {
  byId("scenario").hidden = !slider;
  if (!slider) return;
  const { columns, column, unit, stored } = slider;
  const others = query.getAll("shift").filter((pair) => !pair.startsWith(`${column}=`));
  const now = parseFloat(query.getAll("shift").find((pair) => !others.includes(pair))?.slice(column.length + 1) ?? stored);
  const reach = Math.max(slider.reach, Math.abs(now), Math.abs(parseFloat(stored)));
  // The controls are kept, so that the slider keeps the focus.
  if (!byId("slider")) {
    const menu = element("select", { id: "vary", onchange: ({ target }) => go({ vary: target.value }) });
    const range = element("input", { id: "slider", type: "range", ariaLabel: "Change" });
    const reset = Object.assign(button("Reset", () => go({ shift: null, remove_barrier: null })), { id: "reset" });
    fill(byId("scenario"), element("label", {}, "What if", menu), range, element("output", { id: "amount" }), reset);
  }
  fill(byId("vary"), columns.map(([name, label]) => new Option(label, name))).value = column;
  const range = Object.assign(byId("slider"), { min: -reach, max: reach, step: slider.reach / SLIDER_STEPS, value: now });
  const say = (amount) => fill(byId("amount"), amount ? `${signed(amount)}${unit === "%" ? "" : " "}${unit}` : "no change");
  say(now);
  range.oninput = () => say(range.valueAsNumber);
  range.onchange = () => {
    const change = range.valueAsNumber === parseFloat(stored) ? [] : [`${column}=${range.value}${unit === "%" ? "%" : ""}`];
    go({ shift: [...others, ...change], vary: column });
  };
  byId("reset").disabled = !query.has("shift") && !query.has("remove_barrier");
}

async function showLineage(view) {
  const { ref, created, summary } = await getVersion(TABLE + view.name);
  if (view !== atlas.view) return;
  const models = view.query.get("model")?.split(",") ?? summary.models ?? [];
  const surveys = new Set(Object.values(summary.surveys ?? {}).map(({ data }) => data));
  const rows = [
    ["Stored as", [versionsLink(ref), " ", freshness(summary)]],
    ["Made", `${when(created)}${summary.by ? `, by ${summary.by}` : ""}`],
    ["Network", summary.network && versionsLink(TABLE + summary.network)],
    ["Models", models.length > 0 && models.map((model) => element("div", {}, versionsLink(model)))],
    ["Surveys", [...surveys].filter(Boolean).join(", ")],
  ];
  fill(byId("about"), element("h2", {}, "Where this map comes from"), table(rows.filter(([, value]) => value)));
  if (summary.stale) byId("notices").append(notice("This map is stale: its models or its network have changed since it was scored."));
}
