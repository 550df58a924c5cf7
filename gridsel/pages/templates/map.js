// The map: drawing, panning and zooming, and finding the cell at a point or in a direction.

const DOT_RADIUS = 6;
const MOST_ZOOM = 200;

class CellMap {
  constructor(canvas) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d");
    this.chosen = null;
  }

  setShapes(shapes) {
    const isSameMap = String(this.shapes?.extent) === String(shapes.extent);
    const [left, right, bottom, top] = shapes.extent;
    this.shapes = shapes;
    this.canvas.style.aspectRatio = Math.max((right - left) / ((top - bottom) * shapes.stretch), 0.9);
    if (!isSameMap) this.showWhole();
  }

  showWhole() {
    const [left, right, bottom, top] = this.shapes.extent;
    this.zoom = 1;
    this.centre = [(left + right) / 2, (bottom + top) / 2];
  }

  // Pixels for a degree east, and for a degree north.
  measure() {
    const [left, right, bottom, top] = this.shapes.extent;
    this.width = this.canvas.clientWidth;
    this.height = this.canvas.clientHeight;
    const fitting = Math.min(this.width / (right - left), this.height / ((top - bottom) * this.shapes.stretch));
    this.scale = [fitting * this.zoom, fitting * this.zoom * this.shapes.stretch];
  }

  toPixel([x, y]) {
    return [this.width / 2 + (x - this.centre[0]) * this.scale[0], this.height / 2 - (y - this.centre[1]) * this.scale[1]];
  }

  fromPixel([x, y]) {
    return [this.centre[0] + (x - this.width / 2) / this.scale[0], this.centre[1] - (y - this.height / 2) / this.scale[1]];
  }

  panBy(across, down) {
    const [left, right, bottom, top] = this.shapes.extent;
    const [x, y] = this.fromPixel([this.width / 2 - across, this.height / 2 - down]);
    this.centre = [Math.min(Math.max(x, left), right), Math.min(Math.max(y, bottom), top)];
  }

  // What lies under `pixel` stays there.
  zoomBy(factor, pixel = [this.width / 2, this.height / 2]) {
    const point = this.fromPixel(pixel);
    this.zoom = Math.min(this.zoom * factor, MOST_ZOOM);
    if (this.zoom <= 1) return this.showWhole();
    this.measure();
    const moved = this.toPixel(point);
    this.panBy(pixel[0] - moved[0], pixel[1] - moved[1]);
  }

  bringIntoView(cell) {
    const [x, y] = this.toPixel(this.shapes.points[cell]);
    if (x < 0 || y < 0 || x > this.width || y > this.height) this.centre = [...this.shapes.points[cell]];
  }

  pathThrough(lines) {
    const path = new Path2D();
    for (const line of lines) {
      path.moveTo(...this.toPixel(line[0]));
      for (const point of line) path.lineTo(...this.toPixel(point));
    }
    return path;
  }

  // As x, y, width and height. Whole pixels leave no seams between neighbours.
  boxOf(cell) {
    const [west, south, east, north] = this.shapes.boxes[cell];
    const [left, top] = this.toPixel([west, north]).map(Math.round);
    const [right, bottom] = this.toPixel([east, south]).map(Math.round);
    return [left, top, Math.max(right - left, 1), Math.max(bottom - top, 1)];
  }

  pathOf(cell) {
    if (this.shapes.rings) return this.pathThrough(this.shapes.rings[cell]);
    const path = new Path2D();
    if (this.shapes.boxes) path.rect(...this.boxOf(cell));
    else path.arc(...this.toPixel(this.shapes.points[cell]), DOT_RADIUS, 0, 2 * Math.PI);
    return path;
  }

  stroke(path, colour, width) {
    Object.assign(this.context, { strokeStyle: colour, lineWidth: width, lineJoin: "round" });
    this.context.stroke(path);
  }

  draw(layer) {
    const { context, shapes } = this;
    const hasDots = !shapes.boxes && !shapes.rings;
    this.measure();
    this.canvas.width = this.width * devicePixelRatio;
    this.canvas.height = this.height * devicePixelRatio;
    this.canvas.classList.toggle("zoomed", this.zoom > 1);
    context.scale(devicePixelRatio, devicePixelRatio);

    const drawLines = () => shapes.lines.forEach((lines) => this.stroke(this.pathThrough(lines.paths), lines.colour, 1.5 * lines.width));
    if (hasDots) drawLines();
    layer.classes.forEach((colourClass, cell) => {
      context.fillStyle = layer.legend[colourClass]?.colour ?? "#fff";
      if (shapes.boxes) return context.fillRect(...this.boxOf(cell));
      const path = this.pathOf(cell);
      context.fill(path, "evenodd");
      if (hasDots) this.stroke(path, "#222", 1);
    });
    if (!hasDots) drawLines();
    if (this.chosen !== null) {
      this.stroke(this.pathOf(this.chosen), "#fff", 5);
      this.stroke(this.pathOf(this.chosen), "#000", 2.5);
    }
  }

  // The cell for which `cost` of its offset from a pixel is least, or null if that is infinite for all.
  cheapest(pixel, cost) {
    let [best, least] = [null, Infinity];
    this.shapes.points.forEach((point, cell) => {
      const [x, y] = this.toPixel(point);
      const value = cost(x - pixel[0], y - pixel[1], cell);
      if (value < least) [best, least] = [cell, value];
    });
    return best;
  }

  cellAt(pixel) {
    const [x, y] = this.fromPixel(pixel);
    const { boxes, rings } = this.shapes;
    const holds = (cell, distance) => {
      if (boxes) return boxes[cell][0] <= x && x <= boxes[cell][2] && boxes[cell][1] <= y && y <= boxes[cell][3];
      if (!rings) return distance <= 2 * DOT_RADIUS;
      return this.context.isPointInPath(this.pathOf(cell), ...pixel.map((value) => value * devicePixelRatio), "evenodd");
    };
    return this.cheapest(pixel, (across, down, cell) => {
      const distance = Math.hypot(across, down);
      return holds(cell, distance) ? distance : Infinity;
    });
  }

  cellNearMiddle(isWanted) {
    const cost = (across, down, cell) => Math.hypot(across, down) + (isWanted(cell) ? 0 : this.width + this.height);
    return this.cheapest([this.width / 2, this.height / 2], cost);
  }

  // A step to the side counts for more than one ahead, so that rows and columns are followed.
  cellBeyond(cell, [right, lower]) {
    return this.cheapest(this.toPixel(this.shapes.points[cell]), (across, down) => {
      const ahead = across * right + down * lower;
      return ahead > 1e-6 ? ahead + 3 * Math.abs(across * lower - down * right) : Infinity;
    });
  }
}
