// Every form of DWARF gives, at every address of a program, the lines that llvm-symbolizer gives.

#include <random>

#include "test/support/support.h"
#include "trace/symbols/module_symbols.h"
#include "trace/symbols/paths.h"

namespace shmtrace::test {
namespace {

struct DwarfForm {
  std::string name;
  std::string build;  ///< Shell commands in which `make COMPILER OPTIONS...` builds "app".
  std::string then;   ///< What is done to the files once llvm-symbolizer has read them.
  friend std::ostream& operator<<(std::ostream& out, const DwarfForm& form) { return out << form.name; }
};

class DwarfFiles : public ::testing::Test {
 protected:
  void shell(const std::string& commands) const {
    const std::string make =
        "make() { \"$@\" -O2 -g -c $SOURCE -o a.o && \"$@\" -O2 -g -c $SOURCE -DSECOND_UNIT -o b.o && "
        "\"$@\" -O2 -g -Wl,--build-id a.o b.o -o app; }\n";
    run_ok({"bash", "-ec", make + commands},
           {.env = {"SOURCE=" + runfile("test/names/programs/inlined.cc")}, .directory = folder_.path()});
  }

  std::string app() const { return folder_.path("app"); }

  std::unique_ptr<trace::ModuleSymbols> read_app() const {
    const trace::ModuleBuild build{trace::hex_of(trace::ElfFile::open(app())->build_id())};
    return std::make_unique<trace::ModuleSymbols>(trace::ModuleFiles(app(), build));
  }

  std::vector<uint64_t> code_addresses() const {
    std::vector<uint64_t> addresses;
    const auto module = read_app();
    for (const trace::Symbol& symbol : module->symbols()) {
      if (!symbol.name.starts_with("main") && !symbol.name.starts_with("_Z6second")) continue;
      for (uint64_t offset = 0; offset < symbol.size; ++offset) addresses.push_back(symbol.address + offset);
    }
    return addresses;
  }

  TempDir folder_;
};

class DwarfForms : public DwarfFiles, public ::testing::WithParamInterface<DwarfForm> {
 protected:
  /// For each address, like "move.h:197 inlined.cc:16 inlined.cc:37 ".
  Args lines_by_llvm(const std::vector<uint64_t>& addresses) const {
    Args command{"llvm-symbolizer", "--functions=none", "--obj=" + app()};
    for (const uint64_t address : addresses) command.push_back(trace::hex_number(address));
    Args stacks(1);
    for (const std::string& line : split_lines(run_ok(command, {.directory = folder_.path()}).out)) {
      if (line.empty()) stacks.emplace_back();
      if (!line.empty()) stacks.back() += trace::name_part(line.substr(0, line.rfind(':'))) + " ";
    }
    return stacks;
  }
};

const std::string kPack = "llvm-dwp a.dwo b.dwo -o app.dwp; rm *.dwo";
// Debian 13's llvm-dwp never finishes with gcc's DWARF 5.
const std::string kTryToPack = "timeout 10 llvm-dwp a.dwo b.dwo -o app.dwp || touch unpacked; rm *.dwo";
const std::string kShare = "cp app twin; dwz -m common -M common app twin";

INSTANTIATE_TEST_SUITE_P(
    , DwarfForms,
    ::testing::Values(
        DwarfForm{"GccZlib", "make g++", "objcopy --compress-debug-sections=zlib app"},
        DwarfForm{"GccZlibGnu", "make g++ -gdwarf-4", "objcopy --compress-debug-sections=zlib-gnu app"},
        DwarfForm{"ClangZstd", "make clang++", "objcopy --compress-debug-sections=zstd app"},
        DwarfForm{"GccLto", "make g++ -flto -fno-inline-functions-called-once", ""},
        DwarfForm{"GccDwz", "make g++", kShare}, DwarfForm{"GccDwzDwarf5", "make g++", kShare + " --dwarf-5"},
        DwarfForm{"GccSplit", "make g++ -gsplit-dwarf", ""},
        DwarfForm{"GccSplitZstd", "make g++ -gsplit-dwarf -gdwarf-4",
                  "for file in app *.dwo; do objcopy --compress-debug-sections=zstd $file; done"},
        DwarfForm{"GccPackage", "make g++ -gsplit-dwarf", kTryToPack},
        DwarfForm{"GccGnuPackage", "make g++ -gsplit-dwarf -gdwarf-4", kPack},
        // llvm-symbolizer 14 misses inlined calls in clang's split units, so it gets the same code unsplit.
        DwarfForm{"ClangSplitInObjects", "make clang++", "make clang++ -gsplit-dwarf=single"},
        DwarfForm{"ClangPackage", "make clang++", "make clang++ -gsplit-dwarf; " + kPack},
        DwarfForm{"ClangDwarf4Package", "make clang++", "make clang++ -gdwarf-4 -gsplit-dwarf; " + kPack},
        DwarfForm{"ClangPackageOfSections", "make clang++ -ffunction-sections",
                  "make clang++ -ffunction-sections -gsplit-dwarf; " + kPack}),
    ::testing::PrintToStringParamName());

TEST_P(DwarfForms, GiveTheLinesAndInlinedCallsThatLlvmFinds) {
  shell(GetParam().build);
  const std::vector<uint64_t> addresses = code_addresses();
  const Args expected = lines_by_llvm(addresses);
  shell(GetParam().then);
  if (exists(folder_.path("unpacked"))) GTEST_SKIP() << "this llvm-dwp cannot pack these files";

  const auto module = read_app();
  size_t pushes = 0;
  for (size_t i = 0; i < addresses.size(); ++i) {
    std::string lines;
    for (const trace::FunctionInfo& frame : module->frames_at(addresses[i])) {
      lines += trace::name_part(frame.file) + ":" + std::to_string(frame.line) + " ";
      pushes += frame.name == "geo::Buffer<int>::push(int)" || frame.name == "push" ? 1 : 0;
    }
    ASSERT_EQ(lines, expected.at(i)) << "at " << trace::hex_number(addresses[i]);
  }
  EXPECT_GT(pushes, 50U);
  EXPECT_EQ(module->source_at(addresses.at(0)), runfile("test/names/programs/inlined.cc"));
  EXPECT_EQ(module->take_warning(), "");
}

TEST_F(DwarfFiles, DamagedPackageNeverHarmsTheNamesOfFunctions) {
  shell("make clang++ -gsplit-dwarf; " + kPack);
  const std::vector<uint64_t> addresses = code_addresses();
  const std::string sound = read_file(app() + ".dwp");
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    std::string damaged = sound;
    for (int count = 0; count < 20; ++count) damaged[random() % damaged.size()] = static_cast<char>(random());
    write_file(app() + ".dwp", damaged);
    const auto module = read_app();
    for (size_t i = 0; i < addresses.size(); i += 16) {
      const std::string& name = module->frames_at(addresses[i]).back().name;
      ASSERT_TRUE(name == "main" || name == "second(int)") << name << " with seed " << seed;
    }
  }
}

}  // namespace
}  // namespace shmtrace::test
