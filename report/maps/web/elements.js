// Makes elements and numbers. Text only ever goes in as text nodes, so none of it is markup.

const byId = (id) => document.getElementById(id);

// A child that is false, null or undefined is left out.
function element(tag, properties, ...children) {
  return fill(Object.assign(document.createElement(tag), properties), ...children);
}

function fill(parent, ...children) {
  parent.replaceChildren(...children.flat().filter((child) => child || child === 0));
  return parent;
}

const note = (...words) => element("p", { className: "note" }, ...words);
const notice = (...words) => element("p", { className: "notice" }, ...words);
const button = (label, onclick, className = "") => element("button", { type: "button", onclick, className }, label);

function swatch(colour, kind = "") {
  const made = element("span", { className: `swatch ${kind}` });
  made.style.background = colour;
  return made;
}

// Each row is a list of cells, of which the first is its heading.
function table(rows, headings) {
  const cell = (content, column) => element(column ? "td" : "th", {}, content);
  const top = headings && element("thead", {}, element("tr", {}, headings.map((text) => element("th", {}, text))));
  return element("table", {}, top, element("tbody", {}, rows.map((row) => element("tr", {}, row.map(cell)))));
}

// `options` are pairs of a value and a label.
function setMenu(menu, options, chosen) {
  fill(menu, options.map(([value, label]) => new Option(label, value))).value = chosen;
  menu.parentElement.hidden = options.length < 2;
}

// Keeps so many significant digits, and all before the point.
function valueText(value, { digits = 4, ...form } = {}) {
  if (typeof value !== "number") return value ?? "\u2013";
  const precision = Math.abs(value) >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  return value.toLocaleString("en", { ...precision, useGrouping: "min2", ...form }).replace("-", "\u2212");
}

const signed = (value) => valueText(value, { signDisplay: "exceptZero" });
