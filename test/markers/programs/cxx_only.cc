// What only C++ has.
extern "C" {
#include <shmtrace/shmtrace.h>
}

#include <string>
#include <string_view>

namespace {

enum class Mode : uint8_t { kRead = 200 };
enum class Offset : int64_t { kBack = -5 };

struct Limits {
  static const int kUndefined = 11;  // Taking its address would fail to link.
};

struct Pair {
  int first;
  const char* second;
};

std::string long_text(char letter) { return std::string(20, letter); }

template <class T>
void in_template(const T& value) {
  SHMTRACE_SCOPE("cxx:template", value);
}

template <class... T>
void in_fold(T... values) {
  const auto emit = [](auto value) { SHMTRACE_EVENT("cxx:generic_lambda", value); };
  (emit(values), ...);
}

template <class T>
class Box {
 public:
  explicit Box(T item) : item_(item) { SHMTRACE_EVENT("cxx:constructor", item_); }
  ~Box() { SHMTRACE_EVENT("cxx:destructor", this->item_); }

 private:
  T item_;
};

void throws() {
  SHMTRACE_SCOPE("cxx:unwound");
  throw 1;
}

}  // namespace

int main() {
  const Mode mode = Mode::kRead;
  const Offset offset = Offset::kBack;
  const std::string text = "text";
  const std::string_view view = std::string_view(text).substr(1, 2);
  const std::string_view empty;
  const auto [first, second] = Pair{1, "two"};
  const int& reference = first;
  SHMTRACE_EVENT("cxx:values", mode, offset, SHMTRACE_FIELD(null, nullptr),
                 SHMTRACE_FIELD(limit, Limits::kUndefined));
  SHMTRACE_EVENT("cxx:strings", text, view, empty);
  SHMTRACE_EVENT("cxx:bindings", first, second, reference);
  SHMTRACE_EVENT("cxx:temporaries", SHMTRACE_FIELD(a, long_text('a')),
                 SHMTRACE_FIELD(b, long_text('b').c_str()), SHMTRACE_STRING(c, long_text('c').data(), 2));
  SHMTRACE_EVENT("cxx:commas", SHMTRACE_FIELD(same, std::is_same<int, int>::value),
                 SHMTRACE_FIELD(called, [&] { return text.size(); }()));
  SHMTRACE_PRINTF("cxx:log", "%s %s %d", text, view, mode);
  in_template(1);
  in_template(text);
  in_fold(2.5, "three");
  { const Box<short> box(4); }
  [&] { SHMTRACE_EVENT("cxx:lambda", text); }();
  try {
    throws();
  } catch (int thrown) {
    SHMTRACE_EVENT("cxx:caught", thrown);
  }
  return 0;
}
