// Flame graphs that zoom and search, with the pointer or the keyboard.

/**
 * @typedef {object} Frame
 * @property {string} name
 * @property {number} kind
 * @property {number} depth
 * @property {number} start
 * @property {number} total
 * @property {number} self
 * @property {Frame | undefined} parent
 * @property {Frame[]} children
 */

/**
 * Each comes before its callees.
 * @type {(data: FlameData) => Frame[]}
 */
function framesIn(data) {
  /** @type {Frame[]} */
  const frames = [];
  /** @type {Frame[]} */
  const path = [];
  for (let at = 0; at < data.frames.length; at += 4) {
    const [depth, name, total, self] = data.frames.slice(at, at + 4);
    const parent = depth > 0 ? path[depth - 1] : undefined;
    const before = parent && parent.children[parent.children.length - 1];
    const start = before ? before.start + before.total : parent ? parent.start : 0;
    path[depth] = {name: data.names[name], kind: data.kinds[name], depth, start, total, self, parent, children: []};
    if (parent) parent.children.push(path[depth]);
    frames.push(path[depth]);
  }
  return frames;
}

/**
 * One name has one colour everywhere.
 * @type {(frame: Frame, functionHue: number) => number}
 */
function hueOf(frame, functionHue) {
  const hash = [...frame.name].reduce((before, letter) => (before * 31 + letter.charCodeAt(0)) % 9973, 7);
  return (frame.kind === 2 ? 185 : functionHue) + hash % 34;
}

/**
 * @param {FlameData} data
 * @param {{format: (value: number) => string, hue: number}} style
 * @returns {{element: HTMLElement, search: (text: string) => void}}
 */
function flameGraph(data, {format, hue}) {
  const ROW_HEIGHT = 20;
  const LEAST_DRAWN = 0.001;
  const frames = framesIn(data);
  const [all] = frames;
  const area = withAttributes(make('div', 'flame'), {
    'tabindex': 0, 'role': 'application', 'aria-label': 'Flame graph. The arrow keys move, and Enter zooms.',
  });
  const reading = withAttributes(make('span', 'reading'), {'aria-live': 'polite'});
  const matched = make('span', 'matched');
  /** @type {Map<Frame, HTMLElement>} */
  const drawn = new Map();
  let zoomed = all;
  let chosen = all;
  let wanted = '';

  /** @param {Frame} frame */
  function explain(frame) {
    reading.replaceChildren(make('b', '', frame.name),
        ` ${format(frame.total)}, ${formatShare(frame.total / all.total)} of all; self ${format(frame.self)}`);
  }

  /** @param {Frame} frame */
  function choose(frame) {
    chosen = frame;
    for (const [each, element] of drawn) element.classList.toggle('chosen', each === frame);
    explain(frame);
  }

  /** @param {Frame} target */
  function zoom(target) {
    zoomed = target;
    drawn.clear();
    let [rows, found, foundUntil] = [0, 0, 0];
    for (const frame of frames) {
      const start = Math.max(frame.start, zoomed.start);
      const size = Math.min(frame.start + frame.total, zoomed.start + zoomed.total) - start;
      const matches = wanted !== '' && frame !== all && frame.name.toLowerCase().includes(wanted);
      if (matches && size > 0 && start >= foundUntil) [found, foundUntil] = [found + size, start + size];
      if (size < LEAST_DRAWN * zoomed.total) continue;
      const element = make('div', frame.kind === 0 ? 'frame process' : 'frame', size > 0.015 * zoomed.total && frame.name);
      element.classList.toggle('match', matches);
      element.classList.toggle('caller', frame.depth < zoomed.depth);
      element.style.top = `${frame.depth * ROW_HEIGHT}px`;
      element.style.setProperty('--hue', String(hueOf(frame, hue)));
      element.addEventListener('pointerenter', () => explain(frame));
      element.addEventListener('click', () => zoom(frame));
      drawn.set(frame, placed(element, (start - zoomed.start) / zoomed.total, size / zoomed.total));
      rows = Math.max(rows, frame.depth + 1);
    }
    const inner = make('div', '');
    inner.style.height = `${rows * ROW_HEIGHT}px`;
    for (const element of drawn.values()) inner.append(element);
    area.replaceChildren(inner);
    area.classList.toggle('searching', wanted !== '');
    matched.textContent = wanted === '' ? '' : `${formatShare(found / zoomed.total)} matches`;
    choose(zoomed);
  }

  area.addEventListener('pointerleave', () => explain(chosen));
  area.addEventListener('keydown', event => {
    const level = [...drawn.keys()].filter(frame => frame.depth === chosen.depth);
    /** @type {Record<string, Frame | undefined>} */
    const targets = {
      ArrowUp: chosen.parent,
      ArrowDown: chosen.children.filter(child => drawn.has(child)).sort((a, b) => b.total - a.total)[0],
      ArrowLeft: level[level.indexOf(chosen) - 1],
      ArrowRight: level[level.indexOf(chosen) + 1],
      Enter: chosen,
      Escape: all,
    };
    if (!(event.key in targets)) return;
    event.preventDefault();
    (event.key.startsWith('Arrow') ? choose : zoom)(targets[event.key] || chosen);
    const element = drawn.get(chosen);
    if (element) element.scrollIntoView({block: 'nearest'});
  });
  zoom(all);

  const heaviest = data.heaviest.flatMap((name, i) => i % 2 === 1 ? [] : [make('li', '',
      make('span', 'amount', format(data.heaviest[i + 1])),
      make('span', 'meter', placed(make('i', 'slice'), 0, data.heaviest[i + 1] / all.total)),
      withAttributes(make('span', 'label', data.names[name]), {title: data.names[name]}))]);
  return {
    element: make('div', 'card padded', make('div', 'status', reading, matched), area,
        make('h4', '', 'Largest by self'), make('ol', 'heaviest', ...heaviest),
        data.left_out > 0 && make('p', 'quiet', `The ${formatCount(data.left_out)} narrowest frames are left out.`)),
    search: text => {
      wanted = text;
      zoom(zoomed);
    },
  };
}
