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
  const names = (kind) => html("div", { class: kind }, classes.map((name) => html("span", { title: name }, name)));
  return html("div", { class: labelled ? "matrix" : "matrix unlabelled", style: `--cell:${cell}px` },
    html("div", { class: "corner" }), names("across"), names("down"), picture);
}
