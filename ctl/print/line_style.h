// What all printed lines of an event class have in common, ready to be copied.
#pragma once

#include <array>
#include <string>
#include <unordered_map>
#include <vector>

#include "shm/text.h"
#include "trace/ctf/event.h"

namespace shmtrace::ctl {

struct LineStyle {
  std::string head;                 ///< The name, with what goes around it.
  size_t width = 0;                 ///< The terminal columns that `head` takes up.
  std::vector<std::string> labels;  ///< What goes before each field's value.
  bool ends_image = false;
  bool only_integers = false;  ///< All fields are unstyled integers, and few enough for append_integers().
};

bool has_only_integers(const trace::EventClass& type, const std::vector<std::string>& labels);
/// The labels and values, which are the same in text and in JSON.
void append_integers(std::string& out, const trace::Event& event, const LineStyle& style);

class LineStyles {
 public:
  /// `make()` gives the style of a class that is new.
  template <class Make>
  const LineStyle& of(const trace::EventClass& type, Make make) {
    Recent& recent = recent_[shm::hash_index(reinterpret_cast<uintptr_t>(&type), 10)];
    if (recent.type == &type) [[likely]]
      return *recent.style;
    const auto [entry, is_new] = styles_.try_emplace(&type);
    LineStyle& style = entry->second;
    if (is_new) {
      style = make();
      style.only_integers = has_only_integers(type, style.labels);
    }
    recent = {&type, &style};
    return style;
  }

 private:
  struct Recent {
    const trace::EventClass* type = nullptr;
    const LineStyle* style = nullptr;
  };

  std::unordered_map<const trace::EventClass*, LineStyle> styles_;
  std::array<Recent, 1024> recent_{};
};

}  // namespace shmtrace::ctl
