#include "collector/sched_feed.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <stdexcept>

#include "shm/view/segment_file.h"

namespace shmtrace::collector {
namespace {

constexpr uint64_t kAllBuffers = uint64_t{32} << 20;
constexpr uint64_t kLargestBuffer = uint64_t{4} << 20;
// What kernel.perf_event_mlock_kb allows each processor by default.
constexpr uint64_t kUsualBuffer = uint64_t{512} << 10;

// What ends each record.
struct Trailer {
  int32_t pid;
  int32_t tid;
  uint64_t time;
};

struct Switch {
  Trailer at;
  const char* name;
};

[[noreturn]] void refuse(int error) {
  char level[16];
  std::string_view paranoid(level,
                            shm::read_file("/proc/sys/kernel/perf_event_paranoid", level, sizeof level));
  paranoid = shm::take_until(paranoid, '\n');
  std::string why = std::string("perf_event_open: ") + strerror(error);
  if (error == EMFILE) {
    why += "; it takes a descriptor for each thread and processor, so raise 'ulimit -n'";
  } else if (paranoid.empty() || error == ENOENT) {
    why += "; this kernel has no perf events";
  } else if (shm::leading_number(paranoid) > 2 && geteuid() != 0) {
    why += "; kernel.perf_event_paranoid is " + std::string(paranoid) +
           ", so run: sudo sysctl kernel.perf_event_paranoid=2";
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
      shm::open_at(AT_FDCWD, ("/proc/" + std::to_string(pid) + "/task").c_str(), O_RDONLY | O_DIRECTORY);
  std::vector<pid_t> threads;
  for (const std::string& name : shm::list_directory(tasks.get()))
    threads.push_back(static_cast<pid_t>(shm::leading_number(name)));
  return threads;
}

const char* name_of(const perf_event_header& header) {
  if (header.type == PERF_RECORD_EXIT) return shm::names::kSchedExit;
  // Following begins at an exec, on a processor.
  if (header.type == PERF_RECORD_COMM && (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0)
    return shm::names::kSchedRun;
  if (header.type != PERF_RECORD_SWITCH) return nullptr;
  if ((header.misc & PERF_RECORD_MISC_SWITCH_OUT) == 0) return shm::names::kSchedRun;
  return (header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0 ? shm::names::kSchedPreempt
                                                                  : shm::names::kSchedSleep;
}

}  // namespace

// One processor's records.
class SchedFeed::Buffer {
 public:
  Buffer(int fd, uint64_t size) : size_(size) {
    while ((base_ = shm::map_memory(nullptr, shm::page_size() + size_, PROT_READ | PROT_WRITE, MAP_SHARED,
                                    fd)) == nullptr) {
      size_ /= 2;
      if (size_ < shm::page_size())
        throw std::runtime_error("the kernel has no locked memory left for its buffers; raise 'ulimit -l'");
    }
  }
  ~Buffer() { munmap(base_, shm::page_size() + size_); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  void take(std::vector<Switch>& switches, std::vector<trace::Gap>& gaps, bool last) {
    auto& page = *reinterpret_cast<perf_event_mmap_page*>(base_);
    const uint64_t head = __atomic_load_n(&page.data_head, __ATOMIC_ACQUIRE);
    // The kernel tells of a loss with the next record that fits, and there may be none.
    const bool was_full = size_ - (head - page.data_tail) < kLargestRecord;
    for (uint64_t at = page.data_tail; at < head;) {
      const auto header = read<perf_event_header>(at);
      const auto trailer = read<Trailer>(at + header.size - sizeof(Trailer));
      if (header.type == PERF_RECORD_LOST)
        gaps.push_back({{}, std::min(time_, trailer.time), trailer.time, read<uint64_t>(at + 16), kCause});
      // A thread that is being reaped no longer has ids.
      if (const char* name = name_of(header); name != nullptr && trailer.tid > 0 && trailer.pid > 0)
        switches.push_back({trailer, name});
      time_ = trailer.time;
      loss_untold_ = false;
      at += header.size;
    }
    __atomic_store_n(&page.data_tail, head, __ATOMIC_RELEASE);
    loss_untold_ |= was_full;
    if (last && std::exchange(loss_untold_, false))
      gaps.push_back({{}, time_, shm::monotonic_ns(), 1, kCause});
  }

 private:
  static constexpr uint64_t kLargestRecord = 96;
  static constexpr const char* kCause = shm::name_of(shm::LossCause::kSched);

  // Records are made of whole words, and may wrap between any two.
  template <class T>
  T read(uint64_t position) const {
    uint64_t words[sizeof(T) / 8];
    for (uint64_t& word : words)
      word = trace::get<uint64_t>(base_ + shm::page_size() + std::exchange(position, position + 8) % size_);
    return std::bit_cast<T>(words);
  }

  uint64_t size_;
  char* base_;
  uint64_t time_ = shm::monotonic_ns();
  bool loss_untold_ = false;
};

SchedFeed::SchedFeed(pid_t pid) {
  const auto processors = static_cast<int>(sysconf(_SC_NPROCESSORS_CONF));
  // A few large buffers would use up an ordinary user's allowance, and leave none for the other processors.
  const uint64_t size =
      geteuid() != 0 ? kUsualBuffer
                     : std::clamp(std::bit_floor(kAllBuffers / processors), kUsualBuffer, kLargestBuffer);
  std::map<int, int> output_of;
  int error = ESRCH;
  for (const pid_t tid : threads_of(pid)) {
    for (int processor = 0; processor < processors; ++processor) {
      shm::Fd event = open_event(tid, processor);
      if (!event) error = event.error();
      if (event.error() == ESRCH || event.error() == ENODEV) continue;
      if (!event) refuse(error);
      if (const auto [output, is_new] = output_of.try_emplace(processor, event.get()); is_new) {
        buffers_.push_back(std::make_unique<Buffer>(event.get(), size));
      } else if (ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, output->second) != 0) {
        refuse(errno);
      }
      events_.push_back(std::move(event));
    }
  }
  if (events_.empty()) refuse(error);
}

SchedFeed::~SchedFeed() = default;

Tally SchedFeed::drain(trace::TraceWriter& writer, bool last) {
  std::vector<Switch> switches;
  std::vector<trace::Gap> gaps;
  for (const auto& buffer : buffers_) buffer->take(switches, gaps, last);
  std::stable_sort(switches.begin(), switches.end(), [](const Switch& a, const Switch& b) {
    return std::tie(a.at.tid, a.at.time) < std::tie(b.at.tid, b.at.time);
  });

  std::map<const char*, trace::TraceWriter::ClassId> classes;
  for (auto each = switches.begin(); each != switches.end();) {
    const Trailer first = each->at;
    writer.begin_run({first.pid, first.tid, 0}, 0, 0);
    for (; each != switches.end() && each->at.tid == first.tid && each->at.pid == first.pid; ++each) {
      const auto [known, is_new] = classes.try_emplace(each->name);
      if (is_new) {
        trace::EventClass type;
        type.name = each->name;
        known->second = writer.declare(type);
      }
      writer.add(known->second, each->at.time, {});
    }
    writer.end_run();
  }

  Tally tally{.kept = switches.size()};
  for (const trace::Gap& gap : gaps) {
    writer.add_gap(gap);
    tally.lost[static_cast<size_t>(shm::LossCause::kSched)] += gap.count;
  }
  return tally;
}

}  // namespace shmtrace::collector
