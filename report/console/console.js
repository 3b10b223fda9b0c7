// Shows the page that the address names. The body's data-page is its path, once it is shown.

// Each page gives its parts, or else those and a map. Beside it is its entry in the menu.
const PAGES = new Map([
  ["maps", [mapsPage, "maps"]],
  ["map", [(ref) => ({ parts: [], map: { ref } }), "maps"]],
  ["table", [tablePage, "maps"]],
  ["models", [modelsPage, "models"]],
  ["model", [modelPage, "models"]],
  ["compare", [comparePage, "models"]],
  ["report", [reportPage, "models"]],
  ["jobs", [jobsPage, "jobs"]],
]);
let atlas = null;
let shown = {};

async function showPage() {
  const turn = (shown = {});
  const { path } = address();
  delete document.body.dataset.page;
  try {
    caller = await get("console/caller");
    const [, name, ref = ""] = path.split("/");
    const [page, entry] = PAGES.get(name || (may("read") ? "maps" : "models")) ?? [noPage];
    showMenu(entry);
    const made = await page(decodeURIComponent(ref), () => turn === shown);
    if (turn !== shown) return;
    const { parts, map } = Array.isArray(made) ? { parts: made } : made;
    setPage(parts, map);
    if (map) await showMap(map, turn);
  } catch (error) {
    if (turn === shown) setPage(error.status === 401 ? signInParts() : [heading("This cannot be shown"), notice(error.message)]);
  }
  if (turn !== shown) return;
  document.title = `${document.querySelector("h1").textContent} \u00b7 Elver`;
  document.body.dataset.page = path;
}

function setPage(parts, map) {
  fill(byId("page"), parts.flat());
  document.body.classList.toggle("mapped", Boolean(map));
  scrollTo(0, 0);
}

async function showMap({ ref, defaults }, turn) {
  if (!atlas) {
    get(`console/maps/${inPath(ref)}/view`).catch(() => {}); // the server loads it while WebGL starts
    atlas = new Atlas(new Live());
    atlas.source.addOverlays();
  }
  Object.assign(atlas.source, { ref, defaults });
  Object.assign(atlas, { choices: null, segment: null });
  turn.map = mapAddress();
  await atlas.show();
}

const mapAddress = () => `${address().path} ${address().query.get("on")}`;

function noPage() {
  throw new Error("The console has no page at this address.");
}

function showMenu(entry) {
  for (const item of document.querySelectorAll("body > nav a")) item.ariaCurrent = item.hash === `#/${entry}` ? "page" : null;
  const signOut = () => {
    sessionStorage.removeItem("token");
    location.reload();
  };
  const who = element("span", {}, `${caller.name}, who may ${caller.scope === "admin" ? "do anything" : caller.scope}`);
  fill(byId("caller"), sessionStorage.getItem("token") && [who, button("Sign out", signOut)]);
}

function signInParts() {
  const field = element("input", { id: "token", type: "password", autocomplete: "current-password", ariaLabel: "Token", required: true, pattern: "\\s*[!-~]+\\s*" });
  const onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.setItem("token", field.value.trim());
    showPage();
  };
  fill(byId("caller"));
  return [
    heading("Sign in"),
    element("p", {}, "This server needs a token. It is kept until you close this tab."),
    sessionStorage.getItem("token") && notice("The server does not accept that token."),
    element("form", { onsubmit }, actions(field, element("button", { className: "primary" }, "Sign in"))),
    firstSteps("Whoever runs the server can make you one:", "elver tokens create NAME --scope read"),
  ];
}

addEventListener("hashchange", () => {
  byId("question").close();
  if (shown.map !== mapAddress() || !document.body.classList.contains("mapped")) return showPage();
  atlas.show().catch((error) => {
    if (error.status === 401) return showPage();
    complain(error);
    document.body.dataset.drawn = atlas.view?.layer.name;
  });
});
showPage();
