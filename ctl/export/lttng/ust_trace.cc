// Writes the metadata and the packets of an LTTng-UST trace.
#include "ctl/export/lttng/ust_trace.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/printable.h"
#include "trace/ctf/class_table.h"
#include "trace/ctf/file.h"
#include "trace/ctf/layout.h"
#include "trace/ctf/tsdl.h"

namespace shmtrace::ctl {
namespace {

using shm::put;

constexpr std::string_view kExportEntry = "exported_by = \"shmtrace\";";
constexpr size_t kPacketBytes = size_t{256} * 1024;
constexpr size_t kMaxNameBytes = 64;
constexpr size_t kMaxEventBytes = 64 + kMaxNameBytes + trace::kMaxPayloadBytes;

constexpr uint16_t kExtendedId = 65535;

struct PacketStart {
  uint32_t magic = trace::kPacketMagic;
  uint32_t stream_id = 0;
  uint64_t stream_instance_id = 0;
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t content_bits = 0;
  uint64_t packet_bits = 0;
  uint64_t discarded = 0;
};

// The event header is the larger of LTTng's two, which Trace Compass recognises by its layout.
constexpr std::string_view kStream = R"(
trace {
  major = 1;
  minor = 8;
  byte_order = le;
  packet.header := struct { u32_t magic; u32_t stream_id; u64_t stream_instance_id; };
};

typealias integer { size = 32; align = 8; signed = false; map = clock.monotonic.value; } := time32_t;
typealias integer { size = 64; align = 8; signed = false; map = clock.monotonic.value; } := time64_t;

stream {
  id = 0;
  packet.context := struct {
    time64_t timestamp_begin; time64_t timestamp_end; u64_t content_size; u64_t packet_size;
    u64_t events_discarded;
  };
  event.header := struct {
    enum : u16_t { compact = 0 ... 65534, extended = 65535 } id;
    variant <id> {
      struct { time32_t timestamp; } compact;
      struct { u32_t id; time64_t timestamp; } extended;
    } v;
  } align(8);
  event.context := struct { i32_t _vpid; i32_t _vtid; string _procname; x64_t _ip; u32_t _cpu_id; };
};
)";

/// Trace Compass does not decode the octal escapes in a TSDL string, so this undoes those of printable text.
std::string without_needless_escapes(std::string_view tsdl) {
  constexpr size_t kEscapeBytes = 4;
  std::string out;
  for (size_t at = 0; (at = tsdl.find('\\')) != std::string_view::npos;) {
    out += tsdl.substr(0, at);
    tsdl.remove_prefix(at);
    std::string bytes;
    for (at = 0; at + kEscapeBytes <= tsdl.size() && tsdl[at] == '\\'; at += kEscapeBytes)
      bytes += char((tsdl[at + 1] - '0') << 6 | (tsdl[at + 2] - '0') << 3 | (tsdl[at + 3] - '0'));
    if (base::printable(bytes) != bytes) {
      out += tsdl.substr(0, at);
    } else {
      for (const char byte : bytes) (byte == '"' || byte == '\\' ? out += '\\' : out) += byte;
    }
    tsdl.remove_prefix(at);
  }
  return out.append(tsdl);
}

std::string preamble(const trace::TraceInfo& info) {
  // As in LTTng, `offset` holds the whole offset. It cannot be negative, so `offset_s` makes up for one that
  // is.
  constexpr int64_t kSecond = 1'000'000'000;
  const int64_t seconds = info.clock_offset_ns < 0 ? info.clock_offset_ns / kSecond - 1 : 0;
  std::string text = fmt::format(R"(/* CTF 1.8 */

env {{
  {}
  domain = "ust";
  tracer_name = "lttng-ust";
  tracer_major = 2;
  tracer_minor = 13;
  hostname = {};
}};

clock {{
  name = monotonic;
  freq = 1000000000;
  absolute = true;
{}  offset = {};
}};
)",
                                 kExportEntry, trace::tsdl_quoted(info.host),
                                 seconds != 0 ? fmt::format("  offset_s = {};\n", seconds) : "",
                                 uint64_t(info.clock_offset_ns) - uint64_t(seconds) * kSecond);
  return text.append(trace::tsdl_types()).append(kStream);
}

bool is_export(const std::string& directory) {
  const std::string start = trace::read_file_start(trace::join_path(directory, trace::kMetadataName), 256);
  return start.find(kExportEntry) != std::string::npos;
}

void add_packet(OutputFile& file, PacketStart start, std::string_view events) {
  start.content_bits = start.packet_bits = 8 * (sizeof start + events.size());
  file.text().append(reinterpret_cast<const char*>(&start), sizeof start).append(events);
  file.spill();
}

}  // namespace

UstTrace::UstTrace(Destination& output, const trace::TraceInfo& info) : metadata_(preamble(info)) {
  output.as_directory(is_export);
  events_ = &output.add_file("events");
  lost_ = &output.add_file("lost");
  output.add_folder("symbols");
  symbols_ = &output.add_file("symbols/names.txt");
  metadata_file_ = &output.add_file(trace::kMetadataName);
  packet_.reserve(kPacketBytes + kMaxEventBytes, 0);
}

uint32_t UstTrace::add_class(const trace::EventClass& type, trace::Variant variant) {
  metadata_ +=
      fmt::format("\nevent {{ stream_id = 0; {} }};\n", trace::tsdl_event_body({classes_, variant, type}));
  return classes_++;
}

UstTrace::Type UstTrace::declare(trace::EventClass type) {
  const uint32_t id = add_class(type, 0);
  return {std::move(type), id};
}

uint32_t UstTrace::id_for(Type& type, trace::Variant variant) {
  variant = trace::limit_variant(variant, type.variant_ids);
  if (variant == 0) return type.id;
  const auto [entry, is_new] = type.variant_ids.try_emplace(variant);
  if (is_new) entry->second = add_class(type.type, variant);
  return entry->second;
}

void UstTrace::add(Type& type, const Context& context, std::span<const shm::FieldValue> values) {
  const trace::Variant variant = trace::variant_for(type.type, values);
  const uint32_t id = id_for(type, variant);
  if (packet_size_ == 0) packet_begin_ = last_time_ = context.time;
  char* out = packet_.data() + packet_size_;
  if (id < kExtendedId && context.time - last_time_ <= UINT32_MAX) {
    out = put(put(out, uint16_t(id)), uint32_t(context.time));
  } else {
    out = put(put(put(out, kExtendedId), id), context.time);
  }
  last_time_ = context.time;
  packet_size_ =
      size_t(trace::put_payload(put_context(out, context), type.type, variant, values) - packet_.data());
  if (packet_size_ >= kPacketBytes) end_packet();
}

char* UstTrace::put_context(char* out, const Context& context) {
  out = put(put(out, context.thread.process->shown_pid), context.thread.shown_tid);
  // Never empty, because babeltrace2 would then show an earlier event's.
  const char* name =
      (context.thread.slices.empty() ? context.thread.name() : context.thread.text_memo).c_str();
  if (name[0] == '\0') name = "unknown";
  out = put(std::copy_n(name, strnlen(name, kMaxNameBytes), out), '\0');
  return put(put(out, context.ip), uint32_t(std::max(context.cpu, 0)));
}

void UstTrace::end_packet() {
  add_packet(*events_, {.begin = packet_begin_, .end = last_time_}, {packet_.data(), packet_size_});
  packet_size_ = 0;
}

// Trace Compass skips a packet that has no event, so each has one, with the count so far.
void UstTrace::add_loss_packet(const Context& context, uint64_t packet_begin) {
  if (!discarded_) {
    trace::EventClass type;
    type.name = "shmtrace:discarded";
    type.fields = {{"total", shm::FieldType::kU64}};
    discarded_ = declare(std::move(type));
  }
  std::array<char, 64 + kMaxNameBytes> event{};
  const char* end =
      put(put_context(put(put(put(event.data(), kExtendedId), discarded_->id), context.time), context),
          lost_count_);
  add_packet(*lost_,
             {.stream_instance_id = 1, .begin = packet_begin, .end = context.time, .discarded = lost_count_},
             {event.data(), size_t(end - event.data())});
}

// Readers date a loss from the end of the packet before the one that counts it.
void UstTrace::add_gap(const trace::Thread& thread, const trace::Gap& gap) {
  const uint64_t begin = std::max(gap.begin, lost_until_);
  lost_until_ = std::max(gap.end, begin);
  add_loss_packet({thread, begin}, begin);
  lost_count_ += gap.count;
  add_loss_packet({thread, lost_until_}, begin);
}

// Each line has the format of nm.
void UstTrace::add_symbol(uint64_t address, std::string_view name) {
  symbols_->text() += fmt::format("{:016x} T {}\n", address, base::printable(name));
  symbols_->spill();
}

// `metadata` stays empty until now, so no reader takes what a killed export leaves for a trace.
void UstTrace::finish() {
  if (packet_size_ != 0) end_packet();
  for (OutputFile* file : {events_, lost_, symbols_}) file->flush();
  metadata_file_->text() = without_needless_escapes(metadata_);
}

}  // namespace shmtrace::ctl
