# What the scripts here share. They run in the checkout's root, on Debian 12 for x86-64.
# shellcheck shell=bash
set -euo pipefail
script=$(realpath "$0")
cd "$(dirname "$script")/.."

# Interpreters and emulators stay here for later runs. Deleting the folder is always safe.
kept=$(realpath -m "${FASTVEC_CI_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/fastvec-ci}")

# Fill a folder by the script's own `set_up`, unless this script has done so already for this pyproject.toml.
prepare() {
    local folder=$1 stamp
    stamp=$(cat "$script" .ci/common.sh pyproject.toml | sha256sum)
    mkdir -p "$kept"
    (
        flock 9
        if [[ ! -e $folder/ready || $(<"$folder/ready") != "$stamp" ]]; then
            rm -rf "$folder"
            mkdir "$folder"
            set_up >&2 9>&- # Wine's server would keep the lock.
            echo "$stamp" >"$folder/ready"
        fi
    ) 9>"$folder.lock"
}

requirements() {
    python3 -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')"
}

# Install packages in the system. Scripts that run side by side take turns, since apt would refuse the second.
apt_install() {
    local as_root=()
    [[ $(id -u) == 0 ]] || as_root=(sudo)
    flock .ci/common.sh "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        sh -c 'apt-get update -qq && apt-get install -qq --no-install-recommends "$@"' sh "$@" >/dev/null
}

# Unpack an architecture's packages, and all that they need, into a folder. The system's own stay as they are.
apt_unpack() {
    local architecture=$1 root=$2 deb
    local state=$root/apt
    mkdir -p "$state"/{lists,archives}/partial
    touch "$state/status"
    local apt=(apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture"
        -o Dir::State::Lists="$state/lists" -o Dir::State::status="$state/status" -o Dir::Cache="$state"
        -o Debug::NoLocking=true)
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends "${@:3}"
    for deb in "$state"/archives/*.deb; do dpkg-deb -x "$deb" "$root"; done
    rm -r "$state"
}

# Write a script that starts an interpreter under qemu. As `sys.executable`, it lets tests start others without binfmt.
write_launcher() {
    local launcher=$1 interpreter=$2
    cat >"$launcher" <<END
#!/usr/bin/env bash
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE # A choice of kernels for the host does not suit the emulated CPU.
exec $(printf '%q ' "${@:3}") -0 "\$0" $(printf %q "$interpreter") "\$@"
END
    chmod +x "$launcher"
}
