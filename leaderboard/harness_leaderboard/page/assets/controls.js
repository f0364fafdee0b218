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
