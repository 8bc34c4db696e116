// Debug information is found wherever it is usually shipped, and what cannot be used gets one warning.

#include "test/names/names_fixture.h"

namespace shmtrace::test {
namespace {

class DebugFiles : public NamesTest {
 protected:
  static inline const std::string kSeparate =
      "; objcopy --only-keep-debug app app.dbg; strip app; objcopy --add-gnu-debuglink=app.dbg app";

  Recording record_all(const std::string& debug_path = "") {
    return record_app({"--functions", "--malloc"}, debug_path);
  }

  // The trace is read without the debug path, so these are the names that were recorded.
  void expect_whole_names(const std::string& debug_path = "") {
    const Recording recording = record_all(debug_path);
    EXPECT_EQ(warnings_of(recording), Args{});
    EXPECT_EQ(calls_in(recording.directory), kShopCalls);
    EXPECT_EQ(leak_in(recording.directory), kShopLeak);
    EXPECT_EQ(calls_in(record_app({"--only", "file:stock.c"}, debug_path).directory), Names{"count_stock"});
  }
};

TEST_F(DebugFiles, AreFoundThroughTheDebugLinkWithOrWithoutABuildId) {
  for (const std::string id : {"sha1", "none"}) {
    shell(kBuildShop + " -Wl,--build-id=" + id + kSeparate + "; mv app.dbg kept");
    for (const std::string folder : {".", ".debug", "root", "root$PWD"}) {
      SCOPED_TRACE("build id " + id + " in " + folder);
      shell("mkdir -p " + folder + "; cp kept " + folder + "/app.dbg");
      expect_whole_names("root");
      shell("rm " + folder + "/app.dbg");
    }
  }
}

TEST_F(DebugFiles, AreFoundByBuildIdOrAsAnUnstrippedCopy) {
  shell(kBuildShop + " -Wl,--build-id=0xab12cd34; cp app kept; strip app");
  for (const std::string place : {"root/.build-id/ab/12cd34.debug", "root/ab12cd34/debuginfo", "root/app"}) {
    SCOPED_TRACE(place);
    shell("rm -rf root; install -D kept " + place);
    expect_whole_names("root");
  }
  expect_whole_names("kept");
}

TEST_F(DebugFiles, OfALibraryAreFoundBesideTheTargetOfItsLink) {
  shell("mkdir real; gcc -g -shared -fPIC -finstrument-functions -Wl,--build-id=none $P/stock.c -o app" +
        kSeparate +
        "; mv app real/libstock.so.1; mv app.dbg real; ln -s real/libstock.so.1 libstock.so;"
        "gcc $P/shop.c -L. -lstock -Wl,-rpath,$PWD -o app");
  EXPECT_EQ(calls_in(record_app({"--only", "file:stock.c"}).directory), Names{"count_stock"});
}

TEST_F(DebugFiles, MiniDebugInfoGivesTheNamesOfFunctions) {
  shell(kBuildShop +
        "; objcopy --only-keep-debug app mini; strip --strip-debug mini; xz mini; strip app;"
        "objcopy --add-section .gnu_debugdata=mini.xz app");
  const Recording recording = record_all();
  EXPECT_EQ(calls_in(recording.directory), kShopCalls);
  EXPECT_EQ(leak_in(recording.directory), "open_shop, main");
}

TEST_F(DebugFiles, SplitUnitsAreFoundAfterTheBuildTreeHasMoved) {
  shell("mkdir build; cd build; " + kBuildShop + " -gsplit-dwarf -gdwarf-4; mv app ..; cd ..; mv build root");
  expect_whole_names("root");
  shell("llvm-dwp root/*.dwo -o app.dwp; rm -r root");
  expect_whole_names();
}

TEST_F(DebugFiles, MissingSplitUnitsGetOneWarningAndCanBeSuppliedLater) {
  shell(kBuildShop + " -gsplit-dwarf; mkdir root; mv *.dwo root");
  const Recording recording = record_app({"--malloc"});
  expect_one_warning(recording, {"app-shop.dwo", "SHMTRACE_DEBUG_PATH"});
  EXPECT_EQ(leak_in(recording.directory), "open_shop stock.h:7, main shop.c:11");
  EXPECT_EQ(leak_in(recording.directory, 4000, "root"), kShopLeak);
  EXPECT_EQ(calls_in(record_app({"--only", "file:stock.c"}).directory), Names{"count_stock"});
}

TEST_F(DebugFiles, FileOfAnotherBuildIsNamedAndNeverUsed) {
  for (const std::string id : {"sha1", "none"}) {
    shell(kBuildShop + " -Wl,--build-id=" + id + kSeparate + "; " + kBuildShop +
          ".dbg -O1 -Wl,--build-id=" + id);
    const Recording recording = record_all();
    expect_one_warning(recording, {"app.dbg is not used", "another build"});
    EXPECT_TRUE(leak_in(recording.directory).starts_with("app+0x"));
  }
}

TEST_F(DebugFiles, DamageGetsOneWarningThatNamesTheFile) {
  shell(kBuildShop + " -Wl,--build-id" + kSeparate + "; truncate -s -100 app.dbg");
  expect_one_warning(record_all(), {"app.dbg: the file is truncated"});

  shell(kBuildShop + " -Wl,--compress-debug-sections=zstd");
  std::string bytes = read_file(scratch("app"));
  for (size_t at = 0; (at = bytes.find("\x28\xb5\x2f\xfd", at)) != std::string::npos;) bytes[at] = 0;
  write_file(scratch("app"), bytes);
  const Recording recording = record_all();
  expect_one_warning(recording,
                     {"cannot read the debug information in " + scratch("app"), "compressed section"});
  EXPECT_EQ(calls_in(recording.directory), kShopCalls);
}

}  // namespace
}  // namespace shmtrace::test
