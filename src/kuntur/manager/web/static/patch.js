// Makes the page like a newer copy of it, in place, so that focus, scrolling and half-typed text survive an update.

const isAlike = (a, b) => a.nodeName === b.nodeName && a.id === b.id;

export function patchChildren(live, fresh) {
  const named = new Map([...live.children].filter((child) => child.id).map((child) => [child.id, child]));
  const wanted = new Set([...fresh.children].map((child) => child.id));
  for (const [id, child] of named) if (!wanted.has(id)) child.remove();
  let old = live.firstChild;
  for (const node of [...fresh.childNodes]) {
    const twin = node.id ? named.get(node.id) : old;
    if (twin && isAlike(twin, node)) {
      if (twin === old) old = old.nextSibling;
      else live.insertBefore(twin, old);
      patch(twin, node);
    } else {
      live.insertBefore(node, old);
      if (old && !old.id && !node.id) old = drop(old);
    }
  }
  while (old) old = drop(old);
}

function drop(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

function patch(live, fresh) {
  if (live.isEqualNode(fresh)) return;
  if (live.nodeType !== Node.ELEMENT_NODE) {
    live.nodeValue = fresh.nodeValue;
    return;
  }
  // A button that has come to do something else must not keep the focus that was meant for the old one.
  if (live.dataset.selection !== fresh.dataset.selection) {
    live.replaceWith(fresh);
    return;
  }
  for (const name of live.getAttributeNames()) if (!fresh.hasAttribute(name)) live.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (live.getAttribute(name) !== value) live.setAttribute(name, value);
  patchChildren(live, fresh);
}

// Blank text between rows would otherwise be paired with its neighbours, and push a focused row out of its place.
export function dropBlanks(root) {
  for (const parent of [root, ...root.querySelectorAll("tbody, .map")]) {
    for (const node of [...parent.childNodes]) if (node.nodeType === Node.TEXT_NODE && !node.data.trim()) node.remove();
  }
}
