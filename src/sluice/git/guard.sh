#!/bin/sh
# Installed by `sluice protect`; `sluice protect --remove` takes it out.
# Refuses to move or delete a branch that sluice lands on. It starts no program unless such a
# branch is involved, and does nothing in a repository that lists none.

common=${GIT_DIR:-.git}
if [ -f "$common/commondir" ]; then
    IFS= read -r link <"$common/commondir"
    case $link in /*) common=$link ;; *) common=$common/$link ;; esac
fi
list=$common/sluice/protected

harmless() {
    case $new in
    *[!0]*)
        # Packing refs rewrites each one without taking its lock.
        [ -e "$common/packed-refs.new" ] && [ ! -e "$common/$ref.lock" ] && return
        now=$(git rev-parse -q --verify "$ref") || return 0  # creating it is no move
        [ "$new" = "$now" ] && return
        # Where a remote's branch is the target, the local one may follow it.
        [ -n "$upstream" ] && git merge-base --is-ancestor "$new" "$upstream" 2>/dev/null
        ;;
    *)
        # Packing then deletes the ref's own file. A real deletion unpacks it first, with no $old.
        grep -qsxF "$old $ref" "$common/packed-refs"
        ;;
    esac
}

# To rename a branch git sets its reflog aside and deletes it, and undoes neither if refused later.
aside=$common/logs/refs/.tmp-renamed-log
renames_onto_target() {
    [ -e "$aside" ] && [ ! -e "$common/logs/$ref" ] || return
    words=$({ tr '\0' ' ' </proc/$PPID/cmdline || ps -o args= -p $PPID; } 2>/dev/null)
    case "$words " in *" branch "*" ${target#refs/heads/} "*) ;; *) false ;; esac
}

refuse() {
    [ ! -e "$aside" ] || [ -e "$common/logs/$ref" ] || {
        mkdir -p "$common/logs/${ref%/*}" && mv "$aside" "$common/logs/$ref"
    }
    cat >&2 <<END
sluice: ${target#refs/heads/} moves only through the merge queue, and has not moved.
To land work, commit it on a branch and submit that:
    git switch -c BRANCH && git commit && sluice submit
A refused commit leaves its changes staged. A refused merge, pull, cherry-pick or reset has
already changed the files: \`git reset --merge\` puts them back, and drops whatever is staged.
Leave a refused rebase with \`git rebase --abort\`. For operators: sluice protect --help
END
}

judge() {
    while read -r old new ref; do
        case $ref in refs/heads/*) ;; *) continue ;; esac
        while read -r target upstream; do
            if [ "$target" = "$ref" ]; then ! harmless; else renames_onto_target; fi </dev/null ||
                continue
            refuse
            return 1
        done <"$list"
    done
}

guarded() { [ "$1" = prepared ] && [ -z "${SLUICE_UNPROTECTED-}" ] && [ -r "$list" ]; }

# The hook that was here first runs too. One that goes by its own name is given that name.
if [ -x "$0.before-sluice.sh" ]; then
    IFS= read -r shebang <"$0.before-sluice.sh"
    earlier() { ${shebang#??} -c '. "$0.before-sluice.sh"' "$0" "$@"; }
elif [ -x "$0.before-sluice" ]; then
    earlier() { "$0.before-sluice" "$@"; }
else
    guarded "$1" || exit 0
    judge
    exit
fi

if guarded "$1"; then
    updates=$(cat)
    printf '%s\n' "$updates" | judge && printf '%s\n' "$updates" | earlier "$@"
else
    earlier "$@"
fi
