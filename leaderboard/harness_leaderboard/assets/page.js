// One run's details, in a dialog.
const dialog = document.getElementById("details");

function section(title, ...children) {
  return html("section", {}, html("h3", {}, title), ...children);
}

function gridTable(rows, name) {
  const [headings, ...body] = rows;
  return headings && html("div", { class: "scroller", tabindex: 0, role: "group", "aria-label": name },
    html("table", {},
      html("thead", {}, html("tr", {}, headings.map((text) => html("th", { scope: "col" }, text)))),
      html("tbody", {}, body.map((row) => html("tr", {}, row.map((text) => html("td", {}, text)))))));
}

function metricTiles(run) {
  return html("dl", { class: "tiles" }, run.metrics.map(({ name, value, interval }) =>
    html("div", {}, html("dt", {}, name),
      html("dd", {}, value, interval && html("small", {}, `95% interval ${interval.replace("-", "–")}`)))));
}

function confusedPairs(board, run, confusion) {
  const picture = (number) => {
    const { path, source } = board.images[number];
    const frame = button(html("img", { src: source, alt: path, title: path }), () => {
      frame.ariaPressed = frame.ariaPressed !== "true";
      frame.scrollIntoView({ block: "nearest" });
    });
    frame.ariaPressed = false;
    return frame;
  };
  const pairs = run.confused.map(({ truth, predicted, times, images }) => html("li", {},
    html("p", {},
      html("span", {}, html("b", {}, board.classes[truth]), " taken for ", html("b", {}, board.classes[predicted])),
      html("small", {}, `${times} of ${confusion.tests[truth]}`)),
    images.length > 0 && html("div", { class: "pictures" }, images.map(picture))));
  return section("Most confused", pairs.length ? html("ul", { class: "pairs" }, pairs) : "No mistakes.");
}

function recalls({ classes, tests, count }) {
  const tested = classes
    .map((name, n) => ({ name, right: count(n, n), all: tests[n], recall: (100 * count(n, n)) / tests[n] }))
    .filter(({ all }) => all)
    .sort((a, b) => a.recall - b.recall);
  return section("Recall per class, lowest first", html("ul", { class: "recalls" },
    tested.map(({ name, right, all, recall }) => html("li", { title: `${right} of ${all}` },
      html("span", {}, name),
      html("span", { class: "meter", style: `--share:${recall}%` }),
      html("span", {}, recall.toFixed(1))))));
}

function repeatCommand(run) {
  const command = html("pre", { class: "command" }, run.command);
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(command);
    try {
      await navigator.clipboard.writeText(run.command);
      copy.textContent = "Copied";
    } catch {
      copy.textContent = "Selected";
    }
  });
  return section("Repeat it", html("div", { class: "with-button" }, command, copy),
    run.placeholders && html("p", { class: "note" }, run.placeholders));
}

function parameters(run) {
  const chips = run.params.map(([name, value, changed]) =>
    html("code", changed ? { class: "changed" } : {}, `${name}=${value}`));
  return section("Parameters", html("div", { class: "chips" }, chips),
    run.params.some(([, , changed]) => changed) && html("p", { class: "note" }, "Bold differs from the default."));
}

function showRun(board, run) {
  const confusion = readConfusion(board.classes, run.confusion);
  const scored = run.metrics.length > 0;
  const matrix = html("section");
  dialog.replaceChildren(
    html("header", {},
      html("div", {}, html("h2", { id: "details-title" }, run.label),
        html("p", { class: "quiet" }, `${board.title}; protocol ${run.protocol}`)),
      button("Close", () => dialog.close())),
    html("div", { class: "sheet" },
      html("div", {}, scored && metricTiles(run), run.remarks.map((text) => html("p", { class: "note" }, text))),
      run.errors.length > 0 && section("Errors", run.errors.map((text) => html("pre", {}, text))),
      scored && [html("div", { class: "halves" }, matrix, confusedPairs(board, run, confusion)), recalls(confusion)],
      run.calibration && section("Calibration", reliability(run.calibration)),
      repeatCommand(run),
      html("div", { class: "halves" },
        parameters(run),
        section("Provenance", html("dl", { class: "facts" },
          run.provenance.map(([name, text]) => [html("dt", {}, name), html("dd", {}, text)])))),
      scored && html("div", { class: "halves" },
        section("Folds", gridTable(run.folds, "Folds"), run.timesNote && html("p", { class: "note" }, run.timesNote)),
        run.stages.length > 0 && section("Stages", gridTable(run.stages, "Stages")))));
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  if (scored) drawMatrix(matrix, confusion);
}

function runsStartingWith(start) {
  const rows = boards.flatMap((board) => board.runs.map((run) => [board, run]));
  const exact = rows.filter(([, run]) => run.ids.includes(start));
  return exact.length ? exact : rows.filter(([, run]) => run.ids.some((id) => id.startsWith(start)));
}

// A selection that is dragged past the edge ends in a click on the backdrop, too.
let pressed = null;
dialog.addEventListener("pointerdown", (event) => { pressed = event.target; });
dialog.addEventListener("click", (event) => event.target === dialog && pressed === dialog && dialog.close());
// Sorting, filtering and the theme.
const root = document.documentElement;
const sections = [...document.querySelectorAll(".board")];
const filters = document.getElementById("filters");

// A row with nothing in the column stays at the bottom, whichever way it is sorted.
function sortBy(heading) {
  const table = heading.closest("table");
  const reversed = { ascending: "descending", descending: "ascending" };
  const direction = reversed[heading.ariaSort] ?? heading.dataset.first;
  for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
  heading.ariaSort = direction;
  const keyed = [...table.tBodies[0].rows].map((row) => [row.cells[heading.cellIndex], row]);
  keyed.sort(([first], [second]) => {
    const [a, b] = [first.dataset.value, second.dataset.value];
    if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
    const order = first.tagName === "TH" ? a.localeCompare(b, "en", { numeric: true }) : a - b;
    return direction === "ascending" ? order : -order;
  });
  table.tBodies[0].append(...keyed.map(([, row]) => row));
}

// Case, hyphens and underscores do not count, as in the commands.
const plain = (text) => text.toLowerCase().replace(/[-_]/g, "");
const LEAST_ID = 4;

function applyFilters() {
  const words = document.getElementById("search").value.split(/\s+/).filter(Boolean);
  const onlyTied = document.getElementById("only-tied").checked;
  root.classList.toggle("all-metrics", document.getElementById("all-metrics").checked);
  const shown = new Set();
  sections.forEach((section, n) => {
    const title = section.querySelector("h2").textContent;
    const rows = [...section.querySelector("tbody").rows];
    const ids = new Map(boards[n].runs.map((run) => [run.id, run.ids]));
    for (const row of rows) {
      const text = plain(`${title} ${row.dataset.protocol} ${row.querySelector(".method").textContent}`);
      const matches = (word) => text.includes(plain(word))
        || (word.length >= LEAST_ID && ids.get(row.dataset.id).some((id) => id.startsWith(word)));
      row.hidden = (onlyTied && !row.classList.contains("tied")) || !words.every(matches);
      if (!row.hidden) shown.add(row.dataset.id);
    }
    const empty = rows.every((row) => row.hidden);
    section.querySelector(".no-match").hidden = !empty;
    section.querySelector(".below").hidden = section.querySelector(".scroller").hidden = empty;
    drawPlot(section.querySelector(".plot"), boards[n], shown);
  });
  filterOverview(shown);
  const total = boards.reduce((sum, board) => sum + board.runs.length, 0);
  document.getElementById("shown").textContent = shown.size < total ? `${shown.size} of ${total} rows` : "";
}

function filterOverview(shown) {
  const table = document.querySelector(".overview");
  if (!table) return;
  const filledColumns = new Set();
  for (const row of table.tBodies[0].rows) {
    const links = [...row.querySelectorAll("[data-run]")];
    const kept = links.filter((link) => shown.has(link.dataset.run));
    for (const link of links) link.parentElement.classList.toggle("filtered", !kept.includes(link));
    for (const link of kept) filledColumns.add(link.parentElement.cellIndex);
    row.hidden = !kept.length;
  }
  for (const row of table.rows) {
    sections.forEach((_, n) => { row.cells[n + 1].hidden = !filledColumns.has(n + 1); });
  }
}

function setUpTheme() {
  const toggle = document.getElementById("theme");
  const system = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : system.matches);
  const reflect = () => { toggle.ariaPressed = isDark(); };
  toggle.addEventListener("click", () => {
    root.dataset.theme = isDark() ? "light" : "dark";
    reflect();
  });
  system.addEventListener("change", reflect);
  reflect();
}

root.classList.add("live");
setUpTheme();
for (const heading of document.querySelectorAll("th[data-first]")) {
  heading.querySelector("button").addEventListener("click", () => sortBy(heading));
}
for (const heading of document.querySelectorAll("th.rank")) heading.ariaSort = "ascending";
if (filters) {
  filters.addEventListener("input", applyFilters);
  filters.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("resize", applyFilters);
}
// The address holds what is shown: #board-ID or #run-ID, and then ?filter=...&ties&metrics&in=BOARD.
const boxes = { ties: document.getElementById("only-tied"), metrics: document.getElementById("all-metrics") };
const search = document.getElementById("search");
const lost = document.getElementById("lost");
let view = { place: "", run: "" };
let isTyping = false;

function address({ place, run }) {
  const query = [
    search?.value && `filter=${encodeURIComponent(search.value)}`,
    ...Object.keys(boxes).filter((name) => boxes[name]?.checked),
    run && place && `in=${place}`,
  ].filter(Boolean).join("&");
  return `#${run ? `run-${run}` : place}${query && `?${query}`}`;
}

function go(changes) {
  history.pushState(null, "", address({ ...view, ...changes }));
  followAddress();
}

function followAddress() {
  const [, target, query] = location.hash.match(/^#?([^?]*)\??(.*)/);
  const asked = new URLSearchParams(query);
  const run = target.startsWith("run-") ? target.slice("run-".length) : "";
  const [before, place] = [view.place, run ? asked.get("in") ?? "" : target];
  const found = run ? runsStartingWith(run) : [];
  const section = [...document.querySelectorAll("main > section")].find(({ id }) => id === place);
  view = { place, run: found.length === 1 ? run : "" };
  isTyping = false;
  if (filters) {
    search.value = asked.get("filter") ?? "";
    for (const [name, box] of Object.entries(boxes)) box.checked = asked.has(name);
    applyFilters();
  }
  lost.textContent = run && !found.length ? `No run on this page has an id that starts with ${run}.`
    : found.length > 1 ? `Several runs have an id that starts with ${run}. Give more of it.`
    : place && !section ? `This page has no ${place}. Choose a board above.` : "";
  lost.hidden = !lost.textContent;
  if (!lost.hidden) lost.scrollIntoView();
  else if (place !== before) (section ?? root).scrollIntoView();
  if (view.run) showRun(...found[0]);
  else dialog.close();
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-run], nav a");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (link.dataset.run) go({ run: link.dataset.run });
  else {
    go({ place: link.hash.slice(1), run: "" });
    document.getElementById(view.place).scrollIntoView();
  }
});
dialog.addEventListener("close", () => view.run && !dialog.open && go({ run: "" }));
// One word is one step back, and not one for each letter.
filters?.addEventListener("input", (event) => {
  history[isTyping && event.target === search ? "replaceState" : "pushState"](null, "", address(view));
  isTyping = event.target === search;
});
addEventListener("popstate", followAddress);
followAddress();
