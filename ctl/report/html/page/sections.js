// The sections of the page. Each takes one run or two, and is left out if they have nothing for it.

/** @typedef {{title: string, hint?: Child, tools?: Child[], content: Child[]} | undefined} Section */

/** @type {(runs: Run[], panelOf: (run: Run, index: number) => HTMLElement) => HTMLElement} */
function sideBySide(runs, panelOf) {
  if (runs.length === 1) return panelOf(runs[0], 0);
  return make('div', 'pair', ...runs.map((run, index) => make('div', '',
      make('h3', '', index === 0 ? 'Before' : 'After', make('span', 'quiet', ` ${run.label}`)), panelOf(run, index))));
}

/** @type {(part: Part<unknown>, what: string) => Child} */
function leftOutOf(part, what) {
  const count = part.count === undefined ? part.left_out : part.count - part.items.length;
  return count > 0 && make('p', 'quiet', `Left out, to keep the page small: ${formatCount(count)} more ${what}.`);
}

/** @type {(run: Run) => HTMLElement[]} */
function troublesOf(run) {
  /** @type {(classes: string, heading: string, text: string, troubles?: Trouble[]) => HTMLElement} */
  const notice = (classes, heading, text, troubles = []) => {
    const marks = troubles.flatMap(({when}) => when.max.map((most, column) => most === null ? '' : rectangle(column, 0, 1, 1)));
    return make('div', `notice ${classes}`, make('p', '', make('b', '', heading), ` ${text}`),
        marks.length > 0 && make('div', 'when', drawing(columnsOf(run), 1, [['', marks.join('')]]),
            tickRow(timeTicks(run.length_ns, 4))));
  };
  const notices = [];
  if (run.losses.length > 0) {
    const lost = sum(run.losses.map(loss => loss.amount));
    const causes = run.losses.map(loss => `${countOf(loss.times, 'gap')} from ${loss.cause}` +
        (run.losses.length > 1 ? ` (${formatCount(loss.amount)})` : ''));
    const harm = run.losses.every(loss => loss.cause === 'profile' || loss.cause === 'sched') ?
        'Samples or CPU states are missing there; the durations of spans are not affected.' :
        'Counts and times are too low, and slower instances may be missing.';
    notices.push(notice('bad', lost > 0 ? `${countOf(lost, 'event')} lost.` : 'The trace has gaps.',
        `${causes.join(', ')}. ${harm}`, run.losses));
  }
  if (run.damaged) notices.push(notice('bad', 'The trace is damaged.', 'Parts of it could not be read.'));
  if (run.unpatched !== '') {
    notices.push(notice('warn', 'Some functions could not be patched.', `Calls of ${run.unpatched} are missing.`));
  }
  const {stalls} = run;
  if (stalls.times > 0) {
    notices.push(notice('warn', `Threads stalled for ${formatDuration(stalls.amount)}.`,
        `They waited ${countOf(stalls.times, 'time')} for shmtrace, at most ${formatDuration(stalls.largest)}. ` +
        'Durations include that.', [stalls]));
  }
  if (run.killed.length > 0) {
    const names = run.killed.map(({name, pid, signal}) => `${name} ${pid} by signal ${signal}`);
    notices.push(notice('bad', `${run.killed_count === 1 ? 'A process was' : `${run.killed_count} processes were`} killed:`,
        `${names.join(', ')}${run.killed_count > names.length ? ' and more' : ''}.`));
  }
  if (run.guessed > 0) {
    const hints = run.mistakes.map(({name, count, meant}) =>
      ` ${countOf(count, 'end')} of '${name}' had no beginning, while '${meant}' was left open.`);
    notices.push(notice('warn', `${countOf(run.guessed, 'end')} guessed.`,
        `The trace lacks them, so the marked rows' durations may be wrong.${hints.join('')}`));
  }
  if (run.events === 0) notices.push(notice('warn', 'No events.', 'The trace or the selection is empty.'));
  if (notices.length === 0) notices.push(notice('good', 'Nothing lost.', 'No event was dropped, and no thread stalled.'));
  if (run.filtered) notices.push(notice('warn', 'Recorded with --filter or --sample.', 'Figures cover only what passed.'));
  if (run.unpaired > 0) {
    notices.push(notice('warn', `${countOf(run.unpaired, 'async span')} had no end.`, 'No figure includes them.'));
  }
  if (run.groups_overflowed) notices.push(notice('warn', 'Too many values.', 'The later ones are summed as (other values).'));
  if (run.coroutines) {
    notices.push(notice('warn', 'Spans were suspended, as in coroutines.',
        'Their durations are true, but their self times and children take in what else their threads did.'));
  }
  return notices;
}

/** @type {(runs: Run[]) => Section} */
function summarySection(runs) {
  return {title: 'Summary', content: [sideBySide(runs, run => {
    const facts = [
      ['Length', formatDuration(run.length_ns)], ['Events', formatCount(run.events)], ['Programs', run.programs],
      ['Hosts', run.hosts],
      ['Began', run.events > 0 ? `${new Date(run.began_ms).toISOString().slice(0, 19).replace('T', ' ')} UTC` : ''],
    ];
    return make('div', '', ...troublesOf(run), make('dl', 'facts', ...facts.map(
        ([name, value]) => value !== '' && make('div', '', make('dt', '', name), make('dd', '', value)))));
  })]};
}

/** @type {(runs: Run[], top: number) => Section} */
function spansSection(runs, top) {
  if (runs.every(run => run.spans.items.length === 0)) return undefined;
  const table = spanTable(runs, top);
  return {
    title: runs.some(run => run.spans.items.some(row => row.kind === 'span')) ? 'Spans' : 'Functions',
    hint: runs.length === 2 ? 'Largest change of total time first. Open a row for its charts.' : 'Open a row for its charts.',
    tools: [
      runs.length === 1 && runs[0].spans.items.some(row => row.cpu) && cpuLegend(), searchBox('Filter by name', table.filter),
    ],
    content: [table.element, ...runs.map(run => leftOutOf(run.spans, 'rows, with the least time'))],
  };
}

/** @type {(runs: Run[]) => Section} */
function slowestSection(runs) {
  const names = [...new Set(runs.flatMap(run => run.slowest.items.map(instance => instance.name)))];
  if (names.length === 0) return undefined;
  const holder = make('div', '');
  const menu = withAttributes(make('select', '', ...names.map(name => make('option', '', name))),
      {'aria-label': 'Span or function'});
  const draw = () => holder.replaceChildren(sideBySide(runs,
      run => instanceList(run.slowest.items.filter(instance => instance.name === names[menu.selectedIndex]))));
  menu.addEventListener('change', draw);
  draw();
  return {title: 'Slowest', hint: 'The longest instances, and where their time went.', tools: [menu], content: [holder]};
}

/** @type {(runs: Run[]) => Section} */
function flamesSection(runs) {
  const estimated = runs.some(run => run.heap_estimated);
  /** @type {(bytes: number) => string} */
  const size = bytes => (estimated ? '~' : '') + formatSize(bytes);
  const kinds = [
    {key: 'time', title: 'Time', format: formatDuration, hue: 0},
    {key: 'cpu', title: 'Samples', format: formatDuration, hue: 0},
    {key: 'asleep', title: 'Sleep', format: formatDuration, hue: 215},
    {key: 'allocated', title: 'Allocated', format: size, hue: 95},
    {key: 'peak', title: 'At peak', format: size, hue: 95},
    {key: 'leaked', title: 'Not freed', format: size, hue: 95},
    {key: 'locks', title: 'Lock waits', format: formatDuration, hue: 265},
  ].filter(kind => runs.some(run => run.flames[kind.key]));
  if (kinds.length === 0) return undefined;
  const holder = make('div', '');
  /** @type {((text: string) => void)[]} */
  let searches = [];
  const box = searchBox('Find a frame', text => searches.forEach(search => search(text)));
  const tabs = choices(kinds.map(kind => kind.title), index => {
    searches = [];
    box.value = '';
    holder.replaceChildren(sideBySide(runs, run => {
      const data = run.flames[kinds[index].key];
      if (!data) return make('p', 'card empty', 'Not in this run.');
      const graph = flameGraph(data, kinds[index]);
      searches.push(graph.search);
      return graph.element;
    }));
  });
  return {title: 'Flame graphs', hint: 'Click or Enter zooms; Esc resets.', tools: [tabs, box], content: [holder]};
}

/**
 * Series of one name share a scale between two runs.
 * @type {(runs: Run[], run: Run, key: 'counters' | 'heaps', format: (value: number) => string) => HTMLElement}
 */
function seriesCharts(runs, run, key, format) {
  const others = runs.flatMap(other => other === run ? [] : other[key].items);
  return make('div', '', make('div', 'charts', ...run[key].items.map(series => {
    const peers = [series, ...others.filter(other => other.name === series.name && other.process === series.process)];
    return make('div', 'card padded', seriesChart(series, run, peers, format));
  })), leftOutOf(run[key], 'charts'));
}

/** @type {(runs: Run[]) => Section} */
function countersSection(runs) {
  if (runs.every(run => run.counters.items.length === 0)) return undefined;
  return {title: 'Counters', content: [sideBySide(runs, run => seriesCharts(runs, run, 'counters', formatValue))]};
}

/**
 * @template Item
 * @param {Part<Item>} part
 * @param {Column<Item>[]} columns
 * @param {string} [sortedBy]
 * @returns {HTMLElement}
 */
function tableOf(part, columns, sortedBy) {
  if (part.items.length === 0) return make('p', 'card empty', 'None in this run.');
  return make('div', '', sortableTable(part.items, columns, {sortedBy}).element, leftOutOf(part, 'rows'));
}

/** @type {(runs: Run[]) => Section} */
function heapSection(runs) {
  if (runs.every(run => run.sites.items.length === 0)) return undefined;
  return {title: 'Heap', hint: 'What was allocated while tracing. Not freed leaves out what libc keeps for itself.',
    content: [sideBySide(runs, run => make('div', '',
      run.heap_estimated && make('p', 'notice warn', 'These figures are estimates, from sampled allocations.'),
      run.heap_doubtful && make('p', 'notice warn', 'Some releases may be missing, so leaks may be false.'),
      seriesCharts(runs, run, 'heaps', formatSize),
      tableOf(run.sites, [
        textColumn('Site', site => run.heaps.count === 1 ? site.name : `${site.name}  (${site.process} ${site.pid})`),
        numberColumn('Calls', site => site.calls, formatCount),
        numberColumn('Allocated', site => site.allocated_bytes, formatSize),
        numberColumn('At peak', site => site.peak_bytes, formatSize),
        numberColumn('Not freed', site => site.leaked_bytes, formatSize),
      ])))]};
}

/** @type {(runs: Run[]) => Section} */
function locksSection(runs) {
  if (runs.every(run => run.locks.items.length === 0)) return undefined;
  return {title: 'Locks', content: [sideBySide(runs, run => tableOf(run.locks, [
    textColumn('Lock', lock => lock.name),
    numberColumn('Pid', lock => lock.pid, String),
    numberColumn('Waited', lock => lock.wait_ns, formatDuration),
    numberColumn('Waits', lock => lock.waits, formatCount),
    numberColumn('Max', lock => lock.max_ns, formatDuration),
    textColumn('Waited most', lock => lock.waiter),
    textColumn('Held most', lock => lock.holder),
  ], 'Waited'))]};
}

/** @type {(runs: Run[]) => Section} */
function threadsSection(runs) {
  if (runs.every(run => run.threads.items.length === 0)) return undefined;
  return {title: 'Threads', tools: [cpuLegend()], content: [sideBySide(runs, run => tableOf(run.threads, [
    textColumn('Thread', thread => `${thread.name} ${thread.tid}`),
    numberColumn('Pid', thread => thread.pid, String),
    numberColumn('On CPU', thread => thread.cpu[0], formatDuration),
    numberColumn('Preempted', thread => thread.cpu[1], formatDuration),
    numberColumn('Asleep', thread => thread.cpu[2], formatDuration),
    numberColumn('Switches', thread => thread.switches, formatCount),
    {title: 'State', show: thread => cpuBar(thread.cpu)},
  ], 'On CPU'))]};
}

/** @type {(runs: Run[]) => Section} */
function eventsSection(runs) {
  if (runs.every(run => run.others.items.length === 0)) return undefined;
  return {title: 'Events', content: [sideBySide(runs, run => tableOf(run.others, [
    textColumn('Event', event => event.name),
    numberColumn('Count', event => event.count, formatCount),
  ], 'Count'))]};
}
