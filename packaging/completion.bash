# shellcheck shell=bash
# Completion for shmtrace and shmtrace-collector. It needs no other package, and asks the command itself for its
# subcommands and options. Names come from traced programs, so they are compared and quoted, never expanded.

# Splits text into `words` without their quotes; bash's own COMP_WORDS breaks at colons. `quote` is the one left open.
_shmtrace_split() {
  local text=$1 i char word='' started=''
  words=() quote=''
  for ((i = 0; i < ${#text}; i++)); do
    char=${text:i:1}
    if [[ $char == "$quote" ]]; then
      quote=''
    elif [[ $char == \\ && $quote != \' ]]; then
      i=$((i + 1)) word+=${text:i:1} started=1
    elif [[ -z $quote && $char == [\'\"] ]]; then
      quote=$char started=1
    elif [[ -z $quote && $char == [[:space:]] ]]; then
      [[ -z $started ]] || words+=("$word")
      word='' started=''
    else
      word+=$char started=1
    fi
  done
  words+=("$word")
}

# Offers the lines of standard input that begin with `current`, less the part that readline does not replace.
_shmtrace_offer() {
  local line
  while IFS= read -r line; do
    [[ -n $line && $line == "$current"* ]] || continue
    line=${line:kept}
    case $quote in
      \') [[ $line != *\'* ]] || continue ;;
      \") [[ $line != *[\"\$\`\\!]* ]] || continue ;;
      *) [[ -z $line ]] || printf -v line %q "$line" ;;
    esac
    COMPREPLY+=("$line")
  done
}

# _shmtrace_ask KEY COMMAND...: the value under KEY in each row of a command's JSON, unless it has control characters.
_shmtrace_ask() {
  local string='"(([^"\\]|\\["\\])*)"'
  "${program%-collector}" "${@:2}" ${user:+--user "$user"} --json 2>/dev/null |
    sed -nE -e "s/^[^[]*[{,]\"$1\":([0-9]+).*/\\1/p" -e "s/^[^[]*[{,]\"$1\":${string}[,}].*/\\1/;T;s/\\\\(.)/\\1/g;p" |
    sort -u
}

# _shmtrace_value OPTION VALUE: completes by what the help calls the value.
_shmtrace_value() {
  case "$1 $2" in
    *--only\ * | *--hide\ *) ;;
    *--user\ *) _shmtrace_offer < <(compgen -u) ;;
    *\ GLOB) _shmtrace_offer < <(_shmtrace_ask name list ${pid:+--pid "$pid"}) ;;
    *\ SUBCOMMAND) _shmtrace_offer < <(printf '%s\n' "${commands[@]}" | sed -n 's/^[^ ]* //p') ;;
    *\ SESSION) _shmtrace_offer < <(_shmtrace_ask session status) ;;
    *\ PID)
      _shmtrace_offer < <(_shmtrace_ask pid list)
      # A process with no markers is not listed, but may load some.
      ((${#COMPREPLY[@]})) || _shmtrace_offer < <(cd /proc && compgen -G '[0-9]*')
      ;;
    *\ TARGET)
      compopt -o default
      _shmtrace_offer < <(_shmtrace_ask pid inspect)
      ;;
    *\|*) _shmtrace_offer <<<"${2//|/$'\n'}" ;;
    *\ DIR) compopt -o dirnames ;;
    *\ PATH | *\ FILE) compopt -o default ;;
    *\ COMMAND)
      compopt -o default
      [[ $current == */* ]] || _shmtrace_offer < <(compgen -c -- "$current")
      ;;
  esac
}

_shmtrace() {
  local words quote current kept program=${1/#\~\//$HOME/} path=${1##*/} user='' pid=''
  COMPREPLY=()
  _shmtrace_split "$2"
  kept=${words[*]}
  _shmtrace_split "${COMP_LINE:0:COMP_POINT}"
  current=${words[-1]}
  kept=$((${#current} - ${#kept}))

  local kind owner names value name commands=()
  local -A values=() options=() positionals=()
  while IFS=$'\t' read -r kind owner names value _; do
    case $kind in
      command) commands+=("$owner") ;;
      argument) positionals[$owner]=$names ;;
      option)
        for name in ${names//,/ }; do values[$owner $name]=$value; done
        options[$owner]+=$name$'\n'
        ;;
    esac
  done < <("$program" --describe 2>/dev/null)

  # What the words before this one mean. `option` is one that still waits for its value.
  local word option='' only_positionals=''
  for word in "${words[@]:1:${#words[@]}-2}"; do
    if [[ -z $option && $word == --*=* ]]; then option=${word%%=*} word=${word#*=}; fi
    if [[ -n $option ]]; then
      [[ ${values[$path $option]-} != PID ]] || pid=$word
      [[ $option != --user ]] || user=$word
      option=''
    elif [[ $word == -- ]]; then
      only_positionals=1
    elif [[ $word == -* && -z $only_positionals ]]; then
      [[ ${values[$path $word]:--} == - ]] || option=$word
    elif [[ -n ${options[$path $word]-} ]]; then
      path+=" $word"
    elif [[ ${positionals[$path]-} == COMMAND ]]; then
      compopt -o default
      return
    fi
  done

  if [[ -z $option && $current == --*=* ]]; then
    option=${current%%=*} current=${current#*=}
    kept=$((kept > ${#option} ? kept - ${#option} - 1 : 0))
  fi
  if [[ -n $option ]]; then
    _shmtrace_value "$option" "${values[$path $option]-}"
  elif [[ $current == -* && -z $only_positionals ]]; then
    _shmtrace_offer <<<"${options[$path]-}"
  elif [[ -n ${positionals[$path]-} ]]; then
    _shmtrace_value '' "${positionals[$path]}"
  else
    _shmtrace_offer < <(for name in "${commands[@]}"; do [[ $name != "$path "* ]] || echo "${name#"$path "}"; done)
    ((${#COMPREPLY[@]})) || _shmtrace_offer <<<"${options[$path]-}"
  fi
}

complete -F _shmtrace shmtrace shmtrace-collector
