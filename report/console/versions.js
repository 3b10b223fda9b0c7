// The pages that list maps and models, and the versions and aliases of each.

const titleOf = ({ name, provenance, summary }) =>
  provenance.species || (summary.thresholds && summary.settings.label?.[summary.response]) || name;
const aliasesOf = ({ aliases }) => aliases.map((alias) => tag(alias));
const freshness = ({ kind, stale }) => kind === "map" && typeof stale === "boolean" && (stale ? tag("stale", "stale") : tag("up to date", "current"));
const mapLink = (label, { summary }, ref) => (summary.geometry ? link(label, "map", bare(ref)) : label);

function skillOf({ summary: { cv, skill } }) {
  if (!cv) return "not tested";
  const [name, score] = cv.auc == null ? ["Correlation", cv.correlation] : ["AUC", cv.auc];
  const interval = cv.auc_lower != null && `${cv.auc_lower.toFixed(2)} to ${cv.auc_upper.toFixed(2)}`;
  return [`${name} ${score?.toFixed(3) ?? "undefined"} `, skill?.weak && tag("no better than chance", "weak"), small(interval)];
}

const OF_A_MODEL = {
  "Held-out skill": skillOf,
  "Deviance explained": ({ summary: { cv } }) => cv && `${Math.round(100 * cv.deviance_explained)}%`,
  Surveys: ({ summary, provenance }) => [count(summary.training.sites), small(provenance.data)],
  Kind: ({ summary }) => summary.kind,
  Trained: ({ created }) => when(created),
};
const SKILL_NOTE = "AUC is 0.5 for a guess and 1 for a perfect ranking of sites that the model did not see. Below it is its 90% confidence interval.";
const FIRST_MODEL = "elver train eel surveys.csv --response eel --network registry:rivers --xy lon,lat";

// The columns of a list of tables, which name a map's species as its models do.
async function tableColumns() {
  const titles = new Map((await listVersions({ newest: true })).map((model) => [model.name, titleOf(model)]));
  const named = (ref) => ref.replace(/(.*):/, (_, name) => `${titles.get(name) ?? name}, version `);
  return {
    Shows: ({ summary: { kind, models = [], scenario, rows } }) => [
      models.length > 1 ? `${models.length} models` : models.map(named)[0] ?? `A ${kind} of ${count(rows)} rows`,
      small(scenario && `Scenario: ${scenario.replace(/, with .* derived again$/, "")}`),
    ],
    Network: ({ summary }) => summary.network,
    State: ({ summary }) => freshness(summary),
    Made: ({ created }) => when(created),
  };
}

async function mapsPage() {
  const [tables, columns] = await Promise.all([listVersions({ tables: true, newest: true }), tableColumns()]);
  const listed = (items) =>
    list(items, {
      Name: (version) => [mapLink(bare(version.name), version, version.name), small(version.description)],
      ...columns,
      "": (version) => versionsLink(version.name, `Versions (${version.version})`),
    });
  const [maps, others] = [true, false].map((isMap) => tables.filter(({ summary }) => (summary.kind === "map") === isMap));
  const network = others.find(({ summary }) => summary.kind === "network")?.name;
  const steps = network ? [] : ["elver network lines.gpkg -o registry:rivers", FIRST_MODEL];
  return [
    heading("Maps"),
    maps.length ? listed(maps) : firstSteps("There is no map yet. To make one, run:", ...steps, `elver score eel ${network ?? "registry:rivers"} -o registry:eel-map`),
    !tables.length && firstSteps("Or try a simulated river first:", "elver demo", "elver ui --registry sqlite:///demo/elver.db"),
    others.length > 0 && [element("h2", {}, "Networks and other tables"), listed(others)],
  ];
}

async function modelsPage() {
  const models = await listVersions({ newest: true });
  if (!models.length) return [heading("Models"), firstSteps("There is no model yet. To fit one, run:", FIRST_MODEL)];
  const name = (version) => [versionsLink(version.name, titleOf(version)), small(`${version.name}, version ${version.version}`)];
  return [heading("Models", "The newest version of each."), list(models, { Species: name, ...OF_A_MODEL }), note(SKILL_NOTE)];
}

async function modelPage(name) {
  const [versions, networks, history] = await Promise.all([versionsOf(name), networksToDraw(), historyParts(name)]);
  const links = (version) =>
    actions(
      may("train") && link("Report", "report", version.ref),
      networks.length > 0 && link("Map", "map", networkFor(version, networks), { model: version.ref }),
      promoteButton(version, versions),
    );
  return [
    heading(titleOf(versions[0]), versions[0].description ?? `The model ${name}.`),
    list(versions, { Version: (version) => [`Version ${version.version} `, ...aliasesOf(version)], ...OF_A_MODEL, "": links }),
    note(SKILL_NOTE),
    versions.length > 1 && compareParts(versions),
    aliasParts(name, versions),
    history,
  ];
}

async function tablePage(name) {
  const [versions, history, columns] = await Promise.all([versionsOf(TABLE + name), historyParts(TABLE + name), tableColumns()]);
  const numbered = (version) => [mapLink(`Version ${version.version}`, version, version.ref), " ", ...aliasesOf(version)];
  return [
    heading(name, versions[0].description),
    list(versions, { Version: numbered, ...columns, "": (version) => promoteButton(version, versions) }),
    aliasParts(TABLE + name, versions),
    history,
  ];
}

// The newest first. GetVersion words the refusal, if there are none.
async function versionsOf(name) {
  const versions = await listVersions({ name });
  return versions.length ? versions.reverse() : [await getVersion(name)];
}

async function networksToDraw() {
  const tables = may("read") ? await listVersions({ tables: true, newest: true }) : [];
  return tables.filter(({ summary }) => summary.kind === "network" && summary.geometry).map(({ name }) => bare(name));
}

// The network that it was trained on, if that is stored.
function networkFor({ provenance }, networks) {
  return networks.find((name) => name === bare(provenance.network ?? "").split(":")[0]) ?? networks[0];
}

function promoteButton({ ref, version }, versions) {
  const alias = element("input", { id: "alias", value: versions.flatMap(({ aliases }) => aliases)[0] ?? "champion", required: true });
  // The alias moves only if it is still where this page shows it.
  const expected = () => versions.find(({ aliases }) => aliases.includes(alias.value.trim()))?.version ?? 0;
  const parts = [element("label", {}, "Alias ", alias), note("Whatever uses that alias will use this version at once.")];
  const promote = () => rpc("Promote", { model: ref, alias: alias.value.trim(), expected: expected() });
  return may("admin") && button("Promote", () => confirmThen(`Promote version ${version}?`, "Promote", parts, promote));
}

function aliasParts(name, versions) {
  const aliases = versions.flatMap(({ aliases, version }) => aliases.map((alias) => ({ alias, version })));
  const rollBack = ({ alias }) => {
    const ask = () => confirmThen(`Roll back ${alias}?`, "Roll back", note("This undoes its latest promotion."), () => rpc("Rollback", { name, alias }));
    return may("admin") && button("Roll back", ask);
  };
  const named = ({ alias }) => (name.startsWith(TABLE) ? mapLink(alias, versions[0], `${name}@${alias}`) : tag(alias));
  return aliases.length > 0 && [element("h2", {}, "Aliases"), list(aliases, { Alias: named, Version: ({ version }) => version, "": rollBack })];
}

async function historyParts(name) {
  const { moves } = await rpc("AliasHistory", { name });
  const verbs = { promote: "Promoted", rollback: "Rolled back", delete: "Deleted" };
  const move = ({ action, alias, previous, version }) =>
    `${verbs[action]} ${alias}${previous ? ` from version ${previous}` : ""}${version ? ` to version ${version}` : ""}`;
  return moves && [element("h2", {}, "History"), list(moves.reverse(), { Move: move, By: ({ actor }) => actor, When: ({ created }) => when(created) })];
}

function compareParts(versions) {
  const menus = [1, 0].map((index) => {
    const options = versions.map(({ ref, version }) => new Option(`Version ${version}`, ref));
    return Object.assign(element("select", { ariaLabel: "Version" }, options), { selectedIndex: index });
  });
  const compare = () => (location.hash = href("compare", menus.map(({ value }) => value).join()));
  return [element("h2", {}, "Compare two versions"), actions(menus[0], "with", menus[1], button("Compare", compare, "primary"))];
}

async function comparePage(refs) {
  const [pair, networks] = await Promise.all([Promise.all(refs.split(",").slice(0, 2).map(getVersion)), networksToDraw()]);
  const network = address().query.get("on") ?? networkFor(pair.at(-1), networks);
  const about = network ? (await get(`console/maps/${inPath(network)}/view`)).about : { labels: {} };
  const leading = ({ summary: { influence, settings } }) =>
    Object.entries(influence)
      .sort(([, a], [, b]) => b - a)
      .slice(0, 4)
      .map(([name, percent]) => element("div", {}, `${settings.label?.[name] ?? labelOf(about, name)} ${Math.round(percent)}%`));
  const facts = Object.entries({ Aliases: aliasesOf, ...OF_A_MODEL, "Leans most on": leading });
  const rows = facts.map(([label, cell]) => [label, ...pair.map(cell)]);
  const isSameTest = new Set(pair.map(({ summary }) => summary.folds_fingerprint)).size === 1;
  const menu = element("select", { onchange: ({ target }) => go({ on: target.value, at: null, segment: null }) });
  fill(menu, networks.map((name) => new Option(name))).value = network;
  const parts = [
    heading(`${titleOf(pair.at(-1))}: two versions`),
    table(rows, ["", ...pair.map(({ ref }) => versionsLink(ref))]),
    !isSameTest && note("They were tested on different sites or folds, so their skill is only roughly comparable."),
    element("h2", {}, "Where they differ"),
    network ? networks.length > 1 && element("label", {}, "Network ", menu) : note("A map of their difference needs a stored network, and a token that may read it."),
  ];
  return { parts, map: network && { ref: network, defaults: { model: pair.map(({ ref }) => ref).join(), species: "-" } } };
}

// The report has no scripts, and its frame would run none.
async function reportPage(ref) {
  fill(byId("page"), note("Writing the report\u2026"));
  const srcdoc = await (await call(`console/reports/${inPath(ref)}`)).text();
  const frame = element("iframe", { title: "Report", sandbox: "allow-downloads", srcdoc });
  return [element("p", {}, versionsLink(ref, "\u2190 All versions")), frame];
}
