// Declares a trace and its event classes in CTF's description language.
#include "trace/ctf/tsdl.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <string_view>
#include <vector>

#include <fmt/core.h>
#include "trace/ctf/format.h"

namespace shmtrace::trace {
namespace {

using shm::FieldType;
using shm::MarkerKind;

/// TSDL's keywords and our type names.
constexpr std::string_view kReservedWords =
    " align callsite char clock const double enum env event float floating_point int integer long short "
    "signed"
    " stream string struct trace typealias typedef unsigned variant void _Bool _Complex _Imaginary"
    " i8_t i16_t i32_t i64_t u8_t u16_t u32_t u64_t f32_t f64_t x8_t x64_t time20_t time64_t ";

constexpr std::string_view kTypes = R"(
typealias integer { size = 8; align = 8; signed = true; } := i8_t;
typealias integer { size = 16; align = 8; signed = true; } := i16_t;
typealias integer { size = 32; align = 8; signed = true; } := i32_t;
typealias integer { size = 64; align = 8; signed = true; } := i64_t;
typealias integer { size = 8; align = 8; signed = false; } := u8_t;
typealias integer { size = 16; align = 8; signed = false; } := u16_t;
typealias integer { size = 32; align = 8; signed = false; } := u32_t;
typealias integer { size = 64; align = 8; signed = false; } := u64_t;
typealias integer { size = 8; align = 8; signed = false; base = 16; } := x8_t;
typealias integer { size = 64; align = 8; signed = false; base = 16; } := x64_t;
typealias floating_point { exp_dig = 8; mant_dig = 24; align = 8; } := f32_t;
typealias floating_point { exp_dig = 11; mant_dig = 53; align = 8; } := f64_t;
)";

// format.h has the same layout in C++.
constexpr std::string_view kStreams = R"(
typealias integer { size = 20; align = 1; signed = false; map = clock.monotonic.value; } := time20_t;
typealias integer { size = 64; align = 1; signed = false; map = clock.monotonic.value; } := time64_t;

struct event_header {
  enum : integer { size = 12; align = 1; signed = false; } { compact = 0 ... 4094, extended = 4095 } id;
  variant <id> {
    struct { time20_t timestamp; } compact;
    struct { integer { size = 20; align = 1; signed = false; } id; time64_t timestamp; } extended;
  } v;
} align(8);

/* Thread lanes: each packet is from one thread. */
stream {
  id = 0;
  packet.context := struct {
    time64_t timestamp_begin; time64_t timestamp_end; u64_t content_size; u64_t packet_size;
    i32_t _pid; i32_t _tid; u32_t _image;
  };
  event.header := struct event_header;
};

/* Merged lanes: each event names its thread. */
stream {
  id = 1;
  packet.context := struct {
    time64_t timestamp_begin; time64_t timestamp_end; u64_t content_size; u64_t packet_size;
  };
  event.header := struct event_header;
  event.context := struct { i32_t _pid; i32_t _tid; u32_t _image; };
};

/* Lost lanes: packets without events, which count the events that are missing. */
stream {
  id = 2;
  packet.context := struct {
    time64_t timestamp_begin; time64_t timestamp_end; u64_t content_size; u64_t packet_size;
    u64_t events_discarded; i32_t _pid; i32_t _tid; u32_t _image; string _cause;
  };
};
)";

std::string uuid_text(std::array<uint64_t, 2> uuid) {
  const auto [high, low] = uuid;
  std::array<char, 40> text{};
  std::snprintf(text.data(), text.size(),
                "%08" PRIx64 "-%04" PRIx64 "-4%03" PRIx64 "-8%03" PRIx64 "-%012" PRIx64, high >> 32,
                (high >> 16) & 0xffff, high & 0xfff, (low >> 48) & 0xfff, low & 0xffff'ffff'ffff);
  return text.data();
}

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

bool is_reserved(const std::string& word) {
  return kReservedWords.find(" " + word + " ") != std::string_view::npos;
}

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

/// The part of each label's range that the field can hold. babeltrace2 refuses a trace for any other.
std::string enumerators(const FieldClass& field) {
  const bool is_signed = shm::is_signed(field.type);
  const uint64_t all = UINT64_MAX >> (64 - 8 * shm::unit_size(field.type));
  const uint64_t most = is_signed ? all >> 1 : all;
  std::string text;
  for (const Label& label : field.style.labels) {
    const auto add = [&](auto first, auto last) {
      if (first > last) return;
      text += fmt::format("{} {} = {}", text.empty() ? "" : ",", tsdl_quoted(label.text), first);
      if (first != last) text += fmt::format(" ... {}", last);
    };
    if (is_signed) {
      add(std::max(int64_t(label.first), int64_t(~most)), std::min(int64_t(label.last), int64_t(most)));
    } else {
      add(label.first, std::min(label.last, most));
    }
  }
  return text;
}

/// Of a scalar, or of the elements of anything else.
std::string type_text(const FieldClass& field) {
  const FieldType element = shm::element_of(field.type);
  std::string text = shm::info_of(element).ctf_type;
  if (field.is_hex()) {
    text = fmt::format("integer {{ size = {}; align = 8; signed = {}; base = 16; }}",
                       8 * shm::unit_size(element), shm::is_signed(element));
  }
  const std::string labels = shm::is_plain_integer(field.type) ? enumerators(field) : "";
  return labels.empty() ? text : "enum : " + text + " {" + labels + " }";
}

/// The members of a payload. Readers strip one underscore from an identifier, which makes keywords usable,
/// but babeltrace2 also refuses an identifier that equals an earlier member's stripped name.
class Members {
 public:
  explicit Members(const EventClass& type) {
    for (const FieldClass& field : type.fields) field_names_.push_back(field.name);
  }

  const std::string& text() const { return text_; }

  void add_field(const FieldClass& field, Variant variant) {
    const std::string element = type_text(field);
    if (omits_length(field, variant)) {
      add(element, field.name, true, fmt::format("[{}]", field.style.length));
    } else if (shm::is_array(field.type) && (field.style.bits & shm::kCountedStyle) != 0) {
      add(element, field.name, true, "[" + add("u32_t", "_" + field.name + "_length", false) + "]");
    } else if (shm::is_array(field.type) || field.type == FieldType::kBytes) {
      add_sequence(element, field.name, true);
    } else {
      add(element, field.name, true);
    }
    if (shm::is_scalar(field.type)) return;
    if ((variant & kHasTails) != 0 && field.type == FieldType::kString) {
      add_sequence("x8_t", field.name + "_tail", false);
    }
    if ((variant & kHasCuts) != 0) add("u64_t", field.name + "_cut_from", false);
    if ((variant & kHasNulls) != 0) add("u8_t", field.name + "_is_null", false);
  }

 private:
  void add_sequence(std::string_view element, const std::string& name, bool is_field) {
    const std::string length = add("u32_t", name + "_length", false);
    add(element, name, is_field, "[" + length + "]");
  }

  std::string add(std::string_view type, const std::string& name, bool is_field,
                  const std::string& suffix = {}) {
    std::string identifier = claim(name, is_field);
    text_.append(" ").append(type).append(" ").append(identifier).append(suffix).append(";");
    return identifier;
  }

  /// An identifier that readers show as `name`, with underscores added if it must. The marker's own
  /// fields have the first right to their names.
  std::string claim(std::string name, bool is_field) {
    std::replace_if(
        name.begin(), name.end(), [](char c) { return !is_letter(c) && (c < '0' || c > '9'); }, '_');
    for (;; name += '_', is_field = false) {
      if (name.empty() || contains(shown_, name) || (!is_field && contains(field_names_, name))) continue;
      const std::string prefixed = "_" + name;
      const bool can_prefix = !is_reserved(prefixed) && !contains(shown_, prefixed);
      if (!can_prefix && (!is_letter(name[0]) || is_reserved(name))) continue;
      shown_.push_back(name);
      return can_prefix ? prefixed : name;
    }
  }

  std::vector<std::string> field_names_;
  std::vector<std::string> shown_;
  std::string text_;
};

/// An empty structure takes no bytes, yet babeltrace2 prints its name with each event.
std::string kind_context(const EventClass& type, Variant variant) {
  std::string members = (variant & kHasCpu) != 0 ? " u16_t _cpu_id;" : "";
  if (type.kind != MarkerKind::kEvent)
    members.append(" struct { } _").append(shm::name_of(type.kind)).append(";");
  if (is_async(type)) members += " struct { } _async;";
  if (type.role == Role::kFlow) members += " struct { } _flow;";
  if (type.restated) members += " struct { } _restated;";
  return members.empty() ? "" : " context := struct {" + members + " };";
}

}  // namespace

std::string tsdl_preamble(const TraceInfo& info, std::array<uint64_t, 2> uuid) {
  constexpr int64_t kSecond = 1'000'000'000;
  int64_t seconds = info.clock_offset_ns / kSecond;
  int64_t rest = info.clock_offset_ns % kSecond;
  if (rest < 0) {  // CTF wants this part positive.
    rest += kSecond;
    --seconds;
  }
  std::string text = "/* CTF 1.8 */\n\nenv {\n";
  text += fmt::format("  {}\n  {}{};\n", kTracerEntry, kVersionEntry, kTraceFormatVersion);
  text +=
      "  hostname = " + tsdl_quoted(info.host) + ";\n  session = " + tsdl_quoted(info.session) + ";\n};\n";
  text += trace_comment(info);
  text += kTypes;
  text +=
      "\ntrace {\n  major = 1;\n  minor = 8;\n  byte_order = le;\n  uuid = \"" + uuid_text(uuid) + "\";\n";
  text += "  packet.header := struct { u32_t magic; u32_t stream_id; u64_t stream_instance_id; };\n};\n";
  text += "\nclock {\n  name = monotonic;\n  description = \"CLOCK_MONOTONIC\";\n  freq = 1000000000;\n";
  text += fmt::format("  offset_s = {};\n  offset = {};\n", seconds, rest);
  text += "  absolute = true;\n};\n";
  return text.append(kStreams);
}

std::string tsdl_quoted(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    const auto byte = uint8_t(c);
    if (byte >= ' ' && byte <= '~' && c != '"' && c != '\\') {
      out += c;
    } else if (byte != 0) {
      out += fmt::format("\\{:03o}", byte);
    }
  }
  return out + '"';
}

std::string_view tsdl_types() { return kTypes; }

std::string tsdl_event_body(const DeclaredClass& declared) {
  const EventClass& type = declared.type;
  Members members(type);
  for (const FieldClass& field : type.fields) members.add_field(field, declared.variant);

  std::string body = fmt::format("id = {}; name = {};", declared.id, tsdl_quoted(type.name));
  if (type.level != 0 && type.level <= shm::kMaxLevel) body += fmt::format(" loglevel = {};", type.level - 1);
  if (!type.format.empty()) body += " model.emf.uri = " + tsdl_quoted(type.format) + ";";
  return body + kind_context(type, declared.variant) + " fields := struct {" + members.text() + " };";
}

std::string tsdl_class(const DeclaredClass& declared) {
  const std::string body = "; " + tsdl_event_body(declared) + " };\n";
  std::string text = "\n";
  text += class_comment(declared);
  for (const LaneKind kind : {LaneKind::kThread, LaneKind::kMerged}) {
    text += fmt::format("event {{ stream_id = {}{}", unsigned(kind), body);
  }
  return text;
}

}  // namespace shmtrace::trace
