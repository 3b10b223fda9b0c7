// One segment's scores, and why it has them. `values` has a value for each column.

const LEAST_EFFECT = 0.03; // as a share of the largest
const SCORES = { lower: "Lower bound", upper: "Upper bound", baseline: "As things stand" };
const FLAGS = { outside: "Outside the training range", baseline_outside: "Outside it as things stand" };

// `about` is a model's, or the map's.
const labelOf = (about, name) => (Object.hasOwn(about.labels, name) ? about.labels[name] : name);

function withUnit(about, name, value) {
  const unit = Object.hasOwn(about.units, name) && value != null && about.units[name];
  return valueText(value) + (unit ? `\u00a0${unit}` : "");
}

function detailsParts({ id, name, values, group }, { idName, describing, about, groups }) {
  const { model } = group;
  const known = idName && `${idName} ${id}`;
  const [first, ...others] = model ? modelRows(group, values) : overallRows(group, groups, values);
  const shown = model ? Object.values(model.inputs) : group.layers.map(({ columns }) => columns[0]);
  const facts = describing.filter((column) => !shown.includes(column));
  const rows = [...others, ...facts.map((column) => [labelOf(about, column), withUnit(about, column, values[column])])];
  return [
    element("h2", {}, name || known || "Here"),
    name && known && note(known),
    element("p", { className: "score" }, element("b", {}, first[1]), first[0]),
    rows.length > 0 && table(rows),
    ...(model ? predictorParts(model, values) : []),
  ];
}

// The prediction, any other column that has a layer, the other scores, and what is extrapolated.
function modelRows({ layers, model: { columns, about } }, values) {
  const ofLayers = layers.filter((layer, index) => !index || !Object.values(columns).includes(layer.columns[0]));
  const named = (flag) => (typeof flag === "string" ? flag.split(";").map((name) => labelOf(about, name)).join("; ") : flag);
  return [
    ...ofLayers.map((layer) => [layer.title, valueText(values[layer.columns[0]])]),
    ...Object.entries(SCORES).filter(([key]) => columns[key]).map(([key, label]) => [label, valueText(values[columns[key]])]),
    ...Object.entries(FLAGS).map(([key, label]) => [label, named(values[columns[key]])]).filter(([, names]) => names),
  ];
}

// Each layer's value, and then each species' prediction, the highest first.
function overallRows({ layers }, groups, values) {
  const valueOf = ({ columns: [first, second] }) => (second ? signed(values[first] - values[second]) : valueText(values[first]));
  const species = groups.filter(({ model }) => model).map(({ name, model }) => [name, values[model.columns.prediction]]);
  species.sort(([, a], [, b]) => b - a);
  return [...layers.map((layer) => [layer.title, valueOf(layer)]), ...species.map(([name, value]) => [name, valueText(value)])];
}

function predictorParts({ about, inputs, in_scenario: changed, contributions, columns }, values) {
  const names = Object.keys(inputs);
  const valueCell = (name) => {
    const [before, scored] = [inputs[name], changed[name] ?? inputs[name]].map((column) => withUnit(about, name, values[column]));
    return [scored, inputs[name] && before !== scored && element("small", {}, `was ${before}`)];
  };
  const before = columns.baseline && !Object.keys(changed).length && note("These values are from before the scenario.");
  const effects = names.filter((name) => values[contributions[name]] != null);
  if (!effects.length) {
    const rows = names.filter((name) => inputs[name]).map((name) => [labelOf(about, name), valueCell(name)]);
    return rows.length ? [element("h3", {}, "Predictors"), before, table(rows)] : [];
  }
  const size = (name) => Math.abs(values[contributions[name]]);
  effects.sort((a, b) => size(b) - size(a));
  const effectCell = (name) => {
    const share = size(name) / (size(effects[0]) || 1);
    if (share < LEAST_EFFECT) return element("span", { className: "effect" }, "little effect");
    const word = values[contributions[name]] > 0 ? "raises" : "lowers";
    const bar = element("i", {});
    bar.style.width = `${100 * share}%`;
    return element("span", { className: `effect ${word}` }, word, bar);
  };
  const why = table(effects.map((name) => [labelOf(about, name), valueCell(name), effectCell(name)]));
  const meaning = "Whether each value here raises or lowers the prediction, against the average surveyed site. A longer bar matters more.";
  return [element("h3", {}, "Why"), note(meaning), before, Object.assign(why, { id: "why" })];
}
