// Finds the chunks that precede those on the command line.
#include "ctl/export/earlier_chunks.h"

#include <array>
#include <climits>
#include <cstdlib>
#include <utility>

#include "trace/ctf/file.h"
#include "trace/ctf/layout.h"

namespace shmtrace::ctl {
namespace {

// The chunk just before is always read, and earlier ones as long as they all fit in this.
constexpr uint64_t kMostEarlierBytes = uint64_t{256} << 20;

}  // namespace

EarlierChunks::EarlierChunks(trace::Selection& selection) {
  // --from and --to count from the first record, which must stay the same.
  if (!selection.from.empty() || !selection.to.empty()) return;
  std::set<std::pair<std::string, uint64_t>> given;  // Each chunk's parent directory and number.
  for (const std::string& directory : selection.directories) {
    std::array<char, PATH_MAX> real{};
    if (realpath(directory.c_str(), real.data()) == nullptr) return;
    const std::string_view path = real.data();
    const size_t name_at = path.rfind('/') + 1;
    const std::optional<uint64_t> number = trace::parse_chunk_name(path.substr(name_at));
    if (!number) return;
    given.emplace(path.substr(0, name_at), *number);
  }
  are_all_chunks_ = true;
  for (const auto& [parent, number] : given) {
    uint64_t bytes = 0;
    for (uint64_t earlier = number - 1; earlier != 0 && !given.contains({parent, earlier}); --earlier) {
      const std::string path = trace::join_path(parent, trace::chunk_name(earlier));
      if (!trace::has_our_metadata(path)) break;
      bytes += trace::directory_size(path);
      if (earlier + 1 != number && bytes > kMostEarlierBytes) break;
      added_.insert(path);
    }
  }
  selection.directories.insert(selection.directories.begin(), added_.begin(), added_.end());
}

bool EarlierChunks::is_added(const std::string& directory) const {
  if (std::exchange(last_asked_, &directory) != &directory) last_answer_ = added_.contains(directory);
  return last_answer_;
}

}  // namespace shmtrace::ctl
