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
