// The shape of the data that page_data.cc puts in the page. Times are nanoseconds from a run's first event.

/**
 * The largest items of a list. `count` is the size of the whole list, where that may be more than the two others.
 * @template Item
 * @typedef {{items: Item[], left_out: number, count?: number}} Part
 */

/**
 * A figure in each column of time; null where it had no value.
 * @typedef {{min: (number | null)[], max: (number | null)[], last: (number | null)[]}} Columns
 * @typedef {Columns & {name: string, process: string, pid: number}} Series
 * @typedef {{times: number, amount: number, largest: number, when: Columns}} Trouble
 * @typedef {[onCpu: number, preempted: number, asleep: number]} CpuTimes
 */

/**
 * Bin N holds the durations from 2^(N/4 - 1) ns.
 * @typedef {object} Latencies
 * @property {number} first_bin
 * @property {number[]} histogram From the first bin on.
 * @property {number[]} counts For each column of time.
 * @property {number[]} p50 A bin for each column, or 0; as are `p99` and `max`.
 * @property {number[]} p99
 * @property {number[]} max
 * @property {number[][]} [heat] For each bin, its count in each column, without the last zeroes.
 */

/**
 * @typedef {object} SpanFigures
 * @property {string} name
 * @property {string} group The values of --by.
 * @property {'span' | 'function'} kind
 * @property {number} calls
 * @property {number} guessed
 * @property {number} total_ns
 * @property {number} self_ns
 * @property {number[]} percentiles
 * @property {number} max_ns
 * @property {CpuTimes} [cpu]
 * @typedef {SpanFigures & (Latencies | {histogram: undefined})} SpanRow
 */

/**
 * The bars of one thread that have one kind, depth and name.
 * @typedef {object} Line
 * @property {number} tid
 * @property {'slice' | 'preempted' | 'asleep' | 'lock' | 'holding' | 'stall' | 'sample'} kind
 * @property {number} depth
 * @property {string} name
 * @property {number[]} bars The start and the length of each in turn, from the instance's beginning.
 * @property {number[]} busy For each bar, which may stand for many neighbours, the time that those take.
 * @property {number} count
 */

/**
 * @typedef {object} Instance
 * @property {string} name
 * @property {string} fields
 * @property {number} time
 * @property {number} duration_ns
 * @property {string} from Values for --from and --to.
 * @property {string} to
 * @property {number} pid
 * @property {number} tid
 * @property {Record<string, string>} threads Their names, by tid.
 * @property {boolean} async
 * @property {boolean} guessed
 * @property {boolean} whole
 * @property {boolean} left_thread
 * @property {CpuTimes} [cpu]
 * @property {number} lock_wait_ns
 * @property {number} stall_ns
 * @property {Line[]} lines
 */

/**
 * @typedef {object} FlameData
 * @property {string[]} names
 * @property {number[]} kinds For each name: 0 for a process, 1 for a function, 2 for a span.
 * @property {number[]} frames The depth, name, total and self of each in turn, depth first.
 * @property {number[]} heaviest The name and the sum of self of each in turn.
 * @property {number} left_out
 */

/**
 * @typedef {{name: string, process: string, pid: number, calls: number, allocated_bytes: number,
 *            peak_bytes: number, leaked_bytes: number}} Site
 * @typedef {{name: string, pid: number, waits: number, wait_ns: number, max_ns: number, waiter: string,
 *            holder: string}} LockRow
 * @typedef {{name: string, pid: number, tid: number, switches: number, cpu: CpuTimes}} ThreadRow
 */

/**
 * @typedef {object} Run
 * @property {string} label
 * @property {string} hosts
 * @property {string} programs
 * @property {number} began_ms Since 1970.
 * @property {number} length_ns
 * @property {number} column_ns
 * @property {number} events
 * @property {(Trouble & {cause: string})[]} losses
 * @property {Trouble} stalls
 * @property {number} unpaired
 * @property {number} guessed
 * @property {{name: string, count: number, meant: string}[]} mistakes Ends that seem to be meant for another span.
 * @property {{name: string, pid: number, signal: string}[]} killed
 * @property {number} killed_count
 * @property {boolean} filtered
 * @property {boolean} damaged
 * @property {string} unpatched Names the chosen functions that could not be patched; empty if there are none.
 * @property {boolean} groups_overflowed
 * @property {boolean} coroutines
 * @property {boolean} heap_estimated
 * @property {boolean} heap_doubtful
 * @property {number[]} percentiles In millionths.
 * @property {Part<SpanRow>} spans
 * @property {Part<Instance>} slowest
 * @property {Record<string, FlameData | undefined>} flames
 * @property {Part<Series>} counters
 * @property {Part<Series>} heaps
 * @property {Part<Site>} sites
 * @property {Part<LockRow>} locks
 * @property {Part<ThreadRow>} threads
 * @property {Part<{name: string, count: number}>} others
 */

/** @typedef {{version: string, selection: string, top: number, runs: Run[]}} Report */
