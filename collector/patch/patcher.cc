// Writes plans into segments. Each build of a module is planned once, however many processes load it.
#include "collector/patch/patcher.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "shm/view/catalogue.h"

namespace shmtrace::collector {
namespace {

using shm::PatchMailbox;

std::string key_of(const shm::Module& module) {
  return trace::ModuleBuild::of(module.file).text() + module.path;
}

// A fork child has its parent's patches.
bool is_inherited(const shm::Module& module, const shm::SegmentFile& file) {
  return module.loaded_ns == 0 && file.process().forked != 0;
}

// The process may have given up waiting, so the state is not simply stored.
void move_on(PatchMailbox& mailbox, uint32_t from, uint32_t to) {
  if (mailbox.state.compare_exchange_strong(from, to)) shm::futex_wake_all(mailbox.state);
}

}  // namespace

const PlannedModule& Patcher::planned(const shm::Module& module, int32_t pid, PatchConditions conditions) {
  const std::pair key(key_of(module), conditions);
  const auto known = planned_.find(key);
  return known != planned_.end()
             ? known->second
             : planned_.emplace(key, planner_.plan(module, pid, conditions)).first->second;
}

StackHazards Patcher::hazards_in(std::span<const shm::Module> modules, int32_t pid) {
  StackHazards all;
  if (!planner_.request().catches_exits()) return all;
  for (const shm::Module& module : modules) {
    const auto [known, is_new] = hazards_.try_emplace(key_of(module));
    if (is_new && module.path.find('/') != std::string::npos) {
      trace::ModuleFiles files(module.path, trace::ModuleBuild::of(module.file));
      files.loaded = {pid, module.base, module.file};
      known->second = hazards_of_module(module.path, files.open_module().get());
    }
    all.has_bad_unwinder |= known->second.has_bad_unwinder;
    all.walks_stacks |= known->second.walks_stacks;
  }
  return all;
}

void Patcher::prepare(std::span<const shm::Module> modules, int32_t pid) {
  const PatchConditions conditions{is_live_, false, hazards_in(modules, pid).has_bad_unwinder, is_live_};
  for (const shm::Module& module : modules) planned(module, pid, conditions);
}

void Patcher::answer(const shm::SegmentFile& file) {
  if (file.header().patches.state.load() == PatchMailbox::kAsked)
    throw std::runtime_error(
        fmt::format("process {} is being patched by another recording; try again", file.visible_pid()));
  send(file, false);
  file.header().patches.state.store(PatchMailbox::kAnswered);
}

void Patcher::serve(const shm::SegmentFile& file, uint64_t session, Heartbeat* heartbeat) {
  PatchMailbox& mailbox = file.header().patches;
  const uint32_t state = mailbox.state.load();
  if (state == PatchMailbox::kApplied) {
    const auto client = clients_.find(file.segment_name().id);
    if (client == clients_.end() || !std::exchange(client->second.owes_outcomes, false)) return;
    read_outcomes(file, client->second);
    move_on(mailbox, state, PatchMailbox::kIdle);
  } else if (state == PatchMailbox::kAsked && session != 0 &&
             mailbox.ring.load() == file.segment().ring_of(session)) {
    const Heartbeat::SlowWork planning(heartbeat);
    send(file, true);
    move_on(mailbox, state, PatchMailbox::kAnswered);
  }
}

void Patcher::send(const shm::SegmentFile& file, bool was_asked) {
  PatchMailbox& mailbox = file.header().patches;
  const auto [place, is_first] = clients_.try_emplace(file.segment_name().id);
  Client& client = place->second;
  if (is_first && !was_asked) {
    client.missed_before = mailbox.calls_missed.load();
    // A segment's data is never freed, so this takes over the room of an earlier attachment's plans.
    client.room_offset = mailbox.plans.load();
    client.room_size = shm::round_up(mailbox.plans_size.load(), 4096);
  }
  has_served_ = true;
  std::vector<shm::Module> modules = shm::Catalogue(file.segment()).modules();
  std::erase_if(modules, [](const shm::Module& module) { return module.unloaded != 0; });
  const bool has_threads = was_asked && mailbox.has_threads.load() != 0;
  const int32_t pid = file.find_pid();

  const StackHazards hazards = hazards_in(modules, pid);

  std::string plans;
  // A plan with no sites carries the news, ahead of any patch.
  if (std::exchange(client.hazards, hazards) != hazards) {
    shm::ModulePlan news{};
    news.bans_stubs = hazards.has_bad_unwinder ? 1 : 0;
    news.doubts_callers = hazards.walks_stacks ? 1 : 0;
    plans.assign(reinterpret_cast<const char*>(&news), sizeof news);
  }
  client.unconfirmed.clear();
  for (const shm::Module& module : modules) {
    const bool was_there = module.loaded_ns == 0;
    if (!client.loads.insert(module.loaded).second || (was_asked && is_inherited(module, file))) continue;
    const bool is_running = is_live_ || (has_threads && was_there);
    const PlannedModule& made =
        planned(module, pid, {is_running, has_threads && !is_running, hazards.has_bad_unwinder, is_live_});
    if (made.plan.empty()) {
      tally_.add(made, {});
      continue;
    }
    const size_t offset = plans.size();
    plans += made.plan;
    auto& plan = *reinterpret_cast<shm::ModulePlan*>(plans.data() + offset);
    plan.base = module.base;
    plan.is_live = is_live_ ? 1 : 0;
    plan.is_new = was_asked && !was_there ? 1 : 0;
    client.unconfirmed.push_back({&made, offset});
  }

  if (plans.size() > client.room_size) {
    client.room_size = shm::round_up(std::max<uint64_t>(plans.size(), 2 * client.room_size), 4096);
    client.room_offset = file.segment().allocate_data(client.room_size);
  }
  if (char* room =
          client.room_offset != 0 ? file.segment().data(client.room_offset, client.room_size) : nullptr) {
    memcpy(room, plans.data(), plans.size());
  } else {
    read_outcomes(file, client);
    plans.clear();
    client.room_size = 0;
  }
  client.owes_outcomes = !plans.empty();
  mailbox.plans.store(static_cast<uint32_t>(client.room_offset));
  mailbox.plans_size.store(static_cast<uint32_t>(plans.size()));
}

void Patcher::read_outcomes(const shm::SegmentFile& file, Client& client) {
  const char* room =
      client.room_offset != 0 ? file.segment().data(client.room_offset, client.room_size) : nullptr;
  for (const Sent& sent : std::exchange(client.unconfirmed, {})) {
    // The count comes from our own copy, which the process cannot have changed.
    const uint32_t count = reinterpret_cast<const shm::ModulePlan*>(sent.module->plan.data())->site_count;
    const char* sites = room != nullptr ? room + sent.offset + sizeof(shm::ModulePlan) : nullptr;
    tally_.add(*sent.module, {reinterpret_cast<const shm::PatchSite*>(sites), sites != nullptr ? count : 0});
  }
}

// A process stops waiting for a tool that is stopped, and may not notice a library that it loads.
void Patcher::count_unasked(const shm::SegmentFile& file, const Client& client) {
  for (const Sent& sent : client.unconfirmed) tally_.add(*sent.module, {}, Refusal::kNotAsked);
  for (const shm::Module& module : shm::Catalogue(file.segment()).modules()) {
    if (!client.loads.contains(module.loaded) && !is_inherited(module, file))
      tally_.add(planned(module, 0, {}), {}, Refusal::kNotAsked);
  }
}

void Patcher::forget(const shm::SegmentFile& file) {
  serve(file);
  const uint64_t missed = file.header().patches.calls_missed.load();
  auto client = clients_.extract(file.segment_name().id);
  if (!is_live_) count_unasked(file, client ? client.mapped() : Client());
  tally_.add_missed(missed - (client ? std::min(missed, client.mapped().missed_before) : 0));
}

void Patcher::add_variables(uint64_t session, std::vector<std::string>& environment) const {
  const PatchRequest& request = planner_.request();
  const bool mutes_hooks = !request.patterns.empty() && !request.records_hooks;
  environment.push_back(fmt::format("{}={}", shm::kPatchVariable, session));
  environment.push_back(fmt::format("{}={:d}", shm::kMuteHooksVariable, mutes_hooks));
}

}  // namespace shmtrace::collector
