// The scenario slider, which shifts one column of the network.

const SLIDER_STEPS = 20; // on each side of no change
const spreads = new Map(); // by table and column

// The predictors that were measured, with the source in place of any that is derived.
function shiftable({ groups, recipes, numbers }) {
  const recipeOf = (name) => recipes.find(({ column }) => column === name);
  const source = (name) => (recipeOf(name)?.derived_from ? source(recipeOf(name).derived_from) : name);
  const inputs = groups.flatMap(({ model }) => Object.keys(model?.inputs ?? {})).map(source);
  return [...new Set(inputs)].filter((name) => numbers.includes(name) && (!recipeOf(name) || recipeOf(name).source));
}

// A column that spans several times its least value, such as flow, is shifted by a percentage.
async function rangeOf(view, column) {
  const key = `${view.name} ${column}`;
  if (!spreads.has(key)) spreads.set(key, await atlas.source.ask(view.name, "spread", [], { column }));
  const [low, high] = spreads.get(key);
  const least = (high - low) / 2 || 1;
  const reach = [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(least))).find((round) => round >= least);
  return { reach, isRelative: low >= 0 && high > 3 * low && !/temp/i.test(column) };
}

async function showSlider(view) {
  const { query } = view;
  const columns = view.canScore ? shiftable(view) : [];
  byId("scenario").hidden = !columns.length;
  if (!columns.length) return;
  const stored = new Map(Object.entries(view.record.shift ?? {}));
  const asked = new Map(query.getAll("shift").map((pair) => [pair.slice(0, pair.indexOf("=")), pair.slice(pair.indexOf("=") + 1)]));
  const wanted = [query.get("vary"), ...asked.keys(), ...stored.keys(), ...columns.filter((name) => /temp/i.test(name))];
  const column = wanted.find((name) => columns.includes(name)) ?? columns[0];
  const about = view.groups.find(({ model }) => model).model.about;
  const usual = await rangeOf(view, column);
  if (view !== atlas.view) return;

  const given = asked.get(column) ?? stored.get(column);
  const isRelative = given === undefined ? usual.isRelative : `${given}`.endsWith("%");
  const [now, before] = [given, stored.get(column)].map((change) => parseFloat(change ?? 0));
  const reach = isRelative ? 50 : usual.reach;
  const most = Math.ceil(Math.max(reach, Math.abs(now), Math.abs(before)) / reach) * reach;
  if (!byId("slider")) addSlider(); // and it is kept, so that it keeps the focus
  fill(byId("vary"), columns.map((name) => new Option(labelOf(about, name), name))).value = column;
  const limits = { min: isRelative ? Math.max(-most, -100) : -most, max: most, step: isRelative ? 5 : reach / SLIDER_STEPS };
  const slider = Object.assign(byId("slider"), limits, { value: now });
  const worded = (amount) => (amount > 0 ? "+" : "") + (isRelative ? `${valueText(amount)}%` : withUnit(about, column, amount));
  const say = (amount) => fill(byId("amount"), amount ? worded(amount) : "no change");
  say(now);
  slider.oninput = () => say(slider.valueAsNumber);
  slider.onchange = () => {
    const shifts = new Map(asked).set(column, slider.value + (isRelative ? "%" : ""));
    if (slider.valueAsNumber === before) shifts.delete(column);
    go({ shift: [...shifts].map((pair) => pair.join("=")), vary: column });
  };
  byId("reset").disabled = !query.has("shift") && !query.has("remove_barrier");

  // A large network's first scenario takes some seconds, which can pass while the map is read.
  await view.drawn;
  if (slider.dataset.ready === `${view.name} ${column}` || view !== atlas.view) return;
  if (!asked.has(column)) await atlas.source.ask(view.name, "view", query, { shift: `${column}=0` }).catch(() => {});
  slider.dataset.ready = `${view.name} ${column}`;
}

function addSlider() {
  fill(
    byId("scenario"),
    element("label", {}, "What if", element("select", { id: "vary", onchange: ({ target }) => go({ vary: target.value }) })),
    element("input", { id: "slider", type: "range", ariaLabel: "Change" }),
    element("output", { id: "amount" }),
    Object.assign(button("Reset", () => go({ shift: null, remove_barrier: null })), { id: "reset" }),
  );
}
