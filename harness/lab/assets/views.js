// What the page shows: the list, one specimen or a grid. Users' text enters only as text nodes.
const byId = (id) => document.getElementById(id);
const TILES = 48;
const pictures = byId("pictures").children;
const examples = new Map(payload.examples);
const names = new Map(payload.names);
const sites = new Map(payload.sites);
const view = { found: cases, current: cases[0], isGrid: false, firstTile: 0, selected: new Set(), dish: null, reason: null };

const nameOf = (label) => names.get(label) ?? label;
const taxonOf = (item) => nameOf(standing(item)?.label ?? item.candidates[0]?.[0] ?? "");
const sampleText = (sample) => [sample, sites.get(sample)].filter(Boolean).join(", ");
const percent = (share) => (share === null ? "" : `${Math.round(100 * share)}%`);
const person = () => byId("person").value.trim();
const typedName = () => byId("name").value.replace(/[\s\x00-\x1f]+/g, " ").trim();
const tiles = () => view.found.slice(view.firstTile, view.firstTile + TILES);
const chosen = () => (view.isGrid || view.dish ? [...view.selected] : view.current ? [view.current] : []);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function button(onclick, ...children) {
  return element("button", { type: "button", onclick }, ...children);
}

function picture(base64, alt) {
  if (!base64) return element("p", { className: "quiet" }, "This picture could not be read.");
  return element("img", { src: `data:image/jpeg;base64,${base64}`, alt });
}

function zoomable(base64, alt, original = "") {
  const shown = picture(base64, alt);
  return !base64 ? shown : button(() => {
    Object.assign(byId("zoom").querySelector("img"), { src: shown.src, alt });
    Object.assign(byId("zoom").querySelector("a"), { href: original, hidden: !original });
    byId("zoom").showModal();
  }, shown);
}

function stateOf(item) {
  const decision = standing(item);
  return decision ? `✓ ${nameOf(decision.label)}${decision.by && `, by ${decision.by}`}` : "";
}

function candidate([label, share, likes], place) {
  const aside = [percent(share), nameOf(label) !== label && label].filter(Boolean).join(", ");
  const choice = button(() => give(() => label), element("kbd", {}, place + 1), ` ${nameOf(label)} `, element("small", {}, aside));
  choice.setAttribute("aria-pressed", standing(view.current)?.label === label);
  const shown = likes.map((n) => zoomable(examples.get(label)[n], `An example of ${nameOf(label)}`));
  return element("div", { className: "candidate" }, choice, element("div", { className: "examples" }, ...shown));
}

// The places of the candidates for which some view has a map of the parts that spoke for them.
const reasonsOf = (item) => [0, 1, 2].filter((n) => item?.shown.some(({ reasons }) => reasons[n]));

function viewOf({ number, original, reasons }, n) {
  const shown = zoomable(pictures[number].textContent, `View ${n + 1}`, original);
  const map = reasons[view.reason];
  if (map) shown.append(element("img", { src: `data:image/png;base64,${map}`, alt: "", className: "reason" }));
  return shown;
}

function drawSpecimen(item) {
  const inDish = item.dish ? [button(() => openDish(item.dish, item), closeUp(item, 3))] : [];
  const count = item.shown.length + inDish.length;
  const facts = [`Specimen ${view.found.indexOf(item) + 1} of ${view.found.length}${item.sample && `, in the sample ${sampleText(item.sample)}`}.`];
  if (count < item.views) facts.push(`These are ${count} of its ${item.views} views.`);
  if (view.reason !== null) facts.push(`Pink marks what spoke for ${nameOf(item.candidates[view.reason][0])} rather than for the other names.`);
  byId("specimen").textContent = item.specimen;
  byId("queue").textContent = item.queue;
  byId("decision").textContent = stateOf(item);
  byId("about").textContent = [...facts, item.note].join(" ");
  byId("views").style.setProperty("--across", count === 4 ? 2 : Math.min(3, count || 1));
  byId("views").style.setProperty("--upright", count > 2 ? 2 : 1);
  byId("views").replaceChildren(...item.shown.map(viewOf), ...inDish);
  byId("candidates").replaceChildren(...item.candidates.map(candidate));
}

function tile(item) {
  const box = element("input", { type: "checkbox", checked: view.selected.has(item) });
  box.onchange = () => {
    view.selected[box.checked ? "add" : "delete"](item);
    drawControls();
  };
  const guess = `${taxonOf(item) || item.queue} ${percent(item.candidates[0]?.[1] ?? null)}`;
  const shown = picture(item.shown.length ? pictures[item.shown[0].number].textContent : "", "");
  const label = element("label", {}, shown, element("span", {}, box, ` ${stateOf(item) || guess}`));
  return element("li", {}, label, button(() => open(item), element("small", {}, `${item.specimen}, ${item.queue}`)));
}

function drawGrid() {
  const last = view.firstTile + tiles().length;
  byId("range").textContent = `Specimens ${view.firstTile + 1} to ${last} of ${view.found.length}. Tick those to decide together.`;
  byId("tiles").replaceChildren(...tiles().map(tile));
}

// Only what has changed is written, which keeps a list of thousands quick.
function drawList() {
  for (const item of cases) {
    const state = stateOf(item) || item.queue;
    if (item.state !== state) item.entry.lastChild.textContent = item.state = state;
  }
  byId("list").querySelector("[aria-current]")?.removeAttribute("aria-current");
  view.current?.entry.setAttribute("aria-current", "true");
  view.current?.entry.scrollIntoView({ block: "nearest" });
}

function drawControls() {
  const items = chosen();
  const [decided, toSign] = [cases.filter(standing).length, unsigned().length];
  const place = view.isGrid ? view.firstTile : view.found.indexOf(view.current);
  const what = [typedName() && `“${typedName()}”`, view.isGrid && `for ${items.length}`];
  byId("progress").textContent = `${decided} of ${cases.length} decided`;
  byId("save").classList.toggle("primary", decided === cases.length);
  byId("accepted").textContent = ["Accept", ...what].filter(Boolean).join(" ");
  byId("accept").disabled = !items.some((item) => typedName() || standing(item) || item.candidates.length);
  byId("debris").disabled = byId("unknown").disabled = !items.length;
  byId("undo").disabled = !madeHere(person(), specimens.filter(isOnPage)).length;
  byId("rejecting").textContent = view.dish ? "Reject" : "Debris";
  byId("why").disabled = Boolean(view.isGrid || view.dish) || !reasonsOf(view.current).length;
  byId("back").disabled = !view.dish && place <= 0;
  byId("skip").disabled = !view.dish && place + (view.isGrid ? TILES : 1) >= view.found.length;
  byId("sign").hidden = !(toSign && person());
  byId("sign").textContent = `Sign the ${toSign} unsigned as ${person()}`;
  byId("unkept").hidden = isKept;
}

function draw() {
  const isEmpty = !view.found.length;
  const section = view.dish ? "dishes" : isEmpty ? "none" : view.isGrid ? "many" : "one";
  for (const id of ["dishes", "none", "many", "one"]) byId(id).hidden = id !== section;
  const pressed = { grid: section === "many", dish: section === "dishes", why: view.reason !== null };
  for (const [id, isPressed] of Object.entries(pressed)) byId(id).setAttribute("aria-pressed", isPressed);
  if (section === "dishes") drawDish(view.dish);
  else if (section === "many") drawGrid();
  else if (section === "one") drawSpecimen(view.current);
  drawList();
  drawControls();
}

// A typed name and a selection are about what was shown, and so go with it.
function turnTo(changes) {
  Object.assign(view, { selected: new Set(), reason: null }, changes);
  byId("name").value = "";
  draw();
  document.querySelector("main").scrollTop = 0;
}

function offerChoices(id, values, text = (value) => value) {
  const offered = new Set([...byId(id).options].map((option) => option.value));
  const added = [...new Set(values)].filter((value) => value && !offered.has(value)).sort();
  byId(id).append(...added.map((value) => element("option", { value }, text(value))));
}

function applyFilters(wanted) {
  const [text, sample, taxon, status] = ["find", "sample", "taxon", "status"].map((id) => byId(id).value);
  const found = cases.filter((item) =>
    [item.sample, ""].includes(sample) && [taxonOf(item), ""].includes(taxon)
    && [item.queue, standing(item) ? "decided" : "undecided", ""].includes(status)
    && `${sampleText(item.sample)} ${item.specimen} ${item.queue} ${taxonOf(item)}`.toLowerCase().includes(text.trim().toLowerCase()));
  // Look-alikes lie together in the grid.
  if (view.isGrid) found.sort((one, other) => taxonOf(one).localeCompare(taxonOf(other)));
  byId("list").replaceChildren(...found.map((item) => item.entry.parentNode));
  const current = found.includes(wanted) ? wanted : found.find((item) => !standing(item)) ?? found[0];
  turnTo({ found, current, firstTile: view.firstTile < found.length ? view.firstTile : 0 });
}

function open(item) {
  if (!item.shown) return openDish(item.dish, animalsIn(item.dish).includes(item) && item);
  view.dish = null;
  if (!view.isGrid && view.found.includes(item)) return turnTo({ current: item });
  if (!view.found.includes(item)) byId("filters").reset();
  view.isGrid = false;
  return applyFilters(item);
}
