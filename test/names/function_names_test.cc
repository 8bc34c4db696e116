// From symbols to source names, and from those to the short names that patterns match.

#include "trace/symbols/function_names.h"

#include "test/support/support.h"
#include "trace/symbols/paths.h"

namespace shmtrace::test {
namespace {

using trace::bare_name;
using trace::source_name;

TEST(SourceName, DropsWhatTheCompilerAdded) {
  for (const char* suffix :
       {".lto_priv.0", ".llvm.8123456789", ".constprop.0.isra.0", ".part.0.cold", ".cold.1",
        ".__uniq.2233.llvm.7", ".localalias", "._omp_fn.0", ".specialized.1", ".0"}) {
    EXPECT_EQ(source_name(std::string("step") + suffix), "step");
    EXPECT_EQ(source_name(std::string("_ZL4stepi") + suffix), "step(int)");
  }
  EXPECT_EQ(source_name("_Z3dotv.sse4.2.0"), "dot()");
}

TEST(SourceName, OfACoroutinesBodyIsTheCoroutines) {
  EXPECT_EQ(source_name("_Z2stPZL2stvE13_ZL2stv.Frame.actor"), "st()");
  EXPECT_EQ(source_name("_ZN1n1S3getEPZNS0_3getEiE19_ZN1n1S3getEi.Frame.destroy"), "n::S::get(int)");
  EXPECT_EQ(source_name("_ZN1n2ttEPZNS_2ttIiEE1TT_E22_ZN1n2ttIiEE1TT_.Frame.actor.cold"),
            "T n::tt<int>(int)");
  EXPECT_EQ(source_name("_ZN1n1S3getEi.resume"), "n::S::get(int)");
}

TEST(SourceName, KeepsDotsThatBelongToTheName) {
  EXPECT_EQ(source_name("main.serve"), "main.serve");
  EXPECT_EQ(source_name("_GLOBAL__sub_I_app.cc"), "_GLOBAL__sub_I_app.cc");
  EXPECT_EQ(source_name("_Z4takeI8._anon_0EvT_.cold"), "void take<._anon_0>(._anon_0)");
  EXPECT_EQ(source_name("_Zebra"), "_Zebra");
}

TEST(SourceName, ReadsBothOfRustsManglings) {
  EXPECT_EQ(source_name("_ZN5alloc3vec12Vec$LT$T$GT$13with_capacity17h0123456789abcdefE"),
            "alloc::vec::Vec<T>::with_capacity");
  EXPECT_EQ(
      source_name("_ZN47_$LT$app..Table$u20$as$u20$core..ops..Index$GT$5index17h0123456789abcdefE.llvm.5"),
      "<app::Table as core::ops::Index>::index");
  EXPECT_EQ(source_name("_RNvCs1234_3app10leak_table"), "app::leak_table");
  EXPECT_EQ(source_name("_RINvCs1234_3app5parsehE.llvm.9"), "app::parse::<u8>");
}

TEST(SourceName, HasNoLimitOnASymbolsLength) {
  for (const size_t length : {1000, 1100, 3000, 1'000'000}) {
    const std::string word(length, 'a');
    EXPECT_EQ(source_name("_ZN3geo" + std::to_string(length) + word + "Ev"), "geo::" + word + "()");
  }
}

TEST(BareName, LeavesOutReturnTypeAndParameters) {
  const std::pair<const char*, const char*> names[] = {
      {"main", "main"},
      {"bool geo::operator<< <int>(geo::Log, int)", "geo::operator<< <int>"},
      {"bool geo::operator><int>(geo::Log, int)", "geo::operator><int>"},
      {"geo::Box::operator->() const", "geo::Box::operator->"},
      {"geo::Box::operator std::vector<int, A>() const", "geo::Box::operator std::vector<int, A>"},
      {"void* operator new<int>(unsigned long, int)", "operator new<int>"},
      {"void (*geo::pick<int>(int))(int)", "geo::pick<int>"},
      {"int (&geo::row<int>()) [3]", "geo::row<int>"},
      {"int (geo::Box::*geo::member<int>())(int) const", "geo::member<int>"},
      {"std::enable_if<(1)<(2), void>::type geo::f<1>()", "geo::f<1>"},
      {"auto geo::Box::f() const::{lambda(auto:1)#1}::operator()<int>(int) const",
       "geo::Box::f() const::{lambda(auto:1)#1}::operator()<int>"},
      {"void (anonymous namespace)::f<char const*>(char const*)", "(anonymous namespace)::f<char const*>"},
      {"step(int) [clone .cold]", "step"},
      {"core::ptr::drop_in_place<(u8, u8)>", "core::ptr::drop_in_place<(u8, u8)>"}};
  for (const auto& [name, bare] : names) EXPECT_EQ(bare_name(name), bare);
}

TEST(BareName, AgreesWithBinutilsOnRealLibraries) {
  size_t compared = 0;
  for (const std::string library : {"libstdc++.a", "libgtest.a"}) {
    const std::string path = split_lines(run_ok({"g++", "-print-file-name=" + library}).out).at(0);
    std::string symbols;
    for (const std::string& line : split_lines(run_ok({"nm", "--defined-only", path}).out)) {
      // Thunks and transaction clones have a description before their names.
      const bool is_function = contains(line, " T _Z") || contains(line, " W _Z");
      if (is_function && !contains(line, " _ZT") && !contains(line, " _ZG"))
        symbols += line.substr(19) + "\n";
    }
    const TempDir folder;
    write_file(folder.path("symbols"), symbols);
    const Args mangled = split_lines(symbols);
    const Args bare = split_lines(
        run_ok({"c++filt", "--no-params", "--no-verbose"}, {.stdin_file = folder.path("symbols")}).out);
    ASSERT_EQ(bare.size(), mangled.size());
    for (size_t i = 0; i < bare.size(); ++i, ++compared)
      EXPECT_EQ(bare_name(source_name(mangled[i])), bare[i]);
  }
  EXPECT_GT(compared, 5000U);
}

TEST(ShortNames, MatchWithAndWithoutTemplateArguments) {
  EXPECT_TRUE(trace::ShortNames("bool geo::operator<< <int>(geo::Log, int)").match("geo::operator<<"));
  EXPECT_FALSE(trace::ShortNames("bool geo::operator<< <int>(geo::Log, int)").match("geo::operator<"));
  EXPECT_TRUE(trace::ShortNames("void (*geo::pick<int>(int))(int)").match("geo::pick"));
  EXPECT_TRUE(trace::ShortNames("geo::Box<int>::operator>(int)").match("geo::Box<int>::operator>"));
  EXPECT_TRUE(trace::ShortNames("std::string geo::text[abi:cxx11]<int>()").match("geo::text<int>"));
  EXPECT_TRUE(trace::ShortNames("app::parse::<u8>").match("app::parse"));
}

TEST(NormalPath, FollowsALinkOnlyWhereTheTextAloneWouldMislead) {
  const TempDir top;
  run_ok({"mkdir", "-p", top.path("usr/bin"), top.path("usr/include")});
  run_ok({"ln", "-s", "usr/bin", top.path("bin")});
  write_file(top.path("usr/include/a.h"), "");
  EXPECT_EQ(trace::normal_path("../include/a.h", top.path("bin")), top.path("usr/include/a.h"));
  EXPECT_EQ(trace::normal_path("../src/./a.c", "/gone/build"), "/gone/src/a.c");
  EXPECT_EQ(trace::normal_path("./build/a.c", "./build"), "build/a.c");
}

}  // namespace
}  // namespace shmtrace::test
