// The legend, and a row's values. Text only ever goes in as text nodes, so none of it is markup.

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function swatch(colour, kind = "") {
  const made = element("span", { className: `swatch ${kind}` });
  made.style.background = colour;
  return made;
}

function showLegend(layer, hasGaps) {
  const entries = layer.labels.map((label, index) => element("li", {}, swatch(layer.colours[index]), label));
  if (hasGaps) entries.push(element("li", {}, swatch(NO_VALUE), "no value"));
  byId("legend-title").textContent = layer.title;
  byId("classes").replaceChildren(...entries);
}

// A legend entry that can be switched off.
function addOverlay(label, mark, onChange) {
  const box = element("input", { type: "checkbox", checked: true, autocomplete: "off" });
  box.onchange = () => onChange(box.checked);
  const entry = element("li", {}, element("label", {}, box, mark, label));
  byId("overlays").append(entry);
  return entry;
}

function valueText(value, signDisplay = "auto") {
  if (typeof value !== "number") return value ?? "\u2013";
  return value.toLocaleString("en", { maximumSignificantDigits: 15, useGrouping: false, signDisplay });
}

function valueTable(entries, cellsOf = ({ value }) => [element("td", {}, valueText(value))]) {
  const rows = entries.map((entry) => element("tr", {}, element("th", {}, entry.label), ...cellsOf(entry)));
  return element("table", {}, ...rows);
}

// `contributions` ends with the base that they are added to.
function whyParts(contributions, scale) {
  const base = contributions.at(-1);
  const ranked = contributions.slice(0, -1).sort((a, b) => Math.abs(b.value) - Math.abs(a.value));
  const cellsOf = ({ value }) => {
    const bar = element("div", {});
    const percent = (50 * Math.abs(value)) / (Math.abs(ranked[0].value) || 1);
    bar.style.width = `${percent}%`;
    bar.style.marginLeft = `${value < 0 ? 50 - percent : 50}%`;
    bar.style.background = value < 0 ? "#d55e00" : "#0072b2";
    return [element("td", { className: "bar" }, bar), element("td", {}, valueText(value, "exceptZero"))];
  };
  const units = scale === "link" ? ", on the link scale" : "";
  const note = `How far each predictor moves the prediction from a base of ${valueText(base.value)}${units}.`;
  return [element("h3", {}, "Why"), element("p", { className: "note" }, note), valueTable(ranked, cellsOf)];
}

async function showDetails(contents, group, row) {
  const withValue = async ({ label, column, ifEmpty }) => ({
    label,
    value: (await valueAt(contents.columns[column], row)) ?? ifEmpty,
  });
  const withValues = (entries) => Promise.all(entries.map(withValue));
  const lists = [group.scores, contents.describing, group.contributions, group.predictors];
  const [scores, describing, contributions, predictors] = await Promise.all(lists.map(withValues));
  const name = contents.ids ? `${contents.idName} ${valueText(await valueAt(contents.ids, row))}` : "Here";
  const parts = [element("h2", {}, name), valueTable([...scores, ...describing])];
  if (contributions.length > 1) parts.push(...whyParts(contributions, group.contributionScale));
  if (predictors.length) {
    const heading = contents.isScenario ? "Predictors, before the scenario" : "Predictors";
    parts.push(element("h3", {}, heading), valueTable(predictors));
  }
  byId("values").replaceChildren(...parts);
  byId("details").hidden = false;
}
