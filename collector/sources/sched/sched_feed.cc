// Opens the kernel's perf events for a process tree, and writes its context switches to a trace.
#include "collector/sources/sched/sched_feed.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <stdexcept>

#include "base/log.h"
#include "collector/drain/notes.h"
#include "shm/view/segment_file.h"

namespace shmtrace::collector {
namespace {

[[noreturn]] void refuse(int error) {
  char level[16];
  std::string_view paranoid(level,
                            shm::read_file("/proc/sys/kernel/perf_event_paranoid", level, sizeof level));
  paranoid = shm::take_until(paranoid, '\n');
  std::string why = fmt::format("perf_event_open: {}", strerror(error));
  if (error == EMFILE) {
    why += "; it takes a descriptor for each thread and processor, so raise 'ulimit -n'";
  } else if (paranoid.empty() || error == ENOENT) {
    why += "; this kernel has no perf events";
  } else if (shm::leading_number(paranoid) > 2 && geteuid() != 0) {
    why += fmt::format("; kernel.perf_event_paranoid is {}, so run: sudo sysctl kernel.perf_event_paranoid=2",
                       paranoid);
  } else {
    why += "; a seccomp filter, as in many containers, may forbid it, or the process may not be yours";
  }
  throw std::runtime_error(why);
}

shm::Fd open_event(pid_t tid, int processor) {
  perf_event_attr request{};
  request.size = sizeof request;
  request.type = PERF_TYPE_SOFTWARE;
  request.config = PERF_COUNT_SW_DUMMY;
  request.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  request.sample_id_all = request.context_switch = request.task = request.comm = request.inherit = 1;
  request.exclude_kernel = request.exclude_hv = request.use_clockid = 1;
  request.clockid = CLOCK_MONOTONIC;
  request.disabled = request.enable_on_exec = tid == 0 ? 1 : 0;
  return shm::Fd(shm::sys(SYS_perf_event_open, &request, tid, processor, -1, PERF_FLAG_FD_CLOEXEC));
}

std::vector<pid_t> threads_of(pid_t pid) {
  if (pid == 0) return {0};
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  const shm::Fd tasks =
      shm::open_at(AT_FDCWD, fmt::format("/proc/{}/task", pid).c_str(), O_RDONLY | O_DIRECTORY);
  std::vector<pid_t> threads;
  for (const std::string& name : shm::list_directory(tasks.get()))
    threads.push_back(static_cast<pid_t>(shm::leading_number(name)));
  return threads;
}

}  // namespace

SchedFeed::SchedFeed(pid_t pid) {
  // This count includes processors that are offline. Their events fail with ENODEV, so they get no buffer.
  const auto processors = static_cast<int>(sysconf(_SC_NPROCESSORS_CONF));
  // The first event on each processor has the buffer, and the others there write to it.
  std::map<int, int> buffer_event_of;
  std::vector<int> buffer_events;
  std::vector<std::pair<int, int>> redirections;
  int error = ESRCH;
  for (const pid_t tid : threads_of(pid)) {
    for (int processor = 0; processor < processors; ++processor) {
      shm::Fd event = open_event(tid, processor);
      if (!event) error = event.error();
      if (event.error() == ESRCH || event.error() == ENODEV) continue;
      if (!event) refuse(error);
      if (const auto [first, is_new] = buffer_event_of.try_emplace(processor, event.get()); is_new) {
        buffer_events.push_back(event.get());
      } else {
        redirections.emplace_back(event.get(), first->second);
      }
      events_.push_back(std::move(event));
    }
  }
  if (events_.empty()) refuse(error);
  buffers_.emplace(buffer_events);
  for (const auto& [event, output] : redirections) {
    if (ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, output) != 0) refuse(errno);
  }
  // From here on, the kernel reports each new thread and each new name.
  if (pid == 0) return;
  for (const pid_t tid : threads_of(pid)) threads_.adopt(pid, tid);
}

Tally SchedFeed::drain(trace::TraceWriter& writer, bool last) {
  std::vector<trace::Gap> gaps;
  std::vector<SchedEvent> events = threads_.events_for(buffers_->take(gaps, last), writer.chunk());
  std::ranges::stable_sort(events, {}, &SchedEvent::tid);

  Tally tally;
  std::map<const char*, trace::TraceWriter::ClassId> classes;
  for (auto each = events.begin(); each != events.end();) {
    const trace::Origin origin{each->pid, each->tid, 0};
    writer.begin_run(origin, 0, 0);
    for (; each != events.end() && each->tid == origin.tid && each->pid == origin.pid; ++each) {
      if (each->marker == shm::names::kThreadName) {
        Notes(writer).thread_name(each->time, each->thread_name);
        continue;
      }
      const auto [known, is_new] = classes.try_emplace(each->marker);
      if (is_new) {
        trace::EventClass type;
        type.name = each->marker;
        known->second = writer.declare(type);
      }
      writer.add(known->second, each->time, {});
      ++tally.kept;
    }
    writer.end_run();
  }

  for (const trace::Gap& gap : gaps) {
    writer.add_gap(gap);
    tally.lost[static_cast<size_t>(shm::LossCause::kSched)] += gap.count;
  }
  for (const std::string& process : threads_.take_escaped()) {
    base::log_warning(
        fmt::format("--sched ends early for process {}: the kernel stops following one that executes a "
                    "setuid, setgid or unreadable program",
                    process));
  }
  return tally;
}

}  // namespace shmtrace::collector
