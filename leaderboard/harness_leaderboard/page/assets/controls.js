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

function applyFilters() {
  const words = document.getElementById("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const onlyTied = document.getElementById("only-tied").checked;
  root.classList.toggle("all-metrics", document.getElementById("all-metrics").checked);
  const [methods, shown] = [new Set(), new Set()];
  for (const board of sections) {
    const title = board.querySelector("h2").textContent;
    const rows = [...board.querySelector("tbody").rows];
    for (const row of rows) {
      const text = `${title} ${row.dataset.id} ${row.querySelector(".method").textContent}`.toLowerCase();
      row.hidden = (onlyTied && !row.classList.contains("tied")) || !words.every((word) => text.includes(word));
      if (row.hidden) continue;
      methods.add(row.dataset.method);
      shown.add(row.dataset.id);
    }
    const empty = rows.every((row) => row.hidden);
    board.querySelector(".no-match").hidden = !empty;
    board.querySelector(".below").hidden = board.querySelector(".scroller").hidden = empty;
  }
  for (const row of document.querySelectorAll(".overview tbody tr")) row.hidden = !methods.has(row.dataset.method);
  const total = boards.reduce((sum, board) => sum + board.runs.length, 0);
  document.getElementById("shown").textContent = shown.size < total ? `${shown.size} of ${total} runs` : "";
  sections.forEach((board, n) =>
    drawPlot(board.querySelector(".plot"), boards[n], boards[n].runs.filter((run) => shown.has(run.id))));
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
  applyFilters();
}
showLinkedRun();
