// Only the current specimen and a window of the list are ever in the page, and only as text nodes.
const byId = (id) => document.getElementById(id);
const LISTED = 60;
const pictures = byId("pictures").children;
const examples = new Map(payload.examples);
const knownNames = new Map();
let current = cases[0];
let isSaved = true;

cases.reduce((firstPicture, item, place) => {
  Object.assign(item, { place, firstPicture });
  return firstPicture + item.originals.length;
}, 0);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function button(onclick, ...children) {
  return element("button", { type: "button", onclick }, ...children);
}

function zoomable(base64, alt, original = "") {
  if (!base64) return element("p", { className: "quiet" }, "This picture could not be read.");
  const src = `data:image/jpeg;base64,${base64}`;
  return button(() => {
    Object.assign(byId("zoom").querySelector("img"), { src, alt });
    Object.assign(byId("zoom").querySelector("a"), { href: original, hidden: !original });
    byId("zoom").showModal();
  }, element("img", { src, alt }));
}

function candidate([name, share], place) {
  const percent = element("small", {}, share === null ? "" : ` ${Math.round(100 * share)}%`);
  const choice = button(() => give(name), element("kbd", {}, place + 1), ` ${name}`, percent);
  choice.setAttribute("aria-pressed", decisions.get(current)?.label === name);
  const shown = (examples.get(name) ?? []).map((each) => zoomable(each, `An example of ${name}`));
  const row = element("div", { className: "examples" }, ...shown);
  return element("div", { className: "candidate" }, choice, row);
}

function showList() {
  const wanted = byId("find").value.trim().toLowerCase();
  const text = (item) => `${item.sample} ${item.specimen} ${item.queue} ${decisions.get(item)?.label ?? ""}`;
  const found = wanted ? cases.filter((item) => text(item).toLowerCase().includes(wanted)) : cases;
  const start = Math.max(0, found.indexOf(current) - LISTED / 2);
  byId("list").replaceChildren(...found.slice(start, start + LISTED).map((item) => {
    const state = decisions.has(item) ? `✓ ${decisions.get(item).label}` : item.queue;
    const entry = button(() => show(item), item.specimen, element("small", {}, state));
    if (item === current) entry.setAttribute("aria-current", "true");
    return element("li", {}, entry);
  }));
  byId("list").querySelector("[aria-current]")?.scrollIntoView({ block: "center" });
}

function show(item) {
  current = item;
  const shown = item.originals.length;
  const facts = [`Specimen ${item.place + 1} of ${cases.length}${item.sample && `, in the sample ${item.sample}`}.`];
  if (shown < item.views) facts.push(`These are ${shown} of its ${item.views} views.`);
  byId("specimen").textContent = item.specimen;
  byId("queue").textContent = item.queue;
  byId("decision").textContent = decisions.has(item) ? `✓ ${decisions.get(item).label}` : "";
  byId("about").textContent = [...facts, item.note].join(" ");
  byId("views").style.setProperty("--across", shown === 4 ? 2 : Math.min(3, shown || 1));
  byId("views").replaceChildren(...item.originals.map((original, n) =>
    zoomable(pictures[item.firstPicture + n].textContent, `View ${n + 1}`, original)));
  byId("candidates").replaceChildren(...item.candidates.map(candidate));
  byId("progress").textContent = `${decisions.size} of ${cases.length} decided`;
  byId("save").classList.toggle("primary", decisions.size === cases.length);
  byId("accept").disabled = !item.candidates.length;
  byId("undo").disabled = !steps.length;
  byId("back").disabled = item.place === 0;
  byId("skip").disabled = item.place === cases.length - 1;
  byId("unkept").hidden = isKept;
  document.querySelector("main").scrollTop = 0;
  showList();
}

function nextUndecided(start) {
  const isOpen = (item) => !decisions.has(item);
  return cases.slice(start).find(isOpen) ?? cases.find(isOpen);
}

function offer(name) {
  if (knownNames.has(name.toLowerCase())) return;
  knownNames.set(name.toLowerCase(), name);
  byId("names").append(element("option", { value: name }));
}

function give(name) {
  decide(current, name, byId("person").value.trim());
  const isNew = !knownNames.has(name.toLowerCase());
  offer(name);
  const next = nextUndecided(current.place);
  byId("last").textContent = `${current.specimen} is ${name}${isNew ? ", which is a new name" : ""}.`
    + (next ? "" : " All are decided: save the corrections.");
  isSaved = false;
  show(next ?? current);
}

const actions = {
  accept: () => current.candidates.length && give(current.candidates[0][0]),
  debris: () => give("debris"),
  back: () => show(cases[current.place - 1] ?? current),
  skip: () => show(cases[current.place + 1] ?? current),
  undo() {
    if (!steps.length) return;
    show(undoDecision());
    byId("last").textContent = `The last decision on ${current.specimen} is undone.`;
    isSaved = false;
  },
  save() {
    const file = new Blob([correctionsCsv(byId("person").value.trim())], { type: "text/csv" });
    element("a", { href: URL.createObjectURL(file), download: payload.file }).click();
    byId("last").textContent = `Decisions saved as ${payload.file}: ${decisions.size}.`;
    isSaved = true;
  },
};
const keys = {
  enter: actions.accept, d: actions.debris, u: actions.undo, s: actions.save,
  arrowleft: actions.back, arrowright: actions.skip, n: () => byId("name").focus(),
};
for (const n of [0, 1, 2]) keys[n + 1] = () => current.candidates[n] && give(current.candidates[n][0]);
for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);

// After a click, Enter must accept the specimen and not press the same button again.
document.addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur(), true);
document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.target.matches("input")) {
    if (key === "escape" || (key === "enter" && event.target.id !== "name")) event.target.blur();
    return;
  }
  const isCommand = event.ctrlKey || event.metaKey || event.altKey;
  const action = isCommand ? { z: actions.undo, s: actions.save }[key] : keys[key];
  if (!action || byId("zoom").open || (key === "enter" && event.target.matches("button"))) return;
  event.preventDefault();
  // A key that is held down must not decide specimens unseen.
  if (!event.repeat || key.startsWith("arrow")) action();
});
byId("naming").addEventListener("submit", (event) => {
  event.preventDefault();
  const typed = byId("name").value.replace(/[\s\x00-\x1f]+/g, " ").trim();
  byId("name").value = "";
  byId("name").blur();
  if (typed) give(knownNames.get(typed.toLowerCase()) ?? typed);
});
byId("find").addEventListener("input", showList);
byId("person").addEventListener("input", () => keep("person", byId("person").value));
byId("zoom").querySelector("img").addEventListener("click", () => byId("zoom").close());
addEventListener("storage", () => {
  recallDecisions();
  show(current);
});
addEventListener("beforeunload", (event) => isKept || isSaved || event.preventDefault());

recallDecisions();
byId("person").value = recall("person") ?? "";
for (const name of [...payload.names, "debris"]) offer(name);
for (const { label } of decisions.values()) offer(label);
show(nextUndecided(0) ?? current);
