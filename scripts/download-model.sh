#!/usr/bin/env bash
# usage: download-model.sh MANIFEST FOLDER
#
# Downloads the files that FOLDER lacks from huggingface.co, or from $HF_ENDPOINT. The manifest's
# first line is "REPOSITORY REVISION", and each of the others is "NAME SIZE SHA256".
#
# A file grows as NAME.part, from where an earlier attempt stopped, and gets its name only once its
# size and checksum are right. If $HF_TOKEN is set, it is sent to that server and to no other.

set -euo pipefail

manifest=$1
folder=$2
endpoint=${HF_ENDPOINT:-https://huggingface.co}
token=${HF_TOKEN-}
token=${token//[[:space:]]/} # One that was read from a file may end in a line break.

die() {
    printf 'download: %s\n' "$1" >&2
    exit 1
}

size_of() {
    stat --dereference --format=%s "$1" 2>/dev/null || echo 0
}

# Runs curl. The token goes through a pipe, because every user can see a command line. curl does not
# repeat this header to another host that a redirect leads to.
request() {
    if [[ -n $token ]]; then
        curl --header @<(printf 'Authorization: Bearer %s\n' "$token") "$@"
    else
        curl "$@"
    fi
}

# fetch URL PART: appends what PART lacks.
fetch() {
    local cannot_resume=33 status=0
    local options=(--fail --location --progress-bar --connect-timeout 30
        --speed-limit 1 --speed-time 120 --output "$2" --url "$1")
    request "${options[@]}" --continue-at - || status=$?
    if ((status == cannot_resume)); then
        request "${options[@]}"
    else
        return "$status"
    fi
}

# download NAME SIZE SHA256
download() {
    local name=$1 size=$2 checksum=$3
    local url=${endpoint%/}/$repository/resolve/$revision/$name part=$folder/$name.part
    if (($(size_of "$part") < size)); then
        echo "Downloading $name of $repository ($size bytes) to $folder" >&2
        fetch "$url" "$part" ||
            die "could not get $url${token:+ with HF_TOKEN}; run the same command again to resume"
    fi
    if [[ $(size_of "$part") != "$size" || $(sha256sum <"$part") != "$checksum "* ]]; then
        rm -f "$part"
        die "$name arrived with the wrong size or checksum and was discarded; run the same command again"
    fi
    sync "$part"
    mv -f "$part" "$folder/$name"
}

mkdir -p "$folder"
# Two downloads at once would append to the same file.
exec {lock}<"$folder"
if ! flock --nonblock "$lock"; then
    echo "Waiting for another download to $folder" >&2
    flock "$lock"
fi

{
    read -r repository revision
    while read -r name size checksum; do
        [[ $(size_of "$folder/$name") == "$size" ]] || download "$name" "$size" "$checksum"
    done
} <"$manifest"
