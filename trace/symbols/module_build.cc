// What tells one build of an executable or shared object from all others.
#include "trace/symbols/module_build.h"

#include <fmt/core.h>
#include "shm/text.h"

namespace shmtrace::trace {

ModuleBuild ModuleBuild::of(const shm::ModuleFile& file) {
  if (file.build_id_size != 0) return {hex_of(build_id_of(file))};
  return {"", file.file_size, file.mtime_ns};
}

std::string ModuleBuild::text() const {
  return fmt::format("{}:{}:{}:{}:{}", id, file_size, static_cast<uint64_t>(mtime_ns), link.checksum,
                     link.name);
}

ModuleBuild ModuleBuild::parse(std::string_view text) {
  const auto next_number = [&] { return shm::leading_number(shm::take_until(text, ':')); };
  ModuleBuild build{std::string(shm::take_until(text, ':'))};
  build.file_size = next_number();
  build.mtime_ns = static_cast<int64_t>(next_number());
  build.link.checksum = static_cast<uint32_t>(next_number());
  build.link.name = text;
  return build;
}

bool ModuleBuild::matches(const ElfFile& file) const {
  if (id.empty()) return file.size() == file_size && file.mtime_ns() == mtime_ns;
  // A segment holds only the start of a very long build id.
  return hex_of(file.build_id().substr(0, sizeof(shm::ModuleFile::build_id))) == id;
}

bool ModuleBuild::matches_debug_file(const ElfFile& file) const {
  if (!id.empty() && !file.build_id().empty()) return matches(file);
  return !link.name.empty() && file.checksum() == link.checksum;
}

std::string_view build_id_of(const shm::ModuleFile& file) {
  return {reinterpret_cast<const char*>(file.build_id), file.build_id_size};
}

std::string hex_of(std::string_view bytes) {
  std::string hex;
  for (const char byte : bytes) hex += {"0123456789abcdef"[byte >> 4 & 15], "0123456789abcdef"[byte & 15]};
  return hex;
}

std::string hex_number(uint64_t number) { return fmt::format("{:#x}", number); }

}  // namespace shmtrace::trace
