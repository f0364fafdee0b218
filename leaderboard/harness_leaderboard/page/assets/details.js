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
