// Sorting, filtering, the choice of metric and the theme.
const root = document.documentElement;
const cards = [...document.querySelectorAll("main > section[id]")];
const sections = [...document.querySelectorAll(".board")];
const filters = document.getElementById("filters");
const search = document.getElementById("search");
const boxes = { ties: document.getElementById("only-tied"), metrics: document.getElementById("all-metrics") };

const metricChoice = document.getElementById("metric");

const withRows = (table) => ({ table, rows: [...table.tBodies[0].rows] });
const sortable = new Map(cards.filter((card) => card.querySelector("th[data-first]")).map((card) =>
  [card.id, withRows(card.querySelector("table"))]));
// For each board, its table under each metric.
const tablesOf = sections.map((section) => new Map([
  [section.dataset.metric, sortable.get(section.id)],
  ...[...section.querySelectorAll("template")].map(({ dataset, content }) =>
    [dataset.metric, withRows(content.querySelector("table"))]),
]));

// A board that the metric does not apply to keeps its own, and says so.
function rankBy(metric) {
  sections.forEach((section, n) => {
    const [shown, wanted] = [sortable.get(section.id), tablesOf[n].get(metric) ?? tablesOf[n].get(section.dataset.metric)];
    if (wanted !== shown) shown.table.replaceWith(wanted.table);
    sortable.set(section.id, wanted);
    section.classList.toggle("ranked-anew", Object.hasOwn(boards[n].byOthers, metric));
    section.querySelector(".as-before").hidden = !metric || tablesOf[n].has(metric);
  });
  if (overall) document.querySelector("#overall .as-before").hidden = !metric;
}

function plotOf(board) {
  if (!Object.hasOwn(board.byOthers, metricChoice.value)) return board;
  const plot = board.byOthers[metricChoice.value];
  return { ...plot, runs: board.runs.map((run) => ({ ...run, ...plot.points[run.id] })) };
}

// `order` is a column's number, with a minus for descending. Without one, the rows stand as they came.
function sortCard(id, order) {
  const { table, rows } = sortable.get(id);
  const headings = [...table.tHead.rows[0].cells];
  const [column, isDescending] = [Math.abs(order) - 1, order < 0];
  const sorted = [...rows];
  for (const heading of headings) heading.removeAttribute("aria-sort");
  if (headings[column]?.dataset.first) {
    headings[column].ariaSort = isDescending ? "descending" : "ascending";
    sorted.sort((first, second) => compareCells(first.cells[column], second.cells[column], isDescending));
  } else if (headings[0].matches(".rank")) headings[0].ariaSort = "ascending";
  // Moving a row would take the focus from its link.
  if (sorted.some((row, n) => row !== table.tBodies[0].rows[n])) table.tBodies[0].append(...sorted);
}

// A row with nothing in the column stays at the bottom, whichever way it is sorted.
function compareCells(first, second, isDescending) {
  const [a, b] = [first.dataset.value, second.dataset.value];
  if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
  const order = first.tagName === "TH" ? a.localeCompare(b, "en", { numeric: true }) : a - b;
  return isDescending ? -order : order;
}

function nextOrder(heading) {
  const isDescending = heading.ariaSort ? heading.ariaSort === "ascending" : heading.dataset.first === "descending";
  return (heading.cellIndex + 1) * (isDescending ? -1 : 1);
}

// Case, hyphens and underscores do not count, as in the commands.
const plain = (text) => text.toLowerCase().replace(/[-_]/g, "");
const LEAST_ID = 4;
const datasetOf = (section) => plain(section.querySelector("h2").firstChild.textContent.trim());
const methodOf = (row) => plain(row.dataset.method.split(" ")[0]);
const methodNames = new Set([...document.querySelectorAll("[data-method]")].map(methodOf));
const datasetNames = new Set(sections.map(datasetOf));

// No row is two methods, datasets or runs, so any one of several will do. Other words must all match.
function readFilter() {
  const words = search.value.split(/\s+|,(?![^[]*\])/).filter(Boolean);
  const isIdOf = (word, run) => word.length >= LEAST_ID && run.ids.some((id) => id.startsWith(word));
  const kindOf = (word) => {
    const isPartOf = (names) => [...names].some((name) => name.includes(plain(word)));
    if (isPartOf(methodNames) || boards.some(({ runs }) => runs.some((run) => isIdOf(word, run)))) return "method";
    return isPartOf(datasetNames) ? "dataset" : `word ${word}`;
  };
  const groups = [...Map.groupBy(words, kindOf).values()];
  // The whole name of a method picks that one alone, and not the others whose names hold it.
  const matches = (word, text, method, run) => isIdOf(word, run)
    || (methodNames.has(plain(word)) ? method === plain(word) : text.includes(plain(word)));
  return (text, method, run) =>
    groups.every((group) => group.some((word) => matches(word, plain(text), method, run)));
}

function applyFilters() {
  boxes.metrics.disabled = metricChoice.value !== "";
  root.classList.toggle("all-metrics", boxes.metrics.checked && !boxes.metrics.disabled);
  const [passes, matching, shown] = [readFilter(), new Set(), new Set()];
  sections.forEach((section, n) => {
    const title = section.querySelector("h2").textContent;
    const rows = [...section.querySelector("tbody").rows];
    const runs = new Map(boards[n].runs.map((run) => [run.id, run]));
    for (const row of rows) {
      const { id, protocol } = row.dataset;
      const text = `${title} ${protocol} ${row.querySelector(".method").textContent}`;
      if (passes(text, methodOf(row), runs.get(id))) matching.add(id);
      row.hidden = !matching.has(id) || (boxes.ties.checked && !row.classList.contains("tied"));
      if (!row.hidden) shown.add(id);
    }
    const left = rows.filter((row) => !row.hidden).map((row) => runs.get(row.dataset.id));
    section.querySelector(".no-match").hidden = left.length > 0;
    section.querySelector(".below").hidden = section.querySelector(".scroller").hidden = !left.length;
    offerPair(section.querySelector(".pair"), left);
    drawPlot(section.querySelector(".plot"), plotOf(boards[n]), shown);
  });
  if (overall) filterOverall(filterOverview(matching));
  const total = boards.reduce((sum, board) => sum + board.runs.length, 0);
  document.getElementById("shown").textContent = shown.size < total ? `${shown.size} of ${total} rows` : "";
}

function offerPair(offer, runs) {
  offer.hidden = runs.length !== 2 || !runs.every((run) => run.ranked);
  if (offer.hidden) return;
  const [{ id: run }, { id: rival }] = runs;
  Object.assign(offer.firstChild.dataset, { run, rival });
  offer.firstChild.hash = `run-${run}?with=${rival}`;
}

// Returns the methods that have a matching run.
function filterOverview(matching) {
  const table = document.querySelector(".overview");
  const [filledColumns, methods] = [new Set(), new Set()];
  for (const row of table.tBodies[0].rows) {
    const cells = [...row.querySelectorAll("[data-run]")].map((link) => {
      const cell = link.parentElement;
      if (matching.has(link.dataset.run)) methods.add(row.dataset.method);
      const isKept = matching.has(link.dataset.run) && (!boxes.ties.checked || cell.matches(".tied"));
      cell.classList.toggle("filtered", !isKept);
      if (isKept) filledColumns.add(cell.cellIndex);
      return isKept;
    });
    row.hidden = !cells.includes(true);
  }
  for (const { cellIndex } of table.querySelectorAll("th.dataset")) {
    for (const row of table.rows) row.cells[cellIndex].hidden = !filledColumns.has(cellIndex);
  }
  return methods;
}

function filterOverall(methods) {
  const rows = [...document.querySelector(".standings tbody").rows];
  for (const row of rows) row.hidden = !methods.has(row.dataset.method) || (boxes.ties.checked && !row.matches(".tied"));
  const shown = new Set(rows.filter((row) => !row.hidden).map((row) => row.dataset.method));
  drawPlot(document.querySelector("#overall .plot"), overall, shown);
}

function setUpTheme() {
  const KEY = "harness theme";
  const toggle = document.getElementById("theme");
  const system = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : system.matches);
  const reflect = () => { toggle.ariaPressed = isDark(); };
  const withStorage = (use) => {
    try {
      use(localStorage);
    } catch {
      // A browser that is set to keep nothing forgets the theme.
    }
  };
  toggle.addEventListener("click", () => {
    root.dataset.theme = isDark() ? "light" : "dark";
    withStorage((storage) => storage.setItem(KEY, root.dataset.theme));
    reflect();
  });
  withStorage((storage) => { root.dataset.theme = storage.getItem(KEY) ?? ""; });
  system.addEventListener("change", reflect);
  reflect();
}

root.classList.add("live");
setUpTheme();
