// Finds the nearest names by edit distance.
#include "base/suggest.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/words.h"

namespace shmtrace::base {
namespace {

/// Counts the insertions, deletions, changes and swaps of neighbours that make a glob match a name.
class Distance {
 public:
  explicit Distance(std::string pattern)
      : pattern_(std::move(pattern)), before_(pattern_.size() + 1), last_(before_), row_(before_) {}

  /// Gives up, with some greater number, once it must exceed `bound`.
  size_t to(const std::string& name, size_t bound) {
    // After j bytes of the name, row_[i] is the cost of matching them with i bytes of the pattern.
    row_[0] = 0;
    for (size_t i = 1; i < row_.size(); ++i) row_[i] = row_[i - 1] + (pattern_[i - 1] == '*' ? 0 : 1);
    for (size_t j = 1; j <= name.size(); ++j) {
      before_.swap(last_);
      last_.swap(row_);
      size_t least = row_[0] = j;
      for (size_t i = 1; i < row_.size(); ++i) {
        row_[i] = cell(name, i, j);
        least = std::min(least, row_[i]);
      }
      if (least > bound) return least;
    }
    return row_.back();
  }

 private:
  size_t cell(const std::string& name, size_t i, size_t j) const {
    const char wanted = pattern_[i - 1];
    const size_t skipping = std::min(last_[i], row_[i - 1]);
    if (wanted == '*') return skipping;
    const size_t cost =
        std::min(skipping + 1, last_[i - 1] + (wanted == name[j - 1] || wanted == '?' ? 0 : 1));
    const bool swapped = i > 1 && j > 1 && wanted == name[j - 2] && pattern_[i - 2] == name[j - 1];
    return swapped ? std::min(cost, before_[i - 2] + 1) : cost;
  }

  std::string pattern_;
  std::vector<size_t> before_, last_, row_;
};

}  // namespace

std::vector<std::string> nearest_names(std::string_view pattern, const std::vector<std::string>& candidates) {
  constexpr size_t kMostNames = 3;
  const std::string wanted = lower_case(pattern);
  const auto is_telling = [](char c) { return c != '*' && c != '?' && c != '-'; };
  const auto telling = size_t(std::count_if(wanted.begin(), wanted.end(), is_telling));
  const size_t most_slips = std::min<size_t>(telling / 3, 3);
  const size_t containing = most_slips + 1;  // The score of a name that is no nearer than containing it.

  Distance distance(wanted);
  size_t best = containing;
  std::set<std::string_view> nearest;
  for (const std::string& candidate : candidates) {
    const std::string name = lower_case(candidate);
    size_t score = distance.to(name, std::min(best, most_slips));
    if (score > most_slips) {
      if (telling < 2 || name.find(wanted) == std::string::npos) continue;
      score = containing;
    }
    if (score > best) continue;
    if (score < best) nearest.clear();
    best = score;
    nearest.insert(candidate);
    if (nearest.size() > kMostNames) nearest.erase(std::prev(nearest.end()));
  }
  return {nearest.begin(), nearest.end()};
}

std::string did_you_mean(const std::vector<std::string>& names) {
  std::string text;
  for (size_t i = 0; i < names.size(); ++i) {
    text += i == 0 ? "; did you mean '" : i + 1 == names.size() ? " or '" : ", '";
    text += names[i] + "'";
  }
  return names.empty() ? text : text + "?";
}

}  // namespace shmtrace::base
