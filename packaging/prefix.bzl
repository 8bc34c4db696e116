"""The installed tree as a build product, so that tests run exactly what users get."""

def _installed_tree_impl(ctx):
    tree = ctx.actions.declare_directory(ctx.label.name)
    places = (
        [(file, "bin/" + file.basename) for file in ctx.files.programs] +
        [(file, "include/" + file.path.rpartition("/include/")[2]) for file in ctx.files.headers] +
        [(file, "lib/" + file.basename) for file in ctx.files.libraries] +
        [(file, "lib/pkgconfig/" + file.basename) for file in ctx.files.pkgconfig]
    )

    # Copies, not links: a program finds its neighbours from its own real path.
    commands = ["install -D '%s' '%s/%s'" % (file.path, tree.path, place) for file, place in places]
    for file in ctx.files.libraries:
        stem, versioned, _ = file.basename.partition(".so.")
        if versioned:
            commands.append("ln -s '%s' '%s/lib/%s.so'" % (file.basename, tree.path, stem))

    # Such a search path leads back into the build tree, which users do not have.
    commands.append("""
        if grep -rlF _solib_ '%s'; then
          echo "These files carry Bazel's RUNPATH; link their in-tree dependencies statically." >&2
          exit 1
        fi""" % tree.path)

    ctx.actions.run_shell(
        inputs = [file for file, _ in places],
        outputs = [tree],
        command = "\n".join(["set -e"] + commands),
        mnemonic = "InstallTree",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([tree]), runfiles = ctx.runfiles([tree]))]

installed_tree = rule(
    doc = "A directory with bin/, include/, lib/ and lib/pkgconfig/.",
    implementation = _installed_tree_impl,
    attrs = {
        "headers": attr.label_list(allow_files = True, doc = "Each keeps its path below include/."),
        "libraries": attr.label_list(allow_files = True, doc = "libx.so.N also gets the link libx.so."),
        "pkgconfig": attr.label_list(allow_files = True),
        "programs": attr.label_list(allow_files = True),
    },
)
