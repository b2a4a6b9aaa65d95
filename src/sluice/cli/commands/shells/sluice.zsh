#compdef sluice
# Completion for sluice. In ~/.zshrc, after compinit: eval "$(sluice completion zsh)"

_sluice() {
    local found row
    local -a described
    found=$(command sluice completion zsh --line="${words[1,CURRENT-1]} $QIPREFIX$PREFIX" 2>/dev/null)
    if (( $? == 3 )); then
        _files -/
        return
    fi
    for row in ${(f)found}; do
        described+=("${${row/$'\t'/:}%:}")
    done
    _describe sluice described
}

if [[ $funcstack[1] == _sluice ]]; then
    _sluice "$@"  # loaded from a file in $fpath, for this very completion
else
    compdef _sluice sluice
fi
