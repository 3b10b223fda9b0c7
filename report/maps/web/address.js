// What is shown is all in the address, as #/PATH?QUERY, so that a link and Back both work.

function address() {
  const [path, query] = location.hash.slice(1).split("?");
  return { path, query: new URLSearchParams(query) };
}

// The present address with some changes. A value may be a list, or null for none.
function changed(changes) {
  const { path, query } = address();
  for (const [key, value] of Object.entries(changes)) {
    query.delete(key);
    for (const each of [value ?? []].flat()) query.append(key, each);
  }
  return `#${path}${`${query}` && "?"}${query}`;
}

function go(changes) {
  location.hash = changed(changes);
}

// Notes a change that has been made already, and adds no step for Back.
function remember(changes) {
  history.replaceState(null, "", location.href.split("#")[0] + changed(changes));
}
