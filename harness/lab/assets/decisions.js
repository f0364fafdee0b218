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

function recallDecisions() {
  for (const item of specimens) item.log = [recall("localStorage", item.key) ?? item.log ?? []].flat();
}

function rewrite(item, log) {
  const when = (decision) => (decision.at ? Date.parse(decision.at) : Date.parse(decision.on) || 0);
  item.log = log.sort((one, other) => when(one) - when(other));
  keep("localStorage", item.key, item.log);
}

// One that is undone stays in the log, so that loading an earlier file does not bring it back.
const decisionsOf = (item) => item.log.filter((decision) => !decision.isUndone);
const standing = (item) => decisionsOf(item).at(-1);

// One step may decide many specimens. It supersedes whatever they have, even if a clock is wrong.
function decide(items, labelOf, by) {
  const times = items.flatMap((item) => item.log).map((decision) => Date.parse(decision.at) + 1 || 0);
  const now = new Date(times.reduce((one, other) => Math.max(one, other), Date.now()));
  const on = new Date(now - now.getTimezoneOffset() * 60000).toISOString().slice(0, 10);
  const shared = { by, on, at: now.toISOString(), drawn: payload.drawn };
  for (const item of items) {
    rewrite(item, [...item.log, { ...shared, label: labelOf(item), queue: item.queue, picture: item.picture }]);
  }
}

function madeHere(by, items) {
  const isOwn = (decision) => decision.by === by && !decision.isLoaded;
  return items.flatMap((item) => decisionsOf(item).filter(isOwn).map((decision) => ({ item, decision })));
}

function undoLastStep(by) {
  const own = madeHere(by, cases);
  const last = own.reduce((at, { decision }) => (decision.at > at ? decision.at : at), "");
  const step = own.filter(({ decision }) => (decision.at ?? "") === last).slice(last ? 0 : -1);
  for (const { item, decision } of step) {
    decision.isUndone = true;
    rewrite(item, item.log);
  }
  return step.map(({ item }) => item);
}

function signUnsigned(by) {
  for (const { item, decision } of madeHere("", specimens)) {
    decision.by = by;
    rewrite(item, item.log);
  }
}

// An apostrophe keeps a spreadsheet from running a name as a formula. The harness takes it off.
function csvCell(value) {
  return `"${String(value ?? "").replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"`;
}

function correctionsCsv() {
  const rows = specimens.flatMap((item) => decisionsOf(item).map((decision) => {
    const cells = Object.values(COLUMNS).map((field) => decision[field]);
    return [item.sample, item.specimen, ...cells].map(csvCell).join(",");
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
  const records = csvRecords(text).filter((record) => record.specimen && record.label);
  if (!records.length || "confidence" in records[0]) throw new Error("It is no file of corrections.");
  const [byId, byPicture] = ["specimen", "picture"].map((field) => Map.groupBy(specimens, (item) => item[field]));
  const placed = records.map((record) => {
    const namesakes = (byId.get(record.specimen) ?? []).filter((item) => !record.sample || item.sample === record.sample);
    const shown = record.picture ? byPicture.get(record.picture) ?? [] : namesakes;
    const found = shown.length > 1 ? shown.filter((item) => namesakes.includes(item)) : shown;
    if (found.length !== 1) throw new Error(`Its specimen ${record.specimen} is not one of this batch.`);
    const fields = Object.entries(COLUMNS).map(([column, field]) => [field, record[column] ?? ""]);
    return [found[0], { ...Object.fromEntries(fields), isLoaded: true }];
  });
  for (const [item, decision] of placed) {
    const isSame = (own) => own.label === decision.label && (decision.at ? own.at === decision.at : own.by === decision.by);
    if (!item.log.some(isSame)) rewrite(item, [...item.log, decision]);
  }
  return placed.length;
}
