// The slowest instances of a span, each as a waterfall of what its threads did.

/** @type {(line: Line) => number} */
const timeIn = line => sum(line.busy);

/**
 * A bar that stands for many neighbours is as high as the share of its time that they take.
 * @type {(instance: Instance, classes: string, bars: number[], busy?: number[]) => HTMLElement[]}
 */
function barsOf(instance, classes, bars, busy = undefined) {
  const whole = instance.duration_ns || 1;
  return bars.flatMap((start, i) => {
    if (i % 2 === 1) return [];
    const length = bars[i + 1];
    const time = busy ? busy[i / 2] : length;
    const bar = placed(make('i', length > whole / 100 && time === length ? `${classes} wide` : classes), start / whole,
        length / whole);
    if (time < length) bar.style[classes === 'preempted' ? 'bottom' : 'top'] = `${95 * (1 - time / length)}%`;
    return [withAttributes(bar, {title: `${formatDuration(time)}, from ${formatDuration(start)}`})];
  });
}

/** @type {(name: string, depth: number, amount: string, bars: HTMLElement[]) => HTMLElement} */
function lane(name, depth, amount, bars) {
  const label = withAttributes(make('span', 'label', name), {title: name});
  label.style.paddingLeft = `${0.9 * Math.min(depth, 10)}em`;
  return make('div', 'lane', label, make('span', 'amount', amount), make('span', 'track', ...bars));
}

/** @type {(instance: Instance, tid: number) => HTMLElement[]} */
function lanesOfThread(instance, tid) {
  const MOST_LANES = 30;
  const own = instance.lines.filter(line => line.tid === tid);
  const states = own.filter(line => line.kind === 'preempted' || line.kind === 'asleep');
  const others = own.filter(line => !states.includes(line));
  const longest = [...others].sort((a, b) => timeIn(b) - timeIn(a)).slice(0, MOST_LANES);
  /** @type {(line: Line) => HTMLElement} */
  const laneOf = line => {
    const atLeast = instance.whole ? '' : '\u2265';
    const count = line.count > 1 && line.kind !== 'sample' ? ` \u00d7${atLeast}${formatCount(line.count)}` : '';
    return lane((line.name || 'stalled by shmtrace') + count, Math.max(1, line.depth), atLeast + formatDuration(timeIn(line)),
        barsOf(instance, line.kind, line.bars, line.busy));
  };
  const shown = others.filter(line => longest.includes(line));
  const lanes = ['slice', 'lock', 'holding', 'stall', 'sample'].flatMap(
      kind => shown.filter(line => line.kind === kind).map(laneOf));
  const isOwn = tid === instance.tid && !instance.async;
  if (isOwn) {
    lanes.unshift(lane(instance.name, 0, formatDuration(instance.duration_ns),
        barsOf(instance, 'whole', [0, instance.duration_ns])));
  }
  if ((isOwn && instance.cpu) || states.length > 0) {
    const busy = isOwn ? [0, instance.duration_ns] : own.flatMap(line => line.depth === 1 ? line.bars : []);
    lanes.push(lane('CPU state', 1, '', [
      // Where bars were left out, the time between the others may not have been on a CPU.
      ...barsOf(instance, 'running', instance.whole ? busy : []),
      ...states.flatMap(line => barsOf(instance, line.kind, line.bars, line.busy)),
    ]));
  }
  if (others.length > shown.length) lanes.push(lane(`(${others.length - shown.length} shorter rows)`, 1, '', []));
  return lanes.length === 0 ? [] : [make('div', 'thread', `thread ${tid} ${instance.threads[tid]}`), ...lanes];
}

/** @type {(instance: Instance) => HTMLElement} */
function waterfall(instance) {
  const tids = [...new Set([instance.tid, ...instance.lines.map(line => line.tid)])];
  const [onCpu, preempted, asleep] = instance.cpu || [0, 0, 0];
  /** @type {[string, string, number][]} */
  const parts = [
    ['running', 'on CPU', onCpu], ['preempted', 'preempted', preempted], ['asleep', 'asleep', asleep],
    ['lock', 'waiting for locks', instance.lock_wait_ns], ['stall', 'stalled by shmtrace', instance.stall_ns],
  ];
  /** @type {[string, string][]} */
  const entries = parts.filter(([, , ns]) => ns > 0).map(([classes, text, ns]) => [classes, `${formatDuration(ns)} ${text}`]);
  const remarks = [
    instance.guessed && 'Its end is a guess.',
    instance.left_thread && 'It is a coroutine\'s or a fiber\'s, so what its thread did meanwhile is not drawn.',
    instance.async && 'Where no thread has a bar, it was queued or waiting.',
    !instance.whole && 'The shortest bars are left out.',
  ];
  return make('div', 'waterfall',
      make('div', 'lane', make('span', ''), make('span', ''), tickRow(timeTicks(instance.duration_ns, 6))),
      instance.async && lane(instance.name, 0, formatDuration(instance.duration_ns),
          barsOf(instance, 'whole', [0, instance.duration_ns])),
      ...tids.flatMap(tid => lanesOfThread(instance, tid)),
      make('p', 'quiet', legend(...entries), remarks.filter(Boolean).join(' ')),
      make('code', '', `shmtrace print --pid ${instance.pid} ${tids.map(tid => `--tid ${tid}`).join(' ')} ` +
          `--from ${instance.from} --to ${instance.to} TRACE`));
}

/**
 * The first is open.
 * @type {(instances: Instance[]) => HTMLElement}
 */
function instanceList(instances) {
  if (instances.length === 0) return make('p', 'card empty', 'Not in this run.');
  return make('div', 'card', ...instances.map((instance, index) => {
    const entry = make('details', 'instance', make('summary', '',
        make('b', '', formatDuration(instance.duration_ns)),
        make('span', 'name', instance.name, make('span', 'fields', instance.fields)),
        make('span', 'quiet', `at ${formatDuration(instance.time)}`)));
    entry.append(waterfall(instance));
    entry.open = index === 0;
    return entry;
  }));
}
