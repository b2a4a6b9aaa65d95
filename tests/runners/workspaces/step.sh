#!/bin/sh
# A stand-in check, run in its project's folder. A test steers it with the file src/NAME.sh there.
name=$1
echo "$name: working in $(basename "$PWD")"
if [ -e "src/$name.sh" ]; then . "./src/$name.sh"; fi
if [ "$name" = e2e ] && grep -q BROKEN ../core/src/lib.txt; then
    echo "$name: core is broken" >&2
    exit 4
fi
if [ "$name" = build ]; then mkdir -p dist && cat src/lib.txt >dist/out.txt; fi
echo "$name: done"
