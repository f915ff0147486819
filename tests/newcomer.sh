#!/bin/bash
# Follows the README as a new user would: an ordinary user, a clone of HEAD, and a bare Debian 12
# with only the packages that the README names. It needs root and debootstrap, and takes the Debian
# mirror, the trusted certificates, and the settings of apt, pip and the model hub from this machine.
#
#     [EXTRAS="llm gpr"] tests/newcomer.sh [--keep FOLDER] [demo|pip|extras|docs|test|install]...
#
# --keep makes the root in FOLDER and leaves it there, or goes on with the one that it finds there.
set -euo pipefail
source=$(cd "$(dirname "$0")/.." && pwd)

if [[ $(id -u) != 0 ]] || ! command -v debootstrap >/dev/null; then
    echo "skipped: the trial in a bare Debian needs root and debootstrap"
    exit
fi

if [[ ${1:-} == --keep ]]; then
    root=$(realpath "$2") && shift 2
else
    root=$(mktemp -d -p "${TMPDIR:-/var/tmp}")
    trap 'rm -rf --one-file-system "$root"' EXIT
fi

mapfile -t network < <(env | grep -iE '^((https?|no)_proxy|HF_ENDPOINT|HF_HUB_\w+_(TIMEOUT|XET))=')
network+=({SSL_CERT_FILE,REQUESTS_CA_BUNDLE}=/etc/host-certificates.pem)
extras=${EXTRAS:-topology wave gpr llm dask torch triton tensorflow cuda12 cuda13}

# enter USER FOLDER SCRIPT. The mounts are in a namespace of their own, and end with the script.
enter() {
    unshare --mount sh -ec 'mount -t proc proc "$0/proc"
        for it in dev sys; do mount --rbind "/$it" "$0/$it"; done; exec "$@"' \
        "$root" chroot --userspec="$1:$1" "$root" env -i -C "/home/user/$2" "${network[@]}" \
        HOME="$([[ $1 == root ]] && echo /root || echo /home/user)" LANG=C.UTF-8 \
        PATH=/usr/local/bin:/usr/bin:/usr/sbin DEBIAN_FRONTEND=noninteractive \
        bash -euo pipefail -c "$3"
}

as_user() { echo "\$ $1" && enter user isobit "$1"; }
as_root() { echo "# $1" && enter root isobit "$1"; }
add_packages() { enter root . "apt-get install -y -qq --no-install-recommends $* >/dev/null"; }

# refuses ADVICE SCRIPT: the script fails, and its message holds the advice.
refuses() {
    local output
    if ! output=$(as_user "$2" 2>&1) && [[ $output == *"$1"* ]]; then
        echo "'$2' fails, and advises '$1'"
    else
        printf '%s\n' "$output" "FAILED: expected an error that advises '$1'" && false
    fi
}

make_root() {
    local mirror settings='^[^.]+\.(index-url|extra-index-url|trusted-host|proxy|(default-)?timeout)='
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 2>/dev/null | sed -n 1p) || :
    debootstrap --variant=minbase bookworm "$root" ${mirror:+"$mirror"} >/dev/null
    chmod 755 "$root"
    chroot "$root" useradd --create-home user
    cp /etc/hosts "$root/etc"
    { apt-config dump Acquire || :; } >"$root/etc/apt/apt.conf.d/90host"
    cp "${PIP_CERT:-/etc/ssl/certs/ca-certificates.crt}" "$root/etc/host-certificates.pem"
    {
        printf '[global]\ncert = /etc/host-certificates.pem\n'
        python3 -m pip config list | sed -En "/$settings/s/^[^.]+\.([^=]+)='(.*)'$/\1 = \2/p" |
            tac | sort -suk1,1
    } >"$root/etc/pip.conf"
}

# Until all of the README's packages are there, each missing one must be named.
add_prerequisites() {
    add_packages make
    refuses build-essential "make demo"
    add_packages gcc libc6-dev
    refuses "Python 3.11 or later" "make demo"
    add_packages python3
    refuses python3-venv "make demo"
    add_packages python3-venv
    refuses python3-dev "python3 -m venv ~/early && ~/early/bin/pip install ."
    add_packages python3-dev
}

step_demo() {
    as_user "make demo 2>&1 | tee ~/screen"
    as_user 'grep -q ^DIFFERS ~/screen && grep -q ^SAME ~/screen && [ $(wc -l <~/screen) -le 30 ]'
    as_user '[ "$(ls build/demo/bin)" = isobit ]'
}

# pip keeps the wheel that it builds from a git URL with a commit, so each source is compiled once.
commit=$(git -C "$source" rev-parse HEAD)
git_url=git+file://localhost/home/user/isobit@$commit # pip 23 takes no extra without a host
wheels=/home/user/dist/$commit

new_environment() { enter user . "python3 -m venv --clear env && rm -rf work && mkdir work"; }
outside() { echo "\$ $1" && enter user work ". ~/env/bin/activate && $1"; }

build_wheel() {
    new_environment
    compgen -G "$root$wheels/*.whl" >/dev/null || outside "pip wheel -q --no-deps -w $wheels ~/isobit"
    wheel=$wheels/$(ls "$root$wheels")
}

step_pip() {
    as_user 'sed -n "/^\`\`\`python/,/^\`\`\`$/{/^\`\`\`$/q;/^\`\`\`/!p}" README.md >~/readme.py'
    build_wheel
    for requirement in "$wheel" "$git_url"; do
        new_environment
        outside "pip install -q $requirement"
        outside '[ -s ~/readme.py ] && python ~/readme.py'
        outside '~/isobit/tests/installed.sh >log 2>&1 || { cat log; false; }'
    done
}

# Each extra is alone in its environment, so that no other supplies what it forgets to ask for.
step_extras() {
    build_wheel
    for extra in $extras; do
        new_environment
        for url in "file://$wheel" "$git_url"; do
            outside "pip install -q --no-compile 'isobit[$extra] @ $url'"
            outside "python ~/isobit/tests/extra_jobs.py $extra"
            outside "pip uninstall -qy isobit && rm -rf ~/work/*"
        done
    done
}

step_docs() { as_user "make docs && [ -s build/site/index.html ]"; }

step_test() { as_user "make test"; }

# This one is last, since it adds the tools that a C or C++ user has.
step_install() {
    as_user "make library >/dev/null"
    as_root "make install >/dev/null"
    as_user "isobit --version && make library >/dev/null # root has left the build usable"
    as_user "make install PREFIX=~/own >/dev/null"
    add_packages pkg-config g++ cmake
    local check='~/app | grep -x "139 154"'
    for compiler in cc "c++ -x c++"; do
        as_user "$compiler examples/matmul.c -o ~/app \$(pkg-config --cflags --libs isobit) && $check"
        as_user "$compiler examples/matmul.c -o ~/app -static \
            \$(pkg-config --static --cflags --libs isobit) && $check"
    done
    for language in C CXX; do
        for target in isobit isobit_static; do
            as_user "rm -rf ~/project && mkdir ~/project && cp examples/matmul.c ~/project && cd ~/project
                echo 'cmake_minimum_required(VERSION 3.21)
                project(app $language)
                find_package(isobit REQUIRED)
                set_source_files_properties(matmul.c PROPERTIES LANGUAGE $language)
                add_executable(app matmul.c)
                target_link_libraries(app isobit::$target)' >CMakeLists.txt
                cmake . >/dev/null && make >/dev/null && mv app ~ && $check"
        done
    done
}

[[ -e $root/etc/pip.conf ]] || make_root
git -C "$source" bundle create -q "$root/tmp/isobit.bundle" HEAD
if [[ -d $root/home/user/isobit ]]; then
    as_user "git fetch -q /tmp/isobit.bundle HEAD && git reset -q --hard FETCH_HEAD"
else
    add_packages git
    enter user . "git -c advice.detachedHead=false clone -q /tmp/isobit.bundle isobit"
    add_prerequisites
fi

[[ $# -gt 0 ]] || set -- demo pip extras docs test install
for step; do
    echo "== $step"
    "step_$step"
done
echo "== a new user gets through: $*"
