// The address holds what is shown: #board-ID or #run-ID, and then ?filter=...&metric=...&ties&metrics&sort=...&with=ID&in=BOARD.
const lost = document.getElementById("lost");
const toolbar = document.querySelector(".toolbar");
let view = { place: "", run: "", rival: "", orders: new Map() };
let isTyping = false;
let openingLink = null;

function address({ place, run, rival, orders }) {
  const query = [
    search?.value && `filter=${encodeURIComponent(search.value)}`,
    metricChoice?.value && `metric=${metricChoice.value}`,
    ...Object.keys(boxes).filter((name) => boxes[name]?.checked),
    ...[...orders].map(([card, order]) => `sort=${card}:${order}`),
    run && rival && `with=${rival}`,
    run && place && `in=${place}`,
  ].filter(Boolean).join("&");
  return `#${run ? `run-${run}` : place}${query && `?${query}`}`;
}

function go(changes, state = null) {
  history.pushState(state, "", address({ ...view, ...changes }));
  followAddress();
}

// For a change that Back should not have to undo.
function amend(changes) {
  view = { ...view, ...changes };
  history.replaceState(history.state, "", address(view));
}

function followAddress() {
  const [, target, query] = location.hash.match(/^#?([^?]*)\??(.*)/);
  const asked = new URLSearchParams(query);
  const run = target.startsWith("run-") ? target.slice("run-".length) : "";
  const [before, place] = [view.place, run ? asked.get("in") ?? "" : target];
  const found = run ? runsStartingWith(run) : [];
  const [board, shown] = found.length === 1 ? found[0] : [];
  const rivals = asked.get("with") && shown?.ranked ? runsStartingWith(asked.get("with")) : [];
  const rival = rivals.find(([its, other]) => its === board && other.ranked)?.[1];
  const orders = new Map(asked.getAll("sort").map((text) => text.split(":")).filter(([id]) => sortable.has(id)));
  const card = cards.find(({ id }) => id === place);
  view = { place, run: shown ? run : "", rival: rival?.id ?? "", orders };
  isTyping = false;
  if (filters) {
    metricChoice.value = [...metricChoice.options].find(({ value }) => value === asked.get("metric"))?.value ?? "";
    rankBy(metricChoice.value);
  }
  for (const id of sortable.keys()) sortCard(id, Number(orders.get(id)));
  if (filters) {
    search.value = asked.get("filter") ?? "";
    for (const [name, box] of Object.entries(boxes)) box.checked = asked.has(name);
    applyFilters();
  }
  lost.textContent = run && !found.length ? `No run on this page has an id that starts with ${run}.`
    : found.length > 1 ? `Several runs have an id that starts with ${run}. Give more of it.`
    : place && !card ? `This page has no ${place}. Choose a board above.` : "";
  lost.hidden = !lost.textContent;
  if (!lost.hidden) lost.scrollIntoView();
  else if (place !== before) (card ?? root).scrollIntoView();
  markPlace();
  if (shown) showRun(board, shown, rival, run);
  else dialog.close();
}

function markPlace() {
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${view.place}` || null;
}

function barHeight() {
  return toolbar && getComputedStyle(toolbar).position === "sticky" ? toolbar.offsetHeight : 0;
}

// The card that crosses a line a little under the bar. The last ones may be too short to reach it.
function cardInView() {
  const top = (card) => card.getBoundingClientRect().top;
  const [bar, asked] = [barHeight(), cards.find(({ id }) => id === view.place)];
  const isAtEnd = scrollY + innerHeight >= root.scrollHeight - 2;
  if (asked && top(asked) >= bar - 2 && top(asked) < (isAtEnd ? innerHeight : bar + 20)) return asked;
  if (scrollY === 0) return undefined;
  return isAtEnd ? cards.at(-1) : cards.findLast((card) => top(card) <= bar + (innerHeight - bar) / 4);
}

function followScrolling() {
  if (dialog.open || !lost.hidden) return;
  const place = cardInView()?.id ?? "";
  if (place !== view.place) amend({ place });
  markPlace();
}

// Rows come and go above the reader, who should stay on the same card.
function filterInPlace() {
  const card = cardInView();
  const before = card?.getBoundingClientRect().top;
  applyFilters();
  if (!card) return;
  const { top, height } = card.getBoundingClientRect();
  const isStillInView = before + height > barHeight() + (innerHeight - barHeight()) / 4;
  if (isStillInView) scrollBy(0, top - before);
  else card.scrollIntoView();
}

function fitBar() {
  root.style.setProperty("--bar", `${barHeight()}px`);
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-run], nav a");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (link.dataset.run) {
    openingLink = link;
    go({ run: link.dataset.run, rival: link.dataset.rival ?? "" }, { isOpenedHere: true });
  } else {
    go({ place: link.hash.slice(1), run: "" });
    const card = document.getElementById(view.place);
    card.focus({ preventScroll: true });
    card.scrollIntoView();
  }
});
// Closing a run undoes the step that opened it, so that Back does not open it again.
dialog.addEventListener("close", () => {
  if (!view.run || dialog.open) return;
  if (history.state?.isOpenedHere) {
    // The browser moves the focus as it goes back.
    addEventListener("hashchange", () => openingLink?.focus({ preventScroll: true }), { once: true });
    history.back();
  } else amend({ run: "" });
});
dialog.addEventListener("change", (event) => {
  amend({ rival: event.target.value });
  followAddress();
});
document.querySelector("main").addEventListener("click", (event) => {
  const heading = event.target.closest("th[data-first] button")?.parentElement;
  if (!heading) return;
  const [{ id }, order] = [heading.closest("section"), nextOrder(heading)];
  sortCard(id, order);
  amend({ orders: new Map([...view.orders, [id, order]]) });
});
filters?.addEventListener("submit", (event) => event.preventDefault());
// One word is one step back, and not one for each letter.
filters?.addEventListener("input", (event) => {
  if (event.target === metricChoice) {
    // A board that is ranked anew shows that order, whatever it was sorted by.
    view.orders = new Map([...view.orders].filter(([id]) => !sections.some((section) => section.id === id)));
    rankBy(metricChoice.value);
    for (const { id } of sections) sortCard(id, NaN);
  }
  history[isTyping && event.target === search ? "replaceState" : "pushState"](null, "", address(view));
  isTyping = event.target === search;
  filterInPlace();
});
addEventListener("resize", () => {
  fitBar();
  if (filters) applyFilters();
});
addEventListener("scroll", followScrolling, { passive: true });
addEventListener("popstate", followAddress);
fitBar();
followAddress();
