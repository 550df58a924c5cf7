// The controls, which tie the map to the chosen cell's story.

const byId = (id) => document.getElementById(id);
const seasons = JSON.parse(byId("data").textContent);
const map = new CellMap(byId("map"));
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOM_STEP = 1.6;
// A press that moves further than this many pixels is a drag, and no click.
const SLIGHT_MOVE = 4;

let season = null;
const layer = () => season.layers[byId("layer").selectedIndex];
const redraw = () => map.draw(layer());

function readOut(cell) {
  byId("readout").textContent = cell === null ? "" : `${season.shapes.names[cell]}: ${layer().texts[layer().textOf[cell]]}`;
}

function choose(cell) {
  if (cell === null) return;
  map.chosen = cell;
  map.bringIntoView(cell);
  byId("place").selectedIndex = cell;
  byId("story").replaceChildren(...story(season, cell));
  readOut(cell);
  redraw();
}

function showLayer() {
  const used = new Set(layer().classes);
  const entries = layer().legend.filter((_, colourClass) => used.has(colourClass));
  byId("legend").replaceChildren(...entries.map(({ label, colour }) => html("li", {}, html("i", { style: `background: ${colour}` }), label)));
  readOut(map.chosen);
  redraw();
}

// The same map and the same place stay chosen, where the new season has them.
function showSeason() {
  const number = byId("season").selectedIndex;
  const [title, place] = season ? [layer().title, season.places[map.chosen]] : [];
  season = seasons[number];
  for (const part of document.querySelectorAll("[data-season]")) part.hidden = Number(part.dataset.season) !== number;

  const groups = [...new Set(season.layers.map(({ group }) => group))];
  const optionsOf = (name) => season.layers.filter(({ group }) => group === name).map(({ title }) => html("option", {}, title));
  byId("layer").replaceChildren(...groups.map((name) => html("optgroup", { label: name }, ...optionsOf(name))));
  byId("layer").selectedIndex = Math.max(season.layers.findIndex((one) => one.title === title), 0);
  const isNamed = season.shapes.kind !== "cell";
  byId("place-label").hidden = !isNamed;
  byId("place").replaceChildren(...(isNamed ? season.shapes.names.map((name) => html("option", {}, name)) : []));

  map.chosen = null;
  map.setShapes(season.shapes);
  showLayer();
  choose(season.places.includes(place) ? season.places.indexOf(place) : map.cellNearMiddle((cell) => !season.stories.notes[cell]));
}

function zoom(factor, pixel = map.toPixel(season.shapes.points[map.chosen] ?? map.centre)) {
  map.zoomBy(factor, pixel);
  redraw();
}

let press = null;
const pixelOf = (event) => [event.offsetX, event.offsetY];

map.canvas.onpointerdown = (event) => {
  press = { pixel: pixelOf(event), isDrag: false };
  map.canvas.setPointerCapture(event.pointerId);
};
map.canvas.onpointermove = (event) => {
  if (!press) return readOut(map.cellAt(pixelOf(event)));
  const [across, down] = [event.offsetX - press.pixel[0], event.offsetY - press.pixel[1]];
  if (!press.isDrag && Math.hypot(across, down) <= SLIGHT_MOVE) return;
  press = { pixel: pixelOf(event), isDrag: true };
  map.panBy(across, down);
  redraw();
};
map.canvas.onpointerup = (event) => {
  if (press && !press.isDrag) choose(map.cellAt(pixelOf(event)));
  press = null;
};
map.canvas.onpointercancel = () => (press = null);
map.canvas.onpointerleave = () => readOut(map.chosen);
map.canvas.ondblclick = (event) => zoom(ZOOM_STEP, pixelOf(event));
// A bare wheel must still scroll the page. Browsers report a pinch on a touchpad as the wheel with Ctrl.
map.canvas.onwheel = (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoom(event.deltaY < 0 ? 1.2 : 1 / 1.2, pixelOf(event));
};
map.canvas.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key in ARROWS) choose(map.cellBeyond(map.chosen, ARROWS[event.key]));
  else if (event.key === "+" || event.key === "=") zoom(ZOOM_STEP);
  else if (event.key === "-") zoom(1 / ZOOM_STEP);
  else if (event.key === "0") zoom(0);
  else return;
  event.preventDefault();
};

byId("season").onchange = showSeason;
byId("layer").onchange = showLayer;
byId("place").onchange = (event) => choose(event.target.selectedIndex);
byId("zoom-in").onclick = () => zoom(ZOOM_STEP);
byId("zoom-out").onclick = () => zoom(1 / ZOOM_STEP);
byId("zoom-whole").onclick = () => zoom(0);
window.onresize = redraw;
showSeason();
