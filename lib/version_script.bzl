"""Turns a list of exported symbols, NAME.txt, into the linker's NAME.lds."""

def version_script(name):
    # No version node: calls that were bound to libc's versions must find the functions that we stand in for.
    native.genrule(
        name = name + "_version_script",
        srcs = [name + ".txt"],
        outs = [name + ".lds"],
        cmd = "{ echo '{ global:'; sed 's/$$/;/' $<; echo 'local: *; };'; } > $@",
    )
