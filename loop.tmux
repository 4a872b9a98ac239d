#!/bin/sh
# The TPM plugin: starts the watcher, shows its status, and binds a key that refreshes the agents.
# It can be run again at any time. The options are described in docs/guide.md.

# tmux-continuum takes a process that is called tmux for another server, and then does not restore.
server=${TMUX%,*}
program=/proc/${server##*,}/exe
[ -x "$program" ] && tmux() { "$program" "$@"; }

option() { tmux show-options -gqv "$1"; }

is_r_bound() {
    while read -r _ first second third fourth _; do
        case "$first $second $third $fourth " in "-T prefix R "* | "-r -T prefix R ") return 0 ;; esac
    done
    return 1
}

if ! command -v loop >/dev/null; then
    tmux display-message "loop is not on the tmux server's PATH; install it, or add its folder"
    exit 0
fi

case $(option status-left)$(option status-right) in
*@loop-status*) ;;
*)
    tmux set-option -g status-right \
        "#{?@loop-status,#[reverse] #{@loop-status} #[noreverse] ,}$(option status-right)"
    tmux set-option -g status-right-length $(($(option status-right-length) + 30))
    ;;
esac

key=$(option @loop-key)
# The whole table is listed, since tmux 3.7 lists nothing for one key.
if [ -n "$key" ] || ! tmux list-keys -T prefix | is_r_bound; then
    tmux bind-key "${key:-R}" run-shell -b 'loop refresh --background >/dev/null 2>&1 || tmux display-message "loop: no refresh began; run it in a shell to see why"'
fi

# A refusal means that a watcher is running already. The flags are split on purpose.
# shellcheck disable=SC2046
loop watch --detach $(option @loop-watch-flags) >/dev/null 2>&1 || true
