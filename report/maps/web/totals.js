// A species' totals, in a manager's words. They claim nothing outside the training range.

function totalsParts({ totals, richness, model, layers, among }) {
  const estimate = among && note(`These are estimates, from a sample of ${among.toLocaleString("en")} segments.`);
  const figure = (label, amount, bounds) =>
    element("li", {}, element("b", {}, amount), label, bounds && element("small", {}, bounds));
  const figures = (...items) => element("ul", { className: "figures" }, ...items);
  if (richness) {
    const [mean, baseline] = richness.map((each) => valueText(each, { digits: 3 }));
    const items = layers.length > 1 ? [figure("species today", baseline), figure("in the scenario", mean)] : [figure("species", mean)];
    return [figures(items), note("The number to expect at a visit, averaged over the whole river."), estimate];
  }
  if (!totals) return [];

  const inKm = "total" in totals.km;
  const amounts = inKm ? totals.km : totals.rows;
  const precision = among ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: amounts.total < 100 ? 1 : 0 };
  const number = (amount, signDisplay) => amount.toLocaleString("en", { ...precision, signDisplay }).replace("-", "\u2212");
  const measured = (amount, sign) => `${number(amount, sign)}\u00a0${inKm ? "km" : "places"}`;
  if (totals.mostly_outside) {
    const share = `${Math.round((100 * amounts.total_outside) / amounts.total)}% of the map`;
    return [notice(`No change is claimed: ${share} is outside the training range, where the model cannot tell a gain from a loss.`)];
  }
  const side = totals.rows.total_outside ? "_inside" : "";
  const ends = (key) => ["lower", "upper"].map((end) => amounts[`${key}${side}_${end}`]);
  const labels =
    "baseline" in amounts
      ? { baseline: "suitable today", suitable: "in the scenario", gained: "gained", lost: "lost" }
      : { suitable: "suitable", expected: "expected" };
  const keys = Object.keys(labels).filter((key) => key in amounts);
  if (!keys.length) return [];
  const bounds = (key) => ends(key)[0] != null && `${ends(key).map((end) => number(end)).join(" to ")}`;
  const [least, most] = ends("net_change");
  const sentences = [
    side
      ? `Of ${measured(amounts.total_inside)} inside the training range. The model cannot speak for the other ${measured(amounts.total_outside)}.`
      : `Of ${measured(amounts.total)}.`,
    model.threshold != null && `Suitable means a prediction of ${valueText(model.threshold, { digits: 3 })} or more.`,
    keys.includes("expected") && "Expected is each length times its probability.",
    keys.some(bounds) && "The ranges are 90% confidence intervals.",
    least <= 0 && most >= 0 && "No net change is claimed, as its interval spans zero.",
  ];
  const items = keys.map((key) => figure(labels[key], measured(amounts[key + side]), bounds(key)));
  return [figures(items), note(sentences.filter(Boolean).join(" ")), estimate];
}
