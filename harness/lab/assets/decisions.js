// The decisions on a batch. Each specimen's are an entry in the browser, so two tabs lose nothing.
const payload = JSON.parse(document.getElementById("payload").textContent);
const cases = payload.cases;
const specimens = [...cases, ...payload.others];
const PREFIX = "harness review ";
const COLUMNS = {
  label: "label", determined_by: "by", determined_on: "on", queue: "queue", determined_at: "at",
  drawn: "drawn", picture: "picture",
};
let isKept = true;
let journal = [];

function recall(storage, key) {
  try {
    return JSON.parse(window[storage].getItem(PREFIX + key));
  } catch {
    isKept = false;
    return null;
  }
}

function keep(storage, key, value) {
  try {
    window[storage].setItem(PREFIX + key, JSON.stringify(value));
  } catch {
    isKept = false;
  }
}

const thisTab = recall("sessionStorage", "tab") ?? Math.random();
keep("sessionStorage", "tab", thisTab);

for (const dish of payload.dishes) dish.animals = [];
for (const item of specimens.filter((own) => own.box)) {
  item.dish = payload.dishes[item.dish];
  item.dish.animals.push(item);
}

// An animal that a person adds is named by its dish and its box, which the report reads back.
function addedAnimal(dish, box) {
  const [x, y, width, height] = box;
  const specimen = `${dish.name}#${width}x${height}+${x}+${y}`;
  let item = dish.animals.find((own) => own.specimen === specimen);
  if (item) return item;
  item = { key: `${dish.key} ${box}`, sample: dish.sample, specimen, picture: dish.picture, queue: "added", candidates: [], dish, box };
  item.log = recall("localStorage", item.key) ?? [];
  specimens.push(item);
  dish.animals.push(item);
  const kept = recall("localStorage", `${dish.key} added`) ?? [];
  if (!kept.some((own) => `${own}` === `${box}`)) keep("localStorage", `${dish.key} added`, [...kept, box]);
  return item;
}

function addedBy(record) {
  const [, name, ...numbers] = record.specimen.match(/^(.+)#(\d+)x(\d+)\+(\d+)\+(\d+)$/) ?? [];
  const dishes = name ? payload.dishes.filter((dish) => (record.picture ? dish.picture === record.picture : dish.name === name)) : [];
  const [width, height, x, y] = numbers.map(Number);
  const dish = dishes.find((own) => own.name === name) ?? dishes[0];
  return dish && addedAnimal(dish, [x, y, width, height]);
}

function recallDecisions() {
  for (const dish of payload.dishes) {
    for (const box of recall("localStorage", `${dish.key} added`) ?? []) addedAnimal(dish, box);
  }
  for (const item of specimens) item.log = [recall("localStorage", item.key) ?? item.log ?? []].flat();
}

function rewrite(item, log) {
  const when = (decision) => (decision.at ? Date.parse(decision.at) : Date.parse(decision.on) || 0);
  journal.push([item, item.log]);
  item.log = log.toSorted((one, other) => when(one) - when(other));
  keep("localStorage", item.key, item.log);
}

function amend(item, decision, changes) {
  rewrite(item, item.log.map((own) => (own === decision ? { ...own, ...changes } : own)));
}

// Takes back all that has happened since the journal was emptied.
function rollBack() {
  for (const [item, log] of journal.toReversed()) rewrite(item, log);
}

// One that is undone stays in the log, so that loading an earlier file does not bring it back.
const decisionsOf = (item) => item.log.filter((decision) => !decision.isUndone);
const standing = (item) => decisionsOf(item).at(-1);

// One step may decide many specimens. It supersedes whatever they have, even if a clock is wrong.
function decide(items, labelOf, by) {
  const times = items.flatMap((item) => item.log).map((decision) => Date.parse(decision.at) + 1 || 0);
  const now = new Date(times.reduce((one, other) => Math.max(one, other), Date.now()));
  const on = new Date(now - now.getTimezoneOffset() * 60000).toISOString().slice(0, 10);
  const shared = { by, on, at: now.toISOString(), drawn: payload.drawn, tab: thisTab };
  const isNew = (item) => standing(item)?.label !== labelOf(item) || standing(item).by !== by;
  for (const item of items.filter(isNew)) {
    rewrite(item, [...item.log, { ...shared, label: labelOf(item), queue: item.queue, picture: item.picture }]);
  }
}

function madeHere(by, items) {
  const isOwn = (decision) => decision.by === by && !decision.isLoaded;
  return items.flatMap((item) => decisionsOf(item).filter(isOwn).map((decision) => ({ item, decision })));
}

const isOnPage = (item) => Boolean(item.shown) || (item.dish?.number ?? null) !== null;

function undoLastStep(by) {
  const own = madeHere(by, specimens.filter(isOnPage));
  const last = own.reduce((at, { decision }) => (decision.at > at ? decision.at : at), "");
  const step = own.filter(({ decision }) => (decision.at ?? "") === last).slice(last ? 0 : -1);
  for (const { item, decision } of step) amend(item, decision, { isUndone: true });
  return step.map(({ item }) => item);
}

// Those of an earlier tab may be another person's.
const unsigned = () => madeHere("", specimens).filter(({ decision }) => decision.tab === thisTab);

// An apostrophe keeps a spreadsheet from running a name as a formula. The harness takes it off.
function csvCell(value) {
  return `"${String(value ?? "").replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"`;
}

// A decision that was saved and then undone is withdrawn by a row with its time and no label.
function correctionsCsv() {
  const isTold = (decision) => !decision.isUndone || decision.isSaved;
  const rows = specimens.flatMap((item) => item.log.filter(isTold).map((decision) => {
    if (!decision.isSaved) amend(item, decision, { isSaved: true });
    const told = decision.isUndone ? { ...decision, label: "" } : decision;
    return [item.sample, item.specimen, ...Object.values(COLUMNS).map((field) => told[field])].map(csvCell).join(",");
  }));
  return [["sample", "specimen", ...Object.keys(COLUMNS)].join(","), ...rows, ""].join("\n");
}

function csvRecords(text) {
  const separator = text.match(/[,;\t]/)?.[0] ?? ",";
  const cell = new RegExp(`(?:"((?:[^"]|"")*)"|([^${separator}\\r\\n]*))(${separator}|[\\r\\n]+|$)`, "gy");
  const rows = [[]];
  for (const [, quoted, plain, end] of text.matchAll(cell)) {
    rows.at(-1).push((quoted?.replaceAll('""', '"') ?? plain).replace(/^'(?=\s*[=+\-@])/, "").trim());
    if (end !== separator) rows.push([]);
  }
  const [header, ...body] = rows;
  return body.map((row) => Object.fromEntries(header.map((name, n) => [name.toLowerCase(), row[n] ?? ""])));
}

// Adds a saved file's decisions, or none if any is about another batch. Returns how many it has.
function loadCorrections(text) {
  if (text.includes("\ufffd")) throw new Error("It is not UTF-8. Save it as CSV UTF-8.");
  const records = csvRecords(text).filter((record) => record.specimen && (record.label || record.determined_at));
  const isOurs = (column) => column in COLUMNS || ["sample", "specimen", "stands", ""].includes(column);
  if (!records.length || !Object.keys(records[0]).every(isOurs)) {
    throw new Error("It has other columns than this page saves. Give it to the report as it is.");
  }
  const [byId, byPicture] = ["specimen", "picture"].map((field) => Map.groupBy(specimens, (item) => item[field]));
  const placed = records.map((record) => {
    const namesakes = (byId.get(record.specimen) ?? []).filter((item) => !record.sample || item.sample === record.sample);
    const shown = record.picture ? byPicture.get(record.picture) ?? [] : namesakes;
    const added = addedBy(record);
    const found = added ? [added] : shown.length > 1 ? shown.filter((item) => namesakes.includes(item)) : shown;
    if (found.length !== 1) throw new Error(`Its specimen ${record.specimen} is not one of this batch.`);
    const fields = Object.entries(COLUMNS).map(([column, field]) => [field, record[column] ?? ""]);
    return [found[0], { ...Object.fromEntries(fields), isLoaded: true, isSaved: true, isUndone: !record.label }];
  });
  for (const [item, decision] of placed) {
    const isSame = (own) => (decision.at ? own.at === decision.at : own.label === decision.label && own.by === decision.by);
    const same = item.log.find(isSame);
    if (same) amend(item, same, { by: same.by || decision.by, isUndone: same.isUndone || decision.isUndone, isSaved: true });
    else rewrite(item, [...item.log, decision]);
  }
  return placed.length;
}
