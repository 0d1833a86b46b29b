# The functions that doc.go describes. Each calls back into the fake, with its
# arguments on standard input, where their size has no limit.

_call() { printf '%s\0' "$@" | "$_FAKE" callback "$_TURN_DIR"; }
_must() { _call "$@" || exit; }

tool() { _call tool "$@"; }
step() { _must step "$@"; }
begin() { _must begin; }
say() { _must say "$@"; }
deliver() { _must deliver "$@"; }
ask() { _must ask "$@"; }
approve() { _must approve "$@"; }
withdraw() { _must withdraw "$@"; }
prove() { _must prove "$@"; }
reject() { _must reject "$@"; }
verdict() { _must verdict "$@"; }
fail() { _must fail "$@"; }
forget() { _must forget; }
prompt_has() { _must prompt_has "$@"; }
prompt_lacks() { _must prompt_lacks "$@"; }

builder() { :; }
reviewer() { :; }
researcher() { :; }

. "$_TURN_DIR/script"
"$AGENT"
_must end
