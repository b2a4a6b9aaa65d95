# Completion for sluice. In ~/.bashrc: eval "$(sluice completion bash)"

_sluice() {
    local line="${COMP_LINE:0:COMP_POINT}" found word meaning
    # Bash breaks a word at = and @, and replaces only what follows. $2 is that part.
    local typed="${line##* }"
    local kept="${typed%"$2"}"
    COMPREPLY=()
    found=$(command sluice completion bash --line="$line" 2>/dev/null)
    if [ $? = 3 ]; then
        compopt -o filenames 2>/dev/null
        while IFS= read -r word; do COMPREPLY+=("$word"); done < <(compgen -d -- "$2")
        return
    fi
    while IFS=$'\t' read -r word meaning; do
        [ -n "$word" ] || continue
        # A branch's name may hold $( ), which must not come to life on the command line.
        case $kept in
            [\"\']) [[ $word == *[\"\'\$\`\!]* ]] && continue ;;
            *) printf -v word %q "${word#"$kept"}" ;;
        esac
        COMPREPLY+=("$word")
    done <<<"$found"
}

complete -F _sluice sluice
