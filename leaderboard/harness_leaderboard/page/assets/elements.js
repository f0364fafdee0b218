// Everything from the store enters the page as a text node or an attribute, never as markup.
const boards = JSON.parse(document.getElementById("payload").textContent);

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
