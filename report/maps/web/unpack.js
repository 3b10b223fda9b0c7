// Reads what packing.py wrote.

async function unpackBytes(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

async function unpackIntegers(text) {
  const bytes = await unpackBytes(text);
  const count = bytes.length / 4;
  const values = new Int32Array(count);
  for (let i = 0; i < count; i++) {
    const bits =
      bytes[i] | (bytes[count + i] << 8) | (bytes[2 * count + i] << 16) | (bytes[3 * count + i] << 24);
    values[i] = (bits >>> 1) ^ -(bits & 1);
  }
  return values;
}

async function unpackRunningTotals(text) {
  const values = await unpackIntegers(text);
  for (let i = 1; i < values.length; i++) values[i] += values[i - 1];
  return values;
}

// Gives {values, codes}, where a row's value is values[codes[row]]. Each is unpacked once.
function unpackColumn(column) {
  column.unpacked ??= Promise.all([unpackBytes(column.values), unpackIntegers(column.codes)]).then(
    ([json, codes]) => ({ values: JSON.parse(new TextDecoder().decode(json)), codes }),
  );
  return column.unpacked;
}

async function valueAt(column, row) {
  const { values, codes } = await unpackColumn(column);
  return values[codes[row]];
}
