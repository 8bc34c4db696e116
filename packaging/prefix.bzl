"""The installed tree as a build product, so that tests run exactly what users get."""

_FINISH = """
for program in bin/*; do
  "$program" --describe |
    awk -v folder=share/man/man1 -v common="$root/{common}" -f "$root/{writer}"
  install -D "$root/{completion}" "share/bash-completion/completions/${{program#bin/}}"
done

# The command is the one source of the version.
version=$(bin/shmtrace --version)
sed -i "s/@VERSION@/${{version#* }}/" lib/pkgconfig/* lib/cmake/*/* share/man/*/*

# Such a search path leads back into the build tree, which users do not have.
if grep -rlF _solib_ bin lib; then
  echo "These files carry Bazel's RUNPATH; link their in-tree dependencies statically." >&2
  exit 1
fi
"""

# The stand-in's folder is also a prefix for CMake's FindLTTngUST, which takes one folder of headers and one library.
_LTTNG = "lib/shmtrace-lttng"

def _below_include(file):
    return file.path.rpartition("/include/")[2]

def _installed_tree_impl(ctx):
    tree = ctx.actions.declare_directory(ctx.label.name)
    places = (
        [(file, "bin/" + file.basename) for file in ctx.files.programs] +
        [(file, "include/" + _below_include(file)) for file in ctx.files.headers] +
        [(file, _LTTNG + "/include/" + _below_include(file).replace("shmtrace-lttng/", "")) for file in ctx.files.lttng_headers] +
        [(file, "lib/" + file.basename) for file in ctx.files.libraries] +
        [(file, "share/doc/shmtrace/" + file.owner.name) for file in ctx.files.manual] +
        [
            (file, folder + "/" + file.basename)
            for target, folder in ctx.attr.others.items()
            for file in target.files.to_list()
        ]
    )

    # Copies, not links: a program finds its neighbours from its own real path.
    commands = ["install -D '%s' '%s/%s'" % (file.path, tree.path, place) for file, place in places]
    commands.append("root=$PWD; cd '%s'; mkdir -p share/man/man1" % tree.path)
    for file in ctx.files.libraries:
        stem, versioned, _ = file.basename.partition(".so.")
        if versioned:
            commands.append("ln -s '%s' 'lib/%s.so'" % (file.basename, stem))
    commands.append("ln -s ../libshmtrace.so.1 " + _LTTNG)
    commands.append(_FINISH.format(
        common = ctx.file._man_common.path,
        completion = ctx.file._completion.path,
        writer = ctx.file._man_writer.path,
    ))

    ctx.actions.run_shell(
        inputs = [file for file, _ in places] + [ctx.file._completion, ctx.file._man_common, ctx.file._man_writer],
        outputs = [tree],
        command = "\n".join(["set -eo pipefail"] + commands),
        mnemonic = "InstallTree",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([tree]), runfiles = ctx.runfiles([tree]))]

installed_tree = rule(
    doc = "A directory with bin/, include/, lib/ and share/.",
    implementation = _installed_tree_impl,
    attrs = {
        "headers": attr.label_list(allow_files = True, doc = "Each keeps its path below include/."),
        "libraries": attr.label_list(allow_files = True, doc = "libx.so.N also gets the link libx.so."),
        "lttng_headers": attr.label_list(allow_files = True, doc = "Copied to the stand-in's include/ as well."),
        "manual": attr.label_list(allow_files = True, doc = "Each keeps its path below share/doc/shmtrace/."),
        "others": attr.label_keyed_string_dict(allow_files = True, doc = "Files, and the folders they go in."),
        "programs": attr.label_list(allow_files = True, doc = "Each gets its man pages and completion."),
        "_completion": attr.label(default = Label("//packaging:completion.bash"), allow_single_file = True),
        "_man_common": attr.label(default = Label("//packaging:man/common.roff"), allow_single_file = True),
        "_man_writer": attr.label(default = Label("//packaging:man/commands.awk"), allow_single_file = True),
    },
)
