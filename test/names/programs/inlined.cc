// Has calls inlined several deep, code in separate ranges, a lambda and a cold part.
#include <cstdio>
#include <cstdlib>
#include <utility>

namespace geo {

template <class T>
struct Buffer {
  T* data = nullptr;
  int size = 0;
  ~Buffer() { free(data); }
  void push(T value) {
    T* grown = static_cast<T*>(realloc(data, (size + 1) * sizeof(T)));
    if (grown == nullptr) throw size;
    std::swap(data, grown);
    data[size++] = std::move(value);
  }
};

template <class Visit>
void repeat(int times, Visit visit) {
  for (int i = 0; i < times; ++i) visit(i);
}

}  // namespace geo

#ifdef SECOND_UNIT
int second(int count) {
#else
int second(int count);
int main(int count, char**) {
  if (count > 3) return second(count);
#endif
  geo::Buffer<int> numbers;
  geo::repeat(count, [&](int i) {
    numbers.push(i);
    if (i % 7 == 3) numbers.push(puts("seven"));
  });
  return numbers.size;
}
