load("@rules_cc//cc:defs.bzl", "cc_library")
load("//third_party:combine.bzl", "tool_library")
load("//third_party:defs.bzl", "CXX_OPTS")

# The analyses of `shmtrace report`: a folder for each, and here what they share.
tool_library(
    name = "report",
    srcs = glob([
        "**/*.cc",
        "*/*.h",
    ]),
    hdrs = glob(["*.h"]),
    alone = ["saved_report.cc"],
    visibility = [
        "//ctl:__pkg__",
        "//ctl/top:__pkg__",
    ],
    deps = [
        ":page_text",
        "//base",
        "//ctl/output",
        "//ctl/print",
        "//third_party:fmt",
        "//third_party:json",
        "//trace/query",
        "//trace/symbols",
    ],
)

# The styles and the script of `report --html`, as constants. start.js runs at once, and so comes last.
genrule(
    name = "embed_page",
    srcs = ["html/page/page.css"] + glob(
        ["html/page/*.js"],
        exclude = [
            "html/page/start.js",
            "html/page/types.js",
        ],
    ) + ["html/page/start.js"],
    outs = ["page_text.cc"],
    cmd = """
      set -- $(SRCS)
      {
        echo '#include "ctl/report/html/page_text.h"'
        printf 'const std::string_view shmtrace::ctl::html::kPageStyle = R"page('
        cat "$$1"
        shift
        printf ')page";\\nconst std::string_view shmtrace::ctl::html::kPageScript = R"page("use strict";\\n'
        cat "$$@"
        echo ')page";'
      } >$@""",
)

cc_library(
    name = "page_text",
    srcs = ["page_text.cc"],
    hdrs = ["html/page_text.h"],
    copts = CXX_OPTS,
)

# For the fuzzers, which are built by another compiler.
filegroup(
    name = "gate_rule_sources",
    srcs = glob([
        "figure_names.*",
        "time/gate_rule.*",
    ]),
    visibility = ["//test/fuzz:__pkg__"],
)
