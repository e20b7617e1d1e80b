// Builds elements. Strings become text nodes and never markup, and the content policy holds us to that.

export const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter((child) => child));
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// show replaces an element's content only if it has changed, so that focus and selected text last.
export function show(element, ...children) {
  const next = fill(element.cloneNode(), {}, children);
  if (!next.isEqualNode(element)) element.replaceChildren(...next.childNodes);
}
