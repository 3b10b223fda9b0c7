// The one-file page's source: all that it shows is packed in the file.

const MOST_FOUND = 10;

class Packed {
  constructor(contents, shapes) {
    Object.assign(this, { contents, shapes, drawing: new Drawing(contents, shapes) });
    [this.ids, this.names] = [contents.idName, contents.nameColumn].map((name) => name && contents.columns[name]);
  }

  async view(asked) {
    const { contents } = this;
    const opening = (layer) => layer.isFirst;
    const group =
      contents.groups.find(({ key }) => key === asked.get("species")) ?? contents.groups.find(({ layers }) => layers.some(opening));
    const layer = group.layers.find(({ name }) => name === asked.get("layer")) ?? group.layers.find(opening) ?? group.layers[0];
    const packed = [layer.classes, contents.outside[layer.outside], group.sites];
    const [classes, outside, outcomes] = await Promise.all(packed.map((text) => text && unpackIntegers(text)));
    return { ...contents, group, layer, classes, outside, outcomes, hasGaps: classes.includes(layer.colours.length), hasHalos: Boolean(outside) };
  }

  describe({ group, groups }) {
    const names = modelsOf(group.model ? [group] : groups).map(versionName);
    fill(byId("about"), names.length > 0 && note(`Scored with the model of ${names.join("; ")}.`));
  }

  async top({ layer }) {
    const lists = {};
    for (const [heading, entries] of Object.entries(layer.top)) {
      lists[heading] = await Promise.all(entries.map(async (entry) => ({ ...entry, ...(await this.named(entry.row)) })));
    }
    return { lists, among: this.contents.among };
  }

  async segment(key, { group }) {
    const row = Number(key);
    if (!(row in this.shapes.sizes)) return null;
    const { model, layers } = group;
    const parts = model ? [model.columns, model.inputs, model.in_scenario, model.contributions] : [];
    const predictions = model ? [] : this.contents.groups.map((each) => each.model?.columns.prediction);
    const columns = [...layers.map((layer) => layer.columns), ...parts.map(Object.values), predictions, this.contents.describing].flat();
    const cell = async (name) => [name, await valueAt(this.contents.columns[name], row)];
    const values = Object.fromEntries(await Promise.all(columns.filter((name) => this.contents.columns[name]).map(cell)));
    const shape = this.shapes.partsOf(row);
    return { ...(await this.named(row)), values, group, shape: shape.length ? shape : null };
  }

  // The row with this id, or else the widest of each river whose name has the text.
  async search(text) {
    const loosely = (label) => label?.trim().toLowerCase();
    const ids = await unpackColumn(this.ids);
    const code = ids.values.includes(text) ? ids.values.indexOf(text) : ids.values.findIndex((id) => loosely(id) === loosely(text));
    if (code >= 0) return [await this.named(ids.codes.indexOf(code))];
    if (!this.names) return [];
    const { values, codes } = await unpackColumn(this.names);
    const fits = values.map((name) => loosely(name)?.includes(loosely(text)));
    const [widest, { sizes }] = [new Map(), this.shapes];
    codes.forEach((code, row) => fits[code] && !(sizes[widest.get(code)] >= sizes[row]) && widest.set(code, row));
    const shortest = [...widest].sort(([a], [b]) => values[a].length - values[b].length);
    return Promise.all(shortest.slice(0, MOST_FOUND).map(([, row]) => this.named(row)));
  }

  async named(row) {
    const [id, name] = await Promise.all([this.ids, this.names].map((column) => column && valueAt(column, row)));
    return { key: `${row}`, id, name };
  }
}

(async () => {
  const contents = JSON.parse(byId("contents").textContent);
  const atlas = new Atlas(new Packed(contents, await Shapes.unpack(contents)));
  atlas.drawing.addOverlays();
  addEventListener("hashchange", () => atlas.show());
  await atlas.show();
})();
