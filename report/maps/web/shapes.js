// The rows' lines and points, drawn straight from arrays: a Leaflet object for each would be slow.
// A part is one unbroken line or one point. Positions are in the page's own units, with y down.

// Where lines overlap, the last drawn hides the rest. Drawing in turns favours no end of a ramp.
const TURNS = 4;

class Shapes {
  static async unpack(contents) {
    const { xSteps, ySteps, partLengths, partRowSteps } = contents.shapes;
    const [x, y, ends, rows, sizes] = await Promise.all([
      ...[xSteps, ySteps, partLengths, partRowSteps].map(unpackRunningTotals),
      unpackIntegers(contents.sizes),
    ]);
    return new Shapes(x, y, Int32Array.from([0, ...ends]), rows, sizes, contents.cell);
  }

  constructor(x, y, starts, rows, sizes, cell) {
    Object.assign(this, { x, y, starts, rows, sizes, cell });
    this.boxes = new Int32Array(4 * rows.length);
    for (let part = 0; part < rows.length; part++) {
      let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity];
      for (let i = starts[part]; i < starts[part + 1]; i++) {
        left = Math.min(left, x[i]);
        right = Math.max(right, x[i]);
        top = Math.min(top, y[i]);
        bottom = Math.max(bottom, y[i]);
      }
      this.boxes.set([left, top, right, bottom], 4 * part);
    }
  }

  touches(part, left, top, right, bottom) {
    const box = 4 * part;
    const { boxes } = this;
    return boxes[box] <= right && boxes[box + 1] <= bottom && boxes[box + 2] >= left && boxes[box + 3] >= top;
  }

  // Parts of one colour and size, in the order to draw them. `colours` has none for a class to skip.
  strokes(classes, colours, isRamp) {
    const byRank = new Map();
    this.rows.forEach((row, part) => {
      const colour = colours[classes[row]];
      if (!colour) return;
      const size = this.sizes[row] / 2;
      const rank = isRamp ? (2 * size * TURNS + (row % TURNS)) * 100 + classes[row] : classes[row] * 100 + size;
      const key = colour === NO_VALUE ? rank - 1e6 : rank;
      if (!byRank.has(key)) byRank.set(key, { colour, size, parts: [] });
      byRank.get(key).parts.push(part);
    });
    return [...byRank].sort(([a], [b]) => a - b).map(([, stroke]) => stroke);
  }

  // `view` has the canvas's left, top and side in units, and its scale in pixels to a unit.
  draw(pen, view, strokes, thickness, widerBy) {
    const { x, y, starts, cell } = this;
    const { left, top, side, scale } = view;
    const margin = (5 * thickness + widerBy) / scale + (cell ? Math.max(...cell) : 0);
    for (const { colour, size, parts } of strokes) {
      const width = thickness * size + widerBy;
      pen.lineCap = pen.lineJoin = width > 1.5 ? "round" : "butt";
      pen.strokeStyle = pen.fillStyle = colour;
      pen.lineWidth = width;
      for (const part of parts) {
        if (!this.touches(part, left - margin, top - margin, left + side + margin, top + side + margin)) continue;
        const [first, last] = [starts[part], starts[part + 1] - 1];
        let [atX, atY] = [(x[first] - left) * scale, (y[first] - top) * scale];
        if (cell) {
          const [across, down] = cell.map((length) => Math.ceil(length * scale) + widerBy);
          pen.fillRect(Math.round(atX - across / 2), Math.round(atY - down / 2), across, down);
          continue;
        }
        pen.beginPath();
        if (first === last) {
          pen.arc(atX, atY, 1.2 * thickness * size + widerBy / 2, 0, 2 * Math.PI);
          pen.fill();
          continue;
        }
        pen.moveTo(atX, atY);
        for (let i = first + 1; i <= last; i++) {
          const [toX, toY] = [(x[i] - left) * scale, (y[i] - top) * scale];
          if (i < last && Math.abs(toX - atX) + Math.abs(toY - atY) < 1.5) continue;
          pen.lineTo(toX, toY);
          [atX, atY] = [toX, toY];
        }
        pen.stroke();
      }
    }
  }

  // The row that passes closest to a position, or -1 if none is within `reach` units.
  nearest(position, reach) {
    const { x, y, starts } = this;
    let [found, least] = [-1, reach + (this.cell ? Math.hypot(...this.cell) / 2 : 0)];
    for (let part = 0; part < this.rows.length; part++) {
      if (!this.touches(part, position.x - least, position.y - least, position.x + least, position.y + least)) continue;
      for (let i = starts[part]; i < starts[part + 1]; i++) {
        const next = Math.min(i + 1, starts[part + 1] - 1);
        const distance = L.LineUtil.pointToSegmentDistance(position, L.point(x[i], y[i]), L.point(x[next], y[next]));
        if (distance < least) [found, least] = [this.rows[part], distance];
      }
    }
    return found;
  }

  // A row's parts, each as a list of [x, y].
  partsOf(row) {
    const parts = [];
    for (let part = this.rows.indexOf(row); this.rows[part] === row; part++) {
      const [first, end] = [this.starts[part], this.starts[part + 1]];
      parts.push(Array.from(this.x.subarray(first, end), (x, i) => [x, this.y[first + i]]));
    }
    return parts;
  }
}
