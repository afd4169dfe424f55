#!/usr/bin/env bash
# expect TEXT COMMAND...: the command succeeds and prints the text.
expect() {
  local text=$1 output
  shift
  output=$("$@")
  if [[ $output != *"$text"* ]]; then
    printf 'expected "%s" from %s, but got:\n%s\n' "$text" "$*" "$output" >&2
    exit 1
  fi
}
