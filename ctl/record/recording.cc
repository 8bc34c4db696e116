// Creates `record`'s session, runs its collector, and removes the session at the end.
#include "ctl/record/recording.h"

#include "base/log.h"
#include "collector/stream_options.h"

namespace shmtrace::ctl {

Recording::Recording(Sessions& sessions, const RecordingRequest& request,
                     std::function<void(const shm::SegmentFile&)> observe)
    : sessions_(sessions), output_(request.output) {
  shm::Transaction transaction(sessions.directory());
  shm::Session& session = create_own_session(transaction, "record-", request.ring, request.scope);
  name_ = shm::text_of(session.name);
  session.functions = request.function_settings;
  session.sample_bytes = request.sample_bytes;
  request.rule.add_to(transaction, session.id, {}, true);
  for (const std::string& group : request.groups) transaction.add_rule(session.id, {}, group, true, 0);
  if (!request.narrowing.patterns.empty()) request.narrowing.add_to(transaction, session.id, {}, true);
  for (const std::string& pattern : request.excluded) transaction.add_rule(session.id, {}, pattern, false, 0);
  const auto serve_patches = [patcher = request.patcher, id = session.id](const shm::SegmentFile& file,
                                                                          collector::Heartbeat& heartbeat) {
    if (patcher != nullptr) patcher->serve(file, id, &heartbeat);
  };
  collector_.emplace(
      sessions.directory(), session,
      collector::CollectorOptions{
          request.output, request.rotation, false, request.reaps, base::log_warning,
          [observe = std::move(observe)](collector::ProcessFeed& feed) { observe(feed.file()); },
          request.patterns, request.kernel_feeds, serve_patches,
          request.patcher != nullptr ? &request.patcher->tally().unpatched() : nullptr});
  waking_.emplace(sessions.directory().control().live_of(session.id));
  const std::vector<shm::Unreached> unreached = transaction.commit();
  // A command has yet to start, so no process that is running now matters to its recording.
  if (!request.reaps) unreached_ = shm::describe_unreached(unreached, request.scope);
  sessions.warn_of_refusals(collector_->session());
}

template <class Work>
bool Recording::attempt(Work work) {
  try {
    return work();
  } catch (const std::exception& error) {
    base::log_error(error.what());
    failed_ = true;
    return false;
  }
}

bool Recording::step(uint64_t deadline_ns) {
  const uint64_t now = shm::monotonic_ns();
  return now < deadline_ns && attempt([&] { return collector_->step(deadline_ns - now); });
}

void Recording::note_reaped(uint64_t tag, int wait_status) {
  if (running()) collector_->note_reaped(tag, wait_status);
}

bool Recording::has_live_processes() { return collector_->has_live_processes(); }

void Recording::end() {
  if (!running()) return;
  const uint64_t session = collector_->session();
  const auto change = [&](auto edit) {
    shm::Transaction transaction(sessions_.directory());
    if (transaction.tables().view().find(session) != nullptr) edit(transaction);
    transaction.commit();
    return true;
  };
  const auto stop = [&](shm::Transaction& transaction) {
    transaction.require(name_).state = shm::SessionState::kStopped;
  };
  // If the directory is too full to take the change, the rings are still worth draining.
  try {
    change(stop);
  } catch (const std::exception& error) {
    base::log_warning(error.what());
  }
  if (!failed_) {
    attempt([&] {
      collector_->finish();
      return true;
    });
  }
  for (const std::string& problem : {collector_->shortfall(), unreached_}) {
    if (problem.empty() || std::exchange(failed_, true)) continue;
    base::log_error(problem);
  }
  summary_ = collector::summarise(collector_->tally(), collector_->close_trace(), output_);
  empty_ = collector_->tally().kept == 0 && collector_->tally().total_lost() == 0;
  collector_.reset();
  attempt([&] { return change([&](shm::Transaction& transaction) { transaction.remove(session); }); });
}

}  // namespace shmtrace::ctl
