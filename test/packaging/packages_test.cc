// The packages, the libraries and headers in them, and the projects that use them.

#include <sys/stat.h>

#include <set>

#include "test/support/support.h"

namespace shmtrace::test {
namespace {

using Names = std::set<std::string>;

Names set_of_lines(const std::string& text) {
  const Args lines = split_lines(text);
  return {lines.begin(), lines.end()};
}

class PackageTest : public TracingTest {
 protected:
  /// The standard output of a bash script. Throws if any command in it fails.
  static std::string script(const std::string& text, const Args& arguments = {}) {
    return run_ok(concat({"bash", "-euo", "pipefail", "-c", text, "script"}, arguments)).out;
  }

  static std::string version() { return split_lines(shmtrace_ok({"--version"}).out).at(0).substr(9); }

  /// The .deb and the tarball, made once.
  static const Args& packages() {
    static const TempDir folder;
    static const Args paths =
        split_lines(run_ok({runfile("packaging/make_packages.sh"), installed(""), folder.path()}).out);
    return paths;
  }
  static std::string deb_field(const std::string& name) {
    return run_ok({"dpkg-deb", "--field", packages().at(0), name}).out;
  }

  /// Each returns the prefix, outside the checkout and open to all users.
  std::string unpack_deb() const {
    run_ok({"dpkg-deb", "--extract", packages().at(0), scratch("deb")});
    chmod(scratch().c_str(), 0755);
    return scratch("deb/usr");
  }
  std::string unpack_tarball() const {
    mkdir(scratch("tar").c_str(), 0755);
    run_ok({"tar", "-xf", packages().at(1), "--strip-components=1", "-C", scratch("tar")});
    chmod(scratch().c_str(), 0755);
    return scratch("tar");
  }

  static void expect_a_user_can_trace(const std::string& prefix, const std::string& library_path = "") {
    const Result result = run_ok({runfile("test/packaging/trace_as_user.sh"), prefix, library_path});
    EXPECT_TRUE(contains(result.out, "traced as user"));
    EXPECT_FALSE(contains(result.out, "user 0"));
  }

  void expect_consumer_works(const std::string& way) const {
    const Result result =
        run({runfile("test/packaging/consume.sh"), way, unpack_tarball()}, {.deadline_seconds = 240});
    EXPECT_EQ(result.status, 0) << result;
  }

  static Args shared_libraries() {
    return split_lines(
        script(R"(cd "$1"; for f in *.so*; do [[ -e $f.1 ]] || echo "$f"; done)", {installed("lib")}));
  }
  static std::string dynamic_entries(const std::string& file, const std::string& tag) {
    return script(R"(objdump -p "$1" | awk -v tag="$2" '$1 ~ tag {print $2}')", {file, tag});
  }
  static Names exported(const std::string& library, const std::string& which) {
    return set_of_lines(script(
        R"(nm $2 --extern-only --defined-only "$1" | awk 'NF == 3 && $2 != "A" {print $3}' | cut -d@ -f1)",
        {installed("lib/" + library), which}));
  }
  static Names export_list(const std::string& library) {
    const std::string stem = library.substr(0, library.find('.'));
    const std::string list = stem == "libshmtrace" ? "lib/exports.txt"
                             : stem == "libshmtrace-control"
                                 ? "test/packaging/control_exports.txt"
                                 : "lib/" + stem.substr(stem.find('-') + 1) + "/exports.txt";
    return set_of_lines(read_file(runfile(list)));
  }
};

TEST_F(PackageTest, AnUnprivilegedUserTracesWithTheDebsContents) {
  const std::string prefix = unpack_deb();
  expect_a_user_can_trace(prefix, prefix + "/lib");
}

TEST_F(PackageTest, AnUnprivilegedUserTracesWithTheTarballsContents) {
  expect_a_user_can_trace(unpack_tarball());
}

TEST_F(PackageTest, TheTarballsCommandsNeedOnlyGlibc) {
  if (run({"unshare", "-rmpf", "--mount-proc", "true"}).status != 0) GTEST_SKIP() << "needs user namespaces";
  const Result result = run_ok({runfile("test/packaging/trace_with_glibc_alone.sh"), unpack_tarball()});
  EXPECT_TRUE(contains(result.out, "leaker"));
}

TEST_F(PackageTest, TheTarballNeedsTheGlibcThatTheManualStates) {
  if (script("getconf GNU_LIBC_VERSION") != "glibc 2.36\n")
    GTEST_SKIP() << "the manual means Debian 12's build";
  const std::string newest = script(
      R"(objdump -p "$1"/bin/* "$1"/lib/*.so "$1"/lib/*/third-party/* | grep -oP 'GLIBC_\K[\d.]+' | sort -V | tail -n 1)",
      {unpack_tarball()});
  EXPECT_TRUE(contains(read_file(installed("share/doc/shmtrace/docs/installing.md")),
                       "glibc " + split_lines(newest).at(0) + " or later"));
}

TEST_F(PackageTest, EachLibraryThatTheTarballBringsHasItsLicenceAndNamesItsSource) {
  const std::string prefix = unpack_tarball();
  const std::string notices = prefix + "/share/doc/shmtrace/third-party/";
  const Args libraries = list_directory(prefix + "/lib/shmtrace/third-party");
  ASSERT_GE(libraries.size(), 2U);
  for (const std::string& library : libraries) {
    const std::string licence =
        script(R"sh(cd "$1"; cat "$(grep -F "/$2; source: " README | cut -d: -f1)")sh", {notices, library});
    EXPECT_TRUE(contains(licence, "Copyright")) << library;
  }
  EXPECT_TRUE(contains(read_file(notices + "LGPL-3"), "GNU LESSER GENERAL PUBLIC LICENSE"));
}

TEST_F(PackageTest, TheDebNeedsNoLibraryWhoseSonameChangesWithEachDebian) {
  const std::string depends = deb_field("Depends");
  EXPECT_TRUE(contains(depends, "libdw1"));
  for (const char* library : {"libfmt", "libspdlog", "libboost", "libstdc++", "libzy"})
    EXPECT_FALSE(contains(depends, library));
}

TEST_F(PackageTest, TheDebDependsOnThePackageOfEveryLibraryThatItNeedsAndNoOther) {
  const std::string needed = script(R"(
      objdump -p "$1"/bin/* "$1"/lib/*.so* | awk '$1 == "NEEDED" && $2 !~ /^lib(shmtrace|Zy)/ {print "*/" $2}' | sort -u |
        xargs dpkg-query --search | grep ":$(dpkg --print-architecture): " | cut -d: -f1)",
                                    {unpack_deb()});
  // A package may be asked for by a name that it provides.
  const std::string declared = script(R"(
      for name in $(sed 's/([^)]*)//g; s/,//g' <<<"$1"); do
        dpkg-query -W -f '${Package} ${Provides} \n' | tr -d , | awk -v name="$name" '
          $1 == name {real = $1} index($0, " " name " ") {provider = $1} END {print real ? real : provider}'
      done)",
                                      {deb_field("Depends")});
  EXPECT_TRUE(contains(needed, "libc6"));
  EXPECT_EQ(set_of_lines(declared), set_of_lines(needed));
}

TEST_F(PackageTest, BothPackagesHaveEveryFileWithItsRightModeAndOwner) {
  const std::string list =
      R"(cd "$1"; find -L . -type f ! -path '*/third-party/*' |
                                sed 's/\.gz$//; s/copyright$/LICENSE/')";
  const Names files = set_of_lines(script(list, {installed("")}));
  for (const char* file : {"share/doc/shmtrace/LICENSE", "share/man/man3/shmtrace.3",
                           "share/bash-completion/completions/shmtrace-collector"}) {
    EXPECT_TRUE(files.contains(std::string("./") + file)) << file;
  }
  for (const std::string& prefix : {unpack_deb(), unpack_tarball()}) {
    EXPECT_EQ(set_of_lines(script(list, {prefix})), files);
    EXPECT_EQ(script(R"(cd "$1"; find . \( -type d -o -path './bin/*' \) ! -perm 755 -print -o \
                                         -type f ! -path './bin/*' ! -perm 644 -print)",
                     {prefix}),
              "");
    EXPECT_TRUE(contains(
        script(R"sh(cd "$1/share/doc/shmtrace"; cat "$(grep -oP 'licence]\(\K\w+' README.md)")sh", {prefix}),
        "Permission is hereby granted"));
    EXPECT_EQ(run_ok({"readlink", prefix + "/lib/libshmtrace.so"}).out, "libshmtrace.so.1\n");
  }
  EXPECT_EQ(script(R"({ dpkg-deb -c "$1"; tar -tvf "$2"; } | awk '{print $2}' | sort -u)", packages()),
            "0/0\nroot/root\n");
}

TEST_F(PackageTest, EverythingHasTheCommandsVersion) {
  EXPECT_EQ(run_ok({installed("bin/shmtrace-collector"), "--version"}).out,
            "shmtrace-collector " + version() + "\n");
  EXPECT_EQ(deb_field("Version"), version() + "\n");
  EXPECT_TRUE(contains(packages().at(1), "/shmtrace-" + version() + "-linux-"));
  EXPECT_TRUE(contains(read_file(installed("share/man/man1/shmtrace.1")), "shmtrace " + version()));
  const Result unreplaced = run({"grep", "-Rl", "--exclude-dir=doc", "@VERSION@", installed("")});
  EXPECT_EQ(unreplaced.status, 1) << unreplaced;
}

TEST_F(PackageTest, AProjectBuildsWithPkgConfig) { expect_consumer_works("pkg-config"); }

TEST_F(PackageTest, AProjectBuildsWithCMake) { expect_consumer_works("cmake"); }

TEST_F(PackageTest, AProjectBuildsWithBazel) { expect_consumer_works("bazel"); }

TEST_F(PackageTest, EveryLibraryHasItsSonameAndExportsExactlyItsList) {
  ASSERT_GE(shared_libraries().size(), 2U);
  for (const std::string& library : shared_libraries()) {
    EXPECT_EQ(dynamic_entries(installed("lib/" + library), "SONAME"), library + "\n");
    EXPECT_EQ(exported(library, "--dynamic"), export_list(library)) << library;
  }
  EXPECT_EQ(exported("libshmtrace.a", ""), export_list("libshmtrace.a"));
}

TEST_F(PackageTest, NothingLooksForLibrariesOutsideItsOwnFolder) {
  Args files = {"bin/shmtrace", "bin/shmtrace-collector"};
  for (const std::string& library : shared_libraries()) files.push_back("lib/" + library);
  for (const std::string& file : files) {
    const std::string path = dynamic_entries(installed(file), "^R(UN)?PATH");
    EXPECT_TRUE(path.empty() || path == "$ORIGIN\n") << file << ": " << path;
  }
}

TEST_F(PackageTest, EachPublicHeaderCompilesAloneWithoutAWarning) {
  // tracepoint-event.h is the end of a provider's header; test/lttng compiles those.
  const Args headers = split_lines(run_ok({"find", "-L", installed("include"), "-name", "*.h", "!", "-path",
                                           "*/detail/*", "!", "-name", "*tracepoint-event.h"})
                                       .out);
  ASSERT_GE(headers.size(), 2U);
  Args sources;
  for (const std::string& header : headers) {
    sources.push_back(scratch(std::to_string(sources.size())));
    write_file(sources.back(), "#include \"" + header + "\"\nextern int not_empty;\n");
  }
  for (const Args& compiler : {Args{"gcc", "-xc", "-std=c11"}, Args{"clang", "-xc", "-std=c11"},
                               Args{"g++", "-xc++", "-std=c++17"}, Args{"clang++", "-xc++", "-std=c++20"}}) {
    const Args options = {"-fsyntax-only",
                          "-Wall",
                          "-Wextra",
                          "-Wpedantic",
                          "-Werror",
                          "-DSHMTRACE_I_SHOW_WARNINGS",
                          "-I" + installed("include"),
                          "-I" + installed("include") + "/shmtrace-lttng"};
    const Result result = run(concat(concat(compiler, options), sources));
    EXPECT_EQ(result.status, 0) << result;
  }
}

}  // namespace
}  // namespace shmtrace::test
