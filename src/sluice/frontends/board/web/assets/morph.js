// Changes only what differs, so that focus, a selection and an opened fold survive each update.

// The only way from text to markup that the page's policy allows. Use it only on the server's HTML.
const policy = globalThis.trustedTypes?.createPolicy("board", { createHTML: (html) => html });

export function parse(html) {
  return new DOMParser().parseFromString(policy?.createHTML(html) ?? html, "text/html");
}

export function morph(node, wanted) {
  if (node.isEqualNode(wanted) || node.localName === "run-log") return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }

  const spare = Map.groupBy(node.childNodes, keyOf);
  const pairs = Array.from(wanted.childNodes, (child) => [spare.get(keyOf(child))?.shift(), child]);
  for (const unused of [...spare.values()].flat()) unused.remove();
  let next = node.firstChild;
  for (const [old, child] of pairs) {
    if (old) morph(old, child);
    if (old && old === next) next = next.nextSibling;
    else node.insertBefore(old ?? child, next);
  }
}

function keyOf(node) {
  return `${node.nodeName} ${node.id || node.dataset?.key || ""}`;
}
