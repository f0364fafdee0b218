// A dish with its animals outlined: choosing one, and drawing a box around one that was missed.
const LEAST_DRAG_PX = 12;
const shownDishes = payload.dishes.filter((dish) => dish.number !== null);

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// An added animal is there only while a decision about it stands.
const animalsIn = (dish) => dish.animals.filter((item) => item.outline || standing(item));
const isRejected = (item) => standing(item)?.label === "debris";
const boxPath = ([x, y, width, height]) => `M${x},${y}h${width}v${height}h${-width}z`;

function kindOf(item) {
  if (isRejected(item)) return "rejected";
  if (standing(item)) return "decided";
  return item.queue && item.queue !== "quality control" ? "waiting" : "named";
}

// `window` is the part of the photograph to show, as x, y, width and height.
function drawing(dish, window, marked) {
  const [width, height] = dish.size;
  const href = `data:image/jpeg;base64,${pictures[dish.number].textContent}`;
  const outlines = animalsIn(dish).map((item) => {
    const title = shape("title", {}, `${item.specimen}: ${stateOf(item) || taxonOf(item)}`);
    return shape("path", { d: item.outline ?? boxPath(item.box), class: kindOf(item) }, title);
  });
  const frame = marked ? [shape("path", { d: boxPath(around(marked.box, 1.25)), class: "marked" })] : [];
  return shape("svg", { viewBox: window.join(" "), role: "img", "aria-label": `The dish ${dish.name}` },
    shape("image", { href, width, height, preserveAspectRatio: "none" }), ...outlines, ...frame);
}

function around([x, y, width, height], times) {
  const side = times * Math.max(width, height);
  return [x + (width - side) / 2, y + (height - side) / 2, side, side];
}

const closeUp = (item, times) => drawing(item.dish, around(item.box, times), item);

function openDish(dish, item) {
  turnTo({ dish, selected: new Set(item ? [item] : []) });
}

function stepInDishes(by) {
  const stops = shownDishes.flatMap((dish) => [null, ...animalsIn(dish)].map((item) => [dish, item]));
  const next = stops[stops.findIndex(([dish, item]) => dish === view.dish && item === (chosen()[0] ?? null)) + by];
  if (next) openDish(...next);
}

function drawDish(dish) {
  const [item] = chosen();
  const animals = animalsIn(dish);
  const [added, rejected] = [animals.filter((own) => !own.outline && !isRejected(own)), animals.filter(isRejected)];
  byId("which").value = shownDishes.indexOf(dish);
  byId("tally").textContent = `Animals: ${animals.length - rejected.length}. Rejected: ${rejected.length}. Added: ${added.length}.`;
  byId("plate").replaceChildren(drawing(dish, [0, 0, ...dish.size], item));
  byId("loupe").replaceChildren(...item ? [closeUp(item, 1.6)] : []);
  byId("picked").textContent = !item ? "" : [item.specimen, stateOf(item) || `${taxonOf(item)} ${percent(item.candidates[0]?.[1] ?? null)}`, item.note].filter(Boolean).join(". ");
}

function pointIn(event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(byId("plate").firstChild.getScreenCTM().inverse());
  return [x, y].map((value, n) => Math.round(Math.min(Math.max(value, 0), view.dish.size[n])));
}

// Long legs make large boxes, so the outline under the point comes first, and then the smallest box.
function animalAt([x, y], place) {
  const animals = animalsIn(view.dish);
  const holds = ({ box: [left, top, width, height] }) => x >= left && x <= left + width && y >= top && y <= top + height;
  const area = ({ box }) => box[2] * box[3];
  return animals[place] ?? animals.filter(holds).sort((one, other) => area(one) - area(other))[0];
}

// The outlined animal that a new box would count again. lab/added_animals.py agrees.
function outlinedIn(box) {
  return animalsIn(view.dish).find((item) => {
    const [across, down] = [0, 1].map((n) => Math.min(box[n] + box[n + 2], item.box[n] + item.box[n + 2]) - Math.max(box[n], item.box[n]));
    const [shared, own] = [Math.max(across, 0) * Math.max(down, 0), item.box[2] * item.box[3]];
    const ofBoth = shared / (own + box[2] * box[3] - shared);
    return !isRejected(item) && (item.outline ? ofBoth > 0.65 || (shared > 0.9 * own && ofBoth > 0.33) : ofBoth > 0.5);
  });
}

// A finger scrolls and zooms, unless the button has made it draw. `mayStart` can hold a drag back.
function watchDrags(mayStart, onBox) {
  let drag = null;
  const isArmed = () => byId("draw").getAttribute("aria-pressed") === "true";
  const arm = (isOn) => byId("draw").setAttribute("aria-pressed", isOn);
  const cancel = () => {
    drag?.line.remove();
    drag = null;
  };
  byId("draw").addEventListener("click", () => arm(!isArmed()));
  addEventListener("pointercancel", cancel);
  const boxTo = (event) => {
    const end = pointIn(event);
    return [...end.map((value, n) => Math.min(value, drag.start[n])), ...end.map((value, n) => Math.abs(value - drag.start[n]))];
  };
  byId("plate").addEventListener("pointerdown", (event) => {
    if (event.button || !event.isPrimary) return cancel();
    event.preventDefault();
    const place = [...byId("plate").firstChild.children].indexOf(event.target) - 1;
    if (!mayStart()) return;
    document.activeElement.blur();
    drag = { event, place, start: pointIn(event), line: shape("path", { class: "marked" }) };
    byId("plate").firstChild.append(drag.line);
  });
  addEventListener("pointermove", (event) => drag?.line.setAttribute("d", boxPath(boxTo(event))));
  addEventListener("pointerup", (event) => {
    if (!drag) return;
    const [box, moved] = [boxTo(event), Math.hypot(event.clientX - drag.event.clientX, event.clientY - drag.event.clientY)];
    const picked = animalAt(drag.start, drag.place);
    cancel();
    if (moved < LEAST_DRAG_PX || !box[2] || !box[3]) return openDish(view.dish, picked);
    if (event.pointerType !== "touch" || isArmed()) onBox(box);
    arm(false);
  });
}
