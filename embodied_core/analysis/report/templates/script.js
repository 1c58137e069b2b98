"use strict";
// Corpus text enters the page only as text nodes.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const state = { measure: "mentions", view: "all", part: null };
const SVG = "http://www.w3.org/2000/svg";

const lookUp = (table, key) => (table && Object.hasOwn(table, key) ? table[key] : undefined);
const currentMap = () => data.maps[state.measure][state.view];

function make(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

function paint(drawing, map) {
  const shades = new Map(map.shades);
  const shade = (part) => shades.get(part) ?? data.unlit;
  for (const shape of all("[data-part]", drawing)) shape.setAttribute("color", shade(shape.dataset.part).colour);
  for (const glow of all("[data-glow]", drawing)) glow.setAttribute("fill", shade(glow.dataset.glow).grey);
  const strength = (glow) => map.shades.findIndex(([part]) => part === glow.dataset.glow);
  for (const glows of all(".glows", drawing)) glows.append(...[...glows.children].sort((a, b) => strength(a) - strength(b)));
}

function showMap() {
  const values = new Map(currentMap().labels);
  paint(byId("body"), currentMap());
  for (const label of all("[data-label]")) {
    const chosen = label.dataset.label === state.part;
    label.setAttribute("display", chosen || values.has(label.dataset.label) ? "inline" : "none");
    label.classList.toggle("chosen", chosen);
    label.querySelector("tspan").textContent = values.get(label.dataset.label) ?? "";
  }
  for (const button of all("[data-view]")) paint(button, data.maps[state.measure][button.dataset.view]);
  for (const key of ["view", "measure"]) {
    for (const button of all(`[data-${key}]`)) button.ariaPressed = button.dataset[key] === state[key];
  }
  for (const legend of all("[data-legend]")) legend.hidden = legend.dataset.legend !== `${state.measure} ${state.view}`;
  byId("view-name").textContent = state.view === "all" ? "All embodied emotion" : state.view;
}

function quotation(row) {
  const source = make("summary", [row.emotion, `p = ${row.p.toFixed(2)}`, "context"].filter(Boolean).join(" · "));
  const context = make("p", row.context || "The document starts with this sentence.");
  return make("li", make("p", row.before, make("mark", row.word), row.after),
    make("details", source, context, make("cite", row.document)));
}

function showPart() {
  if (!byId("part")) return;
  const { part, view } = state;
  if (!all("option").some((option) => option.value === part)) byId("part").add(new Option(part));
  byId("part").value = part;
  byId("detail").textContent = lookUp(data.details[view], part) ?? "No embodied mention.";
  const rows = (data.sentences ?? []).filter((row) => row.part === part && (view === "all" || row.emotion === view));
  byId("sentences").replaceChildren(...rows.slice(0, data.each).map(quotation));
  byId("sentences").scrollTop = 0;
}

// With no part named, the strongest on the map is chosen.
function choose(changes) {
  Object.assign(state, changes);
  state.part = changes.part ?? currentMap().labels[0]?.[0] ?? state.part ?? byId("part")?.value;
  showMap();
  showPart();
}

// One file with the figure's drawings, placed as they are on the screen.
function saveFigure(figure, name) {
  const frame = figure.querySelector(".art").getBoundingClientRect();
  const sheet = document.createElementNS(SVG, "svg");
  const place = (element, box) => {
    const sides = { x: box.x - frame.x, y: box.y - frame.y, width: box.width, height: box.height };
    for (const [side, length] of Object.entries(sides)) element.setAttribute(side, length.toFixed(1));
    return element;
  };
  place(sheet, frame).setAttribute("viewBox", `0 0 ${frame.width} ${frame.height}`);
  sheet.appendChild(place(document.createElementNS(SVG, "rect"), frame)).setAttribute("fill", "#fff");
  for (const drawing of all(".art svg", figure)) {
    const box = drawing.getBoundingClientRect();
    if (box.width) sheet.append(place(drawing.cloneNode(true), box));
  }
  const link = make("a");
  link.href = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(new XMLSerializer().serializeToString(sheet))}`;
  link.download = `${name}.svg`;
  link.click();
}

document.addEventListener("click", ({ target }) => {
  const found = (key) => target.closest(`[data-${key}]`)?.dataset[key];
  const part = ["spot", "glow", "part", "label", "cell"].map(found).find(Boolean);
  if (found("save")) {
    const name = found("save") === "body_map" ? `body_map_${state.view}` : found("save");
    saveFigure(target.closest("figure"), name);
  } else if (found("view")) {
    choose({ view: found("view") });
  } else if (found("measure")) {
    choose({ measure: found("measure") });
  } else if (part) {
    choose({ part, view: found("emotion") ?? state.view });
    byId("detail")?.parentElement.scrollIntoView({ block: "nearest" });
  }
});

byId("part")?.addEventListener("change", ({ target }) => choose({ part: target.value }));
for (const glow of all("#body [data-glow]")) {
  glow.appendChild(document.createElementNS(SVG, "title")).textContent = glow.dataset.glow;
}
choose({});
