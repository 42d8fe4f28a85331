// Finding and making elements. Text only ever enters the page as text, never as markup.

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} parent
 */
export function find(selector, type, parent = document) {
  const found = parent.querySelector(selector);
  if (found instanceof type) return found;
  throw new Error(`The page lacks ${selector}`);
}

/** @param {string} id */
export const byId = (id) => find(`#${id}`, HTMLElement);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @param {string} text @param {"plain" | "notable" | "warning"} tone */
export const tag = (text, tone = "plain") => make("span", { className: `tag ${tone}` }, text);

/**
 * Leaves equal text alone, so that a selection survives and a live region does not repeat itself.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Tells a screen reader. @param {string} text */
export function announce(text) {
  const log = byId("announcements");
  log.append(make("p", {}, text));
  if (log.children.length > 5) log.firstElementChild?.remove();
}

/**
 * Makes `list` hold these children in this order. Those already in place are not touched, and the focus is kept.
 * @param {Element} list
 * @param {Element[]} children
 */
export function arrange(list, children) {
  const focused = document.activeElement;
  for (const child of [...list.children]) if (!children.includes(child)) child.remove();
  children.forEach(
    (child, index) => list.children[index] === child || list.insertBefore(child, list.children.item(index)),
  );
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}
