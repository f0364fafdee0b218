// Everything from the store enters the page as a text node or an attribute, never as markup.
const { boards, overall } = JSON.parse(document.getElementById("payload").textContent);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(2)) if (child) element.append(child);
  return element;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function button(text, onClick) {
  const element = html("button", { type: "button" }, text);
  element.addEventListener("click", () => onClick(element));
  return element;
}

function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}
// Score against time, with the runs that nothing faster beats.
const TIME_TICKS = [
  [0.1, "0.1 s"], [0.3, "0.3 s"], [1, "1 s"], [3, "3 s"], [10, "10 s"], [30, "30 s"], [60, "1 min"],
  [120, "2 min"], [300, "5 min"], [600, "10 min"], [1800, "30 min"], [3600, "1 h"], [10800, "3 h"],
  [36000, "10 h"], [360000, "100 h"],
];
const MOST_LABELS = 40;

// The axes and the frontier are those of the whole board, whichever runs are `shown`.
function drawPlot(figure, board, shown) {
  const [low, high] = [board.ticks[0], board.ticks.at(-1)];
  const all = board.runs.filter((run) => run.ranked && run.seconds !== null && run.score >= low && run.score <= high);
  const ranked = board.runs.filter((run) => run.ranked && shown.has(run.id));
  const timed = ranked.filter((run) => run.seconds !== null);
  const drawn = timed.filter((run) => all.includes(run));
  const side = timed.some((run) => run.score > high) ? "above" : "below";
  const leftOut = [[ranked.length - timed.length, "not timed"], [timed.length - drawn.length, `${side} the scale`]]
    .filter(([count]) => count).map(([count, why]) => `${count} ${why}`).join(", ");
  figure.querySelector(".note").textContent =
    leftOut ? `Not drawn: ${leftOut}.` : drawn.length ? "" : "No ranked run to draw.";
  figure.querySelector("figcaption").textContent = `${board.metric} against time`;
  const holder = figure.querySelector("div");
  holder.replaceChildren();
  if (!drawn.length) return;

  const width = holder.clientWidth;
  const area = { left: 30, right: width - 8, top: 14, bottom: clamp(width * 0.4, 230, 290) };
  const logTime = (seconds) => Math.log10(Math.max(seconds, 0.1));
  const logs = all.map((run) => logTime(run.seconds));
  const [first, last] = [Math.min(...logs) - 0.25, Math.max(...logs) + 0.3];
  const x = (seconds) => area.left + ((logTime(seconds) - first) / (last - first)) * (area.right - area.left);
  const y = (score) => area.bottom - ((clamp(score, low, high) - low) / (high - low)) * (area.bottom - area.top);

  const leaders = board.frontier.flatMap((id) => all.find((run) => run.id === id) ?? []);
  const steps = leaders.map((run, n) => `${n ? "H" : "M"}${x(run.seconds)}${n ? "V" : " "}${y(run.score)}`);
  const taken = drawn.map((run) => ({ x: x(run.seconds) - 6, y: y(run.score) - 6, width: 12, height: 12 }));
  const points = [...new Set([...leaders, ...drawn])].filter((run) => shown.has(run.id)).map((run, n) => {
    const [cx, cy] = [x(run.seconds), y(run.score)];
    const twin = n < MOST_LABELS && drawn.some((other) => other !== run && other.label === run.label);
    const name = twin ? `${run.label} (${run.protocol})` : run.label;
    const classes = `point${run.tied ? " tied" : ""}${leaders.includes(run) ? " on-frontier" : ""}`;
    const link = run.ids && { href: `#run-${run.id}`, "data-run": run.id, tabindex: -1 };
    return svg(link ? "a" : "g", { ...link, class: classes },
      svg("title", {}, `${name}: ${run.text} in ${run.time}`),
      svg("circle", { cx, cy, r: 4.5 }),
      n < MOST_LABELS && placeLabel(name, cx, cy, area, taken));
  });
  const summary = `${board.metric} against time. On the frontier: ${leaders.map((run) => run.label).join(", ")}.`;
  holder.append(svg("svg", { width, height: area.bottom + 24, role: "img", "aria-label": summary },
    gridLines(board.ticks, area, x, y),
    drawn.map((run) => run.interval && svg("path", {
      class: "range", d: `M${x(run.seconds)} ${y(run.interval[0])}V${y(run.interval[1])}`,
    })),
    leaders.length > 0 && svg("path", { class: "frontier", d: `${steps.join("")}H${area.right}` }),
    points));
}

function gridLines(scores, area, x, y) {
  const lines = scores.map((score) => [
    svg("path", { class: "grid", d: `M${area.left} ${y(score)}H${area.right}` }),
    svg("text", { x: area.left - 6, y: y(score) + 4, "text-anchor": "end" }, String(score)),
  ]);
  let free = area.left;
  for (const [seconds, name] of TIME_TICKS) {
    if (x(seconds) < free || x(seconds) > area.right - 14) continue;
    free = x(seconds) + 50;
    lines.push([
      svg("path", { class: "grid", d: `M${x(seconds)} ${area.top}V${area.bottom}` }),
      svg("text", { x: x(seconds), y: area.bottom + 18, "text-anchor": "middle" }, name),
    ]);
  }
  return lines;
}

// A label that has no free place beside its point is left to the tooltip.
function placeLabel(name, cx, cy, area, taken) {
  const [width, height] = [name.length * 6.3, 12];
  const places = [
    [7, -15, "start"], [7, 3, "start"], [-7, -15, "end"], [-7, 3, "end"], [8, -6, "start"], [-8, -6, "end"],
    [0, -20, "middle"], [0, 8, "middle"],
  ];
  for (const [dx, dy, anchor] of places) {
    const box = { x: cx + dx - { start: 0, middle: width / 2, end: width }[anchor], y: cy + dy, width, height };
    const meets = (other) => box.x < other.x + other.width && other.x < box.x + width
      && box.y < other.y + other.height && other.y < box.y + height;
    if (box.x < area.left || box.x + width > area.right || box.y < 0 || taken.some(meets)) continue;
    taken.push(box);
    return svg("text", { x: cx + dx, y: box.y + 10, "text-anchor": anchor }, name);
  }
  return null;
}
// A confusion matrix. With many classes it starts as a whole picture, and zooms in to the names.
const LEGIBLE_CELL = 13;
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

function readConfusion(classes, flat) {
  const [counts, tests, cells] = [new Map(), classes.map(() => 0), []];
  for (let n = 0; n < flat.length; n += 3) {
    const [truth, predicted, count] = flat.slice(n, n + 3);
    cells.push([truth, predicted, count]);
    counts.set(truth * classes.length + predicted, count);
    tests[truth] += count;
  }
  return { classes, cells, tests, count: (truth, predicted) => counts.get(truth * classes.length + predicted) ?? 0 };
}

function drawMatrix(section, confusion) {
  const size = confusion.classes.length;
  const width = section.clientWidth;
  const fitting = Math.min(Math.floor((width - Math.min(120, innerWidth * 0.22) - 8) / size), 44);
  const readout = html("output", { class: "readout", "aria-live": "polite" },
    "Point at a cell, or use the arrow keys.");
  const crowded = fitting < LEGIBLE_CELL;
  let grid = crowded
    ? matrixGrid(confusion, width / size, false, readout) : matrixGrid(confusion, fitting, true, readout);
  const zoom = button("Show names", () => {
    const labelled = zoom.ariaPressed !== "true";
    zoom.ariaPressed = labelled;
    const next = matrixGrid(confusion, labelled ? 18 : width / size, labelled, readout);
    grid.replaceWith(next);
    grid = next;
  });
  zoom.ariaPressed = false;
  section.append(
    html("div", { class: "with-button" }, html("h3", {}, "Confusion matrix"), crowded && zoom),
    grid,
    readout,
    html("p", { class: "note" },
      "Rows are true classes and columns are answers, summed over folds. Shade is the share of the row."));
}

// A name that starts as another does is split near where they differ, so that its start is cut first.
function tellingParts(names) {
  const [SHOWN_ANYWAY, CONTEXT] = [10, 6];
  const sorted = [...names].sort();
  return names.map((name) => {
    const letters = [...name];
    const alike = ([...other]) => {
      const first = letters.findIndex((letter, n) => letter !== other[n]);
      return first < 0 ? letters.length : first;
    };
    const place = sorted.indexOf(name);
    const shared = Math.max(alike(sorted[place - 1] ?? ""), alike(sorted[place + 1] ?? ""));
    if (shared < SHOWN_ANYWAY) return [name];
    const cut = Math.max(letters.lastIndexOf(" ", shared - 1), shared - CONTEXT);
    return [letters.slice(0, cut).join(""), letters.slice(cut).join("")];
  });
}

function matrixGrid(confusion, cell, labelled, readout) {
  const { classes, tests } = confusion;
  const side = cell * classes.length;
  const gap = cell >= LEGIBLE_CELL ? 1 : 0;
  const squares = confusion.cells.map(([truth, predicted, count]) => {
    const shade = 0.15 + 0.85 * Math.sqrt(count / tests[truth]);
    const [x, y] = [predicted * cell, truth * cell];
    const fits = String(count).length * 6.5 + 3 <= cell && cell >= 16;
    // Neither ink is readable on the middle shades, so a cell with a number skips them.
    const opacity = !fits ? shade : shade > 0.65 ? Math.max(shade, 0.9) : Math.min(shade, 0.45);
    return [
      svg("rect", {
        class: truth === predicted ? "right" : "wrong", x, y, width: cell - gap, height: cell - gap, opacity,
      }),
      fits && svg("text", { x: x + cell / 2, y: y + cell / 2, class: shade > 0.65 ? "inverse" : "" }, String(count)),
    ];
  });
  const cursor = svg("rect", { class: "cursor", width: cell, height: cell, visibility: "hidden" });
  const picture = svg("svg",
    { width: side, height: side, tabindex: 0, role: "application", "aria-label": "Confusion matrix" },
    svg("rect", { class: "ground", width: side, height: side }), squares, cursor);

  let at = [0, 0];
  function moveTo(row, column) {
    at = [row, column].map((index) => clamp(index, 0, classes.length - 1));
    const [truth, predicted] = at;
    fill(cursor, { x: predicted * cell, y: truth * cell, visibility: "visible" }, []);
    const answer = truth === predicted ? "answered correctly" : `taken for ${classes[predicted]}`;
    readout.textContent = `${classes[truth]} ${answer}: ${confusion.count(truth, predicted)} of ${tests[truth]}`;
  }
  function point(event) {
    const box = picture.getBoundingClientRect();
    moveTo(Math.floor((event.clientY - box.top) / cell), Math.floor((event.clientX - box.left) / cell));
  }
  picture.addEventListener("pointermove", point);
  picture.addEventListener("pointerdown", point);
  picture.addEventListener("focus", () => moveTo(...at));
  picture.addEventListener("keydown", (event) => {
    const step = ARROWS[event.key];
    if (!step) return;
    event.preventDefault();
    const stride = event.shiftKey ? 10 : 1;
    moveTo(at[0] + step[0] * stride, at[1] + step[1] * stride);
    cursor.scrollIntoView({ block: "center", inline: "center" });
  });
  const parts = tellingParts(classes);
  const names = (kind) => html("div", { class: kind }, classes.map((name, n) =>
    html("span", { title: name }, parts[n].map((part) => html("i", {}, part)))));
  return html("div", { class: labelled ? "matrix" : "matrix unlabelled", style: `--cell:${cell}px` },
    html("div", { class: "corner" }), names("across"), names("down"), picture);
}
// How often answers are right, against their confidence. A dot's area is its share of the tests.
function reliability({ bins, note }) {
  const [side, left, top] = [170, 46, 16];
  const [x, y] = [(share) => left + side * share, (share) => top + side * (1 - share)];
  const all = bins.reduce((sum, { tests }) => sum + tests, 0);
  const percent = (share) => `${(100 * share).toFixed(0)}%`;
  const picture = svg("svg",
    { width: left + side + 20, height: top + side + 40, role: "img", "aria-label": "Accuracy against confidence" },
    [0, 0.5, 1].map((tick) => [
      svg("path", { class: "grid", d: `M${x(0)} ${y(tick)}H${x(1)}M${x(tick)} ${y(0)}V${y(1)}` }),
      svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, String(100 * tick)),
      svg("text", { x: x(tick), y: y(0) + 16, "text-anchor": "middle" }, String(100 * tick)),
    ]),
    svg("text", { x: x(0.5), y: y(0) + 34, "text-anchor": "middle" }, "Confidence, %"),
    svg("text", { transform: `translate(12 ${y(0.5)}) rotate(-90)`, "text-anchor": "middle" }, "Accuracy, %"),
    svg("path", { class: "frontier", d: `M${x(0)} ${y(0)}L${x(1)} ${y(1)}` }),
    svg("g", { class: "tied" }, bins.map(({ confidence, accuracy, tests }) =>
      svg("circle", { cx: x(confidence), cy: y(accuracy), r: 1 + 9 * Math.sqrt(tests / all) },
        svg("title", {}, `${tests} tests at about ${percent(confidence)}: ${percent(accuracy)} are right`)))));
  return html("div", { class: "plot reliability" }, picture,
    html("p", { class: "note" }, `${note} On the dashed line they are equal. A dot's area is its share of the tests.`));
}
