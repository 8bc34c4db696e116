// Looks at each thread through /proc first, and stops only those that a stop will not disturb.
#include "ctl/attach/injector.h"

#include "ctl/attach/proc_files.h"

#ifdef __x86_64__

#include <fmt/core.h>
#include <sched.h>
#include <sys/syscall.h>

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "base/log.h"
#include "base/units.h"
#include "ctl/attach/obstacles.h"
#include "ctl/attach/remote_call.h"
#include "ctl/attach/safe_point.h"
#include "ctl/attach/system_calls.h"
#include "shm/clock.h"
#include "shm/text.h"

namespace shmtrace::ctl {
namespace {

// A thread that is running may be in a large write, which a stop would cut short. So it is watched for this
// long before it is stopped, and for much longer once it has been seen waiting in one.
constexpr uint64_t kWatchTime = 3 * shm::kMillisecond;
constexpr uint64_t kWatchTimeOfWriter = 250 * shm::kMillisecond;
// How often the modules are read again. Each stop of a sleeper restarts its time-out, so that waits for it
// too.
constexpr uint64_t kSurveyPeriod = 250 * shm::kMillisecond;

// A process in which nothing has stirred for this long is not worth more patience.
constexpr uint64_t kLongestStillness = 2 * shm::kSecond;
// A real-time thread is paused only if no other has come to a safe point for this long.
constexpr uint64_t kGraceOfRealTime = shm::kSecond;

bool has_real_time_policy(int32_t tid) {
  const int policy = sched_getscheduler(tid) & ~SCHED_RESET_ON_FORK;
  return policy == SCHED_FIFO || policy == SCHED_RR || policy == SCHED_DEADLINE;
}

// The loader does not say why it could not map a library.
std::string explain_failure(const shm::AttachReply& reply, int32_t tid) {
  const std::string text(shm::text_of(reply.text));
  const bool lacks_room = text.find("failed to map") != std::string::npos && thread_status(tid).locks_memory;
  return lacks_room ? text + "; the process locks its memory, so raise its 'ulimit -l'" : text;
}

struct Survey {
  explicit Survey(int32_t pid) : image(pid), glibc(image), safe_points(image, glibc) {}

  ProcessImage image;
  Glibc glibc;
  SafePoints safe_points;
  uint64_t made_ns = shm::monotonic_ns();
};

class Injector {
 public:
  Injector(const Injection& injection, const shm::AttachRequest& request)
      : injection_(injection), request_(request) {}

  Injected run() {
    for (uint64_t now = began_ns_;
         now < std::min(began_ns_ + injection_.patience_ns, stirred_ns_ + kLongestStillness);
         now = shm::monotonic_ns()) {
      require_same_image();
      if (survey_ == nullptr || shm::monotonic_ns() - survey_->made_ns > kSurveyPeriod) survey();
      for (const int32_t tid : candidates()) {
        if (try_thread(tid)) return result_;
      }
      back_off(stirred_ns_);
    }
    const auto usual =
        std::ranges::max_element(objections_, {}, [](const auto& entry) { return entry.second; });
    throw PassingRefusal(fmt::format("in {}, none of its threads was at a safe point; they were mostly {}",
                                     base::format_duration(shm::monotonic_ns() - began_ns_),
                                     usual != objections_.end() ? usual->first : "starting or ending"));
  }

 private:
  struct Watched {
    uint64_t stoppable_from_ns = 0;  // If it is running.
    std::optional<SystemCall> refused_in;
    uint64_t refused_ns = 0;
  };

  void require_same_image() const {
    if (proc_stat(injection_.pid).stack_start != injection_.stack_start) throw ImageGone();
  }

  void survey() {
    require_running(injection_.pid);
    try {
      survey_ = std::make_unique<Survey>(injection_.pid);
    } catch (const Refusal&) {
      require_same_image();
      throw;
    }
  }

  // The threads that the program misses least come first: of the sleepers, those that have woken least often.
  std::vector<int32_t> candidates() {
    enum Cost : uint8_t { kSleeper, kRestartsTimeout, kRunner };
    // The main thread of a young process may be about to run its event loop.
    constexpr uint64_t kSleepsOfMainThread = 20;
    std::multimap<std::pair<Cost, uint64_t>, int32_t> found;
    for (const int32_t tid : thread_ids_of(injection_.pid)) {
      const uint64_t now = shm::monotonic_ns();
      Watched& watched = watched_.try_emplace(tid, Watched{now + kWatchTime, {}, 0}).first->second;
      if (now - began_ns_ < kGraceOfRealTime && has_real_time_policy(tid)) continue;
      const std::optional<SystemCall> call = sleeping_call(tid);
      if (!call) {
        stirred_ns_ = now;
        if (now >= watched.stoppable_from_ns) found.emplace(std::pair(kRunner, 0), tid);
      } else if (kind_of(*call) == CallKind::kTransfer) {
        watched.stoppable_from_ns = now + kWatchTimeOfWriter;
        ++objections_["in a write, which would be cut short"];
      } else if (kind_of(*call) == CallKind::kOther) {
        ++objections_["in a system call that we do not interrupt"];
      } else if (watched.refused_ns == 0 || now - watched.refused_ns > 4 * kSurveyPeriod ||
                 (call != watched.refused_in && call->number != SYS_restart_syscall)) {
        const uint64_t sleeps = thread_status(tid).sleeps + (tid == injection_.pid ? kSleepsOfMainThread : 0);
        found.emplace(
            std::pair(restartable_timeout_ns(tid, *call) != 0 ? kRestartsTimeout : kSleeper, sleeps), tid);
      }
    }
    std::vector<int32_t> threads;
    for (const auto& [cost, tid] : found) threads.push_back(tid);
    return threads;
  }

  bool try_thread(int32_t tid) {
    // Trying the threads before it has taken time.
    if (const auto call = sleeping_call(tid); call && kind_of(*call) == CallKind::kTransfer) return false;
    std::optional<shm::AttachReply> reply;
    uint64_t restarted_timeout_ns = 0;
    const uint64_t began = shm::monotonic_ns();
    try {
      HeldThread thread(tid);
      if (thread.has_cut_a_write()) {
        watched_[tid].stoppable_from_ns = began + kWatchTimeOfWriter;
        base::log_warning(fmt::format(
            "thread {} began a large write just as we paused it, so that call wrote only a part", tid));
      }
      restarted_timeout_ns = thread.restarted_timeout_ns();
      reply = call_if_safe(thread);
    } catch (const ThreadGone&) {
      release_ended_thread(tid);
      return false;
    }
    result_.longest_pause_ns = std::max(result_.longest_pause_ns, shm::monotonic_ns() - began);
    warn_of_timeout(tid, restarted_timeout_ns);
    if (!reply || reply->outcome == shm::AttachReply::kBusy) return false;
    if (reply->outcome != shm::AttachReply::kDone) throw Refusal(explain_failure(*reply, tid));
    result_.unwritable = reply->unwritable;
    return true;
  }

  std::optional<shm::AttachReply> call_if_safe(HeldThread& thread) {
    const char* objection = objection_to(thread);
    if (objection == nullptr) {
      try {
        const auto reply = call_on_thread(thread, survey_->glibc, library(), request_);
        ++objections_["waiting for another that was in the loader or in fork"];
        return reply;
      } catch (const StackIsFull&) {
        objection = "at the end of their stacks";
      }
    }
    ++objections_[objection];
    if (thread.interrupted_call().number >= 0) {
      watched_[thread.tid()].refused_in = thread.interrupted_call();
      watched_[thread.tid()].refused_ns = shm::monotonic_ns();
    }
    return std::nullopt;
  }

  // A delay of under a second is no more than a busy machine causes.
  void warn_of_timeout(int32_t tid, uint64_t timeout_ns) {
    if (timeout_ns < shm::kSecond || std::exchange(has_warned_of_timeout_, true)) return;
    base::log_warning(fmt::format("thread {} was waiting with {}, which the pause made start over", tid,
                                  timeout_ns == kUnknownTimeout
                                      ? "a socket's time-out"
                                      : "a time-out of " + base::format_duration(timeout_ns)));
  }

  // Now that the thread is held, neither an exec nor a filter of its own can come between the check and the
  // call.
  const char* objection_to(const HeldThread& thread) {
    if (const char* objection = survey_->safe_points.objection(thread)) return objection;
    require_same_image();
    require_unconfined(thread_status(thread.tid()), injection_.seccomp_filters);
    return nullptr;
  }

  // By its bare name, the loader finds a library that it has loaded, without looking at any file.
  std::string library() const {
    return survey_->image.module_named(shm::kAttachLibrary) != nullptr ? shm::kAttachLibrary
                                                                       : injection_.library;
  }

  const Injection& injection_;
  const shm::AttachRequest& request_;
  std::unique_ptr<Survey> survey_;
  std::map<int32_t, Watched> watched_;
  std::map<std::string_view, uint64_t> objections_;  // With how often each was met.
  uint64_t began_ns_ = shm::monotonic_ns();
  uint64_t stirred_ns_ = shm::monotonic_ns();  // When a thread was last seen running.
  bool has_warned_of_timeout_ = false;
  Injected result_;
};

}  // namespace

Injected inject(const Injection& injection, const shm::AttachRequest& request) {
  return Injector(injection, request).run();
}

}  // namespace shmtrace::ctl

#else

shmtrace::ctl::Injected shmtrace::ctl::inject(const Injection& /*injection*/,
                                              const shm::AttachRequest& /*request*/) {
  throw Refusal("shmtrace can attach only on x86-64");
}

#endif
