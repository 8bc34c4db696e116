// Asks the kernel for samples, and runs the thread that reads them.
#include "collector/sources/profile/sampler.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <csignal>
#include <utility>
#include <vector>

#include "collector/sources/profile/thread_state.h"
#include "shm/clock.h"

namespace shmtrace::collector {
namespace {

// If nobody takes the samples, those beyond this many are counted as lost.
constexpr size_t kMostWaitingSamples = 1'000'000;
constexpr uint64_t kLongestDelay = 150 * shm::kMillisecond;

PerfEvents open_sampling_events(int32_t pid, const ProfileSettings& settings) {
  // The kernel's limit: a record's size has 16 bits.
  constexpr uint64_t kLargestCopy = 65528;
  constexpr uint64_t kBesideStack = 512;
  const auto sampling = [&](uint64_t which, uint64_t period) {
    perf_event_attr request = software_event(which);
    request.sample_period = period;
    request.sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    request.sample_regs_user = sampled_registers();
    request.sample_stack_user = static_cast<uint32_t>(std::min(settings.stack_bytes / 8 * 8, kLargestCopy));
    request.exclude_kernel = settings.includes_kernel ? 0 : 1;
    return request;
  };
  std::vector<perf_event_attr> requests = {sampling(PERF_COUNT_SW_CPU_CLOCK, settings.period_ns())};
  requests[0].task = requests[0].comm = requests[0].mmap = requests[0].mmap2 = 1;
  requests[0].context_switch = settings.sleeps != ProfileSettings::Sleeps::kIgnored ? 1 : 0;
  uint64_t buffer_size = perf_buffer_share(uint64_t{128} << 20);
  if (settings.sleeps == ProfileSettings::Sleeps::kBySwitches) {
    requests.push_back(sampling(PERF_COUNT_SW_CONTEXT_SWITCHES, 1));
    // Hundreds of threads may switch before ours gets a turn.
    buffer_size = perf_buffer_share(uint64_t{256} << 20, uint64_t{32} << 20);
  }
  return {
      pid, std::move(requests), {settings.stack_bytes + kBesideStack, buffer_size}, shm::LossCause::kProfile};
}

}  // namespace

Sampler::Sampler(int32_t pid, const ProfileSettings& settings)
    : settings_(settings), events_(open_sampling_events(pid, settings)), doorbell_(eventfd(0, EFD_CLOEXEC)) {
  // From here on, the kernel reports each new thread, name and mapping.
  if (pid == 0) return;
  const uint64_t now = shm::monotonic_ns();
  processes_.adopt(pid, now);
  processes_.look_around(now);
}

void Sampler::start() {
  if (thread_.joinable() || is_stopping_.load()) return;
  // Each sampled module keeps its file open. A command has been started by now, so it does not inherit the
  // raised limit.
  allow_many_descriptors();
  // The thread inherits this mask. Signals are for the thread that they are meant to wake.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  thread_ = std::thread([this] { run(); });
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void Sampler::stop() {
  is_stopping_.store(true);
  eventfd_write(doorbell_.get(), 1);
  if (thread_.joinable()) thread_.join();
}

// A program that has just started or loaded a library may soon end, and its files be out of reach then. So
// the pauses are short at first, and grow while nothing is mapped.
void Sampler::run() {
  const bool looks_at_sleepers = settings_.sleeps == ProfileSettings::Sleeps::kBySampling;
  const uint64_t longest_pause = looks_at_sleepers ? kSleeperLookInterval : shm::kSecond;
  const uint64_t started = shm::monotonic_ns();
  for (uint64_t quiet_ns = 0; !is_stopping_.load();) {
    events_.wait(doorbell_.get(), std::clamp(quiet_ns, kSleeperLookInterval, longest_pause));
    const std::scoped_lock lock(mutex_);
    const uint64_t now = read_records(false);
    processes_.look_around(now);
    quiet_ns = now - std::max(started, processes_.last_mapping_time());
  }
}

uint64_t Sampler::read_records(bool last) {
  const uint64_t now =
      events_.take([this](const PerfRecord& record) { processes_.add(record); }, batch_.gaps, last);
  if (std::vector<KernelEvent>& events = batch_.events; events.size() > kMostWaitingSamples) {
    const size_t kept = kMostWaitingSamples / 2;
    batch_.gaps.push_back(
        {{}, events[kept].time, now, events.size() - kept, shm::name_of(shm::LossCause::kProfile)});
    events.resize(kept);
  }
  return read_until_ = now;
}

KernelBatch Sampler::take(bool with_open_sleeps) {
  const std::scoped_lock lock(mutex_);
  // Few large batches cost less than many small ones, so the reading is left to the thread while that keeps
  // up.
  if (!with_open_sleeps && shm::monotonic_ns() - read_until_ < kLongestDelay)
    return std::exchange(batch_, {});
  const uint64_t now = read_records(is_stopping_.load());
  with_open_sleeps ? processes_.flush(now) : processes_.look_around(now);
  return std::exchange(batch_, {});
}

KernelBatch Sampler::finish() {
  if (is_stopping_.load()) return {};
  stop();
  return take(true);
}

}  // namespace shmtrace::collector
