#!/bin/sh
# Installs the real programs that the tests drive: system packages that are missing, and a recent
# git and pinned npm packages under .tools/. A second run finds everything in place.
set -eu
cd "$(dirname "$0")/../.."

has() { command -v "$1" >/dev/null 2>&1; }
debian="" brew=""
lack() { debian="$debian $1" brew="$brew $2"; }

has npm || lack "nodejs npm" node
has git-lfs || lack git-lfs git-lfs
has ssh-keygen || lack openssh-client openssh
has tmux || lack tmux tmux
has zsh || lack zsh zsh
has fish || lack fish fish
has direnv || lack direnv direnv
has cargo || lack cargo rust
has mvn || lack maven maven
has chromium || [ -d /Applications/Chromium.app ] || lack "chromium fonts-dejavu-core" chromium
has initdb || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || lack postgresql postgresql
has pgbouncer || [ -x /usr/sbin/pgbouncer ] || lack pgbouncer pgbouncer

if [ -n "$debian" ]; then
    if has apt-get; then
        [ "$(id -u)" = 0 ] && sudo="" || sudo=sudo
        $sudo apt-get update -qq
        $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $debian
    elif has brew; then
        brew install $brew
    else
        echo "The tests need these packages; install them and try again:$debian" >&2
        exit 1
    fi
fi

if [ "$(node -p 'parseInt(process.versions.node)')" -lt 20 ]; then
    echo "The tests need Node.js 20 or newer, and this is $(node -v)." >&2
    exit 1
fi

# The system's git is often too old for reftable and for hooks that are set in config.
has_recent_git() {
    .tools/git/bin/git version 2>/dev/null |
        awk -F '[ .]' '{ found = $3 * 1000 + $4 } END { exit found < 2054 }'
}
if ! has_recent_git; then
    rm -rf .tools/git && mkdir -p .tools
    if has micromamba; then
        prefix="$(cd .tools && pwd -P)/git" # written into the programs, so it must be the real path
        micromamba create -qy -p "$prefix" --override-channels -c conda-forge git=2.56.0
    elif has brew; then
        brew install git
        mkdir -p .tools/git/bin && ln -s "$(brew --prefix git)/bin/git" .tools/git/bin/git
    fi
    if ! has_recent_git; then
        echo "The tests need git 2.54 or newer. Install micromamba or Homebrew and try again," \
            "or make .tools/git/bin/git a link to such a git." >&2
        exit 1
    fi
fi

# Each has a folder of its own, because two versions of a tool cannot share one.
pinned() {
    folder=".tools/$1" && shift
    [ "$(cat "$folder/pinned" 2>/dev/null)" = "$*" ] && return
    rm -rf "$folder" && mkdir -p "$folder"
    npm install --prefix "$folder" --save-exact --no-audit --no-fund --loglevel=error "$@"
    echo "$*" >"$folder/pinned"
}
pinned moon2 --ignore-scripts @moonrepo/cli@2.5.5
pinned moon1 --ignore-scripts @moonrepo/cli@1.41.7
pinned turbo --ignore-scripts turbo@2.11.18
pinned nx --ignore-scripts nx@24.2.1
pinned clients @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0
pinned pnpm pnpm@12.31.0
pinned yarn --ignore-scripts yarn@1.22.22
pinned bun bun@1.5.0
pinned pnpm10 --ignore-scripts pnpm@10.34.11
pinned yarn4 --ignore-scripts @yarnpkg/cli-dist@4.19.0
pinned mise @jdxcode/mise@2026.9.15
