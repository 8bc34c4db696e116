// Writes a CTF directory that passes for one of LTTng-UST 2.13's. Events come in time order, so one stream
// holds them all; a second holds the counts of lost ones.
#pragma once

#include <map>
#include <optional>
#include <span>

#include "ctl/export/format.h"
#include "trace/ctf/byte_buffer.h"
#include "trace/ctf/payload.h"

namespace shmtrace::ctl {

class UstTrace {
 public:
  /// A declared class.
  struct Type {
    trace::EventClass type;
    uint32_t id = 0;
    std::map<trace::Variant, uint32_t> variant_ids{};
  };
  /// Who emits an event, when, and from which address. While the thread has slices, its `text_memo` is its
  /// name.
  struct Context {
    const trace::Thread& thread;
    uint64_t time;
    uint64_t ip = 0;
    int32_t cpu = -1;  ///< If it is negative, 0 is written.
  };

  UstTrace(Destination& output, const trace::TraceInfo& info);

  Type declare(trace::EventClass type);
  void add(Type& type, const Context& context, std::span<const shm::FieldValue> values);
  void add_gap(const trace::Thread& thread, const trace::Gap& gap);
  /// Names an address in the map that goes with the trace.
  void add_symbol(uint64_t address, std::string_view name);
  void finish();

 private:
  uint32_t add_class(const trace::EventClass& type, trace::Variant variant);
  uint32_t id_for(Type& type, trace::Variant variant);
  /// Appends an event's context at `out`, and returns its end.
  static char* put_context(char* out, const Context& context);
  void add_loss_packet(const Context& context, uint64_t packet_begin);
  void end_packet();

  OutputFile* events_ = nullptr;
  OutputFile* lost_ = nullptr;
  OutputFile* symbols_ = nullptr;
  OutputFile* metadata_file_ = nullptr;
  std::string metadata_;
  uint32_t classes_ = 0;
  trace::ByteBuffer packet_;
  size_t packet_size_ = 0;
  uint64_t packet_begin_ = 0;
  uint64_t last_time_ = 0;
  std::optional<Type> discarded_;
  uint64_t lost_count_ = 0;
  uint64_t lost_until_ = 0;
};

}  // namespace shmtrace::ctl
