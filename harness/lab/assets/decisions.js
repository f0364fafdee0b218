// The expert's decisions. Each has an entry of its own in the browser, so two tabs lose nothing.
const payload = JSON.parse(document.getElementById("payload").textContent);
const cases = payload.cases;
const PREFIX = "harness review ";
const decisions = new Map();
const steps = [];
let isKept = true;

function recall(key) {
  try {
    return JSON.parse(localStorage.getItem(PREFIX + key));
  } catch {
    isKept = false;
    return null;
  }
}

function keep(key, value) {
  try {
    if (value) localStorage.setItem(PREFIX + key, JSON.stringify(value));
    else localStorage.removeItem(PREFIX + key);
  } catch {
    isKept = false;
  }
}

function setDecision(item, decision) {
  if (decision) decisions.set(item, decision);
  else decisions.delete(item);
}

function recallDecisions() {
  for (const item of cases) setDecision(item, recall(item.key));
}

function decide(item, label, by) {
  const now = new Date();
  const on = new Date(now - now.getTimezoneOffset() * 60000).toISOString().slice(0, 10);
  steps.push([item, decisions.get(item)]);
  setDecision(item, { label, by, on });
  keep(item.key, decisions.get(item));
}

function undoDecision() {
  const [item, before] = steps.pop();
  setDecision(item, before);
  keep(item.key, before);
  return item;
}

// An apostrophe keeps a spreadsheet from running a name as a formula. The harness takes it off.
function csvCell(text) {
  return `"${text.replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"`;
}

function correctionsCsv(person) {
  const rows = cases.filter((item) => decisions.has(item)).map((item) => {
    const { label, by, on } = decisions.get(item);
    return [item.sample, item.specimen, label, by || person, on, item.queue].map(csvCell).join(",");
  });
  return ["sample,specimen,label,determined_by,determined_on,queue", ...rows, ""].join("\n");
}
