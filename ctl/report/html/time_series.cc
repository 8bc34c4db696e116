// Merges columns, and writes series as JSON.
#include "ctl/report/html/time_series.h"

#include <cmath>
#include <utility>

#include "ctl/report/html/page_json.h"
#include "trace/model/histogram.h"

namespace shmtrace::ctl::html {

void TimeAxis::widen(uint64_t time) {
  if (limit_ == 0) begin_ = time;
  while (since_begin(time) >> shift_ >= kColumns) ++shift_;
  limit_ = begin_ + std::min((uint64_t{kColumns} << shift_) - 1, ~begin_);
}

void ValueSeries::Column::add(const Column& later) {
  if (!later.has_values) return;
  *this = has_values ? Column{true, std::min(min, later.min), std::max(max, later.max), later.last} : later;
}

void ValueSeries::catch_up(const TimeAxis& axis) {
  const unsigned steps = axis.shift() - std::exchange(shift_, axis.shift());
  for (size_t i = 1; steps != 0 && i < kColumns; ++i)
    columns_[i >> steps].add(std::exchange(columns_[i], {}));
}

void ValueSeries::add(const TimeAxis& axis, uint64_t time, double value) {
  catch_up(axis);
  if (std::isfinite(value)) columns_[axis.column_of(time)].add({true, value, value, value});
}

double ValueSeries::highest() const { return std::ranges::max(columns_, {}, &Column::max).max; }

void ValueSeries::add_to(base::Row& row, const TimeAxis& axis) {
  catch_up(axis);
  for (const auto& [key, member] :
       {std::pair("min", &Column::min), {"max", &Column::max}, {"last", &Column::last}}) {
    base::Json values;
    const auto figure = member;
    base::append_json_array(
        values.text, std::span(columns_).first(axis.columns_used()), [&](const Column& column) {
          column.has_values ? base::append_number(values.text, column.*figure) : void(values.text += "null");
        });
    row.add(key, values);
  }
}

void LatencyMap::catch_up(const TimeAxis& axis) {
  const unsigned steps = axis.shift() - std::exchange(shift_, axis.shift());
  for (const std::unique_ptr<Counts>& counts : bins_) {
    for (size_t i = 1; counts != nullptr && steps != 0 && i < kColumns; ++i)
      (*counts)[i >> steps] += std::exchange((*counts)[i], 0);
  }
}

bool LatencyMap::prepare(const TimeAxis& axis, size_t bin, size_t& room) {
  if (is_lost_) return false;
  if (shift_ != axis.shift()) catch_up(axis);
  if (bins_.empty()) first_bin_ = bin;
  for (; bin < first_bin_; --first_bin_) bins_.insert(bins_.begin(), nullptr);
  bins_.resize(std::max(bins_.size(), bin - first_bin_ + 1));
  if (bins_[bin - first_bin_] != nullptr) return true;
  is_lost_ = room == 0;
  if (is_lost_) {
    room += bins_.size() - size_t(std::ranges::count(bins_, std::unique_ptr<Counts>()));
    bins_.clear();
    return false;
  }
  --room;
  bins_[bin - first_bin_] = std::make_unique<Counts>();
  return true;
}

void LatencyMap::add_to(base::Row& row, const TimeAxis& axis, bool with_counts) {
  if (bins_.empty()) return;
  catch_up(axis);
  const size_t columns = axis.columns_used();
  std::vector<uint64_t> histogram(bins_.size());
  std::vector<uint64_t> totals(columns);
  base::Json heat{"["};
  for (size_t index = 0; index < bins_.size(); ++index) {
    std::vector<uint64_t> counts;
    for (size_t column = 0; column < columns; ++column) {
      totals[column] += counts.emplace_back(count(index, column));
      histogram[index] += counts.back();
    }
    while (!counts.empty() && counts.back() == 0) counts.pop_back();
    if (with_counts) heat.text.append(index == 0 ? "" : ",").append(numbers(counts).text);
  }
  row.add("first_bin", first_bin_).add("histogram", numbers(histogram)).add("counts", numbers(totals));
  for (const auto& [key, share] :
       {std::pair("p50", trace::kP50), {"p99", trace::kP99}, {"max", {trace::Percentile::kWhole}}}) {
    std::vector<uint64_t> bins(columns);
    for (size_t column = 0; column < columns; ++column) {
      size_t index = 0;
      for (uint64_t seen = 0; seen < share.rank(totals[column]); ++index) seen += count(index, column);
      if (index != 0) bins[column] = first_bin_ + index - 1;
    }
    row.add(key, numbers(bins));
  }
  heat.text += ']';
  if (with_counts) row.add("heat", heat);
}

}  // namespace shmtrace::ctl::html
