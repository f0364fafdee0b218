// One run's details, or two runs side by side, in a dialog.
const dialog = document.getElementById("details");

function section(title, ...children) {
  return html("section", {}, html("h3", {}, title), ...children);
}

function note(text) {
  return text && html("p", { class: "note" }, text);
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
  return section("Most confused", pairs.length ? html("ul", { class: "pairs" }, pairs) : "No mistakes.",
    note(run.picturesNote));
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
    note(run.placeholders));
}

function parameters(run) {
  const chips = run.params.map(([name, value, changed]) =>
    html("code", changed ? { class: "changed" } : {}, `${name}=${value}`));
  return section("Parameters", html("div", { class: "chips" }, chips),
    run.params.some(([, , changed]) => changed) && note("Bold differs from the default."));
}

function runSheet(board, run, confusion, matrix) {
  const scored = run.metrics.length > 0;
  return [
    html("div", {}, scored && metricTiles(run), run.remarks.map(note)),
    run.errors.length > 0 && section("Errors", run.errors.map((text) => html("pre", {}, text))),
    scored && [html("div", { class: "halves" }, matrix, confusedPairs(board, run, confusion)), recalls(confusion)],
    run.calibration && section("Calibration", reliability(run.calibration)),
    repeatCommand(run),
    html("div", { class: "halves" },
      parameters(run),
      section("Provenance", html("dl", { class: "facts" },
        run.provenance.map(([name, text]) => [html("dt", {}, name), html("dd", {}, text)])))),
    scored && html("div", { class: "halves" },
      section("Folds", gridTable(run.folds, "Folds"), note(run.timesNote)),
      run.stages.length > 0 && section("Stages", gridTable(run.stages, "Stages"))),
  ];
}

function pairSheet(board, pair) {
  const names = pair.map((run) => nameOn(board, run));
  const signed = (points) => (points < 0 ? "−" : "+") + Math.abs(points).toFixed(1);
  const [first, second] = pair.map((run) => readConfusion(board.classes, run.confusion));
  const classes = board.classes
    .map((name, n) => [name, ...[first, second].map((own) => (100 * own.count(n, n)) / own.tests[n])])
    .filter(([, ours, theirs]) => !Number.isNaN(ours - theirs))
    .sort(([, a, b], [, c, d]) => Math.abs(c - d) - Math.abs(a - b))
    .map(([name, ours, theirs]) => [name, ours.toFixed(1), theirs.toFixed(1), signed(ours - theirs)]);
  const values = pair.map((run) => new Map(run.params));
  const settings = [...new Set(values.flatMap((own) => [...own.keys()]))]
    .map((name) => [name, ...values.map((own) => own.get(name) ?? "–")])
    .filter(([, ours, theirs]) => ours !== theirs);
  const figures = [
    ...pair[0].metrics.map(({ name }) => [name, ...pair.map((run) => run.metrics.find((own) => own.name === name)?.value ?? "")]),
    ["95% interval", ...pair.map((run) => run.metrics[0].interval.replace("-", "–"))],
    ["Time", ...pair.map((run) => run.time)],
    ["Memory", ...pair.map((run) => run.memory)],
    ["Notes", ...pair.map((run) => run.remarks.join(" "))],
  ];
  return [
    section("Scores and costs", gridTable([["Figure", ...names], ...figures], "Scores and costs"),
      note("Whether the two differ by more than chance takes a paired test, which this command makes:"),
      html("pre", {}, `harness compare ${pair.map((run) => run.id).join(" ")}`)),
    section("Recall per class, the largest difference first",
      gridTable([["Class", ...names, "Difference"], ...classes], "Recall per class")),
    settings.length > 0 && section("Parameters that differ", gridTable([["Parameter", ...names], ...settings], "Parameters")),
  ];
}

function nameOn(board, run) {
  return board.runs.every(({ protocol }) => protocol === run.protocol) ? run.label : `${run.label} (${run.protocol})`;
}

function rivalChoice(board, run, rival) {
  const rivals = board.runs.filter((other) => other !== run && other.ranked);
  const choice = html("select", { id: "rival", "aria-label": "Compare with" },
    html("option", { value: "" }, rival ? "Compare with nothing" : "Compare with…"),
    rivals.map((other) => html("option", { value: other.id }, nameOn(board, other))));
  choice.value = rival?.id ?? "";
  return run.ranked && rivals.length > 0 && choice;
}

// `asked` is the id that led here, which may be that of a run that this one has replaced.
function showRun(board, run, rival, asked) {
  const confusion = readConfusion(board.classes, run.confusion);
  const matrix = html("section");
  const wasChoosing = document.activeElement?.id === "rival";
  const close = button("Close", () => dialog.close());
  close.autofocus = true;
  dialog.replaceChildren(
    html("header", {},
      html("div", {}, html("h2", { id: "details-title" }, rival ? `${run.label} and ${rival.label}` : run.label),
        html("p", { class: "quiet" }, `${board.title}; protocol ${run.protocol}`)),
      rivalChoice(board, run, rival),
      close),
    html("div", { class: rival ? "sheet side-by-side" : "sheet" },
      !run.ids.some((id) => id.startsWith(asked))
        && html("p", { class: "successor" }, `The run ${asked} has been made again. This one has taken its place.`),
      rival ? pairSheet(board, [run, rival]) : runSheet(board, run, confusion, matrix)));
  if (!dialog.open) dialog.showModal();
  if (wasChoosing) document.getElementById("rival")?.focus();
  dialog.scrollTop = 0;
  if (matrix.isConnected) drawMatrix(matrix, confusion);
}

// A whole id comes before the start of one, and a run on the page before one that was replaced.
function runsStartingWith(start) {
  const rows = boards.flatMap((board) => board.runs.map((run) => [board, run]));
  const tests = [
    (run) => run.ids.includes(start),
    (run) => run.ids.some((id) => id.startsWith(start)),
    (run) => run.replaced.some((id) => id.startsWith(start)),
  ];
  return tests.map((test) => rows.filter(([, run]) => test(run))).find((found) => found.length) ?? [];
}

// A selection that is dragged past the edge ends in a click on the backdrop, too.
let pressed = null;
dialog.addEventListener("pointerdown", (event) => { pressed = event.target; });
dialog.addEventListener("click", (event) => event.target === dialog && pressed === dialog && dialog.close());
