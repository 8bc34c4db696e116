// The table of spans and functions, for one run or for two.

/**
 * One row of each run. It is `unlisted` if a run lacks it and has left rows out, so that it may have had it.
 * @typedef {{name: string, group: string, kind: string, rows: (SpanRow | undefined)[], unlisted?: boolean}} SpanEntry
 */

/** @type {(runs: Run[]) => SpanEntry[]} */
function spanEntries(runs) {
  /** @type {Map<string, SpanEntry>} */
  const entries = new Map();
  runs.forEach((run, index) => {
    for (const row of run.spans.items) {
      let key = `${row.kind} ${row.name} ${row.group}`;
      // Long names are cut, and so may be equal.
      while ((entries.get(key) || {rows: []}).rows[index]) key += '+';
      const entry = entries.get(key) || {name: row.name, group: row.group, kind: row.kind, rows: runs.map(() => undefined)};
      entry.rows[index] = row;
      entries.set(key, entry);
    }
  });
  const isCut = runs.map(({spans}) => spans.items.length !== spans.count);
  return [...entries.values()].map(entry => ({...entry, unlisted: entry.rows.some((row, index) => !row && isCut[index])}));
}

/** @type {(entry: SpanEntry, runs: Run[]) => HTMLElement} */
function spanDetails(entry, runs) {
  const bins = binsFor(entry.rows);
  return sideBySide(runs, (run, index) => {
    const row = entry.rows[index];
    if (!row) return make('p', 'empty', 'Not among the rows of this run.');
    if (!row.histogram) return make('p', 'empty', row.calls ? 'There was no room for its charts.' : 'No call began here.');
    return make('div', runs.length === 1 ? 'latency' : '', histogramChart(row, bins), latencyOverTime(row, bins, run),
        row.guessed > 0 && make('p', 'quiet', `The trace lacks ${countOf(row.guessed, 'end')}, so those durations are guesses.`));
  });
}

/**
 * A figure before and after. It sorts by the difference.
 * @type {(title: string, figure: (row: SpanRow) => number, format: (value: number) => string) => Column<SpanEntry>}
 */
function changeColumn(title, figure, format) {
  /** @type {(entry: SpanEntry) => number[]} */
  const valuesOf = entry => entry.rows.map(row => row ? figure(row) : 0);
  return {
    title,
    classes: 'number',
    value: entry => entry.unlisted ? 0 : valuesOf(entry)[1] - valuesOf(entry)[0],
    show: entry => {
      const [before, after] = valuesOf(entry);
      const change = entry.unlisted ? 0 : after / before - 1;
      const verdict = format !== formatDuration || !(Math.abs(change) >= 0.05) ? '' : change > 0 ? 'worse' : 'better';
      const text = entry.unlisted ? 'not listed' : !entry.rows[0] ? 'new' : !entry.rows[1] ? 'gone' :
          before === after ? '0%' :
          change >= 9 ? `\u00d7${formatIn(after / Math.max(1, before), [[1, '']])}` :
          (change > 0 ? '+' : '\u2212') + formatShare(Math.abs(change));
      const [then, now] = entry.rows.map(row => row ? format(figure(row)) : '\u2013');
      return make('span', '', make('span', `change ${verdict}`, text), make('small', '', `${then} \u2192 ${now}`));
    },
  };
}

/** @type {(runs: Run[], top: number) => {element: HTMLElement, filter: (text: string) => void}} */
function spanTable(runs, top) {
  const entries = spanEntries(runs);
  /** @type {typeof changeColumn} */
  const column = runs.length === 2 ? changeColumn :
      (title, figure, format) => numberColumn(title, ({rows: [row]}) => row ? figure(row) : 0, format);
  /** @type {Column<SpanEntry>[]} */
  const columns = [
    {
      title: 'Name',
      classes: 'text',
      value: entry => `${entry.name} ${entry.group}`,
      show: entry => make('span', `name ${entry.kind}`, entry.name, make('span', 'fields', entry.group),
          entry.rows.some(row => row && row.guessed > 0) &&
          make('span', 'guessed', `${entry.rows.map(row => formatCount(row ? row.guessed : 0)).join(' \u2192 ')} guessed`)),
    },
    column('Calls', row => row.calls, formatCount),
    column('Total', row => row.total_ns, formatDuration),
    column('Self', row => row.self_ns, formatDuration),
    ...runs[0].percentiles.map((share, i) => column(`p${share / 1e4}`, row => row.percentiles[i], formatDuration)),
    column('Max', row => row.max_ns, formatDuration),
  ];
  /** @type {{details: (entry: SpanEntry) => HTMLElement, mayOpen: (entry: SpanEntry) => boolean}} */
  const opening = {
    details: entry => spanDetails(entry, runs),
    // The charts of a few calls say nothing.
    mayOpen: entry => entry.rows.some(row => row && row.calls >= 10),
  };
  if (runs.length === 2) {
    /** @type {(entry: SpanEntry) => number} */
    const growth = ({rows: [before, after], unlisted}) =>
      unlisted ? 0 : (after ? after.total_ns : 0) - (before ? before.total_ns : 0);
    entries.sort((a, b) => Math.abs(growth(b)) - Math.abs(growth(a)));
    return sortableTable(entries.slice(0, top), columns, opening);
  }
  const common = binsFor(runs[0].spans.items);
  columns.push({
    title: 'Latency',
    show: ({rows: [row]}) => row && row.histogram && make('span', 'spark', histogramBars(row, common, 0.08)),
  });
  if (runs[0].spans.items.some(row => row.cpu)) {
    columns.push({
      title: 'On CPU',
      value: ({rows: [row]}) => row && row.cpu ? row.cpu[0] / sum(row.cpu) : -1,
      show: ({rows: [row]}) => row && row.cpu && cpuBar(row.cpu),
    });
  }
  return sortableTable(entries, columns, {sortedBy: 'Total', ...opening});
}
