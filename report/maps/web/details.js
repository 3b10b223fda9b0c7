// One segment's scores, and why it has them. `values` has a value for each column.

const LEAST_EFFECT = 0.03; // as a share of the largest

function detailsParts({ id, name, values, group }, { idName, describing, isScenario }) {
  const known = idName && `${idName} ${id}`;
  const labelOf = (column) => group.predictors.find((predictor) => predictor.name === column)?.label ?? column;
  const scoreText = (label, value) =>
    label.startsWith("Outside") && typeof value !== "number" ? value && value.split(";").map(labelOf).join("; ") : valueText(value);
  const [first, ...others] = group.scores.map(([label, column]) => [label, scoreText(label, values[column])]);
  const facts = describing.filter(([, column]) => !group.predictors.some((predictor) => predictor.column === column));
  const rows = [...others.filter(([, text]) => text), ...facts.map(([label, column]) => [label, valueText(values[column])])];
  return [
    element("h2", {}, name || known || "Here"),
    name && known && note(known),
    first && element("p", { className: "score" }, element("b", {}, first[1]), first[0]),
    rows.length > 0 && table(rows),
    ...predictorParts(group.predictors, values, isScenario),
  ];
}

function predictorParts(predictors, values, isScenario) {
  const withUnit = (value, unit) => valueText(value) + (unit && value != null ? `\u00a0${unit}` : "");
  const hasScenario = predictors.some(({ scenario }) => scenario);
  const valueCell = ({ column, scenario, unit }) => {
    const [before, scored] = [column, scenario ?? column].map((name) => withUnit(values[name], unit));
    return [scored, column && before !== scored && element("small", {}, `was ${before}`)];
  };
  const before = isScenario && !hasScenario && note("These values are from before the scenario.");
  const effects = predictors.filter(({ contribution }) => values[contribution] != null);
  if (!effects.length) {
    const rows = predictors.filter(({ column }) => column).map((predictor) => [predictor.label, valueCell(predictor)]);
    return rows.length ? [element("h3", {}, "Predictors"), before, table(rows)] : [];
  }
  const size = ({ contribution }) => Math.abs(values[contribution]);
  effects.sort((a, b) => size(b) - size(a));
  const effectCell = (predictor) => {
    const share = size(predictor) / (size(effects[0]) || 1);
    if (share < LEAST_EFFECT) return element("span", { className: "effect" }, "little effect");
    const word = values[predictor.contribution] > 0 ? "raises" : "lowers";
    const bar = element("i", {});
    bar.style.width = `${100 * share}%`;
    return element("span", { className: `effect ${word}` }, word, bar);
  };
  const why = table(effects.map((predictor) => [predictor.label, valueCell(predictor), effectCell(predictor)]));
  const meaning = "Whether each value here raises or lowers the prediction, against the average surveyed site. A longer bar matters more.";
  return [element("h3", {}, "Why"), note(meaning), before, Object.assign(why, { id: "why" })];
}
