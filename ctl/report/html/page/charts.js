// Histograms, and figures over time.

/** @typedef {[share: number, label: string]} Tick */

/**
 * Round values from `low` to `high`.
 * @type {(low: number, high: number, most: number) => number[]}
 */
function roundSteps(low, high, most) {
  const least = (high - low) / most;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find(each => each * power >= least) || 10);
  const first = Math.ceil(low / step);
  return Array.from({length: Math.min(most + 1, Math.floor(high / step) - first + 1)}, (_, i) => (first + i) * step);
}

/** @type {(ns: number, most: number) => Tick[]} */
function timeTicks(ns, most) {
  const unit = ns > 1.08e13 ? 3.6e12 : ns > 6e10 ? 6e10 : 1;
  return roundSteps(0, Math.max(ns, most) / unit, most).map(at => [at * unit / ns, at ? formatDuration(at * unit) : '0']);
}

/** @type {(bin: number) => number} */
const binStart = bin => 2 ** (bin / 4 - 1);

/** @typedef {{first: number, count: number}} Bins */

/**
 * Bins that hold all these rows, so that their charts can be compared.
 * @type {(rows: (SpanRow | undefined)[]) => Bins}
 */
function binsFor(rows) {
  const ends = rows.flatMap(row => row && row.histogram ? [row.first_bin, row.first_bin + row.histogram.length] : []);
  const margin = Math.max(1, Math.ceil((12 - (Math.max(...ends) - Math.min(...ends))) / 2));
  return {first: Math.min(...ends) - margin, count: Math.max(...ends) - Math.min(...ends) + 2 * margin};
}

/** @type {(bins: Bins) => Tick[]} */
function binTicks({first, count}) {
  /** @type {Tick[]} */
  const ticks = [];
  for (let power = 0; power < 20; power += count > 90 ? 2 : 1) {
    for (const digit of count > 40 ? [1] : count > 24 ? [1, 3] : [1, 2, 5]) {
      const share = (4 * (Math.log2(digit * 10 ** power) + 1) - first) / count;
      if (share >= 0 && share <= 1) ticks.push([share, formatDuration(digit * 10 ** power)]);
    }
  }
  return ticks;
}

/**
 * A chart whose columns can be read one by one, with the pointer or the arrow keys.
 * @param {object} parts
 * @param {Child[]} parts.title
 * @param {Child} parts.note Stands where a column's reading will.
 * @param {SVGElement} parts.marks
 * @param {Tick[]} parts.across
 * @param {Tick[]} parts.up
 * @param {number} parts.columns It may have a fraction.
 * @param {(column: number) => string} parts.read
 * @returns {HTMLElement}
 */
function chart({title, note, marks, across, up, columns, read}) {
  const caption = make('b', '', ...title);
  const reading = withAttributes(make('span', 'reading', note), {'aria-live': 'polite'});
  const cursor = make('div', 'cursor');
  const rules = up.map(([share, label]) => {
    const rule = make('div', 'rule', make('span', '', label));
    rule.style.bottom = `${100 * share}%`;
    return rule;
  });
  const area = withAttributes(make('div', 'area', ...rules, marks, cursor), {
    'tabindex': 0, 'role': 'application', 'aria-label': `${caption.textContent}. The arrow keys read it.`,
  });
  let current = -1;
  /** @param {number} column Negative for none. */
  function point(column) {
    current = Math.min(column, Math.ceil(columns) - 1);
    cursor.hidden = current < 0;
    placed(cursor, current / columns, Math.min(1, columns - current) / columns);
    reading.replaceChildren(current < 0 ? note || '' : read(current));
  }
  area.addEventListener('pointermove', event => {
    const box = area.getBoundingClientRect();
    point(Math.floor(columns * (event.clientX - box.left) / box.width));
  });
  for (const name of ['pointerleave', 'blur']) area.addEventListener(name, () => point(-1));
  area.addEventListener('keydown', event => {
    if (event.key !== 'ArrowLeft' && event.key !== 'ArrowRight') return;
    event.preventDefault();
    point(Math.max(0, current + (event.key === 'ArrowLeft' ? -1 : 1)));
  });
  point(-1);
  return make('figure', 'chart', make('figcaption', '', caption, reading), area, tickRow(across));
}

/** @type {(ticks: Tick[]) => HTMLElement} */
const tickRow = ticks =>
  make('div', 'ticks', ...ticks.filter(([at]) => at < 0.97).map(([at, label]) => placed(make('span', '', label), at)));

/**
 * Heights follow the square root of the counts, so that a rare slow call still shows.
 * @type {(row: Latencies, bins: Bins, least: number) => SVGElement}
 */
function histogramBars(row, {first, count}, least) {
  const most = Math.max(...row.histogram);
  const bars = row.histogram.map((calls, i) => {
    const height = calls && Math.max(least, Math.sqrt(calls / most));
    return calls ? rectangle(row.first_bin + i - first + 0.06, 1 - height, 0.88, height) : '';
  });
  return drawing(count, 1, [['bars', bars.join('')]]);
}

/** @type {(row: SpanFigures & Latencies, bins: Bins) => HTMLElement} */
function histogramChart(row, bins) {
  const most = Math.max(...row.histogram);
  const counts = [...new Set([most, Math.round(most * 4 / 9), Math.round(most / 9)])].filter(Boolean);
  return chart({
    title: ['Latency'],
    note: 'calls, on a square-root scale',
    marks: histogramBars(row, bins, 0.02),
    across: binTicks(bins),
    up: counts.map(calls => [Math.sqrt(calls / most), formatIn(calls, [[1, ''], [1e3, 'k'], [1e6, 'M']])]),
    columns: bins.count,
    read: column => {
      const bin = bins.first + column;
      const calls = row.histogram[bin - row.first_bin] || 0;
      return `${formatDuration(binStart(bin))} to ${formatDuration(binStart(bin + 1))}: ${countOf(calls, 'call')}`;
    },
  });
}

/** @type {(run: Run) => number} */
const columnsOf = run => Math.max(1, (run.length_ns + 1) / run.column_ns);

/** @type {(row: Latencies, bins: Bins, run: Run) => HTMLElement} */
function latencyOverTime(row, bins, run) {
  /** @type {(bin: number) => number} */
  const top = bin => bins.count - 1 - (bin - bins.first);
  const heat = row.heat || [];
  const most = Math.max(2, ...heat.map(counts => Math.max(0, ...counts)));
  const shades = ['', '', '', ''];
  heat.forEach((counts, i) => counts.forEach((calls, column) => {
    const shade = Math.floor(3.99 * Math.log(calls) / Math.log(most));
    if (calls) shades[shade] += rectangle(column, top(row.first_bin + i), 1, 1);
  }));
  /** @type {(values: number[]) => string} */
  const line = values => values.map((bin, column) => bin ? `M${column} ${top(bin) + 0.5}h1` : '').join('');
  /** @type {(bin: number) => string} */
  const about = bin => formatDuration(binStart(bin + 0.5));
  return chart({
    title: ['Latency over time'],
    note: legend(['heat-2', 'calls'], ['median', 'p50'], ['tail', 'p99']),
    marks: drawing(columnsOf(run), bins.count, [
      ['heat-0', shades[0]], ['heat-1', shades[1]], ['heat-2', shades[2]], ['heat-3', shades[3]],
      ['line tail', line(row.p99)], ['line median', line(row.p50)],
    ]),
    across: timeTicks(run.length_ns, 7),
    up: binTicks(bins),
    columns: columnsOf(run),
    read: column => `at ${formatDuration(column * run.column_ns)}: ${countOf(row.counts[column], 'call')}` +
        (row.counts[column] ? `, about ${about(row.p50[column])} p50, ${about(row.p99[column])} p99, ` +
                              `${about(row.max[column])} max` : ''),
  });
}

/** @type {(values: (number | null)[]) => number[]} */
const known = values => values.flatMap(value => value === null ? [] : [value]);

/**
 * A counter holds its last value until it has another.
 * @param {Series} series
 * @param {Run} run
 * @param {Series[]} peers Those that share its scale, itself among them.
 * @param {(value: number) => string} format
 * @returns {HTMLElement}
 */
function seriesChart(series, run, peers, format) {
  const low = Math.min(0, ...peers.flatMap(peer => known(peer.min)));
  const high = Math.max(0, ...peers.flatMap(peer => known(peer.max))) || Number(low === 0);
  /** @type {(value: number) => number} */
  const y = value => 100 * (high - value) / (high - low);
  /** @type {(number | null)[]} */
  const held = [];
  let [line, fill, range] = ['', '', ''];
  series.last.forEach((last, column) => {
    const value = held[column] = last === null && column > 0 ? held[column - 1] : last;
    if (value === null) return;
    line += line ? `V${y(value)}h1` : `M${column} ${y(value)}h1`;
    fill += rectangle(column, y(value), 1, y(0) - y(value));
    const [min, max] = [series.min[column], series.max[column]];
    if (min !== null && max !== null) range += rectangle(column, y(max), 1, y(min) - y(max));
  });
  const unit = format === formatSize ? 1024 ** Math.floor(Math.log2(high) / 10) : 1;
  const lasts = known(series.last);
  return chart({
    title: [series.name, make('span', 'quiet', ` ${series.process} ${series.pid}`)],
    note: lasts.length === 0 ? 'no finite value' : `min ${format(Math.min(...known(series.min)))}, ` +
        `max ${format(Math.max(...known(series.max)))}, last ${format(lasts[lasts.length - 1])}`,
    marks: drawing(columnsOf(run), 100, [['fill', fill], ['range', range], ['line level', line]]),
    across: timeTicks(run.length_ns, 6),
    up: roundSteps(low / unit, high / unit, 4).map(at => [1 - y(at * unit) / 100, format(at * unit)]),
    columns: columnsOf(run),
    read: column => {
      const [value, min, max] = [held[column], series.min[column], series.max[column]];
      const spread = min !== null && max !== null && min !== max ? ` (${format(min)} to ${format(max)})` : '';
      return `at ${formatDuration(column * run.column_ns)}: ${value === null ? 'no value yet' : format(value)}${spread}`;
    },
  });
}

/**
 * A bar of the time on a CPU, preempted and asleep.
 * @type {(times: CpuTimes) => HTMLElement}
 */
function cpuBar(times) {
  const whole = sum(times) || 1;
  const label = ['on CPU', 'preempted', 'asleep'].map((state, i) => `${formatShare(times[i] / whole)} ${state}`).join(', ');
  return withAttributes(make('span', 'meter', ...['running', 'preempted', 'asleep'].map(
      (state, i) => placed(make('i', state), sum(times.slice(0, i)) / whole, times[i] / whole))),
  {'role': 'img', 'aria-label': label, 'title': label});
}

const cpuLegend = () => legend(['running', 'on CPU'], ['preempted', 'preempted'], ['asleep', 'asleep']);
