// Builds, stores and reads the seek index. docs/trace-format.md gives its layout.
#include "trace/query/seek_index.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "base/log.h"
#include "shm/text.h"
#include "trace/ctf/file.h"
#include "trace/ctf/layout.h"
#include "trace/query/needed_places.h"

namespace shmtrace::trace {
namespace {

constexpr uint64_t kSeekMagic = 0x3130'6b65'6573'6d73;  // "smseek01"
// A smaller trace is read in less time than an index would save.
constexpr uint64_t kLeastIndexedBytes = uint64_t{4} << 20;
constexpr size_t kMostIndexBytes = size_t{1} << 30;

std::string index_path(const std::string& directory) {
  return join_path(join_path(directory, kExtrasName), "seek-index");
}

uint64_t checksum_of(std::string_view words) {
  uint64_t hash = shm::kHashSeed;
  for (; words.size() >= sizeof hash; words.remove_prefix(sizeof hash))
    hash = shm::hash_word(get<uint64_t>(words.data()), hash);
  return hash;
}

void put_word(std::string& out, uint64_t word) {
  out.append(reinterpret_cast<const char*>(&word), sizeof word);
}

void put_places(std::string& out, const std::vector<Place>& places) {
  put_word(out, places.size());
  if (!places.empty())
    out.append(reinterpret_cast<const char*>(places.data()), places.size() * sizeof(Place));
}

// These two return false if the input is too short.
bool take_word(std::string_view& in, uint64_t& word) {
  if (in.size() < sizeof word) return false;
  word = get<uint64_t>(in.data());
  in.remove_prefix(sizeof word);
  return true;
}

bool take_places(std::string_view& in, std::vector<Place>& places) {
  uint64_t count = 0;
  if (!take_word(in, count) || count > in.size() / sizeof(Place)) return false;
  for (places.reserve(count); count != 0; --count, in.remove_prefix(sizeof(Place)))
    places.push_back(get<Place>(in.data()));
  return true;
}

// A trace that is being written would outdate its index at once.
bool may_index(const std::string& directory) {
  struct stat status {};
  return stat(directory.c_str(), &status) == 0 && status.st_uid == geteuid() &&
         access(directory.c_str(), W_OK) == 0 && File(directory, O_RDONLY | O_DIRECTORY).try_lock();
}

}  // namespace

SeekIndex SeekIndex::build(TraceReader& reader, uint64_t events_per_point,
                           const std::function<void(double)>& on_progress) {
  SeekIndex index;
  NeededPlaces needed;
  std::map<Place, Place> last_in_lanes;  // By a place that names only the lane.
  Place* last = nullptr;
  uint64_t events = 0;
  while (const Record* record = reader.next()) {
    const auto* event = std::get_if<Event>(record);
    if (event == nullptr) {
      needed.add(std::get<Gap>(*record));
      continue;
    }
    const Place place = reader.place();
    if (last == nullptr || !last->is_in_lane_of(place))
      last = &last_in_lanes[{place.part, place.lane_kind, place.lane_index}];
    *last = place;
    if (is_note(*event->type)) index.notes_.push_back(place);
    needed.add(*event, place);
    // Where much is open, points are further apart, which keeps the index a small part of the trace.
    if (++events < events_per_point ||
        events < (needed.bound() + last_in_lanes.size()) * (events_per_point / 512))
      continue;
    events = 0;
    Point& point = index.points_.emplace_back(Point{event->time, index.notes_.size(), needed.all()});
    for (const auto& [lane, place_in_lane] : last_in_lanes) point.last_in_lanes.push_back(place_in_lane);
    on_progress(reader.share_read());
  }
  // A reader that skipped the damage would not warn of it.
  return reader.warnings().empty() ? index : SeekIndex();
}

void SeekIndex::save(const std::string& directory, uint64_t fingerprint) const {
  std::string bytes;
  put_word(bytes, kSeekMagic);
  put_word(bytes, fingerprint);
  put_places(bytes, notes_);
  for (const Point& point : points_) {
    put_word(bytes, point.time);
    put_word(bytes, point.notes);
    put_places(bytes, point.needed);
    put_places(bytes, point.last_in_lanes);
  }
  put_word(bytes, checksum_of(bytes));

  make_directory(join_path(directory, kExtrasName));
  const std::string path = index_path(directory);
  const std::string partial = fmt::format("{}.partial-{}", path, getpid());
  try {
    File(partial, O_WRONLY | O_CREAT | O_EXCL).write_at(0, bytes);
    if (rename(partial.c_str(), path.c_str()) != 0) throw_file_error("replace", path, errno);
  } catch (const std::runtime_error&) {
    unlink(partial.c_str());
    throw;
  }
}

std::optional<SeekIndex> SeekIndex::load(const std::string& directory, uint64_t fingerprint) try {
  const std::string path = index_path(directory);
  const std::string bytes =
      read_file_start(path, std::min<uint64_t>(regular_file_size(path).value_or(0), kMostIndexBytes));
  if (bytes.size() < 4 * sizeof(uint64_t) || bytes.size() % sizeof(uint64_t) != 0) return std::nullopt;
  std::string_view in(bytes.data(), bytes.size() - sizeof(uint64_t));
  if (checksum_of(in) != get<uint64_t>(in.end())) return std::nullopt;
  SeekIndex index;
  uint64_t magic = 0;
  uint64_t made_for = 0;
  if (!take_word(in, magic) || !take_word(in, made_for) || magic != kSeekMagic || made_for != fingerprint ||
      !take_places(in, index.notes_))
    return std::nullopt;
  while (!in.empty()) {
    Point& point = index.points_.emplace_back();
    if (!take_word(in, point.time) || !take_word(in, point.notes) || point.notes > index.notes_.size() ||
        !take_places(in, point.needed) || !take_places(in, point.last_in_lanes))
      return std::nullopt;
  }
  return index;
} catch (const std::runtime_error&) {
  return std::nullopt;
}

Shortcut SeekIndex::shortcut_to(uint64_t time) const {
  const auto after = std::ranges::lower_bound(points_, time, {}, &Point::time);
  if (after == points_.begin()) return {};
  const Point& point = after[-1];
  std::map<Place, bool> is_given;
  for (const Place& place : point.last_in_lanes) is_given[place] = false;
  for (const Place& place : point.needed) is_given[place] = true;
  for (const Place& place : std::span(notes_).first(point.notes)) is_given[place] = true;
  Shortcut shortcut;
  shortcut.reserve(is_given.size());
  for (const auto& [place, given] : is_given) shortcut.push_back({place, given});
  return shortcut;
}

Shortcut find_shortcut(const std::string& directory, const TraceReader& reader, uint64_t time,
                       const std::function<void(double)>& on_progress) {
  const std::optional<uint64_t> fingerprint = reader.fingerprint();
  if (!fingerprint) return {};
  std::optional<SeekIndex> index = SeekIndex::load(directory, *fingerprint);
  if (index) return index->shortcut_to(time);
  if (reader.size() < kLeastIndexedBytes || !may_index(directory)) return {};
  index = SeekIndex::build(*reader.again(), SeekIndex::kEventsPerPoint, on_progress);
  try {
    index->save(directory, *fingerprint);
  } catch (const std::runtime_error& error) {
    base::log_warning(fmt::format("the next --from will read the whole trace again: {}", error.what()));
  }
  return index->shortcut_to(time);
}

}  // namespace shmtrace::trace
