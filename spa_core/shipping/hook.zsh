# spa-tui's strategy for zsh-autosuggestions. `spa-tui shell zsh` prints the line that loads this
# file, with aliases off, and with the Python that runs the server as $1.
#
# The shell itself never touches the socket. A forked worker does, so a server that is slow, stuck
# or gone cannot hold up the prompt. What the server sends is only ever put into $suggestion.

zmodload zsh/datetime zsh/net/socket zsh/parameter zsh/system || return

typeset -g _spa_tui_python=$1
typeset -g _spa_tui_session=${_spa_tui_session:-$$-$EPOCHSECONDS}
typeset -gi _spa_tui_prompts=0
# The newest worker's output, which ends when the worker does, and when it was started.
typeset -g _spa_tui_worker _spa_tui_worker_time
# The running command, and the statuses that zshaddhistory hooks gave it.
typeset -g _spa_tui_line _spa_tui_directory _spa_tui_time _spa_tui_statuses
typeset -g _spa_tui_timed_out
# The line as it was when a whole suggestion was last taken.
typeset -g _spa_tui_taken

# JSON. A byte over 127 travels as \udcXX, as in Python's file names, so no locale is involved.

_spa_tui_to_json() {
  setopt local_options no_multibyte extended_glob
  local MATCH MBEGIN MEND
  REPLY=${${1//\\/\\\\}//\"/\\\"}
  REPLY=${REPLY//(#m)[$'\0'-$'\x1f']/\\u${(l:4::0:)$(( [##16] #MATCH ))}}
  REPLY=\"${REPLY//(#m)[^[:ascii:]]/\\udc$(( [##16] #MATCH & 255 ))}\"
}

_spa_tui_from_json() {
  setopt local_options no_multibyte
  REPLY=${${${1//\\\\/\\x5c}//\\\"/\"}//\\u(00|dc)/\\x}
  REPLY=${(g::)REPLY}
}

# The server. These functions run only in forked processes, and from the server's folder, since a
# socket's path may have no more than about 100 bytes.

_spa_tui_enter_folder() {
  [[ -n $_spa_tui_folder && -O $HOME ]] || return  # under sudo -s it may be another's
  umask 077
  [[ -d $_spa_tui_folder ]] || command mkdir -p -- $_spa_tui_folder
  [[ -O $_spa_tui_folder ]] && builtin cd -q -- $_spa_tui_folder
}

# Start a server, unless one holds the lock. Fails if none can be expected.
_spa_tui_start() {
  local lock
  _spa_tui_saves_history || return
  : >>| lock
  zsystem flock -t 0 -f lock lock || return 0
  # A server removes `starting` once it is ready, so a recent one means that it failed.
  local -a failed=(starting(Nms-60))
  zsystem flock -u $lock
  (( ! $#failed )) || return
  setopt local_options no_bg_nice no_monitor
  {
    trap '' HUP INT QUIT TERM TSTP  # until the server has left this process group
    exec </dev/null >/dev/null
    zsystem flock -t 0 -e lock && : >| starting &&
      exec $_spa_tui_python -P -m tui shell serve --folder $_spa_tui_folder \
        --history $_spa_tui_history --idle ${SPA_TUI_IDLE:-1800} \
        --timeout ${SPA_TUI_TIMEOUT:-0.05} < <(_spa_tui_ignored_lines) 2>| log
  } &!
}

# The lines of the history file that zsh would no longer save, each followed by a NUL.
_spa_tui_ignored_lines() {
  [[ ! -e history-learned && ( -n $HISTORY_IGNORE || -o hist_ignore_space ) ]] || return
  local line
  builtin fc -p $_spa_tui_history 10000000 0
  print -s -- $_spa_tui_session  # $history lacks the newest line
  for line in $history; do
    if [[ -o hist_ignore_space && $line == ' '* ]] || _spa_tui_is_ignored $line; then
      print -rN -- $line
    fi
  done
}

# Call method $2 with the further parameters $3, and put the answer that comes in $1 seconds in
# $REPLY. The status is 1 if no server listens, and 2 if it gives no answer.
_spa_tui_call() {
  zsocket socket || return 1
  local socket=$REPLY piece
  local -F deadline=$(( EPOCHREALTIME + $1 ))
  local params='"user":"shell","session":"'$_spa_tui_session'"'$3
  REPLY=
  syswrite -o $socket '{"jsonrpc":"2.0","id":1,"method":"'$2'","params":{'$params$'}}\n'
  while [[ $REPLY != *$'\n' ]] && (( EPOCHREALTIME < deadline && $#REPLY < 100000 )); do
    sysread -i $socket -t $(( deadline - EPOCHREALTIME )) piece || break
    REPLY+=$piece
  done
  exec {socket}>&-
  [[ $REPLY == *$'\n' ]] || return 2
}

# Make a call, starting the server if need be.
_spa_tui_deliver() {
  _spa_tui_enter_folder && zmodload zsh/zselect || return
  repeat 200; do
    _spa_tui_call 120 "$@"
    (( $? == 1 )) && _spa_tui_start || return
    zselect -t 10
  done
}

# Run a function in a new worker, once the one before has ended, so that calls keep their order.
_spa_tui_in_background() {
  local earlier=$_spa_tui_worker
  _spa_tui_worker= _spa_tui_worker_time=$EPOCHREALTIME
  setopt local_options local_traps posix_traps  # without the last, a fork resets ignored signals
  trap '' HUP  # before the fork, since the shell may exit right after it
  sysopen -r -o cloexec -u _spa_tui_worker <(
    trap '' INT PIPE QUIT TSTP
    exec </dev/null 2>/dev/null
    local REPLY
    [[ -z $earlier ]] || sysread -i $earlier -t 120
    "$@"
  )
  [[ -z $earlier ]] || exec {earlier}<&-
  # zsh-autosuggestions 0.7.0 remembers a descriptor that it has closed, and would close it again.
  [[ $_ZSH_AUTOSUGGEST_ASYNC_FD != $_spa_tui_worker ]] || _ZSH_AUTOSUGGEST_ASYNC_FD=
}

# Suggesting

_zsh_autosuggest_strategy_spa_tui() {
  emulate -L zsh
  typeset -g suggestion=
  [[ -z $PREBUFFER$_spa_tui_timed_out ]] && (( $#1 <= 4000 )) || return 0
  local REPLY output timeout=${SPA_TUI_TIMEOUT:-0.05}
  if (( ZSH_SUBSHELL )); then
    # zsh-autosuggestions has forked already. Later strategies need the directory back.
    local directory=$PWD
    _spa_tui_suggest "$1" $timeout 2>/dev/null
    builtin cd -q -- $directory 2>/dev/null
  elif sysopen -r -o cloexec -u output <(
    _spa_tui_suggest "$1" $timeout 2>/dev/null
    (( $? == 2 )) || print -rn -- +$suggestion
  ); then
    # Here the keyboard waits, so a late answer is the last to be asked for on this line.
    sysread -i $output -s 65536 -t $timeout && suggestion=${REPLY#+} || _spa_tui_timed_out=1
    exec {output}<&-
  fi
  [[ $suggestion != "$1" ]] || _spa_tui_ask_others "$1"
  return 0
}

# The server has chosen to offer nothing. The strategies that read the history are passed over,
# since they would offer what it held back: a destructive line, a mistyped one or a secret.
_spa_tui_ask_others() {
  local name
  local -a strategies=(${=ZSH_AUTOSUGGEST_STRATEGY})
  for name in ${strategies[$strategies[(i)spa_tui] + 1, -1]:#(history|match_prev_cmd|spa_tui)}; do
    suggestion=
    _zsh_autosuggest_strategy_$name "$1"
    [[ $suggestion != "$1"?* ]] || return
  done
  suggestion=$1  # nothing is shown, and no other strategy is asked
}

# Set $suggestion to the server's answer, which is the typed text itself if it has nothing to add.
_spa_tui_suggest() {
  # While a worker is still waiting for its answer, the server is starting, busy or stuck.
  if [[ -n $_spa_tui_worker ]]; then
    local -F patience=$(( _spa_tui_worker_time + $2 - EPOCHREALTIME ))
    sysread -i $_spa_tui_worker -t $(( patience > 0 ? patience : 0 ))
    (( $? == 5 )) || return 1
  fi
  _spa_tui_to_json "$1"
  local params=',"typed":'$REPLY
  [[ $1 != $_spa_tui_taken ]] || params+=',"is_taken":true'
  _spa_tui_to_json "$PWD"
  _spa_tui_enter_folder || return 1
  _spa_tui_call $2 complete $params',"state":'$REPLY
  case $? in
    1) _spa_tui_start; return 1 ;;
    2) return 2 ;;
  esac
  local opening='{"jsonrpc":"2.0","id":1,"result":'
  [[ $REPLY == $opening(null|\"*\")$'}\n' ]] || return 1
  suggestion=$1
  [[ $REPLY == $opening\"* ]] || return 1
  _spa_tui_from_json "${REPLY[$#opening + 2, -4]}"
  _spa_tui_is_ignored $REPLY && return 1
  setopt local_options extended_glob
  [[ $REPLY == $1?* && $REPLY != ${~ZSH_AUTOSUGGEST_HISTORY_IGNORE} ]] && suggestion=$REPLY
}

_spa_tui_add_strategy() {
  local -a strategies=(${=ZSH_AUTOSUGGEST_STRATEGY-history})
  (( $strategies[(Ie)spa_tui] )) || typeset -ga ZSH_AUTOSUGGEST_STRATEGY=(spa_tui $strategies)
}

# Mixer often suggests only the next words. zsh-autosuggestions does not ask again once a suggestion
# has been taken or typed to its end, so its functions are made to.
_spa_tui_watch_suggestions() {
  setopt local_options no_aliases
  local name
  for name in _zsh_autosuggest_{accept,partial_accept,modify}; do
    [[ $+functions[$name] == 1 && $functions[$name] != *_spa_tui_continue* ]] || continue
    functions[$name]=$'local _spa_tui_shown="${POSTDISPLAY:+$BUFFER$POSTDISPLAY}"
      {\n'$functions[$name]$'\n} always { _spa_tui_continue '${name#_zsh_autosuggest_}' }'
  done
}

_spa_tui_continue() {
  emulate -L zsh
  [[ -n $_spa_tui_shown && $BUFFER == $_spa_tui_shown && -z $POSTDISPLAY ]] || return 0
  [[ $1 != accept ]] || _spa_tui_taken=$BUFFER
  (( $#BUFFER > ${ZSH_AUTOSUGGEST_BUFFER_MAX_SIZE:-4000} )) || _zsh_autosuggest_fetch
  return 0
}

# What zsh keeps in its history

# Whether this shell still saves its history, and to the file that it had at its first prompt.
_spa_tui_saves_history() {
  [[ -n $HISTFILE && $HISTFILE == $_spa_tui_histfile && ! -c $HISTFILE ]] && (( SAVEHIST > 0 )) &&
    [[ -o rcs || -o inc_append_history || -o inc_append_history_time || -o share_history ]]
}

_spa_tui_is_ignored() {
  [[ -n $HISTORY_IGNORE ]] || return
  setopt local_options $_spa_tui_glob_options
  [[ $1 == ${~HISTORY_IGNORE} ]]
}

# Whether the line is the history's newest for good. One that zsh means to drop, whatever the
# reason, lingers until another is added: so the worker adds one to its own copy, and looks.
_spa_tui_was_kept() {
  print -s -- $_spa_tui_session
  [[ $history[$(( HISTCMD - 2 ))] == $1 ]]
}

# A zshaddhistory hook that returns 2 keeps a line out of the file alone, of which zsh shows no
# sign. So each hook is made to note its status. Fails if one was not doing so yet.
_spa_tui_watch_history_hooks() {
  setopt local_options no_aliases
  local name result=0
  for name in zshaddhistory $zshaddhistory_functions; do
    [[ $+functions[$name] == 1 && $functions[$name] != *_spa_tui_statuses* ]] || continue
    result=1
    [[ $functions[$name] != *'builtin autoload -X'* ]] || autoload +X -- $name || continue
    functions[$name]=$'{\n'$functions[$name]$'\n} always {
      typeset -g _spa_tui_statuses="$_spa_tui_statuses$?"
    }'
  done 2>/dev/null
  return result
}

# Learning

_spa_tui_learn() {
  (( $#_spa_tui_line <= 4000 )) && _spa_tui_was_kept $_spa_tui_line || return
  _spa_tui_is_ignored $_spa_tui_line && return
  _spa_tui_to_json $_spa_tui_line
  local params=',"time":'$_spa_tui_time',"context":{"exit":"'$1'"},"action":'$REPLY
  _spa_tui_to_json $_spa_tui_directory
  _spa_tui_deliver learn $params',"state":'$REPLY
}

_spa_tui_end_session() {
  _spa_tui_enter_folder && _spa_tui_call 0 end_session
}

_spa_tui_preexec() {
  emulate -L zsh
  _spa_tui_line=
  if _spa_tui_watch_history_hooks && [[ $_spa_tui_statuses != *[1-9]* ]] && _spa_tui_saves_history
  then
    _spa_tui_line=$1 _spa_tui_directory=$PWD _spa_tui_time=${EPOCHREALTIME/,/.}
  fi
  return 0
}

_spa_tui_precmd() {
  local exit_status=$? globbing="${options[extendedglob]} ${options[kshglob]}"
  emulate -L zsh
  typeset -ga _spa_tui_glob_options=(
    ${${(M)globbing:#off *}:+no_}extended_glob ${${(M)globbing:#* off}:+no_}ksh_glob
  )
  _spa_tui_watch_history_hooks
  _spa_tui_watch_suggestions
  if (( ++_spa_tui_prompts == 1 )); then
    # Only now has all of .zshrc been read.
    _spa_tui_add_strategy
    local data=$HOME/.local/share  # as `spa-tui shell forget` will see it
    [[ $XDG_DATA_HOME == /* && ${(t)XDG_DATA_HOME} == *export* ]] && data=$XDG_DATA_HOME
    typeset -g _spa_tui_folder=$data/spa-tui/shell
    # macOS's Terminal gives each window an empty HISTFILE of its own.
    [[ -n $_spa_tui_histfile ]] || typeset -g _spa_tui_histfile=$HISTFILE \
      _spa_tui_history=${${SHELL_SESSION_HISTFILE_SHARED:-$HISTFILE}:a}
    _spa_tui_saves_history && _spa_tui_in_background _spa_tui_deliver complete ',"typed":""'
  elif (( _spa_tui_prompts == 3 && ! $+functions[_zsh_autosuggest_start] )); then
    print -u2 'spa-tui: its suggestions are shown by zsh-autosuggestions, which is not loaded.'
  fi
  if [[ -n $_spa_tui_line ]] && _spa_tui_saves_history; then
    _spa_tui_in_background _spa_tui_learn $exit_status
  fi
  _spa_tui_line= _spa_tui_statuses= _spa_tui_timed_out= _spa_tui_taken=
  return 0
}

_spa_tui_zshexit() {
  emulate -L zsh
  (( ZSH_SUBSHELL )) || [[ -z $_spa_tui_worker ]] || _spa_tui_in_background _spa_tui_end_session
  return 0
}

_spa_tui_add_strategy
typeset -ga precmd_functions=(${precmd_functions:#_spa_tui_precmd} _spa_tui_precmd)
typeset -ga preexec_functions=(${preexec_functions:#_spa_tui_preexec} _spa_tui_preexec)
typeset -ga zshexit_functions=(${zshexit_functions:#_spa_tui_zshexit} _spa_tui_zshexit)
