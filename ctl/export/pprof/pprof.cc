// pprof's gzipped protobuf. test/exports/pprof.proto lists the fields used.

#include <algorithm>
#include <cmath>
#include <protozero/pbf_writer.hpp>
#include <stdexcept>

#include "base/printable.h"
#include "ctl/export/profile.h"
#include "ctl/output/compressor.h"

namespace shmtrace::ctl::pprof {
namespace {

// The numbers of fields, by message.
namespace profile {
enum : uint32_t {
  kSampleType = 1,
  kSample,
  kMapping,
  kLocation,
  kFunction,
  kString,
  kTime = 9,
  kDuration,
  kComment = 13
};
}
namespace value_type {
enum : uint32_t { kType = 1, kUnit };
}
namespace sample {
enum : uint32_t { kLocationIds = 1, kValues, kLabel };
}
namespace label {
enum : uint32_t { kKey = 1, kText };
}
namespace mapping {
enum : uint32_t { kId = 1, kFile = 5, kHasFunctions = 7, kHasFiles, kHasLines, kHasInlineFrames };
}
namespace location {
enum : uint32_t { kId = 1, kMappingId, kLine = 4 };
}
namespace line {
enum : uint32_t { kFunctionId = 1, kNumber };
}
namespace function {
enum : uint32_t { kId = 1, kName, kFile = 4 };
}

using Writer = protozero::pbf_writer;

/// What the two values of a sample are called. Where Go's own profiles have names, these are the same.
struct ValueNames {
  const char* count;  ///< Null if there is none.
  const char* amount;
};

ValueNames value_names(Weight weight) {
  switch (weight) {
    case Weight::kOnCpu:
      return {"samples", "cpu"};
    case Weight::kOffCpu:
      return {nullptr, "off_cpu"};
    case Weight::kBytes:
      return {"alloc_objects", "alloc_space"};
    case Weight::kLiveBytes:
      return {nullptr, "inuse_space"};
    case Weight::kPeakBytes:
      return {nullptr, "peak_space"};
    case Weight::kLeakedBytes:
      return {nullptr, "leaked_space"};
    case Weight::kLockWait:
      return {"contentions", "delay"};
    case Weight::kTime:
      break;
  }
  return {nullptr, "wall"};
}

class Pprof final : public Profile {
 public:
  explicit Pprof(const ExportRequest& request)
      : Profile(request.weight, Detail::kLines),
        file_(request.output.as_binary_file("a pprof profile")),
        clock_offset_(request.info.clock_offset_ns) {
    if (request.output.path().ends_with(".zst"))
      throw std::invalid_argument("pprof reads only gzip; end the name in .pb.gz");
    if (!file_.is_compressed()) file_.compress_with(make_gzip());
  }

 private:
  void write(const std::vector<Path>& paths, const std::vector<uint32_t>& order) override {
    string_id("");
    const ValueNames names = value_names(weight());
    if (names.count != nullptr) add_sample_type(names.count, "count");
    add_sample_type(names.amount, is_in_bytes(weight()) ? "bytes" : "nanoseconds");
    // pprof takes the first mapping for the program's.
    for (const uint32_t index : order) {
      const std::string_view module = name_of(paths[index]).module;
      if (!module.starts_with('/') || module.find(".so", module.rfind('/')) != std::string_view::npos)
        continue;
      mapping_id(std::string(module));
      break;
    }
    for (const uint32_t index : order) {
      if (paths[index].self != 0) add_sample(paths, index, names.count != nullptr);
    }
    if (is_estimate()) {
      const int64_t comment = string_id("The figures are estimated from sampled allocations.");
      Writer(file_.text()).add_int64(profile::kComment, comment);
    }
    if (first_time() > last_time()) return;
    Writer message(file_.text());
    message.add_int64(profile::kTime, int64_t(first_time()) + clock_offset_);
    message.add_int64(profile::kDuration, int64_t(last_time() - first_time()));
  }

  template <class Fill>
  void add(uint32_t field, Fill fill) {
    {
      Writer whole(file_.text());
      Writer message(whole, field);
      fill(message);
    }
    file_.spill();
  }

  void add_sample_type(const char* type, const char* unit) {
    const int64_t type_id = string_id(type);
    const int64_t unit_id = string_id(unit);
    add(profile::kSampleType, [&](Writer& message) {
      message.add_int64(value_type::kType, type_id);
      message.add_int64(value_type::kUnit, unit_id);
    });
  }

  // A path's first name is its process's, which becomes a label.
  void add_sample(const std::vector<Path>& paths, uint32_t index, bool has_count) {
    std::vector<int64_t> values = {int64_t(paths[index].self)};
    if (has_count) values.insert(values.begin(), std::llround(count_of(index)));
    std::vector<uint64_t> locations;
    for (; paths[index].depth > 1; index = paths[index].parent)
      locations.push_back(location_id(paths[index]));
    const int64_t key = string_id("process");
    const int64_t process = string_id(name_of(paths[index]).text);
    add(profile::kSample, [&](Writer& message) {
      message.add_packed_uint64(sample::kLocationIds, locations.begin(), locations.end());
      message.add_packed_int64(sample::kValues, values.begin(), values.end());
      Writer tag(message, sample::kLabel);
      tag.add_int64(label::kKey, key);
      tag.add_int64(label::kText, process);
    });
  }

  // Each of these three adds its entry to the file when it is first asked for.
  int64_t string_id(const std::string& text) {
    const auto [entry, is_new] = strings_.try_emplace(text, strings_.size());
    if (is_new) Writer(file_.text()).add_string(profile::kString, base::printable(text));
    return int64_t(entry->second);
  }

  // The flags keep pprof from looking for the binary, in order to name the frames itself.
  uint64_t mapping_id(const std::string& module) {
    const auto [entry, is_new] = mappings_.try_emplace(module, mappings_.size() + 1);
    const uint64_t id = entry->second;
    if (!is_new) return id;
    const int64_t file = string_id(module);
    add(profile::kMapping, [&](Writer& message) {
      message.add_uint64(mapping::kId, id);
      message.add_int64(mapping::kFile, file);
      for (const uint32_t flag :
           {mapping::kHasFunctions, mapping::kHasFiles, mapping::kHasLines, mapping::kHasInlineFrames})
        message.add_bool(flag, true);
    });
    return id;
  }

  uint64_t location_id(const Path& path) {
    if (path.name >= has_location_.size()) has_location_.resize(path.name + 1);
    if (has_location_[path.name]) return path.name;
    has_location_[path.name] = true;
    const Name& name = name_of(path);
    const uint64_t module = mapping_id(name.module);
    const std::pair texts(string_id(name.text), string_id(name.file));
    const auto [entry, is_new] = functions_.try_emplace(texts, functions_.size() + 1);
    const uint64_t function_id = entry->second;
    if (is_new) {
      add(profile::kFunction, [&](Writer& message) {
        message.add_uint64(function::kId, function_id);
        message.add_int64(function::kName, texts.first);
        message.add_int64(function::kFile, texts.second);
      });
    }
    add(profile::kLocation, [&](Writer& message) {
      message.add_uint64(location::kId, path.name);
      message.add_uint64(location::kMappingId, module);
      Writer place(message, location::kLine);
      place.add_uint64(line::kFunctionId, function_id);
      place.add_int64(line::kNumber, name.line);
    });
    return path.name;
  }

  OutputFile& file_;
  int64_t clock_offset_;
  std::unordered_map<std::string, uint64_t> strings_;
  std::unordered_map<std::string, uint64_t> mappings_;
  std::map<std::pair<int64_t, int64_t>, uint64_t> functions_;  ///< By the strings of the name and the file.
  std::vector<bool> has_location_;  ///< By the number of a name, which is also its location's id.
};

}  // namespace
}  // namespace shmtrace::ctl::pprof

namespace shmtrace::ctl {

Format pprof_format() {
  return {.name = "pprof",
          .purpose = "call paths for pprof",
          .kind = Format::Kind::kProfile,
          .endings = {".pb.gz"},
          .rare_endings = {".pprof"},
          .advice = "open it with 'go tool pprof'",
          .make = [](const ExportRequest& request) { return std::make_unique<pprof::Pprof>(request); }};
}

}  // namespace shmtrace::ctl
