// Sorts a counter's values into buckets, and writes its figures.
#include "ctl/report/time/counter_values.h"

#include <cmath>

#include "ctl/print/field_format.h"

namespace shmtrace::ctl {
namespace {

constexpr int kMantissaBits = 7;

// Buckets are in the order of their values. A negative value's is the complement of its magnitude's.
int32_t bucket_of(long double number) {
  const auto bucket = int32_t(std::bit_cast<uint64_t>(std::abs(double(number))) >> (52 - kMantissaBits));
  return number < 0 ? ~bucket : bucket;
}

base::Json json_of(const std::optional<CounterValues::Value>& value) {
  return value ? value->json() : base::Json{"null"};
}
std::string text_of(const std::optional<CounterValues::Value>& value) { return value ? value->text() : "-"; }

}  // namespace

long double CounterValues::Value::number() const {
  if (shm::is_float(type)) return double_of(type, bits);
  return shm::is_signed(type) ? static_cast<long double>(int64_t(bits)) : static_cast<long double>(bits);
}

std::string CounterValues::Value::text() const {
  std::string out;
  append_field_text(out, type, {.bits = bits});
  return out;
}

base::Json CounterValues::Value::json() const {
  base::Json json;
  append_field_json(json.text, type, {.bits = bits});
  return json;
}

void CounterValues::Bucket::add(Value value, uint64_t times) {
  count += times;
  const long double number = value.number();
  if (!least || number < least->number()) least = value;
  if (!greatest || number > greatest->number()) greatest = value;
}

void CounterValues::add(Value value, bool is_sample) {
  last_ = value;
  if (std::isnan(value.number())) return;
  all_.add(value, is_sample ? 1 : 0);
  if (is_sample) buckets_[bucket_of(value.number())].add(value, 1);
}

std::optional<CounterValues::Value> CounterValues::percentile(trace::Percentile share) const {
  const uint64_t rank = share.rank(all_.count);
  uint64_t seen = 0;
  for (const auto& [number, bucket] : buckets_) {
    if ((seen += bucket.count) >= rank) return seen == rank ? bucket.greatest : bucket.least;
  }
  return std::nullopt;
}

// A bin has the values between two powers of two.
void CounterValues::add_histogram(base::Row& row) const {
  std::map<int32_t, Bucket> octaves;
  uint64_t most = 0;
  for (const auto& [number, bucket] : buckets_) {
    Bucket& octave = octaves[number >> kMantissaBits];
    octave.add(*bucket.least, bucket.count);
    octave.add(*bucket.greatest, 0);
    most = std::max(most, octave.count);
  }
  std::vector<base::Row> bins;
  for (const auto& [number, bin] : octaves) {
    bins.emplace_back()
        .add("min", json_of(bin.least))
        .add("max", json_of(bin.greatest))
        .add("count", bin.count);
    row.detail()
        .show("count", bin.count)
        .show("name", bin_text(text_of(bin.least), text_of(bin.greatest), bin.count, most));
  }
  row.add("histogram", bins);
}

void CounterValues::add_to(base::Row& row, const Breakdown& breakdown) const {
  for (const auto& [key, value] :
       {std::pair("min", all_.least), std::pair("max", all_.greatest), std::pair("last", last_)})
    row.add(key, json_of(value)).show(key, text_of(value));
  breakdown.add_percentiles(row, [&](trace::Percentile share) { return json_of(percentile(share)); });
  if (breakdown.wants_histogram()) add_histogram(row);
}

}  // namespace shmtrace::ctl
