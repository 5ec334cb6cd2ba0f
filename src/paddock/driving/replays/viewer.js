"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { units } = data;
const COLOURS = {
  ground: "#dfe6d5", marks: "#c9ccd1", ink: "#1d2129", route: "#b98a55", infraction: "#d0201a",
  ego: "#ff8c1a", vehicle: "#8fc1ff", walker: "#ff2e88", static: "#1d2129",
  lights: ["#2ecc71", "#f4c20d", "#f03b30"], otherLight: "#30343c",
};
let drive = null;
let step = 0;
let playing = null;

// Reading. A series is stored as whole changes, and each drive is compressed by itself.

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (each) => each.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

function summed(changes, unit) {
  let sum = 0;
  return changes.map((each) => (sum += each) * unit);
}

function decoded(series) {
  const entries = Object.entries(series);
  return Object.fromEntries(entries.map(([key, each]) => [key, key in units ? summed(each, units[key]) : each]));
}

function pathOf(outlines) {
  const path = new Path2D();
  for (const points of outlines) {
    path.moveTo(points[0], points[1]);
    for (let at = 2; at < points.length; at += 2) path.lineTo(points[at], points[at + 1]);
  }
  return path;
}

async function load(route) {
  const [trace, path, roads] = await Promise.all([route.trace, route.path, data.towns[route.town]].map(unpack));
  const ego = decoded(trace.ego);
  const [xs, ys] = [0, 1].map((axis) => path.points.filter((_, at) => at % 2 === axis));
  const [x, y] = [xs, ys].map((all) => [Math.min(...all), Math.max(...all)]);
  return {
    ...trace, route, ego, last: ego.x.length - 1,
    others: trace.others.map(decoded),
    terms: Object.entries(trace.terms).map(([name, each]) => [name, summed(each, units.reward)]),
    path: pathOf([path.points]),
    bounds: { x: (x[0] + x[1]) / 2, y: (y[0] + y[1]) / 2, width: x[1] - x[0] + 60, height: y[1] - y[0] + 60 },
    surfaces: Object.entries(roads.surfaces).map(([colour, lanes]) => [colour, lanes.map((lane) => pathOf([lane]))]),
    marks: pathOf(roads.marked),
    stopLines: Object.entries(roads.stop_lines).map(([lane, [colour, ends]]) => [lane, colour, pathOf([ends])]),
  };
}

// Drawing.

function penOf(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  return canvas.getContext("2d");
}

function stroke(pen, path, colour, width) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.stroke(path);
}

function poseAt(series, time) {
  const before = Math.floor(time);
  const after = Math.min(before + 1, series.x.length - 1);
  const mixed = (value) => value(before) + (time - before) * (value(after) - value(before));
  const [sin, cos] = [Math.sin, Math.cos].map((part) => mixed((at) => part(series.heading[at])));
  return { x: mixed((at) => series.x[at]), y: mixed((at) => series.y[at]), heading: Math.atan2(sin, cos) };
}

function drawBody(pen, pose, [front, side], kind, pixel) {
  const body = new Path2D();
  if (kind === "walker") body.arc(0, 0, Math.max(0.45, 3 * pixel), 0, 2 * Math.PI);
  else {
    const nose = front - 0.5;
    body.addPath(pathOf([[-front, side, nose, side, front, side / 2, front, -side / 2, nose, -side, -front, -side, -front, side]]));
  }
  pen.save();
  pen.translate(pose.x, pose.y);
  pen.rotate(pose.heading);
  const larger = kind === "ego" ? Math.max(1, 4 * pixel) : 1;
  pen.scale(larger, larger);
  pen.fillStyle = COLOURS[kind];
  pen.fill(body);
  stroke(pen, body, COLOURS.ink, pixel / larger);
  pen.restore();
}

function drawMap() {
  const pen = penOf(byId("map"));
  const { width, height } = pen.canvas;
  const ego = poseAt(drive.ego, step);
  const across = Number(byId("view").value);
  const view = across ? { ...ego, width: across, height: across } : drive.bounds;
  const scale = Math.min(width / view.width, height / view.height);
  const pixel = devicePixelRatio / scale;
  pen.fillStyle = COLOURS.ground;
  pen.fillRect(0, 0, width, height);
  pen.setTransform(scale, 0, 0, scale, width / 2 - scale * view.x, height / 2 - scale * view.y);

  for (const [colour, lanes] of drive.surfaces) {
    pen.fillStyle = colour;
    for (const lane of lanes) {
      pen.fill(lane);
      stroke(pen, lane, colour, pixel);
    }
  }
  if (across) stroke(pen, drive.marks, COLOURS.marks, 0.12);
  stroke(pen, drive.path, across ? COLOURS.route : COLOURS.ego, Math.max(0.7, 2 * pixel));
  const frame = step / units.others_every;
  const lights = drive.lights[Math.min(Math.round(frame), drive.lights.length - 1)] ?? {};
  for (const [lane, colour, line] of drive.stopLines) {
    stroke(pen, line, colour ?? COLOURS.lights[lights[lane]] ?? COLOURS.otherLight, 0.8);
  }
  for (const [at] of drive.events) {
    const ring = new Path2D();
    ring.arc(drive.ego.x[at], drive.ego.y[at], Math.max(4, 7 * pixel), 0, 2 * Math.PI);
    stroke(pen, ring, COLOURS.infraction, 2 * pixel);
  }
  for (const other of drive.others) {
    const time = frame - other.first;
    if (time >= 0 && time < other.x.length) drawBody(pen, poseAt(other, time), other.size, other.kind, pixel);
  }
  drawBody(pen, ego, drive.size, "ego", pixel);
}

function drawChart() {
  const pen = penOf(byId("chart"));
  const { width, height } = pen.canvas;
  const top = drive.ego.speed.reduce((a, b) => Math.max(a, b), 1);
  const across = (at) => (width * at) / Math.max(drive.last, 1);
  const upright = (at, colour) => stroke(pen, pathOf([[across(at), 0, across(at), height]]), colour, 2 * devicePixelRatio);
  const points = drive.ego.speed.flatMap((speed, at) => [across(at), height * (1 - (0.9 * speed) / top)]);
  pen.fillStyle = "#cfe3da";
  pen.fill(pathOf([[0, height, ...points, width, height]]));
  for (const [at] of drive.events) upright(at, COLOURS.infraction);
  upright(step, COLOURS.ink);
  Object.assign(pen, { fillStyle: COLOURS.ink, font: `${12 * devicePixelRatio}px sans-serif` });
  pen.fillText(`speed, up to ${(3.6 * top).toFixed(0)} km/h`, 8 * devicePixelRatio, height - 4 * devicePixelRatio);
}

function fill(table, rows) {
  table.replaceChildren();
  for (const [name, ...values] of rows) {
    const row = table.insertRow();
    row.appendChild(document.createElement("th")).textContent = name;
    for (const value of values) row.insertCell().textContent = value;
  }
}

function show(wanted) {
  step = Math.min(Math.max(wanted, 0), drive.last);
  const at = Math.round(step);
  const { speed, steer, pedal } = drive.ego;
  byId("scrubber").value = at;
  byId("clock").value = `${seconds(at)} of ${seconds(drive.last)}`;
  fill(byId("state"), [
    ["Speed", `${(3.6 * speed[at]).toFixed(1)} km/h`],
    ["Steer", steer[at].toFixed(2)],
    [pedal[at] < 0 ? "Brake" : "Throttle", Math.abs(pedal[at]).toFixed(2)],
  ]);
  const terms = drive.terms.map(([name, sums]) => [inWords(name), sums[at] - (sums[at - 1] ?? 0), sums[at]]);
  const total = ["total", ...[1, 2].map((column) => terms.reduce((sum, each) => sum + each[column], 0))];
  fill(byId("reward"), [...terms, total].map(([name, now, sum]) => [name, now.toFixed(4), sum.toFixed(2)]));
  drawMap();
  drawChart();
}

const seconds = (at) => `${(at * units.step).toFixed(1)} s`;
const inWords = (name) => name.replaceAll("_", " ");

// Controls.

function pause() {
  cancelAnimationFrame(playing);
  playing = null;
  byId("play").textContent = "Play";
}

function play() {
  let before = null;
  if (step >= drive.last) step = 0;
  byId("play").textContent = "Pause";
  playing = requestAnimationFrame(function advance(now) {
    show(step + ((now - (before ?? now)) / 1000 / units.step) * byId("pace").value);
    before = now;
    if (step < drive.last) playing = requestAnimationFrame(advance);
    else pause();
  });
}

function jump(at) {
  pause();
  show(at);
}

async function choose() {
  const route = data.routes[byId("route").selectedIndex];
  const loaded = await load(route);
  if (route !== data.routes[byId("route").selectedIndex]) return;
  drive = loaded;
  byId("scrubber").max = drive.last;
  byId("infractions").replaceChildren();
  for (const [at, name] of [...drive.events, [drive.last, `end: ${route.status}`]]) {
    const button = byId("infractions").appendChild(document.createElement("button"));
    button.textContent = `${seconds(at)}: ${inWords(name)}`;
    button.onclick = () => jump(at);
  }
  jump(0);
  document.body.dataset.route = route.index;
}

const count = data.routes.length;
byId("about").textContent = `${count < data.of ? `The worst ${count} of ${data.of}` : `All ${count}`} routes, the worst first. `
  + "Other road users and the route's traffic lights are shown within 50 m.";
for (const { index, town, score, completion } of data.routes) {
  byId("route").add(new Option(`Route ${index}, ${town}: score ${score.toFixed(1)}, ${completion.toFixed(0)}% completed`));
}
byId("route").onchange = choose;
byId("play").onclick = () => (playing ? pause() : play());
byId("scrubber").oninput = (event) => jump(Number(event.target.value));
byId("chart").onclick = (event) => jump(Math.round((drive.last * event.offsetX) / event.target.clientWidth));
byId("view").onchange = window.onresize = () => drive && show(step);
choose();
