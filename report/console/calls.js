// Calls to the server. A token lasts as long as the tab, and travels only in a header.

const SCOPES = ["predict", "read", "train", "admin"];
const TABLE = "registry:";
let caller = null;

const may = (scope) => SCOPES.indexOf(caller.scope) >= SCOPES.indexOf(scope);

function authorization() {
  const token = sessionStorage.getItem("token");
  return token ? { authorization: `Bearer ${token}` } : {};
}

async function call(path, { headers, ...options } = {}) {
  const reply = await fetch(path, { ...options, headers: { ...headers, ...authorization() } }).catch(() => {
    throw new Error("The server does not answer. Check that it is running, and load this page again.");
  });
  if (reply.ok) return reply;
  const { message } = await reply.json().catch(() => ({ message: `The server answered ${reply.status}.` }));
  throw Object.assign(new Error(message), { status: reply.status });
}

const get = async (path) => (await call(path)).json();

async function rpc(method, request) {
  const options = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(request) };
  return (await call(`elver.v1.Elver/${method}`, options)).json();
}

// Every page of ListVersions. Each gains its `ref`, and the fields that JSON leaves out when empty.
async function listVersions(request) {
  const found = [];
  for (let pageToken = ""; pageToken !== undefined; ) {
    const page = await rpc("ListVersions", { ...request, pageSize: 500, pageToken });
    found.push(...(page.versions ?? []));
    pageToken = page.nextPageToken;
  }
  return found.map(completed);
}

const getVersion = async (model) => completed(await rpc("GetVersion", { model }));
const completed = (version) => ({ aliases: [], provenance: {}, ...version, ref: `${version.name}:${version.version}` });
