// What is shown of the chosen cell. The numbers come ready-made, and all text goes in as text.

const [INK, GREY, BAND, PINK, BLUE] = ["#222", "#777", "#ececec", "#cc79a7", "#0072b2"];
const CHART = { width: 480, height: 160, left: 46, right: 14, top: 8, bottom: 22 };

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) => filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function table(id, header, rows) {
  const head = html("tr", {}, ...header.map((text) => html("th", {}, text)));
  const body = rows.map(([name, ...cells]) => html("tr", {}, html("th", {}, name), ...cells.map((text) => html("td", {}, text))));
  return html("table", { id }, html("thead", {}, head), html("tbody", {}, ...body));
}

// An axis that spans some values between two pixels, with round ticks.
function axis(values, first, last) {
  const known = values.filter((value) => value !== null);
  const low = Math.min(...known);
  const span = Math.max(...known) - low || 1;
  const decade = 10 ** Math.floor(Math.log10(span / 5));
  const step = decade * [1, 2, 5, 10].find((multiple) => span / (multiple * decade) <= 6);
  const ticks = [];
  for (let count = Math.ceil(low / step); count * step <= low + span; count++) ticks.push(Number((count * step).toPrecision(10)));
  return { ticks, at: (value) => first + ((value - low) / span) * (last - first) };
}

// `draw` is given the two axes, and returns the marks.
function chart(id, label, xValues, yValues, draw) {
  const x = axis(xValues, CHART.left, CHART.width - CHART.right);
  const y = axis(yValues, CHART.height - CHART.bottom, CHART.top);
  return svg(
    "svg",
    { id, viewBox: [0, 0, CHART.width, CHART.height].join(" "), role: "img", "aria-label": label },
    ...draw(x, y),
    ...x.ticks.map((tick) => svg("text", { x: x.at(tick), y: CHART.height - 5, "text-anchor": "middle" }, tick)),
    ...y.ticks.map((tick) => svg("text", { x: CHART.left - 7, y: y.at(tick) + 4, "text-anchor": "end" }, tick)),
    svg("path", { d: `M${CHART.left - 3} ${CHART.top}V${CHART.height - CHART.bottom + 3}H${CHART.width}`, fill: "none", stroke: GREY }),
  );
}

// A line that breaks at gaps, with a dot at each point that names its values on hovering.
function series(name, colour, x, y, xValues, yValues) {
  let path = "";
  const dots = [];
  xValues.forEach((xValue, place) => {
    if (xValue === null || yValues[place] === null) return;
    const [cx, cy] = [x.at(xValue), y.at(yValues[place])];
    const followsPoint = place > 0 && xValues[place - 1] !== null && yValues[place - 1] !== null;
    path += `${followsPoint ? "L" : "M"}${cx} ${cy}`;
    dots.push(svg("circle", { cx, cy, r: 2.2, fill: colour }, svg("title", {}, `${xValue}: ${yValues[place]}`)));
  });
  return svg("g", { class: name }, svg("path", { d: path, fill: "none", stroke: colour, "stroke-width": 1.4 }), ...dots);
}

function key(entries) {
  const items = entries.map(([label, colour]) => html("span", {}, html("b", { style: `color: ${colour}` }, "■ "), `${label}  `));
  return html("p", { class: "note" }, ...items);
}

function forecastPart(stories, cell) {
  const forecast = stories.forecast;
  const heading = html("h3", {}, `Forecast for ${forecast.target} (${forecast.method})`);
  if (forecast.mean[cell] === null) return [heading, html("p", {}, "There is none here.")];
  const number = (value) => (value === null ? "–" : value.toFixed(stories.decimals));
  const [low, high] = [forecast.threshold_low[cell], forecast.threshold_high[cell]];
  const percents = forecast.percents[cell];
  const parts = [heading, html("p", { id: "verdict" }, `The outlook: ${forecast.verdicts[cell]}.`)];
  if (percents[0] !== null) {
    const bars = percents.map((percent, place) => html("span", { style: `flex: ${percent}; background: ${forecast.colours[place]}` }));
    const chances = percents.map((percent, place) => `${forecast.words[place]} ${percent}%`);
    parts.push(html("div", { class: "terciles" }, ...bars), html("p", { id: "chances" }, chances.join(", ")));
  }
  const skill = forecast.rpss ? ` RPSS here: ${forecast.rpss[cell]?.toFixed(2) ?? "unknown"}.` : "";
  const against = `against a normal of ${number(forecast.climatology[cell])} (${number(low)} to ${number(high)})`;
  parts.push(html("p", { id: "mean" }, `Mean ${number(forecast.mean[cell])} ${stories.units}, ${against}.${skill}`));

  const rows = forecast.partNames.map((name, place) => [name, number(forecast.parts[cell][place])]);
  parts.push(table("parts", ["Predictor", `Its part ${forecast.partUnits && `(${forecast.partUnits})`}`], rows));
  if (forecast.exceeded) {
    const [now, normally] = [forecast.exceeded[cell], forecast.exceededNormally[cell]];
    const title = "Chance of more than each value (%)";
    const curves = chart("exceedance", title, [...now, ...normally], [0, 100], (x, y) => [
      low === null ? "" : svg("rect", { x: x.at(low), width: x.at(high) - x.at(low), y: y.at(100), height: y.at(0) - y.at(100), fill: BAND }),
      series("normal", GREY, x, y, normally, forecast.normalCountChances?.[cell] ?? forecast.chances),
      series("forecast", BLUE, x, y, now, forecast.countChances?.[cell] ?? forecast.chances),
    ]);
    parts.push(html("h3", {}, title), curves, key([["forecast", BLUE], ["normal", GREY], ["normal range", BAND]]));
  }
  return parts;
}

function recordPart(stories, cell) {
  const observed = stories.observed[cell];
  if (observed.every((value) => value === null)) return [];
  const hindcast = stories.hindcast?.[cell] ?? [];
  const forecast = stories.forecast;
  const [year, mean] = [forecast?.year ?? null, forecast?.mean[cell] ?? null];
  const title = `The record ${stories.units && `(${stories.units})`}`;
  const record = chart("record", title, [...stories.years, year], [...observed, ...hindcast, mean], (x, y) => [
    series("observed", INK, x, y, stories.years, observed),
    hindcast.length ? series("hindcast", PINK, x, y, stories.years, hindcast) : "",
    mean === null ? "" : svg("circle", { cx: x.at(year), cy: y.at(mean), r: 5, fill: BLUE }),
  ]);
  const entries = [["observed", INK]];
  if (hindcast.length) entries.push([`hindcast (${stories.hindcastMethod})`, PINK]);
  if (mean !== null) entries.push(["forecast", BLUE]);
  return [html("h3", {}, title), record, key(entries)];
}

function modelsPart(models, cell) {
  const rows = [];
  models.masks[cell].forEach((mask, rank) => {
    if (mask in models.terms) rows.push([models.terms[mask], models.delta[cell][rank].toFixed(2), models.weight[cell][rank].toFixed(3)]);
  });
  return rows.length ? [html("h3", {}, `Best models by ${models.criterion}, from this record alone`), table("models", ["Model", "Δ", "Weight"], rows)] : [];
}

function choicesPart(layers, cell) {
  const methodsByModel = new Map();
  for (const layer of layers.filter((layer) => layer.group === "Selected model")) {
    const model = layer.texts[layer.textOf[cell]];
    methodsByModel.set(model, [...(methodsByModel.get(model) ?? []), layer.title]);
  }
  const rows = [...methodsByModel].map(([model, methods]) => [model, methods.join("; ")]);
  return [html("h3", {}, "What each method chose"), table("choices", ["Model", "Chosen by"], rows)];
}

function story({ shapes, layers, stories }, cell) {
  return [
    html("h2", {}, shapes.names[cell]),
    html("p", {}, stories.notes[cell]),
    ...(stories.forecast ? forecastPart(stories, cell) : []),
    ...(stories.observed ? recordPart(stories, cell) : [html("p", { class: "note" }, "Run the config again to see the record and the best models.")]),
    ...(stories.models ? modelsPart(stories.models, cell) : []),
    stories.observed && !stories.models ? html("p", { class: "note" }, "There are too many models to rank them all.") : "",
    ...choicesPart(layers, cell),
  ];
}
