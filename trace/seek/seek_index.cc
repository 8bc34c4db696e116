// Builds, stores and reads the seek index. docs/trace-format.md gives its layout.
#include "trace/seek/seek_index.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <stdexcept>
#include <utility>

#include "base/log.h"
#include "shm/text.h"
#include "trace/ctf/file.h"
#include "trace/ctf/layout.h"

namespace shmtrace::trace {
namespace {

constexpr uint64_t kSeekMagic = 0x3130'6b65'6573'6d73;  // "smseek01"
// Bounds the memory of a collector that runs for months, and the time to load an index.
constexpr size_t kMostPlacesInPoints = 200'000;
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

// Takes a word from the front of `in`. Returns false if that is too short, as take_places() does.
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

void SeekIndex::Builder::add(const Event& event, const Place& place) {
  if (is_note(*event.type)) index_.notes_.push_back(place);
  needed_.add(event, place);
}

void SeekIndex::Builder::pass(const Place& place, uint64_t events) {
  if (last_ == nullptr || !last_->is_in_lane_of(place))
    last_ = &last_in_lanes_[{place.part, place.lane_kind, place.lane_index}];
  *last_ = place;
  time_ = std::max(time_, place.time);
  events_ += events;
}

bool SeekIndex::Builder::offer_point() {
  // Where much is open, points are further apart, which keeps the index a small part of the trace.
  if (events_ < events_per_point_ ||
      events_ < (needed_.bound() + last_in_lanes_.size()) * (events_per_point_ / 512))
    return false;
  events_ = 0;
  if (places_in_points_ > kMostPlacesInPoints) thin_out();
  Point& point = index_.points_.emplace_back(Point{time_, index_.notes_.size(), needed_.all()});
  for (const auto& [lane, place] : last_in_lanes_) point.last_in_lanes.push_back(place);
  places_in_points_ += point.needed.size() + point.last_in_lanes.size();
  return true;
}

// Drops every second point, and doubles the distance of those to come.
void SeekIndex::Builder::thin_out() {
  std::vector<Point> points = std::exchange(index_.points_, {});
  places_in_points_ = 0;
  for (size_t i = 1; i < points.size(); i += 2) {
    places_in_points_ += points[i].needed.size() + points[i].last_in_lanes.size();
    index_.points_.push_back(std::move(points[i]));
  }
  events_per_point_ *= 2;
}

SeekIndex SeekIndex::build(TraceReader& reader, uint64_t events_per_point,
                           const std::function<void(double)>& on_progress) {
  Builder builder(events_per_point);
  while (const Record* record = reader.next()) {
    const auto* event = std::get_if<Event>(record);
    if (event == nullptr) {
      builder.add(std::get<Gap>(*record));
      continue;
    }
    const Place place = reader.place();
    builder.add(*event, place);
    builder.pass(place, 1);
    if (builder.offer_point()) on_progress(reader.share_read());
  }
  // A reader that skipped the damage would not warn of it.
  return reader.warnings().empty() ? builder.index() : SeekIndex();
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

namespace {

std::optional<SeekIndex> load_or_build(const std::string& directory, const TraceReader& reader,
                                       const std::function<void(double)>& on_progress) {
  const std::optional<uint64_t> fingerprint = reader.fingerprint();
  if (!fingerprint) return std::nullopt;
  std::optional<SeekIndex> index = SeekIndex::load(directory, *fingerprint);
  if (index || reader.size() < SeekIndex::kLeastIndexedBytes || !may_index(directory)) return index;
  index = SeekIndex::build(*reader.again(), SeekIndex::kEventsPerPoint, on_progress);
  try {
    index->save(directory, *fingerprint);
  } catch (const std::runtime_error& error) {
    base::log_warning(fmt::format("the next --from will read the whole trace again: {}", error.what()));
  }
  return index;
}

}  // namespace

Shortcut find_shortcut(const std::vector<std::string>& directories, const TraceReader& reader, uint64_t time,
                       const std::function<void(double)>& on_progress) {
  Shortcut shortcut;
  for (const std::string& directory : directories) {
    if (reader.size() < SeekIndex::kLeastIndexedBytes && !regular_file_size(index_path(directory))) continue;
    const TraceReader alone({directory});
    const std::optional<TraceReader::Placement> placement = reader.placement_of(alone);
    const bool is_repeat =
        placement && !shortcut.empty() && placement->first_part <= shortcut.back().place.part;
    if (!placement || is_repeat || time <= placement->shift) continue;
    const std::optional<SeekIndex> index = load_or_build(directory, alone, on_progress);
    if (!index) continue;
    for (Stop stop : index->shortcut_to(time - placement->shift)) {
      stop.place.part += placement->first_part;
      shortcut.push_back(stop);
    }
  }
  return shortcut;
}

}  // namespace shmtrace::trace
