// Makes elements, and writes numbers. Traced text only ever becomes a text node or the value of an attribute.

/** @typedef {Node | string | false | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function make(tag, classes, ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  for (const child of children) {
    if (child) element.append(child);
  }
  return element;
}

/**
 * @template {Element} Made
 * @param {Made} element
 * @param {Record<string, string | number | boolean>} attributes
 * @returns {Made}
 */
function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}

/**
 * A drawing that stretches to fill its parent.
 * @param {number} width
 * @param {number} height
 * @param {[classes: string, path: string][]} shapes
 * @returns {SVGElement}
 */
function drawing(width, height, shapes) {
  const namespace = 'http://www.w3.org/2000/svg';
  const svg = withAttributes(document.createElementNS(namespace, 'svg'),
      {'viewBox': `0 0 ${width} ${height}`, 'preserveAspectRatio': 'none', 'aria-hidden': true});
  for (const [classes, d] of shapes) {
    svg.append(withAttributes(document.createElementNS(namespace, 'path'),
        {'class': classes, d, 'vector-effect': 'non-scaling-stroke'}));
  }
  return svg;
}

/** @type {(x: number, y: number, width: number, height: number) => string} */
const rectangle = (x, y, width, height) => `M${x} ${y}h${width}v${height}h${-width}z`;

/**
 * @template {HTMLElement} Placed
 * @param {Placed} element
 * @param {number} left A share of its parent's width, as is `width`.
 * @param {number} [width]
 * @returns {Placed}
 */
function placed(element, left, width) {
  element.style.left = `${100 * left}%`;
  if (width !== undefined) element.style.width = `${100 * width}%`;
  return element;
}

/** @type {(label: string, onInput: (text: string) => void) => HTMLInputElement} */
function searchBox(label, onInput) {
  const box = withAttributes(make('input', ''), {'type': 'search', 'placeholder': label, 'aria-label': label});
  box.addEventListener('input', () => onInput(box.value.toLowerCase()));
  return box;
}

/**
 * Buttons of which one is pressed. It calls `onChoice` for the first at once.
 * @param {string[]} labels
 * @param {(index: number) => void} onChoice
 * @returns {HTMLElement}
 */
function choices(labels, onChoice) {
  const buttons = labels.map(label => make('button', '', label));
  /** @param {number} index */
  const choose = index => {
    buttons.forEach((button, each) => button.setAttribute('aria-pressed', String(each === index)));
    onChoice(index);
  };
  buttons.forEach((button, index) => button.addEventListener('click', () => choose(index)));
  choose(0);
  return withAttributes(make('div', 'choices', ...buttons), {role: 'group'});
}

/** @type {(...entries: [classes: string, text: string][]) => HTMLElement} */
const legend = (...entries) =>
  make('span', 'legend', ...entries.map(([classes, text]) => make('span', '', make('i', classes), text)));

/** @type {(numbers: number[]) => number} */
const sum = numbers => numbers.reduce((a, b) => a + b, 0);

/** @type {(count: number) => string} */
const formatCount = count => count.toLocaleString('en-US');

/** @type {(count: number, one: string) => string} */
const countOf = (count, one) => `${formatCount(count)} ${one}${count === 1 ? '' : 's'}`;

/**
 * About three digits, in the largest unit that fits.
 * @param {number} value
 * @param {[size: number, name: string][]} units Smallest first.
 * @returns {string}
 */
function formatIn(value, units) {
  const fitting = units.filter(([size]) => Math.abs(value) >= 0.9995 * size);
  const [size, name] = fitting.length > 0 ? fitting[fitting.length - 1] : units[0];
  const scaled = value / size;
  return `${Math.abs(scaled) >= 1000 ? Math.round(scaled) : Number(scaled.toPrecision(3))}${name}`;
}

/** @type {(ns: number) => string} */
const formatDuration = ns =>
  formatIn(ns, [[1, ' ns'], [1e3, ' \u00b5s'], [1e6, ' ms'], [1e9, ' s'], [6e10, ' min'], [3.6e12, ' h']]);

/** @type {(bytes: number) => string} */
const formatSize = bytes =>
  formatIn(bytes, [[1, ' B'], [2 ** 10, ' KiB'], [2 ** 20, ' MiB'], [2 ** 30, ' GiB'], [2 ** 40, ' TiB']]);

/** @type {(value: number) => string} */
const formatValue = value =>
  Math.abs(value) >= 1e15 ? value.toExponential(2) : value.toLocaleString('en-US', {maximumSignificantDigits: 7});

/** @type {(share: number) => string} */
const formatShare = share =>
  `${(100 * share).toFixed((share > 0 && share < 0.0995) || (share > 0.99 && share < 1) ? 1 : 0)}%`;
