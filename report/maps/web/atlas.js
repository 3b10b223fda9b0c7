// A map with its menus, legend, totals and lists, for the one-file page and the console alike.
//
// A `source` gives a `view` of the address's choices, a layer's `top` rows, a `segment` and the
// results of a `search`, and may `describe` more. Its `drawing` puts them on the screen. The body's data-drawn names the
// layer, once all of it is drawn.

const NO_VALUE = "#eceef1";
const INK = "#1f2937";
const REACH = matchMedia("(pointer: coarse)").matches ? 22 : 10; // pixels, of a click
const isRamp = ({ kind }) => ["Amount", "Difference"].includes(kind);
const modelsOf = (groups) => groups.map(({ model }) => model).filter((model) => model?.ref);
const versionName = ({ title, version }) => `${title}, version ${version}`;

class Atlas {
  constructor(source) {
    Object.assign(this, { source, drawing: source.drawing });
    byId("species").onchange = ({ target }) => go({ species: target.value, layer: this.view.layer.name });
    byId("layer").onchange = ({ target }) => go({ layer: target.value });
    byId("whole").onclick = () => go({ at: null, segment: null });
    byId("close").onclick = () => this.pick(null);
    byId("search").onsubmit = (event) => {
      event.preventDefault();
      this.find(byId("wanted").value.trim()).catch(complain);
    };
    addEventListener("keydown", ({ key }) => key === "Escape" && this.segment && byId("map").offsetParent && this.pick(null));
    this.haloEntry = addOverlay("Outside the training range", swatch(""), (checked) => this.drawing.showHalos(checked));
    this.drawing.onPick = (key) => this.pick(key);
    this.drawing.onMove = () => this.isPlacing || remember({ at: this.drawing.position() });
    new ResizeObserver(() => this.view && this.place()).observe(byId("map"));
  }

  // Brings the screen up to the address. A call gives way to any later one.
  async show() {
    const turn = (this.turn = {});
    const choices = changed({ at: null, segment: null });
    const key = address().query.get("segment");
    complain(null);
    if (choices !== this.choices) {
      delete document.body.dataset.drawn;
      this.choices = null;
      const view = await this.source.view(address().query);
      if (turn !== this.turn) return;
      Object.assign(this, { view, choices });
      this.describe(view);
      this.source.describe(view);
      this.place();
      view.drawn = this.drawing.draw(view).then(() => this.list(view)).catch(complain);
    }
    const segment = key === null ? null : await this.source.segment(key, this.view).catch(complain);
    if (turn === this.turn) this.select(segment);
  }

  describe(view) {
    const { layer, group, groups } = view;
    const models = modelsOf(group.model ? [group] : groups);
    const titlesOf = (some) => [...new Set(some.map(({ title }) => title))];
    const titles = titlesOf(models);
    const weak = titlesOf(models.filter(({ about }) => about.weak));
    if (titles.length || view.name) fill(byId("title"), titles.length > 1 ? `${titles.length} species` : (titles[0] ?? view.name));
    fill(byId("conditions"), view.conditions);
    const notices = [weak.length > 0 && `Failed the test of skill, and may be no better than chance: ${weak.join(", ")}.`, view.thinning];
    fill(byId("notices"), notices.filter(Boolean).map((text) => notice(text)));
    byId("species").previousSibling.data = models.length && titlesOf(modelsOf(groups)).length === 1 ? "Version" : "Species";
    setMenu(byId("species"), groups.map(({ key, name }) => [key, name]), group.key);
    setMenu(byId("layer"), group.layers.map(({ name }) => [name, name]), layer.name);
    byId("search").hidden = !view.idName;
    byId("wanted").placeholder = `${view.idName}${view.nameColumn ? " or name" : ""}`;
    fill(byId("totals"), totalsParts(view.group));
    fill(byId("top"));
    fill(byId("legend-title"), layer.title);
    const entries = layer.labels.map((label, index) => element("li", {}, swatch(layer.colours[index]), label));
    fill(byId("classes"), entries, view.hasGaps && element("li", {}, swatch(NO_VALUE), "no value"));
    byId("classes").classList.toggle("ramp", isRamp(layer));
    this.haloEntry.hidden = !view.hasHalos;
    this.haloEntry.querySelector(".swatch").style.background = view.halo;
  }

  async list(view) {
    if (view !== this.view) return;
    const { lists, among } = await this.source.top(view);
    if (view !== this.view) return;
    const valueOf = ["Difference", "Change"].includes(view.layer.kind) ? signed : valueText;
    const mark = () => Object.assign(swatch(view.halo), { title: "Outside the training range" });
    const entry = (found) => element("li", {}, this.link(found, found.outside > 0 && mark(), element("b", {}, valueOf(found.value))));
    const parts = Object.entries(lists).filter(([, rows]) => rows.length);
    fill(
      byId("top"),
      parts.flatMap(([heading, rows]) => [element("h2", {}, heading), element("ol", {}, rows.map(entry))]),
      parts.length > 0 && among && note(`Among ${among.toLocaleString("en")} of the segments.`),
    );
  }

  link({ key, id, name }, ...more) {
    const label = [name, id == null ? "Show it" : `${this.view.idName} ${id}`].filter(Boolean).join(", ");
    return button([element("span", {}, label), ...more], () => go({ segment: key, at: null }), "found");
  }

  async find(wanted) {
    if (!wanted) return;
    const found = await this.source.search(wanted);
    const thinned = this.view.thinning ? " It may have been thinned out." : "";
    complain(found.length ? null : { message: `No ${byId("wanted").placeholder} ${wanted} is on this map.${thinned}` });
    if (found.length === 1) go({ segment: found[0].key, at: null });
    else fill(byId("found"), found.map((each) => element("li", {}, this.link(each))));
  }

  // Chooses a segment, or with null none, and keeps the map where it is.
  pick(key) {
    if (key !== null || this.segment) go({ segment: key, at: this.drawing.position() });
  }

  select(segment) {
    const isNew = segment && segment.key !== this.segment?.key;
    this.segment = segment;
    byId("details").hidden = !segment;
    if (segment) fill(byId("values"), detailsParts(segment, this.view));
    this.drawing.outline(segment);
    this.place();
    if (!isNew) return;
    byId("details").scrollTop = 0;
    byId("frame").scrollIntoView();
    this.drawing.reveal(segment);
  }

  place() {
    const at = address().query.get("at")?.split("_").map(Number);
    this.isPlacing = true;
    this.drawing.resize(this.view);
    if (at?.length === 3 && at.every(Number.isFinite)) this.drawing.moveTo(at);
    else if (this.segment?.shape) this.drawing.fit(this.segment);
    else this.drawing.fitAll(this.view);
    this.isPlacing = false;
  }
}

function complain(error) {
  fill(byId("message"), error?.message);
  fill(byId("found"));
}

// A legend entry that can be switched off.
function addOverlay(label, mark, onChange, checked = true) {
  const box = element("input", { type: "checkbox", checked, autocomplete: "off" });
  box.onchange = () => onChange(box.checked);
  return byId("overlays").appendChild(element("li", {}, element("label", {}, box, mark, label)));
}
