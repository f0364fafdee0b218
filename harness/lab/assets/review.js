// What the expert can do, by button and by key.
const DOUBLE_TAP_MS = 450;
const DOUBLE_TAP_PX = 40;
const TYPING_MS = 700;
const labels = new Map();
let isSaved = true;
let doubted = "";
let burst = { until: 0 };
let lastTap = { timeStamp: -Infinity };

const tell = (message) => (byId("last").textContent = message);

function offer(label) {
  if (!labels.has(nameOf(label).toLowerCase())) byId("names").append(element("option", { value: nameOf(label) }));
  for (const spelling of [nameOf(label), label]) {
    if (!labels.has(spelling.toLowerCase())) labels.set(spelling.toLowerCase(), label);
  }
}

function offerDecided() {
  for (const item of specimens.filter(isOnPage).filter(standing)) offer(standing(item).label);
  offerChoices("taxon", cases.map(taxonOf));
}

function give(labelOf) {
  const items = chosen().filter(labelOf);
  if (!items.length) return;
  const given = [...new Set(items.map(labelOf))];
  const isNew = !labels.has(given[0].toLowerCase());
  decide(items, labelOf, person());
  isSaved = false;
  offerDecided();
  const isOpen = (item) => !standing(item);
  const who = items.length > 1 ? `${items.length} specimens are` : `${items[0].specimen} is`;
  tell(`${who} ${given.map(nameOf).join(" or ")}${isNew ? ", which is a new name" : ""}, ${person() ? `by ${person()}` : "unsigned"}.`
    + (cases.some(isOpen) ? "" : " All are decided: save the corrections."));
  const next = view.found.slice(view.found.indexOf(view.current)).find(isOpen) ?? view.found.find(isOpen);
  if (view.dish) openDish(view.dish, items[0]);
  else if (view.isGrid) applyFilters();
  else turnTo({ current: next ?? view.current });
}

// Whether two names differ by a letter, or by two that are side by side.
function isSlip(one, other) {
  const shared = (a, b) => [...a, "\n"].findIndex((letter, n) => letter !== b[n]);
  const start = shared(one, other);
  const end = shared(...[one, other].map((name) => [...name.slice(start)].reverse()));
  return one.length > 4 && !/\d/.test(one) && Math.max(one.length, other.length) - start - end <= 2;
}

// A name that is typed outside its field starts with letters that are keys. Those are taken back.
function typeInstead(letter) {
  rollBack();
  Object.assign(view, burst.view);
  applyFilters(view.current);
  view.selected = burst.view.selected;
  Object.assign(byId("name"), { value: burst.letters + letter }).focus();
  tell("");
  draw();
}

// It counts at once, as an animal with no name, so that a box is never drawn in vain.
function addAnimal(box) {
  const outlined = outlinedIn(box);
  if (outlined) {
    openDish(view.dish, outlined);
    return tell(`That is ${outlined.specimen}, which counts already. For a second animal there, draw a smaller box.`);
  }
  openDish(view.dish, addedAnimal(view.dish, box));
  give(() => "unknown");
  tell("An animal is added. Type its name, or undo this.");
}

function step(by) {
  if (view.dish) return stepInDishes(by);
  const current = view.found[view.found.indexOf(view.current) + by];
  const firstTile = view.firstTile + by * TILES;
  if (view.isGrid ? view.found[firstTile] : current) turnTo(view.isGrid ? { firstTile } : { current });
}

const actions = {
  accept() {
    const plain = typedName().toLowerCase().replace(/ spp?\.?$/, "").replace(/^(n\/?a|[-?.]+)$/, "unknown");
    const meant = plain && !labels.has(plain) && plain !== doubted && [...labels.keys()].find((known) => isSlip(plain, known));
    doubted = plain;
    if (meant) return tell(`Did you mean ${nameOf(labels.get(meant))}? Correct the name, or accept it again as a new one.`);
    const typed = labels.get(plain) ?? typedName();
    byId("name").blur();
    // A decision is shown in place of the model's name, so that is what is accepted.
    return give((item) => typed || standing(item)?.label || item.candidates[0]?.[0]);
  },
  debris: () => give(() => "debris"),
  unknown: () => give(() => "unknown"),
  back: () => step(-1),
  skip: () => step(1),
  grid() {
    Object.assign(view, { isGrid: Boolean(view.dish) || !view.isGrid, firstTile: 0, dish: null });
    applyFilters(view.current);
  },
  dish() {
    const item = view.isGrid ? null : view.current;
    const own = item?.dish ?? shownDishes.find((dish) => dish.name === item?.specimen) ?? shownDishes[0];
    const [picked] = chosen();
    view.isGrid = false;
    if (!view.dish) return openDish(own, item?.dish && item);
    return picked?.shown ? open(picked) : turnTo({ dish: null });
  },
  why() {
    const places = view.isGrid || view.dish ? [] : reasonsOf(view.current);
    view.reason = places[places.indexOf(view.reason) + 1] ?? null;
    draw();
  },
  all() {
    const undecided = view.isGrid ? tiles().filter((item) => !standing(item)) : [];
    view.selected = new Set(view.selected.size ? [] : undecided);
    draw();
  },
  undo() {
    const items = undoLastStep(person());
    if (!items.length) return;
    isSaved = false;
    tell(`The last decision on ${items.length > 1 ? `${items.length} specimens` : items[0].specimen} is undone.`);
    if (view.dish && items[0].dish) openDish(items[0].dish);
    else if (view.isGrid && items[0].shown) applyFilters();
    else open(items[0]);
  },
  sign() {
    for (const { item, decision } of unsigned()) amend(item, decision, { by: person() });
    isSaved = false;
    draw();
  },
  load: () => byId("file").click(),
  save() {
    const file = new Blob([correctionsCsv()], { type: "text/csv" });
    element("a", { href: URL.createObjectURL(file), download: payload.file }).click();
    tell(`Decisions saved as ${payload.file}: ${specimens.filter(standing).length}.`);
    isSaved = true;
  },
};
const keys = {
  enter: actions.accept, d: actions.debris, c: actions.unknown, u: actions.undo, s: actions.save,
  g: actions.grid, a: actions.all, n: () => byId("name").focus(),
  arrowleft: actions.back, arrowright: actions.skip,
};
for (const [key, id, isOfUse] of [["p", "dish", shownDishes.length], ["w", "why", cases.some((item) => reasonsOf(item).length)]]) {
  if (isOfUse) keys[key] = actions[id];
  byId(id).hidden = !isOfUse;
}
for (const n of [0, 1, 2]) keys[n + 1] = () => view.isGrid || give((item) => item.candidates[n]?.[0]);
for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);

document.addEventListener("click", (event) => {
  if (!event.detail) return;
  // After a click, Enter must accept the specimen and not press the same button again.
  event.target.closest("button")?.blur();
  if (!event.target.closest("#accept, #debris, #unknown, #undo, #naming button, .candidate > button")) return;
  // The second half of a double tap would decide the next specimen unseen.
  const distance = Math.hypot(event.clientX - lastTap.clientX, event.clientY - lastTap.clientY);
  if (event.timeStamp - lastTap.timeStamp < DOUBLE_TAP_MS && distance < DOUBLE_TAP_PX) {
    event.preventDefault();
    event.stopPropagation();
  } else lastTap = event;
}, true);
document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.target.matches("input:not([type=checkbox]), select")) {
    if (key === "escape" || (key === "enter" && event.target.id !== "name")) event.target.blur();
    return;
  }
  const isCommand = event.ctrlKey || event.metaKey || event.altKey;
  const action = isCommand ? { z: actions.undo, s: actions.save }[key] : (key !== "a" || view.isGrid) && keys[key];
  const isLetter = !isCommand && /^\p{L}$/u.test(key);
  if (!(action || isLetter) || byId("zoom").open || (key === "enter" && event.target.matches("button"))) return;
  event.preventDefault();
  if (!isLetter || event.timeStamp > burst.until) [burst, journal] = [{ letters: "", view: { ...view } }, []];
  // A key that is held down must not decide specimens unseen.
  if (!action) typeInstead(event.key);
  else if (!event.repeat || key.startsWith("arrow")) action();
  const goesOn = isLetter && action && key !== "n";
  Object.assign(burst, { letters: burst.letters + event.key, until: goesOn ? event.timeStamp + TYPING_MS : 0 });
});
byId("naming").addEventListener("submit", (event) => {
  event.preventDefault();
  if (typedName()) actions.accept();
});
byId("name").addEventListener("input", drawControls);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("filters").addEventListener("input", (event) => {
  Object.assign(view, { firstTile: 0, dish: null });
  applyFilters();
  if (event.target.matches("select")) event.target.blur();
});
// The name lasts only as long as the tab, so the next person at this browser does not sign with it.
byId("person").addEventListener("input", () => {
  keep("sessionStorage", "person", byId("person").value);
  drawControls();
});
byId("file").addEventListener("change", async ({ target }) => {
  for (const file of [...target.files]) {
    try {
      tell(`Decisions loaded from ${file.name}: ${loadCorrections(await file.text())}.`);
    } catch (error) {
      tell(`${file.name} was not loaded. ${error.message}`);
      break;
    }
  }
  target.value = "";
  offerDecided();
  applyFilters();
});
byId("zoom").querySelector("img").addEventListener("click", () => byId("zoom").close());
addEventListener("storage", () => {
  recallDecisions();
  draw();
});
addEventListener("beforeunload", (event) => isKept || isSaved || event.preventDefault());

byId("which").addEventListener("input", ({ target }) => {
  openDish(shownDishes[target.value]);
  target.blur();
});
// A name that was typed for one animal is given before the next is picked or drawn.
watchDrags(() => {
  if (typedName() && chosen().length) actions.accept();
  return !(typedName() && chosen().length);
}, addAnimal);

for (const item of cases) {
  item.entry = button(() => open(item), item.specimen, element("small", {}));
  element("li", {}, item.entry);
}
byId("which").append(...shownDishes.map((dish, value) => element("option", { value }, dish.name)));
recallDecisions();
byId("person").value = recall("sessionStorage", "person") ?? "";
for (const label of [...names.keys(), "debris", "unknown"]) offer(label);
offerDecided();
offerChoices("sample", cases.map((item) => item.sample), sampleText);
offerChoices("status", cases.map((item) => item.queue));
view.dish = cases.length ? null : shownDishes[0];
applyFilters();
