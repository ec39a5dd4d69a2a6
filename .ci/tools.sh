# Installs what the checks need, on Debian.

# need PROGRAM PACKAGE...: installs the packages unless the program is there.
need() {
    command -v "$1" >/dev/null && return
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${@:2}" >/dev/null
}

# python_tools NAME REQUIREMENTS: makes the environment target/NAME.
python_tools() {
    [ -x "target/$1/bin/python" ] || python3 -m venv "target/$1"
    "target/$1/bin/pip" install --quiet --disable-pip-version-check -r "$2"
}
