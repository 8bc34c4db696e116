// Opens an event for each thread and processor, and explains a refusal.
#include "collector/sources/perf/perf_events.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <stdexcept>
#include <utility>

#include "collector/sources/perf/proc_files.h"
#include "shm/bytes.h"
#include "shm/clock.h"
#include "shm/text.h"

namespace shmtrace::collector {
namespace {

// PERF_FORMAT_LOST, from Linux 6.0.
constexpr uint64_t kReadLostCount = 1U << 4;

shm::Fd open_perf_event(const perf_event_attr& request, int32_t tid, int processor) {
  return shm::Fd(shm::sys(SYS_perf_event_open, &request, tid, processor, -1, PERF_FLAG_FD_CLOEXEC));
}

std::string remedy_for_refusal(int error, int32_t pid) {
  char text[16];
  std::string_view paranoid(text, shm::read_file("/proc/sys/kernel/perf_event_paranoid", text, sizeof text));
  paranoid = shm::take_until(paranoid, '\n');
  if (error == EMFILE) return "it takes a descriptor for each thread and processor, so raise 'ulimit -n'";
  if (error == ESRCH) return "the process has ended, or /proc belongs to another pid namespace";
  if (paranoid.empty() || error == ENOENT) return "this kernel has no perf events";
  if (pid != 0 && open_perf_event(software_event(PERF_COUNT_SW_DUMMY), 0, -1)) {
    return fmt::format(
        "process {} is not yours, or has changed its user or made itself undumpable; record as root", pid);
  }
  if (shm::leading_number(paranoid) > 2 && error == EACCES) {
    return fmt::format("kernel.perf_event_paranoid is {}, so run: sudo sysctl kernel.perf_event_paranoid=2",
                       paranoid);
  }
  return "a seccomp filter or a security module forbids it, as in many containers; start the container with "
         "--cap-add PERFMON, or record from outside it with --pid";
}

[[noreturn]] void throw_refusal(int error, int32_t pid) {
  throw std::runtime_error(
      fmt::format("perf_event_open: {}; {}", strerror(error), remedy_for_refusal(error, pid)));
}

std::vector<int32_t> threads_to_follow(int32_t pid) {
  if (pid == 0) return {0};
  allow_many_descriptors();
  return thread_ids_of(pid);
}

}  // namespace

perf_event_attr software_event(uint64_t which) {
  perf_event_attr request{};
  request.size = sizeof request;
  request.type = PERF_TYPE_SOFTWARE;
  request.config = which;
  request.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  request.sample_id_all = request.exclude_kernel = request.exclude_hv = request.use_clockid = 1;
  request.clockid = CLOCK_MONOTONIC;
  return request;
}

bool may_sample_kernel() {
  perf_event_attr request = software_event(PERF_COUNT_SW_DUMMY);
  request.exclude_kernel = 0;
  return static_cast<bool>(open_perf_event(request, 0, -1));
}

void allow_many_descriptors() {
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

uint64_t perf_buffer_share(uint64_t total, uint64_t most) {
  // What kernel.perf_event_mlock_kb allows an ordinary user by default, for each processor that is online.
  constexpr uint64_t kUsual = uint64_t{512} << 10;
  return std::clamp(std::bit_floor(total / sysconf(_SC_NPROCESSORS_ONLN)), kUsual, most);
}

PerfEvents::PerfEvents(int32_t pid, std::vector<perf_event_attr> requests, PerfBufferSizes sizes,
                       shm::LossCause cause)
    : cause_(shm::name_of(cause)) {
  perf_event_attr trial = software_event(PERF_COUNT_SW_DUMMY);
  trial.read_format = kReadLostCount;
  kernel_counts_losses_ = static_cast<bool>(open_perf_event(trial, 0, -1));
  for (perf_event_attr& request : requests) {
    request.inherit = 1;
    request.disabled = request.enable_on_exec = pid == 0 ? 1 : 0;
    request.read_format = kernel_counts_losses_ ? kReadLostCount : 0;
  }

  // This count includes processors that are offline. Their events fail with ENODEV, so they get no buffer.
  const auto processors = static_cast<int>(sysconf(_SC_NPROCESSORS_CONF));
  std::map<int, std::vector<int>> by_processor;
  for (const int32_t tid : threads_to_follow(pid)) {
    for (int processor = 0; processor < processors; ++processor) {
      for (const perf_event_attr& request : requests) {
        shm::Fd event = open_perf_event(request, tid, processor);
        if (event.error() == ESRCH || event.error() == ENODEV) continue;
        if (!event) throw_refusal(event.error(), pid);
        by_processor[processor].push_back(event.get());
        events_.push_back(std::move(event));
      }
    }
  }
  if (events_.empty()) throw_refusal(ESRCH, pid);

  // The first event on each processor has the buffer, and the others there write to it.
  std::vector<int> owners;
  for (auto& [processor, events] : by_processor) {
    owners.push_back(events[0]);
    wakers_.push_back(std::move(events));
  }
  buffers_.emplace(owners, sizes);
  for (const std::vector<int>& events : wakers_) {
    for (const int event : events) {
      if (event != events[0] && ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, events[0]) != 0)
        throw_refusal(errno, 0);
    }
  }
}

uint64_t PerfEvents::take(const PerfBuffers::Visit& visit, std::vector<trace::Gap>& gaps, bool last) {
  if (last && !std::exchange(has_ended_, true)) {
    for (const shm::Fd& event : events_) ioctl(event.get(), PERF_EVENT_IOC_DISABLE, 0);
  }
  const uint64_t now = shm::monotonic_ns();
  buffers_->take(now, [&](const PerfRecord& record) {
    if (record.type == PERF_RECORD_LOST) {
      const auto count = shm::get<uint64_t>(&record.body[sizeof(uint64_t)]);
      gaps.push_back({{}, std::min(record.previous_time, record.time), record.time, count, cause_});
      reported_losses_ += count;
    }
    // A thread that is being reaped no longer has ids.
    if (record.type == PERF_RECORD_LOST || (record.pid > 0 && record.tid > 0)) visit(record);
  });
  if (last) add_unreported_loss(gaps);
  return now;
}

// An older kernel does not say how much it dropped. One record then stands for all.
void PerfEvents::add_unreported_loss(std::vector<trace::Gap>& gaps) {
  const std::optional<uint64_t> since = buffers_->full_since();
  if (!since || reported_losses_ == UINT64_MAX) return;
  uint64_t lost = kernel_counts_losses_ ? 0 : reported_losses_ + 1;
  for (const shm::Fd& event : events_) {
    if (uint64_t counts[2]; read(event.get(), counts, sizeof counts) == sizeof counts) lost += counts[1];
  }
  const uint64_t reported = std::exchange(reported_losses_, UINT64_MAX);
  if (lost > reported) gaps.push_back({{}, *since, shm::monotonic_ns(), lost - reported, cause_});
}

// Every event of a buffer is woken with it. But one whose threads have all ended would wake us without end.
void PerfEvents::wait(int other, uint64_t timeout_ns) {
  std::vector<pollfd> watched;
  watched.reserve(wakers_.size() + 1);
  for (const std::vector<int>& events : wakers_)
    watched.push_back({events.empty() ? -1 : events.back(), POLLIN, 0});
  watched.push_back({other, POLLIN, 0});
  poll(watched.data(), watched.size(), static_cast<int>(timeout_ns / shm::kMillisecond));
  for (size_t i = 0; i < wakers_.size(); ++i) {
    if ((watched[i].revents & (POLLHUP | POLLERR)) != 0) wakers_[i].pop_back();
  }
}

}  // namespace shmtrace::collector
