// The one-file page's source: all that it shows is packed in the file.

const MOST_FOUND = 10;

class Packed {
  constructor(contents, shapes) {
    Object.assign(this, { contents, shapes, drawing: new Drawing(contents, shapes) });
  }

  async view(asked) {
    const { contents } = this;
    const opening = (layer) => layer.isFirst;
    const group =
      contents.groups.find(({ key }) => key === asked.get("species")) ?? contents.groups.find(({ layers }) => layers.some(opening));
    const layer = group.layers.find(({ name }) => name === asked.get("layer")) ?? group.layers.find(opening) ?? group.layers[0];
    const packed = [layer.classes, contents.outside[layer.outside], group.sites];
    const [classes, outside, outcomes] = await Promise.all(packed.map((text) => text && unpackIntegers(text)));
    return {
      ...contents,
      ...{ group, layer, classes, outside, outcomes },
      species: contents.groups,
      layers: group.layers.map(({ name }) => name),
      hasGaps: classes.includes(layer.colours.length),
      hasHalos: Boolean(outside),
      hasNames: Boolean(contents.names),
      isThinned: Boolean(contents.among),
    };
  }

  async top({ layer }) {
    const named = ([heading, rows]) => Promise.all(rows.map(async (x) => ({ ...x, ...(await this.named(x.row)) }))).then((x) => [heading, x]);
    return { lists: Object.fromEntries(await Promise.all(Object.entries(layer.top).map(named))), among: this.contents.among };
  }

  async segment(key, { group }) {
    const row = Number(key);
    if (!(row in this.shapes.sizes)) return null;
    const columns = [...group.scores, ...this.contents.describing].map(([, column]) => column);
    columns.push(...group.predictors.flatMap(({ column, scenario, contribution }) => [column, scenario, contribution]));
    const cell = async (name) => [name, await valueAt(this.contents.columns[name], row)];
    const values = Object.fromEntries(await Promise.all(columns.filter(Boolean).map(cell)));
    const parts = this.shapes.partsOf(row);
    return { ...(await this.named(row)), values, group, shape: parts.length ? parts : null };
  }

  // The row with this id, or else the widest of each river whose name has the text.
  async search(text) {
    const loosely = (label) => label?.trim().toLowerCase();
    const ids = await unpackColumn(this.contents.ids);
    const code = ids.values.includes(text) ? ids.values.indexOf(text) : ids.values.findIndex((id) => loosely(id) === loosely(text));
    if (code >= 0) return [await this.named(ids.codes.indexOf(code))];
    if (!this.contents.names) return [];
    const { values, codes } = await unpackColumn(this.contents.names);
    const fits = values.map((name) => loosely(name)?.includes(loosely(text)));
    const [widest, { sizes }] = [new Map(), this.shapes];
    codes.forEach((code, row) => fits[code] && !(sizes[widest.get(code)] >= sizes[row]) && widest.set(code, row));
    const shortest = [...widest].sort(([a], [b]) => values[a].length - values[b].length);
    return Promise.all(shortest.slice(0, MOST_FOUND).map(([, row]) => this.named(row)));
  }

  async named(row) {
    const [id, name] = await Promise.all([this.contents.ids, this.contents.names].map((column) => column && valueAt(column, row)));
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
