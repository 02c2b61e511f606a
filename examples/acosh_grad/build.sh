#!/usr/bin/env bash
# Builds and installs AcoshGrad with the CANN toolkit, whose set_env.sh must have been sourced.
set -euo pipefail

usage="usage: build.sh [--soc SOC] [--install-path FOLDER] REPOSITORY"
here=$(cd "$(dirname "$0")" && pwd)
soc=ascend910b
install=(--quiet)
repository=

fail() {
    echo "build.sh: $1" >&2
    exit 2
}

while (($#)); do
    case $1 in
        --soc) soc=${2:?$usage} && shift ;;
        --install-path) install+=("--install-path=$(realpath -m -- "${2:?$usage}")") && shift ;;
        -h | --help) echo "$usage" && exit ;;
        -*) fail "$usage" ;;
        *) repository=$1 ;;
    esac
    shift
done
case $soc in
    ascend910b | ascend910_93) ;;
    *) fail "--soc is $soc. Pass ascend910b or ascend910_93." ;;
esac
[[ -d ${ASCEND_HOME_PATH:-} ]] || fail "ASCEND_HOME_PATH names no folder. Source the toolkit's set_env.sh."

[[ -f $repository/cmake/func.cmake ]] || fail "pass a checkout of ops-math or ops-nn. $usage"
repository=$(cd "$repository" && pwd)

# The repository builds only what lies inside it. A mark tells an earlier copy from somebody's own folder.
if [[ $here != "$repository"/* ]]; then
    group=math
    [[ -d $repository/activation ]] && group=activation
    copy=$repository/experimental/$group/acosh_grad
    [[ ! -e $copy || -f $copy/.copied ]] || fail "$copy holds another operator. Move that, or choose another op type."
    rm -rf "$copy"
    mkdir -p "$(dirname "$copy")"
    cp -R "$here" "$copy"
    touch "$copy/.copied"
fi

cd "$repository"
bash build.sh --pkg --experimental --soc="$soc" --ops=acosh_grad --vendor_name=acosh_grad
bash build_out/cann-ops-*-acosh_grad_linux*.run "${install[@]}"
