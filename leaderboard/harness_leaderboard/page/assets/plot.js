// Score against time, with the runs that nothing faster beats.
const TIME_TICKS = [
  [0.1, "0.1 s"], [0.3, "0.3 s"], [1, "1 s"], [3, "3 s"], [10, "10 s"], [30, "30 s"], [60, "1 min"],
  [120, "2 min"], [300, "5 min"], [600, "10 min"], [1800, "30 min"], [3600, "1 h"], [10800, "3 h"],
  [36000, "10 h"], [360000, "100 h"],
];
const MOST_LABELS = 40;

function frontier(runs) {
  const leaders = [];
  for (const run of [...runs].sort((a, b) => a.seconds - b.seconds || b.score - a.score)) {
    if (!leaders.length || run.score > leaders.at(-1).score) leaders.push(run);
  }
  return leaders;
}

// The axes and the frontier are those of the whole board, whichever runs are `shown`.
function drawPlot(figure, board, shown) {
  const [low, high] = [board.ticks[0], board.ticks.at(-1)];
  const all = board.runs.filter((run) => run.ranked && run.seconds !== null && run.score >= low);
  const ranked = board.runs.filter((run) => run.ranked && shown.has(run.id));
  const timed = ranked.filter((run) => run.seconds !== null);
  const drawn = timed.filter((run) => run.score >= low);
  const leftOut = [[ranked.length - timed.length, "not timed"], [timed.length - drawn.length, "below the scale"]]
    .filter(([count]) => count).map(([count, why]) => `${count} ${why}`).join(", ");
  figure.querySelector(".note").textContent =
    leftOut ? `Not drawn: ${leftOut}.` : drawn.length ? "" : "No ranked run to draw.";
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

  const leaders = frontier(all);
  const steps = leaders.map((run, n) => `${n ? "H" : "M"}${x(run.seconds)}${n ? "V" : " "}${y(run.score)}`);
  const taken = drawn.map((run) => ({ x: x(run.seconds) - 6, y: y(run.score) - 6, width: 12, height: 12 }));
  const points = [...new Set([...leaders, ...drawn])].filter((run) => shown.has(run.id)).map((run, n) => {
    const [cx, cy] = [x(run.seconds), y(run.score)];
    const twin = n < MOST_LABELS && drawn.some((other) => other !== run && other.label === run.label);
    const name = twin ? `${run.label} (${run.protocol})` : run.label;
    const classes = `point${run.tied ? " tied" : ""}${leaders.includes(run) ? " on-frontier" : ""}`;
    return svg("a", { href: `#run-${run.id}`, "data-run": run.id, class: classes, tabindex: -1 },
      svg("title", {}, `${name}: ${run.score.toFixed(1)}% in ${run.time}`),
      svg("circle", { cx, cy, r: 4.5 }),
      n < MOST_LABELS && placeLabel(name, cx, cy, area, taken));
  });
  const summary = `${board.metric} against time. On the frontier: ${leaders.map((run) => run.label).join(", ")}.`;
  holder.append(svg("svg", { width, height: area.bottom + 24, role: "img", "aria-label": summary },
    gridLines(board.ticks, area, x, y),
    drawn.map((run) => svg("path", {
      class: "range", d: `M${x(run.seconds)} ${y(run.interval[0])}V${y(run.interval[1])}`,
    })),
    svg("path", { class: "frontier", d: `${steps.join("")}H${area.right}` }),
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
