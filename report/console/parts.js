// The parts that the console's pages are made of.

const bare = (ref) => ref.replace(TABLE, "");
const inPath = (ref) => encodeURIComponent(ref).replace(/%(3A|40|2C)/g, decodeURIComponent);
const href = (page, ref, query) => `#/${page}/${inPath(ref)}${query ? `?${new URLSearchParams(query)}` : ""}`;
const link = (label, ...to) => element("a", { href: href(...to) }, label);
const tag = (text, kind = "") => element("span", { className: `tag ${kind}` }, text);
const small = (text) => text && element("small", {}, text);
const actions = (...parts) => element("div", { className: "actions" }, ...parts);
const count = (number) => number?.toLocaleString("en");
const when = (time) => time && new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

// A link to the page of a model or a table, from a reference to any of its versions.
function versionsLink(ref, label = bare(ref)) {
  return link(label, ref.startsWith(TABLE) ? "table" : "model", bare(ref).split(/[:@]/)[0]);
}

function heading(title, lead) {
  return [element("h1", {}, title), lead && note(lead)];
}

// `columns` has a function of an item for each heading. A column that is empty is left out.
function list(items, columns) {
  const cells = Object.entries(columns).map(([heading, cell]) => [heading, items.map(cell)]);
  const filled = cells.filter(([, column]) => column.some(Boolean));
  const headings = filled.map(([heading]) => heading);
  const made = table(items.map((_, row) => filled.map(([, column]) => column[row])), headings);
  for (const cell of made.querySelectorAll("td")) cell.dataset.heading = headings[cell.cellIndex];
  return Object.assign(made, { className: "list" });
}

function firstSteps(lead, ...commands) {
  return [element("p", {}, lead), element("pre", {}, commands.join("\n"))];
}

// Asks before `act`, whose refusal is shown in the same box. Then the page is drawn again.
function confirmThen(title, verb, parts, act) {
  const [dialog, refusal] = [byId("question"), notice()];
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      await act();
      dialog.close();
      showPage();
    } catch (error) {
      fill(refusal, error.message);
    }
  };
  const buttons = actions(button("Not now", () => dialog.close()), element("button", { className: "primary" }, verb));
  fill(dialog, element("form", { onsubmit }, element("h2", {}, title), parts, refusal, buttons)).showModal();
}
