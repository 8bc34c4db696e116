#!/usr/bin/env bash
# offline_modules.sh 8|9: writes, in modules/, stand-ins for the modules that this Bazel would download.
# Prints a MODULE.bazel that uses them.
set -euo pipefail

# put FILE: writes standard input there.
put() { install -D -m 644 /dev/stdin "modules/$1"; }

for module in abseil-cpp apple_support bazel_features buildozer platforms protobuf rules_apple rules_cc rules_java \
  rules_license rules_proto rules_python rules_shell rules_swift zlib; do
  put "$module/MODULE.bazel" <<<"module(name = '$module')"
  echo "bazel_dep(name = '$module')"
  echo "local_path_override(module_name = '$module', path = 'modules/$module')"
done
echo "register_toolchains('@rules_cc//cc:toolchain')"

put platforms/host/constraints.bzl <<<'HOST_CONSTRAINTS = []'
put platforms/host/BUILD <<<'platform(name = "host", visibility = ["//visibility:public"])'
put platforms/os/BUILD <<'EOF'
constraint_setting(name = "os")
[constraint_value(name = os, constraint_setting = "os", visibility = ["//visibility:public"]) for os in ["windows"]]
EOF
put rules_shell/shell/BUILD </dev/null
put rules_shell/shell/sh_binary.bzl <<<'def sh_binary(name, **_kwargs): native.filegroup(name = name)'

# Bazel 9's C++ rules are in the real rules_cc. Here its targets only name their inputs.
if (($1 >= 9)); then
  put rules_cc/cc/BUILD </dev/null
  put rules_cc/cc/defs.bzl <<'EOF'
def cc_library(name, srcs = [], deps = [], visibility = None, **_kwargs):
    native.filegroup(name = name, srcs = srcs + deps, visibility = visibility)

cc_binary = cc_library
EOF
  exit
fi

# Bazel 8 has the rules, but no toolchain.
put rules_cc/cc/defs.bzl <<<$'cc_binary = native.cc_binary\ncc_library = native.cc_library'
put rules_cc/cc/gcc.bzl <<'EOF'
def _gcc(ctx):
    tools = ["ar", "cpp", "gcc", "ld", "nm", "objdump", "strip"]
    return cc_common.create_cc_toolchain_config_info(
        ctx = ctx,
        toolchain_identifier = "gcc",
        compiler = "gcc",
        cxx_builtin_include_directories = ["/usr"],
        features = [struct(type_name = "feature", name = "supports_pic", enabled = True, flag_sets = [], env_sets = [],
                           requires = [], implies = [], provides = [])],
        tool_paths = [struct(type_name = "tool_path", name = tool, path = "/usr/bin/" + tool) for tool in tools],
    )

gcc = rule(implementation = _gcc)
EOF
put rules_cc/cc/BUILD <<'EOF'
load(":gcc.bzl", "gcc")
package(default_visibility = ["//visibility:public"])
gcc(name = "config")
filegroup(name = "none")
cc_toolchain(name = "gcc", toolchain_config = "config", all_files = "none", compiler_files = "none",
             dwp_files = "none", linker_files = "none", objcopy_files = "none", strip_files = "none")
toolchain(name = "toolchain", toolchain = "gcc", toolchain_type = "@bazel_tools//tools/cpp:toolchain_type")
alias(name = "current_cc_toolchain", actual = "gcc")
EOF
put rules_cc/cc/private/toolchain/BUILD <<<'[alias(name = tool, actual = "BUILD", visibility = ["//visibility:public"])
    for tool in ["grep-includes", "interface_library_builder", "link_dynamic_library"]]'
