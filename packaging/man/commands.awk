# Writes a man page for each command in the output of `PROGRAM --describe`.
#
#   PROGRAM --describe | awk -v folder=DIR -v common=FILE -f commands.awk
#
# FILE has the sections that end the program's own page.

BEGIN { FS = "\t" }

function roff(text) {
  gsub(/\\/, "\\e", text)
  gsub(/-/, "\\-", text)
  gsub(/'/, "\\(aq", text)
  return "\\&" text
}

function page_of(path) {
  gsub(/ /, "-", path)
  return path
}

function entry(term, text) { return ".TP\n" term "\n" roff(text) "\n" }

$1 == "command" {
  paths[++count] = $2
  about[$2] = $3
  if (count > 1) commands = commands entry("\\fB" roff(page_of($2)) "\\fR(1)", $3)
}

$1 == "option" {
  gsub(/,/, ", ", $3)
  options[$2] = options[$2] entry("\\fB" roff($3) "\\fR" ($4 == "-" ? "" : " \\fI" roff($4) "\\fR"), $5)
}

$1 == "argument" {
  usage[$2] = usage[$2] " " $4
  arguments[$2] = arguments[$2] entry("\\fI" roff($3) "\\fR", $5)
}

$1 == "example" { examples[$2] = examples[$2] ".PP\n.EX\n" roff($3) "\n.EE\n" }

function section(title, body) { if (body != "") printf ".SH %s\n%s", title, body >file }

END {
  while ((getline line <common) > 0) ending = ending line "\n"
  for (i = 1; i <= count; i++) {
    path = paths[i]
    file = folder "/" page_of(path) ".1"
    summary = about[path]
    sub(/\.( .*)?$/, "", summary)
    print ".TH " toupper(page_of(path)) " 1 \"\" \"shmtrace @VERSION@\" \"shmtrace manual\"\n.nh\n.ad l" >file
    section("NAME", page_of(path) " \\- " roff(tolower(substr(summary, 1, 1)) substr(summary, 2)) "\n")
    section("SYNOPSIS", "\\fB" roff(path) "\\fR" (i == 1 && count > 1 ? " COMMAND" : "") " [OPTION]..." usage[path] "\n")
    section("DESCRIPTION", roff(about[path]) "\n")
    if (i == 1) section("COMMANDS", commands)
    section("ARGUMENTS", arguments[path])
    section("OPTIONS", options[path])
    section("EXAMPLES", examples[path])
    if (i == 1) printf "%s", ending >file
    else section("SEE ALSO", ".BR " paths[1] " (1)\n")
    close(file)
  }
}
