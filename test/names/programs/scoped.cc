// Leaks blocks from inlined functions that have internal linkage. The tests know the numbers of its lines.
#include <cstdlib>

void* volatile shelf;

namespace db {
namespace {
struct Page {
  static void grow() { shelf = malloc(1000); }
};
}  // namespace

static void reserve();
}  // namespace db

static void db::reserve() { shelf = malloc(2000); }

int main(int argc, char** /*argv*/) {
  db::Page::grow();
  db::reserve();
  const auto fill = [argc] { shelf = malloc(3000L * argc); };
  fill();
}
