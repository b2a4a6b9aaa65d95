# Completion for sluice. In ~/.config/fish/config.fish: sluice completion fish | source

function __sluice_complete
    set -l line (commandline --current-process --cut-at-cursor | string collect)
    command sluice completion fish --line="$line" 2>/dev/null
    if test $status = 3
        __fish_complete_directories (commandline --current-token --cut-at-cursor)
    end
end

complete --command sluice --erase
complete --command sluice --no-files --keep-order --arguments '(__sluice_complete)'
