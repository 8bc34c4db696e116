// Makes, lists and removes the marks of held chunks.
#include "trace/ctf/chunk_holds.h"

#include <fcntl.h>

#include <algorithm>
#include <string_view>

#include "shm/text.h"
#include "trace/ctf/file.h"
#include "trace/ctf/layout.h"

namespace shmtrace::trace {
namespace {

constexpr std::string_view kHoldPrefix = "held-";

std::string hold_path(const std::string& trace, uint64_t chunk) {
  return join_path(join_path(trace, kExtrasName), std::string(kHoldPrefix) + chunk_name(chunk));
}

}  // namespace

void hold_chunk(const std::string& trace, uint64_t chunk) {
  const File mark(hold_path(trace, chunk), O_WRONLY | O_CREAT);
}

void release_chunk(const std::string& trace, uint64_t chunk) { remove_path(hold_path(trace, chunk)); }

std::vector<uint64_t> held_chunks(const std::string& trace) {
  std::vector<uint64_t> chunks;
  for (const std::string& entry : list_directory(join_path(trace, kExtrasName))) {
    std::string_view name = entry;
    if (const auto chunk = shm::take_prefix(name, kHoldPrefix) ? parse_chunk_name(name) : std::nullopt)
      chunks.push_back(*chunk);
  }
  std::ranges::sort(chunks);
  return chunks;
}

std::vector<std::string> expired_chunks(const std::string& trace, uint64_t newest, uint32_t keep) {
  if (keep == 0) return {};
  const std::vector<uint64_t> held = held_chunks(trace);
  std::vector<std::string> paths;
  for (const std::string& name : list_directory(trace)) {
    const std::optional<uint64_t> chunk = parse_chunk_name(name);
    if (chunk && *chunk + keep <= newest && !std::ranges::binary_search(held, *chunk))
      paths.push_back(join_path(trace, name));
  }
  return paths;
}

}  // namespace shmtrace::trace
