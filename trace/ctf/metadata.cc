// Writes and parses shmtrace's own lines in `metadata`.
#include "trace/ctf/metadata.h"

#include <algorithm>
#include <charconv>
#include <stdexcept>
#include <string_view>

#include <fmt/core.h>
#include "shm/text.h"
#include "trace/ctf/file.h"
#include "trace/ctf/format.h"
#include "trace/ctf/layout.h"

namespace shmtrace::trace {
namespace {

using shm::take_until;

constexpr std::string_view kTraceTag = "/* shmtrace:trace ";
constexpr std::string_view kClassTag = "/* shmtrace:class ";
constexpr std::string_view kFunctionTag = "/* shmtrace:function ";
constexpr std::string_view kStackTag = "/* shmtrace:stack ";
constexpr std::string_view kCommentEnd = " */";
/// The `env` block lies within this many bytes of the start.
constexpr size_t kHeadBytes = 1024;
constexpr size_t kMaxMetadataBytes = size_t{1} << 30;

std::string percent_encode(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if (c > ' ' && c <= '~' && c != '%' && c != '*' && c != ',' && c != '\\') {
      out += c;
    } else {
      out += {'%', "0123456789ABCDEF"[uint8_t(c) >> 4], "0123456789ABCDEF"[uint8_t(c) & 15]};
    }
  }
  return out;
}

template <typename T>
bool parse_number(std::string_view text, T& number, int base = 10) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  return error == std::errc{} && end == text.data() + text.size();
}

template <typename Enum>
bool parse_enum(std::string_view text, Enum& value) {
  uint8_t number = 0;
  const bool parsed = parse_number(text, number);
  value = Enum(number);
  return parsed;
}

bool percent_decode(std::string_view text, std::string& out) {
  out.clear();
  for (size_t i = 0; i < text.size(); ++i) {
    auto byte = uint8_t(text[i]);
    if (byte == '%') {
      if (!parse_number(text.substr(i + 1, 2), byte, 16)) return false;
      i += 2;
    }
    out += char(byte);
  }
  return true;
}

/// Calls `use(key, value)` for each entry of a comment. False if that or the comment's form fails.
template <typename Use>
bool parse_entries(std::string_view entries, Use use) {
  if (!entries.ends_with(kCommentEnd)) return false;
  entries.remove_suffix(kCommentEnd.size());
  while (!entries.empty()) {
    std::string_view value = take_until(entries, ' ');
    const std::string_view key = take_until(value, '=');
    if (!use(key, value)) return false;
  }
  return true;
}

// Unknown keys, and further items in a value, are left for later versions to fill.

bool parse_field(std::string_view items, FieldClass& field) {
  return percent_decode(take_until(items, ','), field.name) && parse_enum(take_until(items, ','), field.type);
}

bool parse_style(std::string_view items, FieldStyle& style) {
  return parse_number(take_until(items, ','), style.bits) &&
         parse_number(take_until(items, ','), style.length);
}

bool parse_label(std::string_view items, Label& label) {
  return parse_number(take_until(items, ','), label.first) &&
         parse_number(take_until(items, ','), label.last) &&
         percent_decode(take_until(items, ','), label.text);
}

bool parse_trace(std::string_view entries, TraceInfo& info) {
  return parse_entries(entries, [&](std::string_view key, std::string_view value) {
    if (key == "host") return percent_decode(value, info.host);
    if (key == "session") return percent_decode(value, info.session);
    return key != "clock_offset" || parse_number(value, info.clock_offset_ns);
  });
}

bool parse_class(std::string_view entries, DeclaredClass& declared) {
  EventClass& type = declared.type;
  declared.id = kMaxClasses;
  const bool parsed = parse_entries(entries, [&](std::string_view key, std::string_view value) {
    if (key == "id") return parse_number(value, declared.id);
    if (key == "variant") return parse_number(value, declared.variant);
    if (key == "name") return percent_decode(value, type.name);
    if (key == "kind") return parse_enum(value, type.kind);
    if (key == "level") return parse_number(value, type.level);
    if (key == "restated") return parse_enum(value, type.restated);
    if (key == "format") return percent_decode(value, type.format);
    if (key == "role") type.role = role_named(value);
    if (key == "field_role" && !type.fields.empty()) type.fields.back().role = field_role_named(value);
    if (key == "style") return !type.fields.empty() && parse_style(value, type.fields.back().style);
    if (key == "label")
      return !type.fields.empty() && parse_label(value, type.fields.back().style.labels.emplace_back());
    if (key != "field") return true;
    return type.fields.size() < shm::kMaxFields && parse_field(value, type.fields.emplace_back());
  });
  infer_roles(type);
  return parsed && declared.id < kMaxClasses && (declared.variant & ~kKnownVariantBits) == 0 &&
         is_well_formed(type);
}

// Numbers are given in order, so one that is far ahead is damage.
bool parse_function(std::string_view entries, std::vector<FunctionInfo>& functions, size_t damaged_lines) {
  size_t id = SIZE_MAX;
  FunctionInfo function;
  const bool parsed = parse_entries(entries, [&](std::string_view key, std::string_view value) {
    if (key == "id") return parse_number(value, id);
    if (key == "name") return percent_decode(value, function.name);
    if (key == "module") return percent_decode(value, function.module);
    if (key == "file") return percent_decode(value, function.file);
    if (key == "line") return parse_number(value, function.line);
    if (key == "build") return percent_decode(value, function.build);
    return key != "address" || parse_number(value, function.address, 16);
  });
  if (!parsed || id > functions.size() + damaged_lines) return false;
  functions.resize(std::max(functions.size(), id + 1));
  functions[id] = std::move(function);
  return true;
}

bool parse_stack(std::string_view entries, Metadata& metadata) {
  size_t id = SIZE_MAX;
  std::vector<uint32_t> frames;
  const bool parsed = parse_entries(entries, [&](std::string_view key, std::string_view value) {
    if (key == "id") return parse_number(value, id);
    while (key == "frames" && !value.empty()) {
      if (!parse_number(take_until(value, ','), frames.emplace_back()) ||
          frames.back() >= metadata.functions.size())
        return false;
    }
    return true;
  });
  if (!parsed || id > metadata.stacks.size() + metadata.damaged_lines) return false;
  metadata.stacks.resize(std::max(metadata.stacks.size(), id + 1));
  metadata.stacks[id] = std::move(frames);
  return true;
}

void check_tracer_and_version(const std::string& directory, std::string_view head) {
  if (head.find(kTracerEntry) == std::string_view::npos) {
    constexpr std::string_view kPacketizedMagic = "\x57\x1d\xd1\x75";
    const bool is_ctf =
        head.starts_with("/* CTF") || head.starts_with(kPacketizedMagic) || head.starts_with('\x1e');
    throw std::runtime_error("'" + directory +
                             (is_ctf ? "' is a CTF trace from another tracer; read it with babeltrace2"
                                     : "' is not a shmtrace trace: its 'metadata' is missing or damaged"));
  }
  const size_t entry = head.find(kVersionEntry);
  uint32_t version = 0;
  if (entry != std::string_view::npos) head.remove_prefix(entry + std::string_view(kVersionEntry).size());
  if (!parse_number(take_until(head, ';'), version)) {
    throw std::runtime_error("the 'metadata' of trace '" + directory +
                             "' is damaged: it has no format version");
  }
  if (version != kTraceFormatVersion) {
    throw std::runtime_error(
        fmt::format("trace '{}' has format version {}, but this shmtrace reads version {}; use the release "
                    "that wrote it, or babeltrace2",
                    directory, version, kTraceFormatVersion));
  }
}

}  // namespace

std::string trace_comment(const TraceInfo& info) {
  return fmt::format("{}host={} session={} clock_offset={}{}\n", kTraceTag, percent_encode(info.host),
                     percent_encode(info.session), info.clock_offset_ns, kCommentEnd);
}

std::string class_comment(const DeclaredClass& declared) {
  const EventClass& type = declared.type;
  std::string line = fmt::format("{}id={} name={} kind={}", kClassTag, declared.id, percent_encode(type.name),
                                 unsigned(type.kind));
  if (declared.variant != 0) line += fmt::format(" variant={}", declared.variant);
  if (type.level != 0) line += fmt::format(" level={}", type.level);
  if (type.restated) line += " restated=1";
  if (!type.format.empty()) line += " format=" + percent_encode(type.format);
  // Roles are stored only where a reader would not infer them.
  EventClass implied = type;
  implied.role = Role::kNone;
  for (FieldClass& field : implied.fields) field.role = FieldRole::kNone;
  infer_roles(implied);
  if (type.role != Role::kNone && type.role != implied.role) line.append(" role=").append(name_of(type.role));
  for (const FieldClass& field : type.fields) {
    line += fmt::format(" field={},{}", percent_encode(field.name), unsigned(field.type));
    if (field.role != FieldRole::kNone &&
        field.role != implied.fields[size_t(&field - type.fields.data())].role)
      line.append(" field_role=").append(name_of(field.role));
    if (field.style.bits != 0 || field.style.length != 0)
      line += fmt::format(" style={},{}", field.style.bits, field.style.length);
    for (const auto& [first, last, text] : field.style.labels)
      line += fmt::format(" label={},{},{}", first, last, percent_encode(text));
  }
  return line.append(kCommentEnd).append("\n");
}

std::string function_comment(uint32_t id, const FunctionInfo& function) {
  std::string line =
      fmt::format("{}id={} name={} module={} address={:x}", kFunctionTag, id, percent_encode(function.name),
                  percent_encode(function.module), function.address);
  if (!function.file.empty())
    line += fmt::format(" file={} line={}", percent_encode(function.file), function.line);
  if (!function.build.empty()) line += " build=" + percent_encode(function.build);
  return line.append(kCommentEnd).append("\n");
}

std::string stack_comment(uint32_t id, std::span<const uint32_t> frames) {
  std::string line = fmt::format("{}id={} frames=", kStackTag, id);
  // The profiler writes one of these for every few samples, with dozens of frames.
  for (const uint32_t& frame : frames) {
    char text[11] = ",";
    line.append(text + (&frame == frames.data() ? 1 : 0), std::to_chars(text + 1, std::end(text), frame).ptr);
  }
  return line.append(kCommentEnd).append("\n");
}

bool is_well_formed(const EventClass& type) {
  const bool names_function = !type.fields.empty() && type.fields[0].type == shm::FieldType::kU32;
  return (is_call(type.kind) ? names_function : type.kind <= shm::MarkerKind::kStateClear) &&
         type.fields.size() <= shm::kMaxFields &&
         std::all_of(type.fields.begin(), type.fields.end(),
                     [](const FieldClass& field) { return shm::is_valid(field.type); });
}

bool has_our_metadata(const std::string& directory) {
  return read_file_start(join_path(directory, kMetadataName), kHeadBytes).find(kTracerEntry) !=
         std::string::npos;
}

Metadata read_metadata(const std::string& directory) {
  const std::string path = join_path(directory, kMetadataName);
  check_tracer_and_version(directory, read_file_start(path, kHeadBytes));

  const std::string text = read_file_start(path, kMaxMetadataBytes);
  Metadata metadata;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = take_until(rest, '\n');
    if (line.starts_with(kTraceTag)) {
      if (!parse_trace(line.substr(kTraceTag.size()), metadata.info)) ++metadata.damaged_lines;
    } else if (line.starts_with(kFunctionTag)) {
      if (!parse_function(line.substr(kFunctionTag.size()), metadata.functions, metadata.damaged_lines))
        ++metadata.damaged_lines;
    } else if (line.starts_with(kStackTag)) {
      if (!parse_stack(line.substr(kStackTag.size()), metadata)) ++metadata.damaged_lines;
    } else if (line.starts_with(kClassTag)) {
      if (DeclaredClass declared; parse_class(line.substr(kClassTag.size()), declared)) {
        metadata.classes.push_back(std::move(declared));
      } else {
        ++metadata.damaged_lines;
      }
    }
  }
  return metadata;
}

}  // namespace shmtrace::trace
