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
