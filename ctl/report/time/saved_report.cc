// Parses a saved report. It is the tools' only user of nlohmann/json, which is slow to compile.
#include "ctl/report/time/saved_report.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "base/json_line.h"

namespace shmtrace::ctl {
namespace {

// Spells a value as append_field_json() does, so that it equals the same value in a trace.
void append_saved_value(std::string& out, const nlohmann::json& value) {
  if (value.is_string()) {
    base::append_json_string(out, value.get_ref<const std::string&>());
  } else if (value.is_number_float()) {
    base::append_json(out, value.get<double>());
  } else {
    out += value.dump();
  }
}

uint64_t saved_figure(const nlohmann::json& value) {
  if (!value.is_number_unsigned()) throw std::invalid_argument("a figure is not a whole number");
  return value.get<uint64_t>();
}

TimeRow saved_row(const nlohmann::json& object) {
  TimeRow row{{object.at("name").get<std::string>()}};
  const auto* kind = std::ranges::find(RowKey::kKindNames, object.at("kind").get<std::string>());
  if (kind == RowKey::kKindNames.end()) throw std::invalid_argument("it is from another report");
  row.key.kind = RowKey::Kind(kind - RowKey::kKindNames.begin());
  GroupLabel& group = row.key.group;
  group.is_rest = object.value("other_values", false);
  const nlohmann::json by = object.value("by", nlohmann::json::object());
  for (const auto& item : by.items()) {
    append_saved_value(group.values[item.key()], item.value());
    group.text +=
        fmt::format("{} {}={}", group.text.empty() ? " " : "", item.key(), group.values[item.key()]);
  }
  if (!row.key.has_durations()) {
    row.given["calls"] = saved_figure(object.at(object.contains("count") ? "count" : "calls"));
    return row;
  }
  for (const char* figure : kUsualFigures) row.given[figure] = saved_figure(object.at(json_key_of(figure)));
  row.is_async = object.value("async", false);
  row.open_ns = saved_figure(object.value("open_ns", nlohmann::json(0U)));
  row.untimed = saved_figure(object.value("untimed", nlohmann::json(0U)));
  const nlohmann::json percentiles = object.value("percentiles", nlohmann::json::object());
  for (const auto& item : percentiles.items()) row.given["p" + item.key()] = saved_figure(item.value());
  return row;
}

}  // namespace

bool is_saved_report(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && !S_ISDIR(status.st_mode);
}

RunFigures read_saved_report(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::system_error(errno, std::generic_category(), fmt::format("cannot open '{}'", path));
  RunFigures run{fmt::format("'{}'", path)};
  size_t number = 1;
  for (std::string line; std::getline(file, line); ++number) {
    try {
      const nlohmann::json object = nlohmann::json::parse(line);
      run.rows.push_back(saved_row(object));
      run.lost = std::max(run.lost, saved_figure(object.value("lost", nlohmann::json(0U))));
      run.is_incomplete |= run.lost != 0 || object.value("incomplete", false);
    } catch (const std::exception&) {
      throw std::runtime_error(
          fmt::format("'{}' is neither a trace, which is a directory, nor a saved report: line {} is not a "
                      "row of 'shmtrace report --json'",
                      path, number));
    }
  }
  return run;
}

}  // namespace shmtrace::ctl
