// Turns a symbol into the name that the function has in its source, and takes such names apart.
#include "trace/symbols/function_names.h"

#include <pthread.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "shm/filter/glob.h"

// Without this, libiberty's header declares a basename() that conflicts with glibc's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace shmtrace::trace {
namespace {

constexpr size_t kNotFound = std::string_view::npos;

using Demangled = std::unique_ptr<char, decltype(&free)>;

struct DemangleRequest {
  std::string symbol;
  int options;
};

void* run_cxx_demangler(void* argument) {
  const auto& request = *static_cast<const DemangleRequest*>(argument);
  return cplus_demangle_v3(request.symbol.c_str(), request.options | DMGL_NO_RECURSE_LIMIT);
}

// The demangler keeps its tables on the stack and recurses, so it needs stack in proportion to the symbol. A
// long symbol gets a thread with a stack of that size.
Demangled demangle_cxx(std::string_view symbol, int options) {
  constexpr size_t kLongSymbol = 2048;
  constexpr size_t kStackPerByte = 1024;
  DemangleRequest request{std::string(symbol), options};
  if (symbol.size() < kLongSymbol) return {static_cast<char*>(run_cxx_demangler(&request)), free};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, symbol.size() * kStackPerByte);
  void* result = nullptr;
  if (pthread_t thread{}; pthread_create(&thread, &attributes, run_cxx_demangler, &request) == 0)
    pthread_join(thread, &result);
  pthread_attr_destroy(&attributes);
  return {static_cast<char*>(result), free};
}

// A C name has no dots of its own, but a Go name such as "main.serve" has, so only known suffixes go.
std::string_view without_compiler_suffix(std::string_view symbol) {
  const size_t dot = symbol.find('.');
  if (dot == 0 || dot == kNotFound) return symbol;
  const std::string_view word = symbol.substr(dot + 1, symbol.find('.', dot + 1) - dot - 1);
  bool is_known = word.find_first_not_of("0123456789") == kNotFound || word.starts_with("omp_outlined");
  for (const std::string_view known :
       {"__part", "__uniq", "_omp_fn", "argelim", "argprom", "clone", "cold", "constprop", "ifunc", "isra",
        "llvm", "localalias", "lto_priv", "part", "resolver", "simdclone", "specialized"})
    is_known |= word == known;
  return is_known ? symbol.substr(0, dot) : symbol;
}

// gcc moves a coroutine's body to a function that takes the coroutine's frame, and names the frame's type
// after the coroutine's own symbol: "fetch(fetch(int)::_Z5fetchi.Frame*)". Returns that symbol, or nothing.
std::string_view coroutine_symbol_in(std::string_view name) {
  constexpr std::string_view kEnd = ".Frame*)";
  if (!name.ends_with(kEnd)) return {};
  name.remove_suffix(kEnd.size());
  const size_t scope = name.rfind("::_Z");
  return scope == kNotFound ? std::string_view() : name.substr(scope + 2);
}

bool is_word_character(char c) { return isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// The length of what follows the word "operator" in an operator's name, up to any template arguments.
size_t operator_length(std::string_view rest) {
  // A conversion, or new or delete. The parameters end it, and with them goes any "(*)" of the type.
  if (rest.starts_with(' ')) return std::min(rest.find('('), rest.size());
  for (const std::string_view symbol :
       {"<=>", "->*", "<<=", ">>=", "<< ", "\"\" ", "<<", ">>", "<=", ">=", "->",
        "< ",  "()",  "[]",  "&&",  "*=",  "&=",    "<",  ">",  "*",  "&"}) {
    if (rest.starts_with(symbol)) return symbol.size();
  }
  return 0;
}

// A copy in which the brackets and spaces in operators' names are underscores, so that all others pair up.
std::string mask_operators(std::string_view name) {
  constexpr std::string_view kWord = "operator";
  std::string masked(name);
  for (size_t at = 0; (at = name.find(kWord, at)) != kNotFound;) {
    const bool begins_word = at == 0 || !is_word_character(name[at - 1]);
    at += kWord.size();
    const size_t length = begins_word ? operator_length(name.substr(at)) : 0;
    // The type of a conversion keeps its angle brackets, which pair up already.
    const bool is_type = length != 0 && name[at] == ' ';
    for (const size_t end = at + length; at < end; ++at) {
      if (!is_type || (name[at] != '<' && name[at] != '>')) masked[at] = '_';
    }
  }
  return masked;
}

// The position of the bracket that the one at `close` closes. Angle brackets inside parentheses do not count,
// since they may be comparisons.
size_t opening_bracket(std::string_view masked, size_t close) {
  int round = 0;
  int angle = 0;
  for (size_t at = close + 1; at-- > 0;) {
    const char c = masked[at];
    if (c == ')' || c == '}' || c == ']') ++round;
    if (c == '(' || c == '{' || c == '[') --round;
    if (round == 0) angle += int{c == '>'} - int{c == '<'};
    if (round == 0 && angle == 0) return at;
  }
  return kNotFound;
}

// Where the name of a template function begins, given all the text before its parameters.
size_t end_of_return_type(std::string_view masked) {
  for (size_t at = masked.size(); at-- > 0;) {
    if (strchr(")>}]", masked[at]) != nullptr) {
      at = opening_bracket(masked, at);
      if (at == kNotFound) return 0;
    } else if (masked[at] == ':') {
      // In "f() const &::{lambda()#1}", the spaces belong to the name of the enclosing function.
      for (const std::string_view qualifier : {" &&", " &", " volatile", " const"}) {
        if (masked.substr(0, at).ends_with(qualifier)) at -= qualifier.size();
      }
    } else if (strchr(" *&(", masked[at]) != nullptr) {
      return at + 1;
    }
  }
  return 0;
}

// Where the function's own parameter list opens. A template that returns a pointer to a function or an array
// has its name and parameters inside the return type: "void (*pick<int>(int))(char)".
size_t start_of_parameters(std::string_view masked) {
  const size_t close = masked.rfind(')');
  // Only qualifiers follow parameters. Anything else is a Rust type, or a name inside a function.
  if (close == kNotFound || masked.find_first_of(":>", close) != kNotFound) return kNotFound;
  const size_t open = opening_bracket(masked, close);
  if (open == 0 || open == kNotFound) return kNotFound;
  const char before = masked[open - 1];
  if (before != ')' && before != ' ') return open;
  const size_t inner = start_of_parameters(masked.substr(0, before == ')' ? open - 1 : close));
  return inner != kNotFound && masked[inner - 1] == '>' ? inner : open;
}

}  // namespace

std::string source_name(std::string_view symbol) {
  if (!symbol.starts_with("_Z") && !symbol.starts_with("_R"))
    return std::string(without_compiler_suffix(symbol));
  // Rust goes first, because its older symbols are also valid C++ ones.
  if (const Demangled rust(rust_demangle(std::string(symbol).c_str(), 0), free); rust != nullptr)
    return rust.get();
  // Any suffix begins with a dot, but gcc also puts dots in the names of unnamed types.
  for (size_t end = 0; end != kNotFound;) {
    end = symbol.find('.', end + 1);
    if (const Demangled cxx = demangle_cxx(symbol.substr(0, end), DMGL_PARAMS)) {
      const std::string_view coroutine = coroutine_symbol_in(cxx.get());
      return coroutine.empty() ? cxx.get() : source_name(coroutine);
    }
  }
  // What the demangler cannot read is most often an expression in the return type or the parameters.
  if (const Demangled name = demangle_cxx(symbol, DMGL_NO_OPTS)) return std::string(name.get()) + "(...)";
  return std::string(without_compiler_suffix(symbol));
}

std::string_view bare_name(std::string_view name) {
  if (name.find(')') == kNotFound) return name;
  const std::string masked = mask_operators(name);
  const size_t end = start_of_parameters(masked);
  if (end == kNotFound) return name;
  // Only a template's symbol holds its return type.
  const size_t begin = masked[end - 1] == '>' ? end_of_return_type({masked.data(), end}) : 0;
  return name.substr(begin, end - begin);
}

ShortNames::ShortNames(std::string_view name) : bare_(bare_name(name)) {
  // Such as "[abi:cxx11]", which a function gets for returning a std::string.
  for (size_t at = 0; (at = bare_.find("[abi:", at)) != kNotFound;)
    bare_.erase(at, std::min(bare_.find(']', at), bare_.size()) - at + 1);
  std::string_view stem = bare_;
  if (stem.ends_with('>')) {
    if (const std::string masked = mask_operators(stem); masked.ends_with('>'))
      stem = stem.substr(0, opening_bracket(masked, masked.size() - 1));
  }
  // C++ has "operator<< <int>", and Rust has "parse::<u8>".
  stem_size_ = stem.find_last_not_of(" :") + 1;
}

bool ShortNames::match(std::string_view glob) const {
  return shm::glob_match(glob, bare_) ||
         (stem_size_ != bare_.size() && shm::glob_match(glob, {bare_.data(), stem_size_}));
}

}  // namespace shmtrace::trace
